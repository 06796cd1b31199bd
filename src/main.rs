//! saltern runs existing Salt states and runners on a pool of supervised worker processes.

mod config;
mod error;
mod function;
mod grains;
mod modules;
mod suggest;
mod value;

fn main() {}
