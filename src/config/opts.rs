//! The settled options of a job: Salt's `__opts__`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lang::value::{FromValue, Map, Value};
use serde::{Deserialize, Serialize};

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

    /// A number of bytes, which may be written as `16M` or `1.5GiB`. Zero means no limit.
    pub fn size(&self, key: &str) -> Option<u64> {
        self.get(key).and_then(size).filter(|&bytes| bytes > 0)
    }

    /// A number of seconds. Zero means no limit.
    pub fn seconds(&self, key: &str) -> Option<Duration> {
        Duration::from_value(self.get(key)?.clone()).ok().filter(|span| !span.is_zero())
    }

    /// Zero means no limit.
    pub fn count(&self, key: &str) -> Option<usize> {
        usize::try_from(self.get(key)?.as_i64()?).ok().filter(|&count| count > 0)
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

pub(super) fn size(value: &Value) -> Option<u64> {
    let text = value.text().to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let power = text.chars().last().and_then(|unit| "KMGT".find(unit)).map_or(0, |place| place as i32 + 1);
    let number: f64 = text[..text.len() - usize::from(power > 0)].trim().parse().ok()?;
    (number >= 0.0).then(|| (number * 1024_f64.powi(power)) as u64)
}
