//! A job as a stream of events. The journal, the progress display and the daemon's clients all read it.
//!
//! These types are a stored format and a protocol: add fields with a default, and change none.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use lang::json::{Exact, Plain};
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use crate::job::needs::Groups;
use crate::job::plan::{Requisite, Shape};
use crate::job::remote::{Pace, Route};
use crate::job::{Call, StateRun, secret};

/// Seconds since 1970.
pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0.0, |span| span.as_micros() as f64 / 1e6)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Job(Header),
    /// Comes once it is known whether the arguments may hold secrets.
    Arguments(Arguments),
    Plan {
        shape: Shape,
        test: bool,
        states: Vec<Planned>,
        #[serde(skip_deserializing, skip_serializing_if = "Groups::is_empty")]
        groups: Groups,
    },
    /// A state is about to be sent to the pool. `state` is its place in the plan.
    Start {
        state: usize,
        time: f64,
    },
    Result(Finished),
    /// The run has secrets, so what it read or wrote may hold some. Only the journal has this event.
    Masking,
    End(End),

    /// A fleet job is about to leave for one of its hosts.
    Sent {
        host: String,
        time: f64,
    },
    /// An event of that host's own job.
    Heard {
        host: String,
        data: Box<Event>,
    },
    /// Nothing more will come from it in this run.
    Unheard {
        host: String,
        failure: Failure,
    },

    /// The job has its turn, and nothing of it has run yet. This event and those below are not stored.
    Begun,
    /// A worker has taken a state.
    Busy {
        state: usize,
        id: String,
        worker: u32,
    },
    /// Text for the user's stdout.
    Print {
        text: String,
    },
    /// Whole lines of a command's output, under `--stream`.
    Output {
        id: String,
        text: String,
    },
    Log {
        line: String,
    },
    /// What `event.send` was given.
    Fired {
        tag: String,
        data: Plain,
    },
    /// An event of a later release.
    #[serde(other)]
    Unknown,
}

impl Event {
    /// The event for a reader that knows no groups: a plan lists all of its requisites pair by pair.
    pub fn in_pairs(&self) -> Self {
        let mut event = self.clone();
        if let Self::Plan { states, groups, .. } = &mut event {
            let groups = std::mem::take(groups);
            for Planned { requisites, group_requisites, .. } in states {
                for (kind, group) in group_requisites.drain(..) {
                    requisites.extend(groups[group].iter().map(|&state| (kind, state)));
                }
                requisites.sort_unstable();
                requisites.dedup();
            }
        }
        event
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// Always `saltern-journal`.
    pub format: String,
    pub version: u32,
    pub jid: String,
    pub parent: Option<String>,
    pub retry_of: Option<String>,
    pub function: String,
    pub runner: bool,
    pub minion: String,
    pub user: String,
    /// The supervisor's.
    pub pid: u32,
    pub time: f64,
    /// Version 1 has none.
    #[serde(default)]
    pub started_by: Option<Starter>,
    /// The job beside whose journal its changes are recorded: itself or an ancestor. Versions 1 and 2 have none.
    #[serde(default)]
    pub undo_log: Option<String>,
    /// Only the controller's journal of a fleet job has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet: Option<Box<Spread>>,
}

/// Where a fleet job goes, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spread {
    pub route: Route,
    pub target: String,
    pub hosts: Vec<String>,
    pub pace: Pace,
    /// The id that the hosts know the controller's run by, which may have had several jobs.
    pub session: String,
}

/// Why a host has given no result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub cause: String,
    pub retcode: i32,
    /// The job may have reached the host, which may yet have results to fetch.
    pub may_go_on: bool,
}

/// What started a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Starter {
    /// `command`, `client`, `schedule`, `watch`, `job` or `rollback`.
    pub kind: String,
    /// The user, the schedule's entry, `tree` or `drift`, or the id of the parent or of the failed run.
    pub name: String,
}

impl Starter {
    pub fn command() -> Self {
        Self { kind: "command".into(), name: crate::os::process::person(std::env::var("SUDO_USER").ok()) }
    }

    pub fn client(environment: &BTreeMap<String, String>) -> Self {
        Self {
            kind: "client".into(),
            name: crate::os::process::person(environment.get("SUDO_USER").cloned()),
        }
    }

    pub fn schedule(entry: &str) -> Self {
        Self { kind: "schedule".into(), name: entry.into() }
    }

    pub fn job(parent: &str) -> Self {
        Self { kind: "job".into(), name: parent.into() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Arguments {
    pub args: Exact,
    pub kwargs: Exact,
    /// The options that the command line set.
    pub flags: Exact,
    /// The arguments that were left out or masked, as they may be secret: keywords by name, and `*` for the positional ones.
    pub withheld: Vec<String>,
}

impl Arguments {
    /// With `withhold`, only what picks the states of that run is kept, as the rest may hold secrets.
    pub fn new(Call { args, .. }: &Call, flags: Map, withhold: Option<StateRun>) -> Self {
        let (mut positional, mut keywords, mut withheld) =
            (args.positional.clone(), args.keywords.clone(), Vec::new());
        if let Some(StateRun { is_inline, selectors, .. }) = withhold {
            if is_inline {
                positional.clear();
                withheld.push("*".to_owned());
            }
            withheld.extend(keywords.keys().map(Value::to_string).filter(|key| !selectors.contains(&&**key)));
            keywords.retain(|key, _| selectors.contains(&&*key.text()));
        }
        Self {
            args: Exact(positional.into()),
            kwargs: Exact(keywords.into()),
            flags: Exact(flags.into()),
            withheld,
        }
    }

    /// For a call that may lead to `no_log` states. Unless it is itself a state `run`, nothing of it is harmless.
    pub fn without_secrets(call: &Call, flags: Map, run: Option<StateRun>) -> Self {
        let is_inline = !call.args.positional.is_empty();
        let unknown = StateRun { is_inline, selectors: &[], is_dry: false, outputter: "" };
        Self::new(call, flags, Some(run.unwrap_or(unknown)))
    }

    /// With the values of any inline pillar masked.
    pub fn without_pillar(&self) -> Self {
        let mut masked = self.clone();
        [&mut masked.args.0, &mut masked.kwargs.0].into_iter().for_each(secret::mask_pillars);
        masked.withheld.extend((masked.args.0 != self.args.0).then(|| "*".to_owned()));
        let (before, after) = (self.kwargs.map(), masked.kwargs.map());
        let changed = before.iter().filter(|(key, value)| after.lookup(key) != Some(value));
        masked.withheld.extend(changed.map(|(key, _)| key.to_string()));
        masked
    }

    pub fn call(&self, function: &str, is_runner: bool) -> Call {
        let kind = if is_runner { crate::job::Kind::Runner } else { crate::job::Kind::Execution };
        let args =
            crate::job::Args { positional: self.args.0.as_items().to_vec(), keywords: self.kwargs.map() };
        Call { kind, function: function.to_owned(), args }
    }
}

/// Requisites are written for other programs. They are not read back, as an older journal may have millions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planned {
    pub tag: String,
    pub id: String,
    pub sls: Option<String>,
    #[serde(skip_deserializing)]
    pub requisites: Vec<(Requisite, usize)>,
    /// Further requisites, each of all the states of one of the plan's groups.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub group_requisites: Vec<(Requisite, usize)>,
    /// A dry run for `prereq`, or a listener that may not fire.
    pub optional: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub state: usize,
    /// The process id of its worker, if it reached one.
    pub worker: Option<u32>,
    pub started: f64,
    pub ended: f64,
    /// Whether it changed the context of later states.
    pub effects: bool,
    /// Whether it was cut short, so that it may have changed more than it reports.
    pub interrupted: bool,
    /// If it reports changes: beside its name, the files that it wrote and the paths that its module declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// Seconds of processor time, over all attempts. This and the next are missing if no worker measured it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_time: Option<f64>,
    /// The resident bytes of its largest process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_memory: Option<u64>,
    pub report: Plain,
}

impl Finished {
    pub fn has_changes(&self) -> bool {
        has_changes(&self.report.0)
    }
}

/// Whether a report has changes, or that of a further state that it ran has.
pub fn has_changes(report: &Value) -> bool {
    report.get("changes").is_some_and(Value::is_truthy)
        || report.get("sub_state_run").is_some_and(|inner| inner.as_items().iter().any(has_changes))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub time: f64,
    pub retcode: i32,
    /// Why it was stopped early, if it was.
    pub stopped: Option<String>,
    /// What the function returned, unless that is the reports of a plan.
    pub value: Plain,
    pub error: Option<String>,
    /// Spares a list of jobs the reading of all that comes before. Version 1 has none.
    #[serde(default)]
    pub summary: Option<Summary>,
}

/// What a job's events come to.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// Missing unless it is a state run that compiled.
    pub shape: Option<Shape>,
    pub test: bool,
    pub planned: usize,
    pub finished: usize,
    /// The states that report changes.
    pub changed: usize,
    /// Those that would change something, and do not say what.
    pub pending: usize,
    pub failed: usize,
    /// Of a fleet job: the hosts whose results are still out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub awaited: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Summary {
    pub fn count(&mut self, event: &Event) {
        match event {
            Event::Plan { shape, test, states, .. } => {
                (self.shape, self.test) = (Some(*shape), *test);
                self.planned = states.iter().filter(|state| !state.optional).count();
            }
            Event::Result(finished) => {
                let (result, has_changes) = (finished.report.0.get("result"), finished.has_changes());
                self.finished += 1;
                self.changed += usize::from(has_changes);
                self.pending += usize::from(!has_changes && result.is_some_and(Value::is_null));
                self.failed += usize::from(result == Some(&false.into()));
            }
            _ => {}
        }
    }

    /// Whether states changed the machine, and not only said that they would.
    pub fn has_changed(&self) -> bool {
        !self.test && self.changed > 0
    }
}

pub struct Unobserved;

impl Observer for Unobserved {
    fn observe(&self, _: &str, _: &Event) {}
}

pub trait Observer: Send + Sync {
    /// Sees the events of a job and of its children, from the threads that run them.
    fn observe(&self, jid: &str, event: &Event);

    /// Whether it passes [`Event::Fired`] on to whoever listens.
    fn has_event_bus(&self) -> bool {
        false
    }
}
