//! A pool's settings.

use std::any::type_name;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

use super::Pool;
use super::engine::{Engine, Settings};
use super::newcomer::HeadStart;
use crate::dispatch::Limits;
use crate::wire::{MARKER, level_number};
use crate::{Error, Worker, child, os};

/// Settings for a [`Pool`].
#[must_use]
pub struct Builder<W> {
    limits: Limits,
    socket_dir: Option<PathBuf>,
    log_level: Option<LevelFilter>,
    in_test: bool,
    head_start: HeadStart,
    worker: PhantomData<fn(W)>,
}

impl<W: Worker> Builder<W> {
    pub(super) fn new() -> Self {
        let limits = Limits {
            workers: 0,
            warm: 0,
            starting: 2,
            idle_timeout: None,
            max_jobs: None,
            max_memory: None,
            grace: Duration::from_secs(2),
            heartbeat: Duration::from_secs(10),
        };
        let head_start = HeadStart::default();
        Self { limits, socket_dir: None, log_level: None, in_test: false, head_start, worker: PhantomData }
    }

    /// The most jobs that run at once; by default, and for zero, one per core. Workers start on demand.
    pub fn workers(mut self, count: usize) -> Self {
        self.limits.workers = count;
        self
    }

    /// How many workers start at once and stay when idle. None by default.
    pub fn warm(mut self, count: usize) -> Self {
        self.limits.warm = count;
        self
    }

    /// Ends workers, other than the warm ones, that have been idle for this long. Never by default.
    pub fn idle_timeout(mut self, span: impl Into<Option<Duration>>) -> Self {
        self.limits.idle_timeout = span.into();
        self
    }

    /// Replaces a worker after this many jobs, unless a [`Lane`](crate::Lane) keeps it.
    pub fn max_jobs(mut self, count: impl Into<Option<u64>>) -> Self {
        self.limits.max_jobs = count.into().map(|count| count.max(1));
        self
    }

    /// Replaces a worker that has more resident bytes than this, and kills it if it is in a job.
    pub fn max_memory(mut self, bytes: impl Into<Option<u64>>) -> Self {
        self.limits.max_memory = bytes.into();
        self
    }

    /// The time between asking a job's processes to end and killing them. Two seconds by default.
    pub fn grace(mut self, span: Duration) -> Self {
        self.limits.grace = span.min(Self::YEAR);
        self
    }

    /// How long a busy worker may be silent before it counts as frozen. Ten seconds by default. A thread of
    /// its own answers, so a slow job never trips this.
    pub fn heartbeat(mut self, span: Duration) -> Self {
        self.limits.heartbeat = span.clamp(Duration::from_millis(10), Self::YEAR);
        self
    }

    /// Where the socket's private folder is made. The temporary folder by default, or if this one fails.
    pub fn socket_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.socket_dir = Some(folder.into());
        self
    }

    /// Which of the workers' `tracing` events are forwarded. By default, those that this process would log.
    pub fn log_level(mut self, level: LevelFilter) -> Self {
        self.log_level = Some(level);
        self
    }

    /// Starts workers through the test that [`test_entry!`](crate::test_entry) declares.
    pub fn in_test(mut self) -> Self {
        self.in_test = true;
        self
    }

    /// Starts the first worker's process now, so that it loads while the program works out the other settings.
    /// It inherits the present environment and folder, and ends if the builder is dropped. In a test, call
    /// [`in_test`](Self::in_test) first.
    pub fn head_start(mut self) -> Self {
        self.head_start = self.arguments().map(|arguments| HeadStart::new(&arguments)).unwrap_or_default();
        self
    }

    fn arguments(&self) -> Result<Vec<&'static str>, Error> {
        let mut arguments = vec![MARKER, type_name::<W>()];
        if self.in_test {
            arguments.extend(["saltern_worker_entry", "--exact", "--nocapture", "--test-threads=1"]);
        } else if !child::has_entered::<W>() {
            return Err(Error::NotEntered(type_name::<W>()));
        }
        Ok(arguments)
    }

    /// Starts the pool. Jobs run in `context` unless they name another.
    pub fn start(mut self, context: &W::Context) -> Result<Pool<W>, Error> {
        let arguments = self.arguments()?;
        if self.limits.workers == 0 {
            self.limits.workers = std::thread::available_parallelism().map_or(1, usize::from);
        }
        self.limits.workers = self.limits.workers.min(os::capacity());
        self.limits.warm = self.limits.warm.min(self.limits.workers);
        let log_level =
            self.log_level.unwrap_or_else(LevelFilter::current).into_level().map_or(0, level_number);
        let settings = Settings { limits: self.limits, arguments, log_level };
        let context = super::Context::new(context)?;
        Ok(Pool::new(Engine::start(settings, self.socket_dir.as_deref(), self.head_start)?, context))
    }

    /// Keeps sums of times from overflowing.
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
}
