//! The one lock of a file. A [`Draft`](super::Draft), which is the only way to write a file, borrows it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lang::error::Result;

use super::real_path;
use crate::function::{Cx, Lock, Locks};

/// The sole right, among all workers, to change a file. Take it before reading what is to be written back.
///
/// Take it after any other lock, and download nothing while it is held, so that no two jobs wait for each other.
pub struct FileLock<'a> {
    pub(super) cx: &'a Cx,
    path: PathBuf,
    _held: Lock<'a>,
}

impl FileLock<'_> {
    /// The path as it was given, which may lead through symlinks.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Waits for the lock of the file that `path` leads to, or will lead to once it and its folders are made.
pub fn lock<'a>(cx: &'a Cx, path: &Path) -> Result<FileLock<'a>> {
    cx.note_locked(path);
    let mut name = lock_name(path);
    loop {
        let held = cx.lock(&name)?;
        // The last holder may have replaced a symlink on the way, so that the path now leads elsewhere.
        match lock_name(path) {
            now if now == name => return Ok(FileLock { cx, path: path.to_owned(), _held: held }),
            now => name = now,
        }
    }
}

/// Takes the locks in the one order that all jobs agree on.
pub fn lock_all(cx: &Cx, mut paths: Vec<PathBuf>) -> Result<Vec<FileLock<'_>>> {
    paths.sort_by_cached_key(|path| lock_name(path));
    paths.iter().map(|path| lock(cx, path)).collect()
}

/// The locks of all that a walk has found, without following what is itself a symlink. An edit that is under
/// way would bring a removed file back, or its old owner and mode.
pub fn lock_found<'a, 'p>(cx: &'a Cx, paths: impl IntoIterator<Item = &'p PathBuf>) -> Result<Locks<'a>> {
    let mut real_folders = HashMap::new();
    let names = paths.into_iter().filter_map(|path| {
        let (folder, name) = path.parent().zip(path.file_name())?;
        Some(name_of_real(
            &real_folders.entry(folder).or_insert_with(|| real_path(&Path::new(".").join(folder))).join(name),
        ))
    });
    cx.lock_many(names.collect())
}

/// A name and not an inode, since every write gives the file a new inode. That also parts it from its other
/// hard links, which from then on are files of their own.
fn lock_name(path: &Path) -> String {
    name_of_real(&real_path(path))
}

fn name_of_real(path: &Path) -> String {
    let name = format!("file {}", path.display());
    if cfg!(any(windows, target_os = "macos")) { name.to_lowercase() } else { name }
}
