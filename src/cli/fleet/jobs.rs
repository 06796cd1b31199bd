//! `saltern jobs`, for a job that ran on many hosts. What the journal lacks is first fetched from them.

use std::sync::Arc;

use lang::bail;
use lang::error::{Context, Result};
use lang::value::Map;

use super::{Manner, summary};
use crate::cli::arguments::Jobs;
use crate::cli::jobs::{READ_AGAIN, call_again, expect_same_mode, write_report};
use crate::cli::present::Screen;
use crate::cli::{Setup, console, history};
use crate::config::Role;
use crate::fleet::{Errand, some_of};
use crate::job::event::Spread;
use crate::job::journal::{self, Job, Part};
use crate::job::{Call, Kind};
use crate::supervise::{Brake, Earlier};

/// The flags that chose a job's hosts, logins and tree hold again; those about its output and its failure do not.
fn setup_after(setup: &Setup, job: &Job) -> Result<Setup> {
    const OF_ONE_RUN: [&str; 6] = ["output", "state_output", "state_verbose", "log_", "async", "rollback"];
    let mut flags = job.arguments.flags.map();
    flags.retain(|key, _| !OF_ONE_RUN.iter().any(|start| key.text().starts_with(start)));
    flags.extend(&setup.opts.flags);
    Setup::with_options(setup.flags.clone(), Role::Master, &flags)
}

/// `outline` need have no more than the job's header and arguments.
pub fn dispatch(setup: &Setup, outline: &Job, command: Jobs) -> Result<i32> {
    let setup = &setup_after(setup, outline)?;
    let jid = &outline.header.jid;
    match command {
        Jobs::Watch { .. } => {
            while journal::outline(&setup.opts, jid)?.is_live() {
                std::thread::sleep(READ_AGAIN);
            }
            let job = caught_up(setup, jid, true, &Brake::default())?;
            show(setup, &job)?;
            let retcodes: Vec<i32> = job.hosts.values().map(Part::retcode).collect();
            return Ok(super::status(spread(&job)?.route, spread(&job)?.pace.batch.is_some(), &retcodes));
        }
        Jobs::Cancel { .. } => cancel(setup, jid)?,
        Jobs::Retry { options, .. } => return retry(setup, &fetched(setup, jid)?, &options),
        Jobs::Report { .. } => write_report(setup, &fetched(setup, jid)?)?,
        _ => show(setup, &fetched(setup, jid)?)?,
    }
    Ok(0)
}

/// The runners that look a job up read only its journal, which lacks what its hosts have done since its controller left.
pub fn fetch_for(setup: &Setup, Call { kind, function, args }: &Call) -> Result<()> {
    if *kind == Kind::Runner
        && matches!(&**function, "jobs.lookup_jid" | "jobs.list_job")
        && let Some(jid) = args.positional.first().or(args.keywords.get("jid"))
        && let Ok(outline) = journal::outline(&setup.opts, &jid.text())
        && outline.header.fleet.is_some()
    {
        fetched(&setup_after(setup, &outline)?, &outline.header.jid)?;
    }
    Ok(())
}

fn spread(job: &Job) -> Result<&Spread> {
    job.header.fleet.as_deref().context("the job has no hosts")
}

/// If the hosts can't be asked, what the journal has is still worth showing.
fn fetched(setup: &Setup, jid: &str) -> Result<Job> {
    caught_up(setup, jid, false, &Brake::default()).or_else(|error| {
        console::complain(&format!("saltern: cannot ask the hosts: {error}"));
        journal::find(&setup.opts, jid)
    })
}

fn caught_up(setup: &Setup, jid: &str, waits: bool, brake: &Brake) -> Result<Job> {
    let job = journal::find(&setup.opts, jid)?;
    if job.is_live() || job.summary.awaited == 0 {
        return Ok(job);
    }
    let fleet = super::open(setup, spread(&job)?.route, &spread(&job)?.session)?;
    let outcome = fleet.catch_up(job, waits, Some(Arc::new(setup.console.clone())), brake);
    fleet.close();
    outcome.and_then(|()| journal::find(&setup.opts, jid))
}

fn show(setup: &Setup, job: &Job) -> Result<()> {
    setup.console.close();
    let (screen, mut description) = (Screen::open(setup, &[])?, history::describe(job));
    if let Some(format) = screen.format().filter(|format| *format != "highstate") {
        let hosts = job.hosts.iter().map(|(host, part)| (host, part.status()));
        description.insert("hosts", hosts.collect::<Map>());
        description.insert("return", job.value());
        return screen.data(format, &description.into());
    }
    screen.text(&history::line(job))?;
    let parts: Vec<(&str, &Part)> = job.hosts.iter().map(|(host, part)| (&**host, part)).collect();
    for (host, part) in &parts {
        let result = lang::map! { *host => part.value() }.into();
        screen.judged(super::outputter(&job.header.function), &result, part.retcode() != 0)?;
    }
    let lines = summary::lines(&job.header.jid, &parts, true);
    screen.text(&lang::text::printable(&(lines.join("\n") + "\n")))
}

fn cancel(setup: &Setup, jid: &str) -> Result<()> {
    let job = journal::find(&setup.opts, jid)?;
    match &job.header.parent {
        Some(parent) if job.is_live() => bail!("job {jid} is part of job {parent}; cancel that one"),
        None if job.is_live() => {
            bail!("job {jid} has a controller; interrupt its process, {}", job.header.pid)
        }
        _ if job.summary.awaited == 0 => bail!("job {jid} has ended already: {}", job.status().name()),
        _ => {}
    }
    let brake = Brake::default();
    brake.pull("was cancelled".into(), false);
    let job = caught_up(setup, jid, true, &brake)?;
    match &awaited(&job)[..] {
        [] => Ok(()),
        hosts => bail!("job {jid} may still run on {}", some_of(hosts)),
    }
}

fn awaited(job: &Job) -> Vec<&str> {
    job.hosts.iter().filter(|(_, part)| part.is_awaited()).map(|(host, _)| &**host).collect()
}

fn retry(setup: &Setup, job: &Job, options: &[String]) -> Result<i32> {
    follow_up(
        setup,
        job,
        "retry",
        |part| part.retcode() != 0,
        |hosts| {
            let call = call_again(setup, job, options)?;
            expect_same_mode(setup, job, &call)?;
            let earlier = Some((job.header.jid.clone(), Earlier::by_host(&setup.opts, job)));
            Ok(Errand { earlier, ..Errand::new(call, &spread(job)?.target, hosts) })
        },
    )
}

/// Each host has its own record of what it changed, under the same id.
pub fn undo(setup: &Setup, job: &Job, call: Call) -> Result<i32> {
    let setup = &setup_after(setup, job)?;
    let job = &fetched(setup, &job.header.jid)?;
    follow_up(
        setup,
        job,
        "undo",
        |part| part.job.may_have_changed(),
        |hosts| Ok(Errand::new(call, &spread(job)?.target, hosts)),
    )
}

/// Runs a further job, at the same pace, on those hosts that are due and on which this one is known to be over.
fn follow_up(
    setup: &Setup,
    job: &Job,
    verb: &str,
    is_due: fn(&Part) -> bool,
    errand: impl FnOnce(Vec<String>) -> Result<Errand>,
) -> Result<i32> {
    let (jid, spread, unknown) = (&job.header.jid, spread(job)?, awaited(job));
    if job.is_live() {
        bail!("job {jid} is still running");
    }
    if !unknown.is_empty() {
        console::complain(&format!(
            "saltern: job {jid} may still run on {}, so there is no {verb} there",
            some_of(&unknown)
        ));
    }
    let due = job.hosts.iter().filter(|(_, part)| is_due(part) && !part.is_awaited());
    let hosts: Vec<String> = due.map(|(host, _)| host.clone()).collect();
    let status = if hosts.is_empty() {
        console::complain(&format!("saltern: job {jid} has no host to {verb}"));
        0
    } else {
        let errand = Errand { pace: spread.pace, ..errand(hosts)? };
        let fleet = super::open(setup, spread.route, &errand.jid)?;
        // A program that reads JSON wants one document.
        super::run(
            setup,
            &fleet,
            errand,
            Manner { is_static: setup.opts.output.is_some(), ..Manner::default() },
        )?
    };
    Ok(status.max((!unknown.is_empty()).into()))
}
