//! One job as its owner sees it: its terms, its events and its end.

use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::engine::{EncodedContext, Engine, Job, Sink};
use super::switchboard::Switchboard;
use super::{Context, Enclosure, Handle, Lane, Pool};
use crate::dispatch::{Input, Terms};
use crate::wire::{Answer, Blob, JobId};
use crate::{Error, JobError, Limits, Sandbox, Usage, Worker};

/// A job that has yet to be submitted.
#[must_use]
pub struct Submission<'a, W: Worker> {
    pool: &'a Pool<W>,
    job: Result<Blob, saltern_ipc::Error>,
    context: &'a EncodedContext,
    terms: Terms,
    label: String,
    limits: Limits,
    sandbox: Sandbox,
    enclosure: Option<Enclosure>,
    measured: bool,
}

impl<'a, W: Worker> Submission<'a, W> {
    pub(super) fn new(pool: &'a Pool<W>, job: Result<Blob, saltern_ipc::Error>) -> Self {
        let (terms, label, limits, sandbox, enclosure, measured) = Default::default();
        Self { pool, job, context: &pool.context.0, terms, label, limits, sandbox, enclosure, measured }
    }

    /// Runs the job in this context rather than the pool's.
    pub fn context(mut self, context: &'a Context<W>) -> Self {
        self.context = &context.0;
        self
    }

    /// Runs the job in the lane's worker, if that is free.
    pub fn lane<'l>(mut self, lane: impl Into<Option<&'l Lane>>) -> Self {
        self.terms.lane = lane.into().map(|lane| lane.id);
        self
    }

    /// Stops the job and its processes this long after it reaches a worker.
    pub fn deadline(mut self, span: impl Into<Option<Duration>>) -> Self {
        self.terms.deadline = span.into();
        self
    }

    /// Runs the job in a process that runs no other.
    pub fn isolated(mut self, isolated: bool) -> Self {
        self.terms.isolated = isolated;
        self
    }

    /// Runs the job in a new worker, and kills it with all its processes and nested jobs if they use more.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Runs the job in a new worker that is in this sandbox, as its processes and nested jobs will be.
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.sandbox = sandbox;
        self
    }

    /// Runs the job under terms that it shares with others. Its own limits and sandbox hold as well.
    pub fn within<'e>(mut self, enclosure: impl Into<Option<&'e Enclosure>>) -> Self {
        self.enclosure = enclosure.into().cloned();
        self
    }

    /// Measures the job for [`Ticket::usage`].
    pub fn measured(mut self, measured: bool) -> Self {
        self.measured = measured;
        self
    }

    /// Jobs of a higher priority leave the queue first. The default is zero, and a nested job has one more
    /// than its parent.
    pub fn priority(mut self, priority: u16) -> Self {
        self.terms.depth = priority.into();
        self
    }

    /// Names the job in [`Pool::status`], and in the `job` field of the events that it logs.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = label.into();
        self
    }

    /// Queues the job. What it tells is dropped, and what it asks goes unanswered.
    pub fn submit(self) -> Handle<W::Output> {
        Handle::new(|sink| self.submit_with(false, sink))
    }

    /// Queues the job, and sends its events to a channel, which many jobs may share. `wrap` may run while the
    /// pool is locked, so it must do no more than tag the event.
    pub fn submit_to<T: Send + 'static>(
        self,
        sender: &Sender<T>,
        wrap: impl Fn(Event<W::Output>) -> T + Send + Sync + 'static,
    ) -> Ticket {
        let sender = sender.clone();
        self.submit_with(true, Arc::new(move |event| drop(sender.send(wrap(event)))))
    }

    fn submit_with(self, watched: bool, sink: Sink<W::Output>) -> Ticket {
        let Self { pool, job, context, terms, label, limits, sandbox, mut enclosure, measured } = self;
        if limits != Limits::default() || sandbox != Sandbox::default() {
            enclosure = Some(Enclosure::new(limits, &sandbox, enclosure.as_ref()));
        }
        let usage = measured.then(Arc::default);
        let engine: Weak<Engine<W::Output>> = Arc::downgrade(&pool.engine);
        let id = super::pool::next_id();
        match job {
            Ok(job) => {
                let mut job = Job::new(id, job, context.clone(), label, sink, usage.clone());
                (job.watched, job.enclosure) = (watched, enclosure);
                pool.engine.submit(id, job, terms);
            }
            Err(error) => sink(Event::Finished(Err(JobError::Encoding(error.to_string())))),
        }
        Ticket { job: id, engine, usage }
    }
}

/// What happens to a job. The last event is always `Finished`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<O> {
    /// The job is about to be sent to a worker. It recurs only if that worker died without reading it.
    Started {
        /// The worker's process id.
        pid: u32,
    },
    /// The job called [`Control::tell`](crate::Control::tell).
    Told(Message),
    /// The job called [`Control::ask`](crate::Control::ask), and waits.
    Asked(Question),
    /// The job is over.
    Finished(Result<O, JobError<O>>),
}

/// A value from a job.
#[derive(Debug)]
pub struct Message(pub(super) Blob);

impl Message {
    /// Reads the value, which must be of the type that the job sent.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        Ok(self.0.decode()?)
    }
}

/// A job's question. The job waits until it is answered or dropped, or the job is stopped.
#[derive(Debug)]
pub struct Question {
    /// What was asked.
    pub message: Message,
    pub(super) asker: Option<(Ticket, u64)>,
}

impl Question {
    /// Answers, with the type that the job expects. If the answer is too large to send, the job gets that error too.
    pub fn answer<T: Serialize>(mut self, answer: &T) -> Result<(), Error> {
        let answer = Blob::new(answer).inspect_err(|error| {
            if let saltern_ipc::Error::TooLarge { size, limit } = *error {
                self.reply(Answer::TooLarge { size, limit });
            }
        })?;
        self.reply(Answer::Given(answer));
        Ok(())
    }

    fn reply(&mut self, answer: Answer) {
        if let Some((ticket, question)) = self.asker.take()
            && let Some(engine) = ticket.engine.upgrade()
        {
            engine.answer(ticket.job, question, answer);
        }
    }
}

impl Drop for Question {
    fn drop(&mut self) {
        self.reply(Answer::Withheld);
    }
}

/// The means to end a job. Dropping it does nothing.
#[derive(Clone, Debug)]
pub struct Ticket {
    pub(super) job: JobId,
    pub(super) engine: Weak<dyn Switchboard>,
    pub(super) usage: Option<Arc<OnceLock<Usage>>>,
}

impl Ticket {
    /// Takes the job out of the queue, or stops it as its deadline would.
    pub fn cancel(&self) {
        self.end(false);
    }

    /// Cancels the job with no grace period, by killing its worker and its processes.
    pub fn kill(&self) {
        self.end(true);
    }

    /// What a [measured](Submission::measured) job cost, once it has ended. If its worker died, that is known
    /// only under limits, as all that they have seen used.
    pub fn usage(&self) -> Option<Usage> {
        self.usage.as_ref()?.get().copied()
    }

    fn end(&self, at_once: bool) {
        if let Some(engine) = self.engine.upgrade() {
            engine.feed(Input::Cancel { job: self.job, at_once });
        }
    }
}
