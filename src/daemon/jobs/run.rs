//! Starts each job on a thread when its turn comes, and reports its end.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{io, thread};

use lang::error::{Context, Error, Result};

use super::job::{Job, Origin};
use super::relay::Relay;
use super::state::State;
use super::{ActiveJobs, tether};
use crate::daemon::generation::Generation;
use crate::daemon::protocol::{Done, Reply};
use crate::daemon::{Order, tags};
use crate::job::Returned;
use crate::os::lock;
use crate::supervise::{JOB_STACK, JobEnd};

impl ActiveJobs {
    /// Tries again to start what found no thread, and returns whether some job still has none.
    pub fn retry_stalled(self: &Arc<Self>) -> bool {
        let mut state = lock(&self.state);
        self.begin_next(&mut state);
        state.is_stalled
    }

    /// A job that finds no thread keeps its place, since its client has been promised that it will run.
    pub(super) fn begin_next(self: &Arc<Self>, state: &mut State) {
        while let Some(job) = state.next_to_begin() {
            if let Err(error) = self.begin(state, &job) {
                if !std::mem::replace(&mut state.is_stalled, true) {
                    tracing::warn!(
                        "job {} has to wait, as the daemon cannot start a thread: {error}",
                        job.jid
                    );
                    let _ = self.orders.send(Order::Wake);
                }
                return;
            }
            if job.takes_turns {
                state.current_run = Some(job.jid.clone());
            }
        }
        state.is_stalled = false;
    }

    /// Takes a job out of its line, if it is in one, and gives it a thread.
    pub(super) fn begin(self: &Arc<Self>, state: &mut State, job: &Arc<Job>) -> io::Result<()> {
        let place = state.line_of(job).iter().position(|waiting| Arc::ptr_eq(waiting, job));
        let Some((place, generation)) = place.zip(state.generation.clone()) else { return Ok(()) };
        let relay = Relay {
            jobs: self.clone(),
            job: job.clone(),
            minion: generation.opts.id.clone(),
            tether: Default::default(),
        };
        thread::Builder::new().stack_size(JOB_STACK).spawn(|| run(generation, Arc::new(relay)))?;
        state.line_of(job).remove(place);
        Ok(())
    }

    fn end(self: &Arc<Self>, Relay { job, minion, .. }: &Relay, end: JobEnd) {
        let is_deferred =
            job.is_stored && !job.has_begun.load(Ordering::Relaxed) && self.generation().is_err();
        if job.is_stored && !is_deferred {
            self.queue.remove(&job.jid);
        }
        if let Origin::Watch { done, .. } = &job.origin {
            let _ = done.send(end.returned.clone());
        }
        let done = Done::new(&job.submission, end.returned);
        if let Origin::Scheduled { entry: name, .. } = &job.origin {
            self.board.note_end(name, Some(&job.jid), done.retcode == 0);
            if done.retcode != 0 {
                tracing::warn!("the scheduled job '{name}' failed; 'saltern jobs show {}' says how", job.jid);
            }
        }
        self.event_subscribers.publish(false, || tags::returned(minion, &done, end.public_value.as_ref()));
        let mut state = lock(&self.state);
        *if done.retcode == 0 { &mut state.counters.succeeded } else { &mut state.counters.failed } += 1;
        state.forget(job);
        state.ending += 1;
        self.begin_next(&mut state);
        drop(state);
        job.subscribers.end_with(&if is_deferred { job.deferred() } else { Reply::Done(done) });
        lock(&self.state).ending -= 1;
        self.job_ended.notify_all();
    }
}

fn run(generation: Arc<Generation>, relay: Arc<Relay>) {
    let Relay { jobs, job, .. } = &*relay;
    let end = whatever_happens(&job.jid, || {
        let (order, tether) = tether::order(&generation, job)?;
        tether.into_iter().for_each(|tether| drop(relay.tether.set(tether)));
        let inbox = lock(&job.inbox).take().context("the job has run already")?;
        Ok(generation.supervisor.run(order, inbox, relay.clone()))
    });
    tether::report_end(&generation, &relay, &end);
    generation.supervisor.release_ended_jobs();
    let supervisor = Arc::downgrade(&generation.supervisor);
    drop(generation);
    jobs.end(&relay, end);
    // A job that ends beside a large run would be too early.
    if let Some(supervisor) = supervisor.upgrade().filter(|_| lock(&jobs.state).by_id.is_empty()) {
        supervisor.shrink();
    }
}

/// Even a panic must end the job, or else it would keep its turn for ever.
fn whatever_happens(jid: &str, work: impl FnOnce() -> Result<JobEnd>) -> JobEnd {
    let panicked = |_| Err(Error::new("the job met a bug in saltern; the daemon's log has the details"));
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked);
    outcome.unwrap_or_else(|error| Returned { jid: jid.to_owned(), value: Err(error), retcode: 1 }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_failed_job() {
        let returned = whatever_happens("1", || panic!("on purpose")).returned;
        assert_eq!(returned.retcode, 1);
        assert!(returned.value.unwrap_err().to_string().contains("a bug in saltern"));
    }
}
