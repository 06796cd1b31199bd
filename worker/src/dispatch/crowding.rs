//! Holds back new workers that would only take the processor from the present ones.
//!
//! It takes two signs together: workers start slowly, as they do when no core is free, and jobs are over sooner
//! than a worker starts. Either alone also shows where jobs mostly wait, and those need a worker each.

use std::time::Duration;

use super::Time;

/// The pause after a slow start, as a multiple of the time that the start lost.
const CAUTION: u32 = 16;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub struct Crowding {
    /// The part of the next start that was over before the dispatcher knew of it.
    pub head_start: Duration,
    quickest_start: Option<Duration>,
    latest_start: Duration,
    latest_job: Duration,
    pause_ends: Time,
    /// When a job last went to a worker that had finished another.
    queue_moved: Time,
}

impl Crowding {
    pub fn note_start(&mut self, took: Duration, now: Time) {
        let took = took + std::mem::take(&mut self.head_start);
        let quickest = self.quickest_start.unwrap_or(took).min(took);
        (self.quickest_start, self.latest_start) = (Some(quickest), took);
        // Starts vary by half on an idle machine.
        let lost = took.saturating_sub(quickest * 3 / 2);
        self.pause_ends = now + (lost * CAUTION).min(LONGEST_PAUSE);
    }

    pub fn note_job(&mut self, took: Duration) {
        self.latest_job = took;
    }

    pub fn note_reuse(&mut self, now: Time) {
        self.queue_moved = now;
    }

    /// The pause is cut short once the queue has stood still for as long as a start takes.
    pub fn hold_until(&self, now: Time) -> Option<Time> {
        let end = self.pause_ends.min(self.queue_moved + self.latest_start);
        (self.latest_job < self.latest_start && end > now).then_some(end)
    }
}
