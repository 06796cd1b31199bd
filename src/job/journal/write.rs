//! Appends to a job's journal. No failure here stops the job.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::config::Opts;
use crate::job::event::Event;
use crate::os::private;

/// A write survives the death of this process at once, and that of the machine once it is synced.
const SYNC_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Journal {
    file: Option<(File, PathBuf)>,
    pending: Vec<u8>,
    /// Since when there are writes that have not been synced.
    unsynced: Option<Instant>,
}

impl Journal {
    pub fn create(opts: &Opts, jid: &str) -> Self {
        let folder = super::folder(opts);
        let path = super::path(opts, jid);
        let open = || -> io::Result<File> {
            folder.parent().into_iter().chain([&*folder]).try_for_each(private::folder)?;
            let file = private::create_new(&path)?;
            private::mark_in_use(&file)?;
            Ok(file)
        };
        let file = open().inspect_err(|error| warn(&path, error)).ok();
        if let Some(keep) = opts.keep_jobs_seconds {
            prune(&folder, keep);
        }
        Self { file: file.map(|file| (file, path)), pending: Vec::new(), unsynced: None }
    }

    /// Events wait for [`Self::flush`], so that one state's result and the next one's start share a write.
    pub fn note(&mut self, event: &Event) {
        if self.file.is_some() && serde_json::to_writer(&mut self.pending, event).is_ok() {
            self.pending.push(b'\n');
        }
    }

    /// Returns how soon to call again for the sake of syncing.
    pub fn flush(&mut self) -> Option<Duration> {
        let (file, path) = self.file.as_mut()?;
        let mut written = Ok(());
        if !self.pending.is_empty() {
            written = file.write_all(&self.pending);
            self.pending.clear();
            self.pending.shrink_to(8 << 10);
            self.unsynced.get_or_insert_with(Instant::now);
        }
        if self.unsynced.take_if(|since| since.elapsed() >= SYNC_EVERY).is_some() {
            written = written.and_then(|()| file.sync_data());
        }
        if let Err(error) = written {
            warn(path, &error);
            self.file = None;
        }
        self.unsynced.map(|since| SYNC_EVERY.saturating_sub(since.elapsed()))
    }
}

fn warn(path: &Path, error: &io::Error) {
    tracing::warn!("cannot write the journal {}, so this job goes on without one: {error}", path.display());
}

/// Removes old journals. A stamp keeps most jobs from having to list the folder.
fn prune(folder: &Path, keep: Duration) {
    let stamp = folder.join("pruned");
    let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    if age(&stamp).is_some_and(|age| age < (keep / 100).min(Duration::from_secs(600))) {
        return;
    }
    let _ = private::create(&stamp).and_then(|stamp| stamp.set_modified(std::time::SystemTime::now()));
    for (_, path) in super::read::journals(folder) {
        if age(&path).is_some_and(|age| age > keep)
            && !File::open(&path).is_ok_and(|file| private::is_in_use(&file))
        {
            let _ = fs::remove_file(path);
        }
    }
}
