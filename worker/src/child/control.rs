//! What a running job may do: talk to the supervisor, start processes, and learn that it is to stop.

use std::io;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::link::Link;
use super::tree::{self, Tree};
use crate::os::{self, Family, Meter, Signal};
use crate::wire::{Blob, Invitation, JobId, Mark, Up};
use crate::{Error, JobError, Usage, Worker, lock};

/// How long a command waits for the pool to make room for it: about ten seconds, in ever longer pauses.
fn shortage_pauses() -> impl Iterator<Item = Duration> {
    [10, 20, 50, 100, 200].into_iter().chain([500; 19]).map(Duration::from_millis)
}

type Outcome<O> = Result<O, JobError<O>>;

/// A job's view of its pool.
pub struct Scope<W> {
    control: Control,
    worker: PhantomData<fn(W)>,
}

impl<W: Worker> Scope<W> {
    pub(super) fn new(control: Control) -> Self {
        Self { control, worker: PhantomData }
    }

    /// The part of the scope that can be cloned and sent to other threads.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// Runs jobs in other workers of the same pool and context, and waits for all of them. This job gives up
    /// its slot meanwhile, so nesting works in a pool of one. Stopping this job stops them.
    pub fn run_all(&self, jobs: &[W::Job]) -> Result<Vec<Outcome<W::Output>>, Error> {
        let jobs = jobs.iter().map(Blob::new).collect::<Result<_, _>>()?;
        self.control.0.link.ask(|question| Up::Nest { question, jobs }).decode()
    }
}

/// A handle on the worker's current job. It is cheap to clone, and works from any thread.
#[derive(Clone)]
pub struct Control(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub link: Link,
    grace: Duration,
    measure_memory: bool,
    scratch: Option<PathBuf>,
    state: Mutex<State>,
    stopped: Condvar,
}

#[derive(Default)]
struct State {
    job: Option<JobId>,
    /// The last job that was ordered to stop. The order may overtake the job.
    stopped: Option<JobId>,
    /// The thread that is ending the stopped job's processes.
    ending: Option<JoinHandle<()>>,
    family: Family,
    meter: Meter,
    is_measured: bool,
}

impl State {
    fn stopping(&self) -> bool {
        self.job.is_some() && self.job == self.stopped
    }
}

impl Control {
    pub(super) fn new(link: Link, &Invitation { grace, measure_memory, ref walls, .. }: &Invitation) -> Self {
        Self(Arc::new(Shared {
            link,
            grace,
            measure_memory,
            scratch: walls.scratch.clone().map(PathBuf::from),
            state: Mutex::default(),
            stopped: Condvar::new(),
        }))
    }

    /// Sends the job's owner an [`Event::Told`](crate::Event::Told).
    pub fn tell<T: Serialize>(&self, message: &T) -> Result<(), Error> {
        self.0.link.send(&Up::Tell(Blob::new(message)?));
        Ok(())
    }

    /// Sends the job's owner an [`Event::Asked`](crate::Event::Asked), and waits for the answer.
    pub fn ask<Q: Serialize, A: DeserializeOwned>(&self, question: &Q) -> Result<A, Error> {
        self.exchange(question, false)
    }

    /// As [`ask`](Self::ask), but the job gives up its slot while it waits: for answers that take other jobs.
    pub fn ask_parked<Q: Serialize, A: DeserializeOwned>(&self, question: &Q) -> Result<A, Error> {
        self.exchange(question, true)
    }

    fn exchange<Q: Serialize, A: DeserializeOwned>(&self, question: &Q, parked: bool) -> Result<A, Error> {
        let body = Blob::new(question)?;
        self.0.link.ask(|question| Up::Ask { question, parked, body }).decode()
    }

    /// Whether the job has been cancelled or has timed out. A job that returns within the grace period keeps
    /// its output and its worker.
    pub fn stopping(&self) -> bool {
        lock(&self.0.state).stopping()
    }

    /// A temporary folder that the job may write to, if its [`Sandbox`](crate::Sandbox) forbids others. It is
    /// removed when the sandbox is dropped.
    pub fn scratch(&self) -> Option<&Path> {
        self.0.scratch.as_deref()
    }

    /// Sleeps, and returns `false` early if the job is to stop.
    pub fn sleep(&self, span: Duration) -> bool {
        let waited = self.0.stopped.wait_timeout_while(lock(&self.0.state), span, |state| !state.stopping());
        waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Starts a process whose whole tree ends if this job is stopped, or its worker or the supervisor dies.
    /// Whatever still runs when the job returns by itself is left running for good; give it output of its own,
    /// as the worker's closes with the supervisor. This sets the command's process group or creation flags.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Tree> {
        self.start(command, false)
    }

    /// Starts a helper that serves later jobs too. It ends with the worker or with any job that is stopped,
    /// and counts towards the worker's memory.
    pub fn spawn_resident(&self, command: &mut Command) -> io::Result<Tree> {
        self.start(command, true)
    }

    fn start(&self, command: &mut Command, resident: bool) -> io::Result<Tree> {
        let mut pauses = shortage_pauses();
        loop {
            // The lock keeps a stop from slipping in between the check and the start.
            let mut state = lock(&self.0.state);
            if state.stopping() {
                return Err(io::Error::new(io::ErrorKind::Interrupted, "the job is being stopped"));
            }
            let started = state.family.spawn(command, resident);
            drop(state);
            match (started, pauses.next()) {
                (Err(error), Some(pause)) if os::is_shortage(&error) => {
                    self.0.link.send(&Up::Shortage);
                    self.sleep(pause);
                }
                (started, _) => return started.map(|(child, group)| Tree::new(child, group, self.0.grace)),
            }
        }
    }

    pub(super) fn stop(&self, job: JobId) {
        let mut state = lock(&self.0.state);
        state.stopped = Some(job);
        if state.stopping() {
            let shared = self.0.clone();
            let end = move || tree::end(shared.grace, |signal| lock(&shared.state).family.signal(signal));
            state.ending = thread::Builder::new().spawn(end).ok();
            if state.ending.is_none() {
                state.family.signal(Signal::Kill);
            }
            self.0.stopped.notify_all();
        }
    }
}

impl Shared {
    pub fn begin(&self, job: JobId, mark: Mark, is_measured: bool) {
        let state = &mut *lock(&self.state);
        (state.job, state.is_measured) = (Some(job), is_measured);
        state.family.begin(mark);
        if is_measured {
            state.meter.start(&state.family);
        }
    }

    /// Releases what the job left running, and returns all that is now spared if that has changed, and its cost.
    pub fn end(&self) -> (Option<Vec<u32>>, Option<Usage>) {
        let mut state = lock(&self.state);
        if let Some(ending) = state.ending.take() {
            drop(state);
            let _ = ending.join();
            state = lock(&self.state);
        }
        let State { job, family, meter, is_measured, .. } = &mut *state;
        *job = None;
        let usage = is_measured.then(|| meter.stop(family));
        (family.release(), usage)
    }

    /// Kills what the worker answers for, as it is about to exit. The lock stays held, so nothing more starts.
    pub fn abandon(&self) {
        let mut state = lock(&self.state);
        if state.job.is_some() || state.family.residents().next().is_some() {
            state.family.signal(Signal::Kill);
        }
        std::mem::forget(state);
    }

    pub fn memory(&self) -> u64 {
        if !self.measure_memory {
            return 0;
        }
        let pids: Vec<u32> = lock(&self.state).family.residents().collect();
        pids.into_iter().chain([std::process::id()]).filter_map(os::memory).sum()
    }
}
