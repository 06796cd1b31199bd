//! Locks that tasks take by name, such as the package manager's.

mod table;
#[cfg(test)]
mod tests;

use std::sync::Mutex;

use saltern_worker::Question;
use table::LockTable;
pub use table::{Claimant, Input};

use crate::os::lock;

/// The locks guard the machine, so there is one table for all pools: after a reload, a daemon has two.
static TABLE: Mutex<LockTable<Question>> = Mutex::new(LockTable::new());

/// Tells the table what happened, and passes its answers on.
pub fn feed(input: Input<Question>) {
    let answers = lock(&TABLE).handle(input);
    for (question, answer) in answers {
        // If it can't be encoded, the task learns that it has none.
        let _ = question.answer(&answer);
    }
}

/// Grants all, or else none and names one that is in use.
pub fn acquire_many(names: Vec<String>, by: &Claimant) -> Result<(), String> {
    lock(&TABLE).acquire_many(names, by)
}
