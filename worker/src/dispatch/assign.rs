//! Who runs what, and when workers come and go.

use std::time::Duration;

use super::{Action, Assignment, Dispatcher, EnclosureId, Phase, Process, Terms, Time, Verdict, WorkerId};
use crate::wire::JobId;

/// Workers in a row that may die before they are ready.
const START_BUDGET: u32 = 6;
const FIRST_BACK_OFF: Duration = Duration::from_millis(20);
/// How long there must have been no shortage before the slots double. A command that waits for room asks more
/// often than this, so no new worker takes that room.
const CALM: Duration = Duration::from_secs(1);

impl Process {
    fn suits(&self, terms: &Terms) -> bool {
        self.enclosure == terms.enclosure && (!terms.isolated || self.jobs == 0)
    }
}

impl Dispatcher {
    pub(super) fn assign(&mut self) {
        while let Some(worker) = self.spent_worker() {
            self.dismiss(worker);
        }
        let mut free = self.slots.saturating_sub(self.assignments().filter(|(_, it)| it.parked == 0).count());
        while free > 0
            && let Some((job, question)) = self.resuming.pop_front()
        {
            if let Some(worker) = self.worker_of(job)
                && let Some(assignment) = self.assignment(worker)
            {
                assignment.parked = assignment.parked.saturating_sub(1);
                free -= usize::from(assignment.parked == 0);
                self.actions.push_back(Action::Answer(worker, question));
            }
        }
        // A job without a worker keeps its claim on a slot, so that later jobs can't starve it.
        let mut unserved = 0;
        while unserved < free.min(self.limits.starting + 1)
            && let Some((&(_, job), terms)) = self.queue.iter().nth(unserved)
        {
            let Some(worker) = self.worker_for(terms) else {
                unserved += 1;
                continue;
            };
            let (Some(terms), Some(process)) = (self.dequeue(job), self.workers.get_mut(&worker)) else {
                break;
            };
            // A lane's own worker is of no help to the other jobs in the queue.
            if process.jobs > 0 && terms.lane.is_none() {
                self.crowding.note_reuse(self.now);
            }
            (process.context, process.lane) = (Some(terms.context), terms.lane.filter(|_| !terms.isolated));
            let (since, verdict, kill_at) = (self.now, None, None);
            process.phase = Phase::Busy(Assignment {
                job,
                terms,
                since,
                parked: 0,
                verdict,
                kill_at,
                killed: false,
                unanswered: 0,
            });
            self.actions.push_back(Action::Run(worker, job));
            self.next_ping.get_or_insert(self.now + self.limits.ping_interval());
            free -= 1;
        }
        self.grow(unserved);
    }

    fn idle(&self) -> impl Iterator<Item = (WorkerId, &Process, Duration)> {
        self.workers.iter().filter_map(|(&worker, process)| match process.phase {
            Phase::Idle { since } => Some((worker, process, since)),
            _ => None,
        })
    }

    /// The idle workers that no lane keeps, and since when they have been idle.
    pub(super) fn spare(&self) -> impl Iterator<Item = (WorkerId, &Process, Duration)> {
        self.idle().filter(|(_, process, _)| process.lane.is_none())
    }

    fn spent_worker(&self) -> Option<WorkerId> {
        let worn = |process: &Process| {
            process.outdated || self.limits.max_jobs.is_some_and(|most| process.jobs >= most)
        };
        let is_unwanted = |process: &Process| {
            process.enclosure.is_some() && !self.queue.values().any(|terms| process.suits(terms))
        };
        let spent = |process: &Process| {
            self.closing || (process.lane.is_none() && (worn(process) || is_unwanted(process)))
        };
        self.idle().find(|(_, process, _)| spent(process)).map(|(worker, ..)| worker)
    }

    fn worker_for(&self, terms: &Terms) -> Option<WorkerId> {
        let kept = self.idle().find(|(_, process, _)| process.lane.is_some() && process.lane == terms.lane);
        // The most recently used has the warmest caches, and lets the others reach their idle timeout.
        let spare = || {
            let fit = self.spare().filter(|(_, process, _)| process.suits(terms));
            fit.max_by_key(|&(_, process, since)| (process.context == Some(terms.context), since))
        };
        kept.filter(|(_, process, _)| !terms.isolated && process.suits(terms))
            .or_else(spare)
            .map(|(worker, ..)| worker)
    }

    /// One running job can't crowd a machine, and parked ones need new workers to get anywhere.
    pub(super) fn growth_held_until(&self) -> Option<Time> {
        let is_busy = || self.assignments().filter(|(_, it)| it.parked == 0).count() > 1;
        self.crowding.hold_until(self.now).filter(|_| is_busy())
    }

    fn grow(&mut self, unserved: usize) {
        let starting = self.workers.values().filter(|it| matches!(it.phase, Phase::Starting { .. })).count();
        if unserved == 0 && starting == 0 && self.queue.is_empty() && self.assignments().next().is_none() {
            (self.slots, self.widen_at) = (self.limits.workers, None);
        }
        if self.closing || self.start_after.is_some() || self.growth_held_until().is_some() {
            return;
        }
        let present = self.workers.values().filter(|it| !matches!(it.phase, Phase::Leaving { .. })).count();
        let cold =
            if self.failed_starts < START_BUDGET { self.limits.warm.saturating_sub(present) } else { 0 };
        let at_once = if self.failed_starts == 0 { self.limits.starting } else { 1 };
        let wanted = self.unprovided(unserved);
        for place in 0..wanted.len().max(cold).min(at_once.saturating_sub(starting)) {
            let (job, enclosure) = wanted.get(place).copied().unwrap_or_default();
            // Used workers are no good to isolated jobs, and must not pile up beside the new ones.
            let surplus = self.spare().next().filter(|_| present >= self.slots).map(|(worker, ..)| worker);
            surplus.into_iter().for_each(|worker| self.dismiss(worker));
            self.last_worker += 1;
            let phase = Phase::Starting { since: self.now };
            self.workers.insert(
                self.last_worker,
                Process { phase, context: None, lane: None, enclosure, jobs: 0, outdated: false },
            );
            self.actions.push_back(Action::Start(self.last_worker, enclosure.map(|_| job)));
        }
    }

    /// Of the first `unserved` jobs in the queue, those for which no worker is starting.
    fn unprovided(&self, unserved: usize) -> Vec<(JobId, Option<EnclosureId>)> {
        let mut wanted: Vec<_> =
            self.queue.iter().take(unserved).map(|(key, it)| (key.1, it.enclosure)).collect();
        for process in self.workers.values().filter(|it| matches!(it.phase, Phase::Starting { .. })) {
            if let Some(place) = wanted.iter().position(|(_, enclosure)| *enclosure == process.enclosure) {
                wanted.remove(place);
            }
        }
        wanted
    }

    pub(super) fn start_failed(&mut self, shortage: bool) {
        self.failed_starts += 1;
        let running = self.assignments().filter(|(_, it)| it.parked == 0).count();
        if shortage || self.failed_starts >= START_BUDGET {
            // Make do with the workers that there are, even those that lanes keep.
            for process in self.workers.values_mut() {
                process.lane = None;
            }
            self.narrow(running + self.spare().count());
        }
        if self.failed_starts < START_BUDGET {
            self.start_after = Some(self.now + FIRST_BACK_OFF * (1 << (self.failed_starts - 1)));
        } else if running == 0
            && self.queue.values().next().is_none_or(|first| self.worker_for(first).is_none())
        {
            self.queued.clear();
            let doomed = std::mem::take(&mut self.queue).into_keys();
            self.actions.extend(doomed.map(|(_, job)| Action::Finish(job, Verdict::Unavailable)));
        } else {
            self.start_after = Some(self.now + FIRST_BACK_OFF * (1 << START_BUDGET));
        }
    }

    fn narrow(&mut self, slots: usize) {
        (self.slots, self.widen_at) = (slots.clamp(1, self.slots), Some(self.now + CALM));
    }

    pub(super) fn widen(&mut self) {
        self.slots = self.slots.saturating_mul(2).min(self.limits.workers);
        self.widen_at = (self.slots < self.limits.workers).then(|| self.now + CALM);
    }

    /// Gives up a slot and the idle workers, to make room for a command.
    pub(super) fn shrink(&mut self) {
        let running = self.assignments().filter(|(_, it)| it.parked == 0).count();
        self.narrow(running.saturating_sub(1));
        let spare: Vec<_> = self.spare().map(|(worker, ..)| worker).collect();
        spare.into_iter().for_each(|worker| self.dismiss(worker));
    }
}
