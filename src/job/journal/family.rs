//! What an undo needs of journals: a job's descendants, their log, and the undos that came before.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use lang::error::Result;
use serde::Deserialize;

use super::{Job, Status, index};
use crate::config::Opts;
use crate::job::needs::Groups;
use crate::job::plan::Requisite;
use crate::job::undo;

/// The requisites of a plan, which a [`Job`] leaves out.
#[derive(Default, Deserialize)]
pub struct Requisites {
    states: Vec<Needs>,
    #[serde(default)]
    groups: Groups,
}

#[derive(Deserialize)]
struct Needs {
    requisites: Vec<(Requisite, usize)>,
    #[serde(default)]
    group_requisites: Vec<(Requisite, usize)>,
}

impl Requisites {
    /// The states whose changes set this one off.
    pub fn watched_by(&self, state: usize) -> Vec<usize> {
        use Requisite::{Listen, Onchanges, OnchangesAny, Watch, WatchAny};
        let Some(needs) = self.states.get(state) else { return Vec::new() };
        let watched = |&(kind, target): &(Requisite, usize)| {
            matches!(kind, Watch | WatchAny | Listen | Onchanges | OnchangesAny).then_some(target)
        };
        let groups = needs.group_requisites.iter().filter_map(watched).filter(|&it| it < self.groups.count());
        let grouped = groups.flat_map(|group| self.groups[group].iter().copied());
        needs.requisites.iter().filter_map(watched).chain(grouped).collect()
    }
}

impl Job {
    pub fn requisites(&self) -> Requisites {
        let lines = File::open(self.path()).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
        let plan = lines.map_while(|line| line.ok()).find(|it| it.starts_with(super::records::PLAN_BEGINS));
        plan.and_then(|line| serde_json::from_slice(&line).ok()).unwrap_or_default()
    }

    /// Where the log of its family is, if that changed anything, and the store that the log refers to.
    pub fn undo_places(&self, opts: &Opts) -> Option<(PathBuf, PathBuf)> {
        let owner = index::locate(opts, self.header.undo_log.as_ref()?)?;
        Some((undo::log::beside(&owner), owner.parent()?.with_file_name(undo::store::NAME)))
    }

    /// The job and those of its descendants that are kept, whole and by id.
    pub fn with_descendants(self, opts: &Opts) -> Result<BTreeMap<String, Job>> {
        let is_kin = |job: &Job| job.header.parent.is_some() && job.header.undo_log == self.header.undo_log;
        let mut kin: Vec<Job> = index::list(opts).filter(is_kin).collect();
        let mut family = BTreeMap::from([(self.header.jid.clone(), self)]);
        while let Some(place) = kin.iter().position(|job| job.is_child_of(&family)) {
            let jid = kin.swap_remove(place).header.jid;
            family.insert(jid.clone(), index::find(opts, &jid)?);
        }
        Ok(family)
    }

    fn is_child_of(&self, jobs: &BTreeMap<String, Job>) -> bool {
        self.header.parent.as_ref().is_some_and(|parent| jobs.contains_key(parent))
    }

    pub fn is_undo(&self) -> bool {
        self.header.function == undo::FUNCTION && !self.header.runner
    }

    /// The ids of the states that have succeeded in any real undo since this job began, with the job that each undid.
    pub fn undone_since(&self, opts: &Opts) -> HashSet<(String, String)> {
        let mut undone = HashSet::new();
        for job in self.later_undos(opts).filter_map(|job| job.with_changes().ok()) {
            let succeeded = job.results.iter().filter(|it| it.report.0.get("result") == Some(&true.into()));
            let states = succeeded.map(|it| &job.states[it.state]);
            undone.extend(states.filter_map(|state| Some((state.id.clone(), state.sls.clone()?))));
        }
        undone
    }

    /// The names of the states that were cut short in any undo of this job.
    pub fn half_undone(&self, opts: &Opts) -> HashSet<String> {
        let mut names = HashSet::new();
        let unsuccessful = self.later_undos(opts).filter(|job| job.status() != Status::Succeeded);
        for job in unsuccessful.filter_map(|job| index::find(opts, &job.header.jid).ok()) {
            let interrupted = job.results.iter().filter(|it| it.interrupted).map(|it| &it.state);
            let states = interrupted.chain(job.unfinished.keys()).filter_map(|&it| job.states.get(it));
            let ours = states.filter(|it| it.sls.as_ref() == Some(&self.header.jid));
            names.extend(ours.filter_map(|it| it.tag.rsplit("_|-").nth(1)).map(str::to_owned));
        }
        names
    }

    fn later_undos(&self, opts: &Opts) -> impl Iterator<Item = Job> {
        let is_real = |job: &Job| job.is_undo() && !job.summary.test && job.header.time > self.header.time;
        index::list(opts).filter(is_real)
    }
}

/// What `last` means to an undo: it passes over dry runs, and over the undos that had nothing to run, as itself.
pub fn last_to_undo(opts: &Opts) -> Option<String> {
    let is_idle = |job: &Job| job.summary.test || (job.is_undo() && job.summary.shape.is_none());
    let is_meant = |job: &Job| job.header.parent.is_none() && !job.is_onlooker() && !is_idle(job);
    index::list(opts).rfind(is_meant).map(|job| job.header.jid)
}
