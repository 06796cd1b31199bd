//! saltern runs existing Salt states and runners on a pool of supervised worker processes.

mod accounts;
mod config;
mod digest;
mod error;
mod fileserver;
mod function;
mod grains;
mod loader;
mod modules;
mod suggest;
mod value;

fn main() {}
