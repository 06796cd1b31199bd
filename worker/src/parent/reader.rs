//! The threads that admit workers and listen to them.

use std::io::{self, ErrorKind, Read};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::time::Duration;

use saltern_ipc::{Address, Error, Hello, Listener};
use tracing::Level;

use super::enclosure::Enclosure;
use super::engine::{Engine, Job, Output, Waiting};
use super::inlet::Inlet;
use super::job::{Event, Message, Question, Ticket};
use super::outbox::Outbox;
use super::switchboard::Switchboard;
use crate::dispatch::{Input, Terms, WorkerId};
use crate::wire::{Answer, Blob, Fault, Incoming, Up, VERSION};
use crate::{JobError, Vigil, child, lock, os};

/// How deep jobs may nest, since each level holds a process.
const MAX_NESTING: u32 = 64;

impl<O: Output> Engine<O> {
    pub(super) fn start_accepting(&self, listener: Arc<Listener>) -> io::Result<()> {
        self.thread("accept", move |engine| engine.accept(&listener))
    }

    /// Listens anew if the socket is gone, as it is once a job or a cleaner has emptied the temporary folder.
    pub(super) fn keep_listening(&self) -> io::Result<Address> {
        let mut listener = lock(&self.listener);
        let current = listener.as_mut().ok_or_else(|| io::Error::other("the pool is closed"))?;
        // A Windows pipe can't be removed, and a look at it would count as a connection.
        if cfg!(unix) && !current.address().path().exists() {
            let fresh = Arc::new(Listener::temporary(self.socket_dir.as_deref())?);
            self.start_accepting(fresh.clone())?;
            std::mem::replace(current, fresh).close();
        }
        Ok(current.address().clone())
    }

    pub(super) fn stop_listening(&self) {
        if let Some(listener) = lock(&self.listener).take() {
            listener.close();
            // The thread that accepts may hold the listener a moment longer than this process lives.
            listener.address().clear();
        }
    }

    fn accept(&self, listener: &Listener) {
        // Out of descriptors or threads. The connection waits until a worker has left.
        let make_room = || {
            self.feed(Input::Shortage);
            std::thread::sleep(Duration::from_millis(20));
        };
        loop {
            let outbox = match listener.accept() {
                Ok(stream) => Outbox::new(stream),
                Err(error) if error.kind() == ErrorKind::NotConnected => return,
                Err(_) => {
                    make_room();
                    continue;
                }
            };
            let start = |outbox| self.thread("reader", |engine| engine.listen(outbox));
            while start(outbox.clone()).is_err() && !self.lock().workers.is_empty() {
                make_room();
            }
        }
    }

    fn listen(&self, outbox: Arc<Outbox>) {
        let mut reader = Incoming::buffered(outbox.stream.clone(), Vigil::default());
        let Some((worker, _reading)) = self.admit(&mut reader, &outbox) else { return };
        let inlet = Inlet::new(reader);
        self.lock().workers.entry(worker).and_modify(|process| process.inlet = Some(inlet.clone()));
        let end = inlet.listen(|message| _ = self.hear(worker, message));
        let mut state = self.lock();
        let Some(process) = state.workers.get_mut(&worker) else { return };
        match end {
            Err(Error::Io(error)) => {
                process.unread = os::RESET_MEANS_UNREAD && error.kind() == ErrorKind::ConnectionReset;
            }
            Err(garbled) => process.fault = Some(format!("was killed for a garbled message: {garbled}")),
            Ok(()) => {}
        }
        // Without its socket a worker is of no use. Nearly always it is dead already.
        if let Some(pid) = process.pid.filter(|_| !process.dismissed) {
            os::kill(pid);
        }
    }

    fn admit(&self, mut reader: impl Read, outbox: &Arc<Outbox>) -> Option<(WorkerId, Sender<()>)> {
        let hello = Hello::read(&mut reader).ok()?;
        let worker = saltern_ipc::receive_capped(reader, 16).ok()??;
        let mut state = self.lock();
        let process = state.workers.get_mut(&worker)?;
        process.token.take_if(|token| *token == hello.token)?;
        if (hello.version, hello.build) != (VERSION, child::build_identity()) {
            process.fault =
                Some("is another build: the program was replaced while it ran; start it again".into());
            os::kill(process.pid?);
            return None;
        }
        let reading = process.reading.take()?;
        process.outbox = Some(outbox.clone());
        if process.enclosure.is_some() {
            drop(state);
            self.enclose(worker);
            state = self.lock();
        }
        self.step(&mut state, Input::Ready(worker));
        Some((worker, reading))
    }

    pub(super) fn hear(&self, worker: WorkerId, message: Up) -> Option<()> {
        match message {
            Up::Done { output, memory, spared, usage } => {
                let outcome = match output {
                    Ok(output) => output.decode().map_err(|error| JobError::Encoding(error.to_string())),
                    Err(Fault::Build(reason)) => Err(JobError::Unavailable(reason)),
                    Err(Fault::Encoding(reason)) => Err(JobError::Encoding(reason)),
                    Err(Fault::Refused(refusal)) => Err(JobError::Unenforceable(refusal)),
                };
                let mut state = self.lock();
                if let Some(enclosure) =
                    state.workers.get(&worker)?.enclosure.clone().filter(Enclosure::has_limits)
                {
                    drop(state);
                    self.inspect(&enclosure);
                    drop(enclosure);
                    state = self.lock();
                }
                let process = state.workers.get_mut(&worker)?;
                spared.into_iter().for_each(|spared| process.spared = spared);
                let id = process.job.take()?;
                let job = state.jobs.get_mut(&id)?;
                job.outcome = Some(outcome);
                job.usage.iter().zip(usage).for_each(|(place, usage)| _ = place.set(usage));
                self.step_and_unlock(state, Input::Done { worker, memory });
            }
            Up::Pong { memory } => self.feed(Input::Pong { worker, memory }),
            Up::Shortage => self.feed(Input::Shortage),
            Up::Tell(body) => self.with_job(worker, |job| (job.sink)(Event::Told(Message(body))))?,
            Up::Ask { question, parked, body } => {
                let question = self.register(worker, question, parked, body)?;
                // Outside the lock, which dropping a question takes.
                self.with_job(worker, |job| job.sink.clone())?(Event::Asked(question));
            }
            Up::Nest { question, jobs } => {
                let question = self.register(worker, question, true, Blob(Vec::new()))?;
                self.thread("nest", move |engine| _ = engine.nest(question, jobs)).ok()?;
            }
            Up::Log { level, target, message } => {
                let job = self.with_job(worker, |job| job.label.clone()).unwrap_or_default();
                self.lock().workers.get_mut(&worker)?.logging = true;
                log(level, &job, &target, &message);
                self.lock().workers.get_mut(&worker)?.logging = false;
            }
        }
        Some(())
    }

    fn with_job<T>(&self, worker: WorkerId, look: impl FnOnce(&Job<O>) -> T) -> Option<T> {
        let state = &mut *self.lock();
        let process = state.workers.get_mut(&worker)?;
        process.heard = true;
        state.jobs.get(&process.job?).map(look)
    }

    /// Notes that a job waits for an answer, or declines at once if none can come.
    fn register(&self, worker: WorkerId, question: u64, parked: bool, body: Blob) -> Option<Question> {
        let state = &mut *self.lock();
        let process = state.workers.get_mut(&worker)?;
        process.heard = true;
        let Some(job) = process.job.and_then(|id| state.jobs.get_mut(&id)).filter(|job| !job.stopping) else {
            process.send_answer(question, Answer::Withheld);
            return None;
        };
        job.questions.insert(question, Waiting { parked, answer: Answer::Withheld });
        let ticket =
            Ticket { job: process.job?, engine: self.this.clone() as Weak<dyn Switchboard>, usage: None };
        if parked {
            self.step(state, Input::Park(worker));
        }
        Some(Question { message: Message(body), asker: Some((ticket, question)) })
    }

    fn nest(&self, question: Question, jobs: Vec<Blob>) -> Option<()> {
        let parent = question.asker.as_ref()?.0.job;
        let (context, label, depth, enclosure) = self
            .lock()
            .jobs
            .get(&parent)
            .map(|job| (job.context.clone(), job.label.clone(), job.depth + 1, job.enclosure.clone()))?;
        let submit = |job| {
            let (sender, result) = mpsc::channel();
            let sink = Arc::new(move |event| {
                if let Event::Finished(result) = event {
                    let _ = sender.send(result);
                }
            });
            if depth > MAX_NESTING {
                let reason = format!("jobs are nested more than {MAX_NESTING} deep");
                sink(Event::Finished(Err(JobError::Unavailable(reason))));
            } else {
                let (id, terms) =
                    (super::pool::next_id(), Terms { depth, parent: Some(parent), ..Terms::default() });
                let mut job = Job::new(id, job, context.clone(), label.clone(), sink, None);
                job.enclosure.clone_from(&enclosure);
                self.submit(id, job, terms);
            }
            result
        };
        let pending: Vec<_> = jobs.into_iter().map(submit).collect();
        let results: Option<Vec<_>> = pending.iter().map(|result| result.recv().ok()).collect();
        question.answer(&results?).ok()
    }
}

/// `tracing` wants each event's level to be a constant.
fn log(level: u8, job: &str, origin: &str, message: &str) {
    macro_rules! emit {
        ($level:expr) => {
            tracing::event!(target: "saltern_worker::job", $level, job, origin, "{message}")
        };
    }
    match level {
        1 => emit!(Level::ERROR),
        2 => emit!(Level::WARN),
        3 => emit!(Level::INFO),
        4 => emit!(Level::DEBUG),
        _ => emit!(Level::TRACE),
    }
}
