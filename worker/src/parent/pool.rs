//! The pool as its user holds it.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::engine::{EncodedContext, Engine};
use super::{Builder, Handle, Submission};
use crate::dispatch::{Input, LaneId};
use crate::os::{self, Signal};
use crate::wire::{Blob, Down, Mark};
use crate::{Error, Worker};

/// Numbers jobs, contexts and lanes.
pub(super) fn next_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// Worker processes and a queue of jobs for them. Share it between threads by reference or in an `Arc`.
///
/// Dropping it cancels what is left and waits until every worker is gone.
pub struct Pool<W: Worker> {
    pub(super) engine: Arc<Engine<W::Output>>,
    pub(super) context: Context<W>,
}

impl<W: Worker> Pool<W> {
    /// The default settings.
    pub fn builder() -> Builder<W> {
        Builder::new()
    }

    pub(super) fn new(engine: Arc<Engine<W::Output>>, context: Context<W>) -> Self {
        Self { engine, context }
    }

    /// Queues a job with no further terms.
    pub fn submit(&self, job: &W::Job) -> Handle<W::Output> {
        self.job(job).submit()
    }

    /// Prepares a job, to be given a deadline or other terms and then submitted.
    pub fn job(&self, job: &W::Job) -> Submission<'_, W> {
        Submission::new(self, Blob::new(job))
    }

    /// Opens a lane. Jobs that are submitted to it one after another run in one worker, while that lives.
    pub fn lane(&self) -> Lane {
        let (id, engine) = (next_id(), Arc::downgrade(&self.engine));
        let close = move || engine.upgrade().into_iter().for_each(|engine| engine.feed(Input::CloseLane(id)));
        Lane { id, close: Box::new(close) }
    }

    /// Replaces each present worker when it is next free.
    pub fn renew(&self) {
        self.engine.feed(Input::Renew);
    }

    /// Returns each idle worker whose [`Context`] has been dropped to the pool's own, so that it lets go of all
    /// that it built. Otherwise it does so at its next job.
    pub fn release_contexts(&self) {
        self.engine.lock().workers.values_mut().for_each(|process| process.release_context(&self.context.0));
    }

    /// Stops the processes of running jobs, and the clock of their deadlines, for the length of `pause`.
    /// This is how to pass on a Ctrl-Z: `pause` then stops this process. Windows stops only the clock.
    pub fn suspend(&self, pause: impl FnOnce()) {
        self.engine.suspend(|state| {
            let signal_all = |signal| {
                for process in state.workers.values().filter(|process| process.job.is_some()) {
                    let mark = process.job.map(Mark::of);
                    process
                        .pid
                        .into_iter()
                        .for_each(|pid| os::signal_jobs_of(pid, &process.spared, mark, signal));
                }
            };
            signal_all(Signal::Suspend);
            pause();
            signal_all(Signal::Resume);
        });
    }

    /// What the pool is doing now.
    pub fn status(&self) -> Status {
        let state = self.engine.lock();
        let workers = state.workers.values().filter_map(|process| {
            let job = process.job.and_then(|job| state.jobs.get(&job)).map(|job| job.label.clone());
            Some(WorkerStatus { pid: process.pid?, job, age: process.born.elapsed(), memory: None })
        });
        let mut workers: Vec<_> = workers.collect();
        let (queued, started, crashed) = (state.dispatcher.queued(), state.started, state.crashed);
        drop(state);
        workers.sort_by_key(|worker| std::cmp::Reverse(worker.age));
        for worker in &mut workers {
            worker.memory = os::memory(worker.pid);
        }
        Status { workers, queued, started, crashed }
    }

    /// Cancels all jobs, present and future, sends the workers away and removes the pool's socket. Dropping the
    /// pool does the same, and waits until the workers have gone.
    pub fn close(&self) {
        self.engine.close();
    }
}

impl<W: Worker> Drop for Pool<W> {
    fn drop(&mut self) {
        self.engine.shut_down();
    }
}

/// A context, encoded once however many workers receive it. It is cheap to clone.
pub struct Context<W>(pub(super) EncodedContext, PhantomData<fn(W)>);

impl<W: Worker> Context<W> {
    /// Encodes a context for [`Submission::context`].
    pub fn new(context: &W::Context) -> Result<Self, Error> {
        let frame = saltern_ipc::to_frame(&Down::Context(Blob::new(context)?))?;
        Ok(Self(EncodedContext { id: next_id(), frame: Arc::new(frame) }, PhantomData))
    }
}

impl<W> Clone for Context<W> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// Keeps a worker for a series of jobs, until it is dropped. The worker takes no slot while it is idle.
pub struct Lane {
    pub(super) id: LaneId,
    close: Box<dyn Fn() + Send + Sync>,
}

impl Drop for Lane {
    fn drop(&mut self) {
        (self.close)();
    }
}

/// A snapshot of a pool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// The live workers, oldest first.
    pub workers: Vec<WorkerStatus>,
    /// Jobs that wait for a worker.
    pub queued: usize,
    /// Workers started so far.
    pub started: u64,
    /// Jobs lost to a worker's death so far.
    pub crashed: u64,
}

/// A snapshot of one worker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerStatus {
    /// Its process id.
    pub pid: u32,
    /// The label of its job, if it has one.
    pub job: Option<String>,
    /// The time since it started.
    pub age: Duration,
    /// Resident bytes, where the system tells.
    pub memory: Option<u64>,
}
