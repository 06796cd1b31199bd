//! What lies below a folder, reached by descriptor and one name at a time.
//!
//! Others may change the tree meanwhile. Whatever they put in a folder's place, no step leads through a
//! symlink, and so none leads out. A tree holds two descriptors at any depth, and nothing here recurses.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use lang::error::{Context, Result};

use super::folder::Folder;
use super::leftovers::is_in_use;
use super::{Access, Links, Reach, Stat, link_end, real_path, record, unless_missing};
use crate::function::Cx;

/// Something below a folder. The status of a symlink is its own.
pub struct Found {
    pub path: PathBuf,
    pub stat: Stat,
}

/// The paths that its methods take begin with the path that it was opened by.
pub struct Tree {
    path: PathBuf,
    top: Folder,
    /// Where `path` led before the first removal.
    real_path: Option<PathBuf>,
    /// The folder that was entered last, unless that is the top.
    current: Option<Folder>,
    /// The folders from below the top down to the current one.
    trail: Vec<(OsString, Stat)>,
}

/// Everything up to `max_depth` levels below `top`; nothing if that is no folder.
pub fn walk(top: &Path, max_depth: Option<usize>) -> Result<Vec<Found>> {
    let tree = unless_missing(Tree::at(top, Links::Follow));
    let tree = tree.with_context(|| format!("cannot list {}", top.display()))?;
    tree.map_or(Ok(Vec::new()), |mut tree| tree.walk(top, max_depth))
}

impl Tree {
    /// `links` is about `path` itself.
    pub fn open(path: &Path, links: Links) -> Result<Self> {
        Self::at(path, links).with_context(|| format!("cannot open the folder {}", path.display()))
    }

    pub(super) fn at(path: &Path, links: Links) -> io::Result<Self> {
        let top = Folder::at(if path.as_os_str().is_empty() { Path::new(".") } else { path }, links)?;
        Ok(Self { path: path.to_owned(), top, real_path: None, current: None, trail: Vec::new() })
    }

    /// The tree of the folder that `path` lies in.
    pub(super) fn around(path: &Path) -> io::Result<Self> {
        Self::at(path.parent().unwrap_or(path), Links::Follow)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn stat(&mut self, path: &Path) -> io::Result<Stat> {
        let (folder, name) = self.locate(path)?;
        folder.stat(name)
    }

    /// Everything up to `max_depth` levels below `start`, sorted, with each folder before what is in it.
    /// What vanishes meanwhile, as the files of a running service do, is left out. So is the draft of a file
    /// that another state is writing.
    pub fn walk(&mut self, start: &Path, max_depth: Option<usize>) -> Result<Vec<Found>> {
        let (mut found, mut folders) = (Vec::new(), vec![(start.to_owned(), 0)]);
        while let Some((folder, depth)) = folders.pop() {
            if max_depth.is_some_and(|most| depth >= most) {
                continue;
            }
            let listed = unless_missing(self.list(&folder));
            for item in
                listed.with_context(|| format!("cannot list {}", folder.display()))?.unwrap_or_default()
            {
                if item.stat.is_dir() {
                    folders.push((item.path.clone(), depth + 1));
                }
                found.push(item);
            }
        }
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    pub(super) fn list(&mut self, path: &Path) -> io::Result<Vec<Found>> {
        let (folder, mut found) = (self.enter(path)?, Vec::new());
        for name in folder.names()? {
            let stat = unless_missing(folder.stat(&name))?;
            let stat = stat.filter(|it| it.kind != "file" || !is_in_use(folder, &name));
            found.extend(stat.map(|stat| Found { path: path.join(name), stat }));
        }
        Ok(found)
    }

    /// Changes what was found, and tells whether it was still there. Nothing else of its name is changed.
    fn set_access(&mut self, found: &Found, access: Access) -> Result<bool> {
        let set = self.locate(&found.path).and_then(|(at, name)| at.set_access(name, &found.stat, access));
        Ok(unless_missing(set).with_context(|| access.cannot_change(&found.path))?.unwrap_or(false))
    }

    /// As [`Self::set_access`], for a file that may have been edited between the walk and the taking of its lock.
    /// An edit leaves another file, of the same owner and mode.
    pub fn set_access_of_edited(&mut self, cx: &Cx, found: &Found, access: Access) -> Result<bool> {
        let path = self.behind_top(&found.path);
        record::around(cx, &[path], Reach::Attributes, || self.set_access_of_alike(found, access))
    }

    /// The top may be a symlink that was followed.
    fn behind_top(&self, path: &Path) -> PathBuf {
        if path == self.path { link_end(path) } else { path.to_owned() }
    }

    fn set_access_of_alike(&mut self, found: &Found, access: Access) -> Result<bool> {
        if self.set_access(found, access)? {
            return Ok(true);
        }
        let is_alike = |now: &Stat| now.kind == found.stat.kind && Access::from(*now) == found.stat.into();
        match self.stat(&found.path).ok().filter(|now| now.kind == "file" && is_alike(now)) {
            Some(stat) => self.set_access(&Found { path: found.path.clone(), stat }, access),
            None => Ok(false),
        }
    }

    /// Removes a file, a symlink or a whole folder. Tells whether there was anything.
    pub fn remove(&mut self, cx: &Cx, path: &Path) -> Result<bool> {
        record::removing(cx, &self.way_to(path), || self.discard(path))
    }

    /// A path that still leads there, even if the symlink that the tree was opened by lay in it and has been removed.
    fn way_to(&mut self, path: &Path) -> PathBuf {
        let real = self.real_path.get_or_insert_with(|| real_path(&Path::new(".").join(&self.path)));
        match path.strip_prefix(&self.path) {
            Ok(below) if !self.path.is_dir() => real.join(below),
            _ => path.to_owned(),
        }
    }

    pub(super) fn discard(&mut self, path: &Path) -> Result<bool> {
        let removed = match unless_missing(self.stat(path)) {
            // The standard library goes by handle there, and copes with read-only files.
            Ok(Some(stat)) if stat.is_dir() && cfg!(windows) => std::fs::remove_dir_all(path).map(|()| true),
            Ok(Some(_)) => self.remove_all(path).map(|()| true),
            nothing => nothing.map(|_| false),
        };
        removed.with_context(|| format!("cannot remove {}", path.display()))
    }

    pub fn remove_empty(&mut self, cx: &Cx, path: &Path) -> io::Result<()> {
        let is_empty = self.list(path).is_ok_and(|inside| inside.is_empty());
        let way = self.way_to(path);
        let mut remove = || match path == self.path {
            true => std::fs::remove_dir(path),
            false => self.locate(path).and_then(|(folder, name)| folder.remove_dir(name)),
        };
        // Of any other, only the error is wanted.
        if is_empty { record::removing(cx, &way, remove) } else { remove() }
    }

    fn remove_all(&mut self, path: &Path) -> io::Result<()> {
        let name = path.file_name().filter(|_| path != self.path).ok_or(ErrorKind::InvalidInput)?;
        self.locate(path)?;
        // What is left to remove in the current folder, and in each of those above it.
        let (mut names, mut above) = (vec![name.to_owned()], Vec::new());
        loop {
            if let Some(name) = names.pop() {
                match self.descend(&name) {
                    Ok(()) => {
                        let inside = unless_missing(self.here().names())?.unwrap_or_default();
                        above.push((name, std::mem::replace(&mut names, inside)));
                    }
                    Err(error) if error.kind() == ErrorKind::NotADirectory => {
                        unless_missing(self.here().remove_file(&name))?;
                    }
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(error),
                }
            } else if let Some((emptied, rest)) = above.pop() {
                self.climb()?;
                unless_missing(self.here().remove_dir(&emptied))?;
                names = rest;
            } else {
                return Ok(());
            }
        }
    }

    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let (origin, name) = self.locate(from)?;
        let origin = origin.try_clone()?;
        let (folder, new_name) = self.locate(to)?;
        origin.rename(name, folder, new_name)
    }

    /// The folder that `path` lies in, and its name there. The top is `.` in itself.
    pub(super) fn locate<'a>(&mut self, path: &'a Path) -> io::Result<(&Folder, &'a OsStr)> {
        if path == self.path {
            return Ok((&self.top, OsStr::new(".")));
        }
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.enter(parent)?, name))
    }

    /// Goes there from the current folder, which in a walk is never far.
    fn enter(&mut self, path: &Path) -> io::Result<&Folder> {
        let below = path.strip_prefix(&self.path).map_err(|_| ErrorKind::InvalidInput)?;
        let shared = below.iter().zip(&self.trail).take_while(|(part, (name, _))| part == name).count();
        while self.trail.len() > shared {
            // A climb that fails still ends higher up.
            let _ = self.climb();
        }
        for part in below.components().skip(self.trail.len()) {
            let Component::Normal(name) = part else { return Err(ErrorKind::InvalidInput.into()) };
            self.descend(name)?;
        }
        Ok(self.here())
    }

    fn here(&self) -> &Folder {
        self.current.as_ref().unwrap_or(&self.top)
    }

    fn descend(&mut self, name: &OsStr) -> io::Result<()> {
        let folder = self.here().open(name)?;
        self.trail.push((name.to_owned(), folder.own_stat()?));
        self.current = Some(folder);
        Ok(())
    }

    /// A folder that has been moved has another parent than the one we came by. Then the way is from the top.
    fn climb(&mut self) -> io::Result<()> {
        self.trail.pop();
        let (Some(left), Some((_, came_by))) = (self.current.take(), self.trail.last()) else {
            return Ok(());
        };
        self.current = left.parent().ok().filter(|it| it.own_stat().is_ok_and(|it| it.is_same(came_by)));
        if self.current.is_none() {
            for (name, _) in std::mem::take(&mut self.trail) {
                self.descend(&name)?;
            }
        }
        Ok(())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    /// `top/a/b/file`, and the same below `outside`.
    fn scene() -> (tempfile::TempDir, Tree, Vec<Found>) {
        let root = tempfile::tempdir().unwrap();
        for side in ["top", "outside"] {
            fs::create_dir_all(root.path().join(side).join("a/b")).unwrap();
            fs::write(root.path().join(side).join("a/b/file"), "").unwrap();
        }
        let top = root.path().join("top");
        let mut tree = Tree::open(&top, Links::Keep).unwrap();
        let found = tree.walk(&top, None).unwrap();
        (root, tree, found)
    }

    fn modes(top: &Path) -> Vec<(PathBuf, u32)> {
        walk(top, None).unwrap().into_iter().map(|it| (it.path, it.stat.mode)).collect()
    }

    #[test]
    fn nothing_that_is_swapped_for_a_link_after_the_look_is_followed() {
        for swapped in ["a", "a/b", "a/b/file"] {
            let (root, mut tree, found) = scene();
            let [top, outside] = ["top", "outside"].map(|it| root.path().join(it));
            let before = modes(&outside);
            fs::rename(top.join(swapped), root.path().join("away")).unwrap();
            symlink(outside.join(swapped), top.join(swapped)).unwrap();
            for it in &found {
                let is_there = tree.set_access(it, Access::with_mode(0o717)).unwrap();
                assert_eq!(is_there, !it.path.starts_with(top.join(swapped)), "{swapped}");
            }
            for it in found.iter().rev() {
                tree.discard(&it.path).unwrap();
            }
            assert_eq!((modes(&outside), modes(&top)), (before, Vec::new()));
        }
    }

    #[test]
    fn a_file_that_is_swapped_for_another_is_left_alone() {
        let (root, mut tree, found) = scene();
        let (file, outside) = (&found[2], root.path().join("outside"));
        let before = modes(&outside);
        fs::rename(&file.path, root.path().join("away")).unwrap();
        fs::hard_link(outside.join("a/b/file"), &file.path).unwrap();
        assert!(!tree.set_access(file, Access::with_mode(0o4777)).unwrap());
        assert_eq!(modes(&outside), before);
    }

    #[test]
    fn a_folder_that_is_moved_away_does_not_take_the_walk_with_it() {
        let (root, mut tree, found) = scene();
        tree.stat(&found[2].path).unwrap();
        fs::rename(&found[1].path, root.path().join("outside/a/moved")).unwrap();
        assert!(!tree.discard(&found[1].path).unwrap());
        assert!(root.path().join("outside/a/b/file").exists());
    }
}
