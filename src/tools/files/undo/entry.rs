//! Describes what is at a path, without following it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::os;
use crate::job::undo::{Entry, Kind, Name, seal};
use crate::tools::files::folder::Folder;
use crate::tools::files::{Stat, probe, unless_missing};

/// An entry, and the file itself if it could be opened.
pub type Seen = (Option<Entry>, Option<File>);

/// `folder` is the one that `path` lies in. `reads` says by a file's size whether it gets a digest.
pub fn look(folder: &Folder, path: &Path, reads: impl FnOnce(u64) -> bool) -> io::Result<Seen> {
    let name: &OsStr = path.file_name().ok_or(ErrorKind::InvalidInput)?;
    let Some(stat) = unless_missing(folder.stat(name))? else { return Ok((None, None)) };
    let numbers = || path.symlink_metadata().map(|it| probe::device_numbers(&it));
    let kind = match stat.kind {
        "link" => Kind::Symlink(Name::of(folder.read_link(name)?)),
        "pipe" => Kind::Pipe,
        "socket" => Kind::Socket,
        "char" => Kind::Char(numbers()?),
        "block" => Kind::Block(numbers()?),
        "dir" => Kind::Folder,
        _ => Kind::File,
    };
    if kind == Kind::File || (kind == Kind::Folder && cfg!(unix)) {
        match unless_missing(folder.open_file(name, false)) {
            Ok(Some(file)) => return Ok((Some(of_open(&file, reads)?), Some(file))),
            Ok(None) => return Ok((None, None)),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            Err(error) => return Err(error),
        }
    }
    Ok((Some(of_stat(&stat, kind)), None))
}

pub fn of_open(mut file: &File, reads: impl FnOnce(u64) -> bool) -> io::Result<Entry> {
    /// The kernel's files claim to be empty.
    const UNTOLD: u64 = 64 << 10;
    let metadata = file.metadata()?;
    let stat = Stat::of(&metadata);
    let mut entry = match stat.kind {
        "file" => Entry { names: probe::name_count(&metadata), ..of_stat(&stat, Kind::File) },
        "dir" => of_stat(&stat, Kind::Folder),
        _ => return Err(io::Error::other("something else has taken its place")),
    };
    entry.xattrs = os::xattrs(file)?;
    if entry.is_file() && reads(stat.size) {
        file.rewind()?;
        let (digest, size) = seal::digest_of(file, if stat.size == 0 { UNTOLD } else { stat.size })?;
        (entry.digest, entry.size) = (Some(digest), size);
    }
    Ok(entry)
}

fn of_stat(stat: &Stat, kind: Kind) -> Entry {
    let nanoseconds = |span: Duration| i64::try_from(span.as_nanos()).unwrap_or(i64::MAX);
    let since_1970 = stat.times[1].duration_since(UNIX_EPOCH);
    Entry {
        size: if kind == Kind::File { stat.size } else { 0 },
        kind,
        mode: stat.mode,
        uid: stat.uid,
        gid: stat.gid,
        modified: since_1970.map_or_else(|before| -nanoseconds(before.duration()), nanoseconds),
        inode: (stat.device, stat.inode),
        names: 1,
        xattrs: Vec::new(),
        digest: None,
    }
}

pub fn time_of(entry: &Entry) -> SystemTime {
    let span = Duration::from_nanos(entry.modified.unsigned_abs());
    if entry.modified < 0 { UNIX_EPOCH - span } else { UNIX_EPOCH + span }
}
