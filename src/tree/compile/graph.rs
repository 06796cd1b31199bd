//! The chunks of a run and the requisites between them.

use std::collections::HashMap;

use lang::pattern;
use lang::value::Value;

use super::edges::{Edges, Vertex};
use super::lookup::{Found, Lookup, Written};
use super::{Chunk, Problems};
use crate::function::{Cx, Kind};
use crate::job::SharedLists;
use crate::job::needs::{Groups, Target};
use crate::job::plan::Requisite::{self, *};

/// Salt adds edges in this order, which decides ties between states.
const KINDS: [Requisite; 10] =
    [Require, RequireAny, Watch, WatchAny, Prereq, Onfail, OnfailAny, OnfailAll, Onchanges, OnchangesAny];

pub struct Graph {
    pub chunks: Vec<Chunk>,
    /// One for each chunk, at the same place, and then the probes.
    pub vertices: Vec<Vertex>,
    /// Of vertices.
    pub groups: Groups,
    /// What the requisites of the chunks refer to.
    pub lists: SharedLists,
    /// The vertices in running order.
    pub order: Vec<usize>,
    pub problems: Problems,
    pub(super) includes: HashMap<String, Vec<String>>,
}

impl Graph {
    pub(super) fn new(
        cx: &Cx,
        mut chunks: Vec<Chunk>,
        lists: SharedLists,
        includes: HashMap<String, Vec<String>>,
        mut problems: Problems,
    ) -> Self {
        chunks.iter_mut().for_each(|chunk| demote_watches(cx, chunk));
        let disabled = &cx.opts().disabled_requisites;
        let (mut edges, mut lookup) = (Edges::new(chunks.len()), None);
        for (place, chunk) in chunks.iter().enumerate() {
            for kind in KINDS.into_iter().filter(|kind| !disabled.iter().any(|name| name == kind.name())) {
                let Some(requisite) = chunk.low.get(kind.name()) else { continue };
                let lookup = lookup.get_or_insert_with(|| Lookup::new(&chunks, &lists));
                let Found { targets, missing } = lookup.find(requisite, &mut edges.groups);
                missing.iter().for_each(|target| note_missing(chunk, kind, target, lookup, &mut problems));
                targets.into_iter().for_each(|target| edges.require(place, kind, target));
            }
        }
        drop(lookup);
        let Edges { vertices, groups, claims, .. } = edges;
        let mut graph = Self { chunks, vertices, groups, lists, order: Vec::new(), problems, includes };
        graph.sort(&claims);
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
        let mut followed = foldhash::HashSet::<Target>::default();
        for &vertex in self.order.iter().rev() {
            if kept[vertex] {
                for (_, target) in self.vertices[vertex].needs.iter().filter(|need| followed.insert(need.1)) {
                    self.groups.states(target).iter().for_each(|&need| kept[need] = true);
                }
            }
        }
        self.order.retain(|&vertex| kept[vertex]);
    }

    /// As `state.show_lowstate` lists them: the target of a `prereq` stands once for its dry run, too.
    pub fn low_data(&self) -> Value {
        let low = |&vertex: &usize| {
            let own = &self.vertices[self.vertices[vertex].chunk];
            let mut low = self.lists.spell_out(&self.chunk(vertex).low);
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

fn note_missing(
    chunk: &Chunk,
    kind: Requisite,
    (module, name): &Written,
    lookup: &Lookup,
    problems: &mut Problems,
) {
    if module == "sls" && (problems.incomplete || pattern::is_glob(name)) {
        return;
    }
    let (id, kind) = (&chunk.origin.id, kind.name());
    let hint = if problems.incomplete {
        ", unless it is in a file that did not render".into()
    } else {
        lookup.hint(module, name)
    };
    let problem = format!(
        "Referenced state does not exist for requisite [{kind}: ({module}: {name})] of ID '{id}'{hint}"
    );
    problems.note(&chunk.origin, name, problem);
}
