//! saltern runs existing Salt states and runners on a pool of supervised worker processes.

mod accounts;
mod command;
mod config;
mod digest;
mod error;
mod extensions;
mod files;
mod fileserver;
mod function;
mod grains;
mod json;
mod loader;
mod modules;
mod output;
mod pattern;
mod pillar;
mod random;
mod render;
mod suggest;
mod target;
mod text;
mod top;
mod value;
mod yaml;

fn main() {}
