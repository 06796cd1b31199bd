//! What stood at a path before a change, and how it comes back.

mod entry;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
pub mod record;
mod restore;

pub use os::lock_accounts;
pub use restore::{Place, leftovers_beside, remove_leftovers};
