//! Records what a transaction does to packages, and puts their versions back.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::inventory::{self, Inventory};
use super::manager::{self, Manager};
use crate::function::prelude::*;
use crate::job::event::now;
use crate::job::undo::{Change, Installed, Setting};
use crate::tools::files::{self, Reach, Stat, record};
use crate::tools::system;
use crate::tools::undo::{self, Recorder, accounts};

/// One use of the package manager, under its lock.
pub(super) struct Transaction<'a> {
    cx: &'a Cx,
    pub before: Inventory,
    foreseen: Vec<String>,
}

fn versions(list: &Map, name: &str) -> Vec<String> {
    list.get(name).map(system::texts).unwrap_or_default()
}

/// What each of these packages has in /etc. One that can't be asked about has nothing.
fn config_of(cx: &Cx, names: &[String]) -> Vec<(String, Vec<PathBuf>)> {
    let listed = (!names.is_empty()).then(|| manager::find(cx)?.files(cx, names)).and_then(Result::ok);
    let in_etc = |(name, files): (String, Vec<String>)| {
        let files = files.into_iter().filter(|it| it.starts_with("/etc/")).map(PathBuf::from).collect();
        (manager::plain_name(cx, &name).unwrap_or(name), files)
    };
    listed.unwrap_or_default().packages.into_iter().map(in_etc).collect()
}

fn file_at(path: &Path) -> Option<Stat> {
    path.symlink_metadata().ok().map(|it| Stat::of(&it)).filter(|it| !it.is_dir())
}

impl<'a> Transaction<'a> {
    /// Returns the lists from before and after. Install scripts add users and groups, so those are recorded too.
    pub fn run(cx: &'a Cx, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<(Inventory, Inventory)> {
        let (mut transaction, began) =
            (Self { cx, before: Inventory::current(cx)?, foreseen: Vec::new() }, now());
        let outcome = accounts::recording(cx, None, || change(&mut transaction));
        let after = Inventory::current(cx).inspect(|after| transaction.settle(after, began));
        outcome.and(after).map(|after| (transaction.before, after))
    }

    /// Names the packages that are about to change. Which others will is known only afterwards.
    pub fn foresee<'n>(&mut self, names: impl IntoIterator<Item = &'n String>) {
        let Some(recorder) = Recorder::of(self.cx) else { return };
        let list = self.before.removable();
        for name in names {
            recorder.note(&Change::Package {
                name: name.clone(),
                before: versions(&list, name),
                after: None,
            });
            self.foreseen.push(name.clone());
        }
        recorder.sync();
    }

    /// A purge takes the config files along, and often all else in their folders.
    pub fn removing<T>(&mut self, names: &[String], purge: bool, remove: impl FnOnce() -> T) -> T {
        self.foresee(names);
        if !purge || Recorder::of(self.cx).is_none() {
            return remove();
        }
        let files = config_of(self.cx, names).into_iter().flat_map(|(_, files)| files);
        let tops: IndexSet<PathBuf> = files.map(|path| path.iter().take(3).collect()).collect();
        record::around_trees(self.cx, &Vec::from_iter(tops), Reach::Whole, remove)
    }

    fn settle(&self, after: &Inventory, began: f64) {
        /// A file system's clock may lag by a tick.
        const TICK: f64 = 0.01;
        let Some(recorder) = Recorder::of(self.cx) else { return };
        let (old, new) = (self.before.removable(), after.removable());
        let changed = inventory::difference(&old, &new);
        let names: IndexSet<String> =
            changed.keys().map(Value::to_string).chain(self.foreseen.clone()).collect();
        let is_new =
            |name: &&String| new.contains(name) && !old.contains(name) && !self.before.removed.contains(name);
        let mut fresh: Vec<String> = names.iter().filter(is_new).cloned().collect();
        for (name, files) in config_of(self.cx, &fresh) {
            let mut others =
                files.iter().filter(|path| !recorder.has_made(path)).filter_map(|path| file_at(path));
            if others.any(|it| it.ctime < began - TICK) {
                fresh.retain(|it| *it != name);
            }
        }
        for name in names {
            let after = Installed { versions: versions(&new, &name), brought_config: fresh.contains(&name) };
            recorder.note(&Change::Package { before: versions(&old, &name), name, after: Some(after) });
        }
        recorder.sync();
    }
}

pub(super) fn set_hold(cx: &Cx, manager: &dyn Manager, name: &str, on: bool) -> Result<()> {
    undo::note(cx, Change::Switched { name: name.to_owned(), setting: Setting::Held, on, sig: None });
    manager.set_hold(cx, name, on)
}

/// The packages that one state changed.
#[derive(Serialize, Deserialize)]
pub struct Packages {
    pub all: Vec<Package>,
    /// Those that earlier steps of the undo remove.
    pub going: Vec<String>,
    /// When the run ended, in seconds since 1970.
    pub ended: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub old: Vec<String>,
    /// Not known of a run that was killed.
    pub new: Option<Installed>,
}

/// `left_alone` ends a sentence about a package that has changed since the run.
pub fn put_back(cx: &Cx, packages: &Packages, force: bool, left_alone: &str) -> Result<StateResult> {
    let _packages = cx.lock(system::PACKAGES)?;
    let (before, mut result) = (Inventory::current(cx)?.removable(), StateResult::ok(""));
    let mut due = Vec::new();
    for package in packages.all.iter().filter(|it| versions(&before, &it.name) != it.old) {
        if force || package.new.as_ref().is_none_or(|new| new.versions == versions(&before, &package.name)) {
            due.push(package);
        } else {
            result.result = Some(false);
            result
                .note(&format!("The package {} has changed again since the run, {left_alone}", package.name));
        }
    }
    let outcome = change_versions(cx, &due, &before).and_then(|()| {
        let unwanted: Vec<&Package> = due.iter().copied().filter(|it| it.old.is_empty()).collect();
        let needy = if force { Vec::new() } else { dependents(cx, &unwanted, packages)? };
        if !needy.is_empty() {
            due.retain(|it| !it.old.is_empty());
            bail!("{} needs what the run installed, {left_alone}", needy.join(", "));
        }
        remove(cx, &unwanted, (!force).then_some(packages.ended), &mut result)
    });
    if let Err(error) = outcome {
        result.result = Some(false);
        result.note(&error.to_string());
    }
    let mut after = Inventory::current(cx)?.removable();
    for Package { name, old, .. } in due.iter().filter(|_| cx.test()) {
        after.insert(name, old.clone());
    }
    result.changes = inventory::difference(&before, &after);
    let names = Vec::from_iter(result.changes.keys().map(Value::to_string)).join(", ");
    match (names.is_empty(), cx.test()) {
        (true, _) if result.has_failed() => {}
        (true, _) => result.note("The packages are as they were before the run"),
        (false, true) => {
            result.result = result.result.filter(|succeeded| !succeeded);
            result.note(&format!("These packages would be put back: {names}"));
        }
        (false, false) => result.note(&format!("These packages were put back: {names}")),
    }
    Ok(result)
}

fn change_versions(cx: &Cx, due: &[&Package], now: &Map) -> Result<()> {
    let (mut wanted, mut extra) = (Vec::<Value>::new(), Vec::<Value>::new());
    for Package { name, old, .. } in due.iter().filter(|it| !it.old.is_empty() && !cx.test()) {
        let now = versions(now, name);
        // Only rpm has several versions at once, as of the kernel.
        match old.iter().rfind(|it| !now.contains(it)) {
            Some(version) => wanted.push(map! { name => version }.into()),
            None => {
                extra.extend(now.iter().filter(|it| !old.contains(it)).map(|it| map! { name => it }.into()))
            }
        }
    }
    if !wanted.is_empty() {
        // Those that came along the first time are among them, and no others are to.
        let recommends = (manager::family(cx)? == "Debian").then_some(false);
        cx.call(
            "pkg.install",
            args![; "pkgs" => wanted, "install_recommends" => recommends, "update_holds" => true],
        )?;
    }
    extra
        .into_iter()
        .try_for_each(|version| cx.call("pkg.remove", args![; "pkgs" => vec![version]]).map(drop))
}

/// The packages that have come to need these, and that a removal would take along.
fn dependents(cx: &Cx, unwanted: &[&Package], packages: &Packages) -> Result<Vec<String>> {
    let mut names: Vec<String> = unwanted.iter().map(|it| it.name.clone()).collect();
    if names.is_empty() {
        return Ok(names);
    }
    let installed = Inventory::current(cx)?.removable();
    names.extend(packages.going.iter().filter(|it| cx.test() && installed.contains(it)).cloned());
    let mut needy = manager::find(cx)?.dependents(cx, &names)?;
    // In a dry run, the newer versions that need them are still there.
    needy.retain(|name| !(cx.test() && packages.all.iter().any(|it| it.name == *name)));
    Ok(needy)
}

/// Config files that were edited after `spares_from` stay.
fn remove(cx: &Cx, unwanted: &[&Package], spares_from: Option<f64>, result: &mut StateResult) -> Result<()> {
    if unwanted.is_empty() || cx.test() {
        return Ok(());
    }
    let manager = manager::find(cx)?;
    let names: Vec<String> = unwanted.iter().map(|it| it.name.clone()).collect();
    let is_purged =
        |it: &&&Package| manager.purges() && it.new.as_ref().is_some_and(|new| new.brought_config);
    let mut purged: Vec<String> = unwanted.iter().filter(is_purged).map(|it| it.name.clone()).collect();
    for (name, files) in config_of(cx, &purged) {
        if let Some(edited) = spares_from.and_then(|time| edited_since(cx, manager, &names, &files, time)) {
            result.note(&format!(
                "{} has changed since the run, so the config files of {name} stay",
                edited.display()
            ));
            purged.retain(|it| *it != name);
        }
    }
    // A purge can keep the config files only of packages that are still there, and takes their dependents along.
    if !purged.is_empty() {
        cx.call("pkg.purge", args![; "pkgs" => purged])?;
    }
    cx.call("pkg.remove", args![; "pkgs" => names]).map(drop)
}

/// A config file that is newer than `time`, or such a file in a folder that only these packages have.
fn edited_since(
    cx: &Cx,
    manager: &dyn Manager,
    names: &[String],
    files: &[PathBuf],
    time: f64,
) -> Option<PathBuf> {
    let is_newer = |stat: &Stat| {
        !stat.is_dir()
            && stat.times[1].duration_since(std::time::UNIX_EPOCH).is_ok_and(|it| it.as_secs_f64() > time)
    };
    let is_own = |folder: &&PathBuf| {
        let owners = || manager.owner(cx, &folder.to_string_lossy()).unwrap_or_default();
        folder.iter().count() == 3
            && folder.is_dir()
            && owners().split(", ").all(|it| names.iter().any(|name| name == it))
    };
    let listed = files.iter().find(|path| file_at(path).is_some_and(|it| is_newer(&it))).cloned();
    let mut below =
        files.iter().filter(is_own).flat_map(|folder| files::walk(folder, None).unwrap_or_default());
    listed.or_else(|| below.find(|it| is_newer(&it.stat)).map(|it| it.path))
}
