//! `undo`: the states that `state.undo` makes of a job's records. Each puts one thing back, and is itself recorded.

mod account;
mod file;
mod history;
mod listing;
mod nodes;
mod origins;
mod plan;
mod span;
mod system;

use origins::Origins;
use serde::de::DeserializeOwned;

use super::pkg;
use crate::function::Effect;
use crate::function::prelude::*;
use crate::job::journal::{self, Job, Status};
use crate::job::plan::{Plan, Shape};
use crate::job::undo::log;
use crate::job::{Packed, SharedLists};

/// How every report on something that has changed since the run ends.
const LEFT_ALONE: &str = "so it is left alone; --force undoes it all the same";

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.state_facts = StateFacts::BARRIER;
    module.state("file", file::put_back, "Puts back a file, a folder or a link. Only `state.undo` calls it.");
    module.state("drafts", file::sweep, "Removes the drafts of a killed run. Only `state.undo` calls it.");
    module.state("account", account::put_back, "Puts back a user or a group. Only `state.undo` calls it.");
    module.state(
        "packages",
        |cx, step: Step| pkg::undo::put_back(cx, &step.change()?, step.force, LEFT_ALONE),
        "Puts back the versions of packages. Only `state.undo` calls it.",
    );
    module.state("switch", system::switch, "Switches a service or a hold back. Only `state.undo` calls it.");
    module.state("refresh", system::refresh, "Restarts or reloads a service. Only `state.undo` calls it.");
    module.state("command", system::command, "Runs a `state_undo`. Only `state.undo` calls it.");
    module.state("impossible", impossible, "Tells of what can't be undone. Only `state.undo` calls it.");
}

arguments! {
    pub struct Request {
        /// A job id, or `last`.
        jid: String,
        test: Option<bool>,
        /// Also put back what has changed again since the run.
        force: bool = false,
        /// Wait for another run to end.
        queue: Option<Value>,
        /// Run beside another.
        concurrent: Option<Value>,
    }

    struct Step {
        name: String,
        /// As JSON.
        change: String,
        force: bool = false,
        show_changes: bool = true,
    }
}

impl Step {
    fn change<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.change).context("'change' is not what state.undo makes")
    }
}

fn impossible(_: &Cx, step: Step) -> Result<StateResult> {
    let comment: String = step.change()?;
    Ok(StateResult { warnings: vec![comment.clone()], ..StateResult::ok(comment) })
}

fn find(cx: &Cx, jid: &str) -> Result<Job> {
    let last = || journal::last_to_undo(cx.opts()).context("there is no last job, as none is kept");
    let jid = if jid == journal::LAST { last()? } else { jid.to_owned() };
    let job = journal::find(cx.opts(), &jid)?;
    match job.header.version {
        _ if job.status() == Status::Running => bail!("job {jid} is still running"),
        _ if job.header.fleet.is_some() => bail!("job {jid} ran on other machines; call state.undo there"),
        version @ 1..=2 => {
            bail!(
                "job {jid} holds nothing to undo: its journal has version {version}, which keeps no old contents"
            )
        }
        _ if job.header.undo_log.is_none() && job.summary.has_changed() => {
            bail!("job {jid} holds nothing to undo: it ran with 'keep_undo: False'")
        }
        _ => Ok(job),
    }
}

/// `state.undo`. It reads neither the tree nor the pillar, which may be what went wrong.
pub fn run(cx: &Cx, Request { jid, test, force, queue, concurrent }: Request) -> Result<Value> {
    // The supervisor has acted on these.
    let _ = (queue, concurrent);
    let cx = &cx.runtime.derive(cx, map! { "test" => test.unwrap_or(cx.test()) }, Map::new())?;
    let pillar = Packed::new(&Map::new())?;
    cx.runtime.rehearse(Effect::Pillar(pillar.clone()));

    let job = find(cx, &jid)?;
    let (jid, is_dry) = (job.header.jid.clone(), job.summary.test);
    let nodes = match job.undo_places(cx.opts()) {
        Some((log, store)) => {
            let mut records = log::read(&log)?;
            records.retain(|record| record.by.iter().any(|it| it.jid == jid));
            plan::nodes(cx, &Origins::of(cx, job)?, &records, &store, force)?
        }
        None if job.header.undo_log.is_some() => {
            bail!("job {jid} holds nothing to undo: its parent is no longer kept")
        }
        None => Vec::new(),
    };
    if nodes.is_empty() {
        let reason = if is_dry { "it was a dry run" } else { "it left no change" };
        let mut report = StateResult::ok(format!("Job {jid} holds nothing to undo: {reason}")).into_map();
        report.extend(map! { "name" => &jid, "__id__" => &jid, "__run_num__" => 0 });
        return Ok(map! { format!("undo_|-{jid}_|-{jid}_|-nothing") => report }.into());
    }
    let lists = Packed::new(&SharedLists::default())?;
    let plan = Plan { nodes, groups: Default::default(), lists, pillar, shape: Shape::States };
    cx.runtime.hand_over(cx, plan).map(Value::from)
}
