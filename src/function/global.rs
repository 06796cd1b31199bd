//! The arguments that any state takes, and that the engine acts on rather than the state's function.

use lang::value::{Map, Value};

const REQUISITES: &[&str] = &[
    "listen",
    "onchanges",
    "onchanges_any",
    "onfail",
    "onfail_all",
    "onfail_any",
    "prereq",
    "prerequired",
    "require",
    "require_any",
    "use",
    "watch",
    "watch_any",
];

const OTHERS: &[&str] = &[
    "aggregate",
    "check_cmd",
    "cmd_opts_exclude",
    "creates",
    "failhard",
    "fire_event",
    "force_reload_modules",
    "fun",
    "no_log",
    "onfail_stop",
    "onlyif",
    "order",
    "parallel",
    "reload_grains",
    "reload_modules",
    "reload_pillar",
    "retry",
    "runas",
    "runas_password",
    "saltenv",
    "state",
    "state_limits",
    "state_sandbox",
    "state_timeout",
    "state_undo",
    "umask",
    "unless",
];

pub fn is_global(argument: &str) -> bool {
    argument.starts_with("__")
        || OTHERS.contains(&argument)
        || REQUISITES.contains(&argument.strip_suffix("_in").unwrap_or(argument))
}

/// The part of a low chunk that is for its function: a global argument is only if the function `takes` it.
pub fn own_arguments(low: &Map, takes: impl Fn(&str) -> bool) -> Map {
    low.iter().filter(|(key, _)| key.as_str().is_none_or(|key| !is_global(key) || takes(key))).collect()
}

/// Whether a value is a slot, which stands for what a function gives when the state runs.
pub fn is_slot(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with("__slot__:"))
}

pub fn holds_slot(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(holds_slot),
        Value::Map(map) => map.values().any(holds_slot),
        scalar => is_slot(scalar),
    }
}
