//! Facts about this machine.

use crate::value::{Map, Value};

/// The grains of a run. Cheap to clone.
#[derive(Clone, Default)]
pub struct Grains {
    fixed: Map,
}

impl Grains {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.fixed.get(key).cloned()
    }

    pub fn all(&self) -> Map {
        self.fixed.clone()
    }
}
