//! A job on many hosts, from the command line, whichever way reaches them.

pub mod aim;
pub mod flags;
pub mod jobs;
pub mod ssh;
mod summary;

use std::sync::{Arc, OnceLock};

use flags::FleetCall;
use lang::error::{Context, Result};
use lang::map;
use lang::value::{Map, Value};

use super::present::Screen;
use super::{Setup, console, invoke, outcome, salt_flags};
use crate::fleet::nats::is_absence;
use crate::fleet::{Ending, Errand, Fleet, Office};
use crate::job::event::Starter;
use crate::job::journal::{self, Part};
use crate::job::protocol::Caller;
use crate::job::remote::Route;
use crate::job::{Call, Kind};
use crate::modules::built_in::state_run;
use crate::os::process::{self, Signal};
use crate::supervise::{Brake, Supervisor};

/// How a job's results are printed.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub is_static: bool,
    pub has_summary: bool,
    /// A host that gives no answer is left out, and is no failure.
    pub hides_absent: bool,
}

/// `session` is the id of the job that the fleet is opened for.
pub fn open(setup: &Setup, route: Route, session: &str) -> Result<Arc<Fleet>> {
    Fleet::open(office(setup)?, route, session)
}

fn office(setup: &Setup) -> Result<Office> {
    saltern_worker::raise_descriptor_limit();
    let caller = Caller::this_process();
    let supervisor = Supervisor::start(&setup.opts, false, setup.head_start.take())?;
    Ok(Office::new(setup.opts.clone(), supervisor, caller))
}

/// The id that the command's job is to have.
pub fn jid(setup: &Setup, words: &FleetCall) -> Result<String> {
    words
        .jid
        .as_deref()
        .map_or_else(|| Ok(journal::new_jid()), |jid| salt_flags::unused_jid(&setup.opts, jid))
}

/// The hosts that the command line means.
pub fn hosts(fleet: &Fleet, words: &FleetCall) -> Result<Vec<String>> {
    let mut hosts = fleet.select(&words.aim.target()?)?;
    words.subset.into_iter().for_each(|count| crate::fleet::keep_subset(&mut hosts, count));
    Ok(hosts)
}

pub fn errand(
    setup: &Setup,
    words: &FleetCall,
    jid: String,
    call: Call,
    hosts: Vec<String>,
) -> Result<Errand> {
    Ok(Errand {
        jid,
        pace: words.pace(&setup.opts),
        ..Errand::new(call, &words.aim.target()?.expression, hosts)
    })
}

/// Runs a job, prints each host's result, closes the fleet and returns the exit status.
pub fn run(setup: &Setup, fleet: &Arc<Fleet>, errand: Errand, manner: Manner) -> Result<i32> {
    let screen = Screen::open(setup, &[])?;
    if setup.flags.detailed_exitcodes {
        outcome::expect_to_have_one(&errand.call, setup.opts.asynchronous)?;
    }
    let (brake, signal) = brake_on_signals()?;
    let (jid, usual) = (errand.jid.clone(), outputter(&errand.call.function));
    let (function, is_batched) = (errand.call.function.clone(), errand.pace.batch.is_some());
    let observer = Some(Arc::new(setup.console.clone()) as _);
    let (mut all, mut printed, mut detailed) = (Map::new(), Ok(()), 0);
    let errand = Errand { started_by: Some(Starter::command()), observer, brake, ..errand };
    let parts = fleet.run(errand, &mut |Ending { host, value, retcode, error }| {
        let value = match error {
            Some(error) if fleet.route == Route::Ssh => ssh::failed_call(&error, &function),
            Some(error) => super::nats::failed_call(&error, &function),
            None if manner.hides_absent && value.as_str().is_some_and(is_absence) => return,
            None => value,
        };
        detailed |= outcome::status(&value, retcode != 0);
        if manner.is_static {
            all.insert(host, value);
        } else if printed.is_ok() {
            setup
                .console
                .aside(|| printed = screen.judged(usual, &map! { host => value }.into(), retcode != 0));
        }
    });
    setup.console.close();
    let is_hidden =
        |part: &Part| manner.hides_absent && part.failure.as_ref().is_some_and(|it| is_absence(&it.cause));
    let retcodes: Vec<i32> =
        parts.iter().filter(|(_, part)| !is_hidden(part)).map(|(_, part)| part.retcode()).collect();
    if manner.is_static {
        let in_order: Map = parts.iter().filter_map(|(host, _)| Some((&**host, all.get(host)?))).collect();
        printed = screen.judged(usual, &Value::from(in_order), false);
    }
    let parts: Vec<(&str, &Part)> = parts.iter().map(|(host, part)| (&**host, part)).collect();
    let is_for_people = screen.format().is_none_or(|format| format == "highstate" || format == "nested");
    let is_whole = manner.has_summary || (is_for_people && parts.len() > 1);
    summary::lines(&jid, &parts, is_whole).iter().for_each(|line| console::complain(line));
    if fleet.route == Route::Broker && retcodes.iter().any(|retcode| *retcode != 0) {
        console::complain("ERROR: Minions returned with non-zero exit code");
    }
    fleet.close();
    printed?;
    Ok(match signal.get() {
        Some(signal) => signal.exit_status(),
        None if setup.flags.detailed_exitcodes => outcome::of_many(detailed),
        None => status(fleet.route, is_batched, &retcodes),
    })
}

pub fn outputter(function: &str) -> &'static str {
    state_run(Kind::Execution, function).map_or("nested", |run| run.outputter)
}

/// The exit status of the Salt command that the route stands for.
fn status(route: Route, is_batched: bool, retcodes: &[i32]) -> i32 {
    let failures = retcodes.iter().filter(|retcode| **retcode != 0);
    match route {
        Route::Ssh => failures.map(|retcode| ssh::status(*retcode)).max().unwrap_or(0),
        Route::Broker if is_batched => {
            failures.map(|retcode| u8::try_from(*retcode).map_or(1, i32::from)).max().unwrap_or(0)
        }
        Route::Broker => failures.map(|_| 1).max().unwrap_or(0),
    }
}

/// The first signal cancels the job on every host, and the second does so without a grace period.
fn brake_on_signals() -> Result<(Brake, Arc<OnceLock<Signal>>)> {
    let brake = Brake::default();
    let pulled = brake.clone();
    let stop =
        move |signal: Signal, at_once| pulled.pull(format!("was interrupted by {}", signal.name()), at_once);
    let (first, signals) = invoke::catch_stop_signals(stop, process::stop_self)?;
    signals.handle_in_background().context("cannot catch signals")?;
    Ok((brake, first))
}
