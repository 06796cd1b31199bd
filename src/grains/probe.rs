//! The core grains: groups that are detected on first use, and then shared by every clone.

use std::sync::{Arc, OnceLock};

use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::{common, os};
use crate::config::Opts;

/// Grains that have one source: the keys that it may yield, and how to get them.
pub struct Group(pub &'static [&'static str], pub fn(&Probe) -> Map);

fn groups() -> impl Iterator<Item = &'static Group> {
    common::GROUPS.iter().chain(os::groups())
}

/// The config keys that detection depends on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub id: String,
    pub master: Value,
    pub append_domain: Value,
    pub enable_fqdns_grains: bool,
    pub python: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Sent", into = "Sent")]
pub struct Probe {
    pub settings: Settings,
    known: Arc<[OnceLock<Map>]>,
}

impl Probe {
    pub fn new(opts: &Opts) -> Self {
        let settings = Settings {
            id: opts.id.clone(),
            master: opts.master.clone(),
            append_domain: opts.append_domain.clone(),
            enable_fqdns_grains: opts.enable_fqdns_grains,
            python: opts.python.clone(),
        };
        Sent { settings, known: Vec::new() }.into()
    }

    /// Every key that some machine of this platform has.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        groups().flat_map(|Group(keys, _)| keys.iter().copied())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        let (Group(_, detect), known) =
            groups().zip(&*self.known).find(|(Group(keys, _), _)| keys.contains(&key))?;
        known.get_or_init(|| detect(self)).get(key)
    }

    /// A grain of another group, or nothing.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// Takes over the groups that only `other` has detected.
    pub fn adopt(&self, other: &Self) {
        for (own, group) in self.known.iter().zip(&*other.known) {
            group.get().map(|group| own.get_or_init(|| group.clone()));
        }
    }

    pub fn groups_known(&self) -> usize {
        self.known.iter().filter_map(OnceLock::get).count()
    }
}

impl Default for Probe {
    fn default() -> Self {
        Sent { settings: Settings::default(), known: Vec::new() }.into()
    }
}

#[derive(Serialize, Deserialize)]
struct Sent {
    settings: Settings,
    known: Vec<Option<Map>>,
}

impl From<Probe> for Sent {
    fn from(probe: Probe) -> Self {
        Self {
            known: probe.known.iter().map(|group| group.get().cloned()).collect(),
            settings: probe.settings,
        }
    }
}

impl From<Sent> for Probe {
    fn from(sent: Sent) -> Self {
        let mut known = sent.known.into_iter();
        let known = groups().map(|_| known.next().flatten().map_or_else(OnceLock::new, OnceLock::from));
        Self { settings: sent.settings, known: known.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_group_declares_the_keys_it_yields_and_no_key_has_two_groups() {
        let probe = Probe::default();
        // The groups of the `fqdn` family would ask the network's resolver.
        for Group(keys, detect) in groups().filter(|Group(keys, _)| !keys[0].starts_with("fqdn")) {
            for key in detect(&probe).keys() {
                assert!(keys.contains(&&*key.text()), "{key} is not among {keys:?}");
            }
        }
        assert_eq!(Probe::keys().count(), Probe::keys().collect::<std::collections::HashSet<_>>().len());
    }
}
