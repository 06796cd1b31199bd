//! Watches the folders that a plan is compiled from.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::sensor::{Alarm, Sensor};
use crate::config::Opts;
use crate::os::stamp;

const PASSED_OVER: [&str; 4] = [".git", ".hg", ".svn", "__pycache__"];

/// It is made anew before each compile, so it need not follow the changes that it tells of.
pub struct TreeSensor {
    pub sensor: Sensor,
    /// Any change in one of these counts.
    folders: HashSet<PathBuf>,
    /// The roots, the symlinks on the way to them, and the files that symlinks in them lead to.
    named: HashSet<PathBuf>,
    /// What saltern itself writes, should that be inside a root.
    own: Vec<PathBuf>,
}

impl TreeSensor {
    pub fn new(opts: &Opts, alarm: Alarm) -> Self {
        let own = [&opts.cachedir, &opts.sock_dir].into_iter().chain(&opts.log_file);
        let own = own.map(|path| stamp::trace(path, true).1).collect();
        let mut tree =
            Self { sensor: Sensor::new(alarm), folders: HashSet::new(), named: HashSet::new(), own };
        // A root with `__env__` in its name stands for all that could be there.
        let fixed =
            |root: &PathBuf| root.iter().take_while(|it| !it.to_string_lossy().contains("__env__")).collect();
        let roots = opts.file_roots.values().chain(opts.pillar_roots.values()).flatten();
        let mut open: Vec<PathBuf> = roots.map(fixed).collect();
        while let Some(path) = open.pop() {
            let (links, end) = stamp::trace(&path, true);
            for path in links.into_iter().chain([end.clone()]) {
                path.parent().into_iter().for_each(|folder| tree.sensor.cover(folder));
                tree.named.insert(path);
            }
            if end.is_dir() && tree.folders.insert(end.clone()) {
                tree.sensor.cover(&end);
                let entries = fs::read_dir(&end).into_iter().flatten().flatten();
                let further = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
                open.extend(further.map(|entry| entry.path()).filter(|path| !tree.passes_over(path)));
            }
        }
        tree
    }

    pub fn has_changed(&mut self) -> bool {
        let news = self.sensor.take_news();
        let counts = |(path, is_of_name): (&PathBuf, &bool)| {
            self.named.contains(path)
                || (*is_of_name && self.sensor.covers(path))
                || (path.parent().is_some_and(|folder| self.folders.contains(folder))
                    && !self.passes_over(path))
        };
        news.has_overflowed || news.paths.iter().any(counts)
    }

    fn passes_over(&self, path: &Path) -> bool {
        path.file_name().and_then(OsStr::to_str).is_some_and(|name| PASSED_OVER.contains(&name))
            || self.own.iter().any(|own| own == path)
    }
}
