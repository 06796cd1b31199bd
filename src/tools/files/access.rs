//! A file's mode and owner: as they are, and as they are wanted.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use lang::error::{Context, Result};

use super::os;

/// What to do about a path that is a symlink.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Links {
    Follow,
    /// Act on the link itself.
    Keep,
}

impl Links {
    pub fn followed_if(follow: bool) -> Self {
        if follow { Self::Follow } else { Self::Keep }
    }

    pub fn metadata(self, path: &Path) -> io::Result<Metadata> {
        match self {
            Self::Follow => fs::metadata(path),
            Self::Keep => fs::symlink_metadata(path),
        }
    }
}

/// The parts of a file's status that the standard library has only for Unix. Windows makes them up.
#[derive(Clone, Copy, Debug)]
pub struct Stat {
    /// The permission bits, without the file's type.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub inode: u64,
    /// In seconds since 1970.
    pub ctime: f64,
    /// `file`, `dir`, `link`, `char`, `block`, `pipe` or `socket`.
    pub kind: &'static str,
}

impl Stat {
    pub fn of(metadata: &Metadata) -> Self {
        os::stat(metadata)
    }
}

/// What is not given stays as it is. Windows has none of the three, and ignores them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
}

impl Access {
    pub fn with_mode(mode: u32) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }

    pub fn of(metadata: &Metadata) -> Self {
        let Stat { mode, uid, gid, .. } = Stat::of(metadata);
        Self { mode: Some(mode), uid: Some(uid), gid: Some(gid) }
    }

    /// Takes what is not given from `other`.
    pub fn or(self, other: Self) -> Self {
        Self { mode: self.mode.or(other.mode), uid: self.uid.or(other.uid), gid: self.gid.or(other.gid) }
    }

    /// Without the owner, unless we are root and so may give files away.
    pub fn within_our_power(self) -> Self {
        if crate::os::accounts::current_uid() == 0 {
            self
        } else {
            Self { mode: self.mode, ..Self::default() }
        }
    }

    pub fn names_owner(self) -> bool {
        self.uid.is_some() || self.gid.is_some()
    }

    /// Sets the owner and then the mode, since a change of owner clears the set-id bits.
    pub fn apply(self, path: &Path, links: Links) -> Result<()> {
        if self.names_owner() {
            os::set_owner(path, self, links)
                .with_context(|| format!("cannot change the owner of {}", path.display()))?;
        }
        let Some(mode) = self.mode else { return Ok(()) };
        os::set_mode(path, mode, links)
            .with_context(|| format!("cannot change the mode of {}", path.display()))
    }
}
