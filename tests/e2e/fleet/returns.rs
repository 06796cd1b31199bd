//! What the broker keeps of the jobs that hosts run by their schedules.

use serde_json::{Value, json};

use super::{Fleet, Host, results};
use crate::background::gate;
use crate::fixture::{Run, wait_until};

impl Fleet {
    fn returns(&self, args: &[&str]) -> Run {
        self.tree.saltern(&[&["fleet", "returns"], args].concat())
    }

    /// Waits until the broker has so many of a host's jobs.
    fn wait_for_returns(&self, id: &str, count: usize) -> Vec<Value> {
        let listed = || self.returns(&[id, "--out", "json"]).exits(0).json()[id].as_array().unwrap().clone();
        wait_until("the jobs are returned", || listed().len() == count);
        listed()
    }

    fn join_with_schedule(&self, id: &str, schedule: &str) -> Host {
        let mut host = self.enroll(id);
        host.tree.config(&format!("schedule: {}", self.tree.expand(schedule)));
        host.start();
        self.wait_for(id);
        host
    }
}

impl Host {
    fn unreturned(&self) -> usize {
        let pattern = self.tree.expand("@ROOT@/var/cache/salt/minion/saltern/fleet/*.scheduled");
        glob::glob(&pattern).unwrap().count()
    }
}

#[test]
fn a_scheduled_run_outlasts_the_broker_and_then_its_host() {
    let mut fleet = Fleet::new();
    let sls = format!("wait: {{cmd.run: [name: '{}']}}\nlast: test.fail_without_changes", gate("wait"));
    fleet.tree.file("salt/main.sls", &sls);
    let _server = fleet.serve();
    let mut host = fleet.join_with_schedule(
        "a",
        "{nightly: {function: state.apply, args: [main], once: '2999-01-01T00:00:00'}}",
    );
    fleet.salt(&["a", "schedule.run_job", "nightly"]).exits(0);
    fleet.tree.wait_at_gate("wait");
    fleet.brokers[0] = None;
    fleet.tree.open_gates();
    wait_until("the results wait on the host", || host.unreturned() == 1);
    host.stop();
    host.start();
    fleet.start_broker(0);
    wait_until("they have left it", || host.unreturned() == 0);
    host.stop();

    let job = fleet.wait_for_returns("a", 1).remove(0);
    assert_eq!((&job["status"], &job["args"]), (&json!("failed"), &json!(["main"])));
    assert_eq!(job["started_by"], json!({"kind": "schedule", "name": "nightly"}));
    let jid = job["jid"].as_str().unwrap();
    for wanted in [jid, "last"] {
        let shown = fleet.returns(&["*", wanted, "--out", "json"]).exits(0).json();
        assert_eq!(results(&shown["a"]["return"]), json!({"wait": true, "last": false}));
    }
    fleet.returns(&["*"]).exits(0).says(&format!("a     {jid}  failed"));
    fleet.returns(&["a", jid]).exits(0).says("Failed:    1");
    fleet.returns(&["a", "20200101000000000000"]).exits(1).says("no such scheduled job of a");
    fleet.returns(&["b"]).exits(1).says("means no host");
}

#[test]
fn an_entry_says_whether_its_jobs_are_returned() {
    let fleet = Fleet::new();
    let entry = |name: &str, function: &str, more: &str| {
        format!("{name}: {{function: {function}, once: '2999-01-01T00:00:00', {more}}}")
    };
    let entries = [
        entry("silent", "test.echo", "args: [silent], return_job: False"),
        entry("passing", "test.echo", "args: [passing], return_job: nocache"),
        entry("failing", "test.retcode", ""),
        entry("kept", "test.echo", "args: [brine-of-the-job]"),
    ];
    let (_server, _other) = (fleet.serve(), fleet.enroll("b"));
    let host = fleet.join_with_schedule("a", &format!("{{{}}}", entries.join(", ")));
    let events = fleet.tree.start(&["events", "-l", "info"]);
    events.wait_to_say("listening");
    for name in ["silent", "passing", "failing", "kept"] {
        host.tree.call(&["schedule.run_job", name]).exits(0);
        wait_until("the job has ended", || {
            let jobs = host.tree.saltern(&["jobs", "list", "--out", "json"]).exits(0).json();
            jobs.as_array()
                .unwrap()
                .iter()
                .any(|job| job["started_by"]["name"] == name && job["retcode"].is_number())
        });
    }
    fleet.wait_for_returns("a", 2);
    let names = |flags: &[&str]| {
        let listed = fleet
            .returns(&[&["-L", "a,b", "--out", "json"], flags].concat())
            .exits(0)
            .says("no scheduled job of b")
            .json();
        assert_eq!(listed["b"], json!([]));
        listed["a"].as_array().unwrap().iter().map(|job| job["started_by"]["name"].clone()).collect::<Value>()
    };
    assert_eq!(names(&[]), json!(["failing", "kept"]));
    assert_eq!(names(&["--last", "1"]), json!(["kept"]));
    assert_eq!(names(&["--failed"]), json!(["failing"]));
    assert_eq!(names(&["--last", "1", "--failed"]), json!([]));
    fleet.returns(&["*", "last"]).exits(0).says("brine-of-the-job").says("no such scheduled job of b");
    events.wait_to_say("brine-of-the-job");
    assert!(events.output()[0].contains("passing") && !events.output()[0].contains("silent"));
}

#[test]
fn a_fleet_from_before_their_stream_gets_it() {
    let fleet = Fleet::new();
    let mut host = fleet.enroll("a");
    assert_eq!(fleet.ask_jetstream("STREAM.DELETE.SALTERN_SCHEDULED")["success"], true);
    host.tree.config("file_client: local\nschedule: {hourly: {function: test.ping, hours: 1}}");
    host.start();
    wait_until("the results wait on the host", || host.unreturned() == 1);
    fleet.wait_for("a");
    host.wait_to_deliver(&fleet.send_off(&["a", "test.true"]));
    let _server = fleet.serve();
    host.stop();
    host.start();
    wait_until("they have left it", || host.unreturned() == 0);
    assert!(fleet.stored_bytes("SALTERN_SCHEDULED") > 0);
}

#[test]
fn jobs_are_returned_in_the_order_of_their_ends_and_after_their_daemons_death() {
    let mut fleet = Fleet::new();
    let (mut host, never) = (fleet.enroll("a"), "once: '2999-01-01T00:00:00'");
    let sls = format!("first: test.nop\nwait: {{cmd.run: [name: '{}']}}", gate("wait"));
    host.tree.file("salt/main.sls", &sls).config(&format!(
        "file_client: local\nfile_roots: {{base: [@ROOT@/salt]}}
schedule: {{long: {{function: state.apply, args: [main], {never}}}, short: {{function: test.ping, {never}}}}}"
    ));
    fleet.brokers[0] = None;
    host.start();
    host.tree.call(&["schedule.run_job", "long"]).exits(0);
    host.tree.wait_at_gate("wait");
    host.tree.call(&["schedule.run_job", "short"]).exits(0);
    wait_until("the later job has ended", || host.unreturned() == 1);
    host.daemon.take().unwrap().kill();
    host.start();
    fleet.start_broker(0);
    let statuses: Value = fleet.wait_for_returns("a", 2).iter().map(|job| job["status"].clone()).collect();
    assert_eq!(statuses, json!(["succeeded", "interrupted"]));
    let shown = fleet.returns(&["a", "last", "--failed", "--out", "json"]).exits(0).json();
    assert_eq!(results(&shown["a"]["return"]), json!({"first": true, "wait": false}));
}
