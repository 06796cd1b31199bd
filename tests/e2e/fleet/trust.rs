//! What the broker lets a host's credentials do, and what it gets to see.

use std::path::Path;
use std::sync::{Arc, Mutex};

use async_nats::{Client, ConnectError, ConnectErrorKind, ConnectOptions, Event};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Fleet, Host};
use crate::fixture::{Tree, wait_until};

/// A plain client of the test's own broker.
struct Login {
    runtime: Runtime,
    client: Client,
    objections: Arc<Mutex<Vec<String>>>,
}

impl Login {
    fn new(fleet: &Fleet, tree: &Tree, role: &str) -> Result<Self, ConnectError> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let objections = Arc::<Mutex<Vec<String>>>::default();
        let noted = objections.clone();
        let options = ConnectOptions::with_credentials(&tree.read(&format!("etc/fleet/{role}.creds")))
            .unwrap()
            .add_root_certificates(tree.path("etc/fleet/ca.pem"))
            .event_callback(move |event| {
                noted
                    .lock()
                    .unwrap()
                    .extend(matches!(event, Event::ServerError(_)).then(|| event.to_string()));
                async {}
            });
        let addresses: Vec<_> = fleet.sites.iter().map(|(address, _)| address.clone()).collect();
        runtime.block_on(options.connect(addresses)).map(|client| Self { runtime, client, objections })
    }

    #[track_caller]
    fn expect_objection(&self, text: &str) {
        wait_until(&format!("the broker objects to {text}"), || {
            self.runtime.block_on(async { tokio::time::sleep(std::time::Duration::from_millis(1)).await });
            self.objections.lock().unwrap().iter().any(|it| it.to_lowercase().contains(&text.to_lowercase()))
        });
    }
}

impl Fleet {
    pub fn ask_jetstream(&self, operation: &str) -> Value {
        let Login { runtime, client, .. } = &Login::new(self, &self.tree, "controller").unwrap();
        let reply = runtime.block_on(client.request(format!("$JS.API.{operation}"), "".into())).unwrap();
        serde_json::from_slice(&reply.payload).unwrap()
    }

    /// Hosts that have no credentials, and so never come.
    pub fn add_to_roll(&self, count: usize) {
        let Login { runtime, client, .. } = &Login::new(self, &self.tree, "controller").unwrap();
        for place in 0..count {
            runtime
                .block_on(client.request(format!("saltern.roll.host.h{place}={place}"), "".into()))
                .unwrap();
        }
    }

    pub fn stored_bytes(&self, stream: &str) -> u64 {
        self.ask_jetstream(&format!("STREAM.INFO.{stream}"))["state"]["bytes"].as_u64().unwrap()
    }

    /// Its place among the brokers.
    pub fn leader(&self, stream: &str) -> usize {
        let name = self.ask_jetstream(&format!("STREAM.INFO.{stream}"))["cluster"]["leader"].take();
        name.as_str().unwrap().strip_prefix("nats-server-").unwrap().parse::<usize>().unwrap() - 1
    }

    pub fn forget_deliveries(&self, host: &Host) {
        let consumer = address(host).rsplit('=').next().unwrap().to_owned();
        assert_eq!(self.ask_jetstream(&format!("CONSUMER.DELETE.SALTERN_JOBS.{consumer}"))["success"], true);
    }
}

fn address(host: &Host) -> String {
    let paper: Value = serde_json::from_str(&host.tree.read("etc/fleet/host.json")).unwrap();
    paper["address"].as_str().unwrap().to_owned()
}

#[test]
fn a_hosts_credentials_are_for_its_own_subjects() {
    let fleet = Fleet::new();
    let (own, other) = (fleet.enroll("own"), fleet.enroll("other"));
    let (login, own, other) =
        (Login::new(&fleet, &own.tree, "host").unwrap(), address(&own), address(&other));
    let Login { runtime, client, .. } = &login;
    for subject in [
        format!("saltern.down.{other}.order"),
        format!("saltern.up.{other}.return"),
        "_INBOX.>".into(),
        ">".into(),
    ] {
        let listener = runtime.block_on(client.subscribe(subject.clone())).unwrap();
        login.expect_objection(&format!("Permissions Violation for Subscription to \"{subject}\""));
        runtime.block_on(async { drop(listener) });
    }
    for subject in [
        format!("saltern.up.{other}.grains"),
        format!("saltern.down.{other}.order"),
        format!("saltern.down.{own}.order"),
        format!("saltern.job.{own}.1.0"),
        "saltern.roll.host.new=0".into(),
        "$JS.API.STREAM.INFO.SALTERN_JOBS".into(),
    ] {
        runtime.block_on(client.publish(subject.clone(), "".into())).unwrap();
        login.expect_objection(&format!("Permissions Violation for Publish to \"{subject}\""));
    }

    // What it stores is acknowledged only by the receipt, and takes only so much room.
    runtime.block_on(async {
        let mut heard = client.subscribe(format!("saltern.down.{own}.>")).await.unwrap();
        for _ in 0..100 {
            let (subject, reply) = (format!("saltern.up.{own}.return"), format!("saltern.down.{own}.reply"));
            client.publish_with_reply(subject, reply, "x".into()).await.unwrap();
            assert_eq!(*heard.next().await.unwrap().subject, format!("saltern.down.{own}.stored"));
        }
    });
    assert_eq!(fleet.ask_jetstream("STREAM.INFO.SALTERN_RETURNS")["state"]["messages"], 64);
}

#[test]
fn a_host_obeys_only_what_is_sealed_for_it() {
    let fleet = Fleet::new();
    let host = fleet.join("a");
    let mut paper: Value = serde_json::from_str(&fleet.tree.read("etc/fleet/controller.json")).unwrap();
    paper["secret"] = format!("{}=", "A".repeat(43)).into();
    fleet.tree.file("etc/fleet/controller.json", &paper.to_string());
    fleet.salt(&["-t", "0.2", "a", "file.touch", "@ROOT@/work/touched"]).exits(1);
    host.daemon
        .as_ref()
        .unwrap()
        .wait_to_say("an order is ignored: the message is not sealed with the right key");
    assert!(!fleet.tree.path("work/touched").exists());
}

#[test]
fn a_revoked_host_stays_out() {
    let mut fleet = Fleet::new();
    let (gone, _kept) = (fleet.join("gone"), fleet.join("kept"));
    fleet.tree.saltern(&["fleet", "revoke", "gone"]).exits(0);
    gone.daemon.as_ref().unwrap().wait_to_say("the connection to the broker is lost");
    for _ in 0..2 {
        let refusal = Login::new(&fleet, &gone.tree, "host").err().unwrap();
        assert_eq!(refusal.kind(), ConnectErrorKind::AuthorizationViolation);
        assert_eq!(fleet.salt(&["*", "test.ping"]).exits(0).json(), json!({"kept": true}));
        fleet.brokers[0] = None;
        fleet.start_broker(0);
    }
    let _anew = fleet.join("gone");
    assert!(Login::new(&fleet, &gone.tree, "host").is_err());
}

fn files_with(folder: &Path, text: &str) -> Vec<std::path::PathBuf> {
    let all = glob::glob(&format!("{}/**/*", folder.display())).unwrap().flatten();
    all.filter(|path| std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)))
        .collect()
}

#[test]
fn the_pillar_is_stored_neither_on_the_broker_nor_on_a_host() {
    let fleet = Fleet::new();
    fleet.tree.file("pillar/top.sls", "base: {a: [own]}").file("pillar/own.sls", "word: brine-of-the-tree");
    let (mut host, _other, _server) = (fleet.enroll("a"), fleet.join("b"), fleet.serve());
    let jid = fleet.send_off(&["--ttl", "1h", "*", "pillar.items", "pillar={more: brine-of-the-call}"]);
    assert!(fleet.stored_bytes("SALTERN_JOBS") > 0);
    host.start();
    host.wait_to_deliver(&jid);
    host.stop();
    let returned = fleet.outcome(&jid)["return"].take();
    assert!(returned["a"].get("word").is_some() && returned["b"].get("word").is_none(), "{returned}");
    assert!(!files_with(&fleet.tree.path("etc/fleet/store"), "saltern.up.").is_empty());
    for folder in [&fleet.tree.path("etc/fleet/store"), host.tree.root()] {
        assert_eq!(files_with(folder, "brine-of-the"), [] as [&Path; 0]);
    }
}
