//! One job from its first event to its last: the lock, the call, and the plan if the call makes one.

use std::sync::Arc;

use lang::error::{Context as _, Error, Result};
use lang::json::Plain;
use lang::value::{Map, Value};
use saltern_worker::Enclosure;

use super::active::{ActiveJob, Terms, Wakeup, next_id};
use super::run_lock::{Held, RunLocks};
use super::secrets::Secrets;
use super::states::{self, Results};
use super::{Handle, Inbox, Order, Outside, Supervisor, rollback, standing};
use crate::function::Secrecy;
use crate::job::event::{self, End, Event, Header, Observer, Starter};
use crate::job::journal::{self, Journal};
use crate::job::protocol::{Inquiry, Output, Task};
use crate::job::undo::{self, Trail};
use crate::job::{Call, Effect, Kind, Returned};
use crate::modules::built_in::{runs_states, secrecy};

/// How deeply jobs may start jobs.
const MAX_DEPTH: usize = 32;

/// A job's place among its ancestors, and what it shares with them.
#[derive(Clone)]
pub struct Lineage {
    pub supervisor: Arc<Supervisor>,
    pub observer: Arc<dyn Observer>,
    /// The same for a job and all its descendants.
    pub run: u64,
    /// With its job id.
    pub parent: Option<(String, Handle)>,
    /// The tasks that wait for this job, the oldest first.
    pub ancestors: Vec<u64>,
    /// Started by a `no_log` state.
    pub secret: bool,
    pub secrets: Arc<Secrets>,
    pub outside: Option<Arc<dyn Outside>>,
    /// What confines all of its tasks: `--sandbox`, or the terms of the state that started it.
    pub enclosure: Option<Enclosure>,
    /// Where the changes are recorded.
    pub trail: Option<Trail>,
    pub(super) run_locks: Arc<RunLocks>,
}

impl Lineage {
    pub fn new(supervisor: Arc<Supervisor>, observer: Arc<dyn Observer>, order: &Order) -> Self {
        Self {
            supervisor,
            observer,
            run: next_id(),
            parent: None,
            ancestors: Vec::new(),
            secret: false,
            secrets: order.secrets.clone(),
            outside: order.outside.clone(),
            enclosure: None,
            trail: None,
            run_locks: Arc::default(),
        }
    }
}

pub struct JobEnd {
    /// For the user who asked. As in Salt, the tags of `no_log` states still have their names.
    pub returned: Returned,
    /// The value for everyone else, where that differs.
    pub public_value: Option<Value>,
    pub(super) effects: Vec<Effect>,
}

impl From<Returned> for JobEnd {
    fn from(returned: Returned) -> Self {
        Self { returned, public_value: None, effects: Vec::new() }
    }
}

/// The caller closes the journal, and can set other things going before it waits for the disk.
pub fn run(mut lineage: Lineage, mut order: Order, inbox: Inbox) -> (JobEnd, Journal) {
    let Order { call, context, .. } = &order;
    let (jid, opts) = (context.jid.clone(), &context.opts);
    let is_state_run = runs_states(call.kind, &call.function);
    let is_kept = (is_state_run || call.kind == Kind::Runner || order.always_journal)
        && opts.job_cache
        && !lineage.secret;
    let retry_of = order.earlier.as_ref().map(|earlier| earlier.jid.clone());
    let parent = lineage.parent.as_ref().map(|(jid, _)| jid.clone());
    let started_by = parent.as_deref().map(Starter::job).or_else(|| order.started_by.clone());
    if is_kept && opts.keep_undo {
        lineage.trail = Some(Trail::of_job(lineage.trail.take(), opts, &jid));
    }
    let undo_log = lineage.trail.as_ref().and_then(|trail| Some(trail.by.first()?.jid.clone()));
    let header = Header { parent, retry_of, started_by, undo_log, ..journal::header(&jid, call, opts) };
    let journal = if is_kept { Journal::create(opts, &jid) } else { Journal::default() };
    order.context.trail.clone_from(&lineage.trail);
    let mut job = ActiveJob::new(lineage, jid.clone(), inbox, journal);
    job.emit(Event::Job(header));
    if order.has_secrets {
        job.note_secrets();
    }
    if !is_state_run {
        job.emit_arguments(&order);
    }

    let (mut has_plan, mut run_lock) = (false, None);
    let outcome = execute(&mut job, &order, &mut has_plan, &mut run_lock);
    let rolls_back = rollback::applies_to(&job.lineage, &order) && has_plan && !job.summary().test;
    // No other run is to come between a failure and its rollback.
    let _run_lock = run_lock.filter(|_| rolls_back);
    let (mut value, mut public_value, retcode) = match outcome {
        Ok(Results { value, public_value, retcode }) => (Ok(value), public_value, retcode),
        Err(error) => (Err(error), None, 1),
    };
    let secrets = &job.lineage.secrets;
    match &mut value {
        Err(error) => secrets.mask_error(error),
        Ok(_) if has_plan || secrets.is_empty() => {}
        Ok(value) if is_state_run || is_for_display(&job.lineage, &order.call, retcode) => {
            secrets.mask_value(value)
        }
        // Whoever asks for a value gets it. A parent job's reports are masked in their turn.
        Ok(value) => public_value = secrets.masked(value).filter(|_| job.lineage.parent.is_none()),
    }
    if is_state_run && !has_plan {
        // Without a plan there is no telling what the tree would have marked `no_log`.
        job.note_secrets();
        job.emit_arguments(&order);
    }
    let effects = std::mem::take(&mut job.effects).into_inherited();
    let journal = job.finish(End {
        time: event::now(),
        retcode,
        stopped: None,
        value: Plain(value.as_ref().ok().filter(|_| !has_plan).into()),
        error: value.as_ref().err().map(Error::to_string),
        summary: None,
    });
    if let Some(trail) = job.lineage.trail.as_ref().filter(|it| it.by.len() == 1 && it.by[0].jid == jid)
        && has_plan
        && retcode == 0
        && job.summary().changed == 0
    {
        undo::log::discard_if_idle(trail.log.as_ref());
    }
    if rolls_back && retcode != 0 {
        rollback::run(job.lineage.clone(), &order, job.into_inbox());
    }
    (JobEnd { returned: Returned { jid, value, retcode }, public_value, effects }, journal)
}

/// Whether a function's result is a report to the user, and not data that was asked for.
fn is_for_display(lineage: &Lineage, call: &Call, retcode: i32) -> bool {
    lineage.parent.is_none() && (retcode != 0 || secrecy(call.kind, &call.function) == Secrecy::Result)
}

fn execute(
    job: &mut ActiveJob,
    order: &Order,
    has_plan: &mut bool,
    run_lock: &mut Option<Arc<Held>>,
) -> Result<Results> {
    let Order { call, context, .. } = order;
    let lineage = job.lineage.clone();
    if lineage.ancestors.len() > MAX_DEPTH {
        lang::bail!("{} was not run: jobs are nested deeper than the limit of {MAX_DEPTH}", call.function);
    }
    job.expect_not_stopped()?;
    if context.opts.sandbox && lineage.parent.is_none() {
        job.lineage.enclosure = Some(super::confine::run(order)?);
    }
    if rollback::applies_to(&lineage, order)
        && runs_states(call.kind, &call.function)
        && lineage.trail.is_none()
    {
        lang::bail!(
            "{} was not run: a rollback needs 'job_cache' and 'keep_undo', and one is off",
            call.function
        );
    }
    let keywords = &call.args.keywords;
    if runs_states(call.kind, &call.function) && !keywords.flag("concurrent") {
        let queue = order.queue || keywords.get("queue").map_or(context.opts.state_queue, Value::is_truthy);
        match lineage.run_locks.acquire(order, queue, job)? {
            Ok(held) => *run_lock = Some(held),
            Err(refusal) => {
                return Ok(Results { value: vec![refusal].into(), public_value: None, retcode: 1 });
            }
        }
    }
    job.show(&Event::Begun);
    job.limit_run(context.opts.run_timeout);

    let lane = lineage.supervisor.pool.lane();
    if let Some(upkeep) = &order.upkeep
        && let Some(results) = standing::run_kept(job, order, upkeep, &lane)?
    {
        *has_plan = true;
        return Ok(results);
    }
    let terms = Terms {
        context: &saltern_worker::Context::new(context).context("cannot send the options")?,
        lane: runs_states(call.kind, &call.function).then_some(&lane),
        isolated: context.opts.isolate,
        timeout: None,
        enclosure: None,
        id: &call.function,
        secret: false,
    };
    job.submit(None, &order.chore.clone().map_or_else(|| Task::Call(call.clone()), Task::Chore), terms);
    let ended = loop {
        match job.wait() {
            Wakeup::TaskEnded(ended) => break ended,
            Wakeup::Asked(_, Inquiry::Reports, question) => drop(question.answer(&Map::new())),
            _ => {}
        }
    };
    match (ended.output, ended.loss) {
        (_, Some(loss)) => lang::bail!("{} {loss}", call.function),
        (Some(Output::Returned(returned)), _) => {
            returned.value.map(|value| Results { value, public_value: None, retcode: returned.retcode })
        }
        (Some(Output::Planned(plan, context)), _) => {
            lineage.supervisor.note_plan(plan.nodes.len());
            if plan.nodes.iter().any(|node| node.no_log) {
                job.note_secrets();
            }
            job.emit_arguments(order);
            let result = match &order.upkeep {
                Some(upkeep) => standing::compiled(job, order, upkeep, (*plan, *context), &lane),
                None => {
                    states::run(job, &call.function, &plan, &context, &lane, order.earlier.as_ref(), None)
                }
            };
            *has_plan = result.is_ok();
            result
        }
        _ => lang::bail!("{} gave no result", call.function),
    }
}
