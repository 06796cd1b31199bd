//! Every job that the daemon has accepted and not finished: which wait, which run, and who follows them.

mod job;
mod relay;
mod run;
mod state;
mod status;
mod tether;

use std::mem::take;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use job::Job;
pub use job::Origin;
use lang::error::{Error, Result};
use state::State;

use super::generation::Generation;
use super::protocol::{Reply, Submission};
use super::queue::{Queue, Stored};
use super::schedule::Board;
use super::server::Client;
use super::subscribers::Subscribers;
use super::{Order, tags, watch};
use crate::job::event::Event;
use crate::job::journal::{self, Journal};
use crate::os::lock;

pub struct ActiveJobs {
    state: Mutex<State>,
    job_ended: Condvar,
    queue: Queue,
    orders: Sender<Order>,
    pub board: Board,
    pub watch: Mutex<watch::Shown>,
    /// Those who follow all jobs.
    pub event_subscribers: Subscribers,
}

impl ActiveJobs {
    pub(super) fn new(generation: Generation, orders: Sender<Order>) -> Arc<Self> {
        let (queue, board) = (Queue::new(&generation.opts), Board::open(&generation.opts));
        let state = State { generation: Some(Arc::new(generation)), ..State::default() };
        Arc::new(Self {
            state: Mutex::new(state),
            job_ended: Condvar::new(),
            queue,
            orders,
            board,
            watch: Mutex::default(),
            event_subscribers: Subscribers::default(),
        })
    }

    pub fn generation(&self) -> Result<Arc<Generation>> {
        lock(&self.state).generation.clone().ok_or_else(|| Error::new("the daemon is stopping"))
    }

    pub fn replace_generation(&self, generation: Generation) {
        let mut state = lock(&self.state);
        state.counters.reloads += 1;
        let old = state.take_generation();
        state.generation = Some(Arc::new(generation));
        // Ending its workers takes time, and needs no lock.
        drop((state, old));
    }

    /// Takes up what an earlier daemon left: queued jobs run, and those that had begun stay interrupted.
    pub fn recover(self: &Arc<Self>) -> Result<()> {
        let generation = self.generation()?;
        self.queue.remove_drafts();
        for Stored { jid, has_begun, job } in self.queue.list() {
            let opts = generation.opts_for(&job).unwrap_or_else(|_| generation.opts.clone());
            let path = journal::path(&opts, &jid);
            if !has_begun {
                // It may have a journal from when it waited for the run lock.
                let _ = std::fs::remove_file(path);
                self.admit(&mut lock(&self.state), Job::new(jid, job, Origin::Async));
                continue;
            }
            if opts.job_cache && !path.exists() {
                let mut journal = Journal::create(&opts, &jid);
                journal.note(&Event::Job(job.header(&jid, &opts)));
                journal.flush();
            }
            tracing::warn!("job {jid} was interrupted, and is not run again");
            self.queue.remove(&jid);
        }
        Ok(())
    }

    /// Once the job is safe, `confirm` gets its id and its subscribers, and says whether it is still wanted.
    pub fn submit(
        self: &Arc<Self>,
        submission: Submission,
        origin: Origin,
        confirm: impl FnOnce(&str, &Subscribers) -> bool,
    ) -> Result<()> {
        self.submit_as(journal::new_jid(), submission, origin, confirm)
    }

    pub fn submit_as(
        self: &Arc<Self>,
        jid: String,
        submission: Submission,
        origin: Origin,
        confirm: impl FnOnce(&str, &Subscribers) -> bool,
    ) -> Result<()> {
        let job = Job::new(jid, submission, origin);
        lock(&self.state).expect_room(&job)?;
        if job.is_stored {
            self.queue.add(&job.jid, &job.submission)?;
        }
        let mut state = lock(&self.state);
        let room = state.expect_room(&job);
        if room.is_ok() && confirm(&job.jid, &job.subscribers) {
            self.admit(&mut state, job);
        } else {
            drop(state);
            self.queue.remove(&job.jid);
        }
        room
    }

    fn admit(self: &Arc<Self>, state: &mut State, job: Arc<Job>) {
        state.counters.accepted += 1;
        state.by_id.insert(job.jid.clone(), job.clone());
        self.event_subscribers.publish(false, || {
            let mut call = job.submission.call();
            if job.origin.is_pillar() || matches!(job.origin, Origin::Fleet(_)) {
                call.args = Default::default();
            }
            tags::new(&job.jid, &call)
        });
        state.line_of(&job).push_back(job);
        self.begin_next(state);
    }

    pub fn follow(&self, jid: &str, client: Client, progress: bool) {
        match lock(&self.state).by_id.get(jid) {
            Some(job) => job.subscribers.add(client, progress),
            None => _ = client.reply(&Reply::Unknown),
        }
    }

    pub fn cancel(self: &Arc<Self>, jid: &str, reason: String, at_once: bool, client: Option<Client>) {
        let mut state = lock(&self.state);
        let Some(job) = state.by_id.get(jid).cloned() else {
            return client.iter().for_each(|client| _ = client.reply(&Reply::Unknown));
        };
        client.into_iter().for_each(|client| job.subscribers.add(client, false));
        job.handle.stop(reason, at_once);
        // Out of its turn, or else in it, it reads the order to stop, says so in its journal, and ends.
        let _ = self.begin(&mut state, &job);
    }

    /// Passes a line of the log to those who follow the job that it is about.
    pub fn log(&self, jid: &str, line: &str) {
        let state = lock(&self.state);
        if let Some(job) = state.by_id.get(jid).or(state.roots.get(jid)) {
            job.subscribers.publish(false, || Reply::Event {
                jid: jid.to_owned(),
                data: Event::Log { line: line.to_owned() },
            });
        }
    }

    pub fn count_scheduled(&self, name: &str) -> usize {
        lock(&self.state)
            .by_id
            .values()
            .filter(|job| matches!(&job.origin, Origin::Scheduled { entry: own, .. } if own == name))
            .count()
    }

    /// A job of the schedule or the watch that still waits for its turn is not to begin during a pause.
    pub fn cancel_scheduled(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        let is_waiting = |job: &&Arc<Job>| {
            matches!(job.origin, Origin::Scheduled { .. } | Origin::Watch { .. })
                && !job.has_begun.load(Ordering::Relaxed)
        };
        for job in Vec::from_iter(state.by_id.values().filter(is_waiting).cloned()) {
            job.handle.stop("was cancelled by a pause", false);
            let _ = self.begin(&mut state, &job);
        }
    }

    /// Accepts and begins no more jobs. Stored ones that have not begun stay on disk for the next daemon.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        let generation = state.take_generation();
        for job in take(&mut state.waiting_runs).into_iter().chain(take(&mut state.waiting_calls)) {
            state.forget(&job);
            job.subscribers.end_with(&job.deferred());
        }
        let waiting =
            state.by_id.values().filter(|job| job.takes_turns && !job.has_begun.load(Ordering::Relaxed));
        waiting.for_each(|job| job.handle.stop("was put off, as the daemon stopped", false));
        drop((state, generation));
    }

    pub fn stop_all(&self, at_once: bool) {
        lock(&self.state)
            .by_id
            .values()
            .for_each(|job| job.handle.stop("was cancelled, as the daemon stopped", at_once));
    }

    /// Returns whether every job ended in time.
    pub fn wait_until_empty(&self, patience: Duration) -> bool {
        let waited = self.job_ended.wait_timeout_while(lock(&self.state), patience, |state| !state.is_idle());
        waited.is_ok_and(|(state, _)| state.is_idle())
    }
}
