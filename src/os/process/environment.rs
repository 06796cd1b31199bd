//! A worker's own environment, which is kept equal to its job's.
//!
//! So `~`, temporary files, the time zone, trusted certificates and whatever else a library looks up follow the
//! job, whichever process started the worker.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::sync::atomic::{AtomicBool, Ordering};

use super::os;

static HAS_CHANGED_ZONE: AtomicBool = AtomicBool::new(false);

pub fn replace_environment(wanted: &BTreeMap<OsString, OsString>) {
    let present: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    for name in present.keys().filter(|name| !wanted.contains_key(*name)) {
        set_variable(name, None);
    }
    for (name, value) in wanted.iter().filter(|(name, value)| present.get(*name) != Some(value)) {
        set_variable(name, Some(value));
    }
}

/// Leaves out what no environment can hold. A command that is given such a variable reports it.
pub fn set_variable(name: &OsStr, value: Option<&OsStr>) {
    let has = |text: &OsStr, byte| text.as_encoded_bytes().contains(&byte);
    if name.is_empty() || has(name, b'=') || has(name, 0) || value.is_some_and(|value| has(value, 0)) {
        return;
    }
    HAS_CHANGED_ZONE.fetch_or(name == "TZ", Ordering::Relaxed);
    os::write_variable(name, value);
}

/// Whether a thread that has asked for the local time may remember another zone than that of `TZ`.
pub fn has_changed_zone() -> bool {
    HAS_CHANGED_ZONE.load(Ordering::Relaxed)
}
