//! The engine's part in an enclosure: it puts a new worker under the limits, and watches them while it lives.

use std::thread;
use std::time::{Duration, Instant};

use super::enclosure::{Enclosure, GLANCE};
use super::engine::{Engine, Output};
use crate::Term;
use crate::dispatch::{Input, WorkerId};

/// Where a look is slow, as among very many processes, the pauses grow up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl<O: Output> Engine<O> {
    /// Without the lock, since a move to a cgroup takes milliseconds.
    pub(super) fn enclose(&self, worker: WorkerId) -> Option<()> {
        let (enclosure, pid) = self.enclosure_of(worker).filter(|(enclosure, _)| enclosure.has_limits())?;
        enclosure.admit(pid);
        if let Err(error) = self.thread("warden", move |engine| engine.watch(worker)) {
            enclosure.refuse(Term::Memory.refused(format!("cannot start a thread: {error}")));
        }
        enclosure.has_failed().then(|| self.condemn())
    }

    /// Takes a last look as a job or its worker ends, which may be the first to see a limit hit.
    pub(super) fn inspect(&self, enclosure: &Enclosure) {
        enclosure.look(Duration::ZERO);
        if enclosure.has_failed() {
            self.condemn();
        }
    }

    /// For a dead worker, which the kernel may have killed at a limit. The last to let go of an enclosure clears
    /// it away, so that is done without the lock.
    pub(super) fn discharge(&self, worker: WorkerId) -> Option<()> {
        let mut state = self.lock();
        let process = state.workers.get_mut(&worker)?;
        let (enclosure, job) = (process.enclosure.take()?, process.job);
        let usage = job.and_then(|job| state.jobs.get(&job)?.usage.clone());
        drop(state);
        self.inspect(&enclosure);
        usage?.set(enclosure.usage()?).ok()
    }

    fn enclosure_of(&self, worker: WorkerId) -> Option<(Enclosure, u32)> {
        let state = self.lock();
        let process = state.workers.get(&worker)?;
        process.enclosure.clone().zip(process.pid)
    }

    fn watch(&self, worker: WorkerId) {
        let mut pause = GLANCE;
        loop {
            thread::sleep(pause);
            let Some((enclosure, _)) = self.enclosure_of(worker) else { return };
            let began = Instant::now();
            enclosure.look(GLANCE);
            if enclosure.has_failed() {
                return self.condemn();
            }
            pause = (began.elapsed() * 10).clamp(GLANCE, LONGEST_PAUSE);
        }
    }

    /// Ends every job whose enclosure has failed, which then gives the reason.
    fn condemn(&self) {
        let state = &mut *self.lock();
        let lost =
            state.jobs.iter().filter(|(_, job)| job.enclosure.as_ref().is_some_and(Enclosure::has_failed));
        for job in lost.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.step(state, Input::Cancel { job, at_once: true });
        }
    }
}
