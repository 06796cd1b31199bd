//! Takes a job's events to those who follow it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use super::ActiveJobs;
use super::job::Job;
use crate::daemon::protocol::Reply;
use crate::daemon::tags;
use crate::fleet::host::Tether;
use crate::job::event::{Event, Observer};
use crate::os::lock;

pub struct Relay {
    pub jobs: Arc<ActiveJobs>,
    pub job: Arc<Job>,
    pub minion: String,
    /// Of a job that has a controller.
    pub tether: OnceLock<Arc<Tether>>,
}

impl Observer for Relay {
    fn has_event_bus(&self) -> bool {
        true
    }

    fn observe(&self, jid: &str, event: &Event) {
        let (jobs, job, is_root) = (&self.jobs, &self.job, jid == self.job.jid);
        let forward = |is_progress| {
            job.subscribers
                .publish(is_progress, || Reply::Event { jid: jid.to_owned(), data: event.in_pairs() })
        };
        self.tether.get().iter().for_each(|tether| tether.observe(jid, event));
        match event {
            Event::Begun if is_root => {
                if job.is_stored {
                    jobs.queue.mark_begun(jid, &job.submission);
                }
                job.has_begun.store(true, Ordering::Relaxed);
            }
            Event::Job(_) if !is_root => drop(lock(&jobs.state).roots.insert(jid.to_owned(), job.clone())),
            Event::End(_) if !is_root => drop(lock(&jobs.state).roots.remove(jid)),
            Event::Print { .. } | Event::Output { .. } | Event::Log { .. } => forward(false),
            Event::Plan { .. } | Event::Busy { .. } => forward(true),
            Event::Result(finished) => {
                forward(true);
                jobs.event_subscribers
                    .publish(false, || tags::progress(jid, &self.minion, &finished.report.0));
            }
            Event::Fired { tag, data } => jobs.event_subscribers.publish(false, || tags::fired(tag, &data.0)),
            _ => {}
        }
    }
}
