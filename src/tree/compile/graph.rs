//! The chunks of a run and the requisites between them.

use std::cell::LazyCell;
use std::collections::HashMap;

use lang::pattern;
use lang::value::Value;

use super::lookup::{Lookup, targets};
use super::{Chunk, Problems};
use crate::function::{Cx, Kind};
use crate::job::plan::Requisite::{self, *};

/// Salt adds edges in this order, which decides ties between states.
const KINDS: [Requisite; 10] =
    [Require, RequireAny, Watch, WatchAny, Prereq, Onfail, OnfailAny, OnfailAll, Onchanges, OnchangesAny];

pub struct Graph {
    pub chunks: Vec<Chunk>,
    /// One for each chunk, at the same place, and then the probes.
    pub vertices: Vec<Vertex>,
    /// The vertices in running order.
    pub order: Vec<usize>,
    pub problems: Problems,
    pub(super) includes: HashMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct Vertex {
    pub chunk: usize,
    pub needs: Vec<(Requisite, usize)>,
    pub(super) dependants: Vec<(Requisite, usize)>,
    /// The vertex of its dry run, if it is the target of a `prereq`.
    probe: Option<usize>,
}

impl Graph {
    pub(super) fn new(
        cx: &Cx,
        mut chunks: Vec<Chunk>,
        includes: HashMap<String, Vec<String>>,
        mut problems: Problems,
    ) -> Self {
        chunks.iter_mut().for_each(|chunk| demote_watches(cx, chunk));
        let disabled = &cx.opts().disabled_requisites;
        let mut edges = Edges((0..chunks.len()).map(|chunk| Vertex { chunk, ..Vertex::default() }).collect());
        let lookup = LazyCell::new(|| Lookup::new(&chunks));
        for (place, chunk) in chunks.iter().enumerate() {
            for kind in KINDS.into_iter().filter(|kind| !disabled.iter().any(|name| name == kind.name())) {
                for (module, target) in chunk.low.get(kind.name()).map(targets).unwrap_or_default() {
                    let target = target.text();
                    let found = lookup.find(&module, &target);
                    let may_be_empty = module == "sls" && (problems.incomplete || pattern::is_glob(&target));
                    if found.is_empty() && !may_be_empty {
                        let (id, kind) = (&chunk.origin.id, kind.name());
                        let hint = if problems.incomplete {
                            ", unless it is in a file that did not render".into()
                        } else {
                            lookup.hint(&module, &target)
                        };
                        let problem = format!(
                            "Referenced state does not exist for requisite [{kind}: ({module}: {target})] of ID '{id}'{hint}"
                        );
                        problems.note(&chunk.origin, &target, problem);
                    }
                    found.into_iter().for_each(|other| edges.require(place, kind, other));
                }
            }
        }
        drop(lookup);
        let mut graph = Self { chunks, vertices: edges.0, order: Vec::new(), problems, includes };
        graph.sort();
        graph
    }

    pub fn is_probe(&self, vertex: usize) -> bool {
        vertex >= self.chunks.len()
    }

    pub fn chunk(&self, vertex: usize) -> &Chunk {
        &self.chunks[self.vertices[vertex].chunk]
    }

    /// Keeps only the states of one id, and what they need at any depth.
    pub fn narrow_to(&mut self, id: &str) {
        let mut kept: Vec<bool> = (0..self.vertices.len())
            .map(|vertex| !self.is_probe(vertex) && self.chunk(vertex).origin.id == id)
            .collect();
        for &vertex in self.order.iter().rev() {
            if kept[vertex] {
                self.vertices[vertex].needs.iter().for_each(|&(_, need)| kept[need] = true);
            }
        }
        self.order.retain(|&vertex| kept[vertex]);
    }

    /// As `state.show_lowstate` lists them: the target of a `prereq` stands once for its dry run, too.
    pub fn low_data(&self) -> Value {
        let low = |&vertex: &usize| {
            let own = &self.vertices[self.vertices[vertex].chunk];
            let mut low = self.chunk(vertex).low.clone();
            low.extend(own.probe.map(|_| ("__prereq__", true)));
            low.extend(
                own.needs.iter().find(|(kind, _)| *kind == Prereq).map(|_| ("__prerequiring__", true)),
            );
            low
        };
        self.order.iter().map(low).collect()
    }
}

/// In a module that has no `mod_watch`, a watch is a plain requirement.
fn demote_watches(cx: &Cx, chunk: &mut Chunk) {
    for (watch, require) in [("watch", "require"), ("watch_any", "require_any")] {
        if chunk.low.contains(watch)
            && !cx.runtime.has(cx, Kind::State, &format!("{}.mod_watch", chunk.module))
        {
            let watched = chunk.low.remove(watch).unwrap_or_default();
            let required = chunk.low.entry(require);
            *required = [required.as_items(), watched.as_items()].concat().into();
        }
    }
}

struct Edges(Vec<Vertex>);

impl Edges {
    fn link(&mut self, vertex: usize, kind: Requisite, need: usize) {
        self.0[vertex].needs.push((kind, need));
        self.0[need].dependants.push((kind, vertex));
    }

    fn require(&mut self, vertex: usize, kind: Requisite, target: usize) {
        let need = if kind == Prereq { self.probe_of(target) } else { target };
        // A dry run has the needs of the real one.
        self.0[vertex].probe.into_iter().chain([vertex]).for_each(|needy| self.link(needy, kind, need));
        if kind == Prereq {
            self.link(target, Require, vertex);
        }
    }

    fn probe_of(&mut self, target: usize) -> usize {
        if let Some(probe) = self.0[target].probe {
            return probe;
        }
        let probe = self.0.len();
        self.0.push(Vertex { chunk: target, ..Vertex::default() });
        self.0[target].probe = Some(probe);
        self.0[target].needs.clone().into_iter().for_each(|(kind, need)| self.link(probe, kind, need));
        probe
    }
}
