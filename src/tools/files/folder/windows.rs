//! A folder, known by its path. Each call names one entry of it, and a link is never entered.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Access, Links, Stat, os};

pub struct Folder(PathBuf);

impl Folder {
    pub fn at(path: &Path, links: Links) -> io::Result<Self> {
        match links.metadata(path)?.is_dir() {
            true => Ok(Self(path.to_owned())),
            false => Err(ErrorKind::NotADirectory.into()),
        }
    }

    /// A symlink or a junction is not a folder, wherever it leads.
    pub fn open(&self, name: &OsStr) -> io::Result<Self> {
        Self::at(&self.0.join(name), Links::Keep)
    }

    pub fn parent(&self) -> io::Result<Self> {
        Self::at(self.0.parent().unwrap_or(&self.0), Links::Keep)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.clone()))
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        fs::read_dir(&self.0)?.map(|entry| entry.map(|it| it.file_name())).collect()
    }

    pub fn own_stat(&self) -> io::Result<Stat> {
        fs::metadata(&self.0).map(|it| Stat::of(&it))
    }

    pub fn stat(&self, name: &OsStr) -> io::Result<Stat> {
        if name == "." {
            return self.own_stat();
        }
        fs::symlink_metadata(self.0.join(name)).map(|it| Stat::of(&it))
    }

    pub fn create_dir(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        os::create_dir(&self.0.join(name), mode)
    }

    pub fn create_file(&self, name: &OsStr, mode: u32) -> io::Result<File> {
        os::create_file(&self.0.join(name), mode)
    }

    pub fn open_file(&self, name: &OsStr, writable: bool) -> io::Result<File> {
        File::options().read(true).write(writable).open(self.0.join(name))
    }

    pub fn symlink(&self, target: &Path, name: &OsStr) -> io::Result<()> {
        os::symlink(target, &self.0.join(name))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<PathBuf> {
        fs::read_link(self.0.join(name))
    }

    pub fn hard_link(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        fs::hard_link(self.0.join(name), to.0.join(new_name))
    }

    /// Waits a little for a virus scanner, which opens whatever is new.
    pub fn rename(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        let rename = || fs::rename(self.0.join(name), to.0.join(new_name));
        for step in 0..10 {
            match rename() {
                Err(error) if os::is_held_open(&error) => {
                    std::thread::sleep(Duration::from_millis(2 << step))
                }
                result => return result,
            }
        }
        rename()
    }

    pub fn remove_file(&self, name: &OsStr) -> io::Result<()> {
        os::remove_file(&self.0.join(name))
    }

    pub fn remove_dir(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_dir(self.0.join(name))
    }

    pub fn set_times(&self, name: &OsStr, [accessed, modified]: [SystemTime; 2]) -> io::Result<()> {
        os::set_times(&self.0.join(name), Some(accessed), Some(modified))
    }

    pub fn set_access(&self, name: &OsStr, seen: &Stat, access: Access) -> io::Result<bool> {
        os::set_access(&self.0.join(name), seen, access, Links::Keep)
    }
}
