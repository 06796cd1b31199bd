//! Facts about this machine.

use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::error::Result;
use crate::value::{Map, Value};

/// The grains of a run. Cheap to clone. It is sent to workers with what is known so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grains {
    fixed: Map,
}

impl Grains {
    /// The core grains, under those of the `grains` file and the config.
    pub fn load(opts: &Opts) -> Result<Self> {
        Ok(Self { fixed: crate::map! { "id" => opts.id() } })
    }

    /// Adds the grains of `_grains` modules.
    pub fn add_custom(&mut self, custom: Map) {
        self.fixed.extend(custom);
    }

    /// Sets or deletes a top-level grain, in memory.
    pub fn set(&mut self, key: &str, value: Option<Value>) {
        match value {
            Some(value) => self.fixed.insert(key, value),
            None => self.fixed.remove(key),
        };
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.fixed.get(key).cloned()
    }

    pub fn all(&self) -> Map {
        self.fixed.clone()
    }
}
