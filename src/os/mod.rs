//! This machine and this process, the same way on every system. Knows no Salt.

pub mod accounts;
pub mod heap;
pub mod machine;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod math;
pub mod net;
pub mod private;
pub mod process;
pub mod registry;
pub mod security;
pub mod services;
pub mod stamp;
#[cfg(windows)]
pub mod wide;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock in this program guards an invariant that a panic could leave half made.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From 0 to 1, for spreading out retries and scheduled jobs.
pub fn random_fraction() -> f64 {
    f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX)
}
