//! Changes files without a moment in which one is half written, or open to more people than it should be.

mod access;
pub mod diff;
mod draft;
mod edit;
mod encoding;
#[cfg_attr(unix, path = "folder/unix.rs")]
#[cfg_attr(windows, path = "folder/windows.rs")]
mod folder;
mod leftovers;
pub mod line_ends;
mod lock;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;
mod path;
#[cfg_attr(unix, path = "probe/unix.rs")]
#[cfg_attr(windows, path = "probe/windows.rs")]
pub mod probe;
mod staging;
mod transfer;
mod tree;
pub mod undo;
mod unsynced;
pub mod verbatim;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use access::{Access, Links, Stat};
pub use draft::Draft;
pub use edit::{Edit, Edited, MAX_TEXT, decode, read, read_text, split_lines};
pub use encoding::Encoding;
use lang::error::{Context, Result};
pub use lang::path::normalize;
pub use lang::text::looks_binary;
pub use leftovers::sweep;
pub use lock::{FileLock, lock, lock_all, lock_found};
pub use os::set_mode;
pub use path::{FilePath, real_path};
pub use staging::{Attributes, Existing, Staging};
pub use transfer::{copy_tree, relocate, relocate_over};
pub use tree::{Found, Tree, walk};
pub use undo::record;

use crate::function::Cx;
pub use crate::job::undo::Reach;

/// As many symlinks in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// Gives a file contents that owe nothing to its old ones, and keeps all else about it. A symlink is followed.
pub fn replace(cx: &Cx, path: &Path, bytes: &[u8]) -> Result<()> {
    replace_as(cx, path, bytes, Access::default())
}

/// As [`replace`], with the parts of `access` that are given in place of the file's own.
pub fn replace_as(cx: &Cx, path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    Draft::new(&lock(cx, path)?, access)?.commit_bytes(bytes)
}

/// As [`replace_as`], with the contents of the file `source`, which may be of any size.
pub fn copy(cx: &Cx, source: &Path, path: &Path, access: Access) -> Result<()> {
    Draft::new(&lock(cx, path)?, access)?.commit_copy(source)
}

/// Makes a symlink, which in one step takes the place of any file or link that is there.
pub fn replace_link(link: &FileLock, target: &Path) -> Result<()> {
    let (cx, link) = (link.cx, link.path());
    record::drafting(cx, link, false);
    draft::scratch_names()
        .make_in(link.parent().unwrap_or(link), |draft| os::symlink(target, draft))
        .and_then(|draft| record::arriving(cx, draft.path(), link, || fs::rename(draft.path(), link)))
        .with_context(|| format!("cannot make the symlink {}", link.display()))
}

/// As [`replace_link`], with another name for the file `target`.
pub fn replace_hard_link(link: &FileLock, target: &Path) -> Result<()> {
    let (cx, link) = (link.cx, link.path());
    record::drafting(cx, link, false);
    draft::scratch_names()
        .make_in(link.parent().unwrap_or(link), |draft| fs::hard_link(target, draft))
        .and_then(|draft| record::arriving(cx, draft.path(), link, || fs::rename(draft.path(), link)))
        .with_context(|| format!("cannot link {} to {}", link.display(), target.display()))
}

/// For a change that is to show in the very file that others have open, and so can't be made in a [`Draft`].
pub fn change_in_place(file: &FileLock, change: impl FnOnce(&mut fs::File) -> io::Result<()>) -> Result<()> {
    let opened = fs::File::options().write(true).open(file.path());
    let write = |mut opened| change(&mut opened).and_then(|()| opened.sync_data());
    opened
        .and_then(|opened| {
            record::around(file.cx, &[link_end(file.path())], Reach::Contents, || write(opened))
        })
        .with_context(|| format!("cannot write {}", file.path().display()))
}

/// A time that is not given is now. A symlink is followed.
pub fn set_times(cx: &Cx, path: &Path, [accessed, modified]: [Option<SystemTime>; 2]) -> io::Result<()> {
    record::around(cx, &[link_end(path)], Reach::Attributes, || os::set_times(path, accessed, modified))
}

/// Makes a folder and whichever of its parents are missing, each with `access`.
pub fn create_dirs(cx: &Cx, path: &Path, access: Access) -> Result<()> {
    let access = Access { mode: access.mode.or(cx.frame.umask.map(|mask| 0o777 & !mask)), ..access };
    let missing: Vec<_> = path.ancestors().take_while(|it| *it != Path::new("") && !it.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        let make = || match os::create_dir(folder, if access.mode.is_some() { 0o700 } else { 0o777 }) {
            Ok(()) => access.apply_if(folder, Links::Keep, Stat::is_dir),
            // A parallel state was quicker.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
            Err(error) => Err(error).context(format!("cannot make the folder {}", folder.display())),
        };
        record::around(cx, &[folder], Reach::Whole, make)?;
    }
    Ok(())
}

/// The permission bits that something new in `folder` may have.
pub fn allowed_mode(cx: &Cx, folder: &Path) -> Result<u32> {
    if let Some(mask) = cx.frame.umask {
        return Ok(0o777 & !mask);
    }
    record::drafting(cx, &folder.join("probe"), false);
    // The process's own mask can't be read without changing it.
    draft::scratch_names()
        .make_in(folder, |path| os::create_file(path, 0o777))
        .and_then(|probe| Ok(Stat::of(&probe.as_file().metadata()?).mode))
        .with_context(|| format!("cannot write in {}", folder.display()))
}

/// Removes a file, a symlink or a whole folder, following no symlink. Tells whether there was anything.
pub fn remove(cx: &Cx, path: &Path) -> Result<bool> {
    record::removing(cx, path, || discard(path))
}

/// As [`remove`], for what no undo is to bring back: saltern's own files, and those of a tool that it runs.
pub fn discard(path: &Path) -> Result<bool> {
    // With a final slash, the system would look through a symlink.
    let path = path.components().as_path();
    let failed = || format!("cannot remove {}", path.display());
    match unless_missing(fs::symlink_metadata(path)).with_context(failed)? {
        Some(found) if found.is_dir() => Tree::around(path).with_context(failed)?.discard(path),
        Some(_) => Ok(unless_missing(os::remove_file(path)).with_context(failed)?.is_some()),
        None => Ok(false),
    }
}

/// Where a chain of symlinks ends, whether or not anything is there.
pub fn link_end(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}

/// Makes nothing of the error that there is no such file.
pub fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}
