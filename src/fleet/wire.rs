//! What a controller and a host say to each other, whatever carries it.
//!
//! It travels as JSON between releases that may differ: add fields with a default, and change none. A host is not
//! trusted, so nothing that it says is a path on the controller, and the way that carries it bounds its size.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lang::error::Result;
use lang::json::Exact;
use lang::value::Map;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::job::event::{Event, Starter};
use crate::job::remote::{Item, Target};
use crate::job::{Args, Call, Kind};
use crate::supervise::Earlier;

pub const VERSION: u32 = 1;

/// The most bytes of files in one answer.
pub const PIECE: u64 = 4 << 20;

/// The most files in one question.
pub const MOST_WANTED: usize = 4096;

/// The most bytes of JSON that a controller takes from a host for one job.
pub const MOST_HEARD: u64 = 256 << 20;

/// A job for one host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assignment {
    pub jid: String,
    pub function: String,
    pub args: Exact,
    pub kwargs: Exact,
    /// Config keys, over the host's own. They may hold secrets, and are not stored.
    pub options: Exact,
    pub started_by: Option<Starter>,
    pub earlier: Option<Earlier>,
    /// Those that occur in the arguments.
    pub secrets: Vec<String>,
    /// A `no_log` state sent it.
    pub is_secret: bool,
    /// Tells the trees of different controllers apart, so that each has its own cache.
    pub tree: String,
    /// How the listings and custom modules are now. A host that has them so need not ask.
    pub current: Vec<(Item, Option<Stamp>)>,
    /// The controller has no fresh grains of this host.
    pub wants_grains: bool,
}

impl Assignment {
    pub fn call(&self) -> Call {
        let args = Args { positional: self.args.0.as_items().to_vec(), keywords: self.kwargs.map() };
        Call { kind: Kind::Execution, function: self.function.clone(), args }
    }
}

/// What a host tells of a job. It may start over with the job's first event at any time, as after a lost link.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Event(Box<Event>),
    /// The last. It has the value for the user who asked, unless the job is retold from what was stored.
    Returned(Option<Result<Exact>>),
}

impl From<Event> for Report {
    fn from(event: Event) -> Self {
        Self::Event(Box::new(event))
    }
}

impl Report {
    /// Whether it is part of the job's record, and so of a retelling. The rest is only for the eye.
    pub fn is_lasting(&self) -> bool {
        let Self::Event(event) = self else { return true };
        !matches!(
            **event,
            Event::Print { .. } | Event::Output { .. } | Event::Log { .. } | Event::Fired { .. }
        )
    }
}

/// What a host asks. Any of them may be asked twice.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Each with the digest of the host's copy. The answer is [`Answer::Files`].
    Files(Vec<(Item, Option<String>)>),
    /// More of a file that is too large for one answer.
    Piece {
        item: Item,
        digest: String,
        offset: u64,
    },
    Pillar {
        grains: Exact,
        saltenv: Option<String>,
        pillarenv: Option<String>,
        inline: Exact,
    },
    /// Nothing is asked: these are the host's grains.
    Grains(Exact),
    Mine {
        target: Target,
        name: String,
    },
    /// As [`Need::Share`](crate::job::remote::Need::Share).
    Share {
        entries: Exact,
        is_all: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Null for each that there is not.
    Files(Vec<Option<Offer>>),
    Piece(Bytes),
    /// With the secrets that went into it, for the host to mask.
    Pillar {
        pillar: Exact,
        secrets: Vec<String>,
    },
    Mine(Exact),
    Noted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// SHA-256, in hex.
    pub digest: String,
    pub size: u64,
    pub mode: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Offer {
    pub stamp: Stamp,
    /// Unless the host has it, or the answer has no room for it.
    pub content: Option<Bytes>,
}

/// In base64.
#[derive(Clone, Debug)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(input)?).map(Self).map_err(serde::de::Error::custom)
    }
}

/// The controller's config keys that say how a tree is rendered and run. No other leaves the controller, as any
/// might be a password.
const TRAVELLING: &str = "allow_undefined backup_mode default_top disabled_requisites enable_fqdns_grains \
    env_order extmod_blacklist extmod_whitelist failhard fileserver_ignoresymlinks global_state_conditions \
    hash_type isolate jinja_env jinja_lstrip_blocks jinja_sls_env jinja_trim_blocks keep_undo kill_grace \
    lock_saltenv max_command_output mock nodegroups parallel pillar_mask_output pillar_merge_lists \
    pillar_raise_on_missing pillar_source_merging_strategy pillarenv pillarenv_from_saltenv \
    render_max_memory render_timeout renderer rollback run_timeout saltenv state_auto_order state_limits \
    state_max_parallel state_sandbox state_timeout state_top state_top_saltenv stream test \
    top_file_merging_strategy undo_max_file_size undo_max_size workers";

pub fn travelling(options: &Map) -> Map {
    TRAVELLING
        .split(' ')
        .filter_map(|key| Some((key, options.get(key).filter(|it| !it.is_null())?)))
        .collect()
}
