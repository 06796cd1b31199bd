//! Whole folders: listed, copied and moved without following the symlinks in them.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::{Context, Result};

use super::{
    Access, Draft, Links, create_dirs, lock, lock_all, real_path, remove, replace_link, set_times,
    unless_missing,
};
use crate::function::Cx;

/// Something below a folder. The metadata of a symlink is its own.
pub struct Found {
    pub path: PathBuf,
    pub metadata: Metadata,
}

/// Everything up to `max_depth` levels below `top`, sorted, with each folder before what is in it.
pub fn walk(top: &Path, max_depth: Option<usize>) -> Result<Vec<Found>> {
    let (mut found, mut folders) = (Vec::new(), vec![(top.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop() {
        if max_depth.is_some_and(|most| depth >= most) {
            continue;
        }
        for item in list(&folder).with_context(|| format!("cannot list {}", folder.display()))? {
            if item.metadata.is_dir() {
                folders.push((item.path.clone(), depth + 1));
            }
            found.push(item);
        }
    }
    found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// What vanishes meanwhile, as the files of a running service do, is left out.
fn list(folder: &Path) -> io::Result<Vec<Found>> {
    let mut found = Vec::new();
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        found
            .extend(unless_missing(entry.metadata())?.map(|metadata| Found { path: entry.path(), metadata }));
    }
    Ok(found)
}

/// Copies a folder's contents with their times. `access` says from each original what its copy is to have.
pub fn copy_tree(cx: &Cx, source: &Path, target: &Path, access: impl Fn(&Found) -> Access) -> Result<()> {
    if real_path(target).starts_with(real_path(source)) {
        bail!("cannot copy {} into itself", source.display());
    }
    let metadata = fs::metadata(source).with_context(|| format!("cannot read {}", source.display()))?;
    let mut originals = walk(source, None)?;
    originals.insert(0, Found { path: source.to_owned(), metadata });
    let place = |original: &Found| match original.path.strip_prefix(source) {
        Ok(below) if below != Path::new("") => target.join(below),
        _ => target.to_owned(),
    };
    for original in &originals {
        copy_one(cx, original, &place(original), access(original))?;
    }
    // A folder stays private until all that is in it is done.
    for original in originals.iter().rev().filter(|it| it.metadata.is_dir()) {
        access(original).apply(&place(original), Links::Keep)?;
        copy_times(original, &place(original))?;
    }
    Ok(())
}

fn copy_one(cx: &Cx, original: &Found, copy: &Path, access: Access) -> Result<()> {
    let Found { path, metadata } = original;
    if metadata.is_dir() {
        create_dirs(cx, copy, Access::with_mode(0o700))
    } else if metadata.is_symlink() {
        let target = fs::read_link(path).with_context(|| format!("cannot read {}", path.display()))?;
        replace_link(&lock(cx, copy)?, &target)?;
        Access { mode: None, ..access }.apply(copy, Links::Keep)
    } else if metadata.is_file() {
        Draft::anew(&lock(cx, copy)?, access)?.commit_copy(path)?;
        copy_times(original, copy)
    } else {
        bail!("cannot copy {}: it is not a file, a folder or a symlink", path.display())
    }
}

fn copy_times(original: &Found, copy: &Path) -> Result<()> {
    set_times(copy, original.metadata.accessed().ok(), original.metadata.modified().ok())
        .with_context(|| format!("cannot set the times of {}", copy.display()))
}

/// Renames. To another file system, if `may_copy`, it copies and then removes.
pub fn relocate(cx: &Cx, source: &Path, target: &Path, may_copy: bool) -> Result<()> {
    let failed = || format!("cannot move {} to {}", source.display(), target.display());
    let _both = lock_all(cx, vec![source.to_owned(), target.to_owned()])?;
    match fs::rename(source, target) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices && may_copy => {}
        result => return result.with_context(failed),
    }
    let access = |it: &Found| Access::of(&it.metadata).within_our_power();
    let original =
        Found { path: source.to_owned(), metadata: fs::symlink_metadata(source).with_context(failed)? };
    if original.metadata.is_dir() {
        copy_tree(cx, source, target, access)?;
    } else {
        copy_one(cx, &original, target, access(&original))?;
    }
    remove(source).map(drop)
}
