//! Every config key that saltern acts on. Jinja reads its own few from the raw mapping.
//!
//! A key is one line: `name: Type = default => check;`, where the default and the check may be left out, and
//! `name as "key"` spells a key that is no Rust name. The type says what the key accepts; see [`Setting`].
//! A name with a leading underscore is only checked or listed.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use lang::error::Result;
use lang::value::{Map, Value};
use saltern_worker::{Limits, Sandbox};
use tracing::level_filters::LevelFilter;

use super::Role;
use super::remote::{check_ext_pillar, check_gitfs_remotes};
use super::setting::{Setting, Size, at_least_one, expressions, mapping, one_of, output_mode, true_or_false};
use super::watch::Watched;

/// The folders of each environment.
pub type RootFolders = IndexMap<String, Vec<PathBuf>>;

declare_keys! {
    // `__opts__` shows these even where the config is silent.
    Listed {
        test: bool = false;
        failhard: bool = false;
        saltenv: Option<String>;
        pillarenv: Option<String>;
        lock_saltenv: bool = false;
        pillarenv_from_saltenv: bool = false;
        renderer: String = "jinja|yaml";
        hash_type: String = "sha256";
        /// One name, or a list of them.
        master: Value = "salt";
        _master_type as "master_type": Value = "str";
        state_top: String = "top.sls";
        state_auto_order: bool = true;
        state_max_parallel: Option<usize> = 0;
        state_output: String = "full" => output_mode;
        state_verbose: bool = true;
        pillar_merge_lists: bool = false;
        pillar_source_merging_strategy: String = "smart";
        top_file_merging_strategy: String = "merge";
        job_cache: bool = true => true_or_false;
        keep_jobs_seconds: Option<Duration> = 86400;
        keep_changed_jobs_seconds: Option<Duration> = 30 * 86400;
        log_level: LevelFilter = "warning";
        _cli as "__cli": Value = "salt-call";

        workers: usize = 64 => at_least_one;
        worker_heartbeat: Option<Duration> = 10;
        kill_grace: Duration = 2;
        max_command_output: Option<Size> = "16M";
        daemon_queue_limit: usize = 1000 => at_least_one;
        daemon_warm_workers: usize = 2;
        daemon_idle_timeout: Option<Duration> = 60;
        daemon_stop_timeout: Option<Duration> = 60;
        daemon_pillar_interval: Option<Duration> = 600;
    }

    Unlisted {
        // Worked out when the options are settled, and so always there. The paths are absolute.
        id: String = "";
        _root_dir as "root_dir": PathBuf = "";
        cachedir: PathBuf = "";
        sock_dir: PathBuf = "";
        file_roots: RootFolders => mapping;
        pillar_roots: RootFolders => mapping;
        config_dir: PathBuf = "";
        conf_file: PathBuf = "";
        role as "__role": Role;
        /// What the command line set.
        flags as "__flags": Map;
        /// The files and the pillar are another machine's.
        has_controller as "__controller": bool;

        // Runs and workers.
        isolate: bool => true_or_false;
        stream: bool => true_or_false;
        daemon: bool => true_or_false;
        asynchronous as "async": bool => true_or_false;
        parallel: bool => one_of(&["sls"]);
        mock: bool;
        state_queue: bool;
        state_timeout: Option<Duration>;
        state_limits: Limits;
        state_sandbox: Sandbox;
        /// `--sandbox`.
        sandbox as "__sandbox": bool;
        run_timeout: Option<Duration>;
        render_max_memory: Option<Size> = "1G";
        render_timeout: Option<Duration> = 15;
        worker_max_jobs: Option<usize>;
        worker_max_memory: Option<Size>;
        disabled_requisites: Vec<String>;
        global_state_conditions: IndexMap<String, Vec<Value>>;
        _module_executors as "module_executors": Value => one_of(&["direct_call"]);

        // Undo.
        keep_undo: bool = true => true_or_false;
        undo_max_size: Option<Size> = "1G";
        undo_max_file_size: Option<Size> = "256M";
        rollback: bool => true_or_false;

        // The daemon.
        schedule: Map => mapping;
        startup_states: Option<String>;
        sls_list: Value;
        top_file: Option<String>;

        // A watch.
        watch: Option<Watched>;
        watch_poll_interval: Option<Duration> = 30;
        watch_refresh_interval: Option<Duration> = 600;

        // Output and the log.
        output: Option<String>;
        /// A number, or `pretty`.
        output_indent: Value;
        color: bool = true;
        /// Whether the result that is being shown is a failure.
        retcode: bool;
        retcode_passthrough: bool;
        state_output_diff: bool;
        state_output_exclude: Vec<Value>;
        state_output_terse: Vec<Value>;
        state_output_pct: bool;
        state_output_profile: bool = true;
        state_compress_ids: bool;
        /// True, or a format.
        state_tabular: Value;
        log_file: Option<PathBuf>;
        log_level_logfile: Option<LevelFilter>;

        // The tree.
        fileserver_backend: Vec<String> = "roots" => one_of(&["roots", "gitfs", "git"]);
        /// The other `gitfs_*` and `git_pillar_*` keys are the defaults of a [`Remote`](super::Remote).
        gitfs_remotes: Value => check_gitfs_remotes;
        git_fetch_timeout: Option<Duration> = 120;
        file_ignore_glob: Vec<String>;
        file_ignore_regex: Vec<String> => expressions;
        fileserver_followsymlinks: bool = true;
        fileserver_ignoresymlinks: bool;
        state_top_saltenv: Option<String>;
        default_top: String = "base";
        env_order: Vec<String>;
        nodegroups: Map => mapping;
        gpg_keydir: Option<PathBuf>;
        gpg_decrypt_must_succeed: bool = true;

        // The pillar.
        pillar: Map;
        pillar_opts: bool;
        pillar_safe_render_error: bool = true;
        pillar_includes_override_sls: bool;
        pillar_raise_on_missing: bool;
        pillar_mask_output: bool = true;
        ext_pillar: Vec<Value> => check_ext_pillar;
        git_pillar_includes: bool = true;
        ext_pillar_first: bool;
        exclude_ext_pillar: Vec<Value>;
        decrypt_pillar: Vec<Value>;
        decrypt_pillar_default: String = "gpg";
        decrypt_pillar_delimiter: String = ":";

        // A fleet on NATS.
        /// The folder `fleet` beside this config has the credentials of a controller, or of a host.
        fleet_enabled: bool => true_or_false;
        /// A subfolder of the usual cache and socket folders, so that several hosts can share a machine.
        _fleet_instance as "fleet_instance": Option<String>;
        fleet_reconnect_max: Duration = 4;
        fleet_answer_timeout: Duration = 60;
        /// How much longer than `timeout` a host may be silent once it has a job.
        gather_job_timeout: Duration = 10;
        mine_enabled: bool = true;

        // The mine. A host's pillar goes between these two.
        mine_functions: Map => mapping;
        controller_mine_functions as "__mine_functions": Map;

        // The hosts of a roster. A key `ssh_FIELD` is the default of that field, and is read with the roster.
        roster: String = "flat";
        roster_file: Option<PathBuf>;
        roster_defaults: Map => mapping;
        ssh_config_file: Option<PathBuf>;
        ssh_list_nodegroups: Map => mapping;
        /// The command's target, if that may be `[USER@]HOST`.
        ssh_cli_tgt: Option<String>;
        ssh_max_procs: usize = 25 => at_least_one;
        ssh_binaries: PathBuf = "binaries";
        ssh_use_home_key: bool;
        ssh_wipe: bool;
        rand_thin_dir: bool;
        refresh_cache: bool;
        ignore_host_keys: bool => true_or_false;
        no_host_keys: bool => true_or_false;
        known_hosts_file: Option<PathBuf>;
        _ssh_port as "ssh_port": Option<u16>;
        _ssh_timeout as "ssh_timeout": Option<Duration>;
        _ssh_minion_opts as "ssh_minion_opts": Map => mapping;
        _ssh_grains as "ssh_grains": Map => mapping;

        // Grains.
        grains: Map => mapping;
        grains_blacklist: Vec<String>;
        grains_deep_merge: bool;
        skip_grains: bool;
        append_domain: Value;
        enable_fqdns_grains: bool = cfg!(target_os = "linux");

        // Python and custom modules.
        python: Option<String>;
        salt_fallback: bool => true_or_false;
        extension_modules: Vec<PathBuf>;
        module_dirs: Vec<PathBuf>;
        states_dirs: Vec<PathBuf>;
        runner_dirs: Vec<PathBuf>;
        grains_dirs: Vec<PathBuf>;
        pillar_dirs: Vec<PathBuf>;
        sdb_dirs: Vec<PathBuf>;
        providers: IndexMap<String, String>;
        utils_dirs: Vec<PathBuf>;
        extmod_whitelist: IndexMap<String, Vec<String>>;
        extmod_blacklist: IndexMap<String, Vec<String>>;

        // Downloads.
        http_connect_timeout: Option<Duration> = 20;
        http_request_timeout: Option<Duration> = 3600;
        http_max_body: Option<Size>;
        verify_ssl: bool = true;
        ca_bundle: Option<PathBuf>;
        proxy_host: Option<String>;
        proxy_port: Option<u16>;
        proxy_username: Option<String>;
        proxy_password: Option<String>;
        no_proxy: Vec<String>;

        // Single modules.
        backup_mode: Option<String>;
        obfuscate_templates: bool;
        cmd_safe: bool = true;
        cmd_blacklist_glob: Vec<String>;
        cmd_whitelist_glob: Vec<String>;
        pki_dir: String = "/etc/salt/pki/minion";
        systemd_scope as "systemd.scope": bool = true;
        venv_bin: Option<String>;
    }
}
