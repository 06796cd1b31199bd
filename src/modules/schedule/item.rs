//! An entry in the two forms that Salt's functions give it: as arguments make it, and as it is listed.

use crate::function::prelude::*;
use crate::tools::schedule::{Entry, INTERVAL_KEYS};

/// The arguments that become a key of their own name, beside the interval's.
const COPIED: &[&str] = &[
    "return_job",
    "metadata",
    "maxrunning",
    "enabled",
    "jid_include",
    "splay",
    "range",
    "when",
    "once",
    "once_fmt",
    "cron",
    "returner",
    "after",
    "return_config",
    "return_kwargs",
    "until",
    "run_on_start",
    "skip_during_range",
    "run_after_skip_range",
];

fn copied() -> impl Iterator<Item = &'static str> {
    ["function"].into_iter().chain(INTERVAL_KEYS).chain(COPIED.iter().copied())
}

pub fn has_times(keywords: &Map) -> bool {
    INTERVAL_KEYS.iter().chain(&["cron", "when", "once"]).any(|key| keywords.contains(key))
}

pub fn build(name: &str, keywords: &Map) -> Result<Map> {
    let mut item = map! { "function" => (), "maxrunning" => 1, "name" => name, "enabled" => true, "jid_include" => true };
    for (key, value) in keywords.iter().filter(|(_, value)| !value.is_null()) {
        let key = key.text();
        match (&*key, value) {
            ("job_args" | "args", Value::List(_)) => item.insert("args", value),
            ("job_kwargs" | "kwargs", Value::Map(_)) => item.insert("kwargs", value),
            ("job_args" | "args", _) => bail!("{key} is not a list. please correct and try again."),
            ("job_kwargs" | "kwargs", _) => bail!("{key} is not a dict. please correct and try again."),
            (key, _) if copied().any(|known| known == key) => item.insert(key, value),
            (key, _) if key.starts_with("__") => None,
            (key, _) => {
                let hint = lang::suggest::hint(key, copied().chain(["job_args", "job_kwargs"]));
                tracing::warn!("a scheduled job has no argument '{key}'{hint}");
                None
            }
        };
    }
    Ok(item)
}

/// Salt would save it, and its minion would then pass over it.
pub fn expect_to_run(name: &str, item: &Map, whens: &Map) -> Result<()> {
    Entry::parse(&item.clone().into(), whens).map(drop).with_context(|| format!("Job {name} is not valid"))
}

pub fn listed(written: &Value) -> Value {
    let Some(written) = written.as_map() else { return written.clone() };
    let is_listed = |key: &Value| copied().chain(["name", "args", "kwargs"]).any(|known| key == known);
    let mut item: Map = written.iter().filter(|(key, value)| is_listed(key) && !value.is_null()).collect();
    for value in item.values_mut().filter(|value| matches!(value.as_str(), Some("true" | "false"))) {
        *value = (*value == *"true").into();
    }
    item.extend((!item.contains("enabled")).then_some(("enabled", true)));
    item.into()
}
