//! Folds the records of each path into one step: from what the run left there to what it first found. No I/O.

mod links;

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::job::undo::{Change, Entry, Name, Reach, Record};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathStep {
    pub path: Name,
    pub old: Option<Entry>,
    /// What the run may have left, the likeliest first. Anything, if this is empty.
    pub left: Vec<Option<Entry>>,
    pub reach: Reach,
    /// The step is about `old`'s inode, under whichever name that has by now.
    pub is_by_inode: bool,
    /// Paths at which the old file may be, or may be back.
    pub twins: Vec<Name>,
    /// The old file had names that the run did not touch.
    pub has_unknown_names: bool,
    /// What earlier steps take out of this folder.
    pub emptied_of: Vec<Name>,
    pub holds: Holds,
}

/// What the file that the run left means to other steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Holds {
    Nothing,
    /// It was moved here and not kept. An earlier step gives it its old name as well.
    MovedFile,
    /// It may be a copy of a file that was removed and not kept.
    OnlyCopy,
}

pub struct History {
    pub step: PathStep,
    /// The places of its records in the log.
    pub records: Vec<usize>,
    /// The histories whose steps must come before its own.
    pub after: Vec<usize>,
    /// The one of those that makes its folder.
    pub folder: Option<usize>,
}

/// What the records don't say.
pub trait Facts {
    /// Whether a change that this record foresees may not have been made.
    fn is_in_doubt(&self, record: &Record) -> bool;
    /// Whether the package manager made it. That may put the file back by itself.
    fn is_by_packages(&self, record: &Record) -> bool;
    fn is_kept(&self, file: &Entry) -> bool;
}

/// An inode may be used again, but hardly for a file of the same size.
type Identity = ((u64, u64), u64);

fn identity(entry: Option<&Entry>) -> Option<Identity> {
    entry.filter(|it| it.is_file()).map(|it| (it.inode, it.size))
}

/// The attributes of a file with several names, which change under all of them.
struct Shared {
    path: Name,
    first: Entry,
    last: Entry,
    records: Vec<usize>,
}

/// A path's history while its records are read.
struct Fold {
    history: History,
    last: Option<Entry>,
    /// The reach of a change whose outcome has not been read yet.
    open: Option<Reach>,
    is_by_packages: bool,
    doubts: Vec<Option<Entry>>,
}

impl History {
    fn new(path: &Name, old: Option<Entry>, reach: Reach) -> Self {
        let step = PathStep {
            path: path.clone(),
            old,
            left: Vec::new(),
            reach,
            is_by_inode: false,
            twins: Vec::new(),
            has_unknown_names: false,
            emptied_of: Vec::new(),
            holds: Holds::Nothing,
        };
        Self { step, records: Vec::new(), after: Vec::new(), folder: None }
    }
}

impl PathStep {
    /// What the run left, as far as is known.
    pub fn latest(&self) -> Option<&Entry> {
        self.left.first()?.as_ref()
    }

    /// Whether an entry is like another in all that the run may have changed, but for its time.
    pub fn is_alike(&self, ours: Option<&Entry>, theirs: Option<&Entry>) -> bool {
        let Some((ours, theirs)) = ours.zip(theirs) else { return ours.is_none() && theirs.is_none() };
        ours.kind == theirs.kind
            && ours.has_attributes_of(theirs)
            && (self.reach == Reach::Attributes || ours.has_contents_of(theirs))
    }

    /// A replacement that failed has left the very file, too.
    fn still_has_old_file(&self) -> bool {
        self.reach < Reach::Whole || identity(self.latest()) == identity(self.old.as_ref())
    }

    fn is_needless(&self) -> bool {
        let is_same = |(old, new): (&Entry, &Entry)| {
            let has_own_time = old.is_file() || self.reach == Reach::Attributes;
            (!has_own_time || old.modified == new.modified) && (!old.is_file() || old.inode == new.inode)
        };
        let is_as_it_was = |left: &Option<Entry>| {
            let (old, left) = (self.old.as_ref(), left.as_ref());
            self.is_alike(old, left) && old.zip(left).is_none_or(is_same)
        };
        !self.left.is_empty() && self.left.iter().all(is_as_it_was)
    }
}

impl Fold {
    fn begin_change(&mut self, before: Option<&Entry>, reach: Reach) {
        let step = &mut self.history.step;
        if step.reach == Reach::Attributes
            && let Some((old, before)) = step.old.as_mut().zip(before)
        {
            // Until now, nobody had a reason to read it.
            (old.size, old.digest) = (before.size, before.digest.clone());
        }
        step.reach = step.reach.max(reach);
        self.open = Some(reach);
    }

    fn end_change(&mut self, mut after: Option<Entry>) {
        if self.open.take() == Some(Reach::Attributes)
            && let Some((after, last)) = after.as_mut().zip(self.last.take())
            && last.digest.is_some()
        {
            (after.size, after.digest) = (last.size, last.digest);
        }
        self.last = after;
    }

    fn finish(mut self) -> History {
        self.history.step.left = match self.open {
            // All that is recorded of the package manager is what it removes.
            Some(_) if self.is_by_packages => [None].into_iter().chain(self.doubts).collect(),
            Some(_) => Vec::new(),
            None => [self.last].into_iter().chain(self.doubts).collect(),
        };
        self.history
    }
}

pub fn of(records: &[Record], facts: &impl Facts) -> Vec<History> {
    let (mut folds, mut places) = (Vec::<Fold>::new(), HashMap::new());
    let mut shared = indexmap::IndexMap::<Identity, Shared>::new();
    for (place, record) in records.iter().enumerate() {
        let (path, begins, after) = match &record.change {
            Change::Replaced { path, before, after } => (path, Some((before, Reach::Whole)), Some(after)),
            Change::Opened { path, before, reach } => (path, Some((before, *reach)), None),
            Change::Settled { path, after } => (path, None, Some(after)),
            _ => continue,
        };
        if let Some((before, reach)) = begins {
            places.entry(path.path()).or_insert_with(|| {
                let history = History::new(path, before.clone(), reach);
                folds.push(Fold {
                    history,
                    last: None,
                    open: None,
                    is_by_packages: false,
                    doubts: Vec::new(),
                });
                folds.len() - 1
            });
        }
        let Some(fold) = places.get(path.path()).map(|&it| &mut folds[it]) else { continue };
        fold.history.records.push(place);
        fold.is_by_packages = facts.is_by_packages(record);
        match facts.is_in_doubt(record) || fold.is_by_packages {
            true => {
                fold.doubts.extend(begins.map(|(before, _)| before.clone()).into_iter().chain(after.cloned()))
            }
            false => fold.doubts.clear(),
        }
        let touched = match (begins, after) {
            (Some((before, Reach::Attributes)), _) => before.as_ref(),
            (None, Some(after)) if fold.open == Some(Reach::Attributes) => after.as_ref(),
            _ => None,
        };
        if let Some((file, key)) = touched.filter(|it| it.names > 1).zip(identity(touched)) {
            let (path, first, last) = (path.clone(), file.clone(), file.clone());
            let known = shared.entry(key).or_insert(Shared { path, first, last, records: Vec::new() });
            known.last = file.clone();
            known.records.push(place);
        }
        begins.inspect(|(before, reach)| fold.begin_change(before.as_ref(), *reach));
        after.inspect(|&after| fold.end_change(after.clone()));
    }
    let mut all: Vec<History> = folds.into_iter().map(Fold::finish).collect();
    links::share_attributes(&mut all, shared);
    all.retain(|history| !history.step.is_needless());
    links::find_twins(&mut all);
    links::guard_lost_files(&mut all, facts);
    order_folders(&mut all);
    all
}

/// A folder is made before what belongs in it, and emptied before it goes.
fn order_folders(all: &mut [History]) {
    let of_paths = all.iter().enumerate().filter(|(_, it)| !it.step.is_by_inode);
    let places: HashMap<&Path, usize> =
        of_paths.clone().map(|(place, it)| (it.step.path.path(), place)).collect();
    let folder_of =
        |(place, it): (usize, &History)| Some((place, *places.get(it.step.path.path().parent()?)?));
    for (inner, outer) in of_paths.filter_map(folder_of).collect::<Vec<_>>() {
        let folder = &all[outer].step;
        if !folder.old.as_ref().is_some_and(Entry::is_folder) {
            let name = all[inner].step.path.path().file_name().map(Name::of);
            all[outer].step.emptied_of.extend(name);
            all[outer].after.push(inner);
        } else if all[inner].step.old.is_some()
            && folder.left.iter().any(|it| !it.as_ref().is_some_and(Entry::is_folder))
        {
            all[inner].after.push(outer);
            all[inner].folder = Some(outer);
        }
    }
}
