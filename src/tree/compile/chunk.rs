//! Low chunks: one call of one state function each.

use std::collections::HashSet;

use lang::value::{Map, Value};

use super::FEW;
use super::declaration::{Declaration, is_requisite};
use super::problems::{Origin, Problems};
use crate::job::SharedLists;

#[derive(Clone, Debug)]
pub struct Chunk {
    pub origin: Origin,
    pub module: String,
    pub function: String,
    pub name: String,
    /// Salt's low data: the arguments, with `state`, `fun`, `name`, `__id__` and the marks of the origin.
    pub low: Map,
    /// Its place in `names`, counted from one, or else zero.
    pub(super) name_order: usize,
    pub(super) has_automatic_order: bool,
}

impl Chunk {
    pub fn tag(&self) -> String {
        [&*self.module, &self.origin.id, &self.name, &self.function].join("_|-")
    }

    pub fn dotted_function(&self) -> String {
        format!("{}.{}", self.module, self.function)
    }

    /// Whether it only stands in for a declaration that was refused.
    pub fn is_broken(&self) -> bool {
        self.low.contains("__broken__")
    }
}

/// Adds one chunk, or one for each of the declaration's `names`.
pub fn expand(
    declaration: Declaration,
    chunks: &mut Vec<Chunk>,
    lists: &mut SharedLists,
    problems: &mut Problems,
) {
    let Declaration { origin, module, function, arguments: mut low } = declaration;
    let names = low.remove("names").unwrap_or_default();
    let name = low.get_str("name").unwrap_or(&origin.id).to_owned();
    for (key, text) in [("state", &module), ("fun", &function), ("name", &name), ("__id__", &origin.id)] {
        low.insert(key, text);
    }
    low.extend(&origin.marks);
    if names.as_items().len() > FEW {
        share_requisites(&mut low, lists);
    }
    let plain = Chunk { origin, module, function, name, low, name_order: 0, has_automatic_order: false };
    if names.as_items().is_empty() {
        return chunks.push(plain);
    }
    let mut seen = HashSet::new();
    for entry in names.as_items() {
        let (name, own) =
            entry.as_map().and_then(|entry| entry.iter().next()).unwrap_or((entry, &Value::Null));
        let mut chunk = Chunk { name: name.to_string(), name_order: seen.len() + 1, ..plain.clone() };
        chunk.low.insert("name", name);
        for arguments in own.as_items() {
            match arguments.as_map() {
                Some(arguments) => chunk.low.extend(arguments),
                None => problems.note(
                    &plain.origin,
                    &chunk.name,
                    format!("the arguments of '{name}' in 'names' are not a list of mappings"),
                ),
            }
        }
        chunk.name = chunk.low.get("name").map(Value::to_string).unwrap_or_default();
        if seen.insert(chunk.name.clone()) {
            chunks.push(chunk);
        }
    }
}

fn share_requisites(low: &mut Map, lists: &mut SharedLists) {
    low.retain(|key, argument| {
        if let Value::List(entries) = argument
            && entries.len() > FEW
            && is_requisite(&key.text())
        {
            *entries = vec![SharedLists::reference(lists.add(std::mem::take(entries)))];
        }
        true
    });
}
