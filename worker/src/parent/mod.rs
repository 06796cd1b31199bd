//! The supervisor's end: the public pool, and the threads that turn I/O into the dispatcher's inputs.

mod builder;
mod enclosure;
mod engine;
mod handle;
mod inlet;
mod job;
mod limit;
mod newcomer;
mod outbox;
mod pool;
mod process;
mod reader;
mod switchboard;
mod warden;

pub use builder::Builder;
pub use enclosure::Enclosure;
pub use handle::Handle;
pub use job::{Event, Message, Question, Submission, Ticket};
pub use limit::raise_descriptor_limit;
pub use pool::{Context, Lane, Pool, Status, WorkerStatus};
pub(crate) use switchboard::Loan;
