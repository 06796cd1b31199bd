//! The daemon among other users, strange clients, signals and systemd.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGSTOP, SIGTERM};
use serde_json::{Value, json};

use crate::background::{Background, assert_has, gate, wait_until_gone};
use crate::fixture::{Run, SALTERN, Tree, skip, wait_until};

pub const SOCKET: &str = "var/run/salt/minion/saltern/socket";

fn request(tree: &Tree, request: &Value) -> Value {
    let stream = UnixStream::connect(tree.path(SOCKET)).unwrap();
    saltern_ipc::write_frame(&stream, request.to_string().as_bytes()).unwrap();
    serde_json::from_slice(&saltern_ipc::read_frame(&stream, 1 << 20).unwrap().unwrap()).unwrap()
}

#[test]
fn strange_clients_are_dropped_and_disturb_no_one() {
    let tree = Tree::new();
    let _daemon = tree.start_daemon(&[]);
    let clients = [&b""[..], b"GET / HTTP/1.1\r\n\r\n", b"\xff\xff\xff\xff", b"\x01"].map(|bytes| {
        let mut stream = UnixStream::connect(tree.path(SOCKET)).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    });
    assert_eq!(request(&tree, &json!([1]))["reply"], "refused");
    assert_eq!(tree.call(&["test.ping", "--daemon"]).value(), true);
    clients.into_iter().for_each(|mut stream| assert_eq!(stream.read(&mut [0]).unwrap_or(0), 0));
}

#[test]
fn a_newer_client_can_stop_the_daemon_and_start_no_job() {
    let tree = Tree::new();
    let daemon = tree.start_daemon(&[]);
    assert_has(&request(&tree, &json!({"protocol": 99, "request": "events"}))["reason"], "protocol 1");
    assert_eq!(request(&tree, &json!({"protocol": 99, "request": "stop", "more": 1}))["reply"], "ok");
    daemon.finish().exits(0);
}

#[test]
fn another_user_is_refused_even_through_open_folders() {
    if !nix::unistd::geteuid().is_root() {
        skip("it takes root to be another user");
    }
    let tree = Tree::new();
    let _daemon = tree.start_daemon(&[]);
    assert!(Command::new("cp").arg(SALTERN).arg(tree.path("work")).status().unwrap().success());
    let attempt = || {
        let mut command = Command::new(tree.path("work/saltern"));
        command
            .args(["-c", "etc", "call", "--daemon", "file.touch"])
            .arg(tree.path("work/mark"))
            .current_dir(tree.root());
        Run::from(command.uid(65534).gid(65534).output().unwrap()).exits(1)
    };
    let open = |path: &std::path::Path| {
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o777)).unwrap()
    };
    open(tree.root());
    attempt().says("cannot reach the daemon");
    tree.path(SOCKET).ancestors().take_while(|path| *path != tree.root()).for_each(open);
    attempt();
    assert_eq!(tree.daemon_status()["counters"]["jobs_accepted"], 0);
}

#[test]
fn ctrl_c_in_a_client_ends_its_job() {
    let tree = Tree::with_main(&format!("held:\n  cmd.run:\n    - name: {}\nlater: test.nop", gate("held")));
    let _daemon = tree.start_daemon(&[]);
    let client = tree.start_applying(&["--daemon"]);
    let [command, _] = tree.wait_at_gate("held");
    client.signal(SIGINT);
    assert_has(&client.finish().exits(130).state("later")["comment"], "SIGINT");
    wait_until_gone(&[command]);
}

#[test]
fn a_client_that_does_not_read_holds_up_no_job() {
    let tree = Tree::with_main(&format!("loud:\n  cmd.run:\n    - name: {}; seq 3000000", gate("loud")));
    let _daemon = tree.config("max_command_output: 1K").start_daemon(&[]);
    let client = tree.start_applying(&["--daemon", "--stream"]);
    tree.wait_at_gate("loud");
    client.signal(SIGSTOP);
    tree.open_gates();
    wait_until("the job ends", || tree.jobs()[0]["status"] == "succeeded");
}

#[test]
fn a_job_has_its_clients_folder_and_mask_and_cannot_wait_for_itself() {
    let tree = Tree::with_main(&format!(
        "inner:\n  cmd.run:\n    - name: {SALTERN} -c @ROOT@/etc apply main --daemon"
    ));
    let _daemon = tree.start_daemon(&["--workers", "1"]);
    for mask in ["0027", "0002"] {
        let script = format!(
            "umask {mask}; cd work; exec {SALTERN} -c ../etc call --daemon cmd.shell 'umask; readlink /proc/$PPID/cwd' --out json"
        );
        let run =
            Run::from(Command::new("sh").args(["-c", &script]).current_dir(tree.root()).output().unwrap());
        assert_eq!(run.value(), format!("{mask}\n{}", tree.path("work").display()));
    }
    tree.apply(&["--daemon"]).exits(1).says("That run started this one");
}

#[test]
fn systemd_hears_of_every_phase() {
    let tree = Tree::new();
    let systemd = UnixDatagram::bind(tree.path("notify")).unwrap();
    let mut command = tree.command(&["daemon", "start"]);
    command.env("NOTIFY_SOCKET", tree.path("notify")).env("WATCHDOG_USEC", "200000");
    let daemon = Background::start(command);
    let hear = |word: &str| {
        let mut message = [0; 256];
        wait_until(word, || {
            systemd.recv(&mut message).is_ok_and(|length| message[..length].starts_with(word.as_bytes()))
        });
    };
    ["READY=1", "WATCHDOG=1", "WATCHDOG=1"].into_iter().for_each(hear);
    daemon.signal(SIGHUP);
    ["RELOADING=1", "READY=1"].into_iter().for_each(hear);
    daemon.signal(SIGTERM);
    hear("STOPPING=1");
    daemon.finish().exits(0);
    assert!(!tree.path(SOCKET).exists());
}
