//! What a run changed and what stood there before: a log beside the journal, and a store of old contents.
//!
//! A job and all its descendants append to one log, which so has the order of their changes.

mod change;
pub mod log;
pub mod seal;
pub mod store;

use std::ffi::OsString;

pub use change::{Change, Entry, Installed, Kind, Name, Reach, Record, Secrecy, Setting};
use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::job::journal;

/// The state run that undoes the job whose id it is given.
pub const FUNCTION: &str = "state.undo";

/// Where a job records its changes, and in whose name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trail {
    pub log: OsString,
    pub store: OsString,
    /// When the first job of the family began. Contents that were used since then make room for no others.
    pub since: f64,
    /// The job and those of its ancestors that have a journal, the oldest first.
    pub by: Vec<Origin>,
    /// A `no_log` state started it.
    pub is_secret: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    pub jid: String,
    /// Its place in the job's plan. A runner has none, and neither has a template.
    pub state: Option<usize>,
}

impl Trail {
    /// For a job with a journal. It joins the trail of its parent, if that has one.
    pub fn of_job(parent: Option<Self>, opts: &Opts, jid: &str) -> Self {
        let mut trail = parent.unwrap_or_else(|| Self {
            log: log::beside(&journal::path(opts, jid)).into(),
            store: store::folder(opts).into(),
            since: crate::job::event::now(),
            by: Vec::new(),
            is_secret: false,
        });
        trail.by.push(Origin { jid: jid.to_owned(), state: None });
        trail
    }

    /// For one state of the job `jid`. What a job without a journal does stays in the name of its ancestor's.
    pub fn at_state(mut self, jid: &str, state: Option<usize>) -> Self {
        if let Some(own) = self.by.last_mut().filter(|it| it.jid == jid) {
            own.state = state;
        }
        self
    }
}
