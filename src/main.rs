//! saltern runs existing Salt states and runners on a pool of supervised worker processes.

mod accounts;
mod command;
mod config;
mod digest;
mod error;
mod fileserver;
mod function;
mod grains;
mod json;
mod loader;
mod modules;
mod pattern;
mod render;
mod suggest;
mod text;
mod value;
mod yaml;

fn main() {}
