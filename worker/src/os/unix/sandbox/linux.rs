//! A sandbox on Linux has three layers, since root gets round each one alone.
//!
//! Landlock forbids writes, even to devices and pipes, but not `chmod`, `chown` or `utimes`. Read-only mounts
//! forbid those, but not writes to a device. Without its capabilities, root can undo neither.

mod mounts;
mod rights;

use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::unistd::{getegid, geteuid};

use super::RUNNING_IMAGE;
use crate::walls::Walls;
use crate::{Means, Refusal, Term};

pub fn means(term: Term) -> Result<Means, String> {
    if term == Term::Network {
        return Ok(Means::new("a network namespace"));
    }
    if !rights::has_landlock() {
        return Err("the kernel has no Landlock, or it is switched off".into());
    }
    let gaps = [
        (rights::covers_signals(), "a job can signal other processes of its user; Linux 6.12 forbids that"),
        (
            rights::covers_signals(),
            "a job with a network can reach abstract sockets; Linux 6.12 forbids that",
        ),
        (
            rights::covers_sockets(),
            "a job can reach Unix sockets that appear after it starts; Linux 7.1 forbids that",
        ),
    ];
    let gaps = gaps.into_iter().filter_map(|(is_closed, gap)| (!is_closed).then_some(gap)).collect();
    Ok(Means { gaps, ..Means::new("Landlock and a read-only mount namespace") })
}

/// Enters namespaces, and runs the program again there without `variable`.
pub fn enter(walls: &Walls, pool: &Path, variable: &str) -> Result<(), Refusal> {
    let Some(term) = walls.first_term() else { return Ok(()) };
    let failed =
        |doing: &'static str| move |error: io::Error| term.refused(format!("cannot {doing}: {error}"));
    let image = image().map_err(failed("find this program's file"))?;
    // A new network namespace would list none.
    let sockets = walls.write.as_ref().map(|rules| mounts::sockets_to_hide(rules, pool)).unwrap_or_default();
    let mut namespaces = CloneFlags::empty();
    namespaces.set(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC, walls.write.is_some());
    namespaces.set(CloneFlags::CLONE_NEWNET, walls.offline);
    leave(namespaces).map_err(failed("make namespaces"))?;
    if walls.offline {
        raise_loopback()
            .map_err(|error| Term::Network.refused(format!("cannot raise the loopback: {error}")))?;
    }
    if let Some(rules) = &walls.write {
        mounts::arrange(rules, &sockets).map_err(failed("make the mounts read-only"))?;
    }
    super::seal_descriptors();
    let error = super::image_command(&image).args(env::args_os().skip(1)).env_remove(variable).exec();
    Err(failed("run this program again")(error))
}

/// Gives up for good what could get round the walls. It binds this thread and those that it starts.
pub fn seal(walls: &Walls) -> Result<(), Refusal> {
    let Some(term) = walls.first_term() else { return Ok(()) };
    if let Some(rules) = &walls.write {
        rights::restrict_writing(rules).map_err(|error| term.refused(format!("Landlock: {error}")))?;
    }
    rights::drop_privileges().map_err(|error| term.refused(format!("cannot drop privileges: {error}")))
}

/// A path to this very build. One that has no name left is of no use to anyone else, and may stay in reach.
fn image() -> io::Result<PathBuf> {
    let (running, path) = (fs::metadata(RUNNING_IMAGE)?, fs::read_link(RUNNING_IMAGE)?);
    match fs::metadata(&path) {
        Ok(found) if (found.dev(), found.ino()) == (running.dev(), running.ino()) => Ok(path),
        _ if running.nlink() == 0 => Ok(RUNNING_IMAGE.into()),
        _ => Err(io::Error::other(format!("{} has been replaced; start it again", path.display()))),
    }
}

/// Whoever may not make namespaces may still do so inside a user namespace, in which they stay who they are.
fn leave(namespaces: CloneFlags) -> io::Result<()> {
    let (user, group) = (geteuid(), getegid());
    if unshare(namespaces).is_ok() {
        return Ok(());
    }
    unshare(namespaces | CloneFlags::CLONE_NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

/// The namespace's own, so that the job's processes can talk to each other.
fn raise_loopback() -> nix::Result<()> {
    let socket = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
    // SAFETY: zeros are a valid request, and the call reads one.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        Errno::result(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request)).map(drop)
    }
}
