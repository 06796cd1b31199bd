//! Copies and moves of whole folders. The symlinks in them are not followed, and no target is ever half made.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use lang::bail;
use lang::error::{Context, Result};

use super::leftovers::{aside, sweep};
use super::{
    Access, Attributes, Existing, Found, Links, Staging, Stat, Tree, discard, lock_all, real_path, record,
};
use crate::function::Cx;

/// Copies a folder's contents with their times. Each copy has what `access` gives, or else its original's.
/// The mode is only for the folder itself.
pub fn copy_tree(cx: &Cx, source: &Path, target: &Path, existing: Existing, access: Access) -> Result<()> {
    copy(cx, &mut Tree::open(source, Links::Follow)?, source, target, existing, access)
}

fn copy(
    cx: &Cx,
    tree: &mut Tree,
    top: &Path,
    target: &Path,
    existing: Existing,
    access: Access,
) -> Result<()> {
    let stat = tree.stat(top).with_context(|| format!("cannot read {}", top.display()))?;
    // A symlink that is to be replaced is not where the copy goes.
    let place = if existing == Existing::Replace { target.parent().unwrap_or(target) } else { target };
    if stat.is_dir() && real_path(place).starts_with(real_path(top)) {
        bail!("cannot copy {} into itself", top.display());
    }
    let originals = tree.walk(top, None)?;
    let mut staging = Staging::new(cx, target, existing)?;
    stage(tree, &Found { path: top.to_owned(), stat }, &mut staging, Path::new(""), access)?;
    for original in &originals {
        let below = original.path.strip_prefix(top).unwrap_or(&original.path);
        stage(tree, original, &mut staging, below, Access { mode: None, ..access })?;
    }
    staging.commit()
}

fn stage(
    tree: &mut Tree,
    original: &Found,
    staging: &mut Staging,
    below: &Path,
    access: Access,
) -> Result<()> {
    let Found { path, stat } = original;
    let unreadable = || format!("cannot read {}", path.display());
    let like = |stat: &Stat| Attributes { access: access.for_copy_of(stat), times: Some(stat.times) };
    if stat.is_dir() {
        return staging.folder(below, like(stat));
    }
    let (folder, name) = tree.locate(path).with_context(unreadable)?;
    if stat.kind == "link" {
        return staging.symlink(below, &folder.read_link(name).with_context(unreadable)?, like(stat).access);
    }
    if stat.kind == "file" {
        let mut file = folder.open_file(name, false).with_context(unreadable)?;
        // Whatever has the name by now, the copy is no more open than what is read.
        let opened = Stat::of(&file.metadata().with_context(unreadable)?);
        if opened.kind == "file" {
            return staging.file(below, like(&opened), |copy| io::copy(&mut file, copy).map(drop));
        }
    }
    bail!("cannot copy {}: it is not a file, a folder or a symlink", path.display())
}

/// Renames. To another file system, if `may_copy`, it copies and then removes.
pub fn relocate(cx: &Cx, source: &Path, target: &Path, may_copy: bool) -> Result<()> {
    let _both = lock_all(cx, vec![source.to_owned(), target.to_owned()])?;
    match rename(cx, source, target) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices && may_copy => {
            move_by_copy(cx, source, target, Existing::Merge)
        }
        result => result.with_context(|| cannot_move(source, target)),
    }
}

/// As [`relocate`], over whatever is at `target`, which stays if the move fails.
pub fn relocate_over(cx: &Cx, source: &Path, target: &Path) -> Result<()> {
    let _both = lock_all(cx, vec![source.to_owned(), target.to_owned()])?;
    let Err(error) = rename(cx, source, target) else { return Ok(()) };
    if error.kind() == ErrorKind::CrossesDevices {
        return move_by_copy(cx, source, target, Existing::Replace);
    }
    // One rename can't put a folder in place of a file, or anything in place of a folder with contents.
    let old = aside(target);
    sweep(target);
    record::drafting(cx, target, false);
    if !(source.is_dir() || target.is_dir())
        || record::removing(cx, target, || fs::rename(target, &old)).is_err()
    {
        return Err(error).context(cannot_move(source, target));
    }
    let put_back = || record::arriving(cx, &old, target, || fs::rename(&old, target));
    relocate(cx, source, target, true).inspect_err(|_| drop(put_back()))?;
    discard(&old).map(drop)
}

fn rename(cx: &Cx, source: &Path, target: &Path) -> io::Result<()> {
    record::moving(cx, source, target, || fs::rename(source, target))
}

fn move_by_copy(cx: &Cx, source: &Path, target: &Path, existing: Existing) -> Result<()> {
    let source = source.components().as_path();
    let mut tree = Tree::around(source).with_context(|| cannot_move(source, target))?;
    copy(cx, &mut tree, source, target, existing, Access::default())?;
    if !tree.stat(source).is_ok_and(|it| it.is_dir()) {
        return tree.remove(cx, source).map(drop);
    }
    // Half a source would be moved once more by the next run, over the whole copy.
    let old = aside(source);
    tree.discard(&old)?;
    record::drafting(cx, source, false);
    record::removing(cx, source, || tree.rename(source, &old))
        .with_context(|| format!("cannot remove {}", source.display()))?;
    tree.discard(&old).map(drop)
}

fn cannot_move(source: &Path, target: &Path) -> String {
    format!("cannot move {} to {}", source.display(), target.display())
}
