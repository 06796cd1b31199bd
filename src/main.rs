//! saltern runs existing Salt states and runners on a pool of supervised worker processes.

mod accounts;
mod cli;
mod command;
mod compile;
mod config;
mod daemon;
mod digest;
mod error;
mod event;
mod execute;
mod extensions;
mod files;
mod fileserver;
mod function;
mod grains;
mod journal;
mod json;
mod loader;
mod log;
mod modules;
mod output;
mod pattern;
mod pillar;
mod plan;
mod private;
mod process;
mod protocol;
mod random;
mod render;
mod report;
mod schedule;
mod suggest;
mod supervise;
mod system;
mod target;
mod text;
mod top;
mod tuning;
mod value;
mod wrap;
mod yaml;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn main() {
    tuning::share_one_heap();
    saltern_worker::enter::<execute::Executor>();
    command::enter_helper();
    std::process::exit(cli::main());
}

/// No lock in this program guards an invariant that a panic could leave half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From 0 to 1, for spreading out retries and scheduled jobs.
fn random_fraction() -> f64 {
    f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX)
}
