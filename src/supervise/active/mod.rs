//! A job that is under way, as its thread sees it: one inbox, its timers and its journal. It knows no plan.

mod children;
mod requests;
mod tasks;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use children::ChildBatch;
use foldhash::HashMap;
use saltern_worker::{Question, Vigil};
use tasks::ActiveTask;
pub use tasks::{TaskEnd, Terms};

use super::job::Lineage;
use super::{Handle, Inbox, Message};
use crate::job::Effect;
use crate::job::event::{End, Event};
use crate::job::journal::Journal;

/// What [`ActiveJob::wait`] leaves to its caller.
pub enum Wakeup {
    TaskEnded(TaskEnd),
    /// The pause before a state's next attempt is over.
    RetryDue(usize),
    /// The job has been stopped, and all its tasks are being ended.
    Stopped,
    WantsReports(Question),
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
    pub effects: Vec<Effect>,
    /// Why the job was stopped, continuing "the run ...".
    pub stopped: Option<String>,
    jid: String,
    inbox: Inbox,
    vigil: Vigil,
    journal: Journal,
    tasks: HashMap<u64, ActiveTask>,
    batches: HashMap<u64, ChildBatch>,
    timers: BTreeSet<(Duration, Timer)>,
}

fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed)
}

impl ActiveJob {
    pub fn new(lineage: Lineage, jid: String, inbox: Inbox, journal: Journal) -> Self {
        let (effects, vigil, tasks, batches, timers) = Default::default();
        Self { lineage, effects, stopped: None, jid, inbox, vigil, journal, tasks, batches, timers }
    }

    pub fn handle(&self) -> Handle {
        self.inbox.1.clone()
    }

    /// Stores an event and shows it.
    pub fn emit(&mut self, event: Event) {
        self.journal.note(&event);
        self.show(&event);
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

    /// Emits the last event, once every child has ended.
    pub fn finish(mut self, end: End) {
        let stopped = self.stopped.clone();
        while !self.batches.is_empty() {
            self.step();
        }
        let end = Event::End(End { stopped, ..end });
        self.journal.note(&end);
        self.journal.flush();
        self.show(&end);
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
            Message::Child { batch, place, returned } => {
                self.on_child_end(batch, place, *returned);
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
