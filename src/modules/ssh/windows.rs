//! Salt's accounts are not looked up on Windows, so only a file named by its whole path gets here.

use std::io;
use std::path::Path;

use crate::os::accounts::User;
use crate::tools::files::{Access, Draft, FileLock, unless_missing};

pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    unless_missing(std::fs::read(path))
}

pub fn write(locked: &FileLock, bytes: &[u8], _owner: Option<&User>) -> io::Result<()> {
    let folder = locked.path().parent().unwrap_or(locked.path());
    std::fs::create_dir_all(folder)?;
    let written = Draft::new(locked, Access::default()).and_then(|draft| draft.commit_bytes(bytes));
    written.map_err(|error| io::Error::other(error.to_string()))
}
