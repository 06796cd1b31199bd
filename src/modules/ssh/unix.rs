//! Reads and writes below folders that another user controls.
//!
//! That user could swap any name for a symlink at any moment. So each folder is opened from the one before,
//! and root follows only the links that nobody else could have made or moved.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use lang::text::MAX_SOURCE;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use xattr::FileExt;

use crate::os::accounts::{User, current_uid};
use crate::tools::files::{FileLock, unless_missing};

const MAX_LINKS: usize = 40;
const GUARDED: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC).union(OFlag::O_NONBLOCK);

/// A name in an open folder.
struct Place {
    folder: File,
    name: OsString,
}

impl Place {
    /// `make` creates a folder that is missing on the way.
    fn find(path: &Path, make: impl Fn(&Self, bool) -> io::Result<File>) -> io::Result<Self> {
        let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        // Anyone else has nothing to guard, and may be allowed to pass folders that they cannot open.
        let start = path.ancestors().skip(1).find(|above| current_uid() != 0 && above.is_dir());
        let mut ahead = reversed(start.and_then(|start| path.strip_prefix(start).ok()).unwrap_or(path));
        let (mut folder, mut links) = (File::open(start.unwrap_or("/".as_ref()))?, 0);
        while let Some(name) = ahead.pop() {
            let place = Self { folder, name };
            folder = if let Ok(target) = readlinkat(&place.folder, &*place.name) {
                place.check_link()?;
                links += 1;
                if links > MAX_LINKS {
                    return Err(Errno::ELOOP.into());
                }
                ahead.extend(reversed(target.as_ref()));
                place.folder
            } else if ahead.is_empty() {
                return Ok(place);
            } else {
                unless_missing(place.open(OFlag::O_DIRECTORY))?
                    .map_or_else(|| make(&place, ahead.len() == 1), Ok)?
            };
        }
        Err(Errno::EISDIR.into())
    }

    fn check_link(&self) -> io::Result<()> {
        let link = fstatat(&self.folder, &*self.name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
        let folder = self.folder.metadata()?;
        let shared = folder.mode() & 0o022 != 0 && folder.mode() & 0o1000 == 0;
        if current_uid() == 0 && (link.st_uid != 0 || folder.uid() != 0 || shared) {
            let name = self.name.display();
            return Err(io::Error::other(format!("'{name}' is a symlink that another user controls")));
        }
        Ok(())
    }

    fn open(&self, flags: OFlag) -> io::Result<File> {
        Ok(openat(&self.folder, &*self.name, flags | GUARDED, Mode::S_IRUSR | Mode::S_IWUSR)?.into())
    }

    fn existing(&self) -> io::Result<Option<File>> {
        match unless_missing(self.open(OFlag::O_RDONLY))? {
            Some(file) if !file.metadata()?.is_file() => Err(io::Error::other("it is not a regular file")),
            found => Ok(found),
        }
    }
}

pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(place) = unless_missing(Place::find(path, |_, _| Err(Errno::ENOENT.into())))? else {
        return Ok(None);
    };
    let Some(file) = place.existing()? else { return Ok(None) };
    let mut bytes = Vec::new();
    if file.take(MAX_SOURCE + 1).read_to_end(&mut bytes)? as u64 > MAX_SOURCE {
        return Err(Errno::EFBIG.into());
    }
    Ok(Some(bytes))
}

/// Replaces a file atomically. A new one is private to `owner`, and so is a new folder that holds it.
pub fn write(locked: &FileLock, bytes: &[u8], owner: Option<&User>) -> io::Result<()> {
    let hand_over = |file: &File| match owner {
        Some(owner) if current_uid() == 0 => fchown(file, Some(owner.uid), Some(owner.gid)),
        _ => Ok(()),
    };
    let place = Place::find(locked.path(), |place, last| {
        let private = last && owner.is_some();
        let mode = if private { Mode::S_IRWXU } else { Mode::from_bits_truncate(0o755) };
        let made = mkdirat(&place.folder, &*place.name, mode);
        let folder =
            place.open(OFlag::O_DIRECTORY).map_err(|error| made.map_or_else(Into::into, |()| error))?;
        if private && made.is_ok() {
            hand_over(&folder)?;
        }
        Ok(folder)
    })?;
    let old = place.existing()?;
    let unique = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
    let draft = Place { folder: place.folder, name: format!(".saltern-{unique:x}~").into() };
    let mut file = draft.open(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?;
    let written = (file.write_all(bytes))
        .and_then(|()| old.map_or_else(|| hand_over(&file), |old| take_over(&file, &old)))
        .and_then(|()| file.sync_data())
        .and_then(|()| Ok(renameat(&draft.folder, &*draft.name, &draft.folder, &*place.name)?));
    written.inspect_err(|_| _ = unlinkat(&draft.folder, &*draft.name, UnlinkatFlags::NoRemoveDir))
}

/// Copies the owner, mode and extended attributes, which hold the ACL and the label.
fn take_over(file: &File, old: &File) -> io::Result<()> {
    let found = old.metadata()?;
    fchown(file, Some(found.uid()), Some(found.gid()))?;
    for name in old.list_xattr().into_iter().flatten() {
        if let Some(value) =
            old.get_xattr(&name)?.filter(|value| file.get_xattr(&name).ok().flatten().as_ref() != Some(value))
        {
            file.set_xattr(&name, &value)?;
        }
    }
    file.set_permissions(Permissions::from_mode(found.mode() & 0o777))
}
