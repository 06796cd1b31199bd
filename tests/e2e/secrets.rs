//! Every way by which the data of a `no_log` state might travel. The secret is "brine", and no file has it at first.

use std::process::Command;

use crate::background::gate;
use crate::fixture::{Tree, wait_until};

const PILLAR: &str = "pillar={key: brine}";

const VAULT: &str = "import logging, os, threading
log = logging.getLogger(__name__)
def opened(name, key):
    log.error('with %s', key)
    thread = threading.Thread(target=log.error, args=[key])
    thread.start()
    thread.join()
    print(key)
    os.system('echo ' + key)
    __salt__['saltutil.runner']('salt.cmd', arg=['log.error', key])
    return {'name': name, 'result': True, 'comment': key, 'changes': {key: {key: key}}, '__key__': key, key: 1}
";

const INNER: &str = "echo {{ pillar.key }}: {cmd.run: [no_log: True]}
custom: {vault.opened: [key: {{ pillar.key }}, no_log: True]}
{{ pillar.key }}: {test.succeed_with_changes: [no_log: True, listen: [custom]]}
watcher: {test.nop: [watch: [{{ pillar.key }}]]}";

const OUTER: &str = "state: {salt.state: [tgt: node1, sls: inner, pillar: {{ pillar | json }}]}
function: {salt.function: [name: state.apply, tgt: node1, arg: [inner], kwarg: {pillar: {{ pillar | json }}}]}
runner: {salt.runner: [name: state.orchestrate, mods: inner, pillar: {{ pillar | json }}]}
module: {module.run: [state.apply: [inner, pillar: {{ pillar | json }}]]}";

fn tree() -> Tree {
    let tree = Tree::with_main(
        "top: {salt.runner: [name: state.orchestrate, mods: outer, pillar: {{ pillar | json }}]}",
    );
    tree.file("salt/_states/vault.py", VAULT).file("salt/inner.sls", INNER).file("salt/outer.sls", OUTER);
    tree.config("log_file: log\nlog_level_logfile: debug\nlog_level: debug");
    tree
}

#[track_caller]
fn assert_not_stored(tree: &Tree) {
    let found = Command::new("grep").args(["-r", "brine"]).arg(tree.root()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[track_caller]
fn assert_not_in(text: &str) {
    assert!(!text.contains("brine"), "{text}");
}

#[test]
fn nothing_reaches_an_ancestor_or_a_log() {
    let tree = tree();
    let run =
        tree.saltern(&["run", "state.orchestrate", "main", PILLAR, "--stream"]).exits(0).says("watcher");
    assert_not_in(&(run.stdout + &run.stderr));
    assert_not_stored(&tree);
    let jobs = tree.jobs();
    assert_eq!(jobs.len(), 6);
    assert!(jobs.iter().all(|job| job["status"] == "succeeded"), "{jobs:?}");
    assert!(!tree.saltern(&["jobs", "list"]).stderr.contains("damaged"));
}

#[test]
fn nothing_reaches_the_daemons_events() {
    let tree = tree();
    let daemon = tree.start_daemon(&[]);
    let events = tree.start(&["events"]);
    wait_until("it listens", || {
        tree.call(&["test.ping", "--daemon"]).exits(0);
        events.output()[0].contains("test.ping")
    });
    tree.call(&["state.apply", "inner", PILLAR, "--daemon"]).exits(0).says("cmd_|-echo brine_|-");
    tree.saltern(&["run", "salt.cmd", "state.single", "cmd.run", "echo brine", "no_log=True", "--daemon"])
        .exits(0);
    tree.call(&["test.echo", "last", "--daemon"]).exits(0);
    events.wait_to_say("test.echo");
    assert_not_in(&[events.output(), daemon.output()].concat().concat());
    assert_not_stored(&tree);
}

#[test]
fn a_killed_daemon_leaves_nothing_of_a_job_that_had_begun() {
    let tree =
        Tree::with_main(&format!("held:\n  cmd.run:\n    - name: {}\n    - no_log: True", gate("held")));
    let daemon = tree.start_daemon(&[]);
    tree.queue(&["state.apply", "main", PILLAR]);
    tree.wait_at_gate("held");
    daemon.kill();
    assert_not_stored(&tree);
}

#[test]
fn an_error_of_the_tree_does_not_quote_it() {
    let tree = Tree::with_main("echo {{ pillar.key }}: {cmd.run: [no_log: True, require: [file: missing]]}");
    assert_not_in(&tree.apply(&[PILLAR]).exits(1).says("missing").stdout);
    assert_not_stored(&tree);
}

#[test]
fn a_call_with_a_password_keeps_its_arguments_out_of_the_history() {
    let tree = Tree::new();
    for argument in ["colour=turquoise", "password=brackish"] {
        tree.saltern(&["run", "salt.cmd", "test.ping", argument]);
    }
    let listed = tree.saltern(&["jobs", "list", "--out", "json"]).exits(0).stdout;
    assert!(listed.contains("turquoise") && !listed.contains("brackish"), "{listed}");
}
