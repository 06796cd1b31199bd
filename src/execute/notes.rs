//! The worker's part in a watch: what a state's facts say that it manages, and what its sources are now.

use std::path::Path;

use lang::value::{Map, Value};

use crate::function::{Aspect, Cx, FromValue, Notebook, StateFacts};
use crate::job::notes::Source;
use crate::os::stamp::Stamp;
use crate::tools::files::FilePath;
use crate::tree::fileserver::Roots;

fn facts_of(cx: &Cx, function: &str) -> &'static StateFacts {
    let (module, name) = function.split_once('.').unwrap_or_default();
    cx.runtime.state_facts(module, name)
}

/// Gives a state its notebook. What its arguments name counts even if its conditions go on to skip it.
pub fn open(cx: &mut Cx, function: &str, low: &Map) {
    cx.frame.notebook = Some(Notebook::new((facts_of(cx, function).keeps)(low).is_some()));
    declare(cx, function, low);
}

pub fn declare(cx: &Cx, function: &str, low: &Map) {
    if !cx.is_watched() {
        return;
    }
    let facts = facts_of(cx, function);
    let Some(aspect) = (facts.keeps)(low) else { return };
    let named = facts.changes.iter().filter_map(|key| low.get(key)).flat_map(Value::as_items);
    named.filter_map(|it| FilePath::from_value(it.clone()).ok()).for_each(|path| cx.manages(&path, aspect));
    facts.databases.iter().for_each(|path| cx.manages(Path::new(path), Aspect::Database));
    if facts.is_polled {
        cx.manages_unseen();
    }
}

pub fn survey(cx: &Cx, sources: &[Source]) -> Vec<Stamp> {
    sources.iter().map(|it| Roots::files(cx, &it.saltenv).stamp(it.lookup, &it.name)).collect()
}
