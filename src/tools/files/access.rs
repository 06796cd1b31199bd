//! A file's mode and owner: as they are, and as they are wanted.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use lang::bail;
use lang::error::{Context, Result};

use super::{Reach, link_end, os, record};
use crate::function::Cx;
use crate::os::accounts;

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
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    /// Of the last access, and of the last change.
    pub times: [SystemTime; 2],
    /// In seconds since 1970.
    pub ctime: f64,
    /// `file`, `dir`, `link`, `char`, `block`, `pipe` or `socket`.
    pub kind: &'static str,
}

impl Stat {
    pub fn of(metadata: &Metadata) -> Self {
        os::stat(metadata)
    }

    pub fn is_dir(&self) -> bool {
        self.kind == "dir"
    }

    /// Whether both are of one file. Windows can only tell that they are of one kind.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.device, self.inode, self.kind) == (other.device, other.inode, other.kind)
    }
}

/// What is not given stays as it is. Windows has none of the three, and ignores them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
}

impl From<Stat> for Access {
    fn from(Stat { mode, uid, gid, .. }: Stat) -> Self {
        Self { mode: Some(mode), uid: Some(uid), gid: Some(gid) }
    }
}

impl Access {
    pub fn with_mode(mode: u32) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }

    pub fn of(metadata: &Metadata) -> Self {
        Stat::of(metadata).into()
    }

    /// Whose a file is if it is not given away.
    pub fn ours() -> Self {
        Self { mode: None, uid: Some(accounts::current_uid()), gid: Some(accounts::current_gid()) }
    }

    /// Takes what is not given from `other`. Set-id bits do not pass to another owner or group: they would
    /// let a program that one user wrote act as another.
    pub fn or(self, other: Self) -> Self {
        let differs = |new: Option<u32>, old: Option<u32>| new.zip(old).is_some_and(|(new, old)| new != old);
        let inherited = match differs(self.uid, other.uid) || differs(self.gid, other.gid) {
            true => other.mode.map(without_set_id),
            false => other.mode,
        };
        Self { mode: self.mode.or(inherited), uid: self.uid.or(other.uid), gid: self.gid.or(other.gid) }
    }

    /// For a file that is ours, whoever it was meant for.
    pub fn without_owner(self) -> Self {
        Self { mode: Self::ours().or(self).mode, ..Self::default() }
    }

    /// Without the owner, unless we are root and so may give files away.
    pub fn within_our_power(self) -> Self {
        if accounts::current_uid() == 0 { self } else { self.without_owner() }
    }

    /// Takes what is not given from `original`, as far as we may.
    pub fn for_copy_of(self, original: &Stat) -> Self {
        let meant = self.or((*original).into());
        let possible = meant.within_our_power();
        let mode = match original.is_dir() {
            // A folder's set-id bits give nobody any rights.
            true => Some(original.mode),
            false => possible.mode,
        };
        Self { mode: self.mode.or(mode), uid: self.uid.or(possible.uid), gid: self.gid.or(possible.gid) }
    }

    pub fn names_owner(self) -> bool {
        self.uid.is_some() || self.gid.is_some()
    }

    /// Sets the owner, which clears a file's set-id bits, and then the mode.
    pub fn apply(self, cx: &Cx, path: &Path, links: Links) -> Result<()> {
        self.record_and_apply(cx, path, links, |_| true)
    }

    /// As [`Self::apply`], and fails if something of another [`Stat::kind`] has taken the place.
    pub fn apply_to(self, cx: &Cx, kind: &str, path: &Path, links: Links) -> Result<()> {
        self.record_and_apply(cx, path, links, |seen| seen.kind == kind)
    }

    fn record_and_apply(
        self,
        cx: &Cx,
        path: &Path,
        links: Links,
        is_meant: impl Fn(&Stat) -> bool,
    ) -> Result<()> {
        let changed = if links == Links::Follow { link_end(path) } else { path.to_owned() };
        record::around(cx, &[changed], Reach::Attributes, || self.apply_if(path, links, is_meant))
    }

    pub(super) fn apply_if(self, path: &Path, links: Links, is_meant: impl Fn(&Stat) -> bool) -> Result<()> {
        const MAX_TRIES: usize = 100;
        if self == Self::default() {
            return Ok(());
        }
        let failed = || self.cannot_change(path);
        // An editor may save the file between the look and the change.
        for _ in 0..MAX_TRIES {
            let seen = Stat::of(&links.metadata(path).with_context(failed)?);
            if !is_meant(&seen) {
                break;
            }
            if os::set_access(path, &seen, self, links).with_context(failed)? {
                return Ok(());
            }
        }
        bail!("{}: something else has taken its place", failed())
    }

    pub(super) fn cannot_change(self, path: &Path) -> String {
        format!(
            "cannot change the {} of {}",
            if self.names_owner() { "owner" } else { "mode" },
            path.display()
        )
    }
}

/// What Linux leaves of a file's mode on `chown`. Without group execution, the set-gid bit means no rights.
fn without_set_id(mode: u32) -> u32 {
    mode & if mode & 0o010 == 0 { !0o4000 } else { !0o6000 }
}
