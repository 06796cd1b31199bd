//! The package list and the index: each is fetched once for all workers, and again only when it is stale.

use std::fmt::Write;
use std::path::Path;
use std::sync::Mutex;

use super::manager::{self, Status, Versions};
use super::options::Options;
use crate::function::prelude::*;
use crate::tools::system;

/// Lists of packages, each a mapping from a name to its versions.
#[derive(Clone, Default)]
pub struct Inventory {
    /// What the database looked like when it was read.
    stamp: String,
    pub installed: Map,
    pub doomed: Map,
    pub broken: Map,
    pub removed: Map,
}

/// This worker's copy, which saves asking the supervisor for the list in every state.
#[derive(Default)]
struct Kept(Mutex<Option<Inventory>>);

impl Inventory {
    /// The packages as they are now. A change by any program shows in the database's files.
    pub fn current(cx: &Cx) -> Result<Self> {
        let manager = manager::find(cx)?;
        let fresh = |known: &Self| !known.stamp.is_empty() && known.stamp == manager.stamp(cx);
        let memo = cx.memo::<Kept>();
        let mut kept = crate::os::lock(&memo.0);
        if let Some(known) = kept.as_ref().filter(|known| fresh(known)) {
            return Ok(known.clone());
        }
        let mut shared = cx.lock("pkg:list")?;
        let inventory = match Self::from_shared(&shared.value).filter(fresh) {
            Some(known) => known,
            None => Self::read(cx)?,
        };
        let Self { stamp, installed, doomed, broken, removed } = inventory.clone();
        shared.value =
            vec![Value::from(stamp), installed.into(), doomed.into(), broken.into(), removed.into()].into();
        Ok(kept.insert(inventory).clone())
    }

    pub fn versions(&self, name: &str) -> Vec<String> {
        self.installed.get(name).map(system::texts).unwrap_or_default()
    }

    /// The packages that a removal would take files of, whole or broken.
    pub fn removable(&self) -> Map {
        self.installed.iter().chain(&self.broken).collect()
    }

    fn from_shared(value: &Value) -> Option<Self> {
        let [
            Value::Str(stamp),
            Value::Map(installed),
            Value::Map(doomed),
            Value::Map(broken),
            Value::Map(removed),
        ] = value.as_items()
        else {
            return None;
        };
        let [installed, doomed, broken, removed] = [installed, doomed, broken, removed].map(Map::clone);
        Some(Self { stamp: stamp.to_string(), installed, doomed, broken, removed })
    }

    fn read(cx: &Cx) -> Result<Self> {
        let (manager, osarch) = (manager::find(cx)?, cx.grain("osarch")?.to_string());
        // Taken first, so that a change during the reading makes the list stale.
        let stamp = manager.stamp(cx);
        let mut packages = manager.list(cx)?;
        packages.sort_by(|(_, _, left), (_, _, right)| manager.compare(left, right));
        let having = |wanted: &[Status]| {
            let mut found = Versions::new();
            for (_, name, version) in packages.iter().filter(|(status, ..)| wanted.contains(status)) {
                found.entry(manager.normalize(name, &osarch).to_owned()).or_default().push(version.clone());
            }
            found.into_iter().collect()
        };
        Ok(Self {
            stamp,
            installed: having(&[Status::Installed, Status::Doomed]),
            doomed: having(&[Status::Doomed]),
            broken: having(&[Status::Broken]),
            removed: having(&[Status::Removed]),
        })
    }
}

/// A list with each package's versions in one string.
pub fn joined(list: &Map) -> Map {
    list.iter().map(|(name, versions)| (name, system::texts(versions).join(","))).collect()
}

/// The `old` and `new` version of each package in which two lists differ.
pub fn difference(old: &Map, new: &Map) -> Map {
    let version = |list: &Map, name| list.lookup(name).map(system::texts).unwrap_or_default().join(",");
    let changed = new.keys().chain(old.keys()).filter(|name| old.lookup(name) != new.lookup(name));
    changed.map(|name| (name, map! { "old" => version(old, name), "new" => version(new, name) })).collect()
}

/// Refreshes the index, and lets the rest of the run know.
pub fn refresh(cx: &Cx, options: &Options) -> Result<Value> {
    let manager = manager::find(cx)?;
    let _packages = cx.lock(system::PACKAGES)?;
    let sources = stamp(manager.sources());
    let report = manager.refresh(cx, options)?;
    cx.lock("pkg:index")?.value = sources.into();
    Ok(report)
}

/// Refreshes the index for a state: as `refresh` says, or else unless this run has done so for these sources.
pub fn refresh_if_due(cx: &Cx, refresh: Option<&Value>, keywords: Map) -> Result<()> {
    let sources = Value::from(manager::find(cx).map(|manager| stamp(manager.sources())).unwrap_or_default());
    let due = match refresh {
        Some(wish) => system::is_true(wish),
        None => cx.lock("pkg:index")?.value != sources,
    };
    if due {
        cx.call("pkg.refresh_db", Args { positional: Vec::new(), keywords })?;
        // A user's own `refresh_db` would not have left word.
        cx.lock("pkg:index")?.value = sources;
    }
    Ok(())
}

/// The sizes and times of files, and of the files in folders. Empty if there are none.
/// A file with nothing in it does not count, since each reader of rpm's database touches one.
pub fn stamp(paths: &[&str]) -> String {
    let mut stamp = String::new();
    for path in paths.iter().map(Path::new) {
        let inside = system::names_in(path).into_iter().map(|name| path.join(name));
        for file in inside.chain([path.to_owned()]) {
            if let Some(found) = file.metadata().ok().filter(|found| found.is_file() && found.len() > 0) {
                _ = writeln!(stamp, "{} {} {:?}", file.display(), found.len(), found.modified().ok());
            }
        }
    }
    stamp
}
