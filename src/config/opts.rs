//! The settled options of a job, both typed and as Salt's `__opts__`.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use lang::error::Result;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::keys::Keys;
use super::{Config, Role};

/// Defaults, config files and flags, merged and checked. The fields are those of [`Keys`].
///
/// It is cheap to clone and can't be changed in place, so the fields and the mapping always agree. Only the
/// mapping travels between processes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Map", into = "Map")]
pub struct Opts {
    keys: Arc<Keys>,
    raw: Map,
}

impl Opts {
    pub fn new(raw: Map) -> Result<Self> {
        Ok(Self { keys: Arc::new(Keys::read(&raw)?), raw })
    }

    /// What templates, Python and `config.get` see, with the keys that saltern does not know.
    pub fn raw(&self) -> &Map {
        &self.raw
    }

    /// The options for a job of `role` that this job starts: from that role's file, or else from the same one.
    pub fn for_role(&self, role: Role) -> Result<Self> {
        if role != self.role && self.config_dir.join(role.name()).exists() {
            return Config::read(&self.config_dir, role)?.settle(&self.flags);
        }
        let mut raw = self.raw.clone();
        // What the arguments of one run chose is not for the next.
        if let Some(Value::Map(configured)) = raw.remove("__configured") {
            raw.extend(configured);
        }
        Self::new(raw)
    }

    /// Whether the command line names the file roots or the pillar's.
    pub fn has_own_tree(&self) -> bool {
        self.flags.contains("file_roots") || self.flags.contains("pillar_roots")
    }

    /// How long a host of a fleet may take to answer: Salt's `timeout`.
    pub fn fleet_timeout(&self) -> Duration {
        let seconds = self.raw.get("timeout").and_then(Value::as_f64).filter(|it| *it > 0.0 && *it < 1e9);
        Duration::from_secs_f64(seconds.unwrap_or(5.0))
    }

    /// These options with some replaced for one run.
    pub fn with(&self, changes: Map) -> Result<Self> {
        let mut raw = self.raw.clone();
        for (key, value) in changes {
            let before = raw.insert(key.clone(), value);
            let configured = raw.child("__configured");
            if configured.lookup(&key).is_none() {
                configured.insert(key, before);
            }
        }
        Self::new(raw)
    }

    /// These options in or out of test mode, for a job and for all that it starts.
    pub fn with_test(mut self, test: bool) -> Result<Self> {
        self.raw.insert("test", test);
        Self::new(self.raw)
    }
}

impl Deref for Opts {
    type Target = Keys;

    fn deref(&self) -> &Keys {
        &self.keys
    }
}

impl Default for Opts {
    fn default() -> Self {
        Self::new(Map::new()).expect("each key accepts its default")
    }
}

impl TryFrom<Map> for Opts {
    type Error = lang::error::Error;

    fn try_from(raw: Map) -> Result<Self> {
        Self::new(raw)
    }
}

impl From<Opts> for Map {
    fn from(opts: Opts) -> Self {
        opts.raw
    }
}

impl fmt::Debug for Opts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(out)
    }
}
