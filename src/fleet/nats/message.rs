//! What the broker carries, around the messages of [`wire`](crate::fleet::wire). They pass between releases that may
//! differ, and some are stored: add fields with a default, and change none.

use std::time::Duration;

use lang::error::Result;
use lang::json::Plain;
use serde::{Deserialize, Serialize};

use super::seal::Key;
use crate::fleet::wire::{Answer, Assignment, Bytes, Offer, Question, Report};
use crate::job::remote::Item;

/// The longest that a job may wait for a host.
pub const LONGEST_TTL: Duration = Duration::from_secs(30 * 86400);

/// How long the broker and a host keep results.
pub const RESULTS_KEPT: Duration = Duration::from_secs(7 * 86400);

/// How often a controller says that it is still working on a question.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// What each message is sealed for.
pub mod purpose {
    pub const ORDER: &str = "order";
    pub const TIDINGS: &str = "tidings";
    pub const OUTCOME: &str = "outcome";
    pub const QUERY: &str = "query";
    pub const HELLO: &str = "hello";
    pub const GRAINS: &str = "grains";
    pub const MINE: &str = "mine";
    pub const SCHEDULED: &str = "scheduled";
    pub const EVENT: &str = "event";
}

/// All that a controller wants of a host about one job. It may come any number of times. With no more than a `jid`,
/// it asks how the job stands, and with no `jid` whether the host is there.
#[derive(Default, Serialize, Deserialize)]
pub struct Order {
    pub jid: String,
    /// Whom to tell. An order that has waited has nobody.
    pub session: Option<String>,
    /// That controller waits for the job's end, and answers its questions meanwhile.
    pub stays: bool,
    /// How many of the job's lasting reports it has.
    pub heard: usize,
    pub job: Option<Box<Job>>,
    /// The arguments of [`Handle::stop`](crate::supervise::Handle::stop).
    pub stop: Option<(String, bool)>,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub assignment: Assignment,
    /// In seconds since 1970. It does not begin later, so a host need not remember it for ever.
    pub expires: f64,
    pub results_key: Key,
    /// Its tree is named on its command line, so no other controller can answer for it.
    pub has_own_tree: bool,
    /// What every job needs of the tree, for one that finds no controller to ask.
    pub provisions: Vec<(Item, Option<Offer>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Tidings {
    pub jid: String,
    pub standing: Standing,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The host has the job. `from` is the number of lasting reports before these.
    Taken {
        from: usize,
        lasting: Vec<Report>,
        passing: Vec<Report>,
    },
    /// A sealed [`Outcome`].
    Ended(Bytes),
    Unknown,
    /// The answer to an order without a job's id.
    Here(Hello),
}

/// All that lasts of a job. It is sealed with the job's key, or with the host's if the host no longer has that.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub jid: String,
    pub reports: Vec<Report>,
    /// Why the reports have no end.
    pub failure: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
}

#[derive(Serialize, Deserialize)]
pub struct Query {
    pub jid: String,
    /// The last token of the subject for the replies. They are sealed for that subject.
    pub token: String,
    pub question: Question,
    /// A piece of a file is not to come from JetStream.
    pub is_direct: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Wait,
    Answer(Result<Answer>),
    /// The piece comes from JetStream, in so many parts. Each is sealed for its own subject.
    Stored {
        key: Key,
        parts: usize,
    },
}

/// What `saltern events` hears of.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    /// Only a controller says this.
    Sent {
        jid: String,
        function: String,
        target: String,
        hosts: Vec<String>,
        user: String,
    },
    Returned {
        jid: String,
        function: String,
        value: Plain,
        retcode: i32,
    },
    Fired {
        tag: String,
        data: Plain,
    },
}
