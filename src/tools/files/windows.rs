//! Files on Windows, which have a security descriptor in place of a mode and a numbered owner.
#![allow(unsafe_code)]

use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use tempfile::NamedTempFile;
use windows_sys::Win32::Security::{GetFileSecurityW, SetFileSecurityW};

use super::{Access, Links, Stat};
use crate::os::accounts;

/// Whether a file can't be replaced while another process has it open.
pub const READERS_BLOCK_RENAMES: bool = true;

const FILE_SHARE_DELETE: u32 = 4;
const FILE_WRITE_ATTRIBUTES: u32 = 0x100;
/// Lets a folder be opened.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const OWNER_AND_GROUP: u32 = 1 | 2;
const DACL: u32 = 4;

pub fn stat(metadata: &Metadata) -> Stat {
    let write = if metadata.permissions().readonly() { 0 } else { 0o222 };
    let created = metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let kind = match metadata.file_type() {
        kind if kind.is_symlink() => "link",
        kind if kind.is_dir() => "dir",
        _ => "file",
    };
    Stat {
        mode: write | if metadata.is_dir() { 0o555 } else { 0o444 },
        uid: accounts::current_uid(),
        gid: accounts::current_gid(),
        device: 0,
        inode: 0,
        size: metadata.len(),
        times: [metadata.accessed(), metadata.modified()].map(|time| time.unwrap_or(UNIX_EPOCH)),
        ctime: created.unwrap_or_default().as_secs_f64(),
        kind,
    }
}

/// Nobody else can read it while it is open, but it can be renamed.
pub fn create_file(path: &Path, _mode: u32) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).share_mode(FILE_SHARE_DELETE).open(path)
}

pub fn create_dir(path: &Path, _mode: u32) -> io::Result<()> {
    fs::create_dir(path)
}

pub fn set_mode(_: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn symlink(target: &Path, link: &Path) -> io::Result<()> {
    if link.with_file_name(target).is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    if fs::symlink_metadata(path)?.file_type().is_symlink_dir() {
        fs::remove_dir(path)
    } else {
        fs::remove_file(path)
    }
}

/// A time that is not given is now.
pub fn set_times(path: &Path, accessed: Option<SystemTime>, modified: Option<SystemTime>) -> io::Result<()> {
    let [accessed, modified] = [accessed, modified].map(|time| time.unwrap_or_else(SystemTime::now));
    let file = File::options()
        .access_mode(FILE_WRITE_ATTRIBUTES)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(path)?;
    file.set_times(fs::FileTimes::new().set_accessed(accessed).set_modified(modified))
}

pub fn set_access(_: &Path, _: &Stat, _: Access, _: Links) -> io::Result<bool> {
    Ok(true)
}

pub fn set_open(_: &File, _: Access) -> io::Result<()> {
    Ok(())
}

/// Gives the draft the ACL of the file `old`, and its owner too if we may give files away.
pub fn take_over(draft: &NamedTempFile, old: &Path, _: Access) -> io::Result<()> {
    let wide = |path: &Path| path.as_os_str().encode_wide().chain([0]).collect::<Vec<u16>>();
    let (draft, old) = (wide(draft.path()), wide(old));
    // An ACL has at most 64 KiB. Words, since the descriptor must be aligned.
    let mut buffer = vec![0_u64; 9 << 10];
    let (size, mut needed) = (size_of_val(&*buffer) as u32, 0);
    let descriptor = buffer.as_mut_ptr().cast();
    // SAFETY: the names end in a zero, the buffer has `size` bytes, and it is read only once it is filled.
    let done = unsafe {
        GetFileSecurityW(old.as_ptr(), (OWNER_AND_GROUP | DACL) as _, descriptor, size, &mut needed) != 0
            && (SetFileSecurityW(draft.as_ptr(), (OWNER_AND_GROUP | DACL) as _, descriptor) != 0
                || SetFileSecurityW(draft.as_ptr(), DACL as _, descriptor) != 0)
    };
    if done { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Whether a rename may have failed only because another process has its target open.
pub fn is_held_open(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION))
}

pub fn write_out(file: &File) -> io::Result<()> {
    file.sync_data()
}

/// Only Linux can do more than sync the file itself.
pub fn sync_file_system(file: &File) -> io::Result<()> {
    write_out(file)
}
