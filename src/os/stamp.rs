//! Numbers that differ when a file does, and the symlinks on the way to it.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A larger file goes by its size and time alone.
const MOST_READ: u64 = 1 << 20;

/// As many symlinks in a row as Linux follows.
const MAX_LINKS: usize = 40;

/// What matters about a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Aspect {
    /// Whether there is a file, a folder, a symlink or nothing.
    Presence,
    /// A symlink's own target and owner.
    Link,
    /// The owner and the mode.
    Access,
    /// Those, and the bytes of a file.
    Content,
    /// The names in a folder.
    Entries,
    /// The size and time of a file, or of each file in a folder. Most changes to it concern other states.
    Database,
}

impl Aspect {
    pub fn follows_link(self) -> bool {
        !matches!(self, Self::Presence | Self::Link)
    }

    pub fn looks_inside(self) -> bool {
        matches!(self, Self::Entries | Self::Database)
    }
}

/// All processes of one build agree on it.
pub type Stamp = u64;

/// Also of what can't be looked at.
pub const MISSING: Stamp = 0;

/// The part of a file's [`Aspect::Content`] that stands for its owner and mode.
const ACCESS_BITS: Stamp = 0xffff_ffff;

pub fn digest(value: impl Hash) -> Stamp {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Follows no symlink. A rename leaves the stamp as it is, so a draft has that of the file that it becomes.
pub fn of(path: &Path, aspect: Aspect) -> Stamp {
    let Ok(found) = fs::symlink_metadata(path) else {
        // A state that could not make its file may succeed once the folder is there.
        let is_to_be_made = matches!(aspect, Aspect::Link | Aspect::Access | Aspect::Content);
        return if is_to_be_made && path.parent().is_some_and(Path::is_dir) {
            digest(MISSING)
        } else {
            MISSING
        };
    };
    let (kind, (inode, access)) = ((found.is_dir(), found.is_symlink()), system::identity(&found));
    match aspect {
        Aspect::Presence => digest(kind),
        // A time may be too coarse to tell two writes apart, or may have been put back.
        Aspect::Content if found.is_file() => {
            let bytes = digest((inode, size_and_time(&found), small_bytes(path, &found)));
            bytes ^ (digest(access) & ACCESS_BITS)
        }
        Aspect::Link | Aspect::Access | Aspect::Content => {
            digest((kind, access, found.is_symlink().then(|| fs::read_link(path).ok())))
        }
        Aspect::Entries => sum_entries(path, |entry| digest(entry.file_name())),
        Aspect::Database if found.is_dir() => sum_entries(path, |entry| match entry.metadata() {
            Ok(found) => digest((entry.file_name(), size_and_time(&found))),
            Err(_) => MISSING,
        }),
        // Each reader of rpm's database makes or touches an empty file.
        Aspect::Database if found.len() == 0 => MISSING,
        Aspect::Database => digest((inode, size_and_time(&found))),
    }
}

/// Whether two stamps of a file's [`Aspect::Content`] differ in no more than its owner and mode.
pub fn have_same_bytes(one: Stamp, other: Stamp) -> bool {
    (one ^ other) & !ACCESS_BITS == 0
}

/// Of a file that is only read, so that a copy or a `touch` makes no difference to a small one.
pub fn of_source(path: &Path) -> Stamp {
    let Ok(found) = fs::metadata(path) else { return MISSING };
    let (_, (mode, ..)) = system::identity(&found);
    digest((mode, small_bytes(path, &found).ok_or_else(|| size_and_time(&found))))
}

/// Whether this is a name under which saltern prepares a change.
pub fn is_scratch(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".saltern-") && name.ends_with(b"~")
}

fn size_and_time(found: &Metadata) -> impl Hash + use<> {
    (found.len(), found.modified().ok())
}

fn small_bytes(path: &Path, found: &Metadata) -> Option<Vec<u8>> {
    if !found.is_file() || found.len() > MOST_READ {
        return None;
    }
    let mut bytes = Vec::with_capacity(found.len() as usize);
    system::open(path).and_then(|file| file.take(found.len()).read_to_end(&mut bytes)).ok()?;
    Some(bytes)
}

/// A sum, since the order of a listing means nothing.
fn sum_entries(folder: &Path, stamp: fn(&fs::DirEntry) -> Stamp) -> Stamp {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| !is_scratch(&entry.file_name())).fold(1, |sum, it| sum.wrapping_add(stamp(&it)))
}

/// The symlinks that an absolute path leads through, and where it ends, whether or not anything is there.
pub fn trace(path: &Path, follows_last: bool) -> (Vec<PathBuf>, PathBuf) {
    let (mut links, mut path) = (Vec::new(), path.to_owned());
    'anew: loop {
        let (mut real, mut rest) = (PathBuf::new(), path.components());
        while let Some(part) = rest.next() {
            match part {
                Component::ParentDir => _ = real.pop(),
                _ => real.push(part),
            }
            let is_followed = follows_last || rest.clone().next().is_some();
            if matches!(part, Component::Normal(_))
                && is_followed
                && links.len() < MAX_LINKS
                && let Ok(target) = fs::read_link(&real)
            {
                path = real.with_file_name("").join(target).components().chain(rest).collect();
                links.push(real);
                continue 'anew;
            }
        }
        return (links, real);
    }
}

#[cfg(unix)]
mod system {
    use std::fs::{File, Metadata};
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

    /// The inode, and the mode, owner and group.
    pub fn identity(found: &Metadata) -> (u64, (u32, u32, u32)) {
        (found.ino(), (found.mode(), found.uid(), found.gid()))
    }

    /// The file may have been replaced by a pipe since it was looked at.
    pub fn open(path: &std::path::Path) -> std::io::Result<File> {
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
    }
}

#[cfg(windows)]
mod system {
    use std::fs::{File, Metadata};

    pub fn identity(found: &Metadata) -> (u64, (u32, u32, u32)) {
        (0, (found.permissions().readonly().into(), 0, 0))
    }

    pub fn open(path: &std::path::Path) -> std::io::Result<File> {
        File::open(path)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn an_edit_shows_even_if_it_keeps_the_size_and_the_time() {
        let scratch = tempfile::tempdir().unwrap();
        let (draft, file) = (scratch.path().join("draft"), scratch.path().join("file"));
        fs::write(&draft, "one").unwrap();
        let stamps = |path| [Aspect::Access, Aspect::Content].map(|aspect| of(path, aspect));
        let (before, time) = (stamps(&draft), draft.metadata().unwrap().modified().unwrap());
        fs::rename(&draft, &file).unwrap();
        assert_eq!(stamps(&file), before);
        fs::write(&file, "two").unwrap();
        fs::File::open(&file).unwrap().set_modified(time).unwrap();
        assert!(stamps(&file)[0] == before[0] && stamps(&file)[1] != before[1]);
    }

    #[test]
    fn a_trace_names_each_link_and_ends_in_a_loop() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for (target, link) in [("new/../v2", "current"), ("current/file", "link"), ("loop", "loop")] {
            symlink(target, top.join(link)).unwrap();
        }
        let links = vec![top.join("link"), top.join("current")];
        assert_eq!(trace(&top.join("link"), true), (links, top.join("v2/file")));
        assert_eq!(trace(&top.join("link/"), false), (vec![], top.join("link")));
        assert_eq!(trace(&top.join("loop"), true).1, top.join("loop"));
    }
}
