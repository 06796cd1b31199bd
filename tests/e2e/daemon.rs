//! A real daemon and its clients, on every system.

use serde_json::Value;

use crate::background::assert_has;
use crate::fixture::{Tree, wait_until};

/// `held.sls` runs until `work/open` exists, and `note.sls` adds `pillar.n` to `work/log`.
pub fn tree() -> Tree {
    let tree = Tree::new();
    tree.file("salt/held.sls", "@ROOT@/work/held: file.touch\n@ROOT@/work/open:\n  file.exists:\n    - retry: {attempts: 10000, interval: 0.05}");
    tree.file("salt/note.sls", "@ROOT@/work/log:\n  file.append:\n    - text: n{{ pillar.n }}");
    tree
}

pub fn hold(tree: &Tree) -> String {
    let jid = tree.queue(&["state.apply", "held"]);
    wait_until("the job runs", || tree.path("work/held").exists());
    jid
}

fn note(tree: &Tree, n: u32) -> String {
    tree.queue(&["state.apply", "note", &format!("pillar={{n: {n}}}")])
}

fn log(tree: &Tree) -> Vec<String> {
    tree.read("work/log").lines().map(String::from).collect()
}

#[test]
fn a_job_looks_the_same_with_and_without_the_daemon() {
    let tree = Tree::with_main("a: test.fail_with_changes\nb:\n  module.run:\n    - log.warning: [low tide]");
    tree.saltern(&["call", "test.ping", "--daemon"]).exits(1).says("saltern daemon start");
    tree.saltern(&["daemon", "status"]).exits(1);
    let _daemon = tree.start_daemon(&[]);
    for call in [
        &["call", "test.arg", "{80: .inf}", "--out", "yaml"][..],
        &["call", "no.such"],
        &["run", "test.stdout_print"],
        &["apply", "missing"],
    ] {
        let [here, there] = [&[][..], &["--daemon"]].map(|flag| tree.saltern(&[call, flag].concat()));
        assert_eq!((here.status, here.stdout, here.stderr), (there.status, there.stdout, there.stderr));
    }
    tree.saltern(&["apply", "main", "--daemon", "--retcode-passthrough"])
        .exits(2)
        .says("state b] low tide")
        .says("Failed:    1");
}

#[test]
fn state_runs_take_turns_in_a_bounded_queue_while_calls_run_beside_them() {
    let tree = tree();
    let _daemon = tree.config("daemon_queue_limit: 3").start_daemon(&[]);
    hold(&tree);
    let jids = [1, 2, 3].map(|n| note(&tree, n));
    tree.saltern(&["apply", "note", "--async"]).exits(1).says("queue is full");
    tree.saltern(&["apply", "note"]).exits(1).says("is running as PID");
    assert_eq!(tree.call(&["test.ping", "--daemon"]).value(), true);
    assert_eq!(
        (tree.daemon_status()["queue"][0]["jid"].as_str(), tree.job(&jids[0])["status"].as_str()),
        (Some(&*jids[0]), Some("queued"))
    );
    tree.saltern(&["daemon", "status", "--out", "prometheus"]).exits(0).says("\nsaltern_jobs_queued 3\n");
    tree.saltern(&["jobs", "cancel", &jids[1]]).exits(0);
    tree.file("work/open", "").saltern(&["jobs", "watch", &jids[2]]).exits(0).says("Succeeded: 1");
    assert_eq!(log(&tree), ["n1", "n3"]);
    assert_eq!(tree.job(&jids[1])["status"], "cancelled");
}

#[test]
fn a_running_job_can_be_cancelled_and_a_dead_client_harms_none() {
    let tree = tree();
    let _daemon = tree.start_daemon(&[]);
    let jid = hold(&tree);
    tree.saltern(&["jobs", "cancel", &jid]).exits(0);
    tree.saltern(&["jobs", "watch", &jid]).exits(1);
    std::fs::remove_file(tree.path("work/held")).unwrap();
    let client = tree.start(&["apply", "held", "--daemon"]);
    wait_until("the job runs", || tree.path("work/held").exists());
    client.kill();
    tree.file("work/open", "").saltern(&["jobs", "watch", &tree.last_jid()]).exits(0);
}

#[test]
fn after_a_crash_queued_jobs_run_and_running_ones_do_not() {
    let tree = tree();
    let daemon = tree.start_daemon(&[]);
    let (running, queued) = (hold(&tree), [1, 2].map(|n| note(&tree, n)));
    daemon.kill();
    let _daemon = tree.start_daemon(&[]);
    tree.saltern(&["jobs", "watch", &queued[1]]).exits(0);
    assert_eq!(log(&tree), ["n1", "n2"]);
    assert_eq!(tree.job(&running)["status"], "interrupted");
}

#[test]
fn a_queue_of_version_1_opens() {
    let (tree, jid) = (tree(), "20260101000000000000");
    tree.file(
        &format!("var/cache/salt/minion/saltern/queue/{jid}.queued"),
        include_str!("../formats/queue-1.json"),
    );
    let _daemon = tree.start_daemon(&[]);
    tree.saltern(&["jobs", "watch", jid]).exits(0);
    assert_eq!(log(&tree), ["n7"]);
}

#[test]
fn a_torn_queue_file_is_reported_once_and_can_be_cancelled() {
    let (tree, [torn, unseen, newer]) =
        (tree(), ["1", "2", "3"].map(|last| format!("2026010100000000000{last}")));
    let store =
        |jid: &str, text| tree.file(&format!("var/cache/salt/minion/saltern/queue/{jid}.queued"), text);
    store(&torn, &include_str!("../formats/queue-1.json")[..50]);
    tree.saltern(&["jobs", "list"]).exits(0).says(&format!("saltern jobs cancel {torn}"));
    assert_eq!(tree.saltern(&["jobs", "list"]).exits(0).stderr, "");
    store(&unseen, "");
    for jid in [&torn, &unseen] {
        tree.saltern(&["jobs", "cancel", jid]).exits(0);
    }
    assert_eq!(tree.path("var/cache/salt/minion/saltern/queue").read_dir().unwrap().count(), 0);
    store(&newer, r#"{"version": 99, "job": "of another shape"}"#);
    for _ in 0..2 {
        tree.saltern(&["jobs", "list"]).exits(0).says("needs a newer saltern");
    }
}

#[test]
fn stop_drains_up_to_its_deadline_and_keeps_the_queue() {
    let tree = tree();
    let daemon = tree.start_daemon(&[]);
    tree.saltern(&["daemon", "start"]).exits(1).says("already running");
    let (running, queued) = (hold(&tree), note(&tree, 1));
    let stop = tree.start(&["daemon", "stop"]);
    wait_until("it is stopping", || tree.daemon_status()["stopping"] == true);
    tree.call(&["test.ping", "--daemon"]).exits(1).says("stopping");
    tree.file("work/open", "");
    stop.finish().exits(0);
    daemon.finish().exits(0);
    assert_eq!(
        [running, queued.clone()].map(|jid| tree.job(&jid)["status"].clone()),
        ["succeeded", "queued"]
    );

    ["open", "held"].iter().for_each(|name| std::fs::remove_file(tree.path("work").join(name)).unwrap());
    let _daemon = tree.config("daemon_stop_timeout: 0.1").start_daemon(&[]);
    let running = hold(&tree);
    tree.saltern(&["daemon", "stop"]).exits(0);
    assert_eq!([running, queued].map(|jid| tree.job(&jid)["status"].clone()), ["cancelled", "succeeded"]);
}

#[test]
fn a_reload_takes_a_good_config_and_spares_running_jobs() {
    let tree = tree();
    let _daemon = tree.start_daemon(&[]);
    let (jid, tide) = (hold(&tree), || tree.call(&["config.get", "tide", "--daemon"]).value());
    tree.config("tide: high");
    assert_eq!(tide(), "");
    tree.saltern(&["daemon", "reload"]).exits(0);
    assert_eq!(tide(), "high");
    tree.config("tide: low")
        .file("etc/master.d/z.conf", "workers: [")
        .saltern(&["daemon", "reload"])
        .exits(1)
        .says("the old one stays");
    assert_eq!(tide(), "high");
    tree.file("etc/minion.d/z.conf", "workers: [").saltern(&["daemon", "reload"]).exits(1).says("z.conf");
    tree.file("work/open", "").saltern(&["daemon", "stop"]).exits(0);
    assert_eq!(tree.file("etc/minion.d/z.conf", "").job(&jid)["status"], "succeeded");
}

#[test]
fn a_job_sees_the_tree_as_it_is_and_nothing_of_another() {
    let tree = Tree::with_main("POND:\n  environ.setenv:\n    - value: full");
    let _daemon = tree.start_daemon(&["--workers", "1"]);
    tree.apply(&["--daemon", "pillar={left: over}"]).exits(0);
    tree.file("pillar/top.sls", "base: {'*': [p]}").file("pillar/p.sls", "fresh: 1");
    assert_eq!(tree.call(&["environ.get", "POND", "--daemon"]).value(), "");
    assert_eq!(tree.call(&["pillar.ls", "--daemon"]).value(), serde_json::json!(["fresh"]));
}

#[test]
#[cfg(unix)]
fn a_job_has_python_modules_as_they_are_and_an_empty_context() {
    let module = |step: u32| {
        format!(
            "def up():\n    __context__['n'] = __context__.get('n', 0) + {step}\n    return __context__['n']\n"
        )
    };
    let tree = Tree::new();
    let _daemon = tree.file("salt/_modules/count.py", &module(1)).start_daemon(&["--workers", "1"]);
    let up = || tree.call(&["count.up", "--daemon"]).exits(0).value();
    assert_eq!([up(), up()], [1, 1]);
    tree.file("salt/_modules/count.py", &module(5));
    assert_eq!(up(), 5);
}

#[test]
fn warm_workers_stay_and_idle_ones_retire() {
    let tree = Tree::with_main(
        "{% for n in range(6) %}\ns{{ n }}:\n  module.run:\n    - test.sleep: [1]\n    - parallel: True\n{% endfor %}",
    );
    let _daemon = tree.config("daemon_idle_timeout: 0.2").start_daemon(&[]);
    tree.apply(&["--daemon"]).exits(0);
    assert!(tree.daemon_status()["counters"]["workers_started"].as_u64().unwrap() > 2);
    wait_until("two are left", || tree.daemon_status()["workers"].as_array().unwrap().len() == 2);
}

#[test]
fn a_reload_keeps_the_counts_of_workers() {
    let tree = Tree::new();
    let _daemon = tree.start_daemon(&["--workers", "1"]);
    for started in 1..=3 {
        tree.call(&["test.ping", "--daemon"]).exits(0);
        assert_eq!(tree.daemon_status()["counters"]["workers_started"], started);
        tree.saltern(&["daemon", "reload"]).exits(0);
    }
}

#[test]
fn only_a_large_run_has_the_workers_replaced() {
    let tree = Tree::with_main("{% for n in range(pillar.n) %}\ns{{ n }}: test.nop\n{% endfor %}");
    let _daemon = tree.start_daemon(&["--workers", "1"]);
    let started = || tree.daemon_status()["counters"]["workers_started"].as_u64().unwrap();
    for _ in 0..2 {
        tree.apply(&["--daemon", "pillar={n: 999}"]).exits(0);
    }
    assert_eq!(started(), 1);
    tree.apply(&["--daemon", "pillar={n: 1000}"]).exits(0);
    wait_until("a second worker has started", || started() == 2);
}

#[test]
fn events_have_salts_tags() {
    let tree = tree();
    let _daemon = tree.start_daemon(&[]);
    let events = tree.start(&["events", "-l", "info"]);
    events.wait_to_say("listening");
    let jid = note(&tree, 1);
    events.wait_to_say("/ret/");
    tree.saltern(&["daemon", "stop"]).exits(0);
    let events: Vec<Value> =
        events.finish().exits(0).stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let tags: Vec<_> = events.iter().map(|event| event["tag"].clone()).collect();
    assert_eq!(tags, ["new", "prog/node1/0", "ret/node1"].map(|rest| format!("salt/job/{jid}/{rest}")));
    assert_has(&events[2]["data"]["fun"], "state.apply");
}

#[test]
fn the_schedule_and_startup_states_run() {
    let tree = tree();
    tree.file("salt/boot.sls", "@ROOT@/work/boot: file.touch").config(
        "startup_states: sls\nsls_list: [boot]\nschedule:
  often: {function: test.arg, args: [1], kwargs: {k: v}, seconds: 0.2, splay: 0.1}
  by_cron: {function: test.true, cron: '* * * * * *'}
  slow: {function: test.sleep, args: [600], seconds: 0.1, maxrunning: 2}
  at_start: {function: test.ping, days: 1}
  tomorrow: {function: test.version, days: 1, run_on_start: False}
  new_year: {function: test.version, cron: '0 0 1 1 *'}
  splay: 0.05
  switched_off: {function: test.version, seconds: 0.1, enabled: False}",
    );
    let _daemon = tree.start_daemon(&[]);
    let count = |function: &str| tree.jobs().iter().filter(|job| job["function"] == function).count();
    wait_until("they have run", || {
        count("test.arg") >= 5 && count("test.true") >= 2 && tree.path("work/boot").exists()
    });
    assert_eq!(["test.sleep", "test.ping", "test.version", "state.sls"].map(count), [2, 1, 0, 1]);
}
