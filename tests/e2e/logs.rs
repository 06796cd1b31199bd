//! The log: what each level says, and where it goes.

use std::net::UdpSocket;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use crate::background::gate;
use crate::fixture::{Tree, wait_until};

const LOG: &str = "var/log/salt/minion";

#[test]
fn info_names_a_state_on_a_pipe_before_it_has_ended() {
    let tree = Tree::with_main(&format!(
        "first: {{test.succeed_with_changes: [name: one]}}
slow:\n  cmd.run:\n    - name: {}
bad: test.fail_without_changes
after: {{test.nop: [require: [bad]]}}
hidden: {{test.nop: [name: brine, no_log: True]}}",
        serde_json::json!(gate("slow"))
    ));
    let running = tree.start_applying(&["-l", "info"]);
    running.wait_to_say("Running state [slow] cmd.run");
    let [_, so_far] = running.output();
    assert!(so_far.contains("state first] Completed state [one] test.succeed_with_changes in"), "{so_far}");
    assert!(!so_far.contains("Completed state [slow]"), "{so_far}");
    tree.open_gates();
    let run = running.finish().exits(1).says("ms, changed").says("ms, failed: Failure!");
    let run = run.says("not run: One or more requisite failed").says("Completed state [hidden] test.nop");
    assert!(!run.stderr.contains("brine"), "{}", run.stderr);
}

#[test]
fn a_client_hears_of_states_from_a_daemon_that_logs_less() {
    let tree = Tree::with_main("a: test.nop");
    let _daemon = tree.start(&["daemon", "start"]);
    wait_until("the daemon answers", || tree.saltern(&["daemon", "status"]).status == Some(0));
    let told = tree.apply(&["--daemon", "-l", "info"]).exits(0).stderr;
    assert_eq!(told.matches("Running state [a]").count(), 1, "{told}");
    assert_eq!(tree.apply(&["--daemon"]).exits(0).stderr, "");
}

#[test]
fn debug_explains_top_files_renders_and_commands() {
    let tree = Tree::with_main(
        "say: {cmd.run: [name: printenv HOME, onlyif: 'true']}
@ROOT@/work/f: {file.managed: [source: 'salt://f.j2', template: jinja]}",
    );
    tree.file("salt/top.sls", "base: {'node*': [main], 'db*': [db]}").file("salt/f.j2", "text");
    let mut run = tree.saltern(&["apply", "-l", "debug"]).exits(0);
    for expected in [
        "salt/top.sls: the compound target 'node*' matches, and gives main",
        "the compound target 'db*' does not match",
        "the environment 'base' has no top.sls in",
        "salt/main.sls with jinja|yaml",
        "salt/f.j2 with jinja",
        "a condition of 'onlyif' is true",
        "Executing command 'printenv' in",
        "exited with status 0",
    ] {
        run = run.says(expected);
    }
    assert!(!tree.path(LOG).exists(), "-l is for the console alone");
}

#[test]
fn a_failed_commands_stderr_is_logged_unless_it_is_to_be_quiet() {
    let state =
        |id: &str, more: &str| format!("{id}: {{cmd.run: [name: 'echo of-{id} >&2; exit 3', {more}]}}\n");
    let quiet = [
        ("quiet", "output_loglevel: Quiet"),
        ("ignored", "ignore_retcode: True"),
        ("hidden", "hide_output: True"),
        ("secret", "no_log: True"),
        ("accepted", "success_retcodes: [3]"),
    ];
    let tree = Tree::with_main(&(state("plain", "") + &quiet.map(|(id, more)| state(id, more)).concat()));
    for log in [tree.apply(&[]).exits(1).stderr, tree.read(LOG)] {
        assert!(log.contains("state plain] stderr: of-plain"), "{log}");
        assert_eq!(log.matches("of-").count(), 1, "{log}");
    }
    let merged = tree.call(&["cmd.run", "seq 100000 >&2; exit 1"]).exits(1).stderr;
    assert!(merged.contains("\n100000\n") && merged.len() < 10_000, "{merged}");
}

#[test]
fn the_default_file_is_private_and_made_only_for_a_line() {
    let tree = Tree::with_main("{% do salt.log.warning('from the tree') %}\na: test.nop");
    tree.call(&["test.ping"]).exits(0);
    tree.saltern(&["check", "main"]).exits(0).says("from the tree");
    assert!(!tree.path("var/log").exists());
    assert_eq!(tree.apply(&["-l", "quiet"]).exits(0).stderr, "");
    assert!(tree.read(LOG).contains("[WARNING ]"));
    assert_eq!(tree.path(LOG).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    tree.apply(&["--log-file-level", "info"]).exits(0);
    assert!(tree.read(LOG).contains("Running state [a]"));
    tree.config("log_dir: /elsewhere\nlog_level: info").apply(&["-l", "error"]).exits(0);
    assert!(tree.read("elsewhere/minion").contains("Running state [a]"));
}

#[test]
fn a_file_named_by_the_flag_is_made_even_if_nothing_is_logged() {
    let tree = Tree::new();
    tree.call(&["test.ping", "--log-file", "@ROOT@/work/logs/quiet"]).exits(0);
    assert_eq!(tree.read("work/logs/quiet"), "");
}

#[test]
fn a_file_that_cannot_be_written_costs_one_warning() {
    let tree = Tree::with_main("a: test.nop");
    tree.file("work/plain", "");
    let run = tree.apply(&["--log-file", "work/plain/log", "--log-file-level", "info"]).exits(0);
    assert_eq!(run.stderr.matches("cannot write the log").count(), 1, "{}", run.stderr);
}

#[test]
fn critical_is_above_error() {
    let tree =
        Tree::with_main("{% do salt.log.error('lesser') %}{% do salt.log.critical('grave') %}\na: test.nop");
    let said = tree.apply(&["-l", "critical"]).exits(0).stderr;
    assert!(said.contains("[CRITICAL]") && said.contains("grave") && !said.contains("lesser"), "{said}");
}

#[test]
fn the_log_can_go_to_syslog() {
    let (tree, mut message) = (Tree::new(), [0; 500]);
    let local = UnixDatagram::bind(tree.path("work/log")).unwrap();
    tree.config("log_file: file://@ROOT@/work/log/LOG_DAEMON").call(&["log.warning", "near"]).exits(0);
    local.set_nonblocking(true).unwrap();
    let length = local.recv(&mut message).unwrap();
    assert!(message.starts_with(b"<28>saltern[") && message[..length].ends_with(b"near\n"));

    let remote = UdpSocket::bind("127.0.0.1:0").unwrap();
    let url = format!("udp://{}", remote.local_addr().unwrap());
    tree.call(&["log.error", "far", "--log-file", &url]).exits(0);
    remote.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let length = remote.recv(&mut message).unwrap();
    assert!(message.starts_with(b"<11>saltern[") && message[..length].ends_with(b"far\n"));
}
