//! Hosts that fail, links that drop, and controllers that die or compete.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::logins::{PASSWORD, accounts, binary_in_run, need, with_small_binary};
use super::{Fleet, state};
use crate::background::Background;
use crate::fixture::wait_until;

/// `held` runs until `work/go` is there. Each state notes every time that it runs.
const HELD: &str = "first:
  cmd.run: [name: 'echo first >> @ROOT@/work/{{ grains.id }}']
held:
  cmd.run: [name: 'echo held >> @ROOT@/work/{{ grains.id }}; cd @ROOT@/work; while [ -d $PWD -a ! -e go ]; do sleep 0.05; done']
last:
  cmd.run: [name: 'echo last >> @ROOT@/work/{{ grains.id }}']
";
const ONCE_EACH: &str = "first\nheld\nlast\n";

fn held(count: usize) -> Fleet {
    let fleet = Fleet::new(count);
    fleet.file("salt/main.sls", HELD);
    fleet
}

fn notes(fleet: &Fleet, host: &str) -> String {
    fs::read_to_string(fleet.path("work").join(host)).unwrap_or_default()
}

/// Returns once every host has noted `held`. The controller leads a process group, as at a terminal.
fn start(fleet: &Fleet, args: &[&str]) -> Background {
    let mut command = fleet.ssh_command(args);
    command.process_group(0);
    let controller = Background::start(command);
    wait_until("all hosts are held", || fleet.hosts.iter().all(|it| notes(fleet, &it.id).contains("held")));
    controller
}

fn children(pid: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    lists.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

/// The processes of a host's sshd, the listener first, and the process that a controller has started there.
fn processes(fleet: &Fleet) -> (Vec<u32>, u32) {
    let (mut all, mut next) = (vec![fleet.hosts[0].sshd.pid()], 0);
    while let Some(&pid) = all.get(next) {
        all.extend(children(pid));
        next += 1;
    }
    let has = |pid: u32, file: &str, text: &str| {
        fs::read_to_string(format!("/proc/{pid}/{file}")).is_ok_and(|found| found.contains(text))
    };
    let station = *all.iter().rfind(|pid| has(**pid, "cmdline", "--ssh-station")).unwrap();
    (all.into_iter().filter(|pid| has(*pid, "comm", "sshd")).collect(), station)
}

fn signal(pid: u32, signal: Signal) {
    kill(Pid::from_raw(pid as i32), signal).unwrap();
}

fn wait_for_exit(pid: u32) {
    let status = || fs::read_to_string(format!("/proc/{pid}/status"));
    wait_until("the host's process has ended", || status().ok().is_none_or(|it| it.contains("(zombie)")));
}

fn shown(fleet: &Fleet) -> Value {
    fleet.saltern(&["jobs", "show", "last", "--out", "json"]).exits(0).json()
}

#[test]
fn a_bad_host_fails_alone_with_its_cause() {
    let mut fleet = Fleet::new(4);
    fleet.hosts[1].sshd.stop();
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    fleet.set(2, json!({"port": mute.local_addr().unwrap().port(), "timeout": 1}));
    fleet.set(3, json!({"priv": fleet.hosts[0].sshd.folder.join("client")}));
    fleet.add("ForceCommand cat >/dev/null; true", "");
    fleet.set(4, json!({"timeout": 2}));
    fleet.add(r"ForceCommand printf '\033[2Jnonsense\377\n{}\n'", "");
    fleet.add("ForceCommand yes $(printf %01000d 0)", "");
    fleet.add("", "mkdir /run/full; mount -t tmpfs -o size=4k,mode=700 full /run/full; echo >/run/full/all");
    fleet.set(7, json!({"thin_dir": "/run/full"}));

    let results = fleet.ssh(&["*", "test.ping"]).exits(20).json();
    assert_eq!(results["host1"], true);
    let causes = [
        ("host2", &["Connection refused"][..]),
        ("host3", &["did not answer within 1 s", "timed out"]),
        ("host4", &["root@127.0.0.1: Permission denied (publickey)."]),
        ("host5", &["did not answer within 2 s"]),
        ("host6", &[r"gave no /bin/sh, which every host needs: \x1b[2Jnonsense"]),
        ("host7", &["MiB of garbage"]),
        ("host8", &["No space left on device"]),
    ];
    for (host, any_of) in causes {
        let cause = results[host].as_str().unwrap();
        assert!(any_of.iter().any(|text| cause.contains(text)), "{host}: {cause}");
    }
}

#[test]
fn a_disk_that_fills_up_fails_the_job_with_that_cause() {
    let mut fleet = with_small_binary();
    fleet.add(
        "",
        &(binary_in_run() + "mkdir /run/small; mount -t tmpfs -o size=64k,mode=700 small /run/small"),
    );
    fleet.set(0, json!({"thin_dir": "/run/small"}));
    fleet.file("salt/main.sls", "a: test.nop");
    fleet.ssh(&["*", "cmd.run", "cat /dev/zero >/run/small/all; true"]).exits(0);
    fleet.ssh(&["*", "state.apply", "main"]).exits(20).says("No space left on device");
    fleet.ssh(&["*", "file.remove", "/run/small/all"]).exits(0);
    fleet.ssh(&["*", "state.apply", "main"]).exits(0);

    let name = format!("etc/binaries/saltern-{}-linux", std::env::consts::ARCH);
    fleet.file(&name, &"#".repeat(200_000));
    fleet.ssh(&["*", "test.ping"]).exits(20).says("Cannot unpack saltern").says("No space left on device");
    assert!(!fleet.ssh(&["*", "-r", "ls /run/small"]).exits(0).stdout.contains("part"));
}

#[test]
fn a_dropped_link_is_taken_up_again() {
    need(&["/usr/bin/sudo"]);
    let with_sudo = json!({"tty": true, "user": "ann", "sudo": true, "passwd": PASSWORD});
    for fields in [json!({}), json!({"tty": true}), with_sudo] {
        let mut fleet = held(0);
        fleet.add("", &accounts("/bin/sh", "ann ALL=(ALL) ALL"));
        fleet.set(0, fields);
        let controller = start(&fleet, &["*", "state.apply", "main"]);
        processes(&fleet).0[1..].iter().for_each(|session| signal(*session, Signal::SIGKILL));
        wait_until("the controller is back", || fleet.hosts[0].logins() == 2);
        fleet.file("work/go", "");
        let run = controller.finish().exits(0);
        ["first", "held", "last"].iter().for_each(|id| assert_eq!(state(&run, "host1", id)["result"], true));
        assert_eq!(notes(&fleet, "host1"), ONCE_EACH);
    }
}

#[test]
fn a_state_that_restarts_sshd_keeps_its_run() {
    let mut fleet = held(1);
    fleet.file("salt/main.sls", &format!("{HELD}stop:\n  cmd.run: [name: 'kill $(cat @ROOT@/work/go)']\n"));
    let controller = start(&fleet, &["*", "state.apply", "main"]);
    let (sshds, station) = processes(&fleet);
    fleet.file("work/pids", &sshds.iter().map(|pid| format!("{pid} ")).collect::<String>());
    fs::rename(fleet.path("work/pids"), fleet.path("work/go")).unwrap();
    wait_for_exit(sshds[0]);
    wait_for_exit(station);
    fleet.hosts[0].sshd.stop();
    assert!(fleet.hosts[0].sshd.listen());
    assert_eq!(state(&controller.finish().exits(0), "host1", "stop")["result"], true);
    assert_eq!(notes(&fleet, "host1"), ONCE_EACH);
}

#[test]
fn a_host_that_hangs_in_mid_run_is_lost_and_later_fetched() {
    let mut fleet = held(1);
    fleet.set(0, json!({"timeout": 4}));
    let controller = start(&fleet, &["*", "state.apply", "main"]);
    let (_, station) = processes(&fleet);
    signal(station, Signal::SIGSTOP);
    let run = controller.finish();
    signal(station, Signal::SIGCONT);
    run.exits(20).says("The host did not come back within 4 s").says("saltern jobs show");
    fleet.file("work/go", "");
    wait_for_exit(station);
    fleet.set(0, json!({"timeout": 60}));
    assert_eq!(shown(&fleet)["hosts"], json!({"host1": "succeeded"}));
    assert_eq!(notes(&fleet, "host1"), ONCE_EACH);
}

#[test]
fn a_host_finishes_without_its_controller_and_keeps_the_results() {
    let fleet = held(1);
    let controller = start(&fleet, &["--wipe", "*", "state.apply", "main"]);
    let (_, station) = processes(&fleet);
    controller.kill();
    assert_eq!(shown(&fleet)["hosts"], json!({"host1": "running"}));
    fleet.file("work/go", "");
    wait_for_exit(station);
    let job = shown(&fleet);
    assert_eq!(
        (&job["hosts"]["host1"], job["return"]["host1"].as_object().unwrap().len()),
        (&json!("succeeded"), 3)
    );
    assert_eq!(notes(&fleet, "host1"), ONCE_EACH);
    assert!(!fleet.hosts[0].thin_dir.exists(), "it is wiped once the results are fetched");
    assert_eq!((shown(&fleet), fleet.hosts[0].logins()), (job, 3));
}

#[test]
fn the_result_of_a_plain_function_is_kept_too() {
    let fleet = Fleet::new(1);
    let command = "echo held >> @ROOT@/work/host1; cd @ROOT@/work; while [ -d $PWD -a ! -e go ]; do sleep 0.05; done; echo late";
    let controller = start(&fleet, &["*", "cmd.run", command]);
    let (_, station) = processes(&fleet);
    controller.kill();
    fleet.file("work/go", "");
    wait_for_exit(station);
    assert_eq!(shown(&fleet)["return"], json!({"host1": "late"}));
}

#[test]
fn a_question_for_a_dead_controller_fails_its_state() {
    let mut fleet = held(1);
    fleet.file("salt/main.sls", &format!("{HELD}ask:\n  module.run: [mine.get: ['*', name]]\n"));
    fleet.set(0, json!({"timeout": 4}));
    let controller = start(&fleet, &["*", "state.apply", "main"]);
    let (_, station) = processes(&fleet);
    controller.kill();
    fleet.file("work/go", "");
    wait_for_exit(station);
    fleet.set(0, json!({"timeout": 60}));
    fleet.saltern(&["jobs", "show", "last"]).says("the controller has been away for 4 s");
}

#[test]
fn a_host_whose_process_is_killed_tells_what_had_finished() {
    let fleet = held(1);
    let controller = start(&fleet, &["*", "state.apply", "main"]);
    signal(processes(&fleet).1, Signal::SIGKILL);
    let run = controller.finish().exits(20).says("died before the job had ended");
    assert_eq!(state(&run, "host1", "first")["result"], true);
    assert_eq!(notes(&fleet, "host1"), "first\nheld\n");
}

#[test]
fn ctrl_c_cancels_on_every_host_and_prints_what_finished() {
    let fleet = held(2);
    let controller = start(&fleet, &["*", "state.apply", "main"]);
    kill(Pid::from_raw(-(controller.child.id() as i32)), Signal::SIGINT).unwrap();
    let run = controller.finish().exits(130);
    for host in &fleet.hosts {
        let results = ["first", "held"].map(|id| state(&run, &host.id, id)["result"].take());
        assert_eq!(results, [true, false]);
        assert_eq!((notes(&fleet, &host.id), host.logins()), ("first\nheld\n".into(), 1));
    }
}

#[test]
fn two_controllers_take_turns_whatever_they_call_the_host() {
    let fleet = held(1);
    let first = start(&fleet, &["--wipe", "*", "state.apply", "main"]);
    fleet.file("etc/other", &fleet.read("etc/roster").replacen("host1", "alias", 1));
    let args = [
        "--roster-file=etc/other",
        "-l",
        "info",
        "*",
        "state.single",
        "cmd.run",
        "echo other >> @ROOT@/work/host1",
    ];
    let second = Background::start(fleet.ssh_command(&args));
    second.wait_to_say("waiting: ");
    fleet.file("work/go", "");
    [first, second].into_iter().for_each(|controller| drop(controller.finish().exits(0)));
    assert_eq!(notes(&fleet, "host1"), [ONCE_EACH, "other\n"].concat());
}
