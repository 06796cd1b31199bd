#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod child;
mod dispatch;
mod error;
#[cfg_attr(unix, path = "os/unix/mod.rs")]
#[cfg_attr(windows, path = "os/windows/mod.rs")]
mod os;
mod parent;
mod terms;
mod vigil;
mod walls;
mod wire;

use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use child::{Control, Scope, Tree, enter, self_command};
pub use error::{BuildError, Error, JobError};
pub use parent::{
    Builder, Context, Enclosure, Event, Handle, Lane, Message, Pool, Question, Status, Submission, Ticket,
    WorkerStatus, raise_descriptor_limit,
};
pub use terms::{Limit, Limits, Means, Refusal, Sandbox, Term, Usage};
pub use vigil::Vigil;

/// What a worker process keeps between jobs, and how it runs one.
///
/// The three types cross a process boundary in an encoding that has no schema, so serde's `flatten`, `tag`,
/// `untagged` and `skip_serializing_if` do not work in them.
pub trait Worker: Sized + 'static {
    /// Plain data from which a worker builds its resources. Each worker receives it once.
    type Context: Serialize + DeserializeOwned;
    /// One piece of work.
    type Job: Serialize + DeserializeOwned;
    /// What a job yields. Make it a `Result` if jobs can fail in ways of their own.
    type Output: Serialize + DeserializeOwned + Send + 'static;

    /// Builds the worker, before its first job. An error fails that job with [`JobError::Unavailable`].
    fn build(context: Self::Context) -> Result<Self, BuildError>;

    /// Prepares a worker for a job of another context.
    fn rebuild(self, context: Self::Context) -> Result<Self, BuildError> {
        drop(self);
        Self::build(context)
    }

    /// Runs a job. A panic ends the process, and costs only this job.
    fn run(&mut self, job: Self::Job, scope: &Scope<Self>) -> Self::Output;
}

/// Declares the test through which a test binary becomes a worker, in place of [`enter`].
///
/// Put it at the root of the test crate, and start pools with [`Builder::in_test`].
#[macro_export]
macro_rules! test_entry {
    ($($worker:ty),+ $(,)?) => {
        #[test]
        fn saltern_worker_entry() {
            $($crate::enter::<$worker>();)+
        }
    };
}

/// The least stack of any thread that runs a job or decodes its output.
const STACK: usize = 8 << 20;

/// A number that no other process is likely to get, and this one only for the same `number`.
fn scramble(number: u64) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(number)
}

/// No lock here guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
