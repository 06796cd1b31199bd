//! A failed pool, and a failed job.

use std::io;
use std::time::Duration;

use crate::{Limit, Refusal};

/// Why a worker could not be built from its context.
pub type BuildError = Box<dyn std::error::Error + Send + Sync>;

/// Why the pool could not start, or a message could not be passed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Without that call, each worker would run `main` and start workers of its own.
    #[error("call `saltern_worker::enter::<{0}>()` at the top of `main` before starting its pool")]
    NotEntered(&'static str),
    /// The pool could not listen for workers, or start its threads.
    #[error("cannot start the pool: {0}")]
    Start(#[from] io::Error),
    /// A value could not be sent or read.
    #[error(transparent)]
    Message(#[from] saltern_ipc::Error),
    /// The question will get no answer: the job is being stopped, or its owner dropped the question.
    #[error("the supervisor gave no answer")]
    Unanswered,
}

/// Why a job has no ordinary output. `O` is the job's output type.
#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum JobError<O> {
    /// The worker died in the job.
    #[error("the worker {how}{}{stderr}", if stderr.is_empty() { "" } else { "; its last output:\n" })]
    Crashed {
        /// "was killed by signal 9 (SIGKILL)", or "exited with status 0".
        how: String,
        /// The last 4 KiB that the worker wrote in this job.
        stderr: String,
    },
    /// The deadline passed.
    #[error("timed out after {} s", after.as_secs_f64())]
    TimedOut {
        /// The time that the job was allowed.
        after: Duration,
        /// What the job returned, if it did so within the grace period.
        output: Option<O>,
    },
    /// The job, or its parent, was cancelled.
    #[error("cancelled")]
    Cancelled {
        /// Whether the job had reached a worker.
        started: bool,
        /// What the job returned, if it did so within the grace period.
        output: Option<O>,
    },
    /// The worker stopped answering heartbeats, and was killed.
    #[error("the worker was stopped or frozen: it missed its heartbeats and was killed")]
    Unresponsive,
    /// The worker passed its memory limit, and was killed.
    #[error("the worker was killed for using {used} bytes of memory, over its limit of {limit}")]
    OverMemory {
        /// Resident bytes when it was last measured.
        used: u64,
        /// The limit in bytes.
        limit: u64,
    },
    /// The job, or another that shares its [`Limits`](crate::Limits), hit one. All their processes were killed.
    #[error("hit the limit '{limit}'")]
    OverLimit {
        /// Which one.
        limit: Limit,
        /// What the job returned, if it did so before the kill.
        output: Option<O>,
    },
    /// A limit or a rule of the sandbox can't be enforced here, so the job did not run.
    #[error(transparent)]
    Unenforceable(Refusal),
    /// No worker could be started or built, so the job did not run.
    #[error("{0}")]
    Unavailable(String),
    /// The job or its output could not be sent.
    #[error("{0}")]
    Encoding(String),
}
