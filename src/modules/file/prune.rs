//! `file.pruned` and `rmdir`: the removal of empty folders.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::tidy::bottom_up;
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Links, Tree};

pub fn register(module: &mut Module) {
    module.state("pruned", pruned, "Removes a folder if it is empty.");
    module.function("rmdir", rmdir, "Removes an empty folder, and tells whether it could.");
}

arguments! {
    struct Pruned {
        name: FilePath,
        /// First remove the empty folders below it.
        recurse: bool = false,
        /// As `recurse`, and a folder that is not empty is no failure.
        ignore_errors: bool = false,
        /// Leave a folder that was changed within so many days.
        older_than: u32 = 0,
    }

    struct Rmdir {
        path: FilePath,
        recurse: bool = false,
        /// Return what was deleted, and the errors.
        verbose: bool = false,
        older_than: u32 = 0,
    }
}

#[derive(Default)]
struct Outcome {
    deleted: Vec<PathBuf>,
    /// Each is a path and a cause.
    errors: Vec<Vec<Value>>,
}

impl Outcome {
    fn of(cx: &Cx, top: &Path, recurse: bool, days: u32) -> Result<Self> {
        let _folder = files::lock(cx, top)?;
        let span = Duration::from_secs(u64::from(days) * 86_400);
        let is_due = |changed: SystemTime| days == 0 || changed.elapsed().is_ok_and(|age| age > span);
        let (mut outcome, mut tree) = (Self::default(), Tree::open(top, Links::Follow)?);
        let mut folders = if recurse { tree.walk(top, None)? } else { Vec::new() };
        folders.retain(|it| it.stat.is_dir());
        folders.sort_by(|a, b| bottom_up(&a.path, &b.path).then(a.path.cmp(&b.path)));
        for path in folders.iter().map(|it| &*it.path).chain([top]) {
            // Losing a folder counts as a change, so the time is read only now.
            if tree.stat(path).is_ok_and(|it| is_due(it.times[1])) {
                match tree.remove_empty(cx, path) {
                    Ok(()) => outcome.deleted.push(path.to_owned()),
                    Err(error) => outcome.errors.push(vec![path.into(), as_in_python(&error, path).into()]),
                }
            }
        }
        Ok(outcome)
    }

    fn succeeded(&self, recurse: bool) -> bool {
        self.errors.is_empty() && (recurse || !self.deleted.is_empty())
    }

    fn into_map(self) -> Map {
        map! { "deleted" => self.deleted, "errors" => self.errors }
    }
}

/// The words are part of `changes`.
fn as_in_python(error: &io::Error, path: &Path) -> String {
    let (number, text) = (error.raw_os_error().unwrap_or_default(), error.to_string());
    let cause = text.rsplit_once(" (os error").map_or(&*text, |(cause, _)| cause);
    format!("[Errno {number}] {cause}: {}", Value::from(path).repr())
}

fn rmdir(cx: &Cx, args: Rmdir) -> Result<Value> {
    if !args.path.absolute()?.is_dir() {
        return Err(Error::usage(format!("A valid directory was not specified: {}", args.path)));
    }
    let outcome = Outcome::of(cx, &args.path, args.recurse, args.older_than)?;
    let (result, mut report) = (outcome.succeeded(args.recurse), outcome.into_map());
    report.insert("result", result);
    Ok(if args.verbose { report.into() } else { result.into() })
}

fn pruned(cx: &Cx, args: Pruned) -> Result<StateResult> {
    let (name, path, recurse) = (&args.name, args.name.absolute()?, args.recurse || args.ignore_errors);
    if !path.is_dir() {
        return Ok(StateResult::ok(format!("Directory {name} is not present")));
    }
    let itself = map! { "deleted" => path };
    if cx.test() {
        return Ok(StateResult::pending(format!("Directory {name} is set for removal")).with_changes(itself));
    }
    let mut outcome = Outcome::of(cx, path, recurse, args.older_than)?;
    Ok(if !(outcome.succeeded(recurse) || args.ignore_errors) {
        StateResult::failed(format!("Failed to remove directory {name}")).with_changes(outcome.into_map())
    } else if !recurse {
        StateResult::ok(format!("Removed directory {name}")).with_changes(itself)
    } else if outcome.deleted.is_empty() {
        StateResult::ok(format!("There is no empty directory to remove under {name}"))
    } else {
        outcome.deleted.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        StateResult::ok(format!("Recursively removed empty directories under {name}"))
            .with_changes(map! { "deleted" => outcome.deleted })
    })
}
