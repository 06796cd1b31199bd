//! `saltern fleet call`, which is Salt's `salt`.

use std::sync::Arc;

use lang::bail;
use lang::error::{Error, ErrorKind, Result};
use lang::value::Value;

use super::SaltCall;
use crate::cli::fleet::{self, Manner};
use crate::cli::present::{self, Screen};
use crate::cli::{Setup, console, outcome};
use crate::fleet::nats::LONGEST_TTL;
use crate::fleet::{Ending, Errand, Fleet};
use crate::job::Kind;
use crate::job::event::Starter;
use crate::job::remote::Route;
use crate::modules::built_in::runs_states;

/// Salt's status where no host is meant.
const NO_RETURN: i32 = 2;

pub fn call(setup: &Setup, mut salt: SaltCall) -> Result<i32> {
    salt.expect_supported()?;
    expect_sensible(setup, &salt)?;
    if salt.doc {
        // A single word is what to document.
        let words = &mut salt.words;
        let subject = words.function.replace("sys.doc".into()).or_else(|| words.aim.target.take());
        words.arguments.splice(..0, subject);
        words.aim.target.get_or_insert_with(|| "*".into());
    }
    let (words, jid) = (&salt.words, fleet::jid(setup, &salt.words)?);
    let (target, call) = (words.aim.target()?, (!words.preview_target).then(|| words.call()).transpose()?);
    let fleet = fleet::open(setup, Route::Broker, &jid)?;
    let mut hosts = fleet::hosts(&fleet, words)?;
    if hosts.is_empty() {
        console::complain("No minions matched the target. No command was sent, no jid was assigned.");
        console::complain("ERROR: No return received");
        fleet.close();
        return Ok(if setup.flags.detailed_exitcodes { 1 } else { NO_RETURN });
    }
    let Some(call) = call else {
        fleet.close();
        return Screen::open(setup, &[])?.data("nested", &hosts.into()).map(|()| 0);
    };
    if target.kind == "list" && words.subset.is_none() {
        // One that is named and not enrolled is reported, as a slip of the hand would pass unseen otherwise.
        hosts.extend(target.expression.split(',').map(|id| id.trim().to_owned()).filter(|id| !id.is_empty()));
        hosts.sort();
        hosts.dedup();
    }
    let is_many = salt.batch_safe_limit.is_some_and(|limit| limit > 1 && hosts.len() >= limit);
    let mut errand = fleet::errand(setup, words, jid, call, hosts)?;
    (errand.pace.patience, errand.pace.ttl) = (salt.timeout.filter(|it| !it.is_zero()), salt.ttl);
    if is_many && errand.pace.batch.is_none() {
        console::complain("NOTICE: Too many minions targeted, switching to batch execution.");
        errand.pace.batch = Some(salt.batch_safe_size);
    }
    if errand.pace.batch.is_some() && (setup.opts.asynchronous || salt.ttl.is_some()) {
        fleet.close();
        bail!("saltern does not support batches with --async or --ttl: only this command can pace them");
    }
    if setup.opts.asynchronous {
        return send_off(setup, &fleet, errand);
    }
    if words.verbose {
        console::complain(&format!("jid: {}", errand.jid));
    }
    let manner =
        Manner { is_static: words.is_static, has_summary: words.summary, hides_absent: salt.hide_timeout };
    fleet::run(setup, &fleet, errand, manner)
}

/// What a host's result is if its function has raised an error.
pub fn failed_call(error: &Error, function: &str) -> Value {
    match error.kind {
        ErrorKind::Unavailable => error.to_string(),
        ErrorKind::Usage => format!("ERROR executing '{function}': {error}"),
        ErrorKind::Failed => format!("ERROR: {error}"),
    }
    .into()
}

fn expect_sensible(setup: &Setup, salt: &SaltCall) -> Result<()> {
    if setup.flags.daemon {
        bail!("--daemon is for a job on this machine; a fleet's jobs run in its hosts' daemons anyway");
    }
    if salt.ttl.is_some_and(|ttl| ttl > LONGEST_TTL) {
        bail!("--ttl: a job can wait for {} days at most", LONGEST_TTL.as_secs() / 86400);
    }
    if setup.opts.has_own_tree() && (setup.opts.asynchronous || salt.ttl.is_some()) {
        bail!(
            "--file-root and --pillar-root go with neither --async nor --ttl: 'serve' has the config's roots"
        );
    }
    Ok(())
}

/// Returns once each host has the job, or the job waits for it, or it is named as missing.
fn send_off(setup: &Setup, fleet: &Arc<Fleet>, errand: Errand) -> Result<i32> {
    if setup.flags.detailed_exitcodes {
        outcome::expect_to_have_one(&errand.call, true).inspect_err(|_| fleet.close())?;
    }
    if runs_states(Kind::Execution, &errand.call.function) && !fleet.way.is_served() {
        tracing::warn!(
            "the hosts need 'saltern fleet serve' for this job's files and pillar, and none is running"
        );
    }
    let (jid, mut reasons) = (errand.jid.clone(), std::collections::HashMap::new());
    let errand = Errand { started_by: Some(Starter::command()), is_detached: true, ..errand };
    let parts = fleet.run(errand, &mut |Ending { host, value, .. }| drop(reasons.insert(host, value)));
    fleet.close();
    for (host, _) in parts.iter().filter(|(_, part)| part.failure.is_some()) {
        reasons.get(&**host).iter().for_each(|reason| console::complain(&format!("{host}: {reason}")));
    }
    present::print(&format!("Executed command with job ID: {jid}\n"));
    Ok(0)
}
