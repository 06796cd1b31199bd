//! `listen` and `listen_in`: the `mod_watch` calls at the end of a run.

use indexmap::IndexMap;
use lang::map;

use super::declaration::is_requisite;
use super::lookup::{Lookup, targets};
use super::{Chunk, Graph};

/// A chunk to run last, if any of the chunks that it hears has changed. One that hears none always runs.
pub struct Listener {
    pub chunk: Chunk,
    pub hears: Vec<usize>,
}

impl Graph {
    pub fn listeners(&self) -> Vec<Listener> {
        if !self.chunks.iter().any(|chunk| chunk.low.contains("listen") || chunk.low.contains("listen_in")) {
            return Vec::new();
        }
        let lookup = Lookup::new(&self.chunks);
        let (mut heard, mut missing): (IndexMap<usize, Vec<usize>>, Vec<Listener>) = Default::default();
        for &place in self.order.iter().filter(|&&vertex| !self.is_probe(vertex)) {
            let chunk = &self.chunks[place];
            for key in ["listen", "listen_in"] {
                for (module, target) in chunk.low.get(key).map(targets).unwrap_or_default() {
                    let found = lookup.find(&module, &target.text());
                    if found.is_empty() {
                        missing.push(Listener {
                            chunk: failure(chunk, &module, &target.text()),
                            hears: Vec::new(),
                        });
                    }
                    for other in found {
                        let (listener, speaker) =
                            if key == "listen" { (place, other) } else { (other, place) };
                        heard.entry(listener).or_default().push(speaker);
                    }
                }
            }
        }
        heard
            .into_iter()
            .map(|(place, hears)| Listener { chunk: mod_watch(&self.chunks[place]), hears })
            .chain(missing)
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
