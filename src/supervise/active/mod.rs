//! A job that is under way, as its thread sees it: one inbox, its timers and its journal. It knows no plan.

mod children;
mod outings;
mod requests;
mod tasks;

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use children::ChildBatch;
use foldhash::HashMap;
use lang::value::Value;
use outings::Outing;
use saltern_worker::{Question, Vigil};
use tasks::ActiveTask;
pub use tasks::{TaskEnd, Terms};

use super::effects::EffectLog;
use super::job::Lineage;
use super::{Handle, Inbox, Message, Order, locks};
use crate::job::event::{Arguments, End, Event, Summary};
use crate::job::journal::Journal;
use crate::job::protocol::Inquiry;
use crate::modules::built_in::{has_secret_arguments, state_run};

/// What [`ActiveJob::wait`] leaves to its caller.
pub enum Wakeup {
    TaskEnded(TaskEnd),
    /// The pause before a state's next attempt is over.
    RetryDue(usize),
    /// The job has been stopped, and all its tasks are being ended.
    Stopped,
    /// A task asks about the run. It is that of this state, if of any.
    Asked(Option<usize>, Inquiry, Question),
    RunLock(std::io::Result<std::fs::File>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Run(Duration),
    Task(u64),
    RetryDue(usize),
}

pub struct ActiveJob {
    pub lineage: Lineage,
    pub effects: EffectLog,
    /// Why the job was stopped, continuing "the run ...".
    pub stopped: Option<String>,
    /// Whether it or a descendant has `no_log` states, or may have.
    has_secrets: bool,
    /// Whether its journal says that it masks secrets.
    is_masking: bool,
    /// The arguments that its journal has in full.
    stored_arguments: Value,
    pub jid: String,
    inbox: Inbox,
    vigil: Vigil,
    journal: Journal,
    summary: Summary,
    tasks: HashMap<u64, ActiveTask>,
    batches: HashMap<u64, ChildBatch>,
    outings: HashMap<u64, Outing>,
    /// The threads of children that have given their result, and are syncing their journals.
    closing: VecDeque<JoinHandle<()>>,
    timers: BTreeSet<(Duration, Timer)>,
}

pub fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed)
}

impl ActiveJob {
    pub fn new(lineage: Lineage, jid: String, inbox: Inbox, journal: Journal) -> Self {
        let (effects, vigil, tasks, batches, timers) = Default::default();
        Self {
            lineage,
            effects,
            stopped: None,
            has_secrets: false,
            is_masking: false,
            stored_arguments: Value::Null,
            jid,
            inbox,
            vigil,
            journal,
            summary: Summary::default(),
            tasks,
            batches,
            outings: HashMap::default(),
            closing: VecDeque::new(),
            timers,
        }
    }

    pub fn handle(&self) -> Handle {
        self.inbox.1.clone()
    }

    /// Stores an event and shows it.
    pub fn emit(&mut self, mut event: Event) {
        self.lineage.secrets.mask_event(&mut event);
        if !self.is_masking
            && !self.lineage.secrets.is_empty()
            && matches!(event, Event::Start { .. } | Event::Result(_))
        {
            self.is_masking = true;
            self.journal.note(&Event::Masking);
        }
        self.summary.count(&event);
        self.journal.note(&event);
        self.show(&event);
    }

    /// Stores the job's arguments, but for an inline pillar, secrets, and what may turn up in a `no_log` state.
    pub fn emit_arguments(&mut self, Order { call, context, .. }: &Order) {
        let (flags, run) = (&context.opts.flags, state_run(call.kind, &call.function));
        let mut harmless = Event::Arguments(Arguments::without_secrets(call, flags.clone(), run));
        self.lineage.secrets.mask_event(&mut harmless);
        let all = Arguments::new(call, flags.clone(), None);
        let values = vec![all.args.0.clone(), all.kwargs.0.clone()].into();
        if self.has_secrets || self.lineage.secrets.occur_in(&values) || has_secret_arguments(call) {
            return self.journal.note(&harmless);
        }
        let shown = all.without_pillar();
        // No part of the pillar is stored on a host: its controller keeps that for a retry.
        if run.is_some() && !shown.withheld.is_empty() && !context.opts.has_controller {
            self.journal.keep_for_retry(all);
        }
        self.stored_arguments = values;
        self.journal.note_retractably(&Event::Arguments(shown), &harmless);
    }

    /// An argument may turn out to be a secret only later, as when the job stores it with `sdb.set`.
    fn retract_secret_arguments(&mut self) {
        if self.lineage.secrets.occur_in(&self.stored_arguments) {
            self.stored_arguments = Value::Null;
            self.journal.retract();
        }
    }

    /// Keeps the arguments of this job and its ancestors out of their journals, as any may have handed a secret down.
    pub fn note_secrets(&mut self) {
        if !std::mem::replace(&mut self.has_secrets, true) {
            self.journal.retract();
            self.lineage.parent.iter().for_each(|(_, parent)| parent.send(Message::Secrets));
        }
    }

    /// Reads an order to stop that came before the job began.
    pub fn expect_not_stopped(&mut self) -> lang::error::Result<()> {
        let Ok(Message::Stop { reason, .. }) = self.inbox.0.try_recv() else { return Ok(()) };
        lang::bail!("the job {} before it began", self.stopped.insert(reason))
    }

    pub fn show(&self, event: &Event) {
        if !self.lineage.secret {
            self.lineage.observer.observe(&self.jid, event);
        }
    }

    fn show_masked(&self, mut event: Event) {
        self.lineage.secrets.mask_event(&mut event);
        self.show(&event);
    }

    pub fn limit_run(&mut self, span: Option<Duration>) {
        self.timers.extend(span.map(|span| (self.lineage.supervisor.now() + span, Timer::Run(span))));
    }

    pub fn schedule_retry(&mut self, state: usize, span: Duration) {
        self.timers.insert((self.lineage.supervisor.now() + span, Timer::RetryDue(state)));
    }

    pub fn wait(&mut self) -> Wakeup {
        loop {
            if let Some(wakeup) = self.step() {
                return wakeup;
            }
        }
    }

    /// Emits the last event once every child has ended. The journal is complete then, but has yet to be closed.
    pub fn finish(&mut self, end: End) -> Journal {
        let stopped = self.stopped.clone();
        while !self.batches.is_empty() || self.outings.values().any(|outing| outing.brake.is_some()) {
            self.step();
        }
        self.retract_secret_arguments();
        if end.retcode == 0 {
            self.journal.rule_out_retry();
        }
        let mut end = Event::End(End { stopped, summary: Some(self.summary), ..end });
        self.lineage.secrets.mask_event(&mut end);
        self.journal.note(&end);
        self.journal.flush();
        self.show(&end);
        self.closing.drain(..).for_each(|child| drop(child.join()));
        std::mem::take(&mut self.journal)
    }

    pub fn summary(&self) -> Summary {
        self.summary
    }

    /// For a job that is to be stopped by the same handle, once this one has finished.
    pub fn into_inbox(mut self) -> Inbox {
        std::mem::replace(&mut self.inbox, Handle::new().1)
    }

    fn step(&mut self) -> Option<Wakeup> {
        let now = self.lineage.supervisor.now();
        if self.timers.first().is_some_and(|(due, _)| *due <= now) {
            return self.timers.pop_first().and_then(|(_, timer)| self.on_timer(timer));
        }
        let next_timer = self.timers.first().map(|(due, _)| *due - now);
        let patience = self.journal.flush().into_iter().chain(next_timer).min();
        let only = self.tasks.values().next().filter(|_| self.tasks.len() == 1);
        match self.vigil.receive(&self.inbox.0, only.map(|task| &task.ticket), patience).ok()? {
            Message::Stop { reason, at_once } => self.stop(reason, at_once),
            Message::RunLock(file) => Some(Wakeup::RunLock(file)),
            Message::Pool { task, event } => self.on_pool_event(task, event),
            Message::Child { batch, place, end } => self.on_child_end(batch, place, *end).and(None),
            Message::Outside { outing, answer } => self.end_outing(outing, answer).and(None),
            Message::Secrets => {
                self.note_secrets();
                None
            }
        }
    }

    fn on_timer(&mut self, timer: Timer) -> Option<Wakeup> {
        let timed_out = |span: Duration| format!("timed out after {} s", span.as_secs_f64());
        match timer {
            Timer::Run(span) => self.stop(timed_out(span), false),
            Timer::RetryDue(state) => Some(Wakeup::RetryDue(state)),
            Timer::Task(task) => {
                let reason = timed_out(self.tasks.get(&task)?.timeout?);
                self.end_task(task, &reason, &reason, false);
                None
            }
        }
    }

    fn stop(&mut self, reason: String, at_once: bool) -> Option<Wakeup> {
        for task in self.tasks.keys().copied().collect::<Vec<_>>() {
            self.end_task(task, &format!("was ended because the run {reason}"), &reason, at_once);
        }
        self.stopped.is_none().then(|| {
            self.stopped = Some(reason);
            Wakeup::Stopped
        })
    }
}

impl Drop for ActiveJob {
    /// Tasks are left only after a panic, which must not keep their locks from later jobs.
    fn drop(&mut self) {
        for (&id, task) in &self.tasks {
            task.ticket.kill();
            self.stop_children(id, "lost the job that started it", true);
            locks::feed(locks::Input::TaskEnded(id));
        }
        if self.lineage.parent.is_none() {
            locks::feed(locks::Input::RunEnded(self.lineage.run));
        }
    }
}
