//! `clean`: what is in a folder although no state that it requires manages it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lang::pattern::{self, Regex};

use crate::function::prelude::*;
use crate::tools::files::{self, Tree};

/// `include_pat` or `exclude_pat`: globs, and regular expressions that begin with `E@`.
#[derive(Default)]
pub struct Patterns {
    globs: Vec<String>,
    expressions: Vec<Regex>,
}

impl FromValue for Patterns {
    fn from_value(value: Value) -> Result<Self> {
        let mut patterns = Self::default();
        for text in value.as_items().iter().filter(|it| it.is_truthy()).map(Value::to_string) {
            match text.strip_prefix("E@") {
                Some(expression) => patterns.expressions.push(Regex::new(expression)?),
                None => patterns.globs.push(text),
            }
        }
        Ok(patterns)
    }
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && self.expressions.is_empty()
    }

    pub fn matches(&self, name: &str) -> Result<bool> {
        for expression in &self.expressions {
            if expression.search(name)?.is_some() {
                return Ok(true);
            }
        }
        Ok(self.globs.iter().any(|glob| pattern::glob(glob, name)))
    }
}

/// The paths to spare. Each spares the folders that lead to it.
#[derive(Default)]
pub struct Kept(BTreeSet<PathBuf>);

impl Kept {
    /// What the file states among the running state's `require` manage below `top`.
    pub fn required(cx: &Cx, top: &Path) -> Result<Self> {
        let mut kept = Self::default();
        let low = cx.whole_low()?;
        let requisites = low.get("require").map(Value::as_items);
        let wanted: Vec<_> =
            requisites.into_iter().flatten().filter_map(|it| it.get("file")).map(Value::text).collect();
        if wanted.is_empty() {
            return Ok(kept);
        }
        for tag in cx.runtime.running()?.keys() {
            let tag = tag.text();
            let ["file", id, name, function] = tag.split("_|-").collect::<Vec<_>>()[..] else { continue };
            if !wanted.iter().any(|it| it == id || it == name) {
                continue;
            }
            let path = files::normalize(&files::FilePath::from_value(name.into())?);
            if !path.is_dir() {
                kept.add(&path);
            } else if path.starts_with(top) {
                kept.add(&path);
                match &cx.lock(&record_name(&path))?.value {
                    Value::List(paths) if function == "recurse" => {
                        paths.iter().for_each(|it| kept.add(Path::new(&*it.text())))
                    }
                    _ => files::walk(&path, None)?.iter().for_each(|found| kept.add(&found.path)),
                }
            }
        }
        Ok(kept)
    }

    pub fn add(&mut self, path: &Path) {
        for path in path.ancestors() {
            if !self.0.insert(path.to_owned()) {
                break;
            }
        }
    }

    /// All in `tree` that is neither kept nor excluded, with each folder before what is in it.
    pub fn strays(&self, tree: &mut Tree, excluded: &Patterns) -> Result<Vec<PathBuf>> {
        let (top, mut strays) = (&tree.path().to_owned(), Vec::new());
        for found in tree.walk(top, None)? {
            let below = found.path.strip_prefix(top).unwrap_or(&found.path).to_string_lossy();
            if !self.0.contains(&files::normalize(&found.path)) && !excluded.matches(&below)? {
                strays.push(found.path);
            }
        }
        Ok(strays)
    }
}

/// Says that a state manages which names there are below a folder, and perhaps the owner and mode of each.
pub fn manage_below(cx: &Cx, top: &Path, max_depth: Option<usize>, with_access: bool) {
    if !cx.is_watched() {
        return;
    }
    cx.manages(top, Aspect::Entries);
    // The state itself reports a folder that can't be listed.
    for files::Found { path, stat } in files::walk(top, max_depth).unwrap_or_default() {
        if stat.is_dir() {
            cx.manages(&path, Aspect::Entries);
        }
        if with_access {
            cx.manages(&path, if path.is_symlink() { Aspect::Link } else { Aspect::Access });
        }
    }
}

fn record_name(top: &Path) -> String {
    format!("file.recurse {}", files::normalize(top).display())
}

/// Notes for the rest of the run what a `file.recurse` manages, for a `clean` that requires it.
pub fn record<'a>(cx: &Cx, top: &Path, managed: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
    let mut record = cx.lock(&record_name(top))?;
    let earlier = record.value.as_items().to_vec();
    record.value = earlier.into_iter().chain(managed.map(|path| files::normalize(path).into())).collect();
    Ok(())
}

/// Returns those that were not inside another.
pub fn remove_all(cx: &Cx, tree: &mut Tree, strays: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let _files = files::lock_found(cx, &strays)?;
    let mut removed: Vec<PathBuf> = Vec::new();
    for stray in strays {
        if removed.last().is_none_or(|last| !stray.starts_with(last)) {
            tree.remove(cx, &stray)?;
            removed.push(stray);
        }
    }
    Ok(removed)
}
