//! Modes, owners, ACLs and extended attributes on Unix.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{self as unix, DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::sys::stat::{FileStat, Mode, UtimensatFlags, fstatat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};
use tempfile::NamedTempFile;
use xattr::FileExt;

use super::{Access, Links, Stat};

/// Whether a file can't be replaced while another process has it open.
pub const READERS_BLOCK_RENAMES: bool = false;

const ACL: &str = "system.posix_acl_access";

/// These vouch for the old contents, so the kernel too drops them when a file is written.
const TIED_TO_CONTENTS: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

pub fn stat(it: &Metadata) -> Stat {
    Stat {
        mode: it.mode() & 0o7777,
        uid: it.uid(),
        gid: it.gid(),
        device: it.dev(),
        inode: it.ino(),
        size: it.size(),
        times: [time(it.atime(), it.atime_nsec()), time(it.mtime(), it.mtime_nsec())],
        ctime: it.ctime() as f64 + it.ctime_nsec() as f64 / 1e9,
        kind: kind(it.mode() as _),
    }
}

pub fn raw_stat(it: &FileStat) -> Stat {
    Stat {
        mode: (it.st_mode & 0o7777) as _,
        uid: it.st_uid,
        gid: it.st_gid,
        device: it.st_dev as _,
        inode: it.st_ino as _,
        size: it.st_size as _,
        times: [time(it.st_atime as _, it.st_atime_nsec as _), time(it.st_mtime as _, it.st_mtime_nsec as _)],
        ctime: it.st_ctime as f64 + it.st_ctime_nsec as f64 / 1e9,
        kind: kind(it.st_mode),
    }
}

pub fn stat_at(at: BorrowedFd, path: &Path, links: Links) -> io::Result<Stat> {
    Ok(raw_stat(&fstatat(at, path, at_flags(links))?))
}

fn kind(mode: libc::mode_t) -> &'static str {
    match mode & libc::S_IFMT {
        libc::S_IFDIR => "dir",
        libc::S_IFLNK => "link",
        libc::S_IFCHR => "char",
        libc::S_IFBLK => "block",
        libc::S_IFIFO => "pipe",
        libc::S_IFSOCK => "socket",
        _ => "file",
    }
}

fn time(seconds: i64, nanoseconds: i64) -> SystemTime {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let time = if seconds < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
    time.and_then(|it| it.checked_add(Duration::from_nanos(nanoseconds as u64))).unwrap_or(UNIX_EPOCH)
}

pub fn mode_bits(mode: u32) -> Mode {
    Mode::from_bits_truncate(mode as _)
}

pub fn open_flags(links: Links) -> OFlag {
    let follow = if links == Links::Keep { OFlag::O_NOFOLLOW } else { OFlag::empty() };
    follow | OFlag::O_CLOEXEC | OFlag::O_NOCTTY
}

fn at_flags(links: Links) -> AtFlags {
    if links == Links::Keep { AtFlags::AT_SYMLINK_NOFOLLOW } else { AtFlags::empty() }
}

pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(mode).open(path)
}

pub fn create_dir(path: &Path, mode: u32) -> io::Result<()> {
    DirBuilder::new().mode(mode).create(path)
}

/// For saltern's own files. A state's go through [`set_access`].
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    unix::symlink(target, link)
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// A time that is not given is now.
pub fn set_times(path: &Path, accessed: Option<SystemTime>, modified: Option<SystemTime>) -> io::Result<()> {
    set_times_at(AT_FDCWD, path, [accessed, modified], Links::Follow)
}

pub fn set_times_at(
    at: BorrowedFd,
    path: &Path,
    times: [Option<SystemTime>; 2],
    links: Links,
) -> io::Result<()> {
    let [accessed, modified] = times.map(|time| match time.map(|it| it.duration_since(UNIX_EPOCH)) {
        None => TimeSpec::UTIME_NOW,
        Some(Ok(after)) => after.into(),
        Some(Err(before)) => -TimeSpec::from(before.duration()),
    });
    let follow = match links {
        Links::Follow => UtimensatFlags::FollowSymlink,
        Links::Keep => UtimensatFlags::NoFollowSymlink,
    };
    Ok(utimensat(at, path, &accessed, &modified, follow)?)
}

/// Tells whether `path` still was what had been `seen`. If not, nothing is changed.
pub fn set_access(path: &Path, seen: &Stat, access: Access, links: Links) -> io::Result<bool> {
    set_access_at(AT_FDCWD, path, seen, access, links)
}

/// The look, the owner and the mode all go through one descriptor, so all are of one file.
#[cfg(target_os = "linux")]
pub fn set_access_at(
    at: BorrowedFd,
    path: &Path,
    seen: &Stat,
    access: Access,
    links: Links,
) -> io::Result<bool> {
    use std::os::fd::AsRawFd;

    let open = |how: OFlag| -> io::Result<Option<File>> {
        let file = File::from(nix::fcntl::openat(at, path, how | open_flags(links), Mode::empty())?);
        Ok(stat(&file.metadata()?).is_same(seen).then_some(file))
    };
    let Some(held) = open(OFlag::O_PATH)? else { return Ok(false) };
    if access.names_owner() {
        fchownat(&held, "", access.uid.map(Uid::from), access.gid.map(Gid::from), AtFlags::AT_EMPTY_PATH)?;
    }
    let Some(mode) = access.mode.filter(|_| seen.kind != "link").map(Permissions::from_mode) else {
        return Ok(true);
    };
    // `fchmod` refuses such a descriptor. Without /proc, it takes one that is open for reading.
    match fs::set_permissions(format!("/proc/self/fd/{}", held.as_raw_fd()), mode.clone()) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        Err(_) if !matches!(seen.kind, "file" | "dir") => Err(io::Error::other("/proc is not mounted")),
        Err(_) => {
            open(OFlag::O_NONBLOCK)?.map_or(Ok(false), |file| file.set_permissions(mode).map(|()| true))
        }
        Ok(()) => Ok(true),
    }
}

#[cfg(not(target_os = "linux"))]
pub fn set_access_at(
    at: BorrowedFd,
    path: &Path,
    seen: &Stat,
    access: Access,
    links: Links,
) -> io::Result<bool> {
    use nix::sys::stat::{FchmodatFlags, fchmodat};

    let now = stat_at(at, path, links)?;
    if !now.is_same(seen) {
        return Ok(false);
    }
    // These systems leave the set-id bits when root changes the owner.
    let cleared = access.or(now.into()).mode.filter(|&mode| mode != now.mode && !now.is_dir());
    let follow = match links {
        Links::Follow => FchmodatFlags::FollowSymlink,
        Links::Keep => FchmodatFlags::NoFollowSymlink,
    };
    let set_mode = |mode: Option<u32>| match mode.filter(|_| now.kind != "link") {
        Some(mode) => fchmodat(at, path, mode_bits(mode), follow),
        None => Ok(()),
    };
    if access.names_owner() {
        set_mode(cleared.filter(|_| access.mode.is_none()))?;
        fchownat(at, path, access.uid.map(Uid::from), access.gid.map(Gid::from), at_flags(links))?;
    }
    set_mode(access.mode)?;
    Ok(true)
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
    Ok(nix::errno::Errno::result(status).map(drop)?)
}

/// No rename fails for that here.
pub fn is_held_open(_: &io::Error) -> bool {
    false
}

/// A plain `fsync`. On macOS the standard library's also empties the drive's cache, which is too slow for each
/// of many files.
pub fn write_out(file: &File) -> io::Result<()> {
    Ok(nix::unistd::fsync(file)?)
}

/// Only Linux can do more than sync the file itself.
pub fn sync_file_system(file: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    nix::unistd::syncfs(file)?;
    write_out(file)
}
