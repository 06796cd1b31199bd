//! One job from its first event to its last: the lock, the call, and the plan if the call makes one.

use std::sync::Arc;

use lang::error::{Context as _, Error, Result};
use lang::json::Plain;
use lang::value::{Map, Value};

use super::active::{ActiveJob, Terms, Wakeup};
use super::run_lock::RunLocks;
use super::{Inbox, Order, Supervisor, states};
use crate::job::event::{self, Arguments, End, Event, Header, Observer};
use crate::job::journal::{self, Journal};
use crate::job::protocol::{Output, Task};
use crate::job::{Kind, Returned};
use crate::modules::built_in::{runs_states, state_run};

/// How deeply jobs may start jobs.
const MAX_DEPTH: usize = 32;

/// A job's place among its ancestors, and what it shares with them.
#[derive(Clone)]
pub struct Lineage {
    pub supervisor: Arc<Supervisor>,
    pub observer: Arc<dyn Observer>,
    pub root: String,
    pub parent: Option<String>,
    /// The pool jobs that wait for this job, the oldest first.
    pub ancestors: Vec<u64>,
    /// Started by a `no_log` state.
    pub secret: bool,
    run_locks: Arc<RunLocks>,
}

impl Lineage {
    pub fn new(supervisor: Arc<Supervisor>, observer: Arc<dyn Observer>, jid: &str) -> Self {
        Self {
            supervisor,
            observer,
            root: jid.to_owned(),
            parent: None,
            ancestors: Vec::new(),
            secret: false,
            run_locks: Arc::default(),
        }
    }
}

pub fn run(lineage: Lineage, order: Order, inbox: Inbox) -> Returned {
    let Order { call, context, .. } = &order;
    let (jid, opts) = (context.jid.clone(), &context.opts);
    let is_state_run = runs_states(call.kind, &call.function);
    let is_kept = (is_state_run || call.kind == Kind::Runner || order.always_journal)
        && opts.job_cache
        && !lineage.secret;
    let retry_of = order.earlier.as_ref().map(|earlier| earlier.jid.clone());
    let header = Header { parent: lineage.parent.clone(), retry_of, ..journal::header(&jid, call, opts) };
    let journal = if is_kept { Journal::create(opts, &jid) } else { Journal::default() };
    let mut job = ActiveJob::new(lineage, jid.clone(), inbox, journal);
    job.emit(Event::Job(header));
    if !is_state_run {
        job.emit(arguments(&order, false));
    }

    let mut has_plan = false;
    let (value, retcode) = match execute(&mut job, &order, &mut has_plan) {
        Ok((value, retcode)) => (Ok(value), retcode),
        Err(error) => (Err(error), 1),
    };
    if is_state_run && !has_plan {
        // Without a plan there is no telling what the tree would have marked `no_log`.
        job.emit(arguments(&order, true));
    }
    job.finish(End {
        time: event::now(),
        retcode,
        stopped: None,
        value: Plain(value.as_ref().ok().filter(|_| !has_plan).into()),
        error: value.as_ref().err().map(Error::to_string),
    });
    Returned { jid, value, retcode }
}

fn execute(job: &mut ActiveJob, order: &Order, has_plan: &mut bool) -> Result<(Value, i32)> {
    let Order { call, context, .. } = order;
    let lineage = job.lineage.clone();
    if lineage.ancestors.len() > MAX_DEPTH {
        lang::bail!("{} was not run: jobs are nested deeper than the limit of {MAX_DEPTH}", call.function);
    }
    job.expect_not_stopped()?;
    let (keywords, mut _run_lock) = (&call.args.keywords, None);
    if runs_states(call.kind, &call.function) && !keywords.flag("concurrent") {
        let queue = order.queue || keywords.get("queue").map_or(context.opts.state_queue, Value::is_truthy);
        match lineage.run_locks.acquire(order, queue, job)? {
            Ok(held) => _run_lock = Some(held),
            Err(refusal) => return Ok((vec![refusal].into(), 1)),
        }
    }
    job.show(&Event::Begun);
    job.limit_run(context.opts.run_timeout);

    let lane = lineage.supervisor.pool.lane();
    let terms = Terms {
        context: &saltern_worker::Context::new(context).context("cannot send the options")?,
        lane: runs_states(call.kind, &call.function).then_some(&lane),
        isolated: context.opts.isolate,
        timeout: None,
        id: &call.function,
        secret: false,
    };
    job.submit(None, &Task::Call(call.clone()), terms);
    let ended = loop {
        match job.wait() {
            Wakeup::TaskEnded(ended) => break ended,
            Wakeup::WantsReports(question) => drop(question.answer(&Map::new())),
            _ => {}
        }
    };
    match (ended.output, ended.loss) {
        (_, Some(loss)) => lang::bail!("{} {loss}", call.function),
        (Some(Output::Returned(returned)), _) => returned.value.map(|value| (value, returned.retcode)),
        (Some(Output::Planned(plan, context)), _) => {
            job.emit(arguments(order, plan.nodes.iter().any(|node| node.no_log)));
            let result = states::run(job, &plan, &context, &lane, order.earlier.as_ref());
            *has_plan = result.is_ok();
            result
        }
        _ => lang::bail!("{} gave no result", call.function),
    }
}

fn arguments(order: &Order, withhold: bool) -> Event {
    let withhold = state_run(order.call.kind, &order.call.function).filter(|_| withhold);
    Event::Arguments(Arguments::new(&order.call, order.context.opts.flags.clone(), withhold))
}
