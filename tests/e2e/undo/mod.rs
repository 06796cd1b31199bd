//! `jobs undo`, `state_undo` and `--rollback`.

mod files;
mod jobs;
#[cfg(target_os = "linux")]
mod random;
mod store;
#[cfg(target_os = "linux")]
mod system;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::fixture::{Run, Tree};

const CACHE: &str = "var/cache/salt/minion/saltern";

impl Tree {
    /// `saltern jobs undo last --out json ARGS`.
    fn undo(&self, args: &[&str]) -> Run {
        self.saltern(&[&["jobs", "undo", "last", "--out", "json"], args].concat())
    }

    /// All about each entry of `work/`, but for the times of folders and links. A file has the first of its names.
    fn picture(&self) -> BTreeMap<PathBuf, String> {
        let (top, mut paths) = (self.path("work"), Vec::new());
        list(&top, &mut paths);
        paths.sort();
        let mut first_names = HashMap::new();
        let mut describe = |path: &PathBuf| {
            let found = path.symlink_metadata().unwrap();
            let xattrs = xattr::list(path).into_iter().flatten().map(|name| {
                let value = xattr::get(path, &name).unwrap();
                (name, value)
            });
            let more = match found.is_file() {
                true => format!(
                    "{:?} {:?} {:?}",
                    String::from_utf8_lossy(&fs::read(path).unwrap()),
                    found.modified().unwrap(),
                    first_names
                        .entry(found.ino())
                        .or_insert_with(|| path.strip_prefix(&top).unwrap().to_owned())
                ),
                false => format!("{:?}", fs::read_link(path).ok()),
            };
            format!(
                "{:o} {}:{} {:?} {more}",
                found.mode(),
                found.uid(),
                found.gid(),
                BTreeMap::from_iter(xattrs)
            )
        };
        paths.iter().map(|path| (path.strip_prefix(&top).unwrap().to_owned(), describe(path))).collect()
    }

    /// The files with old contents.
    fn kept(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(CACHE).join("undo")).into_iter().flatten();
        entries.map(|it| it.unwrap().path()).filter(|path| !path.ends_with("size")).collect()
    }
}

fn list(path: &Path, all: &mut Vec<PathBuf>) {
    all.push(path.to_owned());
    if path.symlink_metadata().unwrap().is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| list(&entry.unwrap().path(), all));
    }
}

/// `W/` stands for the folder `work/`.
fn tree_of(sls: &str) -> Tree {
    Tree::with_main(&sls.replace("W/", "@ROOT@/work/"))
}

impl Run {
    /// The reports in their order, each as its function and the last part of its name.
    fn steps(&self) -> Vec<String> {
        let step = |tag: &String| {
            let parts: Vec<&str> = tag.split("_|-").collect();
            format!("{} {}", parts[3], parts[2].rsplit('/').next().unwrap())
        };
        self.value().as_object().unwrap().keys().map(step).collect()
    }

    #[track_caller]
    fn keeps_quiet_about(self, text: &str) -> Self {
        assert!(
            !(self.stdout.contains(text) || self.stderr.contains(text)),
            "{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}
