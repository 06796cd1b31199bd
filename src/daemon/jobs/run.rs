//! Starts each job on a thread when its turn comes, and reports its end.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::ActiveJobs;
use super::job::{Job, Origin, deferred};
use super::relay::Relay;
use super::state::State;
use crate::daemon::protocol::{Done, Reply};
use crate::daemon::tags;
use crate::job::Returned;
use crate::os::lock;
use crate::supervise::{Inbox, JOB_STACK};

impl ActiveJobs {
    pub(super) fn begin_next(self: &Arc<Self>, state: &mut State) {
        while state.current_run.is_none()
            && state.generation.is_some()
            && let Some((job, inbox)) = state.waiting_runs.pop_front()
        {
            state.current_run = Some(job.jid.clone());
            self.begin(state, job, inbox);
        }
    }

    pub(super) fn begin(self: &Arc<Self>, state: &mut State, job: Arc<Job>, inbox: Inbox) {
        let Some(generation) = state.generation.clone() else { return };
        let relay =
            Arc::new(Relay { jobs: self.clone(), job: job.clone(), minion: generation.opts.id.clone() });
        let run = move || {
            let Relay { jobs, job, .. } = &*relay;
            let returned = match generation.order(&job.jid, &job.submission) {
                Ok(mut order) => {
                    order.always_journal = job.origin != Origin::Waiting;
                    generation.supervisor.run(order, inbox, relay.clone())
                }
                Err(error) => Returned { jid: job.jid.clone(), value: Err(error), retcode: 1 },
            };
            let supervisor = Arc::downgrade(&generation.supervisor);
            drop(generation);
            jobs.end(&relay, returned);
            // A job that ends beside a large run would be too early.
            if let Some(supervisor) = supervisor.upgrade().filter(|_| lock(&jobs.state).by_id.is_empty()) {
                supervisor.shrink();
            }
        };
        if let Err(error) = std::thread::Builder::new().stack_size(JOB_STACK).spawn(run) {
            let reason = format!("the daemon cannot start job {}: {error}", job.jid);
            tracing::error!("{reason}");
            state.forget(&job);
            self.queue.remove(&job.jid);
            job.subscribers.end_with(&Reply::Refused { reason });
        }
    }

    fn end(self: &Arc<Self>, Relay { job, minion, .. }: &Relay, returned: Returned) {
        let is_deferred =
            job.is_stored && !job.has_begun.load(Ordering::Relaxed) && self.generation().is_err();
        if job.is_stored && !is_deferred {
            self.queue.remove(&job.jid);
        }
        let done = Done::new(&job.submission, returned);
        if let (Origin::Scheduled(name), 1..) = (&job.origin, done.retcode) {
            tracing::warn!("the scheduled job '{name}' failed; 'saltern jobs show {}' says how", job.jid);
        }
        self.event_subscribers.publish(false, || tags::returned(minion, &done));
        let mut state = lock(&self.state);
        *if done.retcode == 0 { &mut state.counters.succeeded } else { &mut state.counters.failed } += 1;
        state.forget(job);
        self.begin_next(&mut state);
        drop(state);
        job.subscribers.end_with(&if is_deferred { deferred(job) } else { Reply::Done(done) });
        self.job_ended.notify_all();
    }
}
