//! Tells whose a process is, even after it has started a session and lost its parent.
//!
//! Linux hands each resource limit down through `fork`, `setsid` and `exec`, shows it to all in /proc, and has
//! not enforced the one on file locks since 2.4. So its soft value can carry a [`Mark`]. An environment variable
//! is often cleared, and a subreaper could not tell a job's orphans from those of an earlier job's service.

use super::LINUX;
use crate::wire::Mark;

/// Marks a process, or with zero this one, and so all that it starts from now on.
#[cfg(target_os = "linux")]
pub fn set(pid: u32, mark: Mark) {
    // Under a lower hard limit this fails, and processes are known only by their session and their parents.
    let limit = libc::rlimit { rlim_cur: mark.0 as _, rlim_max: libc::RLIM_INFINITY };
    if LINUX {
        // SAFETY: the call reads one record, and is given one.
        unsafe { libc::prlimit(pid as i32, libc::RLIMIT_LOCKS, &limit, std::ptr::null_mut()) };
    }
}

#[cfg(not(target_os = "linux"))]
pub fn set(_pid: u32, _mark: Mark) {}

pub fn of(pid: u32) -> Option<Mark> {
    let limits = std::fs::read_to_string(LINUX.then(|| format!("/proc/{pid}/limits"))?).ok()?;
    limits.split_once("Max file locks")?.1.split_ascii_whitespace().next()?.parse().ok().map(Mark)
}
