//! Paths as states spell them.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use lang::bail;
use lang::error::Result;
use lang::path::normalize;
use lang::value::Value;

use super::MAX_LINKS;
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

/// Without symlinks, even those that lead to nothing yet: Python's `realpath`.
pub fn real_path(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    'links: for _ in 0..MAX_LINKS {
        let known = |above: &Path| Some((above.canonicalize().ok()?, path.strip_prefix(above).ok()?));
        let Some((mut real, rest)) = path.ancestors().find_map(known) else { break };
        let mut rest = rest.components();
        while let Some(part) = rest.next() {
            if part == Component::ParentDir {
                real.pop();
            } else if let Ok(target) = real.join(part).read_link() {
                path = real.join(target).components().chain(rest).collect();
                continue 'links;
            } else {
                real.push(part);
            }
        }
        return normalize(&real);
    }
    normalize(&path)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_file_has_one_real_path_before_its_folder_is_made() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for (target, link) in [("new/deep", "folder"), ("folder/file", "link"), ("loop", "loop")] {
            symlink(target, top.join(link)).unwrap();
        }
        for name in ["new/deep/file", "folder/file", "link", "folder/../deep/./file", "none/../link"] {
            assert_eq!(real_path(&top.join(name)), top.join("new/deep/file"), "{name}");
        }
        assert_eq!(real_path(&top.join("loop")), top.join("loop"));
    }
}
