//! Commands, services, child jobs, rollbacks and older journals.

use nix::sys::signal::Signal;

use super::{CACHE, tree_of};
use crate::background::{assert_has, gate};
use crate::fixture::Tree;

/// Services that are files in `work/`. One with "bad" in its config does not come up.
const SERVICE: &str = "import pathlib
W = pathlib.Path('@ROOT@/work')
def _act(verb, name, runs):
    config = (W / 'conf').read_text().strip()
    with open(W.parent / 'calls', 'a') as calls:
        print(verb, name, config, file=calls)
    (W.parent / name).write_text('on' if runs and config != 'bad' else 'off')
    return config != 'bad' or not runs
def available(name): return True
def offline(): return False
def status(name, sig=None): return (W.parent / name).read_text() == 'on'
def start(name): return _act('start', name, True)
def stop(name): return _act('stop', name, False)
def restart(name): return _act('restart', name, True)
def reload(name): return _act('reload', name, True)
def enabled(name): return (W.parent / (name + '.enabled')).exists()
def enable(name): return (W.parent / (name + '.enabled')).touch() or True
def disable(name): return (W.parent / (name + '.enabled')).unlink() or True
";

fn with_services(sls: &str) -> Tree {
    let tree = tree_of(sls);
    tree.file("salt/_modules/service.py", SERVICE).file("work/conf", "old\n");
    tree
}

#[test]
fn services_are_switched_back_and_told_of_restored_files() {
    let tree = with_services(
        "conf: {file.managed: [name: W/conf, contents: new]}
other: {file.managed: [name: W/other, contents: new]}
web: {service.running: [watch: [conf]]}
proxy: {service.running: [reload: True, listen: [conf]]}
mail: {service.running: [watch: [other]]}
fresh: {service.running: [enable: True, watch: [conf]]}
legacy: service.dead
cache: {service.running: [enable: True, watch: [conf]]}",
    );
    for (name, state) in [("web", "on"), ("proxy", "on"), ("mail", "on"), ("fresh", "off"), ("legacy", "on")]
    {
        tree.file(name, state);
    }
    tree.file("cache", "on").apply(&[]).exits(0);
    tree.file("calls", "").file("work/other", "by hand").undo(&[]).exits(1);
    assert_eq!(
        tree.read("calls"),
        "stop fresh new\nreload proxy old\nrestart cache old\nstart legacy old\nrestart web old\n"
    );
    assert!(!tree.path("fresh.enabled").exists());
}

#[test]
fn a_rollback_brings_back_a_service_that_a_bad_config_has_ended() {
    let tree = with_services(
        "conf: {file.managed: [name: W/conf, contents: bad]}\nweb: {service.running: [watch: [conf]]}",
    );
    let run = tree.file("web", "on").apply(&["--rollback"]).exits(1).says("was rolled back by job");
    assert_eq!(run.state("web")["result"], false);
    assert_eq!([tree.read("work/conf"), tree.read("web")], ["old\n", "on"]);
    let jobs = tree.jobs();
    let jid = jobs[0]["jid"].as_str().unwrap();
    assert_eq!(jobs[1]["started_by"], serde_json::json!({"kind": "rollback", "name": jid}));
    tree.saltern(&["jobs", "retry", jid]).exits(1).says("was undone");
}

#[test]
fn a_rollback_follows_a_cancel_and_no_success() {
    let sls = |last: &str| format!("conf: {{file.managed: [name: W/conf, contents: new]}}\nlast: {last}");
    let tree = tree_of(&sls(&format!("{{cmd.run: [name: {:?}, state_undo: touch W/undone]}}", gate("last"))));
    let running = tree.file("work/conf", "old").start(&["apply", "main", "--rollback"]);
    tree.wait_at_gate("last");
    running.signal(Signal::SIGINT);
    running.finish().exits(130).says("was rolled back");
    assert!(tree.read("work/conf") == "old" && tree.path("work/undone").exists());

    let daemon = tree.start_daemon(&[]);
    std::fs::remove_file(tree.path("work/last")).unwrap();
    let jid = tree.queue(&["state.apply", "main", "--rollback"]);
    tree.wait_at_gate("last");
    tree.saltern(&["jobs", "cancel", &jid]).exits(0);
    assert_eq!(tree.read("work/conf"), "old");
    drop(daemon);

    tree.open_gates();
    tree.apply(&["--rollback"]).exits(0).keeps_quiet_about("rolled back");
    assert_eq!(tree.read("work/conf"), "new\n");
    tree.call(&["test.ping", "--rollback"]).exits(1).says("is for state runs");
    tree.config("job_cache: False").apply(&["--rollback"]).exits(1).says("needs 'job_cache'");
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_run_is_undone_and_the_state_that_was_cut_short_is_listed() {
    let tree = tree_of(&format!(
        "conf: {{file.managed: [name: W/conf, contents: new]}}\nslow: {{cmd.run: [name: {:?}]}}",
        gate("slow")
    ));
    let running = tree.file("work/conf", "old").start_applying(&[]);
    let pids = tree.wait_at_gate("slow");
    tree.undo(&["concurrent=True"]).exits(1).says("is still running");
    running.kill();
    crate::background::wait_until_gone(&pids);
    assert_has(&tree.undo(&[]).exits(0).state("slow")["comment"], "cannot be undone: it was cut short");
    assert_eq!(tree.read("work/conf"), "old");
}

#[test]
fn commands_are_listed_or_undone_once_by_their_state_undo() {
    let tree = tree_of(
        "first: {cmd.run: [name: 'true', cwd: W/, env: {WORD: one}, state_undo: echo $WORD >>undone]}
second: {cmd.run: [name: 'true', state_undo: echo two >>W/undone]}
skipped: {cmd.run: [name: 'true', unless: 'true', state_undo: echo skipped >>W/undone]}
idle: {cmd.wait: [name: 'true', state_undo: echo idle >>W/undone]}
bare: {cmd.run: [name: 'true']}
own: {pond.dug: []}
pretended: test.succeed_with_changes",
    );
    let pond = "def dug(name): return {'name': name, 'result': True, 'comment': '', 'changes': {'dug': 1}}";
    tree.file("salt/_states/pond.py", pond).apply(&[]).exits(0);
    let jid = tree.last_jid();
    tree.undo(&["test=True"]).exits(0).says("would be run");
    assert!(!tree.path("work/undone").exists());
    let run = tree.undo(&[]).exits(0);
    assert_has(&run.state("bare")["comment"], "cmd.run 'bare' cannot be undone");
    assert_has(&run.state("own")["warnings"][0], "pond.dug 'own' cannot be undone");
    assert_eq!((run.steps().len(), &*tree.read("work/undone")), (4, "two\none\n"));
    tree.saltern(&["jobs", "undo", &jid]).exits(0);
    assert_eq!(tree.read("work/undone"), "two\none\n");

    tree.file("salt/main.sls", "bad: {test.nop: [state_undo: [a, b]]}");
    tree.apply(&[]).exits(1).says("'state_undo' is a list, and not a command");
    tree.saltern(&["check", "main"]).exits(1).says("main.sls:1");
}

#[test]
fn child_jobs_are_undone_with_their_parent_or_alone() {
    let tree = tree_of(
        "outer: {file.managed: [name: W/conf, contents: outer]}
nested: {module.run: [state.apply: [inner]]}
secret: {module.run: [state.single: [file.managed, W/hidden], no_log: True]}",
    );
    tree.file(
        "salt/inner.sls",
        "inner: {file.managed: [name: '@ROOT@/work/conf', contents: inner]}\nrun: {cmd.run: [name: 'true']}",
    );
    let before = tree.file("work/conf", "old").picture();
    tree.apply(&[]).exits(0);
    tree.undo(&[]).exits(0).says("cmd.run 'run' cannot be undone");
    assert_eq!(tree.picture(), before);

    tree.apply(&[]).exits(0);
    let child = tree.jobs().into_iter().rfind(|job| !job["parent"].is_null()).unwrap();
    tree.saltern(&["jobs", "undo", child["jid"].as_str().unwrap()]).exits(0);
    assert!(tree.read("work/conf") == "outer\n" && tree.path("work/hidden").exists());
}

#[test]
fn older_journals_open_and_hold_nothing_to_undo() {
    let tree = Tree::new();
    for text in [include_str!("../../formats/journal-1.jsonl"), include_str!("../../formats/journal-2.jsonl")]
    {
        let header: serde_json::Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
        let jid = header["jid"].as_str().unwrap();
        tree.file(&format!("{CACHE}/jobs/{jid}.jsonl"), text).saltern(&["jobs", "show", jid]).exits(0);
        tree.saltern(&["jobs", "undo", jid]).exits(1).says("holds nothing to undo");
    }
    tree.saltern(&["jobs", "undo", "12"]).exits(1).says("is not a job id");
    tree.undo(&["tets=True"]).exits(1).says("tets");
}

#[test]
fn a_journal_of_version_3_opens_with_its_undo_log() {
    let (tree, jid) = (Tree::new(), "20261231000000000000");
    let log = include_str!("../../formats/undo-1.jsonl")
        .replace("/srv/work", &tree.path("work").canonicalize().unwrap().to_string_lossy());
    tree.file(&format!("{CACHE}/jobs/{jid}.jsonl"), include_str!("../../formats/journal-3.jsonl"));
    tree.file(&format!("{CACHE}/jobs/{jid}.undo"), &log).file("work/made", "new\n");
    assert_eq!(tree.job(jid)["status"], "succeeded");
    let run = tree.saltern(&["jobs", "undo", jid, "--force", "test=True", "--out", "json"]).exits(0);
    assert_eq!(run.steps(), ["command true", "file made"]);
    assert_has(&run.state("made")["comment"], "would be removed");
    tree.file(&format!("{CACHE}/jobs/{jid}.undo"), &log.replace("\"version\":1", "\"version\":99"));
    tree.saltern(&["jobs", "undo", jid]).exits(1).says("newer saltern");
}
