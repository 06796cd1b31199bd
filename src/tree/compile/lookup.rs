//! Finds the chunks that a requisite's targets mean.

use std::cell::OnceCell;

use compact_str::CompactString;
use foldhash::{HashMap, HashMapExt};
use indexmap::IndexSet;
use lang::names::Names;
use lang::pattern;
use lang::value::Value;

use super::{Chunk, FEW};
use crate::job::SharedLists;
use crate::job::needs::{Groups, Target};

/// A target as it is written: a module (or `id`, or `sls`), and what it names.
pub type Written = (CompactString, CompactString);

pub fn targets(requisite: &Value) -> Vec<Written> {
    let mut targets = Vec::new();
    let mut add = |module: &str, name: &Value| {
        targets.extend((!name.is_null()).then(|| (module.into(), name.text().into())));
    };
    let most = if requisite.as_map().is_some() { usize::MAX } else { 1 };
    for entry in requisite.as_items() {
        match entry.as_map() {
            Some(entry) => entry
                .iter()
                .take(most)
                .for_each(|(module, name)| add(module.text().split('.').next().unwrap_or_default(), name)),
            None => add("id", entry),
        }
    }
    targets
}

/// The places of the chunks that have a key, in order. Nearly every name has one, and then takes no allocation.
struct Places {
    first: usize,
    others: Vec<usize>,
}

impl Places {
    fn iter(&self) -> impl Iterator<Item = usize> {
        std::iter::once(self.first).chain(self.others.iter().copied())
    }
}

#[derive(Default)]
struct Table<'a> {
    places: HashMap<&'a str, Places>,
    keys: OnceCell<Names<&'a str>>,
}

impl<'a> Table<'a> {
    fn add(&mut self, key: &'a str, place: usize) {
        let places = self.places.entry(key).or_insert(Places { first: place, others: Vec::new() });
        if places.first != place {
            places.others.push(place);
        }
    }

    fn keys(&self) -> &Names<&'a str> {
        self.keys.get_or_init(|| self.places.keys().copied().collect())
    }

    fn find(&self, name: &str) -> Vec<usize> {
        let mut found: Vec<usize> = self.places.get(name).into_iter().flat_map(Places::iter).collect();
        if pattern::is_glob(name) {
            found.extend(self.keys().matching(name).into_iter().flat_map(|key| self.places[key].iter()));
            found.sort_unstable();
        }
        found.dedup();
        found
    }
}

/// What a requisite's list comes to.
#[derive(Default)]
pub struct Found {
    /// In the order of their mention. Their states are the places of chunks.
    pub targets: Vec<Target>,
    /// Those of a shared list are given only once.
    pub missing: Vec<Written>,
}

pub struct Lookup<'a> {
    chunks: &'a [Chunk],
    lists: &'a SharedLists,
    by_name: Table<'a>,
    by_sls: Table<'a>,
    /// The answers that were costly, so that all who ask again get the same group.
    known_targets: HashMap<Written, Vec<Target>>,
    known_lists: HashMap<usize, Vec<Target>>,
}

impl<'a> Lookup<'a> {
    pub fn new(chunks: &'a [Chunk], lists: &'a SharedLists) -> Self {
        let mut by_name = Table { places: HashMap::with_capacity(2 * chunks.len()), ..Table::default() };
        let mut by_sls = Table::default();
        for (place, Chunk { origin, name, .. }) in chunks.iter().enumerate() {
            for key in [&origin.id, name] {
                by_name.add(key, place);
            }
            for sls in origin.sls().into_iter().chain(origin.included_from().iter().filter_map(Value::as_str))
            {
                by_sls.add(sls, place);
            }
        }
        Self { chunks, lists, by_name, by_sls, known_targets: HashMap::new(), known_lists: HashMap::new() }
    }

    /// Where a target or a shared list means more than a few chunks, they become one of `groups`.
    pub fn find(&mut self, requisite: &Value, groups: &mut Groups) -> Found {
        let mut found = Found::default();
        if !SharedLists::has_reference(requisite) {
            self.add_written(requisite, groups, &mut found);
            return found;
        }
        for entry in requisite.as_items() {
            match SharedLists::referred_to(entry) {
                Some(list) => self.add_shared(list, groups, &mut found),
                None => self.add_written(&vec![entry].into(), groups, &mut found),
            }
        }
        found
    }

    pub fn hint(&self, module: &str, name: &str) -> String {
        match self.by_name.places.get(name).filter(|_| module != "sls") {
            Some(places) => format!("; did you mean '{}: {name}'?", self.chunks[places.first].module),
            None => self.table(module).keys().hint(name),
        }
    }

    fn table(&self, module: &str) -> &Table<'a> {
        if module == "sls" { &self.by_sls } else { &self.by_name }
    }

    fn add_shared(&mut self, list: usize, groups: &mut Groups, found: &mut Found) {
        if !self.known_lists.contains_key(&list) {
            let mut inner = Found::default();
            self.add_written(&self.lists.entries(&[SharedLists::reference(list)]).into(), groups, &mut inner);
            found.missing.append(&mut inner.missing);
            let targets = IndexSet::<Target>::from_iter(inner.targets);
            let places: IndexSet<usize> = targets.iter().flat_map(|it| groups.states(it)).copied().collect();
            self.known_lists.insert(list, gather(Vec::from_iter(places), groups));
        }
        found.targets.extend(&self.known_lists[&list]);
    }

    fn add_written(&mut self, requisite: &Value, groups: &mut Groups, found: &mut Found) {
        for written in targets(requisite) {
            let meant =
                self.known_targets.get(&written).cloned().unwrap_or_else(|| self.search(&written, groups));
            if meant.is_empty() {
                found.missing.push(written);
            }
            found.targets.extend(meant);
        }
    }

    fn search(&mut self, written: &Written, groups: &mut Groups) -> Vec<Target> {
        let (module, name) = (written.0.as_str(), written.1.as_str());
        let mut places = self.table(module).find(name);
        let was_costly = places.len() > FEW || pattern::is_glob(name);
        places.retain(|&place| matches!(module, "id" | "sls") || self.chunks[place].module == module);
        let meant = gather(places, groups);
        if was_costly {
            self.known_targets.insert(written.clone(), meant.clone());
        }
        meant
    }
}

fn gather(places: Vec<usize>, groups: &mut Groups) -> Vec<Target> {
    if places.len() > FEW {
        vec![Target::Group(groups.add(places))]
    } else {
        places.into_iter().map(Target::State).collect()
    }
}
