//! What `jobs retry` takes over from the job that it retries.

use std::collections::HashMap;

use lang::value::Value;
use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::job::journal::{self, Job};
use crate::supervise::schedule::Outcome;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    pub jid: String,
    states: HashMap<String, PriorOutcome>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct PriorOutcome {
    /// It counts as changed if any earlier attempt changed something, or may have.
    pub outcome: Outcome,
    pub had_effects: bool,
}

impl Earlier {
    /// A retry's own journal has only what it ran again, so the jobs before it count too.
    pub fn new(opts: &Opts, job: &Job) -> Self {
        Self::after(previous(opts, job).map(|job| Self::new(opts, &job)), &job.header.jid, job)
    }

    /// The same for each host of a fleet job.
    pub fn by_host(opts: &Opts, job: &Job) -> HashMap<String, Self> {
        let mut older = previous(opts, job).map(|job| Self::by_host(opts, &job)).unwrap_or_default();
        let hosts = job.hosts.iter();
        hosts
            .map(|(host, part)| (host.clone(), Self::after(older.remove(host), &job.header.jid, &part.job)))
            .collect()
    }

    fn after(older: Option<Self>, jid: &str, job: &Job) -> Self {
        let mut states = older.map(|older| older.states).unwrap_or_default();
        let mut note = |state: usize, mut before: PriorOutcome| {
            let tag = &job.states[state].tag;
            before.outcome.changed |= states.get(tag).is_some_and(|older| older.outcome.changed);
            states.insert(tag.clone(), before);
        };
        for finished in &job.results {
            let report = |key| finished.report.0.get(key);
            let outcome = Outcome {
                result: report("result").and_then(Value::as_bool),
                changed: finished.interrupted || report("changes").is_some_and(Value::is_truthy),
                ran: report("__state_ran__").is_none_or(Value::is_truthy),
                quiet: report("skip_req").is_some_and(Value::is_truthy),
            };
            note(finished.state, PriorOutcome { outcome, had_effects: finished.effects });
        }
        let outcome = Outcome { result: Some(false), changed: true, ran: true, quiet: false };
        job.unfinished.keys().for_each(|&state| note(state, PriorOutcome { outcome, had_effects: false }));
        Self { jid: jid.to_owned(), states }
    }

    pub(super) fn get(&self, tag: &str) -> Option<PriorOutcome> {
        self.states.get(tag).copied()
    }
}

fn previous(opts: &Opts, job: &Job) -> Option<Job> {
    journal::find(opts, job.header.retry_of.as_ref().filter(|jid| **jid < job.header.jid)?).ok()
}
