//! The system's notifications about some folders, each watched by itself. It knows no state.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use notify::event::ModifyKind;
use notify::{
    Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher,
};

use crate::os::{lock, stamp};

/// News of more paths than this is dropped, as the system drops what its own queue has no room for.
const MOST_PATHS: usize = 1 << 16;

/// What has happened since it was last asked for.
#[derive(Default)]
pub struct News {
    /// With whether the name was made, removed or moved.
    pub paths: HashMap<PathBuf, bool>,
    /// Some is lost, so anything may have happened.
    pub has_overflowed: bool,
}

impl News {
    fn is_empty(&self) -> bool {
        self.paths.is_empty() && !self.has_overflowed
    }

    fn add(&mut self, event: notify::Result<Event>) {
        match event {
            Ok(event) if !event.need_rescan() && self.paths.len() < MOST_PATHS => {
                let is_of_name = match event.kind {
                    EventKind::Modify(kind) => matches!(kind, ModifyKind::Name(_)),
                    _ => true,
                };
                for path in
                    event.paths.into_iter().filter(|it| !it.file_name().is_some_and(stamp::is_scratch))
                {
                    *self.paths.entry(path).or_default() |= is_of_name;
                }
            }
            _ => self.has_overflowed = true,
        }
    }
}

pub type Alarm = Arc<dyn Fn() + Send + Sync>;

pub struct Sensor {
    watcher: Result<RecommendedWatcher, String>,
    news: Arc<Mutex<News>>,
    /// With all their ancestors, since any may be replaced. One that is missing is watched when it appears.
    folders: BTreeSet<PathBuf>,
    /// Those that are there and can't be watched, with the reason.
    blind: BTreeMap<PathBuf, String>,
}

impl Sensor {
    /// `alarm` is called, from another thread, when there is news again.
    pub fn new(alarm: Alarm) -> Self {
        let news = Arc::<Mutex<News>>::default();
        let shared = news.clone();
        let hear = move |event| {
            let mut news = lock(&shared);
            let was_empty = news.is_empty();
            news.add(event);
            if was_empty && !news.is_empty() {
                alarm();
            }
        };
        let watcher = RecommendedWatcher::new(hear, Config::default().with_event_kinds(EventKindMask::CORE));
        Self { watcher: watcher.map_err(reason), news, folders: BTreeSet::new(), blind: BTreeMap::new() }
    }

    pub fn cover(&mut self, folder: &Path) {
        let new = Vec::from_iter(folder.ancestors().take_while(|it| !self.folders.contains(*it)));
        // From the top, so that one that appears meanwhile is heard of.
        for folder in new.into_iter().rev() {
            self.folders.insert(folder.to_owned());
            self.arm(folder);
        }
    }

    /// Lets go of a folder and its ancestors, up to the first that is still needed.
    pub fn release(&mut self, folder: &Path, is_needed: impl Fn(&Path) -> bool) {
        for folder in folder.ancestors().take_while(|it| !is_needed(it)) {
            if self.folders.remove(folder) {
                self.disarm(folder);
            }
        }
    }

    pub fn covers(&self, folder: &Path) -> bool {
        self.folders.contains(folder)
    }

    /// Of how many paths there is news.
    pub fn backlog(&self) -> usize {
        lock(&self.news).paths.len()
    }

    /// Takes the news, and watches anew the folders that it may have replaced.
    pub fn take_news(&mut self) -> News {
        let news = std::mem::take(&mut *lock(&self.news));
        let mut replaced = if news.has_overflowed { self.folders.clone() } else { BTreeSet::new() };
        for (top, _) in news.paths.iter().filter(|(_, is_of_name)| **is_of_name) {
            let later = self.folders.range::<Path, _>((Bound::Included(&**top), Bound::Unbounded));
            replaced.extend(later.take_while(|folder| folder.starts_with(top)).cloned());
        }
        replaced.iter().rev().for_each(|folder| self.disarm(folder));
        replaced.iter().for_each(|folder| self.arm(folder));
        news
    }

    /// Has the next news say that each folder that could not be watched has been replaced.
    pub fn suspect_blind(&self) {
        lock(&self.news).paths.extend(self.blind.keys().map(|folder| (folder.clone(), true)));
    }

    pub fn blind(&self) -> &BTreeMap<PathBuf, String> {
        &self.blind
    }

    fn arm(&mut self, folder: &Path) {
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return;
        }
        let watcher = self.watcher.as_mut().map_err(|reason| reason.clone());
        let outcome = watcher.and_then(|it| it.watch(folder, RecursiveMode::NonRecursive).map_err(reason));
        // One that has gone meanwhile is heard of from above.
        self.blind
            .extend(outcome.err().filter(|_| folder.is_dir()).map(|reason| (folder.to_owned(), reason)));
    }

    /// The system may have dropped the watch already.
    fn disarm(&mut self, folder: &Path) {
        self.blind.remove(folder);
        self.watcher.iter_mut().for_each(|watcher| _ = watcher.unwatch(folder));
    }
}

fn reason(error: notify::Error) -> String {
    match error.kind {
        ErrorKind::MaxFilesWatch => "the limit on watches is reached (fs.inotify.max_user_watches)".into(),
        kind => notify::Error::new(kind).to_string(),
    }
}
