//! What `saltern fleet serve` gives hosts while no operator is there.

use serde_json::{Value, json};

use super::Fleet;
use crate::fixture::wait_until;

#[test]
fn the_pillars_schedule_runs_a_highstate() {
    let fleet = Fleet::new();
    let schedule = "word: brine\nschedule: {often: {function: state.apply, hours: 1, run_on_start: true}}";
    fleet.tree.file("pillar/top.sls", "base: {a: [own]}").file("pillar/own.sls", schedule);
    fleet.tree.file("salt/top.sls", "base: {'*': [main]}").file("salt/text", "{{ pillar.word }}");
    fleet
        .tree
        .file("salt/main.sls", "'@ROOT@/work/copy': {file.managed: [source: salt://text, template: jinja]}");
    let (_host, _server) = (fleet.join("a"), fleet.serve());
    wait_until("the highstate has run", || fleet.tree.path("work/copy").exists());
    assert_eq!(fleet.tree.read("work/copy"), "brine");
}

#[test]
fn a_call_on_a_host_has_the_fleets_tree_unless_it_is_local() {
    let fleet = Fleet::new();
    let (mut host, server) = (fleet.enroll("a"), fleet.serve());
    host.tree.config("file_roots: {base: [@ROOT@/salt]}").file("salt/main.sls", "own: test.nop");
    host.tree.apply(&[]).exits(1).says("main");
    fleet.tree.file("salt/main.sls", "shared: test.nop");
    wait_until("the new file is served", || host.tree.apply(&[]).stdout.contains("shared"));
    host.tree.apply(&["--local"]).exits(0).state("own");
    host.start();
    fleet.wait_for("a");
    host.tree.apply(&["--daemon"]).exits(0).state("shared");
    server.signal(nix::sys::signal::SIGTERM);
    server.finish().exits(0);
    host.tree.apply(&[]).exits(1).says("is 'saltern fleet serve' running?");
}

#[test]
fn hosts_read_each_others_mine() {
    let fleet = Fleet::new();
    let (_server, mut db, web) = (fleet.serve(), fleet.enroll("db"), fleet.enroll("web"));
    db.tree.config("mine_functions: {name: [mine_function: grains.get, id], own: [mine_function: test.ping, allow_tgt: db]}");
    db.start();
    let get = |name: &str| web.tree.call(&["mine.get", "*", name]).exits(0).value();
    wait_until("the mine is filled", || get("name") == json!({"db": "db"}));
    assert_eq!(get("own"), json!({}));
    assert_eq!(fleet.salt(&["db", "mine.get", "db", "own"]).exits(0).json(), json!({"db": {"db": true}}));
    let runner = fleet.tree.saltern(&["run", "mine.get", "*", "own", "--out", "json"]);
    assert_eq!(runner.exits(0).json(), json!({"db": true}));
    fleet.salt(&["db", "mine.delete", "name"]).exits(0);
    assert_eq!(get("name"), json!({}));
    assert!(!db.daemon.unwrap().output().concat().contains("mine_functions"));
}

#[test]
fn readers_that_many_hosts_name_are_matched_once() {
    let fleet = Fleet::new();
    let pillar = "{% do salt['cmd.run']('echo >> @ROOT@/work/renders', python_shell=True) %}\ntier: front";
    fleet.tree.file("pillar/top.sls", "base: {web: [own]}").file("pillar/own.sls", pillar);
    let (_server, web) = (fleet.serve(), fleet.enroll("web"));
    let renders_for = |target: &str, expected: Value| {
        fleet.tree.file("work/renders", "");
        assert_eq!(web.tree.call(&["mine.get", target, "test.ping"]).exits(0).value(), expected);
        fleet.tree.read("work/renders").len()
    };
    for id in ["a", "b"] {
        let send = ["mine.send", "test.ping", "allow_tgt=tier:front", "allow_tgt_type=pillar"];
        fleet.enroll(id).tree.call(&send).exits(0);
    }
    assert_eq!(renders_for("*", json!({"a": true, "b": true})), renders_for("a", json!({"a": true})));
}

#[test]
fn events_reach_the_controller() {
    let fleet = Fleet::new();
    let (host, _server, events) =
        (fleet.join("a"), fleet.serve(), fleet.tree.start(&["events", "-l", "info"]));
    events.wait_to_say("listening");
    assert_eq!(host.tree.call(&["event.send", "app/ready", "id=other"]).exits(0).value(), true);
    fleet.salt(&["a", "event.fire_master", "{step: 2}", "app/deployed"]).exits(0);
    events.wait_to_say("/ret/a");
    let heard: Vec<Value> =
        events.output()[0].lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let find = |end: &str| {
        &heard.iter().find(|event| event["tag"].as_str().unwrap().ends_with(end)).unwrap()["data"]
    };
    assert_eq!(
        (&find("app/ready")["id"], &find("app/ready")["data"]),
        (&json!("a"), &json!({"id": "other"}))
    );
    assert_eq!(find("app/deployed")["data"], json!({"step": 2}));
    assert_eq!((&find("/new")["minions"], &find("/ret/a")["return"]), (&json!(["a"]), &json!(true)));
}
