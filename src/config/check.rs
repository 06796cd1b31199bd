//! Checks a key where it is written, and names those of Salt's keys that saltern does not act on.

use lang::bail;
use lang::error::{Context, Result};
use lang::value::Value;

use super::Opts;
use super::keys::Keys;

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
    UNUSED.iter().copied().filter(|key| opts.raw().flag(key))
}

pub fn check(key: &str, value: &Value) -> Result<()> {
    if value.is_null() {
        return Ok(());
    }
    if REFUSED.contains(&key) && value.is_truthy() {
        bail!("saltern does not support the option '{key}', and results would differ without it");
    }
    Keys::check(key, value).with_context(|| format!("option '{key}'"))
}
