//! Files and folders for this user alone: the journal, the queue, locks and logs.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub use os::{folder, is_foreign, is_in_use, mark_in_use, new_folder, sync_folder};

/// Opens a file for reading and appending, and makes it if it is missing.
pub fn append(path: &Path) -> io::Result<File> {
    os::options().read(true).append(true).create(true).open(path)
}

/// Makes a file that must not exist yet.
pub fn create_new(path: &Path) -> io::Result<File> {
    os::options().write(true).create_new(true).open(path)
}

/// Makes a file, or empties it.
pub fn create(path: &Path) -> io::Result<File> {
    os::options().write(true).create(true).truncate(true).open(path)
}

/// Makes or replaces a file in one step, and returns once that would survive a power cut.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let mut file = create(&draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    drop(file);
    std::fs::rename(draft, path)?;
    sync_folder(path.parent().unwrap_or(path))
}

/// Opens a file for reading and for writing over what it has, and makes it if it is missing.
pub fn overwrite(path: &Path) -> io::Result<File> {
    os::options().read(true).write(true).create(true).truncate(false).open(path)
}
