//! `--parallel sls`: frees serial states from the single file, and keeps the order that can be seen to matter.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use lang::value::Value;

use super::{Chunk, Graph};
use crate::job::plan::{Node, Pace, Requisite};
use crate::tools::files::{normalize, real_path};

/// Relative, so that they can't clash with a real path.
const PACKAGES: &str = "packages";
const ACCOUNTS: &str = "accounts";

impl Graph {
    pub(super) fn overlap_files(&self, nodes: &mut [Node]) {
        // The latest serial state of each file, since the latest barrier.
        let mut latest: HashMap<&str, usize> = HashMap::new();
        let mut included: HashMap<&str, BTreeSet<&str>> = HashMap::new();
        let (mut barrier, mut resources) = (None, Resources::default());
        for (place, (node, &vertex)) in nodes.iter_mut().zip(&self.order).enumerate() {
            let chunk = self.chunk(vertex);
            let sls = chunk.origin.sls().unwrap_or_default();
            let is_serial = node.rules.pace == Pace::Serial;
            let mut after: BTreeSet<usize> = barrier.into_iter().collect();
            if is_barrier(chunk) {
                after.extend(latest.values());
                if is_serial {
                    latest.clear();
                    barrier = Some(place);
                }
            } else {
                let files = included.entry(sls).or_insert_with(|| self.with_includes(sls));
                after.extend(files.iter().filter_map(|file| latest.get(file)));
            }
            for (resource, changes) in touched(chunk) {
                after.extend(resources.before(&resource, changes));
                // Nothing waits for a parallel state in a serial run either.
                if is_serial {
                    resources.note(resource, changes, place);
                }
            }
            after.remove(&place);
            node.rules.needs.extend(after.into_iter().map(|earlier| (Requisite::After, earlier)));
            if is_serial {
                node.rules.pace = Pace::Free;
                latest.insert(sls, place);
            }
        }
    }

    fn with_includes<'a>(&'a self, sls: &'a str) -> BTreeSet<&'a str> {
        let (mut files, mut unseen) = (BTreeSet::new(), vec![sls]);
        while let Some(file) = unseen.pop() {
            if files.insert(file) {
                unseen.extend(self.includes.get(file).into_iter().flatten().map(String::as_str));
            }
        }
        files
    }
}

/// Whether a state keeps its place among all others: it has an order, or may change what later ones see.
fn is_barrier(chunk: &Chunk) -> bool {
    let low = &chunk.low;
    !chunk.has_automatic_order
        || ["reload_grains", "reload_pillar", "reload_modules", "force_reload_modules", "failhard"]
            .iter()
            .any(|key| low.flag(key))
        || matches!(&*chunk.module, "environ" | "grains" | "module" | "saltutil" | "mount")
        || chunk.function == "accumulated"
        // The path is not known until the state runs.
        || (!matches!(&*chunk.module, "cmd" | "test")
            && texts(chunk, &["name", "source", "target"]).any(|text| text.starts_with("__slot__:")))
}

/// The texts of some arguments. A mapping gives its keys and values: a source with its hash, a `fun` with its path.
fn texts<'a>(chunk: &'a Chunk, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let items = keys.iter().filter_map(|key| chunk.low.get(key)).flat_map(Value::as_items);
    let parts = |item: &'a Value| {
        let entries = item.as_map().into_iter().flatten();
        entries.flat_map(|(key, value)| value.as_items().iter().chain([key])).chain([item])
    };
    items.flat_map(parts).filter_map(Value::as_str)
}

/// A local path as it is written and, if that differs, with the links that exist so far resolved.
fn spellings(text: &str) -> Vec<PathBuf> {
    let path = Path::new(text.strip_prefix("file://").unwrap_or(text));
    let mut spellings = if path.is_absolute() { vec![normalize(path), real_path(path)] } else { Vec::new() };
    spellings.dedup();
    spellings
}

/// The paths and databases that a state uses, each with whether it changes them.
fn touched(chunk: &Chunk) -> Vec<(PathBuf, bool)> {
    let paths = |keys: &'static [&str]| texts(chunk, keys).flat_map(spellings);
    let words = |keys: &'static [&str]| {
        let is_gap = |letter: char| letter.is_whitespace() || "'\"<>|&;()=`".contains(letter);
        texts(chunk, keys).flat_map(move |line| line.split(is_gap)).flat_map(spellings)
    };
    let mut changed: Vec<PathBuf> = paths(&["target", "creates", "file"]).collect();
    let mut read: Vec<PathBuf> = paths(&["source", "sources", "cwd", "bin_env", "requirements"]).collect();
    // What a command does with a path can't be told, but it must at least see what came before.
    read.extend(words(&["onlyif", "unless", "check_cmd"]));
    if chunk.dotted_function() == "file.rename" {
        changed.extend(paths(&["source"]));
    }
    match &*chunk.module {
        "cmd" => read.extend(words(&["name"])),
        "test" => {}
        // A package brings users of its own, and files that may be anywhere.
        "pkg" => changed.extend([PACKAGES.into(), ACCOUNTS.into(), "/".into()]),
        "pkgrepo" | "debconf" | "alternatives" | "pip" => changed.extend([PACKAGES.into(), ACCOUNTS.into()]),
        "user" | "group" => changed.extend(paths(&["home"]).chain([ACCOUNTS.into()])),
        "service" => {
            changed.push(Path::new("service").join(&chunk.name));
            read.push(PACKAGES.into());
        }
        // Each of these edits one file or setting for all of its states.
        module @ ("cron" | "host" | "sysctl" | "kmod" | "ssh_auth" | "ssh_known_hosts" | "locale"
        | "timezone") => changed.push(module.into()),
        _ => changed.extend(paths(&["name"])),
    }
    if ["user", "group", "runas"].iter().any(|key| chunk.low.flag(key)) {
        read.push(ACCOUNTS.into());
    }
    changed.into_iter().map(|path| (path, true)).chain(read.into_iter().map(|path| (path, false))).collect()
}

#[derive(Default)]
struct Uses {
    changer: Option<usize>,
    readers: Vec<usize>,
}

#[derive(Default)]
struct Resources(BTreeMap<PathBuf, Uses>);

impl Resources {
    /// The earlier states that clash with this use, at the path, above it or below it.
    fn before(&self, path: &Path, changes: bool) -> Vec<usize> {
        let above = path.ancestors().skip(1).filter_map(|folder| self.0.get(folder));
        let below = self
            .0
            .range(path.to_owned()..)
            .take_while(|(other, _)| other.starts_with(path))
            .map(|(_, uses)| uses);
        above
            .chain(below)
            .flat_map(|uses| uses.changer.iter().chain(uses.readers.iter().filter(|_| changes)))
            .copied()
            .collect()
    }

    fn note(&mut self, path: PathBuf, changes: bool, place: usize) {
        let uses = self.0.entry(path).or_default();
        if changes {
            *uses = Uses { changer: Some(place), readers: Vec::new() };
        } else {
            uses.readers.push(place);
        }
    }
}
