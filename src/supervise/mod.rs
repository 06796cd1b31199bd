//! Owns the pool and carries out jobs on it. No user code runs in this process.
//!
//! Each job has a thread, which reads one channel: its pool jobs' events, its children's ends, and orders to stop.

mod active;
mod confine;
mod earlier;
mod effects;
mod job;
mod locks;
pub mod log;
mod log_file;
mod narrate;
mod outside;
mod report;
mod rollback;
mod run_lock;
mod schedule;
mod secrets;
mod standing;
mod states;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub use confine::expect_dry_run;
pub use earlier::Earlier;
pub use job::JobEnd;
use lang::error::{Context as _, Result};
use lang::value::Value;
pub use outside::{Asker, Brake, Outside};
pub use run_lock::expect_no_ancestor_holds_lock;
use saltern_worker::{Builder, Pool, Status};
pub use secrets::Secrets;
pub use standing::{Errand, Keepers, Round, Standing, Upkeep, Visit};

use crate::config::{Opts, Size};
use crate::execute::Executor;
use crate::job::event::{Observer, Starter, Unobserved};
use crate::job::protocol::{Context, Output};
use crate::job::remote::Chore;
use crate::job::{Call, Kind};
use crate::os::lock;

/// The stack of a job's thread, which prints and drops values of the greatest depth.
pub const JOB_STACK: usize = 4 << 20;

/// A run of so many states leaves megabytes behind, here and in the worker that compiled it.
const LARGE_RUN: usize = 1000;

/// How many tasks a job may have beyond the pool's slots. One that waits for a lock or a child gives up its slot
/// but keeps its process, so without a limit each of a thousand parallel states could come to have one.
const SPARE_TASKS: usize = 8;

pub struct Supervisor {
    pool: Pool<Executor>,
    /// How many tasks a job may have on the pool, and how many child jobs a task may have running.
    most_at_once: usize,
    /// Where the clock of deadlines reads zero. A Ctrl-Z moves it.
    epoch: Mutex<Instant>,
    has_grown: AtomicBool,
}

/// A worker that loads while the command line and the config are read. Dropping it ends the worker.
pub struct HeadStart(Builder<Executor>);

impl HeadStart {
    pub fn new() -> Self {
        Self(Pool::builder().head_start())
    }
}

/// A job to carry out.
pub struct Order {
    pub call: Call,
    pub context: Context,
    /// Keep a journal even if the function is neither a state run nor a runner.
    pub always_journal: bool,
    /// Wait for the run lock, whatever the call's own `queue` says.
    pub queue: bool,
    /// The job that this one retries.
    pub earlier: Option<Earlier>,
    /// Keep its arguments out of the journal, as for a run with `no_log` states.
    pub has_secrets: bool,
    /// What is masked from the start. A job without a parent adds what it learns.
    pub secrets: Arc<Secrets>,
    /// Unless that is a parent job.
    pub started_by: Option<Starter>,
    /// The way to other machines, for it and its descendants.
    pub outside: Option<Arc<dyn Outside>>,
    /// Is done in place of the call.
    pub chore: Option<Chore>,
    /// For a job of a watch.
    pub upkeep: Option<Upkeep>,
}

impl Order {
    pub fn new(call: Call, context: Context) -> Self {
        Self {
            call,
            context,
            always_journal: false,
            queue: false,
            earlier: None,
            has_secrets: false,
            secrets: Arc::default(),
            started_by: None,
            outside: None,
            chore: None,
            upkeep: None,
        }
    }
}

enum Message {
    Pool {
        task: u64,
        event: saltern_worker::Event<Output>,
    },
    Child {
        batch: u64,
        place: usize,
        end: Box<JobEnd>,
    },
    Outside {
        outing: u64,
        answer: Result<Value>,
    },
    /// A descendant has `no_log` states.
    Secrets,
    Stop {
        reason: String,
        at_once: bool,
    },
    RunLock(std::io::Result<std::fs::File>),
}

/// The means to stop a job, from any thread and even before it starts.
#[derive(Clone)]
pub struct Handle(Sender<Message>);

pub struct Inbox(Receiver<Message>, Handle);

impl Handle {
    pub fn new() -> (Self, Inbox) {
        let (sender, receiver) = mpsc::channel();
        (Self(sender.clone()), Inbox(receiver, Self(sender)))
    }

    /// `reason` continues "the run ...", as in "was interrupted by SIGINT". `at_once` skips the grace period.
    pub fn stop(&self, reason: impl Into<String>, at_once: bool) {
        self.send(Message::Stop { reason: reason.into(), at_once });
    }

    /// A job that has ended needs no more news.
    fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }
}

impl Supervisor {
    /// A `lasting` supervisor keeps some workers warm, and retires the rest when they are idle.
    pub fn start(opts: &Opts, lasting: bool, head_start: Option<HeadStart>) -> Result<Arc<Self>> {
        let workers = opts.workers;
        let mut builder = head_start
            .map_or_else(Pool::builder, |HeadStart(builder)| builder)
            .workers(workers)
            // The first worker starts while the job takes its lock and opens its journal.
            .warm(1)
            .max_jobs(opts.worker_max_jobs.map(|count| count as u64))
            .max_memory(opts.worker_max_memory.map(Size::bytes))
            .grace(opts.kill_grace)
            .log_level(crate::supervise::log::threshold());
        if let Some(heartbeat) = opts.worker_heartbeat {
            builder = builder.heartbeat(heartbeat);
        }
        if lasting {
            builder =
                builder.warm(opts.daemon_warm_workers.min(workers)).idle_timeout(opts.daemon_idle_timeout);
        }
        let idle = Context {
            caller: crate::job::protocol::Caller { umask: 0o077, cwd: "/".into(), ..Default::default() },
            ..Context::default()
        };
        let pool = builder.start(&idle).context("cannot start the workers")?;
        let (most_at_once, has_grown) = (workers.saturating_add(SPARE_TASKS), false.into());
        Ok(Arc::new(Self { pool, most_at_once, epoch: Mutex::new(Instant::now()), has_grown }))
    }

    /// Carries out a job on this thread.
    pub fn run(self: &Arc<Self>, order: Order, inbox: Inbox, observer: Arc<dyn Observer>) -> JobEnd {
        let (end, journal) = job::run(self.lineage(&order, observer), order, inbox);
        journal.close();
        end
    }

    /// As `run`, and has the workers leave while the journal is synced.
    pub fn run_last(self: &Arc<Self>, order: Order, inbox: Inbox, observer: Arc<dyn Observer>) -> JobEnd {
        let (end, journal) = job::run(self.lineage(&order, observer), order, inbox);
        self.close();
        journal.close();
        end
    }

    /// Has a worker do a chore, of which there is no journal. `secrets` learns of those that it comes upon.
    pub fn do_chore(
        self: &Arc<Self>,
        chore: Chore,
        context: Context,
        secrets: Arc<Secrets>,
        outside: Option<Arc<dyn Outside>>,
    ) -> Result<Value> {
        let call = Call { kind: Kind::Execution, function: chore.name().into(), args: Default::default() };
        let order = Order { chore: Some(chore), secrets, outside, ..Order::new(call, context) };
        self.run(order, Handle::new().1, Arc::new(Unobserved)).returned.value
    }

    fn lineage(self: &Arc<Self>, order: &Order, observer: Arc<dyn Observer>) -> job::Lineage {
        job::Lineage::new(self.clone(), observer, order)
    }

    fn note_plan(&self, states: usize) {
        self.has_grown.fetch_or(states >= LARGE_RUN, Ordering::Relaxed);
    }

    /// Gives up the memory of the large runs that have ended.
    pub fn shrink(&self) {
        if self.has_grown.swap(false, Ordering::Relaxed) {
            self.pool.renew();
            crate::os::heap::give_back();
        }
    }

    /// Has idle workers let go of the folder, the pillar and the Python host of each job that has ended.
    pub fn release_ended_jobs(&self) {
        self.pool.release_contexts();
    }

    /// Stops all running commands, and the clock of their deadlines, for the length of `pause`.
    pub fn suspend(&self, pause: impl FnOnce()) {
        let (mut epoch, began) = (lock(&self.epoch), Instant::now());
        self.pool.suspend(pause);
        *epoch += began.elapsed();
    }

    /// Sends the workers away, without waiting for them as a drop does.
    pub fn close(&self) {
        self.pool.close();
    }

    pub fn status(&self) -> Status {
        self.pool.status()
    }

    fn now(&self) -> Duration {
        lock(&self.epoch).elapsed()
    }
}
