//! Fetches from the controller what a job will need, before it begins. That saves round trips, and lets the job end
//! even if the controller is gone by then.

use std::collections::{BTreeMap, BTreeSet};

use lang::error::Result;
use lang::value::{Map, Value};

use super::mirror::Mirror;
use super::{Location, Roots};
use crate::function::Cx;

/// A larger file may be one that no state comes to read, such as an installer whose work is done.
const LARGEST_AHEAD: u64 = 64 << 20;

/// The folders of the custom modules that a host may load.
pub const MODULE_FOLDERS: [&str; 4] = ["_modules", "_states", "_grains", "_utils"];

/// Whether a file in such a folder is of any use on a host.
pub fn is_module_file(name: &str) -> bool {
    !name.contains("__pycache__/")
}

/// The custom modules of these environments.
pub fn modules(cx: &Cx, environments: &[String]) -> Result<()> {
    for roots in environments.iter().map(|saltenv| Roots::files(cx, saltenv)) {
        roots.expect_sound()?;
        let Some(mirror) = roots.mirror() else { continue };
        let files = MODULE_FOLDERS.into_iter().flat_map(|folder| mirror.files_in(folder));
        mirror.fetch(files.filter(|name| is_module_file(name)), None)?;
    }
    Ok(())
}

/// What states name by `salt://` URLs, and what the templates among those seem to import.
pub fn sources<'a>(cx: &Cx, lows: impl Iterator<Item = &'a Map>) -> Result<()> {
    // By environment and name: whether it is a template.
    let mut named: BTreeMap<String, BTreeMap<String, bool>> = BTreeMap::new();
    for low in lows {
        let saltenv = low.get_str("saltenv").or(low.get_str("__env__")).unwrap_or(cx.saltenv());
        let mut note = |url: &str| {
            if let Ok(Location::Served { name, saltenv }) = Location::parse(url, saltenv) {
                *named.entry(saltenv).or_default().entry(name).or_default() |= low.flag("template");
            }
        };
        low.values().for_each(|value| each_url(value, &mut note));
    }
    for (saltenv, names) in named {
        let roots = Roots::files(cx, &saltenv);
        let Some(mirror) = roots.mirror() else { continue };
        let (mut files, mut templates) = (BTreeSet::new(), BTreeSet::new());
        for (name, is_template) in names {
            let own: Vec<String> =
                if mirror.has_file(&name) { vec![name] } else { mirror.files_in(&name).collect() };
            templates.extend(own.iter().filter(|_| is_template).cloned());
            files.extend(own);
        }
        mirror.fetch(files, Some(LARGEST_AHEAD))?;
        let mut unread = templates.clone();
        while !unread.is_empty() {
            unread = unread.iter().flat_map(|name| imports(mirror, name)).collect();
            unread.retain(|name| templates.insert(name.clone()));
            mirror.fetch(unread.clone(), Some(LARGEST_AHEAD))?;
        }
    }
    Ok(())
}

fn each_url(value: &Value, note: &mut impl FnMut(&str)) {
    match value {
        Value::Str(text) if text.starts_with("salt://") => note(text),
        Value::List(items) => items.iter().for_each(|item| each_url(item, note)),
        Value::Map(map) => map.keys().chain(map.values()).for_each(|item| each_url(item, note)),
        _ => {}
    }
}

/// The files whose names a template has in quotes. One whose name is worked out is fetched when it is imported.
fn imports(mirror: &Mirror, template: &str) -> Vec<String> {
    let text = lang::text::read(&mirror.folder.join(template)).unwrap_or_default();
    let folder = &template[..template.rfind('/').map_or(0, |slash| slash + 1)];
    let name = |word: &str| match word.strip_prefix("./").or(word.strip_prefix('/')) {
        Some(beside) => format!("{folder}{beside}"),
        None => word.trim_start_matches("salt://").to_owned(),
    };
    text.split(['"', '\'']).skip(1).map(name).filter(|name| mirror.has_file(name)).collect()
}
