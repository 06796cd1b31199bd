//! Holds back new workers that would only take the processor from the present ones.
//!
//! Jobs that wait need a worker each, and jobs that compute need one for each core. What tells them apart here
//! is that a worker starts more slowly when no core is free.

use std::time::Duration;

use super::Time;

/// The pause after a slow start, as a multiple of the time that the start lost.
const CAUTION: u32 = 16;
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub struct Crowding {
    quickest_start: Option<Duration>,
    latest_start: Duration,
    pause_ends: Time,
    /// When a job last went to a worker that had finished another.
    queue_moved: Time,
}

impl Crowding {
    pub fn note_start(&mut self, took: Duration, now: Time) {
        let quickest = self.quickest_start.unwrap_or(took).min(took);
        (self.quickest_start, self.latest_start) = (Some(quickest), took);
        self.pause_ends = now + ((took - quickest) * CAUTION).min(LONGEST_PAUSE);
    }

    pub fn note_reuse(&mut self, now: Time) {
        self.queue_moved = now;
    }

    /// The pause is cut short once the queue has stood still for as long as a start takes.
    pub fn hold_until(&self, now: Time) -> Option<Time> {
        Some(self.pause_ends.min(self.queue_moved + self.latest_start)).filter(|&end| end > now)
    }
}
