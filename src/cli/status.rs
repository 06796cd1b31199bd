//! `daemon status`, for a person and for Prometheus.

use std::fmt::Write as _;

use lang::map;
use lang::value::{Map, Value};

fn list<'a>(status: &'a Value, key: &str) -> &'a [Value] {
    status.get(key).map(Value::as_items).unwrap_or_default()
}

fn text<'a>(of: &'a Value, key: &str) -> Option<&'a str> {
    of.get(key)?.as_str()
}

fn counters(status: &Value) -> Map {
    status.get("counters").and_then(Value::as_map).cloned().unwrap_or_default()
}

pub fn summary(status: &Value) -> String {
    let field = |of: &Value, key| Value::from(of.get(key));
    let number = |of: &Value, key| of.get(key).and_then(Value::as_f64).unwrap_or_default();
    let stopping = if field(status, "stopping").is_truthy() { ", stopping" } else { "" };
    let mut out = format!(
        "saltern {}, pid {}, up {:.0} s{stopping}\n",
        field(status, "version"),
        field(status, "pid"),
        number(status, "uptime")
    );
    if let Some(pause) = status.get("paused").filter(|pause| pause.is_truthy()) {
        let until = text(pause, "until").map(|until| format!(" until {until}")).unwrap_or_default();
        let [user, since, reason] = ["user", "since", "reason"].map(|key| field(pause, key));
        let _ = writeln!(out, "paused by {user} since {since}{until}: {reason}");
    }
    let _ = writeln!(out, "\nworkers: {}", list(status, "workers").len());
    for worker in list(status, "workers") {
        let job = worker.get("job").and_then(Value::as_str).unwrap_or("idle");
        let _ = writeln!(
            out,
            "  pid {:<8} {:>6.0} s {:>7.1} MiB  {job}",
            field(worker, "pid"),
            number(worker, "age"),
            number(worker, "memory") / 1048576.0
        );
    }
    for key in ["running", "queue"] {
        let _ = writeln!(out, "{key}: {}", list(status, key).len());
        out.extend(
            list(status, key)
                .iter()
                .map(|job| format!("  {} {}\n", field(job, "jid"), field(job, "function"))),
        );
    }
    let _ = writeln!(out, "schedule: {}", list(status, "schedule").len());
    out.extend(list(status, "schedule").iter().filter(|entry| text(entry, "error").is_none()).map(turns));
    out.extend(problems(status).iter().map(|problem| format!("  {problem}\n")));
    out.extend(watch(status).map(watched));
    counters(status).iter().fold(out + "\n", |out, (name, count)| format!("{out}{name}: {count}\n"))
}

fn watch(status: &Value) -> Option<&Value> {
    status.get("watch").filter(|watch| watch.is_truthy())
}

fn watched(watch: &Value) -> String {
    let [paths, states, polled, blind, test] =
        ["paths", "states", "polled", "unwatched_folders", "test"].map(|key| Value::from(watch.get(key)));
    let mode = if test.is_truthy() { ", in test mode" } else { "" };
    let mut out = format!("watch: {paths} paths of {states} states, and {polled} states polled{mode}\n");
    out.extend(blind.is_truthy().then(|| format!("  {blind} folders cannot be watched\n")));
    out.extend(list(watch, "backing_off").iter().map(|id| format!("  backing off from '{id}'\n")));
    out.extend(text(watch, "error").map(|error| format!("  the tree does not compile: {error}\n")));
    out
}

fn turns(entry: &Value) -> String {
    let [name, function, source] =
        ["name", "function", "source"].map(|key| text(entry, key).unwrap_or_default());
    let none = if entry.get("enabled").is_some_and(Value::is_truthy) { "never" } else { "disabled" };
    let last: Vec<&str> =
        ["last_run", "last_result", "last_jid"].iter().filter_map(|key| text(entry, key)).collect();
    format!(
        "  {name}: {function}, from the {source}\n    next run:     {}\n    last run:     {}\n    last success: {}\n",
        text(entry, "next_run").unwrap_or(none),
        if last.is_empty() { "never".into() } else { last.join(" ") },
        text(entry, "last_success").unwrap_or("never"),
    )
}

/// What keeps a part of the schedule from running.
pub fn problems(status: &Value) -> Vec<String> {
    let of_entry = |entry| {
        let (name, source, error) = (text(entry, "name")?, text(entry, "source")?, text(entry, "error")?);
        Some(format!("the schedule entry '{name}' of the {source} does not run: {error}"))
    };
    let of_pillar =
        text(status, "pillar_error").map(|error| format!("the pillar's schedule stays as it was: {error}"));
    list(status, "schedule").iter().filter_map(of_entry).chain(of_pillar).collect()
}

pub fn prometheus(status: &Value) -> String {
    let workers = list(status, "workers");
    let mut gauges = map! {
        "uptime_seconds" => status.get("uptime"),
        "workers" => workers.len(),
        "workers_busy" => workers.iter().filter(|worker| worker.get("job").is_some_and(Value::is_truthy)).count(),
        "workers_memory_bytes" => workers.iter().filter_map(|worker| worker.get("memory")?.as_i64()).sum::<i64>(),
        "jobs_running" => list(status, "running").len(),
        "jobs_queued" => list(status, "queue").len(),
        "paused" => u32::from(status.get("paused").is_some_and(Value::is_truthy)),
        "schedule_problems" => problems(status).len(),
    };
    if let Some(watch) = watch(status) {
        let sizes = ["states", "paths", "polled", "unwatched_folders"];
        gauges.extend(sizes.map(|key| (format!("watch_{key}"), watch.get(key))));
        gauges.insert("watch_backing_off", list(watch, "backing_off").len());
        gauges.insert("watch_tree_broken", u32::from(text(watch, "error").is_some()));
    }
    let metric = |name: String, kind: &str, value: &Value| {
        format!("# TYPE saltern_{name} {kind}\nsaltern_{name} {value}\n")
    };
    let gauges = gauges.iter().map(|(name, value)| metric(name.to_string(), "gauge", value));
    gauges
        .chain(counters(status).iter().map(|(name, value)| metric(format!("{name}_total"), "counter", value)))
        .chain(entry_metrics(list(status, "schedule")))
        .collect()
}

/// An entry has no sample of what has not happened.
fn entry_metrics(entries: &[Value]) -> [String; 4] {
    let gauge = |name: &str, key: &str, number: fn(&str) -> Option<i64>| {
        let sample = |entry| {
            let label = text(entry, "name")?.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            Some(format!("saltern_schedule_{name}{{entry=\"{label}\"}} {}\n", number(text(entry, key)?)?))
        };
        format!(
            "# TYPE saltern_schedule_{name} gauge\n{}",
            entries.iter().filter_map(sample).collect::<String>()
        )
    };
    let timestamp = |time: &str| Some(chrono::DateTime::parse_from_rfc3339(time).ok()?.timestamp());
    [
        gauge("next_run_timestamp_seconds", "next_run", timestamp),
        gauge("last_run_timestamp_seconds", "last_run", timestamp),
        gauge("last_success_timestamp_seconds", "last_success", timestamp),
        gauge("last_run_succeeded", "last_result", |result| Some((result == "succeeded").into())),
    ]
}
