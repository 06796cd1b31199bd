//! States that wait for each other's locks. A dry run of `user.present` holds the lock on accounts while it calls
//! `shadow.info`, and `grains.list_present` holds that on grains while it calls `grains.append`.

use serde_json::Value;

use crate::background::assert_has;
use crate::fixture::{Tree, wait_until};

const HELPERS: &str = "import os, time
def touch(name):
    open('@ROOT@/work/' + name, 'w').close()
def wait_for(name):
    while not os.path.exists('@ROOT@/work/' + name):
        time.sleep(0.02)
";

const ACCOUNT: &str = "user.present: [name: root, password: x, parallel: True]";

/// A tree in which the holder of the lock on accounts runs a line of Python.
fn tree(sls: &str, while_held: &str) -> Tree {
    let tree = Tree::with_main(sls);
    let info =
        format!("def info(name, root=None):\n    {while_held}\n    return {{'name': name, 'passwd': 'x'}}");
    tree.file("salt/_modules/shadow.py", &format!("{HELPERS}{info}"));
    tree
}

#[test]
fn a_holder_can_run_a_child_job_beside_waiters() {
    let sls = format!("{{% for n in range(3) %}}\nu{{{{ n }}}}:\n  {ACCOUNT}\n{{% endfor %}}");
    let tree = tree(&sls, "__salt__['saltutil.runner']('salt.cmd', arg=['test.ping'])");
    tree.start_applying(&["test=True", "--workers", "1"]).finish().exits(0);
}

#[test]
fn a_waiter_leaves_its_slot_to_other_states() {
    let sls = format!("a:\n  {ACCOUNT}\nb:\n  {ACCOUNT}\nc:\n  test.nop: [unless: touch @ROOT@/work/open]");
    tree(&sls, "wait_for('open')").start_applying(&["test=True", "--workers", "2"]).finish().exits(0);
}

#[test]
fn many_waiters_take_few_processes() {
    let tree = tree(
        &format!(
            "holder:\n  {ACCOUNT}\nheld:\n  test.nop: [onlyif: 'until test -e @ROOT@/work/held; do sleep 0.02; done']
{{% for n in range(100) %}}\ng{{{{ n }}}}:\n  group.present: [name: root, parallel: True]\n{{% endfor %}}"
        ),
        "touch('held'); wait_for('open')",
    );
    let _daemon = tree.start_daemon(&["--workers", "2"]);
    let run = tree.start_applying(&["test=True", "--daemon"]);
    let busy = || {
        let status = tree.daemon_status();
        status["workers"].as_array().unwrap().iter().filter(|worker| worker["job"].is_string()).count()
    };
    wait_until("nine states wait for the holder", || busy() == 10);
    assert_eq!(tree.call(&["test.ping", "--daemon"]).value(), true);
    assert_eq!(busy(), 10);
    tree.open_gates();
    assert_eq!(run.finish().exits(0).value().as_object().unwrap().len(), 102);
    assert!(tree.daemon_status()["counters"]["workers_started"].as_u64().unwrap() < 16);
}

#[test]
fn of_two_states_that_take_locks_in_opposite_orders_one_fails() {
    let tree = tree(
        "a:\n  module.run:\n    - state.single: [user.present, root, password: x, test: True]\n    - parallel: True
b:\n  grains.list_present: [value: 1, parallel: True]",
        "touch('a'); wait_for('b'); __salt__['grains.setval']('a', 1)",
    );
    let append = "def __virtual__():
    return 'grains'
def append(key, val):
    touch('b'); wait_for('a')
    report, = __salt__['state.single']('group.present', 'root', test=True).values()
    assert report['result'], report['comment']
    return {key: [val]}";
    tree.file("salt/_modules/more.py", &format!("{HELPERS}{append}"));
    let run = tree.start_applying(&[]).finish();
    let refused: Vec<_> = ["a", "b"]
        .map(|id| run.state(id).to_string())
        .into_iter()
        .filter(|it| it.contains("deadlock"))
        .collect();
    assert_eq!(refused.len(), 1, "{}", run.stdout);
    assert_has(&Value::from(&*refused[0]), "etc/grains");
}

#[test]
fn a_reloaded_daemon_has_the_same_locks() {
    let tree = tree(&format!("a:\n  {ACCOUNT}"), "touch('held'); wait_for('open')");
    let _daemon = tree.start_daemon(&[]);
    let run = tree.start_applying(&["test=True", "--daemon"]);
    wait_until("the lock is held", || tree.path("work/held").exists());
    tree.saltern(&["daemon", "reload"]).exits(0);
    let rival = ["state.single", "group.present", "root", "test=True", "concurrent=True", "--daemon"];
    tree.call(&[&rival[..], &["state_timeout=1"]].concat()).exits(1).says("timed out");
    tree.open_gates();
    run.finish().exits(0);
    tree.call(&rival).exits(0);
}
