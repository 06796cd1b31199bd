use std::time::Duration;

use lang::map;

use super::*;

fn settle(text: &str, flags: Map) -> Result<Opts> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("minion"), format!("id: node1\n{text}")).unwrap();
    Config::read(folder.path(), Role::Minion)?.settle(&flags)
}

#[test]
fn a_fault_names_its_line_and_what_was_found() {
    for (text, line, cause) in [
        (
            "workers: \"4\"",
            2,
            "option 'workers': expected a whole number of at least 1, found the string '4'",
        ),
        ("isolate: 'no'", 2, "option 'isolate': expected True or False, found the string 'no'"),
        ("workers_of_mine: 1\r\n'workers' : 0\r\n", 3, "at least 1, found 0"),
        ("http_max_body: lots", 2, "expected a size such as 512M, found the string 'lots'"),
        ("\nfile_roots: {base: [[a]]}", 3, "option 'file_roots': base: expected a string, found a list"),
        ("systemd.scope: 0\nasync: 1", 3, "option 'async'"),
        ("master_tops: {a: b}", 2, "saltern does not support the option 'master_tops'"),
    ] {
        let error = settle(text, map! {}).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
        assert_eq!(error.location.unwrap().line, line, "{text}");
    }
}

#[test]
fn the_mapping_has_the_users_keys_and_only_the_listed_defaults() {
    let opts = settle("mine: 1\nworkers:\nkill_grace: 0.5", map! {}).unwrap();
    assert_eq!((opts.workers, opts.kill_grace, opts.verify_ssl), (64, Duration::from_millis(500), true));
    let raw = ["mine", "workers", "saltenv", "verify_ssl"].map(|key| opts.raw().get(key).cloned());
    assert_eq!(raw, [Some(1.into()), Some(64.into()), Some(lang::value::Value::Null), None]);
}

#[test]
fn a_false_value_is_none_and_zero_is_no_limit() {
    let text =
        "max_command_output: 0M\nrun_timeout: '0'\nproxy_host: ''\ncmd_whitelist_glob: False\nsaltenv: 2";
    let opts = settle(text, map! {}).unwrap();
    assert_eq!((opts.max_command_output, opts.run_timeout, &opts.proxy_host), (None, None, &None));
    assert!(opts.cmd_whitelist_glob.is_empty());
    assert_eq!(opts.saltenv.as_deref(), Some("2"));
}

#[test]
fn the_fields_follow_the_mapping_through_changes_and_between_processes() {
    let opts =
        settle("saltenv: dev", map! {}).unwrap().with(map! { "saltenv" => "qa", "mock" => true }).unwrap();
    let received: Opts = saltern_ipc::decode(&saltern_ipc::encode(&opts).unwrap()).unwrap();
    assert_eq!((received.saltenv.as_deref(), received.mock), (Some("qa"), true));
    let child = received.for_role(Role::Minion).unwrap();
    assert_eq!((child.saltenv.as_deref(), child.mock), (Some("dev"), false));
}

#[cfg(unix)]
#[test]
fn only_a_path_from_a_file_is_put_below_root_dir() {
    let text = "root_dir: /site\nlog_file: /log";
    assert_eq!(settle(text, map! {}).unwrap().log_file, Some("/site/log".into()));
    assert_eq!(settle(text, map! { "log_file" => "/mine" }).unwrap().log_file, Some("/mine".into()));
}
