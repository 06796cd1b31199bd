//! Privacy by mode.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

pub fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Makes a folder and those above it, and refuses one that another user has put there.
pub fn folder(path: &Path) -> io::Result<()> {
    let found = path.metadata().or_else(|_| {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        path.metadata()
    })?;
    if found.uid() != crate::os::accounts::current_uid() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the folder belongs to another user"));
    }
    Ok(())
}

/// Whether a file, or the link to it, belongs to neither this user nor root.
pub fn is_foreign(path: &Path) -> bool {
    let trusted = [0, crate::os::accounts::current_uid()];
    [path.symlink_metadata(), path.metadata()].into_iter().flatten().any(|it| !trusted.contains(&it.uid()))
}

/// Makes a folder that must not exist yet.
pub fn new_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Makes the folder's list of names durable.
pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Marks a file for as long as it is open, without barring readers.
pub fn mark_in_use(file: &File) -> io::Result<()> {
    file.lock()
}

pub fn is_in_use(file: &File) -> bool {
    file.try_lock_shared().map(|()| file.unlock()).is_err()
}
