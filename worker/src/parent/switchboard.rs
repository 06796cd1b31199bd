//! How the handles on a job reach the engine, without knowing the type of its output.

use std::sync::{Arc, Weak};

use super::Ticket;
use super::engine::{Engine, Output};
use super::inlet::Inlet;
use crate::dispatch::{Action, Input, WorkerId};
use crate::wire::{Answer, JobId, Up};

/// The engine without its output type.
pub(super) trait Switchboard: Send + Sync {
    fn feed(&self, input: Input);
    fn answer(&self, job: JobId, question: u64, answer: Answer);
    fn inlet_of(&self, job: JobId) -> Option<(WorkerId, Arc<Inlet>)>;
    fn hear(&self, worker: WorkerId, message: Up);
}

impl<O: Output> Switchboard for Engine<O> {
    fn feed(&self, input: Input) {
        Self::feed(self, input);
    }

    fn answer(&self, id: JobId, question: u64, answer: Answer) {
        let state = &mut *self.lock();
        let Some(job) = state.jobs.get_mut(&id) else { return };
        let Some(waiting) = job.questions.get_mut(&question) else { return };
        waiting.answer = answer;
        match job.worker {
            Some(worker) if !waiting.parked => drop(self.perform(state, Action::Answer(worker, question))),
            _ => self.step(state, Input::Unpark { job: id, question }),
        }
    }

    fn inlet_of(&self, job: JobId) -> Option<(WorkerId, Arc<Inlet>)> {
        let state = self.lock();
        let worker = state.jobs.get(&job)?.worker?;
        Some((worker, state.workers.get(&worker)?.inlet.clone()?))
    }

    fn hear(&self, worker: WorkerId, message: Up) {
        Self::hear(self, worker, message);
    }
}

/// A worker's [`Inlet`] in the hands of its job's owner. Dropping it gives it back.
pub(crate) struct Loan {
    engine: Weak<dyn Switchboard>,
    worker: WorkerId,
    inlet: Arc<Inlet>,
}

impl Loan {
    /// Keeps a loan that is of the job's worker already. There is none while the job has no worker.
    pub fn renew(earlier: Option<Self>, Ticket { job, engine, .. }: &Ticket) -> Option<Self> {
        let (worker, inlet) = engine.upgrade().filter(|_| crate::os::READS_AT_ONCE)?.inlet_of(*job)?;
        let same = earlier.filter(|loan| Arc::ptr_eq(&loan.inlet, &inlet));
        same.or_else(|| Some(Self { engine: engine.clone(), worker, inlet }))
    }

    /// As [`Inlet::look`].
    pub fn look(&self) -> bool {
        self.inlet.look(|done| {
            if let Some(engine) = self.engine.upgrade() {
                engine.hear(self.worker, done);
            }
        })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.inlet.give_back();
    }
}
