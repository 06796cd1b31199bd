//! What the cache remembers of an archive and a folder, from one run to the next.

use std::fs;
use std::path::{Path, PathBuf};

use lang::digest;

use crate::function::prelude::*;
use crate::tools::files::{self, Access};
use crate::tree::fileserver::{Checksum, Location};

fn path_of(cx: &Cx, kind: &str, archive: &str, top: &Path) -> Result<PathBuf> {
    let key = digest::hex("sha256", format!("{archive}\0{}", top.display()).as_bytes())?;
    Ok(cx.opts().cachedir.join(kind).join(key))
}

fn write(cx: &Cx, path: &Path, text: &str) -> Result<()> {
    files::create_dirs(cx, path.parent().unwrap_or(path), Access::default())?;
    files::replace(cx, path, text.as_bytes())
}

/// The digest that an archive had when it was last unpacked into a folder.
pub struct LastDigest(PathBuf);

impl LastDigest {
    pub fn of(cx: &Cx, location: &Location, top: &Path) -> Result<Self> {
        path_of(cx, "archive_hash", &location.to_string(), top).map(Self)
    }

    pub fn read(&self) -> Option<Checksum> {
        Checksum::parse(&fs::read_to_string(&self.0).ok()?).ok()
    }

    pub fn write(&self, cx: &Cx, checksum: &Checksum) -> Result<()> {
        write(cx, &self.0, &checksum.to_string())
    }
}

/// Stands from the first rename into the folder until the last owner is set. A run that finds it unpacks
/// again, however whole the folder looks.
pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn of(cx: &Cx, archive: &str, top: &Path) -> Result<Self> {
        path_of(cx, "archive_unfinished", archive, top).map(Self)
    }

    pub fn is_noted(&self) -> bool {
        self.0.exists()
    }

    /// A cache that can't be written does not stop a run.
    pub fn note(&self, cx: &Cx) {
        if let Err(error) = write(cx, &self.0, "") {
            tracing::warn!("if this unpacking is interrupted, the next run will not know: {error}");
        }
    }

    pub fn clear(&self) -> Result<()> {
        if self.is_noted() { files::discard(&self.0).map(drop) } else { Ok(()) }
    }
}
