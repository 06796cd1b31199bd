//! Finds the chunks that a requisite's target means.

use foldhash::{HashMap, HashMapExt};

use super::Chunk;
use crate::pattern;
use crate::value::Value;

/// The targets of a requisite, each as a module (or `id`, or `sls`) and what it names.
pub fn targets(written: &Value) -> Vec<(String, &Value)> {
    let mut targets = Vec::new();
    for entry in written.as_items() {
        match entry.as_map() {
            Some(entry) => {
                let all_count = written.as_map().is_some();
                let entries = entry.iter().take(if all_count { usize::MAX } else { 1 });
                targets.extend(entries.map(|(module, name)| {
                    (module.text().split('.').next().unwrap_or_default().to_owned(), name)
                }));
            }
            None => targets.push(("id".to_owned(), entry)),
        }
    }
    targets.retain(|(_, name)| !name.is_null());
    targets
}

pub struct Lookup<'a> {
    chunks: &'a [Chunk],
    by_name: HashMap<&'a str, Vec<usize>>,
    by_sls: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Lookup<'a> {
    pub fn new(chunks: &'a [Chunk]) -> Self {
        let mut lookup =
            Self { chunks, by_name: HashMap::with_capacity(2 * chunks.len()), by_sls: HashMap::new() };
        for (place, Chunk { origin, name, .. }) in chunks.iter().enumerate() {
            for key in [&origin.id, name] {
                lookup.by_name.entry(key).or_default().push(place);
            }
            for sls in origin.sls().into_iter().chain(origin.included_from().iter().filter_map(Value::as_str))
            {
                lookup.by_sls.entry(sls).or_default().push(place);
            }
        }
        lookup
    }

    /// The places of the matching chunks, in order.
    pub fn find(&self, module: &str, target: &str) -> Vec<usize> {
        let table = if module == "sls" { &self.by_sls } else { &self.by_name };
        let mut found: Vec<usize> = table.get(target).cloned().unwrap_or_default();
        if pattern::is_glob(target) {
            found.extend(
                table.iter().filter(|(key, _)| pattern::glob(target, key)).flat_map(|(_, places)| places),
            );
            found.sort_unstable();
        }
        found.dedup();
        found.retain(|&place| matches!(module, "id" | "sls") || self.chunks[place].module == module);
        found
    }

    pub fn hint(&self, module: &str, target: &str) -> String {
        match self.by_name.get(target).filter(|_| module != "sls") {
            Some(places) => format!("; did you mean '{}: {target}'?", self.chunks[places[0]].module),
            None => crate::suggest::hint(
                target,
                if module == "sls" { &self.by_sls } else { &self.by_name }.keys(),
            ),
        }
    }
}
