//! `saltern ssh`, against real sshds on loopback. The hosts share this machine's files, so `@ROOT@/work` is theirs too.

mod calls;
mod faults;
mod jobs;
mod logins;
mod rollouts;
mod rosters;
mod served;
mod sshd;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
pub use sshd::Sshd;

use crate::fixture::{Run, Tree, skip};

/// A controller's tree, with the hosts of its roster.
pub struct Fleet {
    pub hosts: Vec<Host>,
    tree: Tree,
    thin_dirs: tempfile::TempDir,
}

pub struct Host {
    pub id: String,
    pub sshd: Sshd,
    /// Where saltern and all that it stores on the host lie.
    pub thin_dir: PathBuf,
    entry: Value,
}

impl Host {
    pub fn logins(&self) -> usize {
        self.sshd.count("Accepted publickey") + self.sshd.count("Accepted password")
    }
}

impl std::ops::Deref for Fleet {
    type Target = Tree;

    fn deref(&self) -> &Tree {
        &self.tree
    }
}

impl Fleet {
    /// `host1`, `host2` and so on, which have the binary already.
    pub fn new(count: usize) -> Self {
        if !sshd::can_run() {
            skip("needs sshd, root and mount namespaces");
        }
        let mut fleet = Self { hosts: Vec::new(), tree: Tree::new(), thin_dirs: sshd::scratch() };
        fleet.config("enable_fqdns_grains: False\n");
        sshd::use_common_cache(fleet.root());
        (0..count).for_each(|_| fleet.add("", ""));
        fleet
    }

    /// One more, with the arguments of [`Sshd::start`].
    pub fn add(&mut self, config: &str, prelude: &str) {
        let id = format!("host{}", self.hosts.len() + 1);
        let thin_dir = self.thin_dirs.path().join(&id);
        sshd::deploy(&thin_dir);
        let sshd = Sshd::start(&self.path("hosts").join(&id), &self.expand(config), &self.expand(prelude));
        self.hosts.push(Host { entry: sshd.entry(&thin_dir), id, sshd, thin_dir });
        self.set(self.hosts.len() - 1, json!({}));
    }

    /// Sets fields of the roster's entry for `hosts[place]`. A null removes one.
    pub fn set(&mut self, place: usize, fields: Value) {
        let entry = self.hosts[place].entry.as_object_mut().unwrap();
        entry.extend(fields.as_object().unwrap().clone());
        entry.retain(|_, value| !value.is_null());
        let roster: String = self.hosts.iter().map(|host| format!("{}: {}\n", host.id, host.entry)).collect();
        self.file("etc/roster", &roster);
    }

    /// `saltern ssh --out json --static ARGS`. Any other command is [`Tree::saltern`].
    pub fn ssh(&self, args: &[&str]) -> Run {
        self.ssh_command(args).output().unwrap().into()
    }

    pub fn ssh_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(&[&["ssh", "--out", "json", "--static"], args].concat());
        command.env("HOME", self.root()).env_remove("SSH_AUTH_SOCK");
        command
    }
}

/// The report of the state with this id, in what [`Fleet::ssh`] has printed.
#[track_caller]
pub fn state(run: &Run, host: &str, id: &str) -> Value {
    let states = run.json()[host].take();
    let found = states.as_object().and_then(|states| states.values().find(|state| state["__id__"] == id));
    found.unwrap_or_else(|| panic!("no state {id} on {host} in:\n{}\n{}", run.stdout, run.stderr)).clone()
}
