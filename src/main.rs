//! saltern runs existing Salt states and runners on a pool of supervised worker processes.
//!
//! These modules are layers, in the order that `docs/architecture.md` gives and `tests/layers.rs` holds.

mod cli;
mod config;
mod daemon;
mod execute;
mod fleet;
mod function;
mod grains;
mod job;
mod modules;
mod os;
mod supervise;
mod tools;
mod tree;
mod watch;

fn main() {
    saltern_worker::enter::<execute::Executor>();
    tools::command::enter_helper();
    fleet::ssh::enter_helper();
    std::process::exit(cli::main());
}
