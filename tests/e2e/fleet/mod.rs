//! A fleet of real daemons on a real `nats-server`.

mod calls;
mod faults;
mod returns;
mod serving;
mod trust;

use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicU8, Ordering};

use serde_json::Value;

use crate::background::Background;
use crate::fixture::{Run, Tree, skip, wait_until};

/// A controller, whose tree is the fleet's, with its brokers.
pub struct Fleet {
    pub tree: Tree,
    /// Where each broker listens, and its config.
    sites: Vec<(String, String)>,
    pub brokers: Vec<Option<Background>>,
}

pub struct Host {
    pub tree: Tree,
    pub daemon: Option<Background>,
}

/// An address of the loopback network that no other test has, so that a broker finds its port free again.
fn own_address() -> String {
    static COUNT: AtomicU8 = AtomicU8::new(1);
    let [.., high, low] = std::process::id().to_be_bytes();
    format!("127.{}.{low}.{}", high | 0x80, COUNT.fetch_add(1, Ordering::Relaxed))
}

/// `NATS_SERVER` may name another release's.
fn nats_server() -> Command {
    let named = std::env::var("NATS_SERVER").ok();
    let runs = |program: &&str| Command::new(program).arg("--version").output().is_ok();
    let found = named.as_deref().into_iter().chain(["nats-server", "/usr/sbin/nats-server"]).find(runs);
    Command::new(found.unwrap_or_else(|| skip("there is no nats-server")))
}

impl Fleet {
    pub fn new() -> Self {
        Self::of_brokers(1)
    }

    pub fn of_brokers(count: usize) -> Self {
        let (tree, addresses) = (Tree::new(), Vec::from_iter((0..count).map(|_| own_address() + ":4222")));
        // A busy machine is no absent host.
        tree.config("timeout: 60\nfleet_reconnect_max: 0.2\nenable_fqdns_grains: false");
        let flags = addresses.iter().flat_map(|address| ["--listen", address]);
        let told =
            tree.saltern(&["fleet", "init"].into_iter().chain(flags).collect::<Vec<_>>()).exits(0).stdout;
        let configs = told.lines().map(|line| line.strip_prefix("nats-server -c ").unwrap().to_owned());
        let sites = addresses.into_iter().zip(configs).collect();
        let mut fleet = Self { tree, sites, brokers: (0..count).map(|_| None).collect() };
        (0..count).for_each(|place| fleet.start_broker(place));
        fleet
    }

    pub fn start_broker(&mut self, place: usize) {
        let ((address, config), mut command) = (&self.sites[place], nats_server());
        command.args(["-c", config]);
        let broker = self.brokers[place].insert(Background::start(command));
        wait_until("the broker listens", || {
            assert!(broker.child.try_wait().unwrap().is_none(), "{:?}", broker.output());
            TcpStream::connect(address).is_ok()
        });
    }

    /// Its daemon is not started.
    pub fn enroll(&self, id: &str) -> Host {
        let tree = Tree::new();
        tree.file("etc/minion", "root_dir: @ROOT@\nfleet_reconnect_max: 0.2\nenable_fqdns_grains: false\n");
        self.tree.saltern(&["fleet", "enroll", id, &tree.expand("@ROOT@/etc")]).exits(0);
        Host { tree, daemon: None }
    }

    pub fn join(&self, id: &str) -> Host {
        let mut host = self.enroll(id);
        host.start();
        self.wait_for(id);
        host
    }

    pub fn hosts(&self) -> Value {
        self.tree.saltern(&["fleet", "hosts", "--out", "json"]).exits(0).json()
    }

    pub fn wait_for(&self, id: &str) {
        wait_until(&format!("{id} is connected"), || self.hosts()[id]["connected"] == true);
    }

    pub fn serve(&self) -> Background {
        let server = self.tree.start(&["fleet", "serve", "-l", "info"]);
        server.wait_to_say("serving the fleet");
        server
    }

    /// With one JSON document for all hosts.
    pub fn start(&self, args: &[&str]) -> Background {
        self.tree.start(&[&["fleet", "call", "--static", "--out", "json"], args].concat())
    }

    pub fn salt(&self, args: &[&str]) -> Run {
        self.start(args).finish()
    }

    /// Returns the job's id.
    pub fn send_off(&self, args: &[&str]) -> String {
        let said = self.salt(&[&["--async"], args].concat()).exits(0).stdout;
        said.strip_prefix("Executed command with job ID: ").unwrap().trim_end().to_owned()
    }

    /// Waits until the job has ended everywhere, and returns what `jobs show` has.
    pub fn outcome(&self, jid: &str) -> Value {
        let is_open = |status: &Value| status == "running" || status == "lost";
        wait_until("the job has ended", || {
            !self.tree.job(jid)["hosts"].as_object().unwrap().values().any(is_open)
        });
        self.tree.job(jid)
    }
}

impl Host {
    pub fn start(&mut self) {
        self.daemon = Some(self.tree.start_daemon(&[]));
    }

    pub fn stop(&mut self) {
        self.tree.saltern(&["daemon", "stop"]).exits(0);
        self.daemon.take().unwrap().finish().exits(0);
    }

    /// Waits until the broker has a job's results.
    pub fn wait_to_deliver(&self, jid: &str) {
        let path = self.tree.path(&format!("var/cache/salt/minion/saltern/fleet/{jid}.stored"));
        wait_until("the results are delivered", || path.exists());
    }
}

/// The result of each state of a run, by its id.
fn results(reports: &Value) -> Value {
    let reports = reports.as_object().unwrap_or_else(|| panic!("no reports: {reports}"));
    reports.values().map(|report| (report["__id__"].as_str().unwrap(), report["result"].clone())).collect()
}
