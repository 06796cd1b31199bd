//! The schedule, in a real daemon. What takes days or a clock that jumps is tested in `src/daemon/schedule`.

use chrono::{Local, TimeDelta};
use serde_json::{Value, json};

use crate::background::{Background, assert_has};
use crate::fixture::{Tree, wait_until};

const CACHE: &str = "var/cache/salt/minion/saltern";
const SAVED: &str = "etc/minion.d/_schedule.conf";

fn entry(tree: &Tree, name: &str) -> Value {
    let status = tree.daemon_status();
    status["schedule"].as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
}

fn runs(tree: &Tree, name: &str) -> usize {
    tree.jobs().iter().filter(|job| job["started_by"] == json!({"kind": "schedule", "name": name})).count()
}

fn with_pillar<'a>(tree: &'a Tree, sls: &str) -> &'a Tree {
    for (name, text) in [("pillar/p.sls", sls), ("pillar/top.sls", "base: {'*': [p]}")] {
        // The daemon may render it at any moment, and an empty file is a pillar without entries.
        let draft = tree.file("work/draft", text).path("work/draft");
        // Windows replaces no file that is being read.
        wait_until("the file is replaced", || std::fs::rename(&draft, tree.path(name)).is_ok());
    }
    tree
}

fn restart(tree: &Tree, daemon: Background) -> Background {
    tree.saltern(&["daemon", "stop"]).exits(0);
    daemon.finish().exits(0);
    tree.start_daemon(&[])
}

#[test]
fn the_pillar_has_entries_and_is_rendered_again() {
    let tree = Tree::new();
    let pillar = |name: &str| {
        with_pillar(
            &tree,
            &format!(
                "whens: {{tea: 2091-01-01 16:00}}\nschedule:\n  {name}: {{function: test.sleep, args: [0], days: 1}}
  tea: {{function: test.ping, when: tea}}\n  both: {{function: test.false, days: 1}}"
            ),
        )
    };
    let wait_for = |name: &str| wait_until(name, || entry(&tree, name)["source"] == "pillar");
    let _daemon =
        pillar("first").config("schedule: {both: {function: test.true, days: 1}}").start_daemon(&[]);
    wait_until("it has run", || entry(&tree, "first")["last_result"] == "succeeded");
    assert_eq!(tree.job(entry(&tree, "first")["last_jid"].as_str().unwrap())["args"], json!([]));
    assert_has(&entry(&tree, "tea")["next_run"], "2091-01-01T16:00:00");
    assert_eq!(entry(&tree, "both")["function"], "test.true");
    assert_has(&tree.call(&["schedule.delete", "tea"]).exits(1).value()["comment"], "in the pillar");
    assert_eq!(tree.call(&["schedule.from_pillar"]).value()["whens"], json!({"tea": "2091-01-01 16:00"}));

    pillar("refreshed").call(&["saltutil.refresh_pillar"]).exits(0);
    wait_for("refreshed");
    assert_eq!(entry(&tree, "first"), Value::Null);
    pillar("asked").call(&["schedule.reload", "--daemon"]).exits(0);
    wait_for("asked");
    pillar("reloaded").config("daemon_pillar_interval: 0.1").saltern(&["daemon", "reload"]).exits(0);
    wait_for("reloaded");

    with_pillar(&tree, "{{ broken }}");
    wait_until("the error shows", || tree.daemon_status()["pillar_error"].is_string());
    assert_eq!(entry(&tree, "reloaded")["enabled"], true);
    pillar("in_time");
    wait_for("in_time");
    assert_eq!(tree.daemon_status()["pillar_error"], Value::Null);
}

#[test]
fn a_pillar_that_hangs_holds_up_neither_the_config_nor_a_stop() {
    let tree = Tree::new();
    with_pillar(&tree, "{{ salt['test.sleep'](600) }}")
        .config("schedule: {own: {function: test.ping, days: 1}}");
    let daemon = tree.start_daemon(&[]);
    wait_until("it has run", || entry(&tree, "own")["last_result"] == "succeeded");
    tree.saltern(&["daemon", "stop"]).exits(0);
    daemon.finish().exits(0);
}

#[test]
fn bad_entries_are_named_and_the_others_run() {
    let tree = Tree::with_main("job:\n  schedule.present:\n    - function: test.ping\n    - when: teatime");
    with_pillar(&tree, "other: 1\nschedule:\n  late:\n    function: test.ping\n    when: 17:00");
    tree.config(
        "schedule:
  good: {function: test.ping, days: 1, splya: 5}
  by_cron: {function: test.ping, cron: 61 * * * *}
  misspelt: {function: test.ping, minuts: 5}
  night: {function: test.ping, hours: 1, range: {start: 10pm, end: 6am}}
  twice: {function: test.ping, hours: 1, once: '2091-01-01T00:00:00'}
  missing: {function: no.such, once: '2091-01-01T00:00:00'}
  __mine_interval: {function: mine.update, minutes: 60}
  scalar: 5",
    );
    let check = tree.saltern(&["check", "main"]).exits(1);
    for expected in [
        "000.conf:2: warning: the schedule entry 'good' of the config: 'splya' means nothing",
        "000.conf:3: error: the schedule entry 'by_cron' of the config: bad cron",
        "did you mean 'minutes'",
        "000.conf:5: error: the schedule entry 'night' of the config: bad 'range'",
        "000.conf:6: error",
        "000.conf:7: error: the schedule entry 'missing' of the config: the function 'no.such'",
        "000.conf:9: error",
        "p.sls:3: error: the schedule entry 'late' of the pillar: bad 'when'",
        "error: ID 'job': Job job is not valid: bad 'when'",
        "8 errors, 1 warning",
    ] {
        assert!(check.stdout.contains(expected), "no {expected} in:\n{}", check.stdout);
    }
    let daemon = tree.start_daemon(&[]);
    daemon.wait_to_say("the schedule entry 'late' of the pillar does not run");
    wait_until("it has run", || entry(&tree, "good")["last_result"] == "succeeded");
    assert_has(&entry(&tree, "by_cron")["error"], "bad cron");
    tree.saltern(&["daemon", "status"]).exits(0).says("'scalar' of the config does not run");
    tree.saltern(&["daemon", "reload"]).exits(1).says("'night' of the config does not run");
    tree.saltern(&["daemon", "status", "--out", "prometheus"]).says("\nsaltern_schedule_problems 6\n");
}

#[test]
fn a_once_runs_once_and_results_survive_a_restart() {
    let tree = Tree::new();
    let daemon = tree
        .config("schedule: {'we\"ekly': {function: test.false, days: 7, splay: 900, run_on_start: False}}")
        .start_daemon(&[]);
    // On a busy machine, the time may pass before the daemon has the entry.
    let mut delays = [2, 10, 50].into_iter();
    while entry(&tree, "soon")["next_run"].is_null() && runs(&tree, "soon") == 0 {
        let soon =
            (Local::now() + TimeDelta::seconds(delays.next().unwrap())).format("once=%FT%T").to_string();
        tree.call(&["state.single", "schedule.present", "name=soon", "function=test.ping", &soon]).exits(0);
    }
    tree.call(&["schedule.run_job", "we\"ekly"]).exits(0);
    wait_until("both have run", || {
        ["soon", "we\"ekly"].iter().all(|it| entry(&tree, it)["last_result"].is_string())
    });
    let mut before = tree.daemon_status()["schedule"].take();
    let _daemon = restart(&tree, daemon);
    let mut after = tree.daemon_status()["schedule"].take();
    let next = |status: &mut Value| {
        chrono::DateTime::parse_from_rfc3339(status[0]["next_run"].take().as_str().unwrap()).unwrap()
    };
    assert!((next(&mut before) - next(&mut after)).abs() <= TimeDelta::seconds(1));
    assert_eq!(before, after);
    assert_eq!(
        (runs(&tree, "soon"), &after[1]["next_run"], &after[1]["last_result"]),
        (1, &Value::Null, &json!("succeeded"))
    );
    tree.saltern(&["daemon", "status", "--out", "prometheus"])
        .says("\nsaltern_schedule_last_run_succeeded{entry=\"soon\"} 1\n")
        .says("\nsaltern_schedule_last_success_timestamp_seconds{entry=\"soon\"} 1")
        .says("\nsaltern_schedule_next_run_timestamp_seconds{entry=\"we\\\"ekly\"} ");
}

#[test]
fn a_job_that_the_daemon_died_over_is_interrupted() {
    let tree = Tree::new();
    tree.config("schedule: {slow: {function: test.sleep, args: [600], days: 1, run_on_start: False}}");
    assert_has(&tree.call(&["schedule.run_job", "slow"]).exits(1).value()["comment"], "no daemon");
    let daemon = tree.start_daemon(&[]);
    tree.call(&["schedule.run_job", "slow"]).exits(0);
    assert_has(&tree.call(&["schedule.run_job", "slow"]).exits(1).value()["comment"], "maxrunning");
    drop(daemon);
    let _daemon = tree.start_daemon(&[]);
    assert_eq!(entry(&tree, "slow")["last_result"], "interrupted");
}

#[test]
#[cfg(unix)]
fn daylight_saving_neither_loses_a_time_nor_repeats_one() {
    // The clocks go forward at 2:00 on 25 March 2091, and back at 3:00 on 28 October.
    let cases = [
        ("cron: 30 2 * * *, after: 2091-03-25", "2091-03-25T03:00:00+02:00"),
        ("cron: 0 2 * * *, after: 2091-03-25", "2091-03-25T03:00:00+02:00"),
        ("when: '2:30', after: 2091-03-25", "2091-03-25T03:00:00+02:00"),
        ("once: '2091-03-25T02:00:00'", "2091-03-25T03:00:00+02:00"),
        ("cron: 30 2 * * *, after: 2091-10-28", "2091-10-28T02:30:00+02:00"),
        ("cron: 0 3 * * *, after: 2091-10-28", "2091-10-28T03:00:00+01:00"),
        ("once: '2091-10-28T02:30:00'", "2091-10-28T02:30:00+02:00"),
        ("once: '2091-10-28T03:00:00'", "2091-10-28T03:00:00+01:00"),
        ("cron: 30 2 * * *, after: '2091-10-28T02:40:00+02:00'", "2091-10-29T02:30:00+01:00"),
        ("cron: 30 2 * * *, after: '2091-10-28T02:10:00+01:00'", "2091-10-29T02:30:00+01:00"),
        ("when: '2:30', after: '2091-10-28T02:10:00+01:00'", "2091-10-29T02:30:00+01:00"),
        ("cron: 30 * * * *, after: 2091-10-28", "2091-10-28T00:30:00+02:00"),
        ("cron: 30 * * * *, after: '2091-10-28T02:10:00+02:00'", "2091-10-28T02:30:00+02:00"),
        ("cron: 30 * * * *, after: '2091-10-28T02:40:00+02:00'", "2091-10-28T02:30:00+01:00"),
    ];
    let tree = Tree::new();
    let entries =
        cases.iter().zip(0..).map(|((times, _), n)| format!("\n  e{n}: {{function: test.ping, {times}}}"));
    let mut command = tree
        .config(&format!("schedule:{}", entries.collect::<String>()))
        .command(&["daemon", "start", "-l", "info"]);
    command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    let daemon = Background::start(command);
    daemon.wait_to_say("the daemon listens");
    let status = tree.daemon_status();
    let found = cases.iter().zip(status["schedule"].as_array().unwrap());
    assert_eq!(
        found.map(|(case, entry)| (case.0, entry["next_run"].as_str().unwrap())).collect::<Vec<_>>(),
        cases
    );
}

#[test]
fn a_pause_holds_the_schedule_across_a_restart() {
    let tree = Tree::new();
    tree.config("schedule: {often: {function: test.ping, seconds: 0.05}}");
    let mut pause = tree.command(&["daemon", "pause", "moving the database"]);
    assert!(pause.env("SUDO_USER", "ann").output().unwrap().status.success());
    let daemon = restart(&tree, tree.start_daemon(&[]));
    daemon.wait_to_say("'often' is skipped for a pause");
    tree.saltern(&["daemon", "status"]).says("paused by ann since 2").says(": moving the database\n");
    tree.saltern(&["daemon", "status", "--out", "prometheus"]).says("\nsaltern_paused 1\n");
    tree.call(&["test.ping", "--daemon"]).exits(0);
    assert_eq!(runs(&tree, "often"), 0);
    tree.saltern(&["daemon", "resume"]).exits(0);
    wait_until("it runs", || runs(&tree, "often") > 0);

    tree.saltern(&["daemon", "pause", "lunch", "--for", "soon"]).exits(2);
    tree.saltern(&["daemon", "pause", "lunch", "--for", "1h30m"]).exits(0);
    let time = |key| {
        chrono::DateTime::parse_from_rfc3339(tree.daemon_status()["paused"][key].as_str().unwrap()).unwrap()
    };
    assert_eq!(time("until") - time("since"), TimeDelta::minutes(90));
    let before = runs(&tree, "often");
    tree.saltern(&["daemon", "pause", "a moment", "--for", "0.3"]).exits(0);
    wait_until("it runs again", || runs(&tree, "often") > before + 1);
    assert_eq!(tree.daemon_status()["paused"], Value::Null);
}

#[test]
fn a_pause_cancels_a_scheduled_run_that_waits_for_its_turn() {
    let tree = crate::daemon::tree();
    tree.config(
        "schedule: {next: {function: state.apply, args: [note], kwargs: {pillar: {n: 1}}, cron: 0 0 1 1 *}}",
    );
    let _daemon = tree.start_daemon(&[]);
    let held = crate::daemon::hold(&tree);
    tree.call(&["schedule.run_job", "next"]).exits(0);
    tree.saltern(&["daemon", "pause", "wait"]).exits(0);
    wait_until("it has ended", || entry(&tree, "next")["last_result"] == "failed");
    tree.file("work/open", "").saltern(&["jobs", "watch", &held]).exits(0);
    assert!(!tree.path("work/log").exists());
}

#[test]
fn stored_files_of_version_1_open_and_damaged_ones_stop_nothing() {
    let tree = Tree::new();
    tree.config("schedule: {nightly: {function: test.ping, cron: 15 3 * * *}}")
        .file(&format!("{CACHE}/schedule.json"), include_str!("../formats/schedule-1.json"))
        .file(&format!("{CACHE}/pause.json"), include_str!("../formats/pause-1.json"));
    let daemon = tree.start_daemon(&[]);
    assert_eq!(tree.daemon_status()["paused"]["user"], "ann");
    assert_eq!(entry(&tree, "nightly")["last_jid"], "20261226031500002000");
    assert_has(&entry(&tree, "nightly")["last_success"], "2026-12-2");
    drop(daemon);
    tree.file(&format!("{CACHE}/schedule.json"), "{")
        .file(&format!("{CACHE}/pause.json"), r#"{"format":"","version":2}"#);
    let daemon = tree.start_daemon(&[]);
    daemon.wait_to_say("past runs are forgotten");
    assert_has(&tree.daemon_status()["paused"]["reason"], "needs a newer saltern");
}

#[test]
fn the_functions_change_what_a_running_daemon_does() {
    let tree = Tree::new();
    let main = tree.read("etc/minion");
    let own = |hours: u32| {
        tree.file("etc/minion", &format!("{main}schedule: {{own: {{function: test.ping, hours: {hours}}}}}"))
    };
    let _daemon = own(1).start_daemon(&["--workers", "1"]);
    tree.call(&[
        "schedule.add",
        "new",
        "function=test.arg",
        "job_args=[1]",
        "when=2091-05-01 5pm",
        "--daemon",
    ])
    .exits(0);
    assert_eq!(
        tree.call(&["schedule.show_next_fire_time", "new"]).value()["next_fire_time"],
        "2091-05-01T17:00:00"
    );
    tree.call(&["schedule.modify", "new", "job_args=[2]"]).exits(0);
    let status = tree.call(&["schedule.job_status", "new", "time_fmt=%d.%m."]).value();
    assert_eq!((&status["args"], &status["_next_fire_time"]), (&json!([2]), &json!("01.05.")));
    tree.call(&["schedule.add", "bad", "function=test.ping", "cron=never"]).exits(1).says("bad cron");
    tree.call(&["schedule.add", "x", "function=test.ping", "days=1", "persist=False"])
        .exits(1)
        .says("persist");

    tree.call(&["schedule.disable_job", "own"]).exits(0);
    assert_eq!(
        [&entry(&tree, "own")["enabled"], &tree.call(&["schedule.is_enabled", "own"]).value()["enabled"]],
        [false; 2]
    );
    tree.call(&["schedule.run_job", "own"]).says("is disabled");
    tree.call(&["schedule.enable_job", "own"]).exits(0);
    // The saved file hides no later edit of the config.
    assert_eq!(own(2).call(&["schedule.list", "return_yaml=False"]).value()["own"]["hours"], 2);

    tree.call(&["schedule.disable"]).exits(0);
    assert_eq!([&entry(&tree, "new")["enabled"], &tree.call(&["schedule.is_enabled"]).value()], [false; 2]);
    tree.call(&["schedule.enable"]).exits(0);
    assert_eq!(entry(&tree, "new")["enabled"], true);
    tree.call(&["schedule.save"]).exits(0);
    assert!(tree.read(SAVED).contains("own:"));
    assert_eq!(
        tree.call(&["schedule.purge"]).value()["changes"],
        json!({"own": "removed", "new": "removed"})
    );
    tree.saltern(&["daemon", "reload"]).exits(0);
    assert_eq!(tree.daemon_status()["schedule"], json!([]));
}

#[test]
fn parallel_states_and_processes_all_land() {
    let tree = Tree::with_main(
        "{% for n in range(6) %}
s{{ n }}:\n  schedule.present:\n    - function: test.ping\n    - hours: 1\n    - parallel: True
{% endfor %}",
    );
    let add = |n| tree.start(&["call", "schedule.add", &format!("c{n}"), "function=test.ping", "days=1"]);
    let others: Vec<_> = (0..4).map(add).collect();
    tree.apply(&["--detailed-exitcodes"]).exits(2);
    others.into_iter().for_each(|other| drop(other.finish().exits(0)));
    assert_eq!(tree.call(&["schedule.list", "return_yaml=False"]).value().as_object().unwrap().len(), 10);
    tree.apply(&["--detailed-exitcodes"]).exits(0);

    let saved = tree.read(SAVED);
    tree.file("salt/main.sls", "s0: schedule.disabled\ns1: schedule.enabled\nnone: schedule.disabled");
    assert_eq!(tree.apply(&["test=True"]).state("s0")["result"], Value::Null);
    assert_eq!(tree.read(SAVED), saved);
    assert_eq!(tree.apply(&[]).exits(0).state("s0")["changes"], json!({"s0": "disabled"}));
    tree.apply(&["--detailed-exitcodes"]).exits(0);
}
