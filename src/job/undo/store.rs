//! Old contents, each [sealed](seal) in a private file that is named after its digest. A file's time is that of its last use.
//!
//! The file `size` has the room that they take. Whoever adds or removes any holds its lock.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Change, log, seal};
use crate::config::Opts;
use crate::os::private;

pub const NAME: &str = "undo";
const TALLY: &str = "size";
/// What a small file takes on disk.
const BLOCK: u64 = 4096;
/// A file system's clock may lag by a tick.
const TICK: Duration = Duration::from_millis(10);

pub fn folder(opts: &Opts) -> PathBuf {
    opts.cachedir.join("saltern").join(NAME)
}

fn is_digest(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Where contents are, if they are kept.
pub fn find(folder: &Path, digest: &str) -> Option<PathBuf> {
    Some(folder.join(seal::name(digest))).filter(|path| path.is_file())
}

/// Keeps contents from making room for others during this job.
pub fn mark_used(path: &Path) {
    let _ = File::options().write(true).open(path).and_then(|file| file.set_modified(SystemTime::now()));
}

pub enum Room {
    /// The contents are there already.
    Needless,
    /// Write them to this.
    Made(File),
    Lacking,
}

pub struct Store {
    folder: PathBuf,
    tally: File,
    /// All that could go has gone, so there is no point in another look.
    is_exhausted: bool,
}

impl Store {
    pub fn open(folder: &Path) -> io::Result<Self> {
        private::folder(folder)?;
        let tally = private::overwrite(&folder.join(TALLY))?;
        Ok(Self { folder: folder.to_owned(), tally, is_exhausted: false })
    }

    /// Makes room within `limit`, at the cost of what has not been used `since`, the least recent first.
    pub fn make_room(&mut self, digest: &str, size: u64, limit: u64, since: f64) -> io::Result<Room> {
        let (path, size) = (self.folder.join(seal::name(digest)), seal::sealed_size(size));
        self.locked(|store| {
            // A shorter one is being written, or its writer was killed.
            if path.metadata().is_ok_and(|it| it.len() == size) {
                mark_used(&path);
                return Ok(Room::Needless);
            }
            let (mut taken, needed) = (store.taken()?, size.next_multiple_of(BLOCK));
            if taken + needed > limit && needed <= limit && !store.is_exhausted {
                // With a tenth to spare, so that the next file need not list the folder again.
                taken = store.evict((limit - limit / 10).saturating_sub(needed), since)?;
            }
            if taken + needed > limit {
                return store.set_taken(taken).map(|()| Room::Lacking);
            }
            store.set_taken(taken + needed)?;
            private::overwrite(&path).map(Room::Made)
        })
    }

    /// For contents that could not be written after all.
    pub fn give_up(&mut self, digest: &str, size: u64) -> io::Result<()> {
        self.locked(|store| {
            fs::remove_file(store.folder.join(seal::name(digest)))?;
            let taken = store.taken()?;
            store.set_taken(taken.saturating_sub(seal::sealed_size(size).next_multiple_of(BLOCK)))
        })
    }

    /// Removes the contents that none of the logs in a folder needs. A record is written before its contents are
    /// stored, so those of a running job stay.
    pub fn sweep(&mut self, logs: &Path) -> io::Result<()> {
        self.locked(|store| {
            let mut needed = HashSet::new();
            for path in logs.read_dir()?.flatten().map(|it| it.path()) {
                if path.extension().is_some_and(|it| it == log::EXTENSION) {
                    let records = log::read(&path).map_err(|error| io::Error::other(error.to_string()))?;
                    needed.extend(records.into_iter().filter_map(|record| match record.change {
                        Change::Replaced { before, .. } | Change::Opened { before, .. } => {
                            before?.digest.as_deref().map(seal::name)
                        }
                        _ => None,
                    }));
                }
            }
            let mut taken = 0;
            for (_, room, name) in store.list()? {
                if needed.contains(&name) || fs::remove_file(store.folder.join(name)).is_err() {
                    taken += room;
                }
            }
            store.set_taken(taken)
        })
    }

    /// Returns the room that is still taken.
    fn evict(&mut self, goal: u64, since: f64) -> io::Result<u64> {
        let since = UNIX_EPOCH + Duration::try_from_secs_f64(since).unwrap_or_default().saturating_sub(TICK);
        let mut all = self.list()?;
        all.sort_unstable();
        let mut taken: u64 = all.iter().map(|(_, room, _)| room).sum();
        for (used, room, name) in all {
            if taken > goal && used < since && fs::remove_file(self.folder.join(name)).is_ok() {
                taken -= room;
            }
        }
        self.is_exhausted = taken > goal;
        Ok(taken)
    }

    fn list(&self) -> io::Result<Vec<(SystemTime, u64, String)>> {
        let describe = |entry: fs::DirEntry| {
            let (name, found) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
            is_digest(&name).then_some((found.modified().ok()?, found.len().next_multiple_of(BLOCK), name))
        };
        Ok(self.folder.read_dir()?.flatten().filter_map(describe).collect())
    }

    fn locked<T>(&mut self, work: impl FnOnce(&mut Self) -> io::Result<T>) -> io::Result<T> {
        self.tally.lock()?;
        let outcome = work(self);
        self.tally.unlock().and(outcome)
    }

    /// A tally that is new or damaged is counted afresh.
    fn taken(&mut self) -> io::Result<u64> {
        let mut digits = [0; 20];
        let read = self.tally.rewind().and_then(|()| self.tally.read_exact(&mut digits));
        match read.ok().and_then(|()| str::from_utf8(&digits).ok()?.parse().ok()) {
            Some(taken) => Ok(taken),
            None => Ok(self.list()?.iter().map(|(_, room, _)| room).sum()),
        }
    }

    fn set_taken(&mut self, taken: u64) -> io::Result<()> {
        self.tally.rewind()?;
        self.tally.write_all(format!("{taken:020}").as_bytes())
    }
}
