//! Where states run, seen from outside.

use std::collections::HashSet;

use crate::background::{assert_has, gate, process_state};
use crate::fixture::{Run, SALTERN, Tree, wait_until};

fn outputs(run: &Run) -> Vec<String> {
    let states = run.value();
    states
        .as_object()
        .unwrap()
        .values()
        .map(|state| state["changes"]["stdout"].as_str().unwrap().to_owned())
        .collect()
}

const FOUR_PIDS: &str =
    "{% for n in range(4) %}\ns{{ n }}:\n  cmd.run:\n    - name: echo $PPID\n{% endfor %}";

#[test]
fn a_state_runs_in_another_process_of_the_same_executable() {
    let tree = Tree::with_main(&format!("a:\n  cmd.run:\n    - name: {}", gate("a")));
    let run = tree.start_applying(&[]);
    let [_, worker] = tree.wait_at_gate("a");
    assert_ne!(worker, run.child.id());
    assert_eq!(
        std::fs::read_link(format!("/proc/{worker}/exe")).unwrap(),
        std::fs::canonicalize(SALTERN).unwrap()
    );
    tree.open_gates();
    run.finish().exits(0);
    assert_eq!(process_state(worker), None);
}

#[test]
fn serial_states_share_a_worker_unless_isolated() {
    let tree = Tree::with_main(FOUR_PIDS);
    let distinct = |args| HashSet::<String>::from_iter(outputs(&tree.apply(args).exits(0))).len();
    assert_eq!((distinct(&[]), distinct(&["--isolate"])), (1, 4));
}

#[test]
fn three_workers_run_three_states_at_once_and_never_four() {
    let tree = Tree::with_main(
        "{% for n in range(12) %}
s{{ n }}:
  cmd.run:
    - name: cd @ROOT@/work; touch busy{{ n }}; until test -e open; do sleep 0.02; done; ls | grep -c busy; rm busy{{ n }}
    - parallel: True
{% endfor %}",
    );
    let run = tree.start_applying(&["--workers", "3"]);
    wait_until("three run", || tree.path("work").read_dir().unwrap().count() == 3);
    tree.open_gates();
    assert_eq!(outputs(&run.finish().exits(0)).into_iter().max().unwrap(), "3");
}

#[test]
fn a_workers_log_names_its_job_and_state() {
    let tree = Tree::with_main("noisy:\n  module.run:\n    - log.warning: [low tide]");
    let run = tree.apply(&[]);
    run.says(&format!("[WARNING ] [job {}, state noisy] low tide", tree.last_jid()));
}

#[test]
fn files_overlap_under_parallel_sls_and_keep_the_order_that_shows() {
    let tree = Tree::new();
    for n in 0..8 {
        tree.file(&format!("salt/f{n}.sls"), &format!("g{n}:\n  cmd.run:\n    - name: {}\nthen{n}:\n  cmd.run:\n    - name: test -e @ROOT@/work/open", gate(&format!("g{n}"))));
    }
    let needs_open = "  cmd.run:\n    - name: test -e @ROOT@/work/open";
    tree.file("salt/includer.sls", &format!("include: [f0]\nincluder:\n{needs_open}"));
    tree.file(
        "salt/folder.sls",
        &format!("hold:\n  cmd.run:\n    - name: {}\n@ROOT@/work/d:\n  file.directory", gate("hold")),
    );
    tree.file("salt/inside.sls", "@ROOT@/work/d/f:\n  file.managed:\n    - contents: x");
    tree.file("salt/last.sls", &format!("last:\n{needs_open}\n    - order: last"));
    let run = tree.start(&[
        "apply",
        "last",
        "f?",
        "includer",
        "folder",
        "inside",
        "--parallel",
        "sls",
        "--out",
        "json",
    ]);
    (0..8).for_each(|n| _ = tree.wait_at_gate(&format!("g{n}")));
    tree.wait_at_gate("hold");
    tree.open_gates();
    assert_eq!(run.finish().exits(0).value().as_object().unwrap().len(), 21);
}

#[test]
fn parallel_sls_sees_a_path_however_it_is_named() {
    let tree = Tree::new();
    std::os::unix::fs::symlink(tree.path("work"), tree.path("link")).unwrap();
    tree.file(
        "salt/a.sls",
        "slow: {cmd.run: [name: sleep 0.5]}\nmade: {file.managed: [name: '@ROOT@/work/f', contents: x]}",
    );
    let users = [
        "file.managed: [name: '@ROOT@/work/copy', source: 'file://@ROOT@/work/f']",
        "file.exists: [name: '@ROOT@/salt/../work/f']",
        "file.exists: [name: '@ROOT@/link/f']",
        "cmd.run: [name: 'cat <@ROOT@/work/f']",
        "test.fail_without_changes: [unless: [{fun: file.file_exists, args: ['@ROOT@/work/f']}]]",
        "file.exists: [name: '__slot__:salt:test.echo(@ROOT@/work/f)']",
    ];
    for (n, user) in users.iter().enumerate() {
        tree.file(&format!("salt/b{n}.sls"), &format!("b{n}: {{{user}}}"));
    }
    tree.start(&["apply", "a", "b?", "--parallel", "sls", "--out", "json"]).finish().exits(0);
}

#[test]
fn workers_are_recycled_by_job_count() {
    let tree = Tree::with_main(&FOUR_PIDS.replace("$PPID", "$PPID\n    - parallel: True"));
    tree.config("worker_max_jobs: 1\nworkers: 1");
    assert!(HashSet::<String>::from_iter(outputs(&tree.apply(&[]).exits(0))).len() >= 3);
}

#[test]
fn a_worker_over_its_memory_limit_fails_one_state() {
    let tree = Tree::with_main(
        "hog:\n  file.managed:\n    - name: @ROOT@/work/f\n    - source: salt://hog\n    - template: jinja\nafter: test.nop",
    );
    tree.file("salt/hog", "{% set all = [] %}{% for n in range(30) %}{% do all.append('x' * 10000000 ~ n) %}{% endfor %}{{ salt['test.sleep'](50) }}");
    tree.config("worker_max_memory: 150M");
    let run = tree.apply(&[]).exits(1);
    assert_has(&run.state("hog")["comment"], "memory");
    assert_eq!(run.state("after")["result"], true);
}

#[test]
fn a_shortage_of_descriptors_shrinks_the_pool() {
    let tree = Tree::with_main(
        "{% for n in range(40) %}\ns{{ n }}:\n  cmd.run:\n    - name: sleep 0.2\n    - parallel: True\n{% endfor %}",
    );
    let script = format!("ulimit -n 40; exec {SALTERN} -c etc apply main --out json");
    let run = Run::from(
        std::process::Command::new("sh").args(["-c", &script]).current_dir(tree.root()).output().unwrap(),
    );
    assert_eq!(outputs(&run.exits(0)).len(), 40);
}
