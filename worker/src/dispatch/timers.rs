//! Deadlines, heartbeats and idle timeouts.

use std::time::Duration;

use super::{Action, Dispatcher, Limits, Phase, Time, Verdict, WorkerId};

impl Limits {
    pub(super) fn ping_interval(&self) -> Duration {
        // Each pong reports the worker's memory, which can grow fast.
        let most = if self.max_memory.is_some() { Duration::from_millis(50) } else { Duration::MAX };
        (self.heartbeat / 4).clamp(Duration::from_millis(1), most)
    }
}

impl Dispatcher {
    /// When [`Input::Tick`](super::Input::Tick) is next needed. An idle pool needs none.
    pub fn next_tick(&self) -> Option<Time> {
        let of_workers = self.workers.values().filter_map(|process| self.due(&process.phase));
        of_workers
            .chain(self.next_ping)
            .chain(self.start_after)
            .chain(self.widen_at)
            .chain(self.growth_held_until())
            .chain(self.next_retirement().map(|it| it.1))
            .min()
    }

    fn due(&self, phase: &Phase) -> Option<Time> {
        match phase {
            Phase::Starting { since } => Some(*since + self.limits.heartbeat.max(Duration::from_secs(10))),
            Phase::Idle { .. } => None,
            Phase::Busy(it) if it.verdict.is_some() => it.kill_at,
            Phase::Busy(it) => it.since.checked_add(it.terms.deadline?),
            Phase::Leaving { kill_at } => *kill_at,
        }
    }

    fn next_retirement(&self) -> Option<(WorkerId, Time)> {
        let timeout = self.limits.idle_timeout.filter(|_| self.spare().count() > self.limits.warm)?;
        self.spare()
            .min_by_key(|&(.., since)| since)
            .and_then(|(worker, _, since)| Some((worker, since.checked_add(timeout)?)))
    }

    pub(super) fn tick(&mut self) {
        let now = self.now;
        self.start_after.take_if(|time| *time <= now);
        if self.widen_at.is_some_and(|time| time <= now) {
            self.widen();
        }
        while let Some((worker, _)) = self.next_retirement().filter(|&(_, time)| time <= now) {
            self.dismiss(worker);
        }
        let overdue =
            self.workers.iter().filter(|(_, it)| self.due(&it.phase).is_some_and(|time| time <= now));
        for worker in overdue.map(|(&worker, _)| worker).collect::<Vec<_>>() {
            self.expire(worker);
        }
        if self.next_ping.take_if(|time| *time <= now).is_some() {
            self.ping();
        }
    }

    fn expire(&mut self, worker: WorkerId) {
        let Some(process) = self.workers.get_mut(&worker) else { return };
        match &mut process.phase {
            Phase::Busy(assignment) => match (assignment.verdict, assignment.terms.deadline) {
                (Some(verdict), _) => self.kill(worker, verdict),
                (None, deadline) => self.stop(worker, Verdict::TimedOut(deadline.unwrap_or_default())),
            },
            phase => {
                let was_starting = matches!(phase, Phase::Starting { .. });
                *phase = Phase::Leaving { kill_at: None };
                self.actions.push_back(Action::Kill(worker));
                if was_starting {
                    self.start_failed(false);
                }
            }
        }
    }

    /// Pings are counted rather than timed, so a pause of this process can't be blamed on a worker.
    fn ping(&mut self) {
        let interval = self.limits.ping_interval();
        let patience = self.limits.heartbeat.div_duration_f64(interval).ceil() as u32;
        for worker in self.assignments().map(|(worker, _)| worker).collect::<Vec<_>>() {
            self.next_ping = Some(self.now + interval);
            let Some(assignment) = self.assignment(worker) else { continue };
            assignment.unanswered += 1;
            if assignment.unanswered > patience {
                self.kill(worker, Verdict::Unresponsive);
            } else if assignment.unanswered <= 64 {
                // More could fill the pipe of a stopped worker, and block us.
                self.actions.push_back(Action::Ping(worker));
            }
        }
    }
}
