//! The `state` functions that compile and run nothing.

use indexmap::IndexSet;

use super::run::{Run, Selection};
use super::{Highstate, Sls, SlsId};
use crate::function::prelude::*;
use crate::tree::compile::{Graph, Rewrite};
use crate::tree::fileserver::Roots;

pub fn register(module: &mut Module) {
    module.function("show_sls", show_sls, "Returns the high data of the named SLS files.");
    module.function(
        "show_highstate",
        |cx, args| high_data(&of_top(cx, args)?, &Selection::Top(None)),
        "Returns the high data of the top file's SLS files.",
    );
    module.function(
        "show_low_sls",
        show_low_sls,
        "Returns the low chunks of the named SLS files, in running order.",
    );
    module.function(
        "show_lowstate",
        show_lowstate,
        "Returns the low chunks of the top file's SLS files, in running order.",
    );
    module.function("show_states", show_states, "Returns the SLS files that a highstate would apply.");
    module.function("show_top", show_top, "Returns what the top file gives this machine, by environment.");
    module.function(
        "show_state_usage",
        show_state_usage,
        "Returns which SLS files the top file gives this machine and which it does not, by environment.",
    );
    module.function("sls_exists", sls_exists, "Returns whether the named SLS files exist and compile.");
    module.function("id_exists", id_exists, "Returns whether the named SLS files have all of the given IDs.");
    module.function("running", running, "Describes each state run that is under way.");
}

fn of_top(cx: &Cx, Highstate { test, options }: Highstate) -> Result<Run> {
    Run::new(cx, options.0, test)
}

fn of_sls(cx: &Cx, Sls { mods, test, exclude, mut options }: Sls) -> Result<(Run, Selection)> {
    options.0.insert("exclude", exclude);
    Ok((Run::new(cx, options.0, test)?, Selection::Sls(mods)))
}

fn high_data(run: &Run, selection: &Selection) -> Result<Value> {
    if let Some(errors) = run.pillar_errors()? {
        return Ok(errors);
    }
    let mut high = run.high(selection)?;
    high.verify();
    Ok(if high.problems.is_empty() { high.into_data().into() } else { run.refuse(&high.problems.errors) })
}

fn with_graph(
    run: &Run,
    selection: &Selection,
    rewrite: Rewrite,
    show: impl FnOnce(&Graph) -> Value,
) -> Result<Value> {
    if let Some(errors) = run.pillar_errors()? {
        return Ok(errors);
    }
    let graph = run.high(selection)?.compile(&run.cx, rewrite);
    Ok(if graph.problems.is_empty() { show(&graph) } else { run.refuse(&graph.problems.errors) })
}

pub(super) fn show_sls(cx: &Cx, args: Sls) -> Result<Value> {
    let (run, selection) = of_sls(cx, args)?;
    high_data(&run, &selection)
}

fn show_low_sls(cx: &Cx, args: Sls) -> Result<Value> {
    let (run, selection) = of_sls(cx, args)?;
    with_graph(&run, &selection, Rewrite::None, Graph::low_data)
}

fn show_lowstate(cx: &Cx, args: Highstate) -> Result<Value> {
    with_graph(&of_top(cx, args)?, &Selection::Top(None), Rewrite::All, Graph::low_data)
}

fn show_states(cx: &Cx, args: Highstate) -> Result<Value> {
    with_graph(&of_top(cx, args)?, &Selection::Top(None), Rewrite::All, |graph| {
        let files: IndexSet<&str> =
            graph.order.iter().filter_map(|&vertex| graph.chunk(vertex).origin.sls()).collect();
        files.into_iter().collect()
    })
}

fn show_top(cx: &Cx, args: Highstate) -> Result<Value> {
    let run = of_top(cx, args)?;
    let shown =
        || run.top(None).map_or_else(|error| run.refuse(&[error]), |matches| Map::from_iter(matches).into());
    Ok(run.pillar_errors()?.unwrap_or_else(shown))
}

fn show_state_usage(cx: &Cx, args: Highstate) -> Result<Value> {
    let run = of_top(cx, args)?;
    let matches = match run.top(None) {
        Ok(matches) => matches,
        Err(error) => return Ok(run.refuse(&[error])),
    };
    let usage = |env: String| {
        let is_used = |sls: &String| matches.get(&env).is_some_and(|listed| listed.contains(sls));
        let (used, unused): (Vec<_>, Vec<_>) =
            Roots::files(&run.cx, &env).list_sls().into_iter().partition(is_used);
        let counts = [
            ("count_all", used.len() + unused.len()),
            ("count_used", used.len()),
            ("count_unused", unused.len()),
        ];
        let mut usage = map! { "used" => used, "unused" => unused };
        usage.extend(counts);
        (env, usage)
    };
    Ok(crate::tree::top::base_first(crate::tree::fileserver::file_environments(cx)?)
        .into_iter()
        .map(usage)
        .collect::<Map>()
        .into())
}

fn sls_exists(cx: &Cx, args: Sls) -> Result<bool> {
    let (run, selection) = of_sls(cx, args)?;
    let exists = run.high(&selection)?.problems.is_empty();
    cx.runtime.set_retcode((!exists).into());
    Ok(exists)
}

fn id_exists(cx: &Cx, SlsId { id_, mods, test, options }: SlsId) -> Result<bool> {
    let high = Run::new(cx, options.0, test)?.high(&Selection::Sls(mods))?;
    Ok(id_.split(',').all(|id| high.data.contains(id.trim())))
}

fn running(cx: &Cx, _: NoArgs) -> Result<Value> {
    let runs = crate::job::journal::list(cx.opts())
        .filter(|job| job.status() == crate::job::journal::Status::Running && job.summary.shape.is_some());
    Ok(runs
        .map(|job| {
            crate::job::journal::describe_running(&job.header.function, job.header.pid, &job.header.jid)
        })
        .collect())
}
