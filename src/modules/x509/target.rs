//! The file of an `x509` state, whose owner, mode and folder are left to `file.managed`.

use std::path::Path;

use crate::function::prelude::*;
use crate::tools::files::{self, FileLock, FilePath};

const OF_FILE_MANAGED: [&str; 18] = [
    "user",
    "group",
    "mode",
    "attrs",
    "makedirs",
    "dir_mode",
    "backup",
    "create",
    "follow_symlinks",
    "tmp_dir",
    "tmp_ext",
    "selinux",
    "encoding_errors",
    "win_owner",
    "win_perms",
    "win_deny_perms",
    "win_inheritance",
    "win_perms_reset",
];

/// Takes the keywords that are about the file.
pub fn take_arguments(path: &Path, keywords: &mut Map) -> Map {
    let mut arguments = map! { "name" => path, "show_changes" => false };
    arguments.extend(OF_FILE_MANAGED.into_iter().filter_map(|key| Some((key, keywords.remove(key)?))));
    arguments
}

pub struct Target<'a> {
    cx: &'a Cx,
    pub path: &'a Path,
    /// The arguments for `file.managed`.
    arguments: Map,
    /// Held from the first look, so that two states can't each make a key for one file.
    _lock: FileLock<'a>,
}

impl<'a> Target<'a> {
    pub fn new(cx: &'a Cx, name: &'a FilePath, keywords: &mut Map) -> Result<Self> {
        let path = name.absolute()?;
        Ok(Self { cx, path, arguments: take_arguments(path, keywords), _lock: files::lock(cx, path)? })
    }

    pub fn default_mode(&mut self, mode: &str) {
        if cfg!(unix) && !self.arguments.flag("mode") {
            self.arguments.insert("mode", mode);
        }
    }

    fn is_off(&self, argument: &str) -> bool {
        self.arguments.get(argument).is_some_and(|value| !value.is_truthy())
    }

    pub fn is_unwanted_link(&self) -> bool {
        self.is_off("follow_symlinks") && self.path.is_symlink()
    }

    pub fn contents(&self) -> Result<Option<Vec<u8>>> {
        (self.path.is_file() && !self.is_unwanted_link()).then(|| files::read(self.path)).transpose()
    }

    /// Without contents, it sees only to the owner and the mode.
    pub fn manage(&self, contents: Option<Vec<u8>>) -> Result<StateResult> {
        let mut arguments = self.arguments.clone();
        arguments.extend(map! { "replace" => contents.is_some(), "contents" => contents.map(Value::Bytes) });
        self.cx.call_state("file.managed", arguments)
    }

    /// Writes what `make` returns if there are changes. As in Salt, the file gets a result of its own.
    pub fn settle(
        &self,
        what: &str,
        mut changes: Map,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<StateResult> {
        if self.is_off("create") && !self.path.is_file() {
            changes = Map::new();
        }
        let verb = if changes.contains("created") && !self.path.is_file() { "created" } else { "recreated" };
        let (mut report, contents) = match (changes.is_empty(), self.cx.test()) {
            (true, _) => (StateResult::ok(format!("The {what} is in the correct state")), None),
            (false, true) => (StateResult::pending(format!("The {what} would have been {verb}")), None),
            (false, false) => (StateResult::ok(format!("The {what} has been {verb}")), Some(make()?)),
        };
        let file = self.manage(contents).unwrap_or_else(|error| StateResult::failed(error.to_string()));
        match file.has_failed() {
            true => report = StateResult::failed(format!("Could not write the {what}: {}", file.comment)),
            false => report.changes = changes,
        }
        let id = self.cx.frame.low.as_ref().and_then(|low| low.get("__id__"));
        let mut file = file.into_map();
        file.insert(
            "low",
            map! { "state" => "file", "__id__" => id, "name" => self.path, "fun" => "managed" },
        );
        report.extra.insert("sub_state_run", vec![file]);
        Ok(report)
    }
}
