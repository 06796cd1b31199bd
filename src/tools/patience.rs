//! Waits between tries at something that is not ready yet.

use std::time::{Duration, Instant};

use lang::bail;
use lang::error::Result;

use crate::function::Cx;

pub struct Patience {
    period: Duration,
    deadline: Instant,
}

impl Patience {
    pub fn new(period: Duration, limit: Duration) -> Self {
        Self { period, deadline: Instant::now() + limit }
    }

    /// Waits for the next try, and tells whether there is to be one. The last is at the deadline.
    pub fn next_try(&self, cx: &Cx) -> Result<bool> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        pause(cx, self.period.min(left)).map(|()| !left.is_zero())
    }
}

/// Sleeps, and fails as soon as the job is stopped.
pub fn pause(cx: &Cx, span: Duration) -> Result<()> {
    if !cx.runtime.control().sleep(span) {
        bail!("It was still waiting");
    }
    Ok(())
}
