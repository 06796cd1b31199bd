//! Folds the records of each path into one step: from what the run left there to what it first found. No I/O.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::job::undo::{Change, Entry, Name, Reach, Record};

/// So many of a file's other names are tried, to link it to one that is back already.
const MAX_TWINS: usize = 8;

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
    /// It is a copy of a file that was removed and not kept.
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
    share_attributes(&mut all, shared);
    all.retain(|history| !history.step.is_needless());
    find_twins(&mut all);
    guard_lost_files(&mut all, facts);
    order_folders(&mut all);
    all
}

fn share_attributes(all: &mut Vec<History>, mut shared: indexmap::IndexMap<Identity, Shared>) {
    let mut covered = Vec::new();
    for History { step, records, .. } in all.iter_mut() {
        if let Some((key, known)) = identity(step.old.as_ref()).and_then(|key| shared.get_key_value(&key)) {
            let is_later = known.records.first() < records.first();
            step.old.iter_mut().filter(|_| is_later).for_each(|old| old.take_attributes_of(&known.first));
            covered.extend((step.reach == Reach::Attributes).then_some(*key));
        }
        if let Some((new, known)) =
            step.latest().cloned().zip(identity(step.latest()).and_then(|it| shared.get(&it)))
        {
            for attributes in [&known.last, &known.first] {
                let mut variant = new.clone();
                variant.take_attributes_of(attributes);
                step.left.push(Some(variant));
            }
        }
    }
    covered.iter().for_each(|key| _ = shared.swap_remove(key));
    for Shared { path, first, last, mut records } in shared.into_values() {
        let mut history = History::new(&path, Some(first), Reach::Attributes);
        // It is undone at the place of its last record, while the file still has the names that it had then.
        records.reverse();
        (history.step.left, history.step.is_by_inode, history.records) = (vec![Some(last)], true, records);
        all.push(history);
    }
}

fn find_twins(all: &mut [History]) {
    let (mut groups, mut by_inode) = (HashMap::<Identity, Vec<usize>>::new(), HashMap::new());
    for (place, History { step, .. }) in all.iter().enumerate().rev() {
        match identity(step.old.as_ref()) {
            Some(key) if step.is_by_inode => _ = by_inode.insert(key, place),
            Some(key) => groups.entry(key).or_default().push(place),
            None => {}
        }
    }
    for (key, mut group) in groups {
        let names = group.iter().filter_map(|&it| Some(all[it].step.old.as_ref()?.names)).max().unwrap_or(1);
        group.sort_by_key(|&it| !all[it].step.still_has_old_file());
        let twins: Vec<Name> = group.iter().take(MAX_TWINS).map(|&it| all[it].step.path.clone()).collect();
        let keepers = group.iter().copied().take(MAX_TWINS).filter(|&it| all[it].step.still_has_old_file());
        let keepers: Vec<usize> = keepers.chain(by_inode.get(&key).copied()).collect();
        for &place in group.iter().filter(|_| names > 1) {
            let History { step, after, .. } = &mut all[place];
            // The file is put right under the names that it still has, and then gets its others back.
            after.extend(keepers.iter().filter(|_| !step.still_has_old_file()));
            step.twins = twins.iter().filter(|it| **it != step.path).cloned().collect();
            step.has_unknown_names = names > group.len() as u64;
            step.old.iter_mut().for_each(|old| old.names = names);
        }
    }
}

/// To undo the move of a file that was not kept must not be the end of that file.
fn guard_lost_files(all: &mut [History], facts: &impl Facts) {
    let likeness = |file: &Entry| (file.size, file.modified);
    let mut holders = HashMap::<_, Vec<usize>>::new();
    for (place, History { step, .. }) in
        all.iter().enumerate().filter(|(_, it)| it.step.reach == Reach::Whole)
    {
        step.latest()
            .filter(|it| it.is_file())
            .inspect(|new| holders.entry(likeness(new)).or_default().push(place));
    }
    for place in 0..all.len() {
        let step = &all[place].step;
        let is_lost = |old: &Entry| old.is_file() && step.reach == Reach::Whole && !facts.is_kept(old);
        let Some(lost) = step.old.clone().filter(is_lost) else { continue };
        let Some(alike) = holders.get_mut(&likeness(&lost)) else { continue };
        let is_it = |&it: &usize| all[it].step.latest().is_some_and(|new| new.inode == lost.inode);
        match alike.iter().position(is_it).map(|at| alike.swap_remove(at)).filter(|&it| it != place) {
            Some(holder) => {
                all[holder].after.push(place);
                all[holder].step.holds = Holds::MovedFile;
                let path = all[holder].step.path.clone();
                all[place].step.twins.push(path);
            }
            None => alike
                .pop()
                .filter(|&it| it != place)
                .into_iter()
                .for_each(|it| all[it].step.holds = Holds::OnlyCopy),
        }
    }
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
