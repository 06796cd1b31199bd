//! Facts about this machine. Each group of them is worked out on first use, and none by starting a process.

mod common;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod probe;

use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::Result;
use lang::pattern::{Regex, glob};
use lang::value::{Map, Value};
pub use probe::Probe;
use serde::{Deserialize, Serialize};

use crate::config::Opts;

/// The grains of a run. Cheap to clone. It is sent to workers with what is known so far.
///
/// The fields up to `changed` are layers, each over the one before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Grains {
    core: Probe,
    custom: Map,
    file: Map,
    config: Map,
    /// What the run has set, as a list of the one value, or deleted, as an empty list.
    changed: Map,
    deep_merge: bool,
    blacklist: Vec<String>,
}

impl Grains {
    /// The core grains, under those of the `grains` file and the config.
    pub fn load(opts: &Opts) -> Result<Self> {
        if opts.skip_grains {
            return Ok(Self { core: Probe::new(opts), blacklist: vec!["*".into()], ..Self::default() });
        }
        let file = read_file(&file(opts));
        Ok(Self {
            core: Probe::new(opts),
            file: file
                .inspect_err(|error| tracing::warn!("ignoring the grains file: {error}"))
                .unwrap_or_default(),
            config: opts.grains.clone(),
            deep_merge: opts.grains_deep_merge,
            blacklist: opts.grains_blacklist.clone(),
            ..Self::default()
        })
    }

    /// Those of another machine, with none of this one's.
    pub fn reported(grains: Map) -> Self {
        Self { config: grains, blacklist: vec!["*".into()], ..Self::default() }
    }

    /// Adds the grains of `_grains` modules.
    pub fn add_custom(&mut self, custom: Map) {
        if self.deep_merge {
            self.custom.merge(custom, false);
        } else {
            self.custom.extend(custom);
        }
    }

    /// The core grains, as far as they have been worked out.
    pub fn core(&self) -> &Probe {
        &self.core
    }

    /// Sets or deletes a top-level grain, in memory.
    pub fn set(&mut self, key: &str, value: Option<Value>) {
        self.changed.insert(key, Vec::from_iter(value));
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.lookup(&key.into())
    }

    /// The value at a path such as `ip4_interfaces:eth0:0`.
    pub fn traverse(&self, path: &str, delimiter: &str) -> Option<Value> {
        self.around(path, delimiter).traverse(path, delimiter).cloned()
    }

    /// A mapping of just the top-level grain that a path begins with, so that no other is worked out.
    pub fn around(&self, path: &str, delimiter: &str) -> Map {
        let first = path.split(delimiter).next().unwrap_or_default();
        let keys = [first.into(), lang::yaml::scalar(first)];
        keys.into_iter().find_map(|key| self.lookup(&key).map(|value| (key, value))).into_iter().collect()
    }

    /// What the `grains` file holds under a key, as far as this run knows.
    pub fn stored(&self, key: &str) -> Option<&Value> {
        self.changed.get(key).map_or_else(|| self.file.get(key), |change| change.as_items().first())
    }

    /// Every grain, which means working them all out.
    pub fn all(&self) -> Map {
        let layers = [&self.custom, &self.file, &self.config, &self.changed];
        let keys = Probe::keys().map(Value::from).chain(layers.into_iter().flat_map(Map::keys).cloned());
        keys.filter_map(|key| self.lookup(&key).map(|value| (key, value))).collect()
    }

    fn lookup(&self, key: &Value) -> Option<Value> {
        if let Some(change) = self.changed.lookup(key) {
            return change.as_items().first().cloned();
        }
        let allowed = !self.is_blacklisted(&key.text());
        let gathered = [&self.file, &self.custom].into_iter().filter(|_| allowed);
        let core = std::iter::once_with(|| self.core.get(key.as_str().filter(|_| allowed)?)).flatten();
        let mut from_the_top =
            [&self.config].into_iter().chain(gathered).filter_map(|layer| layer.lookup(key)).chain(core);
        let mut value = from_the_top.next()?.clone();
        if let (true, Value::Map(over)) = (self.deep_merge, &mut value) {
            for under in from_the_top.map_while(Value::as_map) {
                let upper = std::mem::replace(over, under.clone());
                over.merge(upper, false);
            }
        }
        Some(value)
    }

    /// Each entry is a glob or a regular expression.
    fn is_blacklisted(&self, key: &str) -> bool {
        let as_regex =
            |pattern: &str| Regex::new(&format!("(?:{pattern})$"))?.at_start(key).map(|it| it.is_some());
        self.blacklist.iter().any(|pattern| glob(pattern, key) || as_regex(pattern).unwrap_or(false))
    }
}

/// Where the grains that outlast a run are kept: beside the config.
pub fn file(opts: &Opts) -> PathBuf {
    opts.config_dir.join("grains")
}

/// The grains in such a file, which need not exist.
pub fn read_file(path: &Path) -> Result<Map> {
    if !path.is_file() {
        return Ok(Map::new());
    }
    match lang::yaml::load(&lang::text::read(path)?, &path.to_string_lossy())? {
        Value::Null => Ok(Map::new()),
        Value::Map(grains) => Ok(grains),
        other => bail!("{} must hold a mapping, not {}", path.display(), other.kind()),
    }
}

#[cfg(test)]
mod tests {
    use lang::map;

    use super::*;

    fn load(values: Map) -> Grains {
        Grains::load(&Opts::new(values).unwrap()).unwrap()
    }

    #[test]
    fn only_what_was_asked_for_is_worked_out_and_it_travels() {
        let grains = load(map! { "id" => "node1" });
        assert_eq!(grains.core.groups_known(), 0);
        assert_eq!(grains.get("absent"), None);
        assert_eq!(grains.clone().get("server_id"), Some(1_797_241_226.into()));
        let received: Grains = saltern_ipc::decode(&saltern_ipc::encode(&grains).unwrap()).unwrap();
        assert_eq!(received.core.groups_known(), 1);
    }

    #[test]
    fn layers_replace_or_merge() {
        for (deep, expected) in [(false, map! { "rack" => 1 }), (true, map! { "row" => 2, "rack" => 1 })] {
            let site = map! { "site" => map! { "rack" => 1 } };
            let mut grains = load(map! { "grains" => site, "grains_deep_merge" => deep });
            grains.add_custom(map! { "site" => map! { "row" => 2, "rack" => 9 }, "os" => "Mine" });
            assert_eq!(grains.get("site"), Some(expected.into()));
            assert_eq!(grains.get("os"), Some("Mine".into()));
            grains.set("os", None);
            assert_eq!(grains.get("os"), None);
        }
    }

    #[test]
    fn the_blacklist_spares_the_config() {
        let grains =
            load(map! { "grains_blacklist" => vec!["os*", "ker.el"], "grains" => map! { "os" => 1 } });
        assert_eq!(["os", "os_family", "kernel"].map(|key| grains.get(key)), [Some(1.into()), None, None]);
    }
}
