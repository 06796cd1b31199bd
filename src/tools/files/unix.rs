//! Modes, owners, ACLs and extended attributes on Unix.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{
    self as unix, DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt,
};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::errno::Errno;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use tempfile::NamedTempFile;
use xattr::FileExt;

use super::{Access, Links, Stat};

/// Whether a file can't be replaced while another process has it open.
pub const READERS_BLOCK_RENAMES: bool = false;

const ACL: &str = "system.posix_acl_access";

/// These vouch for the old contents, so the kernel too drops them when a file is written.
const TIED_TO_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

pub fn stat(metadata: &Metadata) -> Stat {
    let kind = metadata.file_type();
    let kinds = [
        (kind.is_dir(), "dir"),
        (kind.is_symlink(), "link"),
        (kind.is_char_device(), "char"),
        (kind.is_block_device(), "block"),
        (kind.is_fifo(), "pipe"),
        (kind.is_socket(), "socket"),
    ];
    Stat {
        mode: metadata.mode() & 0o7777,
        uid: metadata.uid(),
        gid: metadata.gid(),
        inode: metadata.ino(),
        ctime: metadata.ctime() as f64 + metadata.ctime_nsec() as f64 / 1e9,
        kind: kinds.into_iter().find(|(is, _)| *is).map_or("file", |(_, name)| name),
    }
}

pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(mode).open(path)
}

pub fn create_dir(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(mode).create(path)
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    unix::symlink(target, link)
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// A time that is not given is now.
pub fn set_times(path: &Path, accessed: Option<SystemTime>, modified: Option<SystemTime>) -> io::Result<()> {
    let [accessed, modified] =
        [accessed, modified].map(|time| match time.map(|it| it.duration_since(UNIX_EPOCH)) {
            None => TimeSpec::UTIME_NOW,
            Some(Ok(after)) => after.into(),
            Some(Err(before)) => -TimeSpec::from(before.duration()),
        });
    Ok(utimensat(AT_FDCWD, path, &accessed, &modified, UtimensatFlags::FollowSymlink)?)
}

pub fn set_owner(path: &Path, access: Access, links: Links) -> io::Result<()> {
    match links {
        Links::Follow => unix::chown(path, access.uid, access.gid),
        Links::Keep => unix::lchown(path, access.uid, access.gid),
    }
}

pub fn set_mode(path: &Path, mode: u32, links: Links) -> io::Result<()> {
    if links == Links::Keep {
        match fchmodat(AT_FDCWD, path, Mode::from_bits_truncate(mode as _), FchmodatFlags::NoFollowSymlink) {
            // Linux says this of a symlink, which has no mode, and of any file if /proc is not mounted.
            Err(Errno::EOPNOTSUPP) if path.is_symlink() => return Ok(()),
            Err(Errno::EOPNOTSUPP) => {}
            result => return Ok(result?),
        }
    }
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_open(file: &File, access: Access) -> io::Result<()> {
    if access.names_owner() {
        let now = file.metadata()?;
        let (uid, gid) = (access.uid.filter(|&it| it != now.uid()), access.gid.filter(|&it| it != now.gid()));
        if uid.is_some() || gid.is_some() {
            unix::fchown(file, uid, gid)?;
        }
    }
    access.mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))
}

/// Makes a private draft like the file `old`, apart from `access`. Each step leaves it no more open than the last.
pub fn take_over(draft: &NamedTempFile, old: &Path, access: Access) -> io::Result<()> {
    let draft = draft.as_file();
    set_open(draft, Access { mode: None, ..access })?;
    let names = match xattr::list(old) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Vec::new(),
        names => names?.collect(),
    };
    for name in names.iter().filter(|name| *name != ACL && !TIED_TO_CONTENTS.iter().any(|it| name == it)) {
        // A label that is right already may be one that we are not allowed to set.
        if let Some(value) = xattr::get(old, name)?
            && draft.get_xattr(name).ok().flatten().as_ref() != Some(&value)
        {
            draft.set_xattr(name, &value)?;
        }
    }
    copy_acl(draft, old, access.mode.unwrap_or_default())?;
    set_open(draft, Access { mode: access.mode, ..Access::default() })
}

#[cfg(not(target_os = "macos"))]
fn copy_acl(draft: &File, old: &Path, mode: u32) -> io::Result<()> {
    match xattr::get(old, ACL).ok().flatten() {
        Some(acl) => draft.set_xattr(ACL, &acl_with_mode(acl, mode)),
        // The folder's default ACL may have given the draft one.
        None if draft.get_xattr(ACL).is_ok_and(|acl| acl.is_some()) => draft.remove_xattr(ACL),
        None => Ok(()),
    }
}

/// Setting an ACL sets the mode as well, and the old mode may be wider than the new.
#[cfg(not(target_os = "macos"))]
fn acl_with_mode(mut acl: Vec<u8>, mode: u32) -> Vec<u8> {
    const OWNER: u8 = 0x01;
    const GROUP: u8 = 0x04;
    const MASK: u8 = 0x10;
    const OTHER: u8 = 0x20;
    // A version of four bytes, and then for each entry a tag, its permissions and an id.
    let (entries, _) = acl.get_mut(4..).unwrap_or_default().as_chunks_mut::<8>();
    let group_class = if entries.iter().any(|entry| entry[0] == MASK) { MASK } else { GROUP };
    for entry in entries {
        if let Some(place) = [OTHER, group_class, OWNER].iter().position(|&tag| tag == entry[0]) {
            entry[2] = (mode >> (3 * place)) as u8 & 7;
        }
    }
    acl
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
fn copy_acl(draft: &File, old: &Path, _mode: u32) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    let old = File::open(old)?;
    // SAFETY: both descriptors are open throughout the call, and a null state is allowed.
    let status = unsafe {
        libc::fcopyfile(old.as_raw_fd(), draft.as_raw_fd(), std::ptr::null_mut(), libc::COPYFILE_ACL)
    };
    Ok(Errno::result(status).map(drop)?)
}

/// No rename fails for that here.
pub fn is_held_open(_: &io::Error) -> bool {
    false
}
