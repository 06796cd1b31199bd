//! The pool's decisions. It is told what happened and when, and answers with actions: it knows no process,
//! no socket and no clock.

mod assign;
mod crowding;
#[cfg(test)]
mod tests;
mod timers;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use foldhash::{HashMap, HashMapExt};

use crate::wire::JobId;
use crowding::Crowding;

pub type WorkerId = u64;
pub type LaneId = u64;
pub type EnclosureId = u64;
/// Time since the pool started, not counting suspensions.
pub type Time = Duration;

#[derive(Clone, Debug)]
pub struct Limits {
    pub workers: usize,
    pub warm: usize,
    /// How many workers may be starting at once.
    pub starting: usize,
    pub idle_timeout: Option<Duration>,
    pub max_jobs: Option<u64>,
    pub max_memory: Option<u64>,
    pub grace: Duration,
    pub heartbeat: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub context: u64,
    pub lane: Option<LaneId>,
    pub deadline: Option<Duration>,
    pub isolated: bool,
    /// It runs only in a worker that was started for this.
    pub enclosure: Option<EnclosureId>,
    /// Deeper jobs go first, so that waiting parents do not pile up.
    pub depth: u32,
    pub parent: Option<JobId>,
    /// Whether a worker has died without reading it.
    pub bounced: bool,
}

#[derive(Debug)]
pub enum Input {
    Submit(JobId, Terms),
    /// Stops a job; with `at_once`, without a grace period.
    Cancel {
        job: JobId,
        at_once: bool,
    },
    Ready(WorkerId),
    Done {
        worker: WorkerId,
        memory: u64,
    },
    Pong {
        worker: WorkerId,
        memory: u64,
    },
    Park(WorkerId),
    /// The answer to a parked question is there, and waits for a slot.
    Unpark {
        job: JobId,
        question: u64,
    },
    /// The process is gone. `unread` if it provably never saw its job.
    Exited {
        worker: WorkerId,
        unread: bool,
        shortage: bool,
    },
    Shortage,
    CloseLane(LaneId),
    /// Every present worker is to go when it is next free.
    Renew,
    Shutdown,
    Tick,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    /// With a queued job whose enclosure it is for, if it is for one.
    Start(WorkerId, Option<JobId>),
    Run(WorkerId, JobId),
    Answer(WorkerId, u64),
    Stop(WorkerId, JobId),
    Ping(WorkerId),
    Dismiss(WorkerId),
    Kill(WorkerId),
    Finish(JobId, Verdict),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Returned,
    Crashed,
    TimedOut(Duration),
    Cancelled { started: bool },
    Unresponsive,
    OverMemory { used: u64, limit: u64 },
    Unavailable,
}

#[derive(Debug)]
struct Process {
    phase: Phase,
    /// The context of its last job.
    context: Option<u64>,
    /// The lane that it is kept for.
    lane: Option<LaneId>,
    enclosure: Option<EnclosureId>,
    jobs: u64,
    outdated: bool,
}

#[derive(Debug)]
enum Phase {
    Starting {
        since: Time,
    },
    Idle {
        since: Time,
    },
    Busy(Assignment),
    /// Dismissed or killed, and yet to be reaped. One that lingers is killed at the time given.
    Leaving {
        kill_at: Option<Time>,
    },
}

#[derive(Debug)]
struct Assignment {
    job: JobId,
    terms: Terms,
    since: Time,
    /// Questions that it waits on without a slot.
    parked: usize,
    /// Why it is being ended.
    verdict: Option<Verdict>,
    kill_at: Option<Time>,
    killed: bool,
    /// Pings since the last pong.
    unanswered: u32,
}

#[derive(Debug)]
pub struct Dispatcher {
    limits: Limits,
    workers: BTreeMap<WorkerId, Process>,
    last_worker: WorkerId,
    queue: BTreeMap<(Reverse<u32>, JobId), Terms>,
    /// The depth of each queued job, to find it by.
    queued: HashMap<JobId, u32>,
    resuming: VecDeque<(JobId, u64)>,
    /// The number of slots: `limits.workers`, or fewer during a shortage.
    slots: usize,
    /// When to try whether a shortage is over.
    widen_at: Option<Time>,
    /// Workers in a row that died before they were ready.
    failed_starts: u32,
    start_after: Option<Time>,
    crowding: Crowding,
    next_ping: Option<Time>,
    closing: bool,
    now: Time,
    actions: VecDeque<Action>,
}

impl Dispatcher {
    pub fn new(limits: Limits) -> Self {
        Self {
            slots: limits.workers,
            widen_at: None,
            limits,
            workers: BTreeMap::new(),
            last_worker: 0,
            queue: BTreeMap::new(),
            queued: HashMap::new(),
            resuming: VecDeque::new(),
            failed_starts: 0,
            start_after: None,
            crowding: Crowding::default(),
            next_ping: None,
            closing: false,
            now: Time::ZERO,
            actions: VecDeque::new(),
        }
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// The worker that is being started has been under way for this long already.
    pub fn note_head_start(&mut self, age: Duration) {
        self.crowding.head_start += age;
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub fn handle(&mut self, input: Input, now: Time) {
        self.now = now;
        match input {
            Input::Submit(job, terms) => self.submit(job, terms),
            Input::Cancel { job, at_once } => self.cancel(job, at_once),
            Input::Ready(worker) => self.ready(worker),
            Input::Done { worker, memory } => self.done(worker, memory),
            Input::Pong { worker, memory } => self.pong(worker, memory),
            Input::Park(worker) => self.assignment(worker).into_iter().for_each(|it| it.parked += 1),
            Input::Unpark { job, question } => self.resuming.push_back((job, question)),
            Input::Exited { worker, unread, shortage } => self.exited(worker, unread, shortage),
            Input::Shortage => self.shrink(),
            Input::CloseLane(lane) => self.close_lane(lane),
            Input::Renew => self.workers.values_mut().for_each(|process| process.outdated = true),
            Input::Shutdown => self.shut_down(),
            Input::Tick => self.tick(),
        }
        self.assign();
    }

    fn assignment(&mut self, worker: WorkerId) -> Option<&mut Assignment> {
        match &mut self.workers.get_mut(&worker)?.phase {
            Phase::Busy(assignment) => Some(assignment),
            _ => None,
        }
    }

    fn assignments(&self) -> impl Iterator<Item = (WorkerId, &Assignment)> {
        self.workers.iter().filter_map(|(&worker, process)| match &process.phase {
            Phase::Busy(assignment) => Some((worker, assignment)),
            _ => None,
        })
    }

    fn worker_of(&self, job: JobId) -> Option<WorkerId> {
        self.assignments().find(|(_, assignment)| assignment.job == job).map(|(worker, _)| worker)
    }

    fn submit(&mut self, job: JobId, terms: Terms) {
        let goes_on = |parent| self.assignments().any(|(_, it)| it.job == parent && it.verdict.is_none());
        if self.closing || !terms.parent.is_none_or(goes_on) {
            return self.actions.push_back(Action::Finish(job, Verdict::Cancelled { started: false }));
        }
        self.queued.insert(job, terms.depth);
        self.queue.insert((Reverse(terms.depth), job), terms);
    }

    fn dequeue(&mut self, job: JobId) -> Option<Terms> {
        self.queue.remove(&(Reverse(self.queued.remove(&job)?), job))
    }

    fn cancel(&mut self, job: JobId, at_once: bool) {
        if self.dequeue(job).is_some() {
            self.actions.push_back(Action::Finish(job, Verdict::Cancelled { started: false }));
        } else if let Some(worker) = self.worker_of(job) {
            let end = if at_once { Self::kill } else { Self::stop };
            end(self, worker, Verdict::Cancelled { started: true });
        }
    }

    fn cancel_children(&mut self, parent: JobId, depth: u32, at_once: bool) {
        let deeper = self.queue.range(..(Reverse(depth), 0)).map(|(&(_, job), terms)| (job, terms));
        let all = deeper.chain(self.assignments().map(|(_, it)| (it.job, &it.terms)));
        let children: Vec<_> =
            all.filter(|(_, terms)| terms.parent == Some(parent)).map(|(job, _)| job).collect();
        children.into_iter().for_each(|job| self.cancel(job, at_once));
    }

    /// Asks a worker to end its job. The worker sees to the grace period; we step in if it fails to.
    fn stop(&mut self, worker: WorkerId, verdict: Verdict) {
        const MARGIN: Duration = Duration::from_millis(500);
        let kill_at = self.now + self.limits.grace + MARGIN;
        let Some(assignment) = self.assignment(worker).filter(|it| it.verdict.is_none()) else { return };
        (assignment.verdict, assignment.kill_at) = (Some(verdict), Some(kill_at));
        let (job, depth) = (assignment.job, assignment.terms.depth);
        self.actions.push_back(Action::Stop(worker, job));
        self.cancel_children(job, depth, false);
    }

    fn kill(&mut self, worker: WorkerId, verdict: Verdict) {
        let Some(assignment) = self.assignment(worker).filter(|it| !it.killed) else { return };
        assignment.verdict.get_or_insert(verdict);
        (assignment.killed, assignment.kill_at) = (true, None);
        let (job, depth) = (assignment.job, assignment.terms.depth);
        self.actions.push_back(Action::Kill(worker));
        self.cancel_children(job, depth, true);
    }

    fn ready(&mut self, worker: WorkerId) {
        if let Some(process) = self.workers.get_mut(&worker)
            && let Phase::Starting { since } = process.phase
        {
            self.crowding.note_start(self.now.saturating_sub(since), self.now);
            process.phase = Phase::Idle { since: self.now };
            self.failed_starts = 0;
        }
    }

    fn done(&mut self, worker: WorkerId, memory: u64) {
        let Some(process) = self.workers.get_mut(&worker).filter(|it| matches!(it.phase, Phase::Busy(_)))
        else {
            return;
        };
        let idle = Phase::Idle { since: self.now };
        let Phase::Busy(assignment) = std::mem::replace(&mut process.phase, idle) else { return };
        process.jobs += 1;
        self.crowding.note_job(self.now.saturating_sub(assignment.since));
        if assignment.killed {
            process.phase = Phase::Leaving { kill_at: None };
        } else if assignment.terms.isolated || self.limits.max_memory.is_some_and(|limit| memory > limit) {
            self.dismiss(worker);
        }
        // The output of a job that beat the kill is as good as any.
        let verdict =
            assignment.verdict.filter(|it| matches!(it, Verdict::TimedOut(_) | Verdict::Cancelled { .. }));
        self.finish(&assignment, verdict.unwrap_or(Verdict::Returned));
    }

    fn finish(&mut self, assignment: &Assignment, verdict: Verdict) {
        self.actions.push_back(Action::Finish(assignment.job, verdict));
        self.cancel_children(assignment.job, assignment.terms.depth, false);
    }

    fn pong(&mut self, worker: WorkerId, used: u64) {
        if let Some(assignment) = self.assignment(worker) {
            assignment.unanswered = 0;
        }
        if let Some(limit) = self.limits.max_memory.filter(|&limit| used > limit) {
            self.kill(worker, Verdict::OverMemory { used, limit });
        }
    }

    fn exited(&mut self, worker: WorkerId, unread: bool, shortage: bool) {
        let Some(process) = self.workers.remove(&worker) else { return };
        match process.phase {
            Phase::Starting { .. } => self.start_failed(shortage),
            // If a fresh worker dies on it as well, that is no accident, and it would be tried for ever.
            Phase::Busy(it) if unread && it.verdict.is_none() && (process.jobs > 0 || !it.terms.bounced) => {
                self.submit(it.job, Terms { bounced: true, ..it.terms })
            }
            Phase::Busy(assignment) => {
                self.finish(&assignment, assignment.verdict.unwrap_or(Verdict::Crashed))
            }
            Phase::Idle { .. } | Phase::Leaving { .. } => {}
        }
    }

    fn dismiss(&mut self, worker: WorkerId) {
        if let Some(process) = self.workers.get_mut(&worker) {
            process.phase = Phase::Leaving { kill_at: Some(self.now + Duration::from_secs(1)) };
            process.lane = None;
            self.actions.push_back(Action::Dismiss(worker));
        }
    }

    fn close_lane(&mut self, lane: LaneId) {
        for process in self.workers.values_mut().filter(|process| process.lane == Some(lane)) {
            process.lane = None;
        }
        for terms in self.queue.values_mut().filter(|terms| terms.lane == Some(lane)) {
            terms.lane = None;
        }
    }

    fn shut_down(&mut self) {
        self.closing = true;
        let running = self.assignments().map(|(_, it)| it.job);
        let jobs: Vec<_> = self.queue.keys().map(|&(_, job)| job).chain(running).collect();
        jobs.into_iter().for_each(|job| self.cancel(job, false));
        for (&worker, process) in &mut self.workers {
            if let Phase::Starting { .. } = process.phase {
                process.phase = Phase::Leaving { kill_at: None };
                self.actions.push_back(Action::Kill(worker));
            }
        }
    }
}
