//! Extended attributes, special files and the lock of the account files, on Unix.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use nix::fcntl::{FcntlArg, fcntl};
use xattr::FileExt;

use crate::job::undo::{Kind, Name};
use crate::tools::files::folder::Folder;

/// The system gives these to each file by itself, and lets nobody take them away.
const SYSTEMS_OWN: [&str; 3] = ["security.evm", "security.ima", "com.apple.provenance"];
const LABEL: &str = "security.selinux";

fn names(file: &File) -> io::Result<Vec<std::ffi::OsString>> {
    match file.list_xattr() {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Vec::new()),
        names => Ok(names?.filter(|name| !SYSTEMS_OWN.iter().any(|it| name == it)).collect()),
    }
}

pub fn xattrs(file: &File) -> io::Result<Vec<(Name, String)>> {
    let mut all = Vec::new();
    for name in names(file)? {
        all.extend(file.get_xattr(&name)?.map(|value| (Name::of(&name), STANDARD.encode(value))));
    }
    all.sort();
    Ok(all)
}

/// Gives a file these and no others.
pub fn set_xattrs(file: &File, wanted: &[(Name, String)]) -> io::Result<()> {
    let present = xattrs(file)?;
    for (name, _) in &present {
        if name.path() != LABEL && !wanted.iter().any(|(it, _)| it == name) {
            file.remove_xattr(name.path())?;
        }
    }
    for (name, value) in wanted.iter().filter(|it| !present.contains(it)) {
        file.set_xattr(name.path(), &STANDARD.decode(value).map_err(io::Error::other)?)?;
    }
    Ok(())
}

/// Makes a pipe, a socket or a device that nobody may open yet.
#[cfg(target_os = "linux")]
pub fn make_node(folder: &Folder, name: &OsStr, kind: &Kind) -> io::Result<()> {
    use nix::sys::stat::{Mode, SFlag, makedev, mknodat};

    let (kind, [major, minor]) = match *kind {
        Kind::Char(numbers) => (SFlag::S_IFCHR, numbers),
        Kind::Block(numbers) => (SFlag::S_IFBLK, numbers),
        Kind::Socket => (SFlag::S_IFSOCK, [0, 0]),
        _ => (SFlag::S_IFIFO, [0, 0]),
    };
    Ok(mknodat(folder, name, kind, Mode::empty(), makedev(major.into(), minor.into()))?)
}

#[cfg(not(target_os = "linux"))]
pub fn make_node(_: &Folder, _: &OsStr, _: &Kind) -> io::Result<()> {
    Err(io::Error::other("pipes, sockets and devices are put back only on Linux"))
}

/// Waits for the lock that `lckpwdf` takes, and so `passwd` and `useradd`. It lasts while the file is open.
pub fn lock_accounts() -> io::Result<File> {
    let file = crate::os::private::overwrite("/etc/.pwd.lock".as_ref())?;
    let whole = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: 0,
        l_pid: 0,
    };
    fcntl(&file, FcntlArg::F_SETLKW(&whole))?;
    Ok(file)
}
