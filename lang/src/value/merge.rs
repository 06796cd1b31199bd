//! Salt's ways of laying one mapping over another.

use super::{Map, Value};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    /// Mappings merge at every depth.
    Recurse,
    /// Top-level keys are replaced whole.
    Overwrite,
    /// Keys that both sides have get a list of the two values.
    List,
}

impl Strategy {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "smart" | "recurse" | "none" => Ok(Self::Recurse),
            "overwrite" => Ok(Self::Overwrite),
            "list" => Ok(Self::List),
            _ => Err(Error::usage(format!("saltern does not support the merge strategy '{name}'"))),
        }
    }
}

impl Map {
    /// Merges at every depth. With `merge_lists`, a list gains the items that it lacks and is not replaced.
    pub fn merge(&mut self, over: Map, merge_lists: bool) {
        if self.is_empty() {
            *self = over;
            return;
        }
        for (key, new) in over {
            match (self.entry(key), new) {
                (Value::Map(old), Value::Map(new)) => old.merge(new, merge_lists),
                (Value::List(old), Value::List(mut new)) if merge_lists => {
                    new.retain(|item| !old.contains(item));
                    old.extend(new);
                }
                (old, new) => *old = new,
            }
        }
    }

    pub fn merge_by(&mut self, strategy: Strategy, over: Map, merge_lists: bool) {
        match strategy {
            Strategy::Recurse => self.merge(over, merge_lists),
            Strategy::Overwrite => self.extend(over),
            Strategy::List => {
                for (key, new) in over {
                    if let Some(old) = self.lookup(&key).cloned() {
                        self.insert(key, vec![old, new]);
                    }
                }
            }
        }
    }
}
