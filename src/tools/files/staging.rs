//! Many files that appear only once all are written.
//!
//! Whatever is new in a folder that exists is made there under a draft's name, and so on the right file
//! system and with what that folder hands down. A new folder is one draft with all that is in it. Committing
//! is only renaming, which takes no room.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{File, FileTimes};
use std::io::{self, ErrorKind};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lang::error::{Context, Result};

use super::folder::Folder;
use super::leftovers::{Ledger, sweep};
use super::tree::Tree;
use super::unsynced::Unsynced;
use super::{Access, FileLock, Links, Reach, link_end, lock, os, record, unless_missing};
use crate::function::Cx;

/// What becomes of a folder that is at the target.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    /// It keeps whatever nothing new takes the place of.
    Merge,
    Replace,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Attributes {
    pub access: Access,
    /// Of the last access, and of the last change.
    pub times: Option<[SystemTime; 2]>,
}

impl From<Access> for Attributes {
    fn from(access: Access) -> Self {
        Self { access, times: None }
    }
}

/// Add to it, then commit it. One that is dropped leaves nothing behind, and what one that is killed leaves
/// is removed by the next. Its methods take paths below the target, whose own is the empty path.
pub struct Staging<'a> {
    target: PathBuf,
    /// Of the target, if that is merged into, or else of its folder.
    tree: Tree,
    ledger: Ledger,
    umask: Option<u32>,
    /// By the path that each is to have. None is inside another.
    drafts: BTreeMap<PathBuf, PathBuf>,
    /// Old and new ones. Their attributes are set last, when nothing more is written in them.
    folders: BTreeMap<PathBuf, Attributes>,
    replaced: BTreeSet<PathBuf>,
    /// What was in the way, under a draft's name.
    displaced: Vec<PathBuf>,
    unsynced: Unsynced,
    /// The target's, if there are other workers to keep out.
    held: Option<FileLock<'a>>,
}

impl<'a> Staging<'a> {
    /// The folder that `target` lies in must exist.
    pub fn new(cx: &'a Cx, target: &Path, existing: Existing) -> Result<Self> {
        let held = lock(cx, target)?;
        record::drafting(cx, target, true);
        Self::begin(target, existing, Some(held)).with_context(|| cannot_write(target))
    }

    fn begin(target: &Path, existing: Existing, held: Option<FileLock<'a>>) -> io::Result<Self> {
        let target: PathBuf = std::path::absolute(target)?.components().collect();
        sweep(&target);
        let (mut tree, ledger) = match existing {
            Existing::Merge if target.is_dir() => {
                (Tree::at(&target, Links::Follow)?, Ledger::within(&target))
            }
            _ if target.file_name().is_none() => return Err(ErrorKind::InvalidInput.into()),
            _ => (Tree::around(&target)?, Ledger::beside(&target)),
        };
        Ok(Self {
            ledger: Ledger::begin(&mut tree, ledger)?,
            umask: held.as_ref().and_then(|it| it.cx.frame.umask),
            drafts: BTreeMap::new(),
            folders: [(tree.path().to_owned(), Attributes::default())].into(),
            replaced: (existing == Existing::Replace).then(|| target.clone()).into_iter().collect(),
            displaced: Vec::new(),
            unsynced: Unsynced::default(),
            target,
            tree,
            held,
        })
    }

    /// What is there now, of any type, is to go when something is committed in its place. Say so first.
    pub fn replace(&mut self, below: &Path) {
        self.replaced.insert(joined(&self.target, below));
    }

    /// Whether what is there now is to go.
    pub fn replaces(&self, below: &Path) -> bool {
        joined(&self.target, below).ancestors().any(|it| self.replaced.contains(it))
    }

    pub fn folder(&mut self, below: &Path, attributes: Attributes) -> Result<()> {
        let path = joined(&self.target, below);
        self.add_folders(&path, attributes.access.mode.is_some()).with_context(|| cannot_write(&path))?;
        let known = self.folders.entry(path).or_default();
        *known = Attributes { access: attributes.access.or(known.access), ..attributes };
        Ok(())
    }

    pub fn file(
        &mut self,
        below: &Path,
        Attributes { mut access, times }: Attributes,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let path = joined(&self.target, below);
        access.mode = access.mode.or(self.umask.map(|mask| 0o666 & !mask));
        let mode = if access.mode.is_some() { 0o600 } else { 0o666 };
        let written = self.add(&path, |folder, name| folder.create_file(name, mode)).and_then(|mut file| {
            fill(&mut file)?;
            os::set_open(&file, access)?;
            if let Some([accessed, modified]) = times {
                file.set_times(FileTimes::new().set_accessed(accessed).set_modified(modified))?;
            }
            self.unsynced.add(file)
        });
        written.with_context(|| cannot_write(&path))
    }

    pub fn symlink(&mut self, below: &Path, target: &Path, access: Access) -> Result<()> {
        let path = joined(&self.target, below);
        let made = self.add(&path, |folder, name| {
            folder.symlink(target, name)?;
            set(folder, name, "link", Access { mode: None, ..access }.into())
        });
        made.with_context(|| cannot_write(&path))
    }

    pub fn hard_link(&mut self, below: &Path, original: &Path) -> Result<()> {
        let [path, original] = [below, original].map(|it| joined(&self.target, it));
        let original = self.staged(&original).unwrap_or(original);
        let origin = self.tree.locate(&original).and_then(|(folder, name)| Ok((folder.try_clone()?, name)));
        origin
            .and_then(|(origin, old)| self.add(&path, |folder, name| origin.hard_link(old, folder, name)))
            .with_context(|| format!("cannot link {}", path.display()))
    }

    pub fn commit(mut self) -> Result<()> {
        self.unsynced.sync().with_context(|| cannot_write(&self.target))?;
        let mut kept_folders = Vec::new();
        for (path, attributes) in std::mem::take(&mut self.folders).into_iter().rev() {
            match self.staged(&path) {
                Some(draft) => self.set_folder(&draft, attributes).with_context(|| cannot_write(&path))?,
                None => kept_folders.push((path, attributes)),
            }
        }
        let mut moves: Vec<_> = self.drafts.clone().into_iter().rev().collect();
        while let Some((path, draft)) = moves.pop() {
            // An edit that is under way would put the old contents back.
            let _file = self.held.as_ref().map(|it| lock(it.cx, &path)).transpose()?;
            if !self.put_in_place(&draft, &path).with_context(|| cannot_write(&path))? {
                // A parallel state has made the folder meanwhile, and what it put there stays.
                let (stat, inside) = (self.tree.stat(&draft), self.tree.list(&draft));
                kept_folders.push((path.clone(), Access::from(stat.context(cannot_write(&path))?).into()));
                for found in inside.context(cannot_write(&path))? {
                    moves.push((path.join(found.path.file_name().unwrap_or_default()), found.path));
                }
            }
        }
        self.clean_up()?;
        for (path, attributes) in kept_folders {
            let cx = self.cx().filter(|_| attributes != Attributes::default());
            let mut set = || self.set_folder(&path, attributes).with_context(|| cannot_write(&path));
            match cx {
                Some(cx) => record::around(cx, &[link_end(&path)], Reach::Attributes, set)?,
                None => set()?,
            }
        }
        Ok(())
    }

    fn cx(&self) -> Option<&'a Cx> {
        self.held.as_ref().map(|it| it.cx)
    }

    /// Where `path` lies until the commit, if it is or is in a draft.
    fn staged(&self, path: &Path) -> Option<PathBuf> {
        let (top, draft) =
            self.drafts.range::<Path, _>((Bound::Unbounded, Bound::Included(path))).next_back()?;
        path.strip_prefix(top).ok().map(|below| joined(draft, below))
    }

    /// Where to make what is to be `path`: nowhere for a folder that exists.
    fn place(&mut self, path: &Path, is_folder: bool) -> io::Result<Option<PathBuf>> {
        if let Some(staged) = self.staged(path) {
            return Ok(Some(staged));
        }
        let old = unless_missing(self.tree.stat(path))?.filter(|_| !self.replaced.contains(path));
        match (old.map(|it| it.is_dir()), is_folder) {
            (Some(true), true) => return Ok(None),
            (Some(false), true) => return Err(ErrorKind::NotADirectory.into()),
            (Some(true), false) => return Err(ErrorKind::IsADirectory.into()),
            _ => {}
        }
        let draft = self.ledger.reserve(&self.tree, path)?;
        self.drafts.insert(path.to_owned(), draft.clone());
        Ok(Some(draft))
    }

    /// `path` and those on the way to it. One that is to get a mode is private until then.
    fn add_folders(&mut self, path: &Path, gets_mode: bool) -> io::Result<()> {
        let unknown: Vec<_> = path.ancestors().take_while(|it| !self.folders.contains_key(*it)).collect();
        for folder in unknown.into_iter().rev() {
            let mut access = Access::default();
            if let Some(place) = self.place(folder, true)? {
                access.mode = self.umask.map(|mask| 0o777 & !mask);
                let is_private = access.mode.is_some() || (gets_mode && folder == path);
                let (at, name) = self.tree.locate(&place)?;
                match at.create_dir(name, if is_private { 0o700 } else { 0o777 }) {
                    // Some file systems take names that differ in case for one.
                    Err(_) if at.stat(name).is_ok_and(|it| it.is_dir()) => {}
                    made => made?,
                }
            }
            self.folders.insert(folder.to_owned(), access.into());
        }
        Ok(())
    }

    /// Anything but a folder. Of two with one path, the later stays.
    fn add<T>(&mut self, path: &Path, make: impl Fn(&Folder, &OsStr) -> io::Result<T>) -> io::Result<T> {
        if self.folders.contains_key(path) {
            return Err(ErrorKind::IsADirectory.into());
        }
        self.add_folders(path.parent().unwrap_or(path), false)?;
        let place = self.place(path, false)?.ok_or(ErrorKind::IsADirectory)?;
        let (folder, name) = self.tree.locate(&place)?;
        match make(folder, name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                folder.remove_file(name).and_then(|()| make(folder, name))
            }
            made => made,
        }
    }

    fn set_folder(&mut self, path: &Path, attributes: Attributes) -> io::Result<()> {
        if attributes == Attributes::default() {
            return Ok(());
        }
        let (folder, name) = self.tree.locate(path)?;
        set(folder, name, "dir", attributes)
    }

    /// Does not if both are folders, and the old one is to stay.
    fn put_in_place(&mut self, draft: &Path, path: &Path) -> io::Result<bool> {
        let old = unless_missing(self.tree.stat(path))?;
        let folders =
            old.map(|old| self.tree.stat(draft).map(|new| [old.is_dir(), new.is_dir()])).transpose()?;
        let is_replaced = self.replaced.contains(path);
        if folders == Some([true; 2]) && !is_replaced {
            return Ok(false);
        }
        let (cx, is_in_the_way) = (self.cx(), is_replaced && folders.is_some_and(|it| it != [false; 2]));
        let mut swap =
            || if is_in_the_way { self.displace(draft, path) } else { self.tree.rename(draft, path) };
        match cx {
            Some(cx) => record::arriving(cx, draft, path, swap),
            None => swap(),
        }
        .map(|()| true)
    }

    fn displace(&mut self, draft: &Path, path: &Path) -> io::Result<()> {
        let aside = self.ledger.reserve(&self.tree, path)?;
        self.tree.rename(path, &aside)?;
        self.tree.rename(draft, path).inspect_err(|_| drop(self.tree.rename(&aside, path)))?;
        self.displaced.push(aside);
        Ok(())
    }

    /// Goes on after a failure, and reports the first.
    fn clean_up(&mut self) -> Result<()> {
        let mut result = Ok(());
        for path in std::mem::take(&mut self.drafts).into_values().chain(self.displaced.drain(..)) {
            result = result.and(self.tree.discard(&path).map(drop));
        }
        self.ledger.end(&mut self.tree);
        result
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        let _ = self.clean_up();
    }
}

fn set(
    folder: &Folder,
    name: &OsStr,
    kind: &str,
    Attributes { access, times }: Attributes,
) -> io::Result<()> {
    let seen = folder.stat(name)?;
    if seen.kind != kind || !folder.set_access(name, &seen, access)? {
        return Err(io::Error::other("something else has taken its place"));
    }
    times.map_or(Ok(()), |times| folder.set_times(name, times))
}

/// Without the final slash that joining an empty path adds.
fn joined(top: &Path, below: &Path) -> PathBuf {
    if below.as_os_str().is_empty() { top.to_owned() } else { top.join(below) }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::tools::files::walk;

    fn add(staging: &mut Staging, below: &str) -> Result<()> {
        staging.file(below.as_ref(), Attributes::default(), |_| Ok(()))
    }

    fn listing(top: &Path) -> Vec<PathBuf> {
        walk(top, None).unwrap().iter().map(|it| it.path.strip_prefix(top).unwrap().into()).collect()
    }

    #[test]
    fn a_folder_that_appears_meanwhile_is_merged_into() {
        let root = tempfile::tempdir().unwrap();
        let target = root.path().join("app");
        let mut staging = Staging::begin(&target, Existing::Merge, None).unwrap();
        add(&mut staging, "etc/ours").unwrap();
        assert!(!target.exists());
        fs::create_dir_all(target.join("etc/theirs")).unwrap();
        staging.commit().unwrap();
        assert_eq!(listing(root.path()), ["app", "app/etc", "app/etc/ours", "app/etc/theirs"].map(Path::new));
    }

    #[test]
    fn a_sweep_spares_the_drafts_of_the_living() {
        let root = tempfile::tempdir().unwrap();
        let mut staging = Staging::begin(root.path(), Existing::Merge, None).unwrap();
        add(&mut staging, "file").unwrap();
        sweep(root.path());
        staging.commit().unwrap();
        assert_eq!(listing(root.path()), [Path::new("file")]);
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_is_swapped_for_a_link_is_not_written_through() {
        let root = tempfile::tempdir().unwrap();
        let [target, outside] = ["target", "outside"].map(|it| root.path().join(it));
        for folder in [&target.join("a"), &target.join("b"), &outside] {
            fs::create_dir_all(folder).unwrap();
        }
        let mut staging = Staging::begin(&target, Existing::Merge, None).unwrap();
        add(&mut staging, "a/first").and_then(|()| add(&mut staging, "b/second")).unwrap();
        fs::rename(target.join("a"), root.path().join("away")).unwrap();
        std::os::unix::fs::symlink(&outside, target.join("a")).unwrap();
        assert!(add(&mut staging, "a/third").is_err() && staging.commit().is_err());
        assert!(listing(&outside).is_empty());
    }
}
