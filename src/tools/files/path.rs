//! Paths as states spell them.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::Result;
use lang::path::normalize;
use lang::value::Value;

use super::link_end;
use crate::function::FromValue;
use crate::os::accounts;

/// An argument that names a file. A leading `~` or `~user` stands for a home folder.
#[derive(Clone, Debug)]
pub struct FilePath(PathBuf);

impl FilePath {
    /// A worker's current folder means nothing to a tree, so states refuse a path that depends on it.
    pub fn absolute(&self) -> Result<&Path> {
        if !self.is_absolute() {
            bail!("'{self}' is not an absolute path");
        }
        Ok(self)
    }
}

impl FromValue for FilePath {
    fn from_value(value: Value) -> Result<Self> {
        let text = String::from_value(value)?;
        let expanded = text.strip_prefix('~').and_then(|rest| {
            let (user, below) = rest.split_at(rest.find(std::path::is_separator).unwrap_or(rest.len()));
            let home =
                if user.is_empty() { std::env::home_dir()? } else { accounts::user_by_name(user)?.home };
            Some(if below.is_empty() {
                home
            } else {
                home.join(below.trim_start_matches(std::path::is_separator))
            })
        });
        Ok(Self(expanded.unwrap_or_else(|| text.into())))
    }
}

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Display for FilePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(out)
    }
}

/// Without symlinks, as far as it exists: Python's `realpath`.
pub fn real_path(path: &Path) -> PathBuf {
    let end = link_end(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
    let real = end
        .ancestors()
        .find_map(|known| Some(known.canonicalize().ok()?.join(end.strip_prefix(known).ok()?)));
    normalize(&real.unwrap_or(end))
}
