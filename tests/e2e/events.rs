//! Events of the user's own, with and without the daemon.

use serde_json::{Value, json};

use crate::fixture::Tree;

#[test]
fn a_job_of_the_daemon_reaches_the_listeners() {
    let tree = Tree::with_main(
        "change: test.succeed_with_changes
app/deployed: {event.send: [data: {status: ok}, with_grains: [id], extra: 1]}
app/watched: {event.wait: [watch: [change]]}
app/idle: event.wait
app/hidden: {event.send: [data: {key: brine}, no_log: true]}",
    );
    let _daemon = tree.start_daemon(&[]);
    let events = tree.start(&["events", "-l", "info"]);
    events.wait_to_say("listening");
    tree.queue(&["state.apply", "main"]);
    events.wait_to_say("/ret/");
    tree.saltern(&["daemon", "stop"]).exits(0);
    let heard = events.finish().exits(0).stdout;
    let mut events: Vec<Value> = heard.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events.last().unwrap()["data"]["success"], true);
    events.retain(|event| event["tag"].as_str().unwrap().starts_with("app/"));
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["tag"])), ["app/deployed", "app/watched"]);
    events[0]["data"].as_object_mut().unwrap().remove("_stamp").unwrap();
    assert_eq!(events[0]["data"], json!({"grains": {"id": "node1"}, "extra": 1, "status": "ok"}));
    assert!(!heard.contains("brine"));
}

#[test]
fn without_the_daemon_nothing_is_sent() {
    let tree = Tree::with_main("app/deployed: event.send");
    let state = tree.apply(&[]).exits(1).says("only a job of the daemon").state("app/deployed");
    assert_eq!(state["changes"], json!({"tag": "app/deployed", "data": null}));
    assert_eq!(tree.call(&["event.send", "a/b", "x=1"]).exits(0).value(), false);
    assert_eq!(tree.call(&["event.fire", "{}", "a/b"]).exits(0).value(), false);
    assert_eq!(tree.call(&["event.fire_master", "{}", "a/b"]).says("no master").value(), false);
}
