//! The seam between a controller and whatever reaches its hosts.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use lang::error::Result;
use lang::value::Map;

use super::run::Input;
use super::wire::{Answer, Assignment, Question, Report};
use super::{Errand, Fleet};
use crate::job::event::Failure;
use crate::job::remote::Shared;

/// No method that is given a [`Visit`], nor `cancel` or `settle`, may wait for the network: one thread calls them for
/// all hosts.
pub trait Way: Send + Sync {
    /// The ids of all.
    fn hosts(&self) -> Result<Vec<String>>;
    /// The members of a group that the way itself has, which `-N` means before any of `nodegroups`.
    fn group(&self, _name: &str) -> Option<Vec<String>> {
        None
    }
    /// How many may have a job at once.
    fn most_at_once(&self) -> Option<usize>;

    /// Whether a host will find someone to ask once this controller is gone.
    fn is_served(&self) -> bool {
        false
    }

    /// A job is about to go out.
    fn announce(&self, _: &Errand) {}
    /// Takes a job to a host, at most once. Every visit must end: with the last report, or other [`News`].
    fn start(&self, visit: Visit, assignment: Assignment);
    /// Asks a host about a job that an earlier controller started. Unless it `waits`, a job that still runs ends
    /// the visit with [`News::Pending`].
    fn follow(&self, visit: Visit, waits: bool);
    /// The arguments are those of [`Handle::stop`](crate::supervise::Handle::stop).
    fn cancel(&self, host: &str, jid: &str, reason: &str, at_once: bool);
    /// The results are in the controller's journal, so nothing else need keep them.
    fn settle(&self, host: &str, jid: &str);
    fn close(&self);

    /// Those last seen of each.
    fn grains(&self, hosts: &[String]) -> Result<Vec<Option<Map>>>;
    fn keep_grains(&self, host: &str, grains: Map) -> Result<()>;

    /// Whether the mine outlasts a run, so that it need not be gathered.
    fn has_lasting_mine(&self) -> bool;
    /// What each has shared under this name.
    fn shared(&self, hosts: &[String], name: &str) -> Result<Vec<Option<Shared>>>;
    /// Sets or removes entries. With `is_all`, the host's others go.
    fn share(&self, host: &str, entries: Vec<(String, Option<Shared>)>, is_all: bool) -> Result<()>;
}

/// What becomes of a job on its way.
pub enum News {
    Report(Report),
    Failed(Failure),
    /// The host has the job or will get it, and nobody is waiting for its end.
    Pending,
}

/// One job's business with one host. It is cheap to clone.
#[derive(Clone)]
pub struct Visit {
    pub host: Arc<str>,
    pub jid: Arc<str>,
    /// How long the host may take to answer, if the user has said.
    pub patience: Option<Duration>,
    /// As [`Pace::ttl`](crate::job::remote::Pace::ttl).
    pub ttl: Option<Duration>,
    /// As [`Errand::is_detached`].
    pub is_detached: bool,
    pub(super) fleet: Arc<Fleet>,
    pub(super) place: usize,
    pub(super) inputs: Sender<Input>,
}

impl Visit {
    /// What comes after the visit's end is dropped.
    pub fn tell(&self, news: News) {
        let _ = self.inputs.send(Input::News(self.place, news));
    }

    /// It may take long, and needs a thread with a job's stack.
    pub fn answer(&self, question: Question) -> Result<Answer> {
        self.fleet.answer(&self.host, &self.jid, question)
    }
}
