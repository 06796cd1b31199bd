//! What the journals say of the states that records come from.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::span::Span;
use crate::function::prelude::*;
use crate::job::event::{Finished, Planned};
use crate::job::journal::{Job, Status};
use crate::job::secret::MASK;
use crate::job::undo::{Origin, Record, Secrecy};

pub struct Origins {
    /// That of the job to undo.
    pub jid: String,
    pub span: Span,
    pub jobs: BTreeMap<String, Job>,
    /// The place of each state's result among those of its job.
    results: HashMap<Origin, usize>,
    /// The ids of the states that have succeeded in earlier undos.
    pub undone: HashSet<String>,
    /// The names of the steps that were cut short in earlier undos.
    pub half_undone: HashSet<String>,
    has_secrets: bool,
    /// In a run with secrets, the states whose diffs had nothing to mask.
    showed_diffs: HashSet<Origin>,
}

fn has_open_diff(result: &Finished) -> bool {
    let changes = result.report.0.get("changes").map(Value::to_string);
    changes.is_some_and(|it| it.contains("@@ -") && !it.contains(MASK))
}

impl Origins {
    pub fn of(cx: &Cx, job: Job) -> Result<Self> {
        let undone = job.undone_since(cx.opts()).into_iter().map(|(id, _)| id).collect();
        let half_undone = job.half_undone(cx.opts());
        let (jid, jobs) = (job.header.jid.clone(), job.with_descendants(cx.opts())?);
        let span = Span::of(&jobs[&jid], jobs.values());
        let has_secrets = jobs.values().any(|job| job.has_secrets);
        let (mut results, mut showed_diffs) = (HashMap::new(), HashSet::new());
        for (jid, job) in &jobs {
            let origin = |it: &Finished| Origin { jid: jid.clone(), state: Some(it.state) };
            results.extend(job.results.iter().enumerate().map(|(place, it)| (origin(it), place)));
            showed_diffs.extend(job.results.iter().filter(|it| has_secrets && has_open_diff(it)).map(origin));
        }
        Ok(Self { has_secrets, showed_diffs, jid, span, jobs, results, undone, half_undone })
    }

    /// The nearest state that is in a journal, or else the job itself.
    pub fn of_record<'a>(&self, record: &'a Record) -> &'a Origin {
        let known = || record.by.iter().rev().filter(|it| self.jobs.contains_key(&it.jid));
        known().find(|it| self.planned(it).is_some()).or(known().next()).unwrap_or(&record.by[0])
    }

    pub fn planned(&self, origin: &Origin) -> Option<&Planned> {
        self.jobs.get(&origin.jid)?.states.get(origin.state?)
    }

    pub fn result(&self, origin: &Origin) -> Option<&Finished> {
        self.jobs.get(&origin.jid)?.results.get(*self.results.get(origin)?)
    }

    /// The id of the state, or the function of a job that is none.
    pub fn id(&self, origin: &Origin) -> String {
        let function = || self.jobs.get(&origin.jid).map(|job| job.header.function.clone());
        self.planned(origin).map(|state| state.id.clone()).or_else(function).unwrap_or_default()
    }

    pub fn was_cut_short(&self, origin: &Origin) -> bool {
        let was_stopped = |job: &Job| matches!(job.status(), Status::Cancelled | Status::Interrupted);
        match self.planned(origin) {
            Some(_) => self.result(origin).is_none_or(|result| result.interrupted),
            None => self.jobs.get(&origin.jid).is_none_or(was_stopped),
        }
    }

    pub fn has_failed(&self, origin: &Origin) -> bool {
        self.result(origin).is_none_or(|it| it.report.0.get("result") == Some(&false.into()))
    }

    pub fn may_have_changed(&self, origin: &Origin) -> bool {
        self.was_cut_short(origin) || self.result(origin).is_some_and(Finished::has_changes)
    }

    /// An undo knows none of the run's secrets, and so can't mask them. Where there were any, it shows a diff only
    /// if the run showed one with nothing to mask.
    pub fn secrecy(&self, record: &Record) -> Secrecy {
        let origin = self.of_record(record);
        match record.secrecy {
            secrecy if !self.has_secrets => secrecy,
            _ if self.planned(origin).is_some_and(|state| state.tag.contains(MASK)) => Secrecy::NoLog,
            Secrecy::Open if !self.showed_diffs.contains(origin) => Secrecy::NoDiff,
            secrecy => secrecy,
        }
    }

    /// Whether a text of the user's own, such as a command, may hold a secret.
    pub fn has_secrets(&self) -> bool {
        self.has_secrets
    }
}
