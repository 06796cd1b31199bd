//! `minion.d/_schedule.conf`, where the `schedule` functions keep what they change.
//!
//! Salt lets that file hide the whole schedule of the main one. Here it lies over the config entry by entry.

use lang::value::{Map, Value};

pub const FILE: &str = "_schedule.conf";

/// The key of the file that lists what other files have and is not to run.
const DELETED: &str = "schedule_deleted";

/// Where the file's `schedule` waits until the options are settled.
const SAVED: &str = "__saved_schedule";

#[derive(Clone, PartialEq)]
pub struct Layers {
    /// The schedule of all other files.
    pub written: Map,
    pub deleted: Vec<Value>,
    pub saved: Map,
}

/// Keeps the file's `schedule` from being merged as other keys are.
pub fn set_aside(file: &mut Map) {
    let saved = file.remove("schedule");
    file.extend(saved.map(|saved| (SAVED, saved)));
}

/// Leaves a config with the one `schedule` that holds.
pub fn flatten(config: &mut Map) {
    if config.contains(SAVED) || config.contains(DELETED) {
        config.insert("schedule", Layers::of(config).merged());
        config.retain(|key, _| key != SAVED && key != DELETED);
    }
}

impl Layers {
    pub(super) fn of(config: &Map) -> Self {
        let [written, saved] =
            ["schedule", SAVED].map(|key| config.get_map(key).cloned().unwrap_or_default());
        Self {
            written,
            saved,
            deleted: config.get(DELETED).map(Value::as_items).unwrap_or_default().to_vec(),
        }
    }

    pub fn merged(&self) -> Map {
        let kept = self.written.iter().filter(|(name, _)| !self.deleted.contains(name));
        kept.chain(&self.saved).collect()
    }

    pub fn set(&mut self, name: &Value, entry: Value) {
        self.deleted.retain(|deleted| deleted != name);
        // A copy would hide later edits of the original.
        if self.written.lookup(name) == Some(&entry) {
            self.saved.remove_key(name);
        } else {
            self.saved.insert(name, entry);
        }
    }

    pub fn delete(&mut self, name: &Value) {
        self.saved.remove_key(name);
        if self.written.lookup(name).is_some() && !self.deleted.contains(name) {
            self.deleted.push(name.clone());
        }
    }

    /// Gives the file's contents the two upper layers.
    pub fn store(&self, file: &mut Map) {
        file.insert("schedule", self.saved.clone());
        file.remove(DELETED);
        file.extend((!self.deleted.is_empty()).then(|| (DELETED, self.deleted.clone())));
    }
}
