//! Privacy by the access list that a folder inherits, which by default lies in the user's own profile.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

pub fn options() -> OpenOptions {
    OpenOptions::new()
}

/// Makes a folder and those above it.
pub fn folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// The folder's access list decides who can leave a file in it.
pub fn is_foreign(_: &Path) -> bool {
    false
}

/// Makes a folder that must not exist yet.
pub fn new_folder(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)
}

/// NTFS logs changes to folders by itself, and has no call for this.
pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Marks a file for as long as it is open. A lock bars readers, so it is on a byte that no file reaches.
pub fn mark_in_use(file: &File) -> io::Result<()> {
    lock_far_byte(file, LOCKFILE_EXCLUSIVE_LOCK)
}

/// The test's own lock lasts until the file is closed.
pub fn is_in_use(file: &File) -> bool {
    lock_far_byte(file, LOCKFILE_FAIL_IMMEDIATELY).is_err()
}

#[allow(unsafe_code)]
fn lock_far_byte(file: &File, flags: u32) -> io::Result<()> {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    // SAFETY: the handle is open and not overlapped, so the call is done with `place` when it returns.
    if unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) } == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}
