//! What each config key may hold, and which of Salt's keys saltern refuses.

use std::time::Duration;

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{FromValue, Map, Value};

use super::Opts;

/// In Salt these change what a run does or where its results go.
const REFUSED: &[&str] = &[
    "disable_modules",
    "event_return",
    "ext_job_cache",
    "file_ignore_glob",
    "file_ignore_regex",
    "gitfs_remotes",
    "hgfs_remotes",
    "master_tops",
    "minion_blackout",
    "providers",
    "render_dirs",
    "renderer_blacklist",
    "renderer_whitelist",
    "return",
    "snapper_states",
    "state_aggregate",
    "sudo_user",
    "svnfs_remotes",
    "whitelist_modules",
];

/// These start services in Salt's daemons. They change no run, so only `check` and the daemon speak of them.
const UNUSED: &[&str] = &["beacons", "engines", "mine_functions", "reactor"];

pub fn unused_keys(opts: &Opts) -> impl Iterator<Item = &'static str> {
    UNUSED.iter().copied().filter(|key| opts.flag(key))
}

pub fn check(key: &str, value: &Value) -> Result<()> {
    if value.is_null() {
        return Ok(());
    }
    if REFUSED.contains(&key) && value.is_truthy() {
        bail!("saltern does not support the option '{key}', and results would differ without it");
    }
    check_value(key, value).with_context(|| format!("option '{key}'"))
}

fn check_value(key: &str, value: &Value) -> Result<()> {
    let one_of = |known: &[&str]| match value.as_items().iter().find(|item| !known.contains(&&*item.text())) {
        Some(other) => bail!("'{other}' is not supported; the choices are {}", known.join(", ")),
        None => Ok(()),
    };
    match key {
        "workers" | "daemon_queue_limit" if value.as_i64().is_none_or(|count| count < 1) => {
            bail!("expected a whole number of at least 1, found {}", value.repr())
        }
        "worker_max_jobs" | "daemon_warm_workers" | "state_max_parallel"
            if value.as_i64().is_none_or(|count| count < 0) =>
        {
            bail!("expected a whole number, found {}", value.repr())
        }
        "state_timeout"
        | "run_timeout"
        | "worker_heartbeat"
        | "kill_grace"
        | "keep_jobs_seconds"
        | "daemon_idle_timeout"
        | "daemon_stop_timeout" => Duration::from_value(value.clone()).map(drop),
        "worker_max_memory" | "max_command_output" => {
            super::opts::size(value).map(drop).context("expected a size such as 512M")
        }
        "isolate" | "stream" | "daemon" | "async" | "salt_fallback" | "job_cache"
            if value.as_bool().is_none() =>
        {
            bail!("expected True or False, found {}", value.repr())
        }
        "id" | "root_dir" | "cachedir" | "sock_dir" | "log_file" | "python" => {
            String::from_value(value.clone()).map(drop)
        }
        "grains" | "nodegroups" | "schedule" => Map::from_value(value.clone()).map(drop),
        "file_roots" | "pillar_roots" => Map::from_value(value.clone())?
            .values()
            .try_for_each(|folders| Vec::<String>::from_value(folders.clone()).map(drop)),
        "parallel" if value.is_truthy() => one_of(&["sls"]),
        "state_output"
            if !["full", "terse", "mixed", "changes", "filter"]
                .iter()
                .any(|mode| value.text().to_lowercase().starts_with(mode)) =>
        {
            bail!("'{value}' is none of full, terse, mixed, changes and filter")
        }
        "fileserver_backend" => one_of(&["roots"]),
        "module_executors" => one_of(&["direct_call"]),
        "log_level" | "log_level_logfile" => super::log_level(&value.text()).map(drop),
        _ => Ok(()),
    }
}
