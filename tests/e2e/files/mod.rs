//! Files: how they are replaced and edited, and what comes from the web and out of archives.

#[cfg(unix)]
mod among_users;
mod archives;
#[cfg(target_os = "linux")]
mod cut_short;
mod edits;
mod housekeeping;
#[cfg(target_os = "linux")]
mod in_turn;
#[cfg(target_os = "linux")]
mod power_cut;
#[cfg(unix)]
mod replacing;
#[cfg(unix)]
mod signatures;
#[cfg(target_os = "linux")]
mod tls;
mod web;

use crate::fixture::Tree;

/// The sorted names in a folder of the tree.
fn names_in(tree: &Tree, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(tree.path(folder)).unwrap();
    let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
