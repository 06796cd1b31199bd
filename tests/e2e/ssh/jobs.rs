//! A run on many hosts as one job: orchestrated, retried, reported and undone.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Fleet, state};
use crate::background::{assert_has, gate, wait_until_gone};
use crate::fixture::Run;

fn orchestrated(run: &Run, id: &str) -> Value {
    let states = run.json()["data"]["node1"].take();
    let found = states.as_object().and_then(|states| states.values().find(|state| state["__id__"] == id));
    found.unwrap_or_else(|| panic!("no state {id} in:\n{}\n{}", run.stdout, run.stderr)).clone()
}

#[test]
fn an_orchestration_reaches_the_roster_with_one_login_for_each_host() {
    let fleet = Fleet::new(3);
    fleet.file("salt/web.sls", "s: test.{{ pillar.get(grains.id, 'nop') }}");
    fleet.file("salt/main.sls", "{% set bad = {'host1': 'succeed_with_changes', 'host2': 'fail_without_changes'} %}
{% for id, more in [('strict', 'batch: 2'), ('allowed', 'allow_fail: 1'), ('excused', 'fail_minions: [host2]')] %}
{{ id }}: {salt.state: [tgt: '*', ssh: True, sls: web, pillar: {{ bad | json }}, {{ more }}]}
{% endfor %}
ids: {salt.function: [name: grains.get, arg: [id], tgt: [host1, host3], tgt_type: list, ssh: True]}
nobody: {salt.function: [name: test.ping, tgt: 'db*', ssh: True]}
halted: {salt.state: [tgt: '*', ssh: True, sls: web, pillar: {{ bad | json }}, batch: 1, failhard: True]}");
    let run = fleet.saltern(&["run", "state.orch", "main", "--out", "json"]).exits(1);
    assert_eq!(orchestrated(&run, "strict")["comment"], "Run failed on minions: host2");
    for id in ["allowed", "excused"] {
        let comment = "States ran successfully. Updating host1, host2. No changes made to host3.";
        assert_eq!(orchestrated(&run, id)["comment"], comment);
    }
    assert_eq!(orchestrated(&run, "ids")["changes"]["ret"], json!({"host1": "host1", "host3": "host3"}));
    assert_has(&orchestrated(&run, "nobody")["comment"], "No minions matched");
    let halted = fleet.job(orchestrated(&run, "halted")["__jid__"].as_str().unwrap());
    assert_eq!(halted["hosts"], json!({"host1": "succeeded", "host2": "failed", "host3": "not run"}));
    assert_eq!(halted["parent"], fleet.job("last")["jid"]);
    assert!(fleet.hosts.iter().all(|host| host.logins() == 1));
}

#[test]
fn a_dry_orchestration_changes_no_host_and_a_stopped_one_stops_them() {
    let fleet = Fleet::new(1);
    fleet.file("salt/web.sls", &format!("first: test.nop\nheld: {{cmd.run: [name: '{}']}}", gate("held")));
    fleet.file("salt/main.sls", "web: {salt.state: [tgt: '*', ssh: True, sls: web]}");
    let run = fleet.saltern(&["run", "state.orch", "main", "test=True", "--out", "json"]).exits(0);
    assert_eq!(orchestrated(&run, "web")["result"], Value::Null);
    assert!(!fleet.path("work/held").exists());

    let run = fleet.start(&["run", "state.orch", "main", "--out", "json"]);
    let [command, _] = fleet.wait_at_gate("held");
    run.signal(Signal::SIGINT);
    let reports = orchestrated(&run.finish().exits(130), "web")["changes"]["ret"]["host1"].take();
    assert_eq!(reports["test_|-first_|-first_|-nop"]["result"], true);
    wait_until_gone(&[command]);
}

#[test]
fn a_retry_goes_to_the_hosts_and_states_that_failed_and_the_report_has_a_lane_for_each_host() {
    let mut fleet = Fleet::new(3);
    fleet.hosts[2].sshd.stop();
    fleet.file(
        "salt/main.sls",
        "count: {cmd.run: [name: 'echo {{ pillar.mark }} >> @ROOT@/work/{{ grains.id }}']}
check: {cmd.run: [name: 'test {{ grains.id }} = host1 -o -e @ROOT@/work/mended']}",
    );
    fleet.ssh(&["*", "state.apply", "main", "pillar={mark: x}"]).exits(20);
    let (first, listed) = (fleet.job("last"), fleet.jobs());
    assert_eq!(
        (listed.len(), &listed[0]["status"], &listed[0]["target"]),
        (1, &json!("failed"), &json!("*"))
    );
    assert_eq!(listed[0]["states"], json!({"planned": 4, "finished": 4, "changed": 4, "failed": 1}));
    assert_has(&first["return"]["host3"], "Connection refused");
    let page = fleet.saltern(&["jobs", "report", "last"]).exits(0).says("Connection refused").stdout;
    assert!((1..=3).all(|n| page.contains(&format!("<span class=quiet>host{n}</span><div class=lane>"))));

    // The second retry builds on both jobs before it.
    fleet.saltern(&["jobs", "retry", "last"]).exits(20);
    assert!(fleet.hosts[2].sshd.listen());
    fleet.file("work/mended", "");
    let retry = fleet.saltern(&["jobs", "retry", "last", "--out", "json"]).exits(0);
    assert_eq!(retry.json()["host2"].as_object().unwrap().len(), 1);
    assert_eq!(state(&retry, "host3", "check")["result"], true);
    assert_eq!([1, 2, 3].map(|n| fleet.read(&format!("work/host{n}"))), ["x\n"; 3]);
    assert_eq!(fleet.hosts[0].logins(), 1);
    fleet.saltern(&["jobs", "retry", "last"]).exits(0).says("no host to retry");
}

#[test]
fn a_job_whose_controller_is_gone_can_be_looked_at_and_cancelled() {
    let fleet = Fleet::new(2);
    fleet.file(
        "salt/main.sls",
        &format!("first: test.nop\nheld: {{cmd.run: [name: '{}']}}", gate("{{ grains.id }}")),
    );
    let run = crate::background::Background::start(fleet.ssh_command(&["*", "state.apply", "main"]));
    let commands = ["host1", "host2"].map(|host| fleet.wait_at_gate(host)[0]);
    fleet.saltern(&["jobs", "cancel", "last"]).exits(1).says("interrupt its process");
    run.kill();
    crate::fixture::wait_until("the controller is gone", || fleet.jobs()[0]["status"] != "running");
    let job = fleet.job("last");
    assert_eq!(job["hosts"], json!({"host1": "running", "host2": "running"}));
    assert_eq!(job["return"]["host2"]["test_|-first_|-first_|-nop"]["result"], true);
    fleet.saltern(&["jobs", "retry", "last"]).exits(1).says("may still run on host1, host2");
    fleet.saltern(&["jobs", "cancel", "last"]).exits(0);
    wait_until_gone(&commands);
    assert_eq!(fleet.job("last")["hosts"], json!({"host1": "cancelled", "host2": "cancelled"}));
}

#[test]
fn what_a_no_log_state_is_given_is_in_no_journal() {
    let fleet = Fleet::new(1);
    fleet.ssh(&["*", "state.single", "cmd.run", "name=echo brine", "no_log=True"]).exits(0);
    fleet.file(
        "salt/main.sls",
        "s: {salt.function: [name: cmd.run, arg: [echo brine], tgt: '*', ssh: True, no_log: True]}",
    );
    fleet.saltern(&["run", "state.orch", "main"]).exits(0);
    let mut grep = std::process::Command::new("grep");
    let found =
        grep.args(["-rlI", "brine"]).arg(fleet.path("var")).arg(&fleet.hosts[0].thin_dir).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[test]
fn an_undo_goes_to_the_hosts_that_changed_and_a_rollback_happens_on_the_one_that_failed() {
    let fleet = Fleet::new(2);
    fleet.file("work/host1", "old\n").file("work/host2", "new\n");
    let managed = "@ROOT@/work/{{ grains.id }}: {file.managed: [contents: {{ pillar.get('text', 'new') }}]}";
    fleet.file("salt/main.sls", managed);
    fleet.ssh(&["*", "state.apply", "main"]).exits(0);
    assert_eq!(fleet.read("work/host1"), "new\n");
    let undo = fleet.saltern(&["jobs", "undo", "last", "--out", "json"]).exits(0).json();
    assert_eq!(Vec::from_iter(undo.as_object().unwrap().keys()), ["host1"]);
    assert_eq!(fleet.read("work/host1"), "old\n");

    fleet.file(
        "salt/main.sls",
        &format!("{managed}\ncheck: {{cmd.run: [name: 'test {{{{ grains.id }}}} = host1']}}"),
    );
    fleet.ssh(&["*", "state.apply", "main", "pillar={text: last}", "--rollback"]).exits(20);
    assert_eq!([fleet.read("work/host1"), fleet.read("work/host2")], ["last\n", "new\n"]);
}

#[test]
fn the_controllers_limits_hold_on_a_host() {
    let fleet = Fleet::new(1);
    fleet.config("state_sandbox: {write: [@ROOT@/work]}").file("salt/conf", "served");
    fleet.file("salt/main.sls", "inside: {file.managed: [name: '@ROOT@/work/conf', source: 'salt://conf']}\noutside: {cmd.run: [name: touch @ROOT@/beyond]}");
    let run = fleet.ssh(&["*", "state.apply", "main"]).exits(20);
    if state(&run, "host1", "inside")["comment"].as_str().unwrap().contains("cannot enforce") {
        crate::fixture::skip("this machine has no sandbox");
    }
    assert_eq!(fleet.read("work/conf"), "served");
    assert!(!fleet.path("beyond").exists());
}

#[test]
fn a_fleet_journal_of_version_3_opens() {
    let (tree, jid) = (crate::fixture::Tree::new(), "20261231024807951169");
    let journal = include_str!("../../formats/journal-3-fleet.jsonl");
    tree.file(&format!("var/cache/salt/master/saltern/jobs/{jid}.jsonl"), journal);
    // There is no roster, so nobody is asked.
    let run = tree.saltern(&["jobs", "show", jid, "--out", "json"]).exits(0).says("cannot ask the hosts");
    assert_eq!(run.json()["hosts"], json!({"host1": "succeeded", "host3": "lost"}));
    assert_eq!(run.json()["return"]["host3"]["file_|-motd_|-/etc/motd_|-managed"]["result"], true);
    tree.saltern(&["jobs", "report", jid]).exits(0).says("did not come back within 3 s");
}

#[test]
fn an_orchestration_and_a_runner_read_the_mine_and_a_pillar_does_not() {
    let fleet = Fleet::new(2);
    fleet.config("mine_functions: {own: [mine_function: grains.get, id]}");
    fleet.file("pillar/top.sls", "base: {'host*': [all]}");
    fleet.file("pillar/all.sls", "peers: {{ salt['mine.get']('*', 'own') | length }}");
    fleet.file(
        "salt/main.sls",
        "{% set last = salt['saltutil.runner']('mine.get', tgt='host2', fun='own') %}
{{ salt['mine.get']('*', 'own').values() | join('+') }}:
  salt.function: [name: pillar.raw, tgt: {{ last.host2 }}, ssh: True]",
    );
    let run = fleet.saltern(&["run", "state.orch", "main", "--out", "json"]).exits(0);
    assert_eq!(orchestrated(&run, "host1+host2")["changes"]["ret"], json!({"host2": {"peers": 0}}));
    assert!(fleet.hosts.iter().all(|host| host.logins() == 1));
    let run = fleet.saltern(&["run", "mine.get", "host1", "own", "--out", "json"]).exits(0);
    assert_eq!(run.json(), json!({"host1": "host1"}));
}
