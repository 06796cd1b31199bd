//! Puts an entry back. The way to it leads through no symlink, whatever others have put there since the run.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use super::entry::{self, Seen};
use super::{os, record};
use crate::function::Cx;
use crate::job::undo::{Entry, Kind, Reach, seal};
use crate::os::stamp::is_scratch;
use crate::tools::files::draft::{is_mount_point, takes_no_new_file};
use crate::tools::files::folder::Folder;
use crate::tools::files::leftovers::{is_in_use, random_name};
use crate::tools::files::{self, Access, Links, Tree, unless_missing};

/// How many entries a job looks at in search of the other names of files.
const MAX_SEARCHED: usize = 50_000;

/// A name in an open folder.
pub struct Place<'a> {
    cx: &'a Cx,
    path: PathBuf,
    folder: Folder,
    name: OsString,
}

#[derive(Default)]
struct Search {
    files: HashMap<(u64, u64), Vec<PathBuf>>,
    listed: HashSet<PathBuf>,
    /// The folders that have been seen and not listed.
    ahead: VecDeque<PathBuf>,
    count: usize,
}

fn from_root(path: &Path) -> io::Result<Tree> {
    Tree::at(path.ancestors().last().unwrap_or(path), Links::Follow)
}

fn open_folder(path: &Path) -> io::Result<Option<Folder>> {
    unless_missing(from_root(path)?.locate(&path.join("any")).and_then(|(folder, _)| folder.try_clone()))
}

impl<'a> Place<'a> {
    /// Nothing, if a folder on the way is gone or is no folder any more.
    pub fn find(cx: &'a Cx, path: &Path) -> io::Result<Option<Self>> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok(open_folder(parent)?.map(|folder| Self { cx, path: path.to_owned(), folder, name: name.into() }))
    }

    /// A name that a file has now, looked for in ever wider circles around one that it had.
    pub fn of_inode(cx: &'a Cx, inode: (u64, u64), near: &Path) -> Option<Self> {
        let memo = cx.memo::<Mutex<Search>>();
        let mut search = crate::os::lock(&memo);
        let has_it = |path: &Path| {
            let place = Self::find(cx, path).ok()??;
            place.folder.stat(&place.name).is_ok_and(|it| (it.device, it.inode) == inode).then_some(place)
        };
        if let Some(place) = has_it(near) {
            return Some(place);
        }
        let mut circles = near.ancestors().skip(1);
        loop {
            if let Some(place) = search.files.get(&inode).into_iter().flatten().find_map(|path| has_it(path))
            {
                return Some(place);
            }
            let next = search.ahead.pop_front().or_else(|| circles.next().map(Path::to_owned));
            let folder = next.filter(|_| search.count < MAX_SEARCHED)?;
            if !search.listed.insert(folder.clone()) {
                continue;
            }
            let listed =
                Tree::at(&folder, Links::Keep).and_then(|mut it| Ok((it.stat(&folder)?, it.list(&folder)?)));
            let Ok((own, inside)) = listed else { continue };
            search.count += inside.len();
            for files::Found { path, stat } in inside {
                match stat.kind {
                    "dir" => search.ahead.extend((stat.device == own.device).then_some(path)),
                    _ => search.files.entry((stat.device, stat.inode)).or_default().push(path),
                }
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `reads` says by a file's size whether it gets a digest.
    pub fn look(&self, reads: impl FnOnce(u64) -> bool) -> io::Result<Seen> {
        entry::look(&self.folder, &self.path, reads)
    }

    pub fn stat(&self) -> io::Result<files::Stat> {
        self.folder.stat(&self.name)
    }

    /// What is up to `max_depth` levels below it.
    pub fn walk(&self, max_depth: Option<usize>) -> io::Result<Vec<files::Found>> {
        let walked = from_root(&self.path)?.walk(&self.path, max_depth);
        walked.map_err(|error| io::Error::other(error.to_string()))
    }

    /// Tells whether all that is here could be kept.
    pub fn keep(&self) -> bool {
        record::keep_tree(self.cx, &self.path)
    }

    /// Only root can write in a read-only folder. For any other owner, it is writable during `change`.
    pub fn in_writable_folder(&self, change: impl FnOnce(&Self) -> io::Result<()>) -> io::Result<()> {
        const WRITABLE: u32 = 0o200;
        let user = crate::os::accounts::current_uid();
        let read_only = || {
            let folder = self.folder.open_file(".".as_ref(), false).ok()?;
            let stat = files::Stat::of(&folder.metadata().ok()?);
            (stat.uid == user && stat.mode & WRITABLE == 0).then_some((folder, stat.mode))
        };
        let Some((folder, mode)) = (cfg!(unix) && user != 0).then(read_only).flatten() else {
            return change(self);
        };
        files::os::set_open(&folder, Access::with_mode(mode | WRITABLE))?;
        change(self).and(files::os::set_open(&folder, Access::with_mode(mode)))
    }

    /// Of a folder, only an empty one unless `whole`.
    pub fn remove(&self, now: &Entry, whole: bool) -> io::Result<()> {
        record::removing(self.cx, &self.path, || match now.is_folder() {
            false => self.folder.remove_file(&self.name),
            true if !whole => self.folder.remove_dir(&self.name),
            true => {
                let mut tree = from_root(&self.path)?;
                tree.discard(&self.path).map(drop).map_err(|error| io::Error::other(error.to_string()))
            }
        })
    }

    /// Gives what is here the attributes of `old`. `file` is open on it, if it could be opened.
    pub fn set_attributes(&self, file: Option<&File>, old: &Entry) -> io::Result<()> {
        record::around(self.cx, &[&self.path], Reach::Attributes, || match file.filter(|_| cfg!(unix)) {
            Some(file) => dress(file, old),
            None => self.dress_named(&self.name, old),
        })
    }

    /// Makes anything but a file, in place of anything but a folder.
    pub fn make(&self, old: &Entry) -> io::Result<()> {
        self.through_draft(|draft| {
            match &old.kind {
                Kind::Folder => self.folder.create_dir(draft, 0o700)?,
                Kind::Symlink(target) => self.folder.symlink(target.path(), draft)?,
                other => os::make_node(&self.folder, draft, other)?,
            }
            match old.is_folder() && cfg!(unix) {
                true => dress(&self.folder.open(draft)?.open_file(".".as_ref(), false)?, old),
                false => self.dress_named(draft, old),
            }
        })
    }

    /// Makes this another name of a file, of which `file` is open.
    pub fn link(&self, original: &Self, file: &File) -> io::Result<()> {
        self.through_draft(|draft| {
            original.folder.hard_link(&original.name, &self.folder, draft)?;
            match self.folder.stat(draft)?.is_same(&files::Stat::of(&file.metadata()?)) {
                true => Ok(()),
                false => Err(io::Error::other("something else has taken the place of its other name")),
            }
        })
    }

    /// Makes a file with the contents that are sealed in `kept`, in place of anything but a folder.
    pub fn write(&self, old: &Entry, kept: &Path, in_place: bool) -> io::Result<()> {
        let digest = old.digest.as_deref().unwrap_or_default();
        let fill = |file: &File| {
            seal::open(File::open(kept)?, digest, file)?;
            dress(file, old)
        };
        let is_file = self.folder.stat(&self.name).is_ok_and(|it| it.kind == "file");
        // On Windows, that is how a file keeps its access list.
        if !(is_file && (in_place || cfg!(windows))) {
            let drafted = self.through_draft(|draft| {
                let file = self.folder.create_file(draft, 0o600)?;
                fill(&file).and_then(|()| file.sync_data())
            });
            match drafted {
                Err(error) if is_file && (is_mount_point(&error) || takes_no_new_file(&error)) => {}
                drafted => return drafted,
            }
        }
        // Checked first, as there is no draft to drop.
        seal::open(File::open(kept)?, digest, io::sink())?;
        record::around(self.cx, &[&self.path], Reach::Contents, || {
            let file = self.folder.open_file(&self.name, true)?;
            file.set_len(0).and_then(|()| fill(&file))
        })
    }

    fn through_draft(&self, make: impl FnOnce(&OsStr) -> io::Result<()>) -> io::Result<()> {
        record::drafting(self.cx, &self.path, false);
        let draft = random_name()?;
        let rename = || self.folder.rename(&draft, &self.folder, &self.name);
        let placed = make(&draft)
            .and_then(|()| record::arriving(self.cx, &self.path.with_file_name(&draft), &self.path, rename));
        // A rename leaves both names where they are of one file.
        let _ = self.folder.remove_file(&draft).or_else(|_| self.folder.remove_dir(&draft));
        placed
    }

    fn dress_named(&self, name: &OsStr, old: &Entry) -> io::Result<()> {
        let seen = self.folder.stat(name)?;
        let is_alike = (seen.kind == "file", seen.is_dir()) == (old.is_file(), old.is_folder());
        if !(is_alike && self.folder.set_access(name, &seen, access_of(old))?) {
            return Err(io::Error::other("something else has taken its place"));
        }
        // Windows would follow a symlink.
        match cfg!(windows) && seen.kind == "link" {
            true => Ok(()),
            false => self.folder.set_times(name, [SystemTime::now(), entry::time_of(old)]),
        }
    }
}

fn access_of(entry: &Entry) -> Access {
    Access { mode: Some(entry.mode), uid: Some(entry.uid), gid: Some(entry.gid) }
}

/// In this order, since a new owner clears capabilities and set-id bits, and an ACL sets the mode.
fn dress(file: &File, old: &Entry) -> io::Result<()> {
    files::os::set_open(file, Access { mode: None, ..access_of(old) })?;
    os::set_xattrs(file, &old.xattrs)?;
    files::os::set_open(file, Access::with_mode(old.mode))?;
    file.set_modified(entry::time_of(old))
}

/// The drafts that killed writers have left beside a path, and the list of those in it.
pub fn leftovers_beside(path: &Path) -> Vec<PathBuf> {
    let left_in = |path: &Path| {
        let folder = open_folder(path).ok()??;
        let names = folder.names().ok()?.into_iter().filter(|it| is_scratch(it) && !is_in_use(&folder, it));
        Some(names.map(|name| path.join(name)).collect::<Vec<_>>())
    };
    path.ancestors().take(2).filter_map(left_in).flatten().collect()
}

pub fn remove_leftovers(beside: &Path) -> lang::error::Result<()> {
    let found = leftovers_beside(beside);
    let Some(first) = found.first() else { return Ok(()) };
    files::sweep(beside);
    let mut tree = Tree::open(first.ancestors().last().unwrap_or(first), Links::Follow)?;
    found.iter().try_for_each(|path| tree.discard(path).map(drop))
}
