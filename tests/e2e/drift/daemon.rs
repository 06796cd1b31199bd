//! The daemon's `watch` key.

use serde_json::{Value, json};

use super::plain_files;
use crate::fixture::{Tree, wait_until};

#[test]
fn the_daemon_repairs_with_events_and_metrics_through_pauses_and_reloads() {
    let once = "once: {cmd.run: [name: 'echo >> @ROOT@/work/once']}";
    let tree = Tree::with_main(&(plain_files(&["conf"]) + once));
    tree.config("watch: [main]").file("salt/other.sls", &plain_files(&["other"]));
    let daemon = tree.start_daemon(&[]);
    let compiles = |count: u32| {
        wait_until("it has compiled", || tree.daemon_status()["counters"]["watch_compiles"] == count)
    };
    compiles(1);
    let events = tree.start(&["events", "-l", "info"]);
    events.wait_to_say("listening");

    tree.put("work/conf", "wrong");
    events.wait_to_say("saltern/watch/repair");
    assert_eq!(tree.read("work/conf"), "conf\n");
    let heard: Vec<Value> =
        events.output()[0].lines().filter_map(|it| serde_json::from_str(it).ok()).collect();
    let data = |tag: &str| &heard.iter().find(|event| event["tag"] == tag).unwrap()["data"];
    let path = tree.path("work/conf").canonicalize().unwrap();
    assert_eq!(data("saltern/watch/drift")["states"], json!([{"id": "conf", "path": path}]));
    assert_eq!(
        tree.job(data("saltern/watch/repair")["jid"].as_str().unwrap())["started_by"]["kind"],
        "watch"
    );
    let metrics = || tree.saltern(&["daemon", "status", "--out", "prometheus"]).exits(0);
    metrics().says("saltern_watch_repairs_total 1\n").says("saltern_watch_states 1\n");

    tree.saltern(&["daemon", "reload"]).exits(0);
    compiles(2);
    tree.saltern(&["daemon", "pause", "editing"]).exits(0);
    tree.put("work/conf", "by hand");
    tree.saltern(&["--daemon", "call", "state.single", "test.nop", "a"]).exits(0);
    assert_eq!(tree.read("work/conf"), "by hand");
    tree.saltern(&["daemon", "resume"]).exits(0);
    tree.comes_to_hold("work/conf", "conf\n");
    assert_eq!(tree.read("work/once"), "\n");

    tree.put("salt/main.sls", "{{ nonesuch }}");
    events.wait_to_say("saltern/watch/broken");
    metrics().says("saltern_watch_tree_broken 1\n");
    tree.saltern(&["daemon", "status"]).says("the tree does not compile");

    tree.config("watch: {sls: other}").saltern(&["daemon", "reload"]).exits(0);
    compiles(3);
    tree.file("work/conf", "free").put("work/other", "wrong");
    tree.comes_to_hold("work/other", "other\n");
    assert_eq!(tree.read("work/conf"), "free");
    tree.config("watch: false").saltern(&["daemon", "reload"]).exits(0);
    assert_eq!(tree.daemon_status()["watch"], Value::Null);
    tree.saltern(&["daemon", "stop"]).exits(0);
    daemon.finish().exits(0);
}

#[test]
fn a_daemon_whose_tree_is_broken_from_the_start_waits_for_it() {
    let tree = Tree::with_main("{{ nonesuch }}");
    tree.config("watch: true").file("salt/top.sls", "base: {'*': [main]}");
    let daemon = tree.start_daemon(&[]);
    daemon.wait_to_say("so nothing is watched");
    tree.put("salt/main.sls", &plain_files(&["conf"]));
    tree.comes_to_hold("work/conf", "conf\n");
}

#[test]
fn a_bad_watch_key_is_named_with_its_place() {
    for (key, complaint) in [
        ("watch: 5", "expected a name"),
        ("watch: {tset: true}", "there is no key 'tset'"),
        ("watch: {sls: []}", "'sls' names nothing"),
        ("watch: {sls: }", "'sls' names nothing"),
        ("watch: {saltenv: [a, b]}", "expected a name"),
    ] {
        Tree::new().config(key).call(&["test.ping"]).exits(1).says(complaint).says(".conf, line 1");
    }
}
