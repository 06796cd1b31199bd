//! Whatever is killed, no accepted job and no result is lost, and nothing runs twice.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{SIGCONT, SIGSTOP};
use serde_json::{Value, json};

use super::{Fleet, results};
use crate::background::{assert_has, gate};
use crate::fixture::wait_until;

const COUNT: &str = "echo ran >> @ROOT@/work/count";

/// `main.sls` counts its runs, waits at a gate, and then needs a file of the tree.
fn with_gated_tree(fleet: Fleet) -> Fleet {
    let sls = format!(
        "count: {{cmd.run: [name: '{COUNT}']}}\nwait: {{cmd.run: [name: '{}']}}
copy: {{file.managed: [name: @ROOT@/work/copy, source: salt://text]}}",
        gate("wait")
    );
    fleet.tree.file("salt/main.sls", &sls).file("salt/text", "brine");
    fleet
}

#[track_caller]
fn assert_ran_once(fleet: &Fleet, reports: &Value) {
    assert_eq!(results(reports), json!({"count": true, "wait": true, "copy": true}));
    assert_eq!(fleet.tree.read("work/count"), "ran\n");
}

#[test]
fn a_call_outlasts_its_broker() {
    let mut fleet = with_gated_tree(Fleet::new());
    let (_host, call) = (fleet.join("a"), fleet.start(&["a", "state.apply", "main"]));
    fleet.tree.wait_at_gate("wait");
    fleet.brokers[0] = None;
    fleet.tree.open_gates();
    wait_until("the job goes on alone", || fleet.tree.path("work/copy").exists());
    fleet.start_broker(0);
    assert_ran_once(&fleet, &call.finish().exits(0).json()["a"]);
}

#[test]
fn results_wait_on_the_host_and_then_on_the_broker() {
    let mut fleet = with_gated_tree(Fleet::new());
    let (mut host, call) = (fleet.join("a"), fleet.start(&["a", "state.apply", "main"]));
    fleet.tree.wait_at_gate("wait");
    call.kill();
    fleet.brokers[0] = None;
    fleet.tree.open_gates();
    host.stop();
    host.start();
    fleet.start_broker(0);
    let jid = fleet.tree.last_jid();
    host.wait_to_deliver(&jid);
    host.stop();
    fleet.brokers[0] = None;
    fleet.start_broker(0);
    assert_ran_once(&fleet, &fleet.tree.job(&jid)["return"]["a"]);
    assert!(fleet.hosts()["a"]["last_contact"].is_string());
}

#[test]
fn a_serve_takes_over_from_a_killed_controller() {
    let fleet = Fleet::new();
    let fetch = "fetch: {module.run: [cp.get_file: ['salt://{{ \"te\" }}xt', @ROOT@/work/copy]]}";
    let pillar = "again: {module.run: [pillar.items: []]}";
    fleet
        .tree
        .file("salt/main.sls", &format!("wait: {{cmd.run: [name: '{}']}}\n{fetch}\n{pillar}", gate("wait")));
    fleet.tree.file("salt/text", "brine");
    let (_host, _server, call) = (fleet.join("a"), fleet.serve(), fleet.start(&["a", "state.apply", "main"]));
    fleet.tree.wait_at_gate("wait");
    call.kill();
    fleet.tree.open_gates();
    fleet.tree.saltern(&["jobs", "watch", "last"]).exits(0).says("Succeeded: 3");
    assert_eq!(fleet.tree.read("work/copy"), "brine");
}

#[test]
fn one_serve_takes_over_from_another_that_dies_with_a_question() {
    let fleet = Fleet::new();
    let pillar = format!(
        "{{% do salt['cmd.run']('{}', python_shell=True) if grains.slow %}}\nwords: {{brine: 1}}",
        gate("render")
    );
    fleet.tree.file("pillar/top.sls", "base: {'*': [own]}").file("pillar/own.sls", &pillar);
    let (host, first) = (fleet.enroll("a"), fleet.serve());
    let call =
        host.tree.file("etc/grains", "slow: true").start(&["call", "--out", "json", "pillar.keys", "words"]);
    fleet.tree.wait_at_gate("render");
    let _second = fleet.serve();
    first.kill();
    fleet.tree.open_gates();
    assert_eq!(call.finish().exits(0).value(), json!(["brine"]));
}

#[test]
fn a_job_waits_for_its_host_and_runs_once() {
    let mut fleet = Fleet::new();
    let mut host = fleet.enroll("a");
    let append = |word: &str| format!("echo {word} >> @ROOT@/work/count");
    let jid = fleet.send_off(&["--ttl", "1h", "a", "cmd.run", &append("wanted")]);
    let expired = fleet.send_off(&["--ttl", "0.01", "a", "cmd.run", &append("expired")]);
    let cancelled = fleet.send_off(&["--ttl", "1h", "a", "cmd.run", &append("cancelled")]);
    fleet.salt(&["--async", "a", "cmd.run", &append("impatient")]).exits(0).says("[Not connected]");
    fleet.tree.saltern(&["jobs", "cancel", &cancelled]).exits(0);
    assert_eq!(fleet.tree.job(&jid)["hosts"]["a"], "running");
    fleet.brokers[0] = None;
    fleet.start_broker(0);
    host.start();
    [&jid, &expired, &cancelled].into_iter().for_each(|jid| host.wait_to_deliver(jid));

    // A new consumer delivers all again, before the next job.
    host.stop();
    fleet.forget_deliveries(&host);
    let next = fleet.send_off(&["--ttl", "1h", "a", "cmd.run", &append("next")]);
    host.start();
    fleet.outcome(&next);
    assert_eq!(fleet.outcome(&jid)["hosts"]["a"], "succeeded");
    assert_has(&fleet.outcome(&expired)["return"]["a"], "expired");
    assert_eq!(fleet.tree.read("work/count"), "wanted\nnext\n");
}

#[test]
fn waiting_jobs_run_one_after_the_other() {
    let fleet = Fleet::new();
    let mut host = fleet.enroll("a");
    let jids = [&gate("first"), COUNT].map(|it| fleet.send_off(&["--ttl", "1h", "a", "cmd.run", it]));
    host.start();
    fleet.tree.wait_at_gate("first");
    fleet.salt(&["a", "cmd.run", "echo later"]).exits(0);
    assert!(!fleet.tree.path("work/count").exists());
    fleet.tree.open_gates();
    host.wait_to_deliver(&jids[1]);
    assert_eq!(fleet.tree.read("work/count"), "ran\n");
}

/// Returns an address that leads to `target`, for one connection, which sends at most 400 KB a second.
fn slow_link_to(target: &str) -> String {
    let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), target.to_owned());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let (near, far) = (listener.accept().unwrap().0, TcpStream::connect(target).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| std::io::copy(&mut &far, &mut &near));
            let mut bytes = [0; 40_000];
            while let Ok(count @ 1..) = (&near).read(&mut bytes)
                && (&far).write_all(&bytes[..count]).is_ok()
            {
                thread::sleep(Duration::from_nanos(count as u64 * 2500));
            }
        });
    });
    address
}

#[test]
fn neither_a_suspended_call_nor_a_slow_link_makes_a_host_absent() {
    let fleet = Fleet::new();
    let (mut host, broker) = (fleet.enroll("a"), &fleet.sites[0].0);
    let papers = host.tree.read("etc/fleet/host.json").replace(broker, &slow_link_to(broker));
    host.tree.file("etc/fleet/host.json", &papers);
    host.start();
    fleet.wait_for("a");
    fleet.tree.config("gather_job_timeout: 1").file("work/page", &"x".repeat(1_200_000));
    let call = fleet.start(&["-t", "4", "a", "cmd.run", &format!("{}; cat @ROOT@/work/page", gate("wait"))]);
    fleet.tree.wait_at_gate("wait");
    wait_until("the call knows that the job runs", || fleet.tree.job("last")["hosts"]["a"] == "running");
    // Each of the two outlasts the 5 s for which the host may be silent.
    call.signal(SIGSTOP);
    thread::sleep(Duration::from_millis(5500));
    call.signal(SIGCONT);
    fleet.tree.open_gates();
    assert_eq!(call.finish().exits(0).json()["a"].as_str().unwrap().len(), 1_200_000);
}

#[test]
fn a_job_that_its_daemon_left_is_reported_and_not_repeated() {
    let fleet = with_gated_tree(Fleet::new());
    let (mut host, _server) = (fleet.enroll("a"), fleet.serve());
    let jid = fleet.send_off(&["--ttl", "1h", "a", "state.apply", "main"]);
    host.start();
    fleet.tree.wait_at_gate("wait");
    host.daemon = None;
    host.start();
    fleet.wait_for("a");
    let job = fleet.outcome(&jid);
    assert_eq!(results(&job["return"]["a"]), json!({"count": true, "wait": false, "results": false}));
    assert!(job.to_string().contains("it is not run again"), "{job}");
    assert_eq!(fleet.tree.read("work/count"), "ran\n");
}

#[test]
fn a_waiting_job_outlasts_a_daemon_that_stops_before_its_turn() {
    let fleet = with_gated_tree(Fleet::new());
    fleet.tree.file("salt/second.sls", "second: test.nop");
    let (mut host, _server) = (fleet.enroll("a"), fleet.serve());
    let jids = ["main", "second"].map(|sls| fleet.send_off(&["--ttl", "1h", "a", "state.apply", sls]));
    host.start();
    fleet.tree.wait_at_gate("wait");
    wait_until("the second is queued", || host.tree.daemon_status()["queue"][0]["jid"] == jids[1]);
    let stop = host.tree.start(&["daemon", "stop"]);
    wait_until("the daemon is stopping", || host.tree.daemon_status()["stopping"] == true);
    fleet.tree.open_gates();
    stop.finish().exits(0);
    fleet.forget_deliveries(&host);
    fleet.send_off(&["--ttl", "1h", "a", "test.ping"]);
    host.start();
    assert_eq!(results(&fleet.outcome(&jids[1])["return"]["a"]), json!({"second": true}));
    assert_ran_once(&fleet, &fleet.outcome(&jids[0])["return"]["a"]);
}

#[test]
fn a_host_that_hangs_is_named() {
    let fleet = Fleet::new();
    let (host, _server) = (fleet.join("a"), fleet.serve());
    host.daemon.as_ref().unwrap().signal(SIGSTOP);
    fleet.salt(&["-t", "0.3", "a", "cmd.run", COUNT]).exits(1).says("Minion did not return. [No response]");
    host.daemon.as_ref().unwrap().signal(SIGCONT);
    assert_eq!(fleet.outcome(&fleet.tree.last_jid())["hosts"]["a"], "succeeded");
    assert_eq!(fleet.tree.read("work/count"), "ran\n");
}

#[test]
fn a_cluster_of_three_outlasts_a_node() {
    let mut fleet = with_gated_tree(Fleet::of_brokers(3));
    let (_busy, mut off) = (fleet.join("busy"), fleet.enroll("off"));
    let waiting = fleet.send_off(&["--ttl", "1h", "off", "cmd.run", "echo late >> @ROOT@/work/late"]);
    let call = fleet.start(&["busy", "state.apply", "main"]);
    fleet.tree.wait_at_gate("wait");
    let leader = fleet.leader("SALTERN_JOBS");
    fleet.brokers[leader] = None;
    fleet.tree.open_gates();
    assert_ran_once(&fleet, &call.finish().exits(0).json()["busy"]);
    off.start();
    off.wait_to_deliver(&waiting);
    off.stop();
    assert_eq!(fleet.outcome(&waiting)["hosts"]["off"], "succeeded");
    assert_eq!(fleet.tree.read("work/late"), "late\n");
}

#[test]
fn a_crowd_comes_back_to_a_restarted_broker() {
    let mut fleet = Fleet::new();
    let mut hosts = Vec::from_iter((0..8).map(|number| fleet.enroll(&format!("host{number}"))));
    fleet.brokers[0] = None;
    hosts.iter_mut().for_each(super::Host::start);
    for _ in 0..2 {
        fleet.start_broker(0);
        assert_eq!(fleet.salt(&["*", "test.ping"]).exits(0).json().as_object().unwrap().len(), hosts.len());
        fleet.brokers[0] = None;
    }
}

#[test]
fn a_job_waits_for_more_hosts_than_may_ask_jetstream_at_once() {
    let fleet = Fleet::new();
    let _first = fleet.enroll("first");
    fleet.add_to_roll(300);
    fleet.send_off(&["--ttl", "1h", "h*", "test.true"]);
    assert_eq!(fleet.ask_jetstream("STREAM.INFO.SALTERN_JOBS")["state"]["messages"], 300);
}
