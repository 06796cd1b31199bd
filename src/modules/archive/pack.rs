//! `archive.zip`: writes a zip file without any other program.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use chrono::{Datelike, Local, Timelike};
use indexmap::IndexMap;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::names::{self, Names};
use crate::function::prelude::*;
use crate::tools::files::{self, Access, Draft, Stat};

/// A file of this size may need 64-bit sizes, since one that does not compress grows a little.
const LARGE: u64 = 0xf000_0000;

arguments! {
    pub(super) struct Pack {
        zip_file: String,
        /// Paths or globs, as a list or joined by commas.
        sources: Names,
        /// Render the paths with this engine first.
        template: Option<String>,
        /// The folder that relative sources, and the names of members, start from.
        cwd: Option<PathBuf>,
        /// Makes no difference: ZIP64 is used where it is needed.
        zip64: bool = false,
    }
}

pub(super) fn zip(
    cx: &Cx,
    Pack { zip_file, sources, template, cwd, zip64: _automatic }: Pack,
) -> Result<Value> {
    let render = names::renderer(cx, template.as_deref());
    let (target, folder) = (PathBuf::from(render(&zip_file)?), cwd.unwrap_or_default());
    if !folder.as_os_str().is_empty() && !folder.is_absolute() {
        return Err(Error::usage("cwd must be absolute"));
    }
    let file = files::lock(cx, &target)?;
    let (mut members, itself) = (IndexMap::new(), files::real_path(&target));
    for source in sources.expand(&folder, &render)? {
        let path = files::normalize(&folder.join(&source));
        if !path.is_absolute() {
            return Err(Error::usage(format!("the source '{source}' is a relative path, which needs 'cwd'")));
        }
        for path in with_contents(path)? {
            if path.file_name() != itself.file_name() || files::real_path(&path) != itself {
                members.insert(member_name(&path, &folder)?, path);
            }
        }
    }
    let mut draft = Draft::new(&file, Access::default())?;
    let mut writer = ZipWriter::new(&mut draft);
    for (name, path) in &members {
        add(&mut writer, name, path).with_context(|| format!("cannot pack {}", path.display()))?;
    }
    writer.finish().with_context(|| format!("cannot write {}", target.display()))?;
    draft.commit()?;
    Ok(members.into_keys().collect())
}

/// As in Salt, a link to a file counts as that file, and one to a folder is left out unless it is the source.
fn with_contents(source: PathBuf) -> Result<Vec<PathBuf>> {
    if !source.exists() {
        tracing::warn!("{} is not packed, as it does not exist", source.display());
        return Ok(Vec::new());
    }
    let below = files::walk(&source, None)?.into_iter().filter(|it| it.stat.is_dir() || !it.path.is_dir());
    Ok([source].into_iter().chain(below.map(|it| it.path)).collect())
}

/// The path from `folder`, or else from the root. That of a folder ends in a slash.
fn member_name(path: &Path, folder: &Path) -> Result<String> {
    let parts = path.strip_prefix(files::normalize(folder)).unwrap_or(path).components();
    let parts: Option<Vec<&str>> =
        parts.filter(|it| matches!(it, Component::Normal(_))).map(|it| it.as_os_str().to_str()).collect();
    let name = parts.with_context(|| format!("the name of {} is not UTF-8", path.display()))?.join("/");
    Ok(match (name.is_empty(), path.is_dir()) {
        (true, _) => "./".to_owned(),
        (_, true) => name + "/",
        (_, false) => name,
    })
}

fn add(writer: &mut ZipWriter<impl Write + Seek>, name: &str, path: &Path) -> io::Result<()> {
    let found = path.metadata()?;
    let options = SimpleFileOptions::default()
        .unix_permissions(Stat::of(&found).mode)
        .last_modified_time(stamp(found.modified()?))
        .large_file(found.len() >= LARGE);
    if found.is_dir() {
        return Ok(writer.add_directory(name, options)?);
    }
    if !found.is_file() {
        return Err(io::Error::other("it is a device, a pipe or a socket"));
    }
    writer.start_file(name, options)?;
    io::copy(&mut File::open(path)?, writer).map(drop)
}

/// In local time. A zip file knows no year before 1980.
fn stamp(time: SystemTime) -> zip::DateTime {
    let time = chrono::DateTime::<Local>::from(time);
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|it| it as u8);
    let year = u16::try_from(time.year()).unwrap_or_default();
    zip::DateTime::from_date_and_time(year, month, day, hour, minute, second).unwrap_or_default()
}
