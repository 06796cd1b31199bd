//! The real binary, driven from outside in scratch folders.

#[macro_use]
extern crate harness;

#[cfg(unix)]
mod aliases;
mod background;
mod certificates;
mod check;
mod command_line;
mod commands;
#[cfg(target_os = "linux")]
mod confinement;
mod daemon;
#[cfg(target_os = "linux")]
mod daemon_access;
#[cfg(target_os = "linux")]
mod daemon_clients;
#[cfg(target_os = "linux")]
mod daemon_surroundings;
mod data;
mod dense;
#[cfg(unix)]
mod drift;
#[cfg(unix)]
mod effects;
mod events;
mod everyday;
mod files;
mod fixture;
#[cfg(target_os = "linux")]
mod fleet;
mod functions;
#[cfg(target_os = "linux")]
mod git_trees;
#[cfg(target_os = "linux")]
mod guarantees;
#[cfg(unix)]
mod history;
mod jinja;
#[cfg(unix)]
mod journal;
mod large_pillar;
#[cfg(target_os = "linux")]
mod locks;
#[cfg(unix)]
mod logs;
#[cfg(unix)]
mod macos;
#[cfg(unix)]
mod masking;
#[cfg(unix)]
mod orchestration;
mod output;
mod portable;
mod python;
mod reference;
mod render;
mod render_limits;
mod salt_flags;
mod schedule;
#[cfg(unix)]
mod secrets;
#[cfg(target_os = "linux")]
mod ssh;
#[cfg(unix)]
mod stores;
mod system;
#[cfg(unix)]
mod undo;
mod waiting;
#[cfg(target_os = "linux")]
mod walk_through;
mod windows;
#[cfg(target_os = "linux")]
mod workers;

fn main() -> std::process::ExitCode {
    harness::main()
}
