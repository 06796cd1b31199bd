//! `saltern fleet call`, with no `serve`.

use std::process::Command;

use serde_json::json;

use super::{Fleet, results};
use crate::background::{assert_has, gate};
use crate::fixture::{Run, SALTERN, Tree};

#[test]
fn targets_pick_hosts() {
    let fleet = Fleet::new();
    fleet.tree.config("nodegroups: {stores: 'G@role:db'}");
    fleet.tree.file("pillar/top.sls", "base: {'web*': [web]}").file("pillar/web.sls", "tier: front");
    let (_web, db) = (fleet.join("web1.example.com"), fleet.join("db1"));
    fleet.salt(&["db1", "grains.setval", "role", "db"]).exits(0);
    assert_has(&db.tree.read("etc/grains").into(), "role: db");
    let ping = |target: &[&str]| fleet.salt(&[target, &["test.ping"]].concat()).exits(0).json();
    assert_eq!(ping(&["*"]), json!({"db1": true, "web1.example.com": true}));
    for target in [
        ["-G", "role:db"],
        ["-L", "db1"],
        ["-E", "d.\\d"],
        ["-N", "stores"],
        ["-C", "* and not I@tier:front"],
    ] {
        assert_eq!(ping(&target), json!({"db1": true}), "{target:?}");
    }
    assert_eq!(ping(&["-I", "tier:front"]), json!({"web1.example.com": true}));
    assert_eq!(fleet.salt(&["--preview-target", "d*"]).exits(0).json(), json!(["db1"]));
    fleet.salt(&["nobody", "test.ping"]).exits(2).says("No minions matched the target");
    fleet.salt(&["-L", "db1,db2", "test.ping"]).exits(1).says("No such host is enrolled");
}

#[test]
fn under_the_name_salt_it_has_salts_output_and_statuses() {
    let fleet = Fleet::new();
    let (_up, _off) = (fleet.join("up"), fleet.enroll("off"));
    std::os::unix::fs::symlink(SALTERN, fleet.tree.path("work/salt")).unwrap();
    fleet
        .tree
        .file("Saltfile", "salt: {config_dir: @ROOT@/etc}")
        .file("salt/bad.sls", "bad: test.fail_without_changes");
    let salt = |args: &[&str]| -> Run {
        Command::new(fleet.tree.path("work/salt"))
            .args(args)
            .current_dir(fleet.tree.root())
            .output()
            .unwrap()
            .into()
    };
    assert_eq!(salt(&["up", "test.ping"]).exits(0).stdout, "up:\n    True\n");
    salt(&["-t", "0.3", "off", "test.ping"])
        .exits(1)
        .says("off:\n    Minion did not return. [Not connected]\n")
        .says("ERROR: Minions returned with non-zero exit code");
    assert_eq!(salt(&["-t", "0.3", "--hide-timeout", "off", "test.ping"]).exits(0).stdout, "");
    salt(&["up", "no.such"]).exits(1).says("'no.such' is not available");
    salt(&["up", "state.apply", "bad"]).exits(1).says("Summary for up");
    salt(&["-b", "1", "up", "state.apply", "bad"]).exits(2);
    salt(&["--return", "mysql", "up", "test.ping"]).exits(1).says("does not support --return");
    salt(&["--version"]).exits(0).says("salt 3008.4");

    let hosts = fleet.hosts();
    assert_eq!(hosts["up"]["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(hosts["off"], json!({"connected": false, "last_contact": null, "version": null}));
}

#[test]
fn a_rollout_stops_at_a_failure_and_is_retried() {
    let fleet = Fleet::new();
    let sls = "note: {cmd.run: [name: 'echo {{ grains.id }} {{ pillar.word }} >> @ROOT@/work/log']}
check: {file.exists: [name: @ROOT@/work/ready]}";
    fleet.tree.file("salt/main.sls", sls).file("pillar/top.sls", "base: {'*': [own]}");
    fleet.tree.file("pillar/own.sls", "word: for-{{ opts.id }}");
    let _hosts = ["a", "b"].map(|id| fleet.join(id));
    fleet.salt(&["-b", "1", "--failhard", "*", "state.apply", "main"]).exits(2);
    assert_eq!(fleet.tree.read("work/log"), "a for-a\n");
    fleet.tree.file("work/ready", "").saltern(&["jobs", "retry", "last"]).exits(0);
    assert_eq!(fleet.tree.read("work/log"), "a for-a\nb for-b\n");
}

#[test]
fn an_orchestration_reaches_the_fleet() {
    let fleet = Fleet::new();
    fleet.tree.file("salt/main.sls", "'@ROOT@/work/{{ grains.id }}': file.managed").file(
        "salt/orch.sls",
        "apply: {salt.state: [tgt: '*', sls: main, batch: 1]}\ntest.ping: {salt.function: [tgt: b]}",
    );
    let _hosts = ["a", "b"].map(|id| fleet.join(id));
    fleet
        .tree
        .saltern(&["run", "state.orchestrate", "orch"])
        .exits(0)
        .says("Updating a, b.")
        .says("test.ping ran on b.");
    assert!(fleet.tree.path("work/a").exists() && fleet.tree.path("work/b").exists());
}

#[test]
fn messages_and_files_may_exceed_the_brokers_limit() {
    let fleet = Fleet::new();
    let text = |length: usize| (0..length / 8).map(|line| format!("{line:07}\n")).collect::<String>();
    fleet.tree.file("salt/large", &text(4_600_000)).file("work/page", &text(1_200_000));
    let _host = fleet.join("a");
    fleet.salt(&["a", "cp.get_file", "salt://large", "@ROOT@/work/large"]).exits(0);
    assert!(fleet.tree.read("work/large") == text(4_600_000));
    assert!(fleet.stored_bytes("SALTERN_FILES") > 4_600_000);
    assert!(fleet.salt(&["a", "file.read", "@ROOT@/work/page"]).exits(0).json()["a"] == text(1_200_000));
}

#[test]
fn a_job_is_cancelled_by_a_signal_or_by_its_id() {
    let fleet = Fleet::new();
    fleet
        .tree
        .file("salt/main.sls", &format!("first: test.nop\nwait: {{cmd.run: [name: '{}']}}", gate("wait")));
    let host = fleet.join("a");
    let call = fleet.start(&["a", "state.apply", "main"]);
    fleet.tree.wait_at_gate("wait");
    assert_eq!(host.tree.daemon_status()["running"][0]["function"], "state.apply");
    call.signal(nix::sys::signal::SIGINT);
    assert_eq!(results(&call.finish().exits(130).json()["a"]), json!({"first": true, "wait": false}));

    let jid = fleet.send_off(&["a", "cmd.run", &gate("later")]);
    let [command, _] = fleet.tree.wait_at_gate("later");
    assert_eq!(fleet.tree.job(&jid)["hosts"]["a"], "running");
    fleet.tree.saltern(&["jobs", "cancel", &jid]).exits(0);
    crate::background::wait_until_gone(&[command]);
    assert_eq!(fleet.tree.job(&jid)["hosts"]["a"], "cancelled");
}

#[test]
fn salts_runners_look_up_a_job_that_was_sent_off() {
    let fleet = Fleet::new();
    let (host, _off) = (fleet.join("a"), fleet.enroll("off"));
    let jid = fleet.send_off(&["--ttl", "1h", "*", "cmd.run", "echo brine"]);
    host.wait_to_deliver(&jid);
    let run = |function| fleet.tree.saltern(&["run", "--out", "json", function, &jid]).exits(0).json();
    assert_eq!(run("jobs.lookup_jid"), json!({"a": "brine"}));
    let job = run("jobs.list_job");
    assert_eq!((&job["Target"], &job["Minions"]), (&json!("*"), &json!(["a", "off"])));
    assert_eq!(job["Result"], json!({"a": {"return": "brine", "retcode": 0, "success": true}}));
}

#[test]
fn a_fleet_can_use_servers_that_run_already() {
    let (theirs, ours) = (Fleet::new(), Fleet { tree: Tree::new(), sites: Vec::new(), brokers: Vec::new() });
    let authority: serde_json::Value =
        serde_json::from_str(&theirs.tree.read("etc/fleet/authority.json")).unwrap();
    ours.tree.file("operator.nk", authority["operator"].as_str().unwrap());
    let [creds, ca] =
        ["system.creds", "ca.pem"].map(|name| theirs.tree.expand(&format!("@ROOT@/etc/fleet/{name}")));
    let flags = [
        "--server",
        &theirs.sites[0].0,
        "--operator-key",
        "operator.nk",
        "--system-creds",
        &creds,
        "--ca",
        &ca,
    ];
    ours.tree.saltern(&[&["fleet", "init", "--replicas", "1"], &flags[..]].concat()).exits(0);
    let (_own, _other) = (ours.join("own"), theirs.enroll("other"));
    assert_eq!(ours.salt(&["-t", "60", "*", "test.ping"]).exits(0).json(), json!({"own": true}));
}

#[test]
fn mistakes_in_the_setup_are_named() {
    let (mut fleet, bare) = (Fleet::new(), Tree::new());
    bare.saltern(&["fleet", "call", "*", "test.ping"]).exits(1).says("'saltern fleet init' sets a fleet up");
    bare.saltern(&["fleet", "init", "--listen", "nowhere"]).exits(2).says("expected HOST:PORT");
    bare.saltern(&["fleet", "init", "--listen", "a:1", "--listen", "b:1"]).exits(1).says("two servers");
    let (host, refused) =
        (fleet.enroll("a"), |args: &[&str]| fleet.tree.saltern(&[&["fleet"], args].concat()).exits(1));
    refused(&["init", "--listen", "a:1"]).says("has a fleet already");
    refused(&["enroll", "a", "work/again"]).says("a is enrolled already");
    refused(&["enroll", "b", &host.tree.expand("@ROOT@/etc")]).says("is the config folder of a");
    refused(&["enroll", "b.>", "work/b"]).says("can't be a host's id");
    refused(&["revoke", "b"]).says("no host 'b' is enrolled");
    refused(&["call", "--ttl", "31d", "a", "test.ping"]).says("30 days at most");
    fleet.brokers[0] = None;
    fleet.salt(&["a", "test.ping"]).exits(1).says("cannot reach the broker");
}
