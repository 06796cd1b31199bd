//! The jobs that a host has taken or has to return, in `saltern/fleet` below the cache folder.
//!
//! `<jid>.taken` is there before a job begins, and until it has expired, so that it never begins again. Its sealed
//! outcome is `<jid>.result` until the broker has it, and then `<jid>.stored`.
//!
//! A job of the host's own schedule is an empty `<jid>.owed` while it runs. Its transcript is then `<time>.scheduled`,
//! by the time of its end, until the broker has it.

use std::fs;
use std::path::PathBuf;

use lang::error::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::fleet::nats::message::RESULTS_KEPT;
use crate::fleet::nats::papers;
use crate::fleet::nats::streams::SCHEDULED_JOBS;
use crate::job::event::now;
use crate::job::journal;
use crate::os::private;

#[derive(Serialize, Deserialize)]
pub struct Taken {
    expires: f64,
}

pub struct Ledger(PathBuf);

impl Ledger {
    pub fn new(opts: &Opts) -> Self {
        Self(opts.cachedir.join("saltern").join("fleet"))
    }

    fn path(&self, jid: &str, stage: &str) -> PathBuf {
        self.0.join(format!("{jid}.{stage}"))
    }

    fn make_folder(&self) -> Result<()> {
        private::folder(&self.0).with_context(|| format!("cannot make {}", self.0.display()))
    }

    pub fn take(&self, jid: &str, expires: f64) -> Result<()> {
        self.make_folder()?;
        papers::write_json(&self.path(jid, "taken"), "job", &Taken { expires })
    }

    /// For a job that has not begun, and never will unless it comes again.
    pub fn release(&self, jid: &str) {
        let _ = fs::remove_file(self.path(jid, "taken"));
    }

    /// A job counts as taken unless it is certain that it was not.
    pub fn has(&self, jid: &str) -> bool {
        self.path(jid, "taken").try_exists().unwrap_or(true)
    }

    pub fn keep(&self, jid: &str, outcome: &[u8]) -> Result<()> {
        papers::write(&self.path(jid, "result"), outcome)
    }

    pub fn outcome(&self, jid: &str) -> Option<Vec<u8>> {
        ["result", "stored"].iter().find_map(|stage| fs::read(self.path(jid, stage)).ok())
    }

    pub fn mark_stored(&self, jid: &str) {
        let _ = fs::rename(self.path(jid, "result"), self.path(jid, "stored"));
    }

    /// Those whose outcomes the broker lacks, oldest first.
    pub fn unstored(&self) -> Vec<String> {
        self.at_stage("result")
    }

    pub fn without_outcome(&self) -> Vec<String> {
        let mut all = self.at_stage("taken");
        all.retain(|jid| !["result", "stored"].iter().any(|stage| self.path(jid, stage).exists()));
        all
    }

    pub fn owe(&self, jid: &str) -> Result<()> {
        self.make_folder()?;
        papers::write(&self.path(jid, "owed"), b"")
    }

    pub fn owed(&self) -> Vec<String> {
        self.at_stage("owed")
    }

    pub fn waive(&self, jid: &str) {
        let _ = fs::remove_file(self.path(jid, "owed"));
    }

    /// In one step, so that a job is not owed as well. Those that the broker would drop at once make room.
    pub fn keep_scheduled(&self, jid: &str, sealed: &[u8]) -> Result<()> {
        self.make_folder()?;
        let (owed, kept) = (self.path(jid, "owed"), self.path(&journal::new_jid(), "scheduled"));
        papers::write(&owed, sealed)?;
        fs::rename(owed, &kept).with_context(|| format!("cannot write {}", kept.display()))?;
        let all = self.at_stage("scheduled");
        all.iter().rev().skip(SCHEDULED_JOBS).for_each(|name| self.forget_scheduled(name));
        Ok(())
    }

    /// With their names, in the order in which they ended.
    pub fn scheduled(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let read = |name: String| fs::read(self.path(&name, "scheduled")).ok().map(|sealed| (name, sealed));
        self.at_stage("scheduled").into_iter().filter_map(read)
    }

    pub fn forget_scheduled(&self, name: &str) {
        let _ = fs::remove_file(self.path(name, "scheduled"));
    }

    /// Forgets the jobs that have long expired and are stored.
    pub fn prune(&self) {
        for jid in self.at_stage("stored") {
            let [taken, stored] = ["taken", "stored"].map(|stage| self.path(&jid, stage));
            let age =
                stored.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            let has_expired = || match papers::read(&taken) {
                Ok(Some(Taken { expires })) => expires + RESULTS_KEPT.as_secs_f64() / 2.0 < now(),
                other => other.is_ok(),
            };
            if age.is_some_and(|age| age > RESULTS_KEPT) && has_expired() {
                let _ = [taken, stored].map(fs::remove_file);
            }
        }
    }

    fn at_stage(&self, stage: &str) -> Vec<String> {
        let names = self.0.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let jid = |name: std::ffi::OsString| {
            Some(name.to_str()?.strip_suffix(stage)?.strip_suffix('.')?.to_owned())
        };
        let mut all: Vec<String> = names.filter_map(jid).collect();
        all.sort();
        all
    }
}
