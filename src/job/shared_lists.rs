//! Long lists of requisite targets that many low chunks have in common: those of an ID with many `names`, and
//! those that an `_in` requisite adds to many states. A chunk's own list has a reference in their place.

use lang::map;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

const REFERENCE: &str = "__shared__";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SharedLists(Vec<Vec<Value>>);

impl SharedLists {
    /// Returns the new list's number. Its entries may refer to earlier lists.
    pub fn add(&mut self, entries: Vec<Value>) -> usize {
        self.0.push(entries);
        self.0.len() - 1
    }

    pub fn push(&mut self, list: usize, entry: Value) {
        self.0[list].push(entry);
    }

    /// The entry that stands for all those of a list.
    pub fn reference(list: usize) -> Value {
        map! { REFERENCE => list }.into()
    }

    pub fn referred_to(entry: &Value) -> Option<usize> {
        entry.get(REFERENCE)?.as_i64()?.try_into().ok()
    }

    pub fn has_reference(argument: &Value) -> bool {
        argument.as_items().iter().any(|entry| Self::referred_to(entry).is_some())
    }

    /// Entries as they would be if nothing were shared.
    pub fn entries(&self, written: &[Value]) -> Vec<Value> {
        fn collect(written: &[Value], lists: &[Vec<Value>], entries: &mut Vec<Value>) {
            for entry in written {
                match SharedLists::referred_to(entry).filter(|&list| list < lists.len()) {
                    Some(list) => collect(&lists[list], &lists[..list], entries),
                    None => entries.push(entry.clone()),
                }
            }
        }
        let mut entries = Vec::new();
        collect(written, &self.0, &mut entries);
        entries
    }

    /// A low chunk as it would be if nothing were shared.
    pub fn spell_out(&self, low: &Map) -> Map {
        let mut whole = low.clone();
        let shortened = low.iter().filter(|(_, argument)| Self::has_reference(argument));
        whole.extend(shortened.map(|(key, argument)| (key, self.entries(argument.as_items()))));
        whole
    }
}
