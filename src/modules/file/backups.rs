//! `backup: minion`: the old contents of files, kept in the cache.

use std::cmp::Reverse;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use chrono::NaiveDateTime;

use crate::function::prelude::*;
use crate::tools::files::{self, Access, FilePath};
use crate::tools::system;

/// What follows the file's name.
const STAMP: &str = if cfg!(windows) { "_%a_%b_%d_%H-%M-%S_%6f_%Y" } else { "_%a_%b_%d_%H:%M:%S_%6f_%Y" };

pub fn register(module: &mut Module) {
    module.function("list_backups", list, "Lists the backups of a file by id. The newest has the id 0.");
    module.function("restore_backup", restore, "Backs a file up, and gives it the contents of a backup.");
    module.function("delete_backup", delete, "Removes one backup of a file.");
    module.function("remove_backup", delete, "Another name for `delete_backup`.");
}

arguments! {
    struct List { path: FilePath, limit: Option<usize> }
    struct Chosen { path: FilePath, backup_id: usize }
}

/// The path of a file's backups, before their stamps.
fn stem(cx: &Cx, path: &Path) -> PathBuf {
    let below = files::normalize(path).to_string_lossy().replace(':', "_");
    cx.opts().cachedir.join("file_backup").join(below.trim_start_matches(std::path::is_separator))
}

pub fn make(cx: &Cx, path: &Path, found: &Metadata) -> Result<()> {
    let mut copy = stem(cx, path);
    copy.as_mut_os_string().push(chrono::Local::now().format(STAMP).to_string());
    // The original may have been guarded by its folder.
    files::create_dirs(cx, &cx.opts().cachedir, Access::default())?;
    files::create_dirs(cx, copy.parent().unwrap_or(&copy), Access::with_mode(0o700))?;
    files::copy(cx, path, &copy, Access::of(found).within_our_power())
}

/// The newest first.
fn all(cx: &Cx, path: &FilePath) -> Result<Vec<(NaiveDateTime, PathBuf)>> {
    let stem = stem(cx, path.absolute()?);
    let (folder, own) = (stem.parent().unwrap_or(&stem), stem.file_name().unwrap_or_default());
    let dated = |name: String| {
        let time = NaiveDateTime::parse_from_str(name.strip_prefix(own.to_str()?)?, STAMP).ok()?;
        Some((time, folder.join(name)))
    };
    let mut found: Vec<_> = system::names_in(folder).into_iter().filter_map(dated).collect();
    found.sort_by_key(|(time, _)| Reverse(*time));
    Ok(found)
}

fn list(cx: &Cx, List { path, limit }: List) -> Result<Map> {
    let describe = |(time, copy): (NaiveDateTime, PathBuf)| {
        map! {
            "Backup Time" => time.format("%a %b %d %Y %H:%M:%S%.6f").to_string(),
            "Size" => copy.metadata().map_or(0, |it| it.len()),
            "Location" => copy,
        }
    };
    Ok(all(cx, &path)?.into_iter().take(limit.unwrap_or(usize::MAX)).map(describe).enumerate().collect())
}

impl Chosen {
    fn act(&self, cx: &Cx, action: impl FnOnce(&Path) -> Result<String>) -> Result<Map> {
        let _file = files::lock(cx, &self.path)?;
        let (result, comment) = match all(cx, &self.path)?.get(self.backup_id) {
            Some((_, copy)) => (true, action(copy)?),
            None => (false, format!("backup_id '{}' does not exist for {}", self.backup_id, self.path)),
        };
        Ok(map! { "result" => result, "comment" => comment })
    }
}

fn restore(cx: &Cx, args: Chosen) -> Result<Map> {
    args.act(cx, |copy| {
        let access = match args.path.metadata() {
            Ok(found) => make(cx, &args.path, &found).map(|()| Access::default())?,
            Err(_) => Access::of(&super::query::inspect(copy, true)?).within_our_power(),
        };
        files::copy(cx, copy, &args.path, access)?;
        Ok(format!("Successfully restored {} to {}", copy.display(), args.path))
    })
}

fn delete(cx: &Cx, args: Chosen) -> Result<Map> {
    args.act(cx, |copy| files::discard(copy).map(|_| format!("Successfully removed {}", copy.display())))
}
