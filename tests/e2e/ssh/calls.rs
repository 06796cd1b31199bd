//! What a call over SSH prints, and its exit status. Both are as salt-ssh 3008.4 has them.

use serde_json::json;

use super::{Fleet, state};
use crate::fixture::wait_until;

#[test]
fn each_host_gets_its_states_files_and_pillar_in_one_login() {
    let fleet = Fleet::new(2);
    let main = "{% from 'map.jinja' import word %}
conf:
  file.managed:
    - name: @ROOT@/work/{{ grains.id }}
    - source: salt://conf.j2
    - template: jinja
    - context: {word: {{ word }} }
";
    fleet.file("salt/main.sls", main).file("salt/map.jinja", "{% set word = 'hello' %}");
    fleet.file("salt/conf.j2", "{{ word }} {{ pillar.token }}");
    fleet.file("pillar/top.sls", "base: {'*': [own]}").file("pillar/own.sls", "token: for-{{ grains.id }}");
    let run = fleet.ssh(&["*", "state.apply", "main"]).exits(0);
    for host in &fleet.hosts {
        assert_eq!(state(&run, &host.id, "conf")["result"], true);
        assert_eq!(fleet.read(&format!("work/{}", host.id)).trim(), format!("hello for-{}", host.id));
        assert_eq!((host.logins(), host.sshd.count("Starting session")), (1, 1));
    }
    assert_eq!(
        state(&fleet.ssh(&["*", "state.apply", "main"]).exits(0), "host2", "conf")["changes"],
        json!({})
    );
}

#[test]
fn results_and_statuses_are_those_of_salt_ssh() {
    let fleet = Fleet::new(1);
    assert_eq!(fleet.saltern(&["ssh", "host1", "test.ping"]).exits(0).stdout, "host1:\n    True\n");
    let failed = fleet.ssh(&["*", "state.single", "test.fail_without_changes", "name=a"]).exits(20);
    assert_eq!(state(&failed, "host1", "a")["comment"], "Failure!");
    assert!(fleet.ssh(&["*", "state.apply", "missing"]).exits(20).json()["host1"][0].is_string());
    assert_eq!(fleet.ssh(&["*", "cmd.run", "exit 3"]).exits(20).json(), json!({"host1": ""}));
    let error = "The command resulted in a non-zero exit code";
    let unknown = fleet.ssh(&["*", "no.such"]).exits(20).says("'no.such' is not available").json();
    assert_eq!((&unknown["host1"]["retcode"], &unknown["host1"]["_error"]), (&json!(255), &json!(error)));
    fleet.ssh(&["none*", "test.ping"]).exits(0).says("No matching targets found in roster.");
}

#[test]
fn a_raw_command_needs_nothing_on_the_host() {
    let fleet = Fleet::new(1);
    std::fs::remove_dir_all(&fleet.hosts[0].thin_dir).unwrap();
    let good = json!({"stdout": "a b=1\n", "stderr": "", "retcode": 0, "parsed": null});
    assert_eq!(fleet.ssh(&["*", "-r", "echo a", "b=1"]).exits(0).json()["host1"], good);
    let bad = json!({
        "stdout": "a\n", "stderr": "b", "retcode": 3, "parsed": null,
        "_error": "The command resulted in a non-zero exit code",
    });
    assert_eq!(fleet.ssh(&["*", "-r", "echo a; echo b >&2; exit 3"]).exits(20).json()["host1"], bad);
    assert!(!fleet.hosts[0].thin_dir.exists());
}

#[test]
fn a_host_keeps_no_result_that_the_controller_has() {
    let mut fleet = Fleet::new(0);
    fleet.add("", "mkdir shm; mount --bind shm /dev/shm");
    let inner = "echo {{ pillar.token }}: cmd.run\n";
    fleet.file("salt/main.sls", &format!("{inner}nested:\n  module.run: [state.apply: [inner]]\n"));
    fleet.file("salt/inner.sls", inner).file("pillar/top.sls", "base: {'*': [own]}");
    fleet.file("pillar/own.sls", "token: t0ken-of-host1");
    fleet.ssh(&["*", "state.apply", "main"]).exits(0).says("t0ken-of-host1");
    let mut grep = std::process::Command::new("grep");
    let found =
        grep.args(["-rl", "t0ken"]).arg(fleet.hosts[0].thin_dir.join("saltern-data")).output().unwrap();
    assert_eq!((found.status.code(), &*String::from_utf8_lossy(&found.stdout)), (Some(1), ""));

    // A run that can be undone keeps its journal, but not its reports.
    fleet
        .file("work/conf", "old\n")
        .file("salt/main.sls", "@ROOT@/work/conf:\n  file.managed: [contents_pillar: token]");
    fleet.ssh(&["*", "state.apply", "main"]).exits(0).says("+t0ken-of-host1");
    assert_eq!(grep.output().unwrap().status.code(), Some(1));
    fleet.ssh(&["*", "state.undo", "last"]).exits(0);
    assert_eq!((fleet.read("work/conf"), grep.output().unwrap().status.code()), ("old\n".into(), Some(1)));
    wait_until("no socket is left", || fleet.path("hosts/host1/shm").read_dir().unwrap().next().is_none());
}

#[test]
fn no_text_of_a_host_acts_on_the_terminal() {
    let fleet = Fleet::new(1);
    let command = r"printf '\033]0;title\007'; exit 1";
    for call in [&["cmd.run", command][..], &["state.single", "cmd.run", command], &["-r", command]] {
        let run = fleet.saltern(&[&["ssh", "--stream", "*"], call].concat()).exits(20).says("title");
        assert!(!(run.stdout + &run.stderr).contains(['\x1b', '\x07']), "{call:?}");
    }
}
