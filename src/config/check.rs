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
    "git_pillar_passphrase",
    "gitfs_env_blacklist",
    "gitfs_env_whitelist",
    "gitfs_passphrase",
    "hgfs_remotes",
    "master_tops",
    "minion_blackout",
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

/// These are needed before there is a worker, and only a worker looks values up.
const NEEDED_AT_ONCE: &[&str] =
    &["root_dir", "cachedir", "sock_dir", "pki_dir", "log_file", "file_roots", "pillar_roots"];

pub const SDB_SCHEME: &str = "sdb://";

pub fn has_sdb_address(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(has_sdb_address),
        Value::Map(map) => map.values().any(has_sdb_address),
        _ => value.as_str().is_some_and(|text| text.starts_with(SDB_SCHEME)),
    }
}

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
    if NEEDED_AT_ONCE.contains(&key) && has_sdb_address(value) {
        bail!("saltern does not support an sdb:// address in the option '{key}'");
    }
    let checked = Keys::check(key, value).with_context(|| format!("option '{key}'"));
    checked.or_else(|error| match value.as_str().map(lang::yaml::scalar) {
        Some(bare) if !bare.is_null() && Keys::check(key, &bare).is_ok() => {
            bail!("{error}: the quotes make it text, so write {key}: {value}")
        }
        _ => Err(error),
    })
}
