//! The plain data that passes between the supervisor and a worker.

use std::ffi::OsString;
use std::ops::Range;

use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::grains::Grains;
use crate::job::notes::Source;
use crate::job::pillar;
use crate::job::plan::Plan;
use crate::job::remote::{Chore, Need};
use crate::job::undo::Trail;
use crate::job::{Call, Effect, Environment, Opaque, Packed, Returned, StateResult};
use crate::os::stamp::Stamp;

/// What a worker builds its session from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Context {
    pub jid: String,
    pub opts: Opts,
    pub caller: Caller,
    /// Missing until a worker has compiled the run.
    pub compiled: Option<Compiled>,
    /// The supervisor gives one to each job whose changes are recorded.
    pub trail: Option<Trail>,
}

/// What a job inherits from whoever asked for it, even through a daemon.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    pub environment: Environment,
    pub cwd: OsString,
    pub umask: u32,
}

impl Caller {
    pub fn this_process() -> Self {
        let cwd = std::env::current_dir().unwrap_or_else(|_| "/".into());
        Self {
            environment: std::env::vars_os().collect(),
            cwd: cwd.into(),
            umask: crate::os::process::umask(),
        }
    }
}

/// What the compiling worker found out, so that no other has to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiled {
    pub grains: Grains,
    /// The part of the pillar that came with the call, to lay over a reloaded one.
    pub inline_pillar: Map,
    /// What the loader knows of the custom modules.
    pub index: Opaque,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// Does nothing, to see whether a worker can be had. It ends as a state that has succeeded.
    Trial,
    Call(Call),
    State(Attempt),
    Chore(Chore),
    /// Asks what the sources of a watched plan are now.
    Survey(Vec<Source>),
}

/// One try at one state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// Its place in the plan.
    pub state: usize,
    pub low: Packed<Map>,
    /// Run in test mode, whatever the run's own mode.
    pub probe: bool,
    /// A state that it watches has changed.
    pub set_off: bool,
    /// It is to say what it manages.
    pub is_watched: bool,
    /// How many effects the run has had. The worker asks for those that it lacks.
    pub effects: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    Returned(Box<Returned>),
    /// The call was a state run, which the supervisor is to carry out in this context.
    Planned(Box<Plan>, Box<Context>),
    State(StateResult, Vec<Effect>),
    Surveyed(Vec<Stamp>),
}

/// What a running job asks of the supervisor. Each names the type of its answer.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// `Vec<Effect>`.
    Effects(Range<usize>),
    Run(Inquiry),
    /// `Vec<(Returned, Vec<Effect>)>`, once all have ended.
    Children(Box<Context>, Vec<Call>),
    /// `Result<Value>`.
    Outside(Need),
    /// [`LockAnswer`]: at once, or with `wait` when the lock is free.
    Acquire {
        name: String,
        wait: bool,
    },
    /// `Option<String>`: one that is in use, if none is granted.
    AcquireMany(Vec<String>),
    /// `bool`: whether the job has an event bus.
    Fire(String, Map),
    /// `()`, as are the rest. Waiting for it keeps a job from outrunning the terminal.
    Release(String, Option<Value>),
    ReleaseMany(Vec<String>),
    Print(String),
    Stream(Vec<u8>),
    /// Texts to mask from now on, in this job and in all others of its run.
    Secrets(Vec<String>),
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum LockAnswer {
    /// With the value that its last holder left.
    Granted(Value),
    Busy,
    /// The lock's holder is waiting, in the end, for this one of the asker's.
    Deadlock {
        held: String,
    },
}

/// What a state asks about its run. These may be large, and most states need none of them.
#[derive(Debug, Serialize, Deserialize)]
pub enum Inquiry {
    /// `Map`: the reports so far, by tag.
    Reports,
    /// `Vec<Packed<Map>>`: the low chunks of the states that it watches and that changed.
    Changed,
    /// `Packed<SharedLists>`.
    SharedLists,
    /// `pillar::Part`.
    Pillar(pillar::Query),
}
