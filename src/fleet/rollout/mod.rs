//! Which host gets a job next, and when. It does no I/O and has no clock.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use crate::job::remote::Pace;

/// As in Salt, a batch is a window that slides: each host that ends makes room for one more.
pub struct Rollout {
    waiting: Range<usize>,
    active: usize,
    width: usize,
    pause: Duration,
    /// When each place that a host has left may be filled, the earliest first.
    resting: VecDeque<Duration>,
    failures_left: usize,
}

impl Rollout {
    pub fn new(hosts: usize, pace: &Pace, most_at_once: Option<usize>) -> Self {
        let batch = pace.batch.map(|batch| batch.of(hosts));
        Self {
            waiting: 0..hosts,
            active: 0,
            width: batch.into_iter().chain(most_at_once).min().unwrap_or(hosts).max(1),
            pause: pace.batch_wait,
            resting: VecDeque::new(),
            failures_left: pace.max_failures.map_or(usize::MAX, |most| most.of(hosts)),
        }
    }

    /// A host that is to get the job now.
    pub fn next(&mut self, now: Duration) -> Option<usize> {
        while self.resting.pop_front_if(|until| *until <= now).is_some() {}
        let host = (self.active + self.resting.len() < self.width).then(|| self.waiting.next())??;
        self.active += 1;
        Some(host)
    }

    pub fn note_end(&mut self, has_failed: bool, now: Duration) {
        self.active -= 1;
        self.resting.push_back(now.saturating_add(self.pause));
        self.failures_left = self.failures_left.saturating_sub(has_failed.into());
        if self.failures_left == 0 {
            self.halt();
        }
    }

    /// No further host gets the job.
    pub fn halt(&mut self) {
        self.waiting.end = self.waiting.start;
    }

    /// When to call [`Self::next`] again, if no host has ended by then.
    pub fn due(&self) -> Option<Duration> {
        self.resting.front().copied().filter(|_| !self.waiting.is_empty())
    }

    pub fn is_over(&self) -> bool {
        self.active == 0 && self.waiting.is_empty()
    }
}
