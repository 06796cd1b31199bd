//! The machine through the C library.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{SysconfVar, sysconf};

use super::Space;

// The counts are 32 bits wide on some systems.
#[allow(clippy::unnecessary_cast)]
pub fn space(path: &Path) -> io::Result<Space> {
    let found = nix::sys::statvfs::statvfs(path)?;
    let bytes = |blocks| (blocks as u64).saturating_mul(found.fragment_size() as u64);
    Ok(Space {
        total: bytes(found.blocks()),
        free: bytes(found.blocks_free()),
        available: bytes(found.blocks_available()),
    })
}

/// The number of the file system that holds a path.
pub fn device_of(path: &Path) -> io::Result<u64> {
    Ok(path.metadata()?.dev())
}

/// Over 1, 5 and 15 minutes.
#[allow(unsafe_code)]
pub fn load_average() -> io::Result<[f64; 3]> {
    let mut loads = [0.0; 3];
    // SAFETY: the call writes at most three numbers, and is given room for three.
    match unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) } {
        3 => Ok(loads),
        _ => Err(io::Error::last_os_error()),
    }
}

/// How many of the kernel's units of processor time make a second.
pub fn clock_ticks() -> u64 {
    sysconf(SysconfVar::CLK_TCK).ok().flatten().map_or(100, |ticks| ticks as u64)
}

pub fn page_size() -> u64 {
    sysconf(SysconfVar::PAGE_SIZE).ok().flatten().map_or(4096, |size| size as u64)
}

/// Signals one process, never a group. False if there is no such process.
#[allow(unsafe_code)]
pub fn send_signal(pid: u32, signal: i32) -> io::Result<bool> {
    let Ok(pid @ 1..) = libc::pid_t::try_from(pid) else { return Ok(false) };
    // SAFETY: the call takes no pointer. nix's own form knows no real-time signals.
    match Errno::result(unsafe { libc::kill(pid, signal) }) {
        Ok(_) => Ok(true),
        Err(Errno::ESRCH) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
