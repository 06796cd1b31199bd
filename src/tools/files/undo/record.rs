//! Each function here records a change to paths, keeps what the change would destroy, and then makes it.
//!
//! A path is recorded without the symlinks that lead to it, so that an undo has none to follow.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{self, Seen};
use crate::function::Cx;
use crate::job::undo::{Change, Entry, Name, Reach};
use crate::tools::files::folder::Folder;
use crate::tools::files::{Links, Tree, real_path, unless_missing};
use crate::tools::undo::Recorder;

/// Drafts are about to be made beside `path`, or for one that `is_tree`, at any depth in it.
pub fn drafting(cx: &Cx, path: &Path, is_tree: bool) {
    if let Some(recorder) = Recorder::of(cx).filter(|it| it.covers(path))
        && (recorder.is_first_draft_beside(path) || is_tree)
    {
        recorder.note(&Change::Drafts { beside: Name::of(resolve(path)) });
    }
}

/// The draft of a file, before it is renamed to `path`. Tell the result if that fails.
pub fn placing<'a>(cx: &'a Cx, path: &Path, draft: &File) -> Option<Batch<'a>> {
    let mut batch = Batch::of(cx, path)?;
    match entry::of_open(draft, |size| batch.recorder.reads(size)) {
        Ok(new) => batch.replace(resolve(path), Some(new)),
        Err(error) => batch.miss(path, &error),
    }
    batch.sync();
    Some(batch)
}

/// `change` removes `path`, with all that is in it.
pub fn removing<T, E>(cx: &Cx, path: &Path, change: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let Some(mut batch) = Batch::of(cx, path) else { return change() };
    batch.clear(&resolve(path));
    batch.carry_out(change)
}

/// `change` renames a draft, which may be a whole folder, over whatever is at `path`.
pub fn arriving<T, E>(
    cx: &Cx,
    draft: &Path,
    path: &Path,
    change: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let Some(mut batch) = Batch::of(cx, path) else { return change() };
    batch.arrive(&resolve(draft), &resolve(path));
    batch.carry_out(change)
}

/// `change` renames `source` over whatever is at `target`.
pub fn moving<T, E>(
    cx: &Cx,
    source: &Path,
    target: &Path,
    change: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    let Some(mut batch) = Batch::of(cx, source).or_else(|| Batch::of(cx, target)) else { return change() };
    let (source, target) = (resolve(source), resolve(target));
    batch.clear(&source);
    batch.arrive(&source, &target);
    batch.carry_out(change)
}

/// `change` does to these paths whatever `reach` allows, and may make the folders that they lack.
pub fn around<T>(cx: &Cx, paths: &[impl AsRef<Path>], reach: Reach, change: impl FnOnce() -> T) -> T {
    let Some(mut batch) = paths.iter().find_map(|path| Batch::of(cx, path.as_ref())) else { return change() };
    paths.iter().for_each(|path| batch.open(&resolve(path.as_ref()), reach));
    batch.sync();
    let outcome = change();
    batch.settle(reach);
    outcome
}

/// As [`around`], with all that is in these folders before or afterwards.
pub fn around_trees<T>(cx: &Cx, tops: &[PathBuf], reach: Reach, change: impl FnOnce() -> T) -> T {
    let Some(mut batch) = tops.iter().find_map(|top| Batch::of(cx, top)) else { return change() };
    let tops: Vec<PathBuf> = tops.iter().map(|top| resolve(top)).collect();
    for top in &tops {
        batch.all_of(top).iter().for_each(|path| batch.open(path, reach));
    }
    batch.sync();
    let outcome = change();
    for top in tops.iter().filter(|_| reach == Reach::Whole) {
        for path in batch.all_of(top) {
            if batch.paths.insert(path.clone()) {
                batch.recorder.note(&Change::Opened { path: Name::of(&path), before: None, reach });
            }
        }
    }
    batch.settle(reach);
    outcome
}

/// Keeps `top` and all that is in it, ahead of a change that is to be made only then. Tells whether it could.
pub fn keep_tree(cx: &Cx, top: &Path) -> bool {
    let Some(mut batch) = Batch::of(cx, top) else { return false };
    batch.all_of(top).iter().for_each(|path| batch.open(path, Reach::Whole));
    let has_all = !batch.lacks_any.get();
    batch.settle(Reach::Whole);
    has_all
}

/// The real path of its folder, and its own name.
fn resolve(path: &Path) -> PathBuf {
    match path.parent().zip(path.file_name()) {
        Some((folder, name)) => real_path(&Path::new(".").join(folder)).join(name),
        None => real_path(path),
    }
}

fn look(path: &Path, reads: impl FnOnce(u64) -> bool) -> io::Result<Seen> {
    match unless_missing(Folder::at(path.parent().unwrap_or(path), Links::Keep))? {
        Some(folder) => entry::look(&folder, path, reads),
        None => Ok((None, None)),
    }
}

/// The records of one change.
pub struct Batch<'a> {
    recorder: Recorder<'a>,
    paths: BTreeSet<PathBuf>,
    destroys: bool,
    /// Whether anything could not be read, recorded or kept.
    lacks_any: Cell<bool>,
}

impl<'a> Batch<'a> {
    fn of(cx: &'a Cx, path: &Path) -> Option<Self> {
        let recorder = Recorder::of(cx).filter(|it| it.covers(path))?;
        Some(Self { recorder, paths: BTreeSet::new(), destroys: false, lacks_any: Cell::new(false) })
    }

    fn miss(&self, path: &Path, error: &dyn std::fmt::Display) {
        self.lacks_any.set(true);
        self.recorder.note(&Change::Gap { what: format!("{} could not be read: {error}", path.display()) });
    }

    /// `top` and all below it, each folder before what is in it.
    fn all_of(&self, top: &Path) -> Vec<PathBuf> {
        let walked = Tree::at(top, Links::Keep).map_or(Ok(Vec::new()), |mut tree| tree.walk(top, None));
        let below = walked.inspect_err(|error| self.miss(top, error)).unwrap_or_default();
        [top.to_owned()].into_iter().chain(below.into_iter().map(|it| it.path)).collect()
    }

    fn record(&mut self, path: PathBuf, reach: Reach, change: impl FnOnce(Name, Option<Entry>) -> Change) {
        let has_contents = reach > Reach::Attributes;
        match look(&path, |size| has_contents && self.recorder.wants(&path, size)) {
            Ok((old, file)) => {
                self.destroys |= has_contents && old.is_some();
                let is_kept = self.recorder.note(&change(Name::of(&path), old.clone()))
                    && (!has_contents || self.recorder.keep(&path, old.as_ref(), file.as_ref()));
                *self.lacks_any.get_mut() |= !is_kept;
                self.paths.insert(path);
            }
            Err(error) => self.miss(&path, &error),
        }
    }

    fn replace(&mut self, path: PathBuf, after: Option<Entry>) {
        self.record(path, Reach::Whole, |path, before| Change::Replaced { path, before, after });
    }

    fn open(&mut self, path: &Path, reach: Reach) {
        let is_missing = |it: &&Path| reach == Reach::Whole && it.symlink_metadata().is_err();
        let folders: Vec<&Path> = path.ancestors().skip(1).take_while(is_missing).collect();
        for path in folders.into_iter().rev().chain([path]) {
            self.record(path.to_owned(), reach, |path, before| Change::Opened { path, before, reach });
        }
    }

    fn clear(&mut self, top: &Path) {
        if top.symlink_metadata().is_ok() {
            self.all_of(top).into_iter().rev().for_each(|path| self.replace(path, None));
        }
    }

    fn arrive(&mut self, source: &Path, target: &Path) {
        self.clear(target);
        for path in self.all_of(source) {
            let below = path.strip_prefix(source).unwrap_or(&path);
            let new: PathBuf = target.components().chain(below.components()).collect();
            match look(&path, |size| self.recorder.reads(size)) {
                Ok((after, _)) => {
                    if self.recorder.note(&Change::Replaced { path: Name::of(&new), before: None, after }) {
                        self.recorder.keep(&new, None, None);
                    }
                    self.paths.insert(new);
                }
                Err(error) => self.miss(&path, &error),
            }
        }
    }

    fn sync(&self) {
        if self.destroys {
            self.recorder.sync();
        }
    }

    fn carry_out<T, E>(self, change: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        self.sync();
        change().inspect_err(|_| self.has_failed())
    }

    /// Corrects what the records foresaw.
    pub fn has_failed(self) {
        self.settle(Reach::Whole);
    }

    fn settle(self, reach: Reach) {
        for path in &self.paths {
            match look(path, |size| reach > Reach::Attributes && self.recorder.reads(size)) {
                Ok((after, _)) => _ = self.recorder.note(&Change::Settled { path: Name::of(path), after }),
                Err(error) => self.miss(path, &error),
            }
        }
    }
}
