//! What a call over SSH prints, and its exit status. Both are as salt-ssh 3008.4 has them.

use serde_json::json;

use super::{Fleet, state};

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
