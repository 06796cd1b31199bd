//! Records what a state is about to change, so that its run can be undone. No failure here stops the state.
//!
//! [`files`](super::files) records all that goes through it. Other changes are told with [`note`].

pub mod accounts;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::config::Size;
use crate::function::Cx;
use crate::job::undo::store::{Room, Store};
use crate::job::undo::{Change, Entry, Record, Secrecy, Trail, log, seal};
use crate::os::{lock, private};
use crate::tools::files::probe;

/// So many of a worker's changes wait until their old contents would survive a power cut. To wait for each of
/// thousands would double the length of a run.
const SYNCED: usize = 16;
/// From this size on, contents are kept only if they leave as much room on the disk as they take.
const LARGE: u64 = 1 << 20;

pub fn note(cx: &Cx, change: Change) {
    if let Some(recorder) = Recorder::of(cx) {
        recorder.note(&change);
        recorder.sync();
    }
}

/// `what` is a sentence about a change that no undo will put back.
pub fn note_gap(cx: &Cx, what: impl Into<String>) {
    note(cx, Change::Gap { what: what.into() });
}

/// What one worker has open and has done, for one job.
#[derive(Default)]
struct Progress {
    log: Option<log::Writer>,
    store: Option<Store>,
    /// The paths whose contents from before the job are recorded, and whether they had none. What they hold now
    /// is the job's own.
    recorded: HashMap<PathBuf, bool>,
    folders_with_drafts: HashSet<PathBuf>,
    /// The smallest size that there was no room for.
    refused: Option<u64>,
    unsynced: Vec<File>,
    syncs: usize,
    has_warned: bool,
}

pub struct Recorder<'a> {
    cx: &'a Cx,
    trail: Trail,
    secrecy: Secrecy,
    progress: Arc<Mutex<Progress>>,
}

impl<'a> Recorder<'a> {
    /// Nothing, if the job's changes are not recorded.
    pub fn of(cx: &'a Cx) -> Option<Self> {
        let trail = cx.runtime.trail().filter(|_| !cx.frame.is_unrecorded)?;
        let given = |key| cx.frame.low.as_ref()?.get(key).filter(|it| !it.is_null()).map(|it| it.is_truthy());
        let secrecy = if trail.is_secret {
            Secrecy::NoLog
        } else if given("show_changes").or(given("show_diff")) == Some(false) || cx.opts().obfuscate_templates
        {
            Secrecy::NoDiff
        } else {
            Secrecy::Open
        };
        Some(Self { cx, trail, secrecy, progress: cx.memo() })
    }

    /// What saltern keeps in its cache is no change to the machine, unless a state is about that very place.
    pub fn covers(&self, path: &Path) -> bool {
        let cache = &self.cx.opts().cachedir;
        let name = || self.cx.frame.low.as_ref()?.get_str("name").map(Path::new);
        !path.starts_with(cache) || name().is_some_and(|name| name.starts_with(cache))
    }

    /// Tells whether it is in the log.
    pub fn note(&self, change: &Change) -> bool {
        let record = Record { by: self.trail.by.clone(), secrecy: self.secrecy, change };
        let mut progress = lock(&self.progress);
        let written = match &progress.log {
            Some(log) => log.append(&record),
            None => log::Writer::open(self.trail.log.as_ref())
                .and_then(|log| progress.log.insert(log).append(&record)),
        };
        written.map_err(|error| progress.warn(&format!("cannot write its log: {error}"))).is_ok()
    }

    pub fn is_first_draft_beside(&self, path: &Path) -> bool {
        lock(&self.progress).folders_with_drafts.insert(path.parent().unwrap_or(path).to_owned())
    }

    /// Whether there was nothing at a path before the job, as far as this worker knows.
    pub fn has_made(&self, path: &Path) -> bool {
        lock(&self.progress).recorded.get(path) == Some(&true)
    }

    /// Whether a file is small enough to be known by its digest.
    pub fn reads(&self, size: u64) -> bool {
        self.cx.opts().undo_max_file_size.is_none_or(|most| size <= most.bytes())
    }

    /// Whether what a file holds is to be kept.
    pub fn wants(&self, path: &Path, size: u64) -> bool {
        let mut progress = lock(&self.progress);
        if progress.recorded.contains_key(path) {
            return false;
        }
        if !self.reads(size) {
            progress.warn("a file is larger than undo_max_file_size");
        }
        self.reads(size) && (size < LARGE || progress.refused.is_none_or(|refused| size < refused))
    }

    /// Follows the record that has `old` as what was at `path`. `file` is open on that. Tells whether it is kept.
    pub fn keep(&self, path: &Path, old: Option<&Entry>, file: Option<&File>) -> bool {
        let mut progress = lock(&self.progress);
        progress.recorded.entry(path.to_owned()).or_insert(old.is_none());
        let Some((Entry { digest: Some(digest), size, .. }, file)) = old.zip(file) else {
            return !old.is_some_and(Entry::is_file);
        };
        let stored = self.store(&mut progress, digest, *size, file);
        if let Err(error) = &stored {
            progress.refused = Some(progress.refused.map_or(*size, |refused| refused.min(*size)));
            progress.warn(&format!("cannot keep old contents: {error}"));
        }
        stored.is_ok()
    }

    fn store(&self, progress: &mut Progress, digest: &str, size: u64, mut file: &File) -> io::Result<()> {
        let folder = Path::new(&self.trail.store);
        let store = match &mut progress.store {
            Some(store) => store,
            none => none.insert(Store::open(folder)?),
        };
        let limit = self.cx.opts().undo_max_size.map_or(u64::MAX, Size::bytes);
        let copy = match store.make_room(digest, size, limit, self.trail.since)? {
            Room::Needless => return Ok(()),
            Room::Lacking => return Err(io::Error::other("this run has used up undo_max_size")),
            Room::Made(copy) => copy,
        };
        let copied = match size >= LARGE && free_space(folder).is_some_and(|free| free / 2 < size) {
            true => Err(io::Error::other("the disk is nearly full")),
            false => file.rewind().and_then(|()| seal::seal(file, size, digest, &copy)),
        };
        copied.inspect_err(|_| drop(store.give_up(digest, size)))?;
        if progress.syncs + progress.unsynced.len() < SYNCED {
            progress.unsynced.push(copy);
        }
        Ok(())
    }

    /// Call it between the records of a change and the change itself, if that destroys anything.
    pub fn sync(&self) {
        let mut progress = lock(&self.progress);
        if progress.syncs >= SYNCED {
            return;
        }
        let copies = std::mem::take(&mut progress.unsynced);
        // As with the journal, a file system that can't sync is no worse for our asking.
        copies.iter().for_each(|copy| _ = copy.sync_data());
        let new_log = Path::new(&self.trail.log).parent().filter(|_| progress.syncs == 0);
        let folders = new_log.into_iter().chain((!copies.is_empty()).then_some(Path::new(&self.trail.store)));
        progress.log.iter().for_each(|log| _ = log.sync());
        folders.for_each(|folder| _ = private::sync_folder(folder));
        progress.syncs += copies.len().max(1);
    }
}

impl Progress {
    fn warn(&mut self, reason: &str) {
        if !std::mem::replace(&mut self.has_warned, true) {
            tracing::warn!("not all of this run can be undone: {reason}");
        }
    }
}

fn free_space(folder: &Path) -> Option<u64> {
    let fields = probe::file_system(folder).ok()?;
    let field = |wanted| fields.iter().find(|(name, _)| *name == wanted).map(|&(_, value)| value);
    Some(field("f_bavail")?.saturating_mul(field("f_frsize")?))
}
