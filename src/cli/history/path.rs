//! `jobs list --path`: which states of a job changed a file.
//!
//! A state's module declares which of its arguments are paths that it changes, and the journal adds the files that
//! it wrote. What it changed below such a path, its `changes` have to tell.

use std::path::{Path, PathBuf};

use lang::value::{FromValue, Value};

use crate::job::event::{Finished, Planned};
use crate::job::journal::Job;
use crate::modules::built_in::state_facts;
use crate::tools::files::{FilePath, normalize, real_path};

/// A file or folder, as it was given and without symlinks.
pub struct Sought([PathBuf; 2]);

/// A path among a state's changes.
struct Mention {
    path: PathBuf,
    /// It came or went with all that is in it.
    is_whole: bool,
}

/// The module and the function in a state's tag.
pub fn function_of(tag: &str) -> (&str, &str) {
    (tag.split("_|-").next().unwrap_or(tag), tag.rsplit("_|-").next().unwrap_or(tag))
}

impl Sought {
    pub fn new(path: &Path) -> Self {
        Self([normalize(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned())), real_path(path)])
    }

    pub fn changers(&self, job: &Job) -> Vec<Planned> {
        let read = || job.with_changes().inspect_err(|error| tracing::warn!("{error}")).ok();
        let Some(Job { states, results, .. }) = job.summary.has_changed().then(read).flatten() else {
            return Vec::new();
        };
        let results = results.iter().filter(|result| self.is_changed_by(&states[result.state].tag, result));
        results.map(|result| states[result.state].clone()).collect()
    }

    fn is_changed_by(&self, tag: &str, Finished { report, paths, .. }: &Finished) -> bool {
        let (module, function) = function_of(tag);
        let facts = state_facts(module, function);
        // A state of a real run may itself be a dry run.
        let Some(changes) = report.0.get("changes").filter(|_| report.0.get("result") != Some(&Value::Null))
        else {
            return false;
        };
        let name = report.0.get("name").filter(|_| facts.changes.contains(&"name")).cloned();
        let declared = name.into_iter().chain(paths.iter().map(Value::from));
        let mut declared =
            declared.filter_map(|path| Some(normalize(FilePath::from_value(path).ok()?.absolute().ok()?)));
        declared.any(|top| self.is_touched(&top, changes, facts.alters.is_empty()))
    }

    /// Changes that name no path are about all that is in `top`, if that `is_all` that the state changes.
    fn is_touched(&self, top: &Path, changes: &Value, is_all: bool) -> bool {
        let mut mentions = Vec::new();
        collect(changes, top, &mut mentions);
        // A symlink that was made or removed has not changed what it leads to.
        let real_top = match top.parent().zip(top.file_name()) {
            Some((folder, name)) if mentions.iter().all(|it| it.path == top) => real_path(folder).join(name),
            _ => real_path(top),
        };
        let is_within = |below: &Path| {
            let sought = top.join(below);
            let fits =
                |it: &Mention| it.path.starts_with(&sought) || (it.is_whole && sought.starts_with(&it.path));
            mentions.iter().any(fits) || (mentions.is_empty() && is_all)
        };
        let mut pairs = self.0.iter().flat_map(|sought| [(sought, top), (sought, &*real_top)]);
        pairs.any(|(sought, top)| top.starts_with(sought) || sought.strip_prefix(top).is_ok_and(is_within))
    }
}

/// The paths from `top` down that are keys or values. In a list they may be relative to it, as an archive's are.
fn collect(changes: &Value, top: &Path, mentions: &mut Vec<Mention>) {
    let mention = |text: &Value, is_whole| {
        let path = normalize(Path::new(text.as_str()?));
        path.starts_with(top).then_some(Mention { path, is_whole })
    };
    match changes {
        Value::Map(entries) => {
            for (key, value) in entries {
                mentions.extend(mention(key, value.as_map().is_none()));
                collect(value, top, mentions);
            }
        }
        Value::List(items) => {
            for item in items {
                match item.as_str().filter(|name| Path::new(name).is_relative()) {
                    Some(name) => {
                        mentions.push(Mention { path: normalize(&top.join(name)), is_whole: false })
                    }
                    None => collect(item, top, mentions),
                }
            }
        }
        text => mentions.extend(mention(text, true)),
    }
}
