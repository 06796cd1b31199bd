//! Carries out the dispatcher's actions. Whichever thread has news takes the lock and does so itself, which
//! spares each job a hand-over to a central thread. Nothing blocks under the lock.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ChildStdin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashMapExt};
use saltern_ipc::{Listener, Token};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::enclosure::Enclosure;
use super::inlet::Inlet;
use super::job::Event;
use super::newcomer::HeadStart;
use super::outbox::Outbox;
use super::process::Tail;
use crate::dispatch::{Action, Dispatcher, Input, Limits, Terms, Time, Verdict, WorkerId};
use crate::wire::{Answer, Blob, Down, JobId, Mark, Order};
use crate::{JobError, STACK, Usage, lock, os};

pub trait Output: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Output for T {}

pub type Sink<O> = Arc<dyn Fn(Event<O>) + Send + Sync>;

pub struct Settings {
    pub limits: Limits,
    pub arguments: Vec<&'static str>,
    pub log_level: u8,
}

#[derive(Clone)]
pub struct EncodedContext {
    pub id: u64,
    pub frame: Arc<Vec<u8>>,
}

pub struct Job<O> {
    frame: Arc<Vec<u8>>,
    pub context: EncodedContext,
    pub label: String,
    pub sink: Sink<O>,
    /// Whether the sink wants to hear when the job starts.
    pub watched: bool,
    pub depth: u32,
    pub enclosure: Option<Enclosure>,
    /// Where its ticket looks for its cost, if it is measured.
    pub usage: Option<Arc<OnceLock<Usage>>>,
    pub worker: Option<WorkerId>,
    /// The questions that it waits on.
    pub questions: HashMap<u64, Waiting>,
    pub stopping: bool,
    /// What it returned, or how its worker died, until the dispatcher gives its verdict.
    pub outcome: Option<Result<O, JobError<O>>>,
}

pub struct Waiting {
    pub parked: bool,
    /// Kept until the job has a slot again.
    pub answer: Answer,
}

impl<O> Job<O> {
    pub fn new(
        id: JobId,
        job: Blob,
        context: EncodedContext,
        label: String,
        sink: Sink<O>,
        usage: Option<Arc<OnceLock<Usage>>>,
    ) -> Self {
        let run = Down::Run { id, mark: Mark::of(id), measured: usage.is_some(), job };
        let (frame, questions) = (frame(&run), HashMap::new());
        Self {
            frame,
            context,
            label,
            sink,
            watched: false,
            depth: 0,
            enclosure: None,
            usage,
            worker: None,
            questions,
            stopping: false,
            outcome: None,
        }
    }
}

fn frame(message: &Down) -> Arc<Vec<u8>> {
    Arc::new(saltern_ipc::to_frame(message).expect("a blob leaves room for its envelope"))
}

pub struct Process {
    pub pid: Option<u32>,
    pub born: Instant,
    pub enclosure: Option<Enclosure>,
    /// Spent by the handshake.
    pub token: Option<Token>,
    pub orders: Option<ChildStdin>,
    pub outbox: Option<Arc<Outbox>>,
    pub inlet: Option<Arc<Inlet>>,
    pub tail: Arc<Tail>,
    /// Held by the thread that reads the socket, so that a death is reported after the last message.
    pub reading: Option<std::sync::mpsc::Sender<()>>,
    /// The context that it has: its id, and its frame for as long as a job can name it.
    context: Option<(u64, Weak<Vec<u8>>)>,
    pub job: Option<JobId>,
    /// Whether it has said anything about its job.
    pub heard: bool,
    pub unread: bool,
    /// Its reader is writing to our log, which can block, and hears no pong meanwhile.
    pub logging: bool,
    pub spared: Vec<u32>,
    pub dismissed: bool,
    /// To be killed as soon as it has a pid.
    pub doomed: bool,
    /// Why it was turned away or cut off.
    pub fault: Option<String>,
}

impl Process {
    fn order(&mut self, order: &Order) {
        if let Some(orders) = &mut self.orders {
            let _ = saltern_ipc::send(orders, order);
        }
    }

    /// Has the context go out with the next flush, unless the worker has it.
    fn adopt(&mut self, context: &EncodedContext) -> Option<&Arc<Outbox>> {
        let outbox = self.outbox.as_ref()?;
        let earlier = self.context.replace((context.id, Arc::downgrade(&context.frame)));
        if earlier.is_none_or(|(id, _)| id != context.id) {
            outbox.push(&context.frame);
        }
        Some(outbox)
    }

    /// Moves an idle worker to `home` if its own context can have no more jobs.
    pub fn release_context(&mut self, home: &EncodedContext) {
        let is_dropped = self.context.as_ref().is_some_and(|(_, frame)| frame.strong_count() == 0);
        if is_dropped
            && self.job.is_none()
            && let Some(outbox) = self.adopt(home)
        {
            outbox.push(&frame(&Down::Build));
            outbox.flush();
        }
    }

    pub fn send_answer(&self, question: u64, answer: Answer) {
        if let Some(outbox) = &self.outbox {
            outbox.push(&frame(&Down::Answer(question, answer)));
            outbox.flush();
        }
    }
}

/// Work that wakes another thread or process. That one often takes our core and then needs the lock, so this
/// is best done after the lock is given up.
enum Errand<O> {
    Flush(Arc<Outbox>),
    Finish(Sink<O>, Result<O, JobError<O>>),
}

impl<O> Errand<O> {
    fn run(self) {
        match self {
            Self::Flush(outbox) => outbox.flush(),
            Self::Finish(sink, result) => sink(Event::Finished(result)),
        }
    }
}

pub struct State<O> {
    errands: Vec<Errand<O>>,
    head_start: HeadStart,
    pub dispatcher: Dispatcher,
    pub jobs: HashMap<JobId, Job<O>>,
    pub workers: HashMap<WorkerId, Process>,
    /// Why the last worker failed to come up.
    pub start_failure: String,
    pub started: u64,
    pub crashed: u64,
    epoch: Instant,
    /// When the timer thread will wake unasked.
    alarm: Option<Time>,
    closed: bool,
}

pub struct Engine<O> {
    pub settings: Settings,
    /// A closed pool has none.
    pub listener: Mutex<Option<Arc<Listener>>>,
    pub socket_dir: Option<PathBuf>,
    pub this: Weak<Self>,
    state: Mutex<State<O>>,
    /// Wakes the timer thread.
    alarm_moved: Condvar,
    worker_gone: Condvar,
}

impl<O: Output> Engine<O> {
    pub fn start(
        settings: Settings,
        socket_dir: Option<&Path>,
        head_start: HeadStart,
    ) -> io::Result<Arc<Self>> {
        let state = Mutex::new(State {
            errands: Vec::new(),
            head_start,
            dispatcher: Dispatcher::new(settings.limits.clone()),
            jobs: HashMap::new(),
            workers: HashMap::new(),
            start_failure: String::new(),
            started: 0,
            crashed: 0,
            epoch: Instant::now(),
            alarm: None,
            closed: false,
        });
        let (listener, alarm_moved, worker_gone) =
            (Arc::new(Listener::temporary(socket_dir)?), Condvar::new(), Condvar::new());
        let engine = Arc::new_cyclic(|this| Self {
            settings,
            listener: Mutex::new(Some(listener.clone())),
            socket_dir: socket_dir.map(Path::to_owned),
            this: this.clone(),
            state,
            alarm_moved,
            worker_gone,
        });
        engine.feed(Input::Tick);
        let threads = engine.start_accepting(listener).and_then(|()| engine.thread("timer", Self::keep_time));
        threads.inspect_err(|_| engine.shut_down())?;
        Ok(engine)
    }

    pub fn thread(&self, name: &str, work: impl FnOnce(&Self) + Send + 'static) -> io::Result<()> {
        let engine = self.this.upgrade().ok_or(io::ErrorKind::NotConnected)?;
        thread::Builder::new().name(name.into()).stack_size(STACK).spawn(move || work(&engine)).map(drop)
    }

    pub fn lock(&self) -> MutexGuard<'_, State<O>> {
        lock(&self.state)
    }

    pub fn feed(&self, input: Input) {
        self.step(&mut self.lock(), input);
    }

    pub fn submit(&self, id: JobId, mut job: Job<O>, mut terms: Terms) {
        (job.depth, terms.context) = (terms.depth, job.context.id);
        terms.enclosure = job.enclosure.as_ref().map(Enclosure::id);
        job.enclosure.iter().for_each(|enclosure| enclosure.expect(Mark::of(id)));
        let mut state = self.lock();
        // Under the lock, so that the job is either turned away here or found by whoever sees the failure.
        if let Some(enclosure) = job.enclosure.as_ref().filter(|enclosure| enclosure.has_failed()) {
            drop(state);
            let unrun = Err(JobError::Cancelled { started: false, output: None });
            return (job.sink)(Event::Finished(enclosure.judge(unrun)));
        }
        state.jobs.insert(id, job);
        self.step_and_unlock(state, Input::Submit(id, terms));
    }

    pub fn step(&self, state: &mut State<O>, input: Input) {
        self.decide(state, input);
        state.errands.drain(..).for_each(Errand::run);
    }

    /// As `step`, for the inputs that every job causes.
    pub fn step_and_unlock(&self, mut state: MutexGuard<'_, State<O>>, input: Input) {
        self.decide(&mut state, input);
        let errands = std::mem::take(&mut state.errands);
        drop(state);
        errands.into_iter().for_each(Errand::run);
    }

    fn decide(&self, state: &mut State<O>, input: Input) {
        if matches!(input, Input::Exited { .. }) {
            self.worker_gone.notify_all();
        }
        state.dispatcher.handle(input, state.epoch.elapsed());
        while let Some(action) = state.dispatcher.next_action() {
            self.perform(state, action);
        }
        if let Some(tick) = state.dispatcher.next_tick()
            && state.alarm.is_none_or(|alarm| tick < alarm)
        {
            state.alarm = Some(tick);
            self.alarm_moved.notify_one();
        }
    }

    pub fn perform(&self, state: &mut State<O>, action: Action) -> Option<()> {
        match action {
            Action::Start(worker, job) => {
                let enclosure = job.and_then(|job| state.jobs.get(&job)?.enclosure.clone());
                self.launch(state, worker, enclosure);
            }
            Action::Run(worker, id) => {
                let (process, job) = (state.workers.get_mut(&worker)?, state.jobs.get_mut(&id)?);
                (process.job, process.heard, job.worker, job.outcome) = (Some(id), false, Some(worker), None);
                process.tail.clear();
                if job.watched {
                    // Its owner must hear of the end of the worker's last job first.
                    state.errands.drain(..).for_each(Errand::run);
                    (job.sink)(Event::Started { pid: process.pid.unwrap_or_default() });
                }
                let outbox = process.adopt(&job.context)?;
                outbox.push(&job.frame);
                state.errands.insert(0, Errand::Flush(outbox.clone()));
            }
            Action::Answer(worker, question) => {
                let process = state.workers.get(&worker)?;
                let waiting = state.jobs.get_mut(&process.job?)?.questions.remove(&question)?;
                process.send_answer(question, waiting.answer);
            }
            Action::Stop(worker, id) => {
                let (process, job) = (state.workers.get_mut(&worker)?, state.jobs.get_mut(&id)?);
                job.stopping = true;
                process.order(&Order::Stop(id));
                job.questions
                    .drain()
                    .for_each(|(question, waiting)| process.send_answer(question, waiting.answer));
            }
            Action::Ping(worker) if state.workers.get(&worker)?.logging => {
                state.dispatcher.handle(Input::Pong { worker, memory: 0 }, state.epoch.elapsed());
            }
            Action::Ping(worker) => state.workers.get_mut(&worker)?.order(&Order::Ping),
            Action::Dismiss(worker) => {
                let process = state.workers.get_mut(&worker)?;
                process.dismissed = true;
                process.order(&Order::Leave);
            }
            Action::Kill(worker) => {
                let process = state.workers.get_mut(&worker)?;
                process.doomed = true;
                if process.outbox.is_none() {
                    process.fault.get_or_insert("was killed for not becoming ready in time".into());
                }
                os::kill(process.pid?);
            }
            Action::Finish(id, verdict) => Self::finish(state, id, verdict)?,
        }
        Some(())
    }

    fn launch(&self, state: &mut State<O>, worker: WorkerId, enclosure: Option<Enclosure>) {
        // The early process was started without a sandbox.
        let head_start =
            if enclosure.is_none() { std::mem::take(&mut state.head_start) } else { HeadStart::default() };
        let process = Process {
            pid: None,
            born: Instant::now(),
            enclosure,
            token: None,
            orders: None,
            outbox: None,
            inlet: None,
            tail: Arc::default(),
            reading: None,
            context: None,
            job: None,
            heard: false,
            unread: false,
            logging: false,
            spared: Vec::new(),
            dismissed: false,
            doomed: false,
            fault: None,
        };
        state.dispatcher.note_head_start(head_start.age());
        match self.thread("worker", move |engine| engine.tend(worker, head_start)) {
            Ok(()) => drop(state.workers.insert(worker, process)),
            Err(error) => {
                state.start_failure = error.to_string();
                let exited = Input::Exited { worker, unread: false, shortage: true };
                state.dispatcher.handle(exited, state.epoch.elapsed());
            }
        }
    }

    fn finish(state: &mut State<O>, id: JobId, verdict: Verdict) -> Option<()> {
        let Job { sink, outcome, enclosure, .. } = state.jobs.remove(&id)?;
        let output = |outcome: Option<Result<O, _>>| outcome.and_then(Result::ok);
        state.crashed += u64::from(verdict == Verdict::Crashed);
        let result = match verdict {
            Verdict::Returned | Verdict::Crashed => outcome?,
            Verdict::TimedOut(after) => Err(JobError::TimedOut { after, output: output(outcome) }),
            Verdict::Cancelled { started } => Err(JobError::Cancelled { started, output: output(outcome) }),
            Verdict::Unresponsive => Err(JobError::Unresponsive),
            Verdict::OverMemory { used, limit } => Err(JobError::OverMemory { used, limit }),
            Verdict::Unavailable => {
                Err(JobError::Unavailable(format!("cannot start a worker: {}", state.start_failure)))
            }
        };
        let result = match enclosure {
            Some(enclosure) => enclosure.judge(result),
            None => result,
        };
        state.errands.push(Errand::Finish(sink, result));
        Some(())
    }

    fn keep_time(&self) {
        let mut state = self.lock();
        while !state.closed {
            state.alarm = state.dispatcher.next_tick();
            state = match state.alarm.map(|alarm| alarm.saturating_sub(state.epoch.elapsed())) {
                Some(Duration::ZERO) => {
                    self.step(&mut state, Input::Tick);
                    state
                }
                Some(span) => {
                    self.alarm_moved.wait_timeout(state, span).unwrap_or_else(PoisonError::into_inner).0
                }
                None => self.alarm_moved.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
    }

    /// Holds the whole pool still during `pause`, and takes that time off its clock.
    pub fn suspend(&self, pause: impl FnOnce(&State<O>)) {
        let (mut state, began) = (self.lock(), Instant::now());
        pause(&state);
        state.epoch += began.elapsed();
    }

    pub fn close(&self) {
        self.feed(Input::Shutdown);
        self.stop_listening();
    }

    pub fn shut_down(&self) {
        self.close();
        let mut state = self.lock();
        state.head_start = HeadStart::default();
        // A worker that is stuck in the kernel can't be killed, and must not hold us for ever.
        let patience = self.settings.limits.grace + Duration::from_secs(3);
        let waited = self.worker_gone.wait_timeout_while(state, patience, |state| !state.workers.is_empty());
        waited.unwrap_or_else(PoisonError::into_inner).0.closed = true;
        self.alarm_moved.notify_one();
    }
}
