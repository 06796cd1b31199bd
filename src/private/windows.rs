//! Privacy by the access list that a folder inherits, which by default lies in the user's own profile.

use std::fs::OpenOptions;
use std::io;
use std::path::Path;

pub fn options() -> OpenOptions {
    OpenOptions::new()
}

/// Makes a folder and those above it.
pub fn folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// NTFS logs changes to folders by itself, and has no call for this.
pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}
