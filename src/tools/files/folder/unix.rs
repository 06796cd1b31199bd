//! An open folder. Each call names one entry of it, and none follows a symlink.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, readlinkat, renameat};
use nix::sys::stat::{Mode, fstat, mkdirat};
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use super::{Access, Links, Stat, os};

/// Linux can hold a folder that we may enter but not list.
#[cfg(target_os = "linux")]
const HOLD: OFlag = OFlag::O_PATH;
#[cfg(not(target_os = "linux"))]
const HOLD: OFlag = OFlag::O_RDONLY;

pub struct Folder(OwnedFd);

impl Folder {
    pub fn at(path: &Path, links: Links) -> io::Result<Self> {
        Self::hold(AT_FDCWD, path.as_os_str(), links)
    }

    /// A symlink is not a folder, wherever it leads.
    pub fn open(&self, name: &OsStr) -> io::Result<Self> {
        Self::hold(&self.0, name, Links::Keep)
    }

    pub fn parent(&self) -> io::Result<Self> {
        self.open("..".as_ref())
    }

    fn hold(at: impl AsFd, name: &OsStr, links: Links) -> io::Result<Self> {
        match openat(at, name, HOLD | OFlag::O_DIRECTORY | os::open_flags(links), Mode::empty()) {
            Err(Errno::ELOOP) => Err(Errno::ENOTDIR.into()),
            held => Ok(Self(held?)),
        }
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let mut names = Vec::new();
        for entry in Dir::openat(&self.0, ".", flags, Mode::empty())? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).to_owned()),
            }
        }
        Ok(names)
    }

    pub fn own_stat(&self) -> io::Result<Stat> {
        Ok(os::raw_stat(&fstat(&self.0)?))
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        os::stat_at(self.0.as_fd(), name.as_ref(), Links::Keep)
    }

    pub fn create_dir(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        Ok(mkdirat(&self.0, name, os::mode_bits(mode))?)
    }

    pub fn create_file(&self, name: &OsStr, mode: u32) -> io::Result<File> {
        let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        Ok(openat(&self.0, name, flags, os::mode_bits(mode))?.into())
    }

    /// Never waits for the other end of a pipe, which may have taken a file's place.
    pub fn open_file(&self, name: &OsStr, writable: bool) -> io::Result<File> {
        let mode = if writable { OFlag::O_RDWR } else { OFlag::O_RDONLY };
        loop {
            let flags = mode | OFlag::O_NONBLOCK | os::open_flags(Links::Keep);
            match openat(&self.0, name, flags, Mode::empty()).map_err(io::Error::from) {
                // A file server has a lease on it, which the kernel now recalls.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                opened => return opened.map(File::from),
            }
        }
    }

    pub fn symlink(&self, target: &Path, name: &OsStr) -> io::Result<()> {
        Ok(symlinkat(target, &self.0, name)?)
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
        Ok(readlinkat(&self.0, name)?.into())
    }

    pub fn hard_link(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        Ok(linkat(&self.0, name, &to.0, new_name, AtFlags::empty())?)
    }

    pub fn rename(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        Ok(renameat(&self.0, name, &to.0, new_name)?)
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, UnlinkatFlags::NoRemoveDir)?)
    }

    pub fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, UnlinkatFlags::RemoveDir)?)
    }

    pub fn set_times(&self, name: &OsStr, times: [SystemTime; 2]) -> io::Result<()> {
        os::set_times_at(self.0.as_fd(), name.as_ref(), times.map(Some), Links::Keep)
    }

    /// Tells whether the entry still was what had been `seen`. If not, nothing is changed.
    pub fn set_access(&self, name: &OsStr, seen: &Stat, access: Access) -> io::Result<bool> {
        os::set_access_at(self.0.as_fd(), name.as_ref(), seen, access, Links::Keep)
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
