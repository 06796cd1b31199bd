//! Makes all of a new mount namespace read-only, but for what the rules allow.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use nix::NixPath;
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};

use super::rights;
use crate::walls::Rules;

const NONE: Option<&str> = None;

pub fn arrange(rules: &Rules, sockets: &BTreeSet<PathBuf>) -> io::Result<()> {
    let root = Path::new("/");
    // Nothing below may reach the machine's own mounts, and what it mounts later would arrive writable.
    mount(NONE, root, NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    let mut places: BTreeMap<&Path, bool> = rules.iter().collect();
    // A mount point can't be renamed, but a folder above it could, to make room for a writable namesake.
    for (exception, _) in rules.iter().filter(|(_, allows)| !allows) {
        places.extend(exception.ancestors().filter(|above| rules.allows(above)).map(|above| (above, true)));
    }
    places.remove(root);
    // Copies that are taken now keep their own flags, so that what was read-only stays so.
    let copies: Vec<OwnedFd> = places.keys().map(|path| copy(path)).collect::<io::Result<_>>()?;
    if !rules.allows(root) {
        make_read_only(root)?;
    }
    for ((path, allows), copy) in places.into_iter().zip(copies) {
        attach(&copy, path)?;
        if !allows {
            make_read_only(path)?;
        }
    }
    for socket in sockets {
        let hidden = mount(Some("/dev/null"), socket, NONE, MsFlags::MS_BIND, NONE);
        // One that is gone, or out of this user's reach, needs no hiding.
        hidden.or_else(|error| if socket.exists() { Err(error) } else { Ok(()) })?;
    }
    // The present folder may lie under one of the new mounts.
    let _ = env::current_dir().and_then(env::set_current_dir);
    Ok(())
}

/// The Unix sockets outside the sandbox that Landlock would let a job connect to, such as that of systemd.
pub fn sockets_to_hide(rules: &Rules, pool: &Path) -> BTreeSet<PathBuf> {
    let listed = fs::read("/proc/net/unix").unwrap_or_default();
    let bound = |line: &str| line.find(" /").map(|start| PathBuf::from(&line[start + 1..]));
    let mut found: BTreeSet<_> = String::from_utf8_lossy(&listed).lines().filter_map(bound).collect();
    let is_covered = rights::covers_sockets();
    if !is_covered {
        // That list lacks what a container is given from outside.
        search(Path::new("/run"), 2, &mut found);
    }
    // Landlock's own rules have no exceptions.
    let is_granted = |path: &PathBuf| rules.iter().any(|(above, allows)| allows && path.starts_with(above));
    let pool = pool.canonicalize().unwrap_or_default();
    let real = found.into_iter().filter_map(|path| path.canonicalize().ok());
    real.filter(|path| !rules.allows(path) && *path != pool && (!is_covered || is_granted(path)))
        .filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket()))
        .collect()
}

fn search(folder: &Path, depth: u32, sockets: &mut BTreeSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_socket() => _ = sockets.insert(entry.path()),
            Ok(kind) if kind.is_dir() && depth > 1 => search(&entry.path(), depth - 1, sockets),
            _ => {}
        }
    }
}

/// Makes a system call that takes a path, and names that in its error.
fn at(path: &Path, call: impl FnOnce(*const libc::c_char) -> libc::c_long) -> io::Result<libc::c_long> {
    let result = path.with_nix_path(|name| Errno::result(call(name.as_ptr())))?;
    result.map_err(|error| io::Error::other(format!("{}: {}", path.display(), io::Error::from(error))))
}

/// The mounts at and below a path, detached.
fn copy(path: &Path) -> io::Result<OwnedFd> {
    if path.canonicalize().is_ok_and(|real| real != path) {
        return Err(io::Error::other(format!("{} has become a link", path.display())));
    }
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE as u32;
    // SAFETY: the name outlives the call.
    let tree = at(path, |name| unsafe { libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, name, flags) })?;
    // SAFETY: nobody else has the descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(tree as i32) })
}

fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    let (tree, flags) = (tree.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH);
    // SAFETY: both names outlive the call.
    at(path, |name| unsafe {
        libc::syscall(libc::SYS_move_mount, tree, c"".as_ptr(), libc::AT_FDCWD, name, flags)
    })
    .map(drop)
}

fn make_read_only(path: &Path) -> io::Result<()> {
    let change =
        libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (change, size) = (&raw const change, size_of_val(&change));
    // SAFETY: the name and the record outlive the call, and the record has the size given.
    at(path, |name| unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, name, libc::AT_RECURSIVE, change, size)
    })
    .map(drop)
}
