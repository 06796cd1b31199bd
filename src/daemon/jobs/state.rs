//! What is known of the active jobs, all under one lock.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use lang::bail;
use lang::error::Result;

use super::job::Job;
use crate::daemon::generation::Generation;

/// A job that has begun has a thread even while it waits for a slot, so few begin beyond the slots. Some must,
/// as a job may hold none: between two tries of a state, or while it waits for its children.
const BEYOND_THE_SLOTS: usize = 16;

#[derive(Default)]
pub struct State {
    /// Gone once the daemon is stopping.
    pub generation: Option<Arc<Generation>>,
    pub by_id: BTreeMap<String, Arc<Job>>,
    /// The root of each running child job.
    pub roots: HashMap<String, Arc<Job>>,
    /// State runs that wait their turn.
    pub waiting_runs: VecDeque<Arc<Job>>,
    /// Other jobs, which wait only until fewer have begun.
    pub waiting_calls: VecDeque<Arc<Job>>,
    /// The state run whose turn it is.
    pub current_run: Option<String>,
    /// The next job to begin found no thread.
    pub is_stalled: bool,
    /// Jobs that are over, and whose clients are yet to be told.
    pub ending: usize,
    pub counters: Counters,
}

#[derive(Clone, Copy, Default)]
pub struct Counters {
    pub accepted: u64,
    pub refused: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub reloads: u64,
    /// These two are of the generations before the present one, which counts its own.
    pub workers_started: u64,
    pub workers_crashed: u64,
}

impl State {
    /// Keeps its counts, since a counter must never fall.
    pub fn take_generation(&mut self) -> Option<Arc<Generation>> {
        let generation = self.generation.take()?;
        let pool = generation.supervisor.status();
        self.counters.workers_started += pool.started;
        self.counters.workers_crashed += pool.crashed;
        Some(generation)
    }

    pub fn expect_room(&mut self, job: &Job) -> Result<()> {
        let Some(Generation { opts, .. }) = self.generation.as_deref() else {
            bail!("the daemon is stopping")
        };
        let limit = opts.daemon_queue_limit;
        // Other calls wait only for a worker.
        let waiting = if job.takes_turns {
            self.waiting_runs.len()
        } else {
            (self.by_id.len() - self.waiting_runs.len()).saturating_sub(opts.workers)
        };
        if waiting >= limit {
            self.counters.refused += 1;
            bail!("the daemon's queue is full: {waiting} jobs are waiting (daemon_queue_limit)");
        }
        Ok(())
    }

    pub fn line_of(&mut self, job: &Job) -> &mut VecDeque<Arc<Job>> {
        if job.takes_turns { &mut self.waiting_runs } else { &mut self.waiting_calls }
    }

    pub fn next_to_begin(&self) -> Option<Arc<Job>> {
        let slots = self.generation.as_ref()?.opts.workers;
        let begun = self.by_id.len() - self.waiting_runs.len() - self.waiting_calls.len();
        let run = self.waiting_runs.front().filter(|_| self.current_run.is_none());
        run.or(self.waiting_calls.front().filter(|_| begun < slots.saturating_add(BEYOND_THE_SLOTS))).cloned()
    }

    pub fn is_idle(&self) -> bool {
        self.by_id.is_empty() && self.ending == 0
    }

    pub fn forget(&mut self, job: &Job) {
        self.by_id.remove(&job.jid);
        self.current_run.take_if(|jid| *jid == job.jid);
    }
}
