//! The real binary, driven from outside in scratch folders.

mod commands;
mod data;
mod files;
mod fixture;
mod jinja;
mod output;
mod python;
mod system;
