//! The settled options of a job: Salt's `__opts__`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::value::{Map, Value};

/// Defaults, config files and flags, merged and checked when they were loaded. Paths are absolute.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Opts {
    pub values: Map,
}

impl Opts {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(key).filter(|value| !value.is_null())
    }

    pub fn flag(&self, key: &str) -> bool {
        self.values.flag(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.values.get_str(key)
    }

    pub fn id(&self) -> &str {
        self.text("id").unwrap_or_default()
    }

    pub fn cachedir(&self) -> &Path {
        Path::new(self.text("cachedir").unwrap_or_default())
    }

    /// A list of paths, such as `module_dirs`.
    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        let items = self.get(key).map(Value::as_items).unwrap_or_default();
        items.iter().map(|path| PathBuf::from(&*path.text())).collect()
    }
}
