//! Runners as child jobs.

use std::collections::HashSet;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::background::{Background, assert_has, gate};
use crate::fixture::{Run, Tree};

fn state(run: &Run) -> Value {
    run.json()["data"]["node1"].as_object().unwrap().values().next().unwrap().clone()
}

/// Eight runners that are all at their gates, and their workers.
fn eight_at_once(tree: &Tree, args: &[&str]) -> (Background, Vec<u32>) {
    let runner = |n| {
        format!(
            "        r{n}:\n          - name: salt.cmd\n          - kwarg:\n              fun: cmd.shell\n              cmd: {}; echo {n}\n",
            gate(&format!("r{n}"))
        )
    };
    tree.file(
        "salt/main.sls",
        &format!(
            "all:\n  salt.parallel_runners:\n    - runners:\n{}",
            (0..8).map(runner).collect::<String>()
        ),
    );
    let run = tree.start(&[&["run", "state.orch", "main", "--out", "json"], args].concat());
    (run, (0..8).map(|n| tree.wait_at_gate(&format!("r{n}"))[1]).collect())
}

#[test]
fn eight_runners_overlap_in_eight_processes_and_one_death_loses_one() {
    let tree = Tree::new();
    let (run, workers) = eight_at_once(&tree, &[]);
    assert_eq!(HashSet::<&u32>::from_iter(&workers).len(), 8);
    kill(Pid::from_raw(workers[3] as i32), Signal::SIGKILL).unwrap();
    tree.open_gates();
    let state = state(&run.finish().exits(1));
    assert_has(&state["comment"], "Runner r3 failed");
    assert!(
        (0..8)
            .filter(|&n| state["changes"]["ret"][format!("r{n}")] == n.to_string().as_str())
            .eq([0, 1, 2, 4, 5, 6, 7])
    );
}

#[test]
fn a_signal_ends_child_jobs() {
    let tree = Tree::new();
    let (run, _) = eight_at_once(&tree, &[]);
    run.signal(Signal::SIGINT);
    assert_has(&state(&run.finish().exits(130))["comment"], "SIGINT");
    assert_eq!(tree.jobs().iter().filter(|job| job["status"] == "cancelled").count(), 9);
}

#[test]
fn a_runner_that_times_out_is_named_and_the_others_are_kept() {
    let tree = Tree::with_main(
        "both:\n  salt.parallel_runners:\n    - runners:\n        quick: [name: test.arg, arg: [1]]\n        slow: [name: salt.cmd, arg: [test.sleep, 600]]",
    );
    let state = state(
        &tree.saltern(&["run", "state.orch", "main", "--state-timeout", "3", "--out", "json"]).exits(1),
    );
    assert_has(&state["comment"], "timed out");
    assert_has(&state["comment"], "Runner slow failed");
    assert_eq!(state["changes"]["ret"]["quick"]["args"][0], 1);
}

#[test]
fn nesting_works_with_one_worker_and_has_a_limit() {
    let tree = Tree::with_main(
        "{% if pillar.left %}down:\n  salt.runner:\n    - name: state.orch\n    - mods: main\n    - pillar: {left: {{ pillar.left - 1 }} }\n{% else %}bottom: test.nop{% endif %}",
    );
    let descend = |pillar| tree.saltern(&["run", "state.orch", "main", pillar, "--workers", "1"]);
    descend("pillar={left: 10}").exits(0).says("bottom");
    descend("pillar={left: -1}").exits(1).says("limit of 32");
    tree.saltern(&["jobs", "list"]).exits(0);
}

#[test]
fn targets_reach_this_machine_or_fail_clearly() {
    let tree = Tree::with_main(
        "states:\n  salt.state:\n    - tgt: node*\n    - sls: [inner]\n    - pillar: {depth: 3}
test.echo:\n  salt.function:\n    - tgt: G@id:node1\n    - tgt_type: compound\n    - arg: ['a: 007']
nobody:\n  salt.state:\n    - tgt: elsewhere\n    - highstate: True",
    );
    tree.file("salt/inner.sls", "@ROOT@/work/f{{ pillar.depth }}: file.touch");
    let states =
        tree.saltern(&["run", "state.orch", "main", "--out", "json"]).exits(1).json()["data"]["node1"].take();
    assert!(tree.path("work/f3").exists());
    assert_eq!(states["salt_|-states_|-states_|-state"]["changes"]["out"], "highstate");
    assert_eq!(states["salt_|-test.echo_|-test.echo_|-function"]["changes"]["ret"]["node1"], "a: 007");
    assert_has(&states["salt_|-nobody_|-nobody_|-state"]["comment"], "No minions matched");
}

#[test]
fn the_jobs_runners_read_the_journal() {
    let tree = Tree::with_main(&format!("held:\n  cmd.run:\n    - name: {}", gate("held")));
    let run = tree.start_applying(&[]);
    tree.wait_at_gate("held");
    let (jid, runner) = (tree.last_jid(), |args: &[&str]| {
        tree.saltern(&[&["run", "--out", "json"], args].concat()).exits(0).json()
    });
    assert_eq!(runner(&["jobs.active"])[&jid]["Function"], "state.apply");
    tree.open_gates();
    let printed = run.finish().exits(0).value();
    assert_eq!(runner(&["jobs.list_jobs"])[&jid]["Arguments"][0], "main");
    assert_eq!(runner(&["jobs.lookup_jid", &jid])["node1"], printed);
}

#[test]
fn the_example_of_the_manual_runs() {
    let (tree, root) = (Tree::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orchestration"));
    tree.saltern(&["run", "state.orch", "rollout", "--file-root", root]).exits(0);
    assert_eq!(tree.read("ponds/east"), "east is at level 3\n");
}
