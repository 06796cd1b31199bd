//! Salt's accounts are not looked up on Windows, so only a file named by its whole path gets here.

use std::io::{self, Write};
use std::path::Path;

use crate::os::accounts::User;
use crate::tools::files::unless_missing;

pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    unless_missing(std::fs::read(path))
}

pub fn write(path: &Path, bytes: &[u8], _owner: Option<&User>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}
