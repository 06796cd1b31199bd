//! `saltutil`: runners from a call, and a run's view of itself.

mod sync;

use super::salt::runner::{Runner, failure, value_of};
use crate::function::prelude::*;
use crate::job::journal::{self, Status};

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts::BARRIER;
    module.function("runner", runner, "Calls a runner in a worker of its own.");
    module.function(
        "running",
        |cx, NoArgs| running(cx, "*"),
        "Describes the journalled jobs that are running.",
    );
    module.function(
        "is_running",
        |cx, Function { fun }| running(cx, &fun),
        "As `running`, for functions that match a glob.",
    );
    module.function(
        "find_job",
        find_job,
        "As `running`, for one job. The result is empty if it does not run.",
    );
    module.function("clear_cache", clear_cache, "Removes the downloads and the record of the last sync.");
    sync::register(module);
}

arguments! {
    struct Call {
        name: String,
        arg: Option<Vec<Value>>,
        kwarg: Option<Map>,
        /// Return the job's id and success too.
        full_return: bool = false,
        /// The environment of an orchestration.
        saltenv: Option<String>,
        kwargs: Keywords,
    }

    struct Job {
        jid: String,
    }

    struct Function {
        fun: String,
    }
}

fn runner(cx: &Cx, Call { name, arg, kwarg, full_return, saltenv, kwargs }: Call) -> Result<Value> {
    let cx = &cx.with(|frame| frame.saltenv = saltenv.or(frame.saltenv.take()));
    let function = format!("runner.{name}");
    let returned = cx
        .runtime
        .run_children(cx, vec![Runner { name, arg, kwarg, kwargs }.into_call(cx)])?
        .pop()
        .context("the runner gave no result")?;
    if !full_return {
        return returned.value;
    }
    Ok(map! { "fun" => function, "jid" => &returned.jid, "return" => value_of(&returned), "success" => failure(&returned).is_none() }.into())
}

fn running(cx: &Cx, glob: &str) -> Result<Value> {
    let jobs = journal::list(cx.opts())
        .filter(|job| job.status() == Status::Running && lang::pattern::glob(glob, &job.header.function));
    Ok(jobs.map(|job| map! { "arg" => job.argument_list(), "fun" => job.header.function, "jid" => job.header.jid, "pid" => job.header.pid }).collect())
}

fn find_job(cx: &Cx, Job { jid }: Job) -> Result<Value> {
    let all = running(cx, "*")?;
    let found = all.as_items().iter().find(|job| job.get("jid").is_some_and(|own| *own == *jid));
    Ok(found.cloned().unwrap_or_else(|| Map::new().into()))
}

/// The same folder has the journals, the backups and the run lock, which can't be fetched again.
fn clear_cache(cx: &Cx, _: NoArgs) -> Result<bool> {
    for cache in ["extrn_files", "rendered", "synced"] {
        crate::tools::files::discard(&cx.opts().cachedir.join(cache))?;
    }
    Ok(true)
}
