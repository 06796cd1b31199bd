//! Clients that leave, wait in crowds, give up, or know only the first form of the protocol.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::process::Command;

use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGSTOP};
use serde_json::{Value, json};

use crate::background::{Background, assert_has, gate, process_state};
use crate::daemon_access::SOCKET;
use crate::fixture::{SALTERN, Tree, wait_until};

/// A client as a script would write it.
struct Script(UnixStream);

impl Script {
    fn ask(tree: &Tree, mut request: Value) -> Self {
        request["protocol"] = 1.into();
        let stream = UnixStream::connect(tree.path(SOCKET)).unwrap();
        saltern_ipc::write_frame(&stream, request.to_string().as_bytes()).unwrap();
        Self(stream)
    }

    fn next(&self) -> Value {
        let frame = saltern_ipc::read_frame(&self.0, usize::MAX).unwrap();
        frame.map_or(Value::Null, |frame| serde_json::from_slice(&frame).unwrap())
    }

    /// The kind of the next reply, passing over the lines of the daemon's log.
    fn next_but_events(&self) -> Value {
        std::iter::repeat_with(|| self.next()["reply"].take()).find(|reply| reply != "event").unwrap()
    }
}

fn submit(function: &str, argument: &str, wait: bool) -> Value {
    let arguments = json!({"args": [argument], "kwargs": {}, "flags": {}, "withheld": []});
    let job = json!({"function": function, "runner": false, "arguments": arguments, "environment": {}, "cwd": "/", "umask": 18});
    json!({"request": "submit", "job": job, "wait": wait, "progress": false})
}

/// How many descriptors (`fd`) or threads (`task`) a process has.
fn count(process: &Background, what: &str) -> usize {
    std::fs::read_dir(format!("/proc/{}/{what}", process.child.id())).unwrap().count()
}

/// `main.sls` waits at a gate and then runs one more command, and `quick.sls` does nothing.
fn gated_tree() -> Tree {
    let main = format!("held:\n  cmd.run: [name: '{}']\nlimit:\n  cmd.run: [name: ulimit -Sn]", gate("held"));
    let tree = Tree::with_main(&main);
    tree.file("salt/quick.sls", "a: test.nop");
    tree
}

fn start_daemon_after(tree: &Tree, shell_command: &str) -> Background {
    let mut command = Command::new("sh");
    let script = format!("{shell_command}; exec {SALTERN} -c etc daemon start -l info --workers 1");
    command.args(["-c", &script]).current_dir(tree.root());
    let daemon = Background::start(command);
    daemon.wait_to_say("the daemon listens");
    daemon
}

fn freeze(daemon: &Background) {
    daemon.signal(SIGSTOP);
    wait_until("it is stopped", || process_state(daemon.child.id()) == Some('T'));
}

#[test]
fn waiting_clients_cost_no_thread_and_departed_ones_nothing() {
    let tree = gated_tree();
    let daemon = tree.start_daemon(&["--workers", "1"]);
    let jid = tree.queue(&["state.apply", "main"]);
    tree.wait_at_gate("held");
    let (descriptors, threads) = (count(&daemon, "fd"), count(&daemon, "task"));
    let requests = [
        json!({"request": "follow", "jid": jid, "progress": false}),
        json!({"request": "events"}),
        submit("state.apply", "quick", true),
        submit("test.echo", "word", true),
    ];
    let clients: Vec<_> =
        requests.iter().cycle().take(200).map(|it| Script::ask(&tree, it.clone())).collect();
    wait_until("all are accepted", || tree.daemon_status()["counters"]["jobs_accepted"] == 101);
    assert!(count(&daemon, "task") <= threads + 16);
    drop(clients);
    wait_until("they are forgotten", || count(&daemon, "fd") <= descriptors);
    tree.open_gates();
    wait_until("their jobs have run", || tree.daemon_status()["counters"]["jobs_succeeded"] == 101);
}

#[test]
fn a_queued_client_has_one_thread_and_hears_signals() {
    let tree = gated_tree();
    let _daemon = tree.start_daemon(&[]);
    tree.queue(&["state.apply", "main"]);
    tree.wait_at_gate("held");
    let client = tree.start(&["apply", "quick", "--daemon"]);
    wait_until("it is queued", || tree.daemon_status()["counters"]["jobs_accepted"] == 2);
    wait_until("it has one thread", || count(&client, "task") == 1);
    client.signal(SIGINT);
    client.finish().exits(130).says("interrupted by SIGINT");
}

#[test]
fn a_crowd_is_turned_away_with_the_reason_and_starves_no_job() {
    let tree = gated_tree();
    let _daemon = start_daemon_after(&tree, "ulimit -Sn 64; ulimit -Hn 200");
    let running = tree.start_applying(&["--daemon"]);
    tree.wait_at_gate("held");
    let crowd: Vec<_> = (0..250).map(|_| Script::ask(&tree, json!({"request": "events"}))).collect();
    let refusals: Vec<_> = crowd.iter().map(Script::next).filter(|reply| reply["reply"] != "ok").collect();
    refusals.iter().for_each(|reply| assert_has(&reply["reason"], "limit on open files"));
    assert!((65..100).contains(&(crowd.len() - refusals.len())), "the soft limit is raised to the hard one");
    tree.daemon_status();
    tree.queue(&["test.ping"]);
    tree.open_gates();
    assert_eq!(running.finish().exits(0).state("limit")["changes"]["stdout"], "64");
}

#[test]
fn clients_give_up_on_a_frozen_daemon_and_only_accepted_jobs_run() {
    let tree = gated_tree();
    let daemon = tree.start_daemon(&[]);
    let running = tree.start_applying(&["--daemon"]);
    tree.wait_at_gate("held");
    freeze(&daemon);
    drop(Script::ask(&tree, submit("test.echo", "word", false)));
    let commands =
        ["daemon status", "call test.ping --daemon", "apply quick --async", "events", "jobs cancel 1"];
    for client in commands.map(|words| tree.start(&words.split(' ').collect::<Vec<_>>())) {
        client.finish().exits(1).says("has not answered");
    }
    running.finish().exits(1).says("has not answered").says("saltern jobs show");
    daemon.signal(SIGCONT);
    tree.open_gates();
    tree.apply(&["--daemon"]).exits(0);
    let counters = &tree.daemon_status()["counters"];
    assert_eq!([&counters["jobs_accepted"], &counters["jobs_succeeded"]], [2, 2]);
}

#[test]
fn a_client_gets_heartbeats_only_if_it_asks() {
    let tree = gated_tree();
    let _daemon = tree.start_daemon(&[]);
    let plain = Script::ask(&tree, submit("state.apply", "main", true));
    plain.0.shutdown(Shutdown::Write).unwrap();
    let jid = plain.next()["jid"].take();
    let asking =
        Script::ask(&tree, json!({"request": "follow", "jid": jid, "progress": false, "heartbeat": true}));
    assert_eq!([asking.next_but_events(), asking.next_but_events()], ["alive", "alive"]);
    tree.open_gates();
    assert_eq!([plain.next_but_events(), plain.next()], [json!("done"), Value::Null]);
}

#[test]
fn a_reply_over_a_clients_limit_is_refused_with_that_limit() {
    let tree = Tree::new();
    let _daemon = tree.start_daemon(&[]);
    let events = Script::ask(&tree, json!({"request": "events", "largest_reply": 1 << 20}));
    assert_eq!(events.next()["reply"], "ok");
    let mut request = submit("test.echo", &"x".repeat(1 << 20), true);
    let unlimited = Script::ask(&tree, request.clone());
    assert_eq!([unlimited.next()["reply"].take(), unlimited.next()["reply"].take()], ["accepted", "done"]);
    assert_has(&events.next()["data"]["line"], "limit of 1 MiB");
    request["largest_reply"] = (1 << 20).into();
    let limited = Script::ask(&tree, request);
    assert_eq!(limited.next()["reply"], "accepted");
    assert_has(&limited.next()["reason"], "limit of 1 MiB");
}
