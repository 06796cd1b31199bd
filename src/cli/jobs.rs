//! `saltern jobs`: what the journal and the daemon know of jobs.

use std::time::Duration;

use lang::bail;
use lang::error::{Context, Error, ErrorKind, Result};
use lang::value::Map;

use super::arguments::Jobs;
use super::present::Screen;
use super::{Setup, console, daemon, fleet, history, invoke};
use crate::cli::report;
use crate::config::Role;
use crate::daemon::client::Connection;
use crate::daemon::protocol::Request;
use crate::daemon::queue::{Queue, Stored};
use crate::job::event::{Event, Observer};
use crate::job::journal::{self, Job, Status};
use crate::job::{Args, Call, Kind, Returned};
use crate::modules::built_in::state_run;
use crate::supervise::{Earlier, Order};

/// Only the journal tells of a job that is not in the daemon, and a file can't be waited on portably.
pub const READ_AGAIN: Duration = Duration::from_millis(200);

pub fn dispatch(setup: &Setup, mut command: Jobs) -> Result<i32> {
    if let Some(jid) = command.jid() {
        resolve(setup, jid)?;
        if let Some(job) = journal::outline(&setup.opts, jid).ok().filter(|job| job.header.fleet.is_some()) {
            return fleet::jobs::dispatch(setup, &job, command);
        }
    }
    match command {
        Jobs::List(search) => history::list(setup, &search)?,
        Jobs::Show { jid } => show(setup, &find(setup, &jid)?)?,
        Jobs::Watch { jid } => return watch(setup, &jid),
        Jobs::Cancel { jid } => cancel(setup, &jid)?,
        Jobs::Retry { jid, options } => return retry(setup, &find(setup, &jid)?, &options),
        Jobs::Undo { jid, options, force } => return undo(setup, jid, &options, force),
        Jobs::Report { jid } => write_report(setup, &find(setup, &jid)?)?,
    }
    Ok(0)
}

pub fn write_report(setup: &Setup, job: &Job) -> Result<()> {
    let screen = Screen::open(setup, &["html", "trace"])?;
    match screen.format().filter(|_| setup.flags.out.is_some()) {
        None | Some("html") => screen.text(&report::page(job)),
        Some("trace") => screen.text(&report::trace(job)),
        Some(other) => bail!("a report is html or trace, not {other}"),
    }
}

pub fn queued(setup: &Setup) -> impl DoubleEndedIterator<Item = Job> {
    let waiting = Queue::new(&setup.opts).list().into_iter().filter(|stored| !stored.has_begun);
    waiting.map(|Stored { jid, job, .. }| Job::queued(job.header(&jid, &setup.opts), job.arguments))
}

/// Puts an id in the place of `last`, once, so that a command does not turn to a later job halfway.
fn resolve(setup: &Setup, jid: &mut String) -> Result<()> {
    if jid == journal::LAST {
        // The queue comes first, since a job leaves it for its journal.
        let newest = queued(setup).next_back().map(|job| job.header.jid).max(journal::last(&setup.opts));
        *jid = newest.context("there is no last job, as none is kept")?;
    }
    Ok(())
}

fn find(setup: &Setup, jid: &str) -> Result<Job> {
    queued(setup).find(|job| job.header.jid == jid).map_or_else(|| journal::find(&setup.opts, jid), Ok)
}

fn kind(is_runner: bool) -> Kind {
    if is_runner { Kind::Runner } else { Kind::Execution }
}

fn show(setup: &Setup, job: &Job) -> Result<()> {
    let (screen, mut summary) = (Screen::open(setup, &[])?, history::describe(job));
    if let Some(format) = screen.format().filter(|format| *format != "highstate") {
        summary.insert("return", job.value());
        return screen.data(format, &summary.into());
    }
    screen.text(&history::line(job))?;
    if job.summary.shape.is_some() || job.end.is_some() {
        screen.result(
            kind(job.header.runner),
            &job.header.function,
            job.value(),
            job.status() != Status::Succeeded,
        )
    } else {
        Ok(())
    }
}

/// Sends a request about a job, unless no daemon is running.
fn ask(setup: &Setup, request: Request) -> Result<Option<Connection>> {
    match Connection::open(&setup.opts, request) {
        Err(Error { kind: ErrorKind::Unavailable, .. }) => Ok(None),
        other => other.map(Some),
    }
}

fn watch(setup: &Setup, jid: &str) -> Result<i32> {
    let screen = Screen::open(setup, &[])?;
    let (progress, mut shown) = (setup.console.shows_progress(), None);
    let mut catch_up = |job: &Job| {
        let Some(shape) = job.summary.shape.filter(|_| progress) else { return };
        let plan = shown.is_none().then(|| Event::Plan {
            shape,
            test: job.summary.test,
            states: job.states.clone(),
            groups: Default::default(),
        });
        let results = job
            .results
            .iter()
            .skip(shown.replace(job.results.len()).unwrap_or(0))
            .cloned()
            .map(Event::Result);
        plan.into_iter().chain(results).for_each(|event| setup.console.observe(jid, &event));
    };
    find(setup, jid).iter().for_each(&mut catch_up);
    if let Some(mut connection) = ask(setup, Request::Follow { jid: jid.to_owned(), progress })?
        && let Some(done) = daemon::follow(setup, &mut connection, jid)?
    {
        return screen.present(kind(done.runner), &done.function.clone(), done.into_returned());
    }
    let job = loop {
        let job = find(setup, jid)?;
        match job.status() {
            Status::Queued => {
                bail!("job {jid} is queued, and no daemon is running; start one with 'saltern daemon start'")
            }
            Status::Running => catch_up(&job),
            _ => break job,
        }
        std::thread::sleep(READ_AGAIN);
    };
    setup.console.close();
    if job.end.is_none() {
        console::complain(&format!("job {jid} was interrupted"));
    }
    let error = job.end.as_ref().and_then(|end| end.error.clone());
    let returned = Returned {
        jid: jid.to_owned(),
        value: error.map_or_else(|| Ok(job.value()), |error| Err(Error::new(error))),
        retcode: job.end.as_ref().map_or(1, |end| end.retcode),
    };
    screen.present(kind(job.header.runner), &job.header.function, returned)
}

fn cancel(setup: &Setup, jid: &str) -> Result<()> {
    if let Some(mut connection) =
        ask(setup, Request::Cancel { jid: jid.to_owned(), reason: "was cancelled".into(), at_once: false })?
        && daemon::follow(setup, &mut connection, jid)?.is_some()
    {
        return Ok(());
    }
    if Queue::new(&setup.opts).remove_damaged(jid) {
        return Ok(());
    }
    let job = find(setup, jid)?;
    match (job.status(), &job.header.parent) {
        (Status::Queued, _) => Queue::new(&setup.opts).remove(jid),
        (Status::Running, Some(parent)) => bail!("job {jid} is part of job {parent}; cancel that one"),
        (Status::Running, None) => {
            bail!("job {jid} is not in the daemon; interrupt its own process, {}", job.header.pid)
        }
        (status, _) => bail!("job {jid} has ended already: {}", status.name()),
    }
    Ok(())
}

/// The flags of an earlier run that choose the tree and the machine hold again; those about output do not.
fn flags_after(setup: &Setup, job: &Job) -> Map {
    let mut flags = job.arguments.flags.map();
    flags.retain(|key, _| {
        matches!(
            &*key.text(),
            "file_client" | "file_roots" | "pillar_roots" | "module_dirs" | "states_dirs" | "root_dir" | "id"
        )
    });
    flags.extend(job.arguments.flags.map().flag("__sandbox").then_some(("__sandbox", true)));
    flags.extend(&setup.opts.flags);
    flags
}

fn undo(setup: &Setup, mut jid: String, options: &[String], force: bool) -> Result<i32> {
    let (stray, mut keywords) = lang::yaml::split_arguments(options);
    if let Some(word) = stray.first() {
        bail!("'{word}' is not of the form KEY=VALUE");
    }
    if setup.flags.rollback {
        bail!("an undo is not rolled back; if it fails, it can be undone");
    }
    keywords.extend(force.then_some(("force", true)));
    if jid == journal::LAST {
        jid = journal::last_to_undo(&setup.opts).context("there is no last job, as none is kept")?;
    }
    let job = find(setup, &jid)?;
    let args = Args { positional: vec![jid.into()], keywords };
    let call = Call { kind: Kind::Execution, function: crate::job::undo::FUNCTION.into(), args };
    if job.header.fleet.is_some() {
        return fleet::jobs::undo(setup, &job, call);
    }
    let is_here = !(setup.opts.daemon || setup.opts.asynchronous);
    let mut flags = if is_here { flags_after(setup, &job) } else { Map::new() };
    // The undo is to find the journal where this command did, and is no part of a dry run.
    flags.retain(|key, _| key != "root_dir" && key != "__sandbox");
    // It needs no tree, and must work on a host that has lost its fleet.
    flags.insert("file_client", "local");
    flags.extend(&setup.opts.flags);
    let setup = Setup::with_options(setup.flags.clone(), Role::Minion, &flags)?;
    invoke::invoke(&setup, call, invoke::Extras::default())
}

/// A job's call, with `options` added.
pub fn call_again(setup: &Setup, job: &Job, options: &[String]) -> Result<Call> {
    let arguments = job.whole_arguments();
    let (jid, mut call) = (&job.header.jid, arguments.call(&job.header.function, job.header.runner));
    if job.arguments.args.0.is_null() {
        bail!("job {jid} was interrupted before it compiled, and changed nothing; run it anew");
    }
    if setup.flags.daemon || setup.flags.asynchronous {
        bail!("a retry runs in this process, and takes neither --daemon nor --async");
    }
    let (stray, given) = lang::yaml::split_arguments(options);
    if let Some(word) = stray.first() {
        bail!("'{word}' is not of the form KEY=VALUE");
    }
    match arguments.withheld.iter().find(|key| !given.contains(key)).map(String::as_str) {
        Some("*") => bail!("the states of job {jid} may hold secrets and were not stored; run it anew"),
        Some(key) => {
            bail!("the '{key}' of job {jid} may hold secrets and was not stored; give it again as {key}=...")
        }
        None => call.args.keywords.extend(given),
    }
    Ok(call)
}

pub fn expect_same_mode(setup: &Setup, job: &Job, call: &Call) -> Result<()> {
    let is_dry = state_run(call.kind, &call.function).is_some_and(|run| run.is_dry);
    if job.summary.test && !call.args.keywords.flag("test") && !is_dry && !setup.opts.test {
        bail!("job {} ran in test mode, so it has done nothing to build on; run it anew", job.header.jid);
    }
    Ok(())
}

fn retry(setup: &Setup, job: &Job, options: &[String]) -> Result<i32> {
    let jid = &job.header.jid;
    if matches!(job.status(), Status::Queued | Status::Running) {
        bail!("job {jid} is still {}", job.status().name());
    }
    if job.undone_since(&setup.opts).iter().any(|(_, undone)| undone == jid) {
        bail!("job {jid} was undone, so there is nothing to build on; run it anew");
    }
    if state_run(kind(job.header.runner), &job.header.function).is_none() {
        bail!("job {jid} is no state run");
    }
    let call = call_again(setup, job, options)?;
    let flags = flags_after(setup, job);
    let setup = &Setup::with_options(
        setup.flags.clone(),
        if job.header.runner { Role::Master } else { Role::Minion },
        &flags,
    )?;

    let (screen, earlier) = (Screen::open(setup, &[])?, Earlier::new(&setup.opts, job));
    expect_same_mode(setup, job, &call)?;
    let order = Order { earlier: Some(earlier), ..invoke::order(setup, call.clone()) };
    invoke::run_here(setup, order, |returned, _| screen.present(call.kind, &call.function, returned))
}
