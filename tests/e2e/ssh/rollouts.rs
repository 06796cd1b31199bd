//! Which hosts get a job, in what order, and how that is shown.

use std::io::Read;

use serde_json::{Value, json};

use super::Fleet;
use crate::background::{Background, gate};

fn ids(result: &Value) -> Vec<&str> {
    result.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn each_kind_of_target_picks_its_hosts_and_grains_are_those_last_seen() {
    let mut fleet = Fleet::new(3);
    fleet.set(1, json!({"grains": {"role": "db"}}));
    fleet.config("nodegroups: {odd: 'L@host1,host3'}");
    fleet.file("pillar/top.sls", "base: {host3: [last]}").file("pillar/last.sls", "tier: gold");
    let picks = |target: &[&str], wanted: &[&str]| {
        let run = fleet.ssh(&[target, &["--preview-target"]].concat()).exits(0);
        assert_eq!(run.json(), json!(wanted), "{target:?}");
        run
    };
    picks(&["-G", "kernel:Linux"], &[]).says("no grains are known of host1, host3");
    assert_eq!(ids(&fleet.ssh(&["host[12]", "test.ping"]).exits(0).json()), ["host1", "host2"]);
    picks(&["-G", "kernel:Linux"], &["host1", "host2"]);
    picks(&["-L", "host3,host1"], &["host1", "host3"]);
    picks(&["-E", "host(2|3)$"], &["host2", "host3"]);
    picks(&["-N", "odd"], &["host1", "host3"]);
    picks(&["-I", "tier:gold"], &["host3"]);
    picks(&["-C", "G@kernel:Linux and not G@role:db"], &["host1"]);
    fleet.ssh(&["host1", "grains.setval", "role", "web"]).exits(0);
    assert_eq!(fleet.ssh(&["-G", "role:w*", "grains.get", "id"]).exits(0).json(), json!({"host1": "host1"}));
}

#[test]
fn a_batch_has_only_so_many_hosts_at_once() {
    let fleet = Fleet::new(4);
    fleet.file("salt/main.sls", &format!("held: {{cmd.run: [name: '{}']}}", gate("{{ grains.id }}")));
    let run = Background::start(fleet.ssh_command(&["*", "state.apply", "main", "--batch-size", "50%"]));
    ["host1", "host2"].into_iter().for_each(|host| _ = fleet.wait_at_gate(host));
    assert_eq!(fleet.hosts.iter().map(|host| host.logins()).collect::<Vec<_>>(), [1, 1, 0, 0]);
    fleet.open_gates();
    assert_eq!(ids(&run.finish().exits(0).json()), ["host1", "host2", "host3", "host4"]);
}

#[test]
fn failures_keep_a_change_from_the_rest() {
    let fleet = Fleet::new(4);
    fleet.file(
        "salt/main.sls",
        "{% if grains.id != 'host1' %}bad: test.fail_without_changes{% else %}good: test.nop{% endif %}",
    );
    let apply =
        |flags: &[&str]| fleet.ssh(&[&["*", "state.apply", "main", "-b", "1"], flags].concat()).exits(20);
    assert_eq!(ids(&apply(&["--failhard"]).says("2 hosts not run: host3, host4").json()), ["host1", "host2"]);
    assert_eq!(fleet.hosts[2].logins(), 0);
    let run = apply(&["--max-failures", "2", "--batch-wait", "0.01"]).says("1 host  not run: host4");
    assert_eq!(ids(&run.json()), ["host1", "host2", "host3"]);
    let hosts = json!({"host1": "succeeded", "host2": "failed", "host3": "failed", "host4": "not run"});
    assert_eq!(fleet.job("last")["hosts"], hosts);
    fleet.ssh(&["*", "test.ping", "-b", "many"]).exits(2).says("neither a number of hosts nor a share");
}

#[test]
fn a_terminal_shows_each_hosts_state_and_the_summary_groups_the_outcomes() {
    let mut fleet = Fleet::new(4);
    fleet.hosts[3].sshd.stop();
    let held = format!("held: {{cmd.run: [name: '{}']}}", gate("held"));
    fleet.file(
        "salt/main.sls",
        &format!("first: test.nop\n{{% if grains.id == 'host1' %}}{held}{{% endif %}}"),
    );
    let terminal = nix::pty::openpty(None, None).unwrap();
    let (mut screen, device) = (std::fs::File::from(terminal.master), terminal.slave);
    let mut command = fleet.command(&["ssh", "*", "state.apply", "main"]);
    command.env("HOME", fleet.root()).env("TERM", "xterm").stdout(device.try_clone().unwrap()).stderr(device);
    let (mut child, mut seen) = (command.spawn().unwrap(), String::new());
    drop(command);
    let mut read_until = |text: &str| {
        while !seen.contains(text) {
            let mut bytes = [0; 4096];
            let length = screen.read(&mut bytes).unwrap_or_else(|_| panic!("no {text:?} in:\n{seen}"));
            seen += &String::from_utf8_lossy(&bytes[..length]);
        }
    };
    ["hosts: 1 running, 2 done, 1 failed", "host1  1/2  held"].into_iter().for_each(&mut read_until);
    fleet.open_gates();
    read_until(
        "2 hosts unchanged: host2, host3\r\n1 host  changed 1 state: host1\r\n1 host  failed (Connection refused): host4",
    );
    assert_eq!(child.wait().unwrap().code(), Some(20));
}
