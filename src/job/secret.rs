//! What of a `no_log` state may be stored, logged or passed on.

use lang::value::{Map, Value};

pub const MASK: &str = "**********";

/// The keys of a report whose values the engine sets.
const BOOKKEEPING: &[&str] = &[
    "result",
    "start_time",
    "duration",
    "skip_watch",
    "skip_req",
    "__id__",
    "__jid__",
    "__parallel__",
    "__run_num__",
    "__sls__",
    "__state_ran__",
    crate::job::StateResult::WATCH_FIRED,
];

/// Keys that say nothing of a state's data. Any other may be its name, a path or a line of its output.
const NEUTRAL: &[&str] = &[
    "name", "changes", "comment", "warnings", "pid", "retcode", "stdout", "stderr", "diff", "old", "new",
    "mode", "user", "group", "ret", "return",
];

fn is_among(keys: &[&str], key: &Value) -> bool {
    key.as_str().is_some_and(|key| keys.contains(&key))
}

/// Whether readers of a report may rely on this key, which says nothing of a state's data.
pub fn is_usual_key(key: &Value) -> bool {
    is_among(NEUTRAL, key) || is_among(BOOKKEEPING, key)
}

/// Masks the values of each inline pillar in the arguments of a call, also where they are passed on to another.
pub fn mask_pillars(arguments: &mut Value) {
    match arguments {
        Value::List(items) => items.iter_mut().for_each(mask_pillars),
        Value::Map(map) => {
            map.get_mut("pillar").into_iter().for_each(mask);
            map.values_mut().for_each(mask_pillars);
        }
        _ => {}
    }
}

/// The id of a `no_log` state, unless that gives its name away.
pub fn public_id<'a>(id: &'a str, name: &Value) -> &'a str {
    if id.contains(&*name.text()) { MASK } else { id }
}

/// Masks the values of a report, which is all that Salt does.
pub fn mask_report(report: &mut Map) {
    report.remove("sub_state_run");
    report.retain(|key, value| {
        if !is_among(BOOKKEEPING, key) {
            mask(value);
        }
        true
    });
}

fn mask(value: &mut Value) {
    match value {
        Value::List(items) => items.iter_mut().for_each(mask),
        Value::Map(map) => map.values_mut().for_each(mask),
        scalar if scalar.is_truthy() => *scalar = MASK.into(),
        _ => {}
    }
}

/// A masked report without its id and keys too: for all but the user who asked for the run.
pub fn public_report(masked: &Map, public_id: &str) -> Map {
    let mut report = without_keys(masked);
    report.insert("__id__", public_id);
    report
}

fn without_keys(map: &Map) -> Map {
    fn inside(value: &Value) -> Value {
        match value {
            Value::List(items) => items.iter().map(inside).collect(),
            Value::Map(map) => without_keys(map).into(),
            scalar => scalar.clone(),
        }
    }
    let public = |key: &Value| if is_usual_key(key) { key.clone() } else { MASK.into() };
    map.iter().map(|(key, value)| (public(key), inside(value))).collect()
}

/// Masks each text in `data` wherever a message quotes it, though not as a part of a longer word.
pub fn mask_quotes(message: &mut String, data: &Value) {
    match data {
        Value::List(items) => items.iter().for_each(|item| mask_quotes(message, item)),
        Value::Map(map) => map.values().for_each(|value| mask_quotes(message, value)),
        Value::Str(secret) if !secret.is_empty() => {
            let is_whole = |&start: &usize| {
                !message[..start].ends_with(char::is_alphanumeric)
                    && !message[start + secret.len()..].starts_with(char::is_alphanumeric)
            };
            let starts: Vec<_> = message.match_indices(&**secret).map(|it| it.0).filter(is_whole).collect();
            starts
                .into_iter()
                .rev()
                .for_each(|start| message.replace_range(start..start + secret.len(), MASK));
        }
        _ => {}
    }
}
