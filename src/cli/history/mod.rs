//! `saltern jobs list`: which jobs ran, why, and what came of them.

mod path;

use std::iter;

use lang::error::Result;
use lang::map;
use lang::text::printable;
use lang::value::{Map, Value};
use path::Sought;

use super::Setup;
use super::arguments::Search;
use super::present::Screen;
use crate::job::event::{Planned, Starter, Summary};
use crate::job::journal::{self, Job, Status};

/// A job, and under `--path` those of its states that changed the file.
type Found = (Job, Option<Vec<Planned>>);

pub fn list(setup: &Setup, search: &Search) -> Result<()> {
    let (screen, found) = (Screen::open(setup, &[])?, newest_first(setup, search));
    let Some(format) = screen.format() else {
        let mut rows: Vec<String> = found.map(|found| row(&found)).collect();
        rows.push(heading());
        rows.reverse();
        return screen.text(&rows.concat());
    };
    let mut jobs: Vec<Value> = found.map(|found| record(&found).into()).collect();
    jobs.reverse();
    screen.data(format, &jobs.into())
}

/// Reads no more journals than it takes.
fn newest_first(setup: &Setup, search: &Search) -> impl Iterator<Item = Found> {
    let mut queued = super::jobs::queued(setup).rev().peekable();
    let mut stored = journal::list(&setup.opts).rev().peekable();
    let merged = iter::from_fn(move || {
        let newest = stored.peek().map(|job| &job.header.jid);
        let Some(job) = queued.next_if(|job| Some(&job.header.jid) >= newest) else { return stored.next() };
        // One that waits for the run lock is in both.
        stored.next_if(|twin| twin.header.jid == job.header.jid);
        Some(job)
    });
    let sought = search.path.as_deref().map(Sought::new);
    let with_states = move |job: Job| match &sought {
        None => Some((job, None)),
        Some(sought) => Some(sought.changers(&job)).filter(|it| !it.is_empty()).map(|it| (job, Some(it))),
    };
    merged
        .filter(move |job| !search.failed || went_wrong(job))
        .filter_map(with_states)
        .take(search.last.unwrap_or(usize::MAX))
}

pub fn went_wrong(job: &Job) -> bool {
    matches!(job.status(), Status::Failed | Status::Cancelled | Status::Interrupted)
}

fn record((job, changers): &Found) -> Map {
    let state =
        |Planned { tag, id, sls, .. }: &Planned| map! { "tag" => tag, "id" => id, "sls" => sls.clone() };
    let mut record = describe(job);
    record
        .extend(changers.as_ref().map(|states| ("changed_by", states.iter().map(state).collect::<Value>())));
    record
}

fn row((job, changers): &Found) -> String {
    let state = |Planned { tag, id, sls, .. }: &Planned| {
        let (module, function) = path::function_of(tag);
        let place = sls.as_ref().map(|sls| format!(" in {sls}")).unwrap_or_default();
        format!("  {}\n", one_line(&format!("{id}: {module}.{function}{place}")))
    };
    iter::once(line(job)).chain(changers.iter().flatten().map(state)).collect()
}

/// A journal of version 1 tells only of a parent.
fn starter(job: &Job) -> Option<Starter> {
    job.header.started_by.clone().or_else(|| job.header.parent.as_deref().map(Starter::job))
}

fn duration(job: &Job) -> Option<f64> {
    job.end.as_ref().map(|end| ((end.time - job.header.time) * 1e6).round() / 1e6)
}

pub fn describe(job: &Job) -> Map {
    let header = &job.header;
    let Summary { shape, test, planned, finished, changed, pending, failed, .. } = job.summary;
    let states =
        map! { "planned" => planned, "finished" => finished, "changed" => changed, "failed" => failed };
    let mut description = map! {
        "jid" => &header.jid,
        "status" => job.status().name(),
        "function" => &header.function,
        "runner" => header.runner,
        "args" => job.arguments.args.0.as_items().to_vec(),
        "kwargs" => job.arguments.kwargs.map(),
        "user" => &header.user,
        "parent" => header.parent.clone(),
        "retry_of" => header.retry_of.clone(),
        "start_time" => journal::time_of(&header.jid).map(|time| time.to_rfc3339()),
        "duration" => duration(job),
        "retcode" => job.end.as_ref().map(|end| end.retcode),
        "states" => shape.map(|_| states),
        "test" => is_dry(job),
        "would_change" => test.then_some(changed + pending),
        "started_by" => starter(job).map(|Starter { kind, name }| map! { "kind" => kind, "name" => name }),
    };
    description.extend(header.fleet.as_ref().map(|fleet| ("target", &fleet.target)));
    description
}

/// Without a plan, only the arguments can tell.
fn is_dry(job: &Job) -> bool {
    let call = || job.arguments.call(&job.header.function, job.header.runner);
    let asks_for_it = || {
        let call = call();
        crate::modules::built_in::state_run(call.kind, &call.function)
            .is_some_and(|run| run.is_dry || call.args.keywords.flag("test"))
    };
    job.summary.shape.map_or_else(asks_for_it, |_| job.summary.test)
}

pub fn heading() -> String {
    columns(["JID", "STATUS", "TIME", "STATES", "CHANGED", "FAILED", "STARTED BY", "CALL"])
}

pub fn line(job: &Job) -> String {
    let Summary { shape, planned, finished, changed, pending, failed, .. } = job.summary;
    let [states, changed, failed] = shape
        .map(|_| [format!("{finished}/{planned}"), (changed + pending).to_string(), failed.to_string()])
        .unwrap_or_default();
    let duration = duration(job).map(|seconds| format!("{seconds:.2} s")).unwrap_or_default();
    let starter = starter(job).map_or(job.header.user.clone(), |it| format!("{} {}", it.kind, it.name));
    let words = job
        .arguments
        .args
        .0
        .as_items()
        .iter()
        .fold(job.header.function.clone(), |words, word| format!("{words} {word}"));
    let hosts = job.header.fleet.as_ref().map(|fleet| format!(" on {}", one_line(&fleet.target)));
    let call = one_line(&words) + &hosts.unwrap_or_default() + if is_dry(job) { " (dry run)" } else { "" };
    columns([
        &job.header.jid,
        job.status().name(),
        &duration,
        &states,
        &changed,
        &failed,
        &one_line(&starter),
        &call,
    ])
}

fn columns([jid, status, time, states, changed, failed, starter, call]: [&str; 8]) -> String {
    format!(
        "{jid:<20}  {status:<11}  {time:>9}  {states:>9}  {changed:>7}  {failed:>6}  {starter:<24}  {call}\n"
    )
}

fn one_line(text: &str) -> String {
    let start: String = text.trim_end().chars().take(80).collect();
    printable(&start.replace('\n', " ")).into_owned()
}
