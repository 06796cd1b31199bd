//! What a state uses, going by the facts of its module and by the arguments that any state takes.

use std::path::{Path, PathBuf};

use lang::value::Value;

use super::resources::Use;
use crate::function::{Resource, StateFacts};
use crate::tools::files::{normalize, real_path};
use crate::tree::compile::Chunk;

/// Whether a state keeps its place among all others: it has an order, or may change what later ones see.
pub fn is_barrier(chunk: &Chunk, facts: &StateFacts) -> bool {
    facts.is_barrier
        || !chunk.has_automatic_order
        || ["reload_grains", "reload_pillar", "reload_modules", "force_reload_modules", "failhard"]
            .iter()
            .any(|key| chunk.low.flag(key))
        || texts(chunk, facts.subjects).any(|text| text.starts_with("__slot__:"))
}

pub fn touched(chunk: &Chunk, facts: &StateFacts) -> Vec<Use> {
    let paths = |keys: &'static [&str]| texts(chunk, keys).flat_map(spellings);
    let words = |keys: &'static [&str]| {
        let is_gap = |letter: char| letter.is_whitespace() || "'\"<>|&;()=`".contains(letter);
        texts(chunk, keys).flat_map(move |line| line.split(is_gap)).flat_map(spellings)
    };
    // A label is a relative path, so it can't clash with a real one.
    let as_path = |resource: &Resource| match resource {
        Resource::Whole(label) => PathBuf::from(label),
        Resource::Named(kind) => Path::new(kind).join(&chunk.name),
        Resource::AnyFile => PathBuf::from("/"),
    };
    let changed = paths(facts.changes).chain(paths(&["creates"])).chain(facts.alters.iter().map(as_path));
    let mut read: Vec<PathBuf> = paths(facts.reads).chain(facts.consults.iter().map(as_path)).collect();
    // What a command does with a path can't be told, but it must at least see what came before.
    read.extend(words(facts.commands).chain(words(&["onlyif", "unless", "check_cmd"])));
    if facts.accounts.iter().chain(&["runas"]).any(|key| chunk.low.flag(key)) {
        read.push(as_path(&Resource::ACCOUNTS));
    }
    let read = read.into_iter().map(|path| Use { path, changes: false });
    changed.map(|path| Use { path, changes: true }).chain(read).collect()
}

/// The texts of some arguments. A mapping gives its keys and values: a source with its hash, a `fun` with its path.
fn texts<'a>(chunk: &'a Chunk, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let items = keys.iter().filter_map(|key| chunk.low.get(key)).flat_map(Value::as_items);
    let parts = |item: &'a Value| {
        let entries = item.as_map().into_iter().flatten();
        entries.flat_map(|(key, value)| value.as_items().iter().chain([key])).chain([item])
    };
    items.flat_map(parts).filter_map(Value::as_str)
}

/// A local path as it is written and, if that differs, with the links that exist so far resolved.
fn spellings(text: &str) -> Vec<PathBuf> {
    let path = Path::new(text.strip_prefix("file://").unwrap_or(text));
    let mut spellings = if path.is_absolute() { vec![normalize(path), real_path(path)] } else { Vec::new() };
    spellings.dedup();
    spellings
}
