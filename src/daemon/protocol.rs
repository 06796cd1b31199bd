//! What clients and the daemon say to each other: one request on each connection, then its replies.
//!
//! Each is a JSON object in a frame. Add fields with a default, and change none. `status`, `reload` and
//! `stop` are honoured whatever their version, so that any saltern can stop any daemon.

use std::collections::BTreeMap;
use std::time::Duration;

use lang::error::{Error, ErrorKind};
use lang::json::{Exact, Plain};
use lang::value::Map;
use serde::{Deserialize, Serialize};

use super::pause::Pause;
use crate::config::Opts;
use crate::job::event::{Arguments, Event, Header, Starter};
use crate::job::protocol::Caller;
use crate::job::{Call, Kind, Returned, journal};

pub const VERSION: u32 = 1;

pub const MAX_REQUEST: usize = 16 << 20;

/// The bytes that give a frame's length.
pub const LENGTH: usize = size_of::<u32>();

/// About the longest silence towards a client that asked for heartbeats.
pub const HEARTBEAT: Duration = Duration::from_secs(3);

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub protocol: u32,
    /// Asks for `Alive` at once, and then among the other replies.
    #[serde(default)]
    pub heartbeat: bool,
    /// In bytes, if not `saltern_ipc::MAX_FRAME`.
    #[serde(default)]
    pub largest_reply: Option<u32>,
    #[serde(flatten)]
    pub request: Request,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// `Accepted`, and then as for `Follow` if the client waits.
    Submit {
        job: Box<Submission>,
        wait: bool,
        progress: bool,
    },
    /// Any number of `Event`s, and `Done`; or `Unknown` for a job that is neither queued nor running.
    Follow {
        jid: String,
        progress: bool,
    },
    /// As `Follow`. `reason` continues "the run ...".
    Cancel {
        jid: String,
        reason: String,
        at_once: bool,
    },
    /// `Ok`, and then `Tagged` for ever.
    Events,
    Status,
    Reload,
    /// `Ok`. The connection closes when the daemon has ended.
    Stop,
    /// `Ok`, as for the three below, once it is done.
    Pause(Pause),
    Resume,
    /// Reads the config's schedule, and begins to render the pillar's. Workers send this and the next; see
    /// [`crate::tools::schedule::daemon`].
    RefreshSchedule,
    RunScheduled {
        entry: String,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "reply", rename_all = "snake_case")]
pub enum Reply {
    Ok,
    Alive,
    Refused { reason: String },
    Unknown,
    Accepted { jid: String },
    Event { jid: String, data: Event },
    Done(Done),
    Tagged { tag: String, data: Plain },
    Status { status: Plain },
}

/// A job as its client asked for it. The queue stores it too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub function: String,
    pub runner: bool,
    pub arguments: Arguments,
    pub environment: BTreeMap<String, String>,
    pub cwd: String,
    pub umask: u32,
}

impl Submission {
    pub fn new(call: &Call, flags: Map, caller: &Caller) -> Self {
        let text = |raw: &std::ffi::OsString| raw.to_string_lossy().into_owned();
        Self {
            function: call.function.clone(),
            runner: call.kind == Kind::Runner,
            arguments: Arguments::new(call, flags, None),
            environment: caller.environment.iter().map(|(name, value)| (text(name), text(value))).collect(),
            cwd: text(&caller.cwd),
            umask: caller.umask,
        }
    }

    pub fn call(&self) -> Call {
        self.arguments.call(&self.function, self.runner)
    }

    /// For a job that a client submitted, and that has no journal.
    pub fn header(&self, jid: &str, opts: &Opts) -> Header {
        let started_by = Some(Starter::client(&self.environment));
        Header { started_by, ..journal::header(jid, &self.call(), opts) }
    }

    pub fn caller(&self) -> Caller {
        let environment = self.environment.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Caller { environment, cwd: (&self.cwd).into(), umask: self.umask }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Done {
    pub jid: String,
    pub function: String,
    pub runner: bool,
    pub retcode: i32,
    pub value: Exact,
    pub error: Option<String>,
    /// The error is that there is no such function.
    pub unavailable: bool,
}

impl Done {
    pub fn new(job: &Submission, Returned { jid, value, retcode }: Returned) -> Self {
        let (error, unavailable) = value
            .as_ref()
            .err()
            .map(|error| (Some(error.to_string()), error.kind == ErrorKind::Unavailable))
            .unwrap_or_default();
        Self {
            jid,
            function: job.function.clone(),
            runner: job.runner,
            retcode,
            value: Exact(value.unwrap_or_default()),
            error,
            unavailable,
        }
    }

    pub fn into_returned(self) -> Returned {
        let as_error = if self.unavailable { Error::unavailable } else { Error::new };
        Returned {
            jid: self.jid,
            value: self.error.map_or(Ok(self.value.0), |error: String| Err(as_error(error))),
            retcode: self.retcode,
        }
    }
}
