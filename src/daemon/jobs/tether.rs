//! Makes a job's order, and on a host of a fleet ties it to the controller that has its files and its pillar.

use std::sync::Arc;

use lang::error::Result;
use lang::json::Plain;
use lang::value::Value;

use super::job::{Job, Origin};
use super::relay::Relay;
use crate::daemon::generation::Generation;
use crate::fleet::host::{self, Tether};
use crate::fleet::nats::{BRIEFLY, Happening};
use crate::job::Returned;
use crate::job::event::Starter;
use crate::supervise::{JobEnd, Order};
use crate::tools::schedule::Publicity;

pub fn order(generation: &Generation, job: &Job) -> Result<(Order, Option<Arc<Tether>>)> {
    if let Origin::Fleet(commission) = &job.origin {
        let assignment = commission.assignment.clone();
        let opts = host::opts(&generation.minion, &generation.opts.flags, &assignment)?;
        let tether = Tether::new(&opts, &assignment, commission.uplink.clone());
        return Ok((tether.order(assignment, opts, job.submission.caller()), Some(tether)));
    }
    let mut order = generation.order(&job.jid, &job.submission)?;
    if let (Some(member), Publicity::Kept) = (&generation.member, publicity(generation, job)) {
        member.owe(&job.jid);
    }
    order.always_journal = !matches!(job.origin, Origin::Waiting);
    order.has_secrets = job.origin.is_pillar();
    if let Origin::Scheduled { pillar_secrets: Some(secrets), .. } = &job.origin {
        order.secrets = secrets.handed_on();
    }
    order.started_by = Some(match &job.origin {
        Origin::Scheduled { entry, .. } => Starter::schedule(entry),
        _ => Starter::client(&job.submission.environment),
    });
    if let Origin::Watch { upkeep, .. } = &job.origin {
        // A watch follows the files of this machine's own roots.
        return Ok((upkeep.order(order)?, None));
    }
    let is_awaited = matches!(job.origin, Origin::Waiting);
    let tether = generation
        .tie(&mut order, if is_awaited { BRIEFLY } else { generation.opts.fleet_answer_timeout })?;
    Ok((order, tether))
}

fn publicity(generation: &Generation, job: &Job) -> Publicity {
    match &job.origin {
        // What is kept is the journal.
        Origin::Scheduled { publicity: Publicity::Kept, .. } if !generation.opts.job_cache => {
            Publicity::Passing
        }
        Origin::Scheduled { publicity, .. } => *publicity,
        // The result of a `no_log` state's job is for its controller alone.
        Origin::Fleet(commission) if commission.assignment.is_secret => Publicity::None,
        _ => Publicity::Passing,
    }
}

/// Tells the job's controller, if it has one, and whoever listens to the fleet.
pub fn report_end(generation: &Generation, Relay { job, tether, .. }: &Relay, end: &JobEnd) {
    let Returned { jid, value, retcode } = &end.returned;
    match (tether.get(), &job.origin, value) {
        (Some(tether), ..) => tether.finish(&generation.supervisor, end.returned.clone().into()),
        (None, Origin::Fleet(commission), Err(error)) => {
            let reports = host::refusal(jid, &commission.assignment.call(), error.clone());
            reports.into_iter().for_each(|report| commission.uplink.report(report));
        }
        _ => {}
    }
    let Some(member) = &generation.member else { return };
    let publicity = publicity(generation, job);
    if publicity == Publicity::Kept {
        member.return_scheduled(&generation.opts, jid);
    }
    // Last, as on a slow link the controller would hear nothing while this copy of the result is under way.
    if publicity != Publicity::None {
        let shown = value.as_ref().map(|value| end.public_value.as_ref().unwrap_or(value).clone());
        let value = Plain(shown.unwrap_or_else(|error| Value::from(error.to_string())));
        let (jid, function) = (jid.clone(), job.submission.function.clone());
        member.announce(&Happening::Returned { jid, function, value, retcode: *retcode });
    }
}
