//! Finds the chunks that a requisite's target means.

use compact_str::CompactString;
use foldhash::{HashMap, HashMapExt};
use lang::pattern;
use lang::value::Value;

use super::Chunk;

/// The targets of a requisite, each as a module (or `id`, or `sls`) and what it names.
pub fn targets(written: &Value) -> Vec<(CompactString, &Value)> {
    let mut targets = Vec::new();
    for entry in written.as_items() {
        match entry.as_map() {
            Some(entry) => {
                let all_count = written.as_map().is_some();
                let entries = entry.iter().take(if all_count { usize::MAX } else { 1 });
                targets.extend(entries.map(|(module, name)| {
                    (module.text().split('.').next().unwrap_or_default().into(), name)
                }));
            }
            None => targets.push(("id".into(), entry)),
        }
    }
    targets.retain(|(_, name)| !name.is_null());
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

type Table<'a> = HashMap<&'a str, Places>;

fn add<'a>(table: &mut Table<'a>, key: &'a str, place: usize) {
    let places = table.entry(key).or_insert(Places { first: place, others: Vec::new() });
    if places.first != place {
        places.others.push(place);
    }
}

pub struct Lookup<'a> {
    chunks: &'a [Chunk],
    by_name: Table<'a>,
    by_sls: Table<'a>,
}

impl<'a> Lookup<'a> {
    pub fn new(chunks: &'a [Chunk]) -> Self {
        let mut lookup =
            Self { chunks, by_name: HashMap::with_capacity(2 * chunks.len()), by_sls: HashMap::new() };
        for (place, Chunk { origin, name, .. }) in chunks.iter().enumerate() {
            for key in [&origin.id, name] {
                add(&mut lookup.by_name, key, place);
            }
            for sls in origin.sls().into_iter().chain(origin.included_from().iter().filter_map(Value::as_str))
            {
                add(&mut lookup.by_sls, sls, place);
            }
        }
        lookup
    }

    /// The places of the matching chunks, in order.
    pub fn find(&self, module: &str, target: &str) -> Vec<usize> {
        let table = if module == "sls" { &self.by_sls } else { &self.by_name };
        let mut found: Vec<usize> = table.get(target).into_iter().flat_map(Places::iter).collect();
        if pattern::is_glob(target) {
            let matching = table.iter().filter(|(key, _)| pattern::glob(target, key));
            found.extend(matching.flat_map(|(_, places)| places.iter()));
            found.sort_unstable();
        }
        found.dedup();
        found.retain(|&place| matches!(module, "id" | "sls") || self.chunks[place].module == module);
        found
    }

    pub fn hint(&self, module: &str, target: &str) -> String {
        match self.by_name.get(target).filter(|_| module != "sls") {
            Some(places) => format!("; did you mean '{}: {target}'?", self.chunks[places.first].module),
            None => {
                lang::suggest::hint(target, if module == "sls" { &self.by_sls } else { &self.by_name }.keys())
            }
        }
    }
}
