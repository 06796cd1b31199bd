//! Crashes, deadlines, signals and the run lock, with real processes.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGTERM, SIGTSTP};

use crate::background::{Background, assert_has, gate, process_state, wait_until_gone};
use crate::fixture::{Run, SALTERN, Tree, wait_until};

fn held(extra: &str) -> Tree {
    Tree::with_main(&format!(
        "first: test.succeed_with_changes\nheld:\n  cmd.run:\n    - name: echo so far; {}\n{extra}\nlater: test.nop\n",
        gate("held")
    ))
}

#[test]
fn a_dead_worker_costs_one_state_and_its_successor_has_the_effects() {
    let tree = Tree::with_main(
        "set:\n  environ.setenv:\n    - name: POND\n    - value: full
doomed:\n  cmd.run:\n    - name: echo $$ > @ROOT@/work/pid; kill -KILL $PPID; sleep 600
dependant:\n  test.nop:\n    - require: [doomed]
handler:\n  cmd.run:\n    - name: echo $POND\n    - onfail: [doomed]
retried:\n  cmd.run:\n    - name: mkdir @ROOT@/work/once && kill -ABRT $PPID && sleep 600; true\n    - retry: {attempts: 2, interval: 0}",
    );
    let run = tree.apply(&[]).exits(1);
    assert_has(&run.state("doomed")["comment"], "SIGKILL");
    assert_has(&run.state("dependant")["comment"], "requisite failed: main.doomed");
    assert_eq!(run.state("handler")["changes"]["stdout"], "full");
    assert_has(&run.state("retried")["comment"], "SIGABRT");
    assert_eq!(run.state("retried")["result"], true);
    wait_until_gone(&[tree.read("work/pid").trim().parse().unwrap()]);
}

#[test]
fn a_fault_that_another_process_sends_is_fatal() {
    for name in ["SEGV", "BUS"] {
        let tree = Tree::with_main(&format!("doomed:\n  cmd.run:\n    - name: kill -{name} $PPID; sleep 20"));
        assert_has(&tree.apply(&[]).exits(1).state("doomed")["comment"], &format!("SIG{name}"));
    }
}

#[test]
fn a_state_deadline_ends_the_tree_and_keeps_the_output() {
    let tree = Tree::with_main(
        "stubborn:\n  cmd.run:\n    - name: trap '' TERM; echo so far; sleep 600 & echo $! > @ROOT@/work/pid; wait
condition:\n  test.nop:\n    - unless: sleep 600
patient:\n  cmd.run:\n    - name: sleep 2.5\n    - state_timeout: 600",
    );
    tree.config("kill_grace: 0.2");
    let run = tree.apply(&["--state-timeout", "2"]).exits(1);
    ["stubborn", "condition"].iter().for_each(|id| assert_has(&run.state(id)["comment"], "timed out"));
    assert_eq!(run.state("stubborn")["changes"]["stdout"], "so far");
    assert_eq!(run.state("patient")["result"], true);
    wait_until_gone(&[tree.read("work/pid").trim().parse().unwrap()]);
}

#[test]
fn a_run_deadline_covers_rendering_and_reports_every_state() {
    Tree::with_main("{{ salt['cmd.run']('sleep 600') }}")
        .apply(&["--run-timeout", "0.5"])
        .exits(1)
        .says("timed out");
    let run = held("").apply(&["--run-timeout", "3"]).exits(1);
    ["held", "later"].iter().for_each(|id| assert_has(&run.state(id)["comment"], "timed out"));
}

#[test]
fn a_frozen_worker_is_noticed_and_a_slow_one_is_not() {
    let tree = Tree::with_main(
        "slow:\n  cmd.run:\n    - name: sleep 3\nfrozen:\n  cmd.run:\n    - name: kill -STOP $PPID\nafter: test.nop",
    );
    tree.config("worker_heartbeat: 1");
    let run = tree.apply(&[]).exits(1);
    assert_has(&run.state("frozen")["comment"], "heartbeat");
    assert!(["slow", "after"].iter().all(|id| run.state(id)["result"] == true));
}

#[test]
fn a_signal_ends_the_run_and_every_state_is_reported() {
    for (signal, status) in [(SIGINT, 130), (SIGTERM, 143)] {
        let tree = held("");
        let run = tree.start_applying(&[]);
        let pids = tree.wait_at_gate("held");
        run.signal(signal);
        let run = run.finish().exits(status);
        assert_eq!(
            (&run.state("first")["result"], &run.state("held")["changes"]["stdout"]),
            (&true.into(), &"so far".into())
        );
        for id in ["held", "later"] {
            assert_eq!(run.state(id)["result"], false);
            assert_has(&run.state(id)["comment"], signal.as_str());
        }
        wait_until_gone(&pids);
        assert_eq!(tree.jobs()[0]["status"], "cancelled");
    }
}

#[test]
fn a_second_signal_skips_the_grace_period() {
    let tree = Tree::with_main(&format!(
        "held:\n  cmd.run:\n    - name: trap 'touch @ROOT@/work/asked' TERM; {}",
        gate("held")
    ));
    tree.config("kill_grace: 600");
    let run = tree.start_applying(&[]);
    let pids = tree.wait_at_gate("held");
    run.signal(SIGINT);
    wait_until("the command is asked to end", || tree.path("work/asked").exists());
    run.signal(SIGINT);
    assert_eq!(run.finish().exits(130).state("held")["result"], false);
    wait_until_gone(&pids);
}

#[test]
fn ctrl_z_stops_commands_until_fg() {
    let tree = held("");
    let run = tree.start_applying(&[]);
    let [command, _] = tree.wait_at_gate("held");
    run.signal(SIGTSTP);
    // A shell that was stopped in the middle of a vfork waits uninterruptibly.
    wait_until("both stop", || {
        process_state(run.child.id()) == Some('T') && matches!(process_state(command), Some('T' | 'D'))
    });
    tree.open_gates();
    run.signal(SIGCONT);
    run.finish().exits(0);
}

#[test]
fn a_killed_supervisor_leaves_no_process_and_a_journal_of_what_finished() {
    let tree = held("");
    let run = tree.start_applying(&[]);
    let pids = tree.wait_at_gate("held");
    assert_eq!(tree.jobs()[0]["status"], "running");
    run.kill();
    wait_until_gone(&pids);
    let job = tree.job(&tree.last_jid());
    assert_eq!(job["status"], "interrupted");
    let results: Vec<_> =
        job["return"].as_object().unwrap().values().map(|state| state["result"].clone()).collect();
    assert_eq!(results, [true, false]);
}

#[test]
fn a_run_outlives_its_own_binary() {
    let tree = Tree::with_main(
        "gone:\n  file.absent:\n    - name: @ROOT@/work/saltern\nafter:\n  cmd.run:\n    - name: readlink /proc/$PPID/exe",
    );
    // Copied by another process, or a concurrent fork here could keep the file busy.
    assert!(Command::new("cp").arg(SALTERN).arg(tree.path("work/saltern")).status().unwrap().success());
    let mut command = Command::new(tree.path("work/saltern"));
    command.args(["-c", "etc", "apply", "main", "--isolate", "--out", "json"]).current_dir(tree.root());
    assert_has(
        &Run::from(command.output().unwrap()).exits(0).state("after")["changes"]["stdout"],
        "(deleted)",
    );
}

#[test]
fn one_state_run_at_a_time() {
    let tree = held("");
    tree.file("salt/other.sls", "other:\n  cmd.run:\n    - name: test -e @ROOT@/work/open");
    let first = tree.start_applying(&[]);
    tree.wait_at_gate("held");
    tree.call(&["state.apply", "other"]).exits(1).says(&format!("is running as PID {}", first.child.id()));
    tree.call(&["state.single", "test.nop", "beside", "concurrent=True"]).exits(0);
    let [queued, abandoned] = [(); 2].map(|()| tree.start(&["apply", "other", "queue=True", "-l", "info"]));
    [&queued, &abandoned].iter().for_each(|run| run.wait_to_say("waiting"));
    abandoned.signal(SIGINT);
    abandoned.finish().exits(130);
    tree.open_gates();
    first.finish().exits(0);
    queued.finish().exits(0);
}

#[test]
fn children_share_the_lock_and_commands_cannot_wait_for_it() {
    let tree = Tree::with_main(&format!(
        "child:\n  module.run:\n    - state.apply: [other]\ncommand:\n  cmd.run:\n    - name: {SALTERN} -c @ROOT@/etc apply other queue=True"
    ));
    tree.file("salt/other.sls", "other: test.nop");
    let run = tree.apply(&[]).exits(1);
    assert_eq!(run.state("child")["result"], true);
    assert_has(&run.state("command")["changes"]["stdout"], "That run started this one");
}

#[test]
fn workers_still_start_after_a_state_empties_the_temporary_folder() {
    let tree = Tree::with_main("clean:\n  cmd.run:\n    - name: rm -r @ROOT@/t/*\nlater: test.nop");
    tree.file("t/old", "");
    let mut command = tree.command(&["apply", "main", "--isolate"]);
    command.env("TMPDIR", tree.path("t"));
    Background::start(command).finish().exits(0);
    assert_eq!(tree.path("t").read_dir().unwrap().count(), 0);
}

#[test]
fn sockets_are_private_and_cleaned_up_and_no_secret_is_in_sight() {
    let tree = held("");
    tree.file("pillar/top.sls", "base: {'*': [p]}")
        .file("pillar/p.sls", "password: brine-secret")
        .file("t/.keep", "");
    let mut command = tree.command(&["apply", "main"]);
    command.env("TMPDIR", tree.path("t")).env_remove("XDG_RUNTIME_DIR");
    let run = Background::start(command);
    for pid in tree.wait_at_gate("held") {
        for part in ["cmdline", "environ"] {
            assert!(
                !String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{part}")).unwrap())
                    .contains("brine-secret")
            );
        }
    }
    let folders = || {
        tree.path("t")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().metadata().unwrap())
            .filter(|it| it.is_dir())
    };
    assert_eq!(folders().map(|folder| folder.permissions().mode() & 0o777).collect::<Vec<_>>(), [0o700]);
    tree.open_gates();
    run.finish().exits(0);
    assert_eq!(folders().count(), 0);
}

#[test]
fn streamed_output_comes_while_the_command_runs() {
    let tree = held("secret:\n  cmd.run:\n    - name: echo hush\n    - no_log: True");
    let run = tree.start_applying(&["--stream"]);
    run.wait_to_say("held: so far\n");
    tree.open_gates();
    assert!(!run.finish().exits(0).stderr.contains("hush"));
}
