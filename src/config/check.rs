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

/// Salt acts on these without a master, if they are set. A run goes on, so only `check` and the daemon speak of them.
const UNUSED: &str = "append_minionid_config_dirs beacons color_theme cython_enable enable_zip_modules engines \
    fips_mode gpg_cache grains_cache id_function log_datefmt log_datefmt_console log_datefmt_logfile log_fmt_console \
    log_fmt_jid log_fmt_logfile log_granular_levels log_rotate_backup_count log_rotate_max_bytes mine_functions \
    minion_id_lowercase minion_id_remove_domain outputter_dirs pidfile pillar_cache random_startup_delay reactor \
    returner_dirs ssh_key_deploy ssh_log_file ssh_update_roster state_events use_os_truststore whitelist_state_modules";

/// The same, for those that are on unless the config switches them off.
const ALWAYS_ON: &[&str] = &["autoload_dynamic_modules"];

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
    let is_off = |key: &&str| opts.raw().get(key).is_some_and(|value| !value.is_null() && !value.is_truthy());
    let is_unused = |key: &&str| opts.raw().flag(key) && !(*key == "mine_functions" && opts.fleet_enabled);
    UNUSED.split(' ').filter(is_unused).chain(ALWAYS_ON.iter().copied().filter(is_off))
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
