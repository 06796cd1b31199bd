//! The worker's end: it becomes a worker, runs jobs, and looks after the processes that they start.

pub(crate) mod confine;
mod control;
mod entry;
mod link;
mod log;
mod serve;
mod tree;

pub use control::{Control, Scope};
pub(crate) use entry::{build_identity, has_entered};
pub use entry::{enter, self_command};
pub use tree::Tree;
