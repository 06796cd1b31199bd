//! Looking for news a little while before going to sleep.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::Ticket;
use crate::parent::Loan;

/// A few times what it costs to put a thread to sleep and wake it, in a virtual machine.
const SPAN: Duration = Duration::from_micros(250);
const MOST_SKIPPED: u32 = 255;

/// How long it may keep its core to itself. Offering it to others makes every look slower.
const UNBROKEN: Duration = Duration::from_micros(30);

/// A look that finds nothing takes less, even with an offer of the core that nobody takes up.
const LONGEST_LOOK: Duration = Duration::from_micros(3);

/// Spares a thread the cost of sleeping, where news comes within microseconds.
///
/// It looks again and again for a moment, and soon gives way to other threads in between. Where that does not pay,
/// because jobs are slow or the machine is busy, it soon does so for only one wait in hundreds. The pool has
/// one at each end of a socket; keep one for the channel of [`Submission::submit_to`](crate::Submission::submit_to).
#[derive(Default)]
pub struct Vigil {
    /// How many waits to sleep through after the next miss, and before the next try.
    penalty: u32,
    skip: u32,
    /// Another thread ran just before the last news came, so its sender may well need this very core.
    shares_core: bool,
    /// Whether such news counts as a miss.
    avoids_sharing: bool,
    loan: Option<Loan>,
}

impl Vigil {
    /// Workers are many, and where they have to take turns on a core they get more done by sleeping.
    pub(crate) fn of_worker() -> Self {
        Self { avoids_sharing: true, ..Self::default() }
    }

    /// As [`Receiver::recv_timeout`], or [`Receiver::recv`] if there is no `patience`.
    ///
    /// If the news is likely to be the end of one job, give it as `awaited`. This thread then reads that worker's
    /// socket itself, and may be the one to run the function that was given to `submit_to`.
    pub fn receive<T>(
        &mut self,
        channel: &Receiver<T>,
        awaited: Option<&Ticket>,
        patience: Option<Duration>,
    ) -> Result<T, RecvTimeoutError> {
        if let Ok(message) = channel.try_recv() {
            return Ok(message);
        }
        let earlier = self.loan.take();
        let mut loan = awaited.filter(|_| self.skip == 0).and_then(|job| Loan::renew(earlier, job));
        let found = self.keep(|| {
            loan.take_if(|loan| !loan.look());
            channel.try_recv().ok()
        });
        // The next job is likely to go to the same worker, unless this one is slow.
        self.loan = loan.filter(|_| found.is_some());
        match (found, patience) {
            (Some(message), _) => Ok(message),
            (None, Some(patience)) => channel.recv_timeout(patience),
            (None, None) => Ok(channel.recv()?),
        }
    }

    /// What `look` found, or `None` if it is time to sleep.
    pub(crate) fn keep<T>(&mut self, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        if self.skip > 0 {
            self.skip -= 1;
            return None;
        }
        if let found @ Some(_) = look() {
            return found;
        }
        let (began, mut waited) = (Instant::now(), Duration::ZERO);
        let unbroken = if self.shares_core { Duration::ZERO } else { UNBROKEN };
        loop {
            if waited >= unbroken {
                thread::yield_now();
            }
            let before = std::mem::replace(&mut waited, began.elapsed());
            self.shares_core = waited > before + LONGEST_LOOK;
            let found = look();
            // News that came while another program had our core would have woken us sooner.
            if waited > SPAN || (found.is_some() && self.shares_core && self.avoids_sharing) {
                self.penalty = (self.penalty * 2 + 1).min(MOST_SKIPPED);
                self.skip = self.penalty;
                return found;
            } else if found.is_some() {
                self.penalty -= self.penalty.div_ceil(4);
                return found;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_no_news_comes_few_waits_look_for_it() {
        let mut vigil = Vigil::default();
        let has_looked = |_: &u32| {
            let mut looked = false;
            vigil.keep(|| {
                looked = true;
                None::<()>
            });
            looked
        };
        assert_eq!((0..1000).filter(has_looked).count(), 10);
    }

    #[test]
    fn a_worker_that_had_to_share_its_core_sleeps_through_the_next_wait() {
        let mut vigil = Vigil::of_worker();
        let mut news = [None, None, Some(())].into_iter();
        vigil.keep(|| {
            // As if another thread had the core.
            thread::sleep(LONGEST_LOOK * 2);
            news.next().flatten()
        });
        assert_eq!(vigil.keep(|| Some(())), None);
    }
}
