//! What must hold on every system, with no shell of any one of them.

use std::process::Command;

use crate::background::assert_has;
use crate::fixture::{SALTERN, Tree, wait_until};

/// A state whose command has a tree of its own, and a journal that tells whether it lives. Such a tree is killed
/// whole, and leaves its pool's socket in `TMPDIR`.
fn endless(extra: &str) -> Tree {
    Tree::with_main(&format!(
        "endless:\n  cmd.run:\n    - name: '\"{SALTERN}\" -c \"@ROOT@/etc\" run test.sleep 600'
    - env: {{TMPDIR: '@ROOT@'}}\n{extra}\nafter: test.nop"
    ))
}

fn wait_for_sleeper(tree: &Tree, is_running: bool) {
    let matches = |job: &serde_json::Value| {
        job["function"] == "test.sleep" && (job["status"] == "running") == is_running
    };
    wait_until("the command starts or ends", || tree.jobs().iter().any(matches));
}

#[test]
fn the_example_of_the_readme_applies_and_then_changes_nothing() {
    let (tree, example) = (Tree::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/demo"));
    tree.saltern(&["apply", example]).exits(0).says("changed=");
    assert!(tree.read("ponds/summary").contains("east"));
    assert!(!tree.saltern(&["apply", example]).exits(0).stdout.contains("changed="));
}

#[test]
fn parallel_states_slots_and_runners_work() {
    let tree = Tree::with_main(
        "{% for n in range(4) %}\np{{ n }}:\n  cmd.run:\n    - name: __slot__:salt:test.echo(\"echo {{ n }}\")\n    - parallel: True\n{% endfor %}
both:\n  salt.parallel_runners:\n    - runners: {a: [name: test.arg, arg: [1]], b: [name: salt.cmd, arg: [test.echo, text]]}",
    );
    let run = tree.apply(&[]).exits(0);
    assert_eq!(run.state("p3")["changes"]["stdout"], "3");
    assert_eq!(run.state("both")["changes"]["ret"]["b"], "text");
}

#[test]
fn a_deadline_ends_the_tree() {
    let tree = endless("    - state_timeout: 15");
    let run = tree.start_applying(&[]);
    wait_for_sleeper(&tree, true);
    assert_has(&run.finish().exits(1).state("endless")["comment"], "timed out");
    wait_for_sleeper(&tree, false);
}

#[test]
fn commands_die_with_the_supervisor() {
    let tree = endless("");
    let run = tree.start_applying(&[]);
    wait_for_sleeper(&tree, true);
    run.kill();
    wait_for_sleeper(&tree, false);
}

#[test]
fn a_killed_worker_costs_one_state_and_its_commands() {
    let tree = endless("");
    let _daemon = tree.start_daemon(&[]);
    let run = tree.start_applying(&["--daemon"]);
    wait_for_sleeper(&tree, true);
    let status = tree.daemon_status();
    let pid = status["workers"].as_array().unwrap().iter().find(|worker| worker["job"].is_string()).unwrap()
        ["pid"]
        .to_string();
    let kill = if cfg!(windows) {
        ["taskkill", "/F", "/PID", &pid].map(String::from).to_vec()
    } else {
        vec!["sh".into(), "-c".into(), format!("kill -KILL {pid}")]
    };
    assert!(Command::new(&kill[0]).args(&kill[1..]).output().unwrap().status.success());
    let run = run.finish().exits(1);
    assert_has(&run.state("endless")["comment"], "the worker");
    assert_eq!(run.state("after")["result"], true);
    wait_for_sleeper(&tree, false);
}
