//! One accepted job.

use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use crate::daemon::fleet::Commission;
use crate::daemon::protocol::{Reply, Submission};
use crate::daemon::subscribers::Subscribers;
use crate::job::Returned;
use crate::modules::built_in::runs_states;
use crate::supervise::{Handle, Inbox, Secrets, Upkeep};
use crate::tools::schedule::Publicity;

/// Why a job was accepted, which decides what is kept of it.
#[derive(Clone)]
pub enum Origin {
    Waiting,
    Async,
    /// It is due again after a restart, so it is not stored.
    Scheduled {
        entry: String,
        publicity: Publicity,
        /// For an entry of the pillar: those that came up when it was rendered.
        pillar_secrets: Option<Arc<Secrets>>,
    },
    /// Not stored either.
    Watch {
        upkeep: Upkeep,
        done: Sender<Returned>,
    },
    /// A controller's. The fleet keeps its own record of it.
    Fleet(Arc<Commission>),
}

impl Origin {
    /// The arguments of such a job are pillar values, and so may be secrets.
    pub fn is_pillar(&self) -> bool {
        matches!(self, Self::Scheduled { pillar_secrets: Some(_), .. })
    }
}

pub struct Job {
    pub jid: String,
    pub submission: Submission,
    pub origin: Origin,
    pub takes_turns: bool,
    pub is_stored: bool,
    pub has_begun: AtomicBool,
    pub handle: Handle,
    /// Until its thread takes it.
    pub inbox: Mutex<Option<Inbox>>,
    pub subscribers: Subscribers,
}

impl Job {
    pub fn new(jid: String, submission: Submission, origin: Origin) -> Arc<Self> {
        let (call, (handle, inbox)) = (submission.call(), Handle::new());
        let is_state_run = runs_states(call.kind, &call.function);
        let is_stored = matches!((&origin, is_state_run), (Origin::Async, _) | (Origin::Waiting, true));
        let takes_turns = is_state_run && !call.args.keywords.flag("concurrent");
        Arc::new(Self {
            jid,
            submission,
            origin,
            takes_turns,
            is_stored,
            has_begun: false.into(),
            handle,
            inbox: Some(inbox).into(),
            subscribers: Subscribers::default(),
        })
    }

    /// The last reply if the daemon stops before the job has begun.
    pub fn deferred(&self) -> Reply {
        let fate = if self.is_stored { "stays queued, and runs when it starts again" } else { "has not run" };
        Reply::Refused { reason: format!("the daemon is stopping; job {} {fate}", self.jid) }
    }
}
