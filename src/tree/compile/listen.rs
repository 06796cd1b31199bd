//! `listen` and `listen_in`: the `mod_watch` calls at the end of a run.

use foldhash::HashMap;
use indexmap::IndexMap;
use lang::map;

use super::declaration::is_requisite;
use super::lookup::{Found, Lookup};
use super::{Chunk, Graph};
use crate::job::needs::{Groups, Target};

/// A chunk to run last, if any of the chunks that it hears has changed. One that hears none always runs.
pub struct Listener {
    pub chunk: Chunk,
    pub hears: Vec<Target>,
}

impl Graph {
    /// Adds the groups that they hear to `groups`.
    pub fn listeners(&self, groups: &mut Groups) -> Vec<Listener> {
        if !self.chunks.iter().any(|chunk| chunk.low.contains("listen") || chunk.low.contains("listen_in")) {
            return Vec::new();
        }
        let mut lookup = Lookup::new(&self.chunks, &self.lists);
        let (mut heard, mut failures): (IndexMap<usize, Vec<Target>>, Vec<Listener>) = Default::default();
        // For each group that a `listen_in` names, the group of the chunks that name it.
        let mut speakers: HashMap<usize, usize> = HashMap::default();
        for &place in self.order.iter().filter(|&&vertex| !self.is_probe(vertex)) {
            let chunk = &self.chunks[place];
            for key in ["listen", "listen_in"] {
                let Some(requisite) = chunk.low.get(key) else { continue };
                let Found { targets, mut missing } = lookup.find(requisite, groups);
                // Salt passes over a bare id that no state has.
                for (_, name) in missing.extract_if(.., |(module, _)| key == "listen" && *module == "id") {
                    tracing::warn!("ID '{}' listens to '{name}', which does not exist", chunk.origin.id);
                }
                let failures_of = missing.iter().map(|(module, name)| failure(chunk, module, name));
                failures.extend(failures_of.map(|chunk| Listener { chunk, hears: Vec::new() }));
                let mut hear = |listener, speaker| heard.entry(listener).or_default().push(speaker);
                for target in targets {
                    match target {
                        _ if key == "listen" => hear(place, target),
                        Target::State(listener) => hear(listener, Target::State(place)),
                        Target::Group(listeners) => {
                            let theirs = *speakers.entry(listeners).or_insert_with(|| {
                                let theirs = groups.add(Vec::new());
                                groups[listeners].iter().for_each(|&it| hear(it, Target::Group(theirs)));
                                theirs
                            });
                            groups.join(theirs, place);
                        }
                    }
                }
            }
        }
        heard
            .into_iter()
            .map(|(place, hears)| Listener { chunk: mod_watch(&self.chunks[place]), hears })
            .chain(failures)
            .collect()
    }
}

fn mod_watch(declared: &Chunk) -> Chunk {
    let mut chunk = Chunk { function: "mod_watch".into(), ..declared.clone() };
    chunk.origin.id = format!("listener_{}", declared.origin.id);
    chunk.low.retain(|key, _| !is_requisite(&key.text()));
    chunk.low.extend([("sfun", &declared.function), ("fun", &chunk.function), ("__id__", &chunk.origin.id)]);
    chunk
}

fn failure(declared: &Chunk, module: &str, target: &str) -> Chunk {
    let (name, error) = (format!("listen_{module}"), "Listen_Error".to_owned());
    let refusal = format!("Referenced state {module}: {target} does not exist");
    let low = map! { "name" => &name, "__refusal__" => refusal };
    let mut chunk = Chunk { module: error.clone(), function: error, name, low, ..declared.clone() };
    chunk.origin.id = format!("listen_{target}");
    chunk
}
