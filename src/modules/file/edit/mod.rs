//! The states and functions that change part of a text file.

mod append;
mod block;
mod comment;
mod keyvalue;
mod line;
mod literal;
mod replace;
mod words;

use super::template::{self, Rendered};
use crate::function::prelude::*;
use crate::tools::files::Edited;
use crate::tree::fileserver::{Checksum, Fetch, Location};

pub fn register(module: &mut Module) {
    append::register(module);
    block::register(module);
    comment::register(module);
    keyvalue::register(module);
    line::register(module);
    replace::register(module);
}

/// The ending of a backup's name. A state that gives `backup` as null means none, not the default.
fn backup_ending(cx: &Cx, backup: &Value) -> Option<String> {
    let is_null = cx.frame.low.as_ref().and_then(|low| low.get("backup")).is_some_and(Value::is_null);
    (backup.is_truthy() && !is_null).then(|| backup.to_string())
}

/// What the execution functions return: the diff, or only whether there is one.
fn diff_or_flag(edited: &Edited, show_changes: bool) -> Value {
    if show_changes { edited.diff().into() } else { edited.changed().into() }
}

/// A state's report, from what its execution function returned.
fn report(cx: &Cx, diff: Value) -> StateResult {
    if !diff.is_truthy() {
        return StateResult::ok("No changes needed to be made");
    }
    let result = if cx.test() {
        StateResult::pending("Changes would be made")
    } else {
        StateResult::ok("Changes were made")
    };
    result.with_changes(map! { "diff" => diff })
}

/// Gives an unfinished last line its end.
fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}

/// The arguments by which a state takes its text from templates.
struct Sources<'a> {
    source: &'a Option<String>,
    source_hash: &'a Option<String>,
    sources: &'a Option<Vec<String>>,
    source_hashes: &'a Option<Vec<String>>,
    template: &'a Value,
    defaults: &'a Option<Value>,
    context: &'a Option<Value>,
}

/// Borrows [`Sources`] from a state's arguments.
macro_rules! sources_of {
    ($args:expr) => {
        super::Sources {
            source: &$args.source,
            source_hash: &$args.source_hash,
            sources: &$args.sources,
            source_hashes: &$args.source_hashes,
            template: &$args.template,
            defaults: &$args.defaults,
            context: &$args.context,
        }
    };
}
use sources_of;

impl Sources<'_> {
    fn texts(&self, cx: &Cx) -> Result<Vec<String>> {
        let sources = one_or_many("source", "sources", self.source, self.sources)?;
        let hashes = one_or_many("source_hash", "source_hashes", self.source_hash, self.source_hashes)?;
        sources.iter().enumerate().map(|(index, source)| self.text(cx, source, hashes.get(index))).collect()
    }

    /// Tries each source by itself, as a download among them must not hide the others. Tells whether there is any.
    fn preview(&self, cx: &Cx) -> Result<bool> {
        let sources = one_or_many("source", "sources", self.source, self.sources)?;
        let hashes = one_or_many("source_hash", "source_hashes", self.source_hash, self.source_hashes)?;
        sources
            .iter()
            .enumerate()
            .for_each(|(index, source)| cx.note(self.text(cx, source, hashes.get(index))));
        Ok(!sources.is_empty())
    }

    fn text(&self, cx: &Cx, source: &str, hash: Option<&String>) -> Result<String> {
        let location = Location::parse(source, cx.saltenv())?;
        let hash = hash.filter(|_| matches!(location, Location::Web(_)));
        let checksum =
            hash.map(|hash| Checksum::resolve(cx, hash, &[location.file_name()], true)).transpose()?;
        let fetched = Fetch { checksum, ..Fetch::default() }.get(cx, &location)?;
        if !self.template.is_truthy() {
            return lang::text::read(&fetched.path);
        }
        let variables = template::variables(self.defaults.as_ref(), self.context.as_ref())?;
        match template::render_file(cx, &self.template.text(), &location, &fetched.path, variables)? {
            Rendered::Text(text) if text.is_empty() => bail!("{location} renders to nothing"),
            Rendered::Text(text) => Ok(text),
            Rendered::Binary => bail!("{location} is a binary file"),
        }
    }
}

fn one_or_many<'a>(
    singular: &str,
    plural: &str,
    one: &'a Option<String>,
    many: &'a Option<Vec<String>>,
) -> Result<&'a [String]> {
    match (one.as_ref().filter(|it| !it.is_empty()), many.as_deref().unwrap_or_default()) {
        (None, many) => Ok(many),
        (Some(one), []) => Ok(std::slice::from_ref(one)),
        _ => bail!("'{singular}' and '{plural}' can't be given together"),
    }
}
