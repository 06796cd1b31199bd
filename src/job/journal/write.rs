//! Appends to a job's journal. No failure here stops the job.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::config::Opts;
use crate::job::event::{Arguments, Event};
use crate::os::private;

/// A write survives the death of this process at once, and that of the machine once it is synced.
const SYNC_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Journal {
    file: Option<(File, PathBuf)>,
    pending: Vec<u8>,
    /// Since when there are writes that have not been synced.
    unsynced: Option<Instant>,
    /// The folders that have gained a name for this journal, and have not been synced since.
    unsynced_folders: Vec<PathBuf>,
    /// How many bytes have been flushed.
    length: u64,
    /// Where a retractable record begins, and the bytes to put in its place.
    stand_in: Option<(u64, Vec<u8>)>,
    /// Whether arguments for a retry lie beside it.
    is_retriable: bool,
}

impl Journal {
    pub fn create(opts: &Opts, jid: &str) -> Self {
        let folder = super::folder(opts);
        let path = super::path(opts, jid);
        let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
        let unsynced_folders = folder.ancestors().take(missing + 1).map(Path::to_owned).collect();
        let open = || -> io::Result<File> {
            folder.parent().into_iter().chain([&*folder]).try_for_each(private::folder)?;
            let file = private::create_new(&path)?;
            private::mark_in_use(&file)?;
            Ok(file)
        };
        let file = open().inspect_err(|error| warn(&path, error)).ok();
        super::prune::prune(&folder, opts);
        Self { file: file.map(|file| (file, path)), unsynced_folders, ..Self::default() }
    }

    /// To add to a fleet job's journal what its hosts have done since. It fails while another process has it.
    pub fn reopen(path: &Path) -> io::Result<Self> {
        let mut file = private::append(path)?;
        if private::is_in_use(&file) {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        private::mark_in_use(&file)?;
        // A record that its writer's death cut short would spoil the next.
        let whole = super::records::whole_length(&mut file)?;
        File::options().write(true).open(path)?.set_len(whole)?;
        Ok(Self { file: Some((file, path.to_owned())), length: whole, ..Self::default() })
    }

    /// Events wait for [`Self::flush`], so that one state's result and the next one's start share a write.
    pub fn note(&mut self, event: &Event) {
        if self.file.is_some() && serde_json::to_writer(&mut self.pending, event).is_ok() {
            self.pending.push(b'\n');
        }
    }

    /// Notes an event that may turn out to hold secrets. [`Self::retract`] then writes `stand_in` over it.
    pub fn note_retractably(&mut self, event: &Event, stand_in: &Event) {
        let (Some(_), Ok(mut line), Ok(mut stand_in)) =
            (&self.file, serde_json::to_vec(event), serde_json::to_vec(stand_in))
        else {
            return;
        };
        let width = line.len().max(stand_in.len());
        line.resize(width, b' ');
        stand_in.resize(width, b' ');
        self.stand_in = Some((self.length + self.pending.len() as u64, stand_in));
        self.pending.extend(line);
        self.pending.push(b'\n');
    }

    /// Keeps a run's whole arguments apart from its events, until [`Self::rule_out_retry`] or [`Self::retract`].
    pub fn keep_for_retry(&mut self, arguments: Arguments) {
        let Some((_, path)) = &self.file else { return };
        self.is_retriable = true;
        if let Err(error) = super::retry::keep(path, arguments) {
            tracing::warn!("cannot keep the inline pillar for a retry, beside {}: {error}", path.display());
        }
    }

    pub fn rule_out_retry(&mut self) {
        if let (true, Some((_, path))) = (std::mem::take(&mut self.is_retriable), &self.file) {
            super::retry::discard(path);
        }
    }

    pub fn retract(&mut self) {
        self.rule_out_retry();
        let Some((start, stand_in)) = self.stand_in.take() else { return };
        self.flush();
        self.with_file(|file| {
            file.seek(SeekFrom::Start(start))?;
            file.write_all(&stand_in)?;
            file.seek(SeekFrom::End(0)).map(drop)
        });
        self.unsynced.get_or_insert_with(Instant::now);
    }

    /// Returns how soon to call again for the sake of syncing.
    pub fn flush(&mut self) -> Option<Duration> {
        if !self.pending.is_empty() {
            let mut pending = std::mem::take(&mut self.pending);
            self.with_file(|file| file.write_all(&pending));
            self.length += pending.len() as u64;
            pending.clear();
            pending.shrink_to(8 << 10);
            self.pending = pending;
            self.unsynced.get_or_insert_with(Instant::now);
        }
        if self.unsynced.is_some_and(|since| since.elapsed() >= SYNC_EVERY) {
            self.sync();
        }
        self.unsynced.map(|since| SYNC_EVERY.saturating_sub(since.elapsed()))
    }

    /// Returns once the whole journal would survive a power cut.
    pub fn close(mut self) {
        self.flush();
        self.sync();
    }

    fn sync(&mut self) {
        self.unsynced = None;
        self.with_file(|file| file.sync_data());
        for folder in self.unsynced_folders.drain(..) {
            // Some file systems can't sync a folder, and the journal is no worse for our asking.
            let _ = private::sync_folder(&folder);
        }
    }

    /// The first failure ends the journal.
    fn with_file(&mut self, write: impl FnOnce(&mut File) -> io::Result<()>) {
        if let Some((file, path)) = &mut self.file
            && let Err(error) = write(file)
        {
            warn(path, &error);
            self.file = None;
        }
    }
}

fn warn(path: &Path, error: &io::Error) {
    tracing::warn!("cannot write the journal {}, so this job goes on without one: {error}", path.display());
}
