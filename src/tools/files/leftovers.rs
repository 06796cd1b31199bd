//! The names of work in progress, and the removal of what a killed process left under them.
//!
//! Such a name follows from the target's, so the next run finds it without a search. The system's lock on
//! the file tells whether its maker still lives.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use super::folder::Folder;
use super::tree::Tree;
use super::{Stat, discard, unless_missing};
use crate::os::accounts;
use crate::os::stamp::is_scratch;

/// A dot in front and a tilde behind, which programs that read a whole folder pass over.
const PREFIX: &str = ".saltern-";
const SUFFIX: &str = "~";

/// How often a name may be taken from under us before we give up.
const MAX_TRIES: usize = 100;

fn scratch_name(subject: &OsStr, role: &str) -> String {
    let digest = Sha256::digest(subject.as_encoded_bytes());
    let number = digest[..8].iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    format!("{PREFIX}{number:016x}.{role}{SUFFIX}")
}

/// A name for a draft that nobody can foresee.
pub fn random_name() -> io::Result<OsString> {
    let number = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{PREFIX}{number:016x}{SUFFIX}").into())
}

/// Whether a file is a draft or a ledger whose maker still lives, or has just put it in place.
pub fn is_in_use(folder: &Folder, name: &OsStr) -> bool {
    is_scratch(name)
        && match folder.open_file(name, false) {
            Ok(file) => matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
}

fn beside(target: &Path, role: &str) -> PathBuf {
    target.with_file_name(scratch_name(target.file_name().unwrap_or_default(), role))
}

/// Where a folder goes in order to vanish in one step, before it is removed.
pub fn aside(path: &Path) -> PathBuf {
    beside(path, "old")
}

/// Removes what a killed copy, move or unpacking has left at `target`, as far as it can.
pub fn sweep(target: &Path) {
    for path in [Ledger::beside(target), Ledger::within(target)] {
        if path.symlink_metadata().is_ok() {
            let _ = Tree::around(&path)
                .and_then(|mut tree| take_over(&mut tree, &path, Use::Ledger { may_wait: false }));
        }
    }
    let _ = discard(&aside(target));
}

/// An empty file beside `target`, in place of any that a killed write of it has left.
pub fn claim_draft(target: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let path = beside(target, "new");
    let file = claim(&mut Tree::around(&path)?, &path, mode, Use::Draft)?;
    Ok(NamedTempFile::from_parts(file, TempPath::try_from_path(path)?))
}

/// A locked file that lists the drafts for one target, each from before it is made.
pub struct Ledger {
    path: PathBuf,
    /// Nothing in a folder that takes no new file, although those in it may.
    file: Option<File>,
    tag: u64,
    count: u64,
}

impl Ledger {
    pub fn beside(target: &Path) -> PathBuf {
        beside(target, "drafts")
    }

    pub fn within(target: &Path) -> PathBuf {
        target.join(scratch_name("".as_ref(), "drafts"))
    }

    /// Waits for another process that has it.
    pub fn begin(tree: &mut Tree, path: PathBuf) -> io::Result<Self> {
        let tag = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        let file = match claim(tree, &path, 0o600, Use::Ledger { may_wait: true }) {
            Err(error)
                if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
            {
                None
            }
            file => Some(file?),
        };
        Ok(Self { path, file, tag, count: 0 })
    }

    /// A path beside `path` that nothing has.
    pub fn reserve(&mut self, tree: &Tree, path: &Path) -> io::Result<PathBuf> {
        self.count += 1;
        let draft = path.with_file_name(format!("{PREFIX}{:016x}.{}{SUFFIX}", self.tag, self.count));
        if let (Some(file), Ok(below)) = (&mut self.file, draft.strip_prefix(tree.path())) {
            file.write_all(format!("{}\0", below.display()).as_bytes())?;
        }
        Ok(draft)
    }

    /// Once the drafts are gone.
    pub fn end(&mut self, tree: &mut Tree) {
        if let Some(_locked) = self.file.take() {
            let _ = tree.discard(&self.path);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Draft,
    Ledger { may_wait: bool },
}

/// Makes a file, and locks it for as long as it is open.
fn claim(tree: &mut Tree, path: &Path, mode: u32, usage: Use) -> io::Result<File> {
    for _ in 0..MAX_TRIES {
        match tree.locate(path).and_then(|(folder, name)| folder.create_file(name, mode)) {
            // Until it is locked, another may take it for a leftover.
            Ok(file) if try_lock(&file) && is_named(tree, path, &file)? => return Ok(file),
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::AlreadyExists => take_over(tree, path, usage)?,
            Err(error) => return Err(error),
        }
    }
    Err(in_use(path))
}

/// Removes a claimed file whose maker is gone, and the drafts that it lists.
fn take_over(tree: &mut Tree, path: &Path, usage: Use) -> io::Result<()> {
    let Some(stat) = unless_missing(tree.stat(path))? else { return Ok(()) };
    let mut locked = None;
    if stat.kind == "file" {
        let opened = tree.locate(path).and_then(|(folder, name)| folder.open_file(name, true));
        let Some(file) = unless_missing(opened)? else { return Ok(()) };
        if !try_lock(&file) {
            // Another user could keep us waiting for ever.
            if usage != (Use::Ledger { may_wait: true })
                || Stat::of(&file.metadata()?).uid != accounts::current_uid()
            {
                return Err(in_use(path));
            }
            file.lock()?;
        }
        if !is_named(tree, path, &file)? {
            return Ok(());
        }
        if usage != Use::Draft {
            remove_listed(tree, &file);
        }
        locked = Some(file);
    }
    let removed = tree.locate(path).and_then(|(folder, name)| folder.remove_file(name));
    drop(locked);
    unless_missing(removed).map(drop)
}

/// Anyone may have written the list, so only a draft's name counts.
fn remove_listed(tree: &mut Tree, ledger: &File) {
    const MAX_READ: u64 = 256 << 20;
    for entry in BufReader::new(io::Read::take(ledger, MAX_READ)).split(0).map_while(Result::ok) {
        let path = tree.path().join(&*String::from_utf8_lossy(&entry));
        if path.file_name().is_some_and(is_scratch) {
            let _ = tree.discard(&path);
        }
    }
}

/// A file system without locks can't tell of another holder.
fn try_lock(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

fn is_named(tree: &mut Tree, path: &Path, file: &File) -> io::Result<bool> {
    let open = Stat::of(&file.metadata()?);
    Ok(unless_missing(tree.stat(path))?.is_some_and(|named| named.is_same(&open)))
}

fn in_use(path: &Path) -> io::Error {
    io::Error::new(ErrorKind::ResourceBusy, format!("another process holds {}", path.display()))
}
