//! Windows has no extended attributes, special files or account files.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};

use crate::job::undo::{Kind, Name};
use crate::tools::files::folder::Folder;

pub fn xattrs(_: &File) -> io::Result<Vec<(Name, String)>> {
    Ok(Vec::new())
}

pub fn set_xattrs(_: &File, _: &[(Name, String)]) -> io::Result<()> {
    Ok(())
}

pub fn make_node(_: &Folder, _: &OsStr, _: &Kind) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn lock_accounts() -> io::Result<File> {
    Err(ErrorKind::Unsupported.into())
}
