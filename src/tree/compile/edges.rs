//! Links vertices by their requisites, and adds the dry runs that `prereq` calls for.

use foldhash::HashMap;

use super::urgency::Claim;
use crate::job::needs::{Groups, Need, Target};
use crate::job::plan::Requisite::{self, Prereq, Require};

#[derive(Default)]
pub struct Vertex {
    pub chunk: usize,
    /// Their states are vertices.
    pub needs: Vec<Need>,
    /// The vertex of its dry run, if it is the target of a `prereq`.
    pub(super) probe: Option<usize>,
}

#[derive(Default)]
pub struct Edges {
    pub vertices: Vec<Vertex>,
    pub groups: Groups,
    pub claims: Vec<Claim>,
    /// By the group that is the target of a `prereq`.
    prereqs: HashMap<usize, PrereqGroups>,
}

#[derive(Clone, Copy)]
struct PrereqGroups {
    probes: usize,
    /// The states that have the `prereq`, which each of its targets requires.
    forerunners: usize,
}

impl Edges {
    pub fn new(chunks: usize) -> Self {
        Self {
            vertices: (0..chunks).map(|chunk| Vertex { chunk, ..Vertex::default() }).collect(),
            ..Self::default()
        }
    }

    pub fn require(&mut self, vertex: usize, kind: Requisite, target: Target) {
        let (own, mut need) = (Target::State(vertex), target);
        if kind == Prereq {
            need = self.precede(vertex, target);
        }
        // A dry run has the needs of the real one.
        for needy in self.vertices[vertex].probe.into_iter().chain([vertex]) {
            self.vertices[needy].needs.push((kind, need));
        }
        self.claims.push(Claim { kind, on: need, by: own });
        if kind == Prereq {
            self.claims.push(Claim { kind: Require, on: own, by: target });
        }
    }

    /// Has the targets require a vertex, and returns their dry runs.
    fn precede(&mut self, vertex: usize, target: Target) -> Target {
        match target {
            Target::State(state) => {
                let probe = self.probe_of(state);
                self.vertices[state].needs.push((Require, Target::State(vertex)));
                Target::State(probe)
            }
            Target::Group(group) => {
                let known = self.prereqs.get(&group).copied();
                let PrereqGroups { probes, forerunners } = known.unwrap_or_else(|| self.probe_all(group));
                self.groups.join(forerunners, vertex);
                Target::Group(probes)
            }
        }
    }

    fn probe_all(&mut self, group: usize) -> PrereqGroups {
        let (states, forerunners) = (self.groups[group].to_vec(), self.groups.add(Vec::new()));
        let probes = states.iter().map(|&state| self.probe_of(state)).collect();
        for state in states {
            self.vertices[state].needs.push((Require, Target::Group(forerunners)));
        }
        let made = PrereqGroups { probes: self.groups.add(probes), forerunners };
        self.prereqs.insert(group, made);
        made
    }

    fn probe_of(&mut self, state: usize) -> usize {
        if let Some(probe) = self.vertices[state].probe {
            return probe;
        }
        self.vertices.push(Vertex { chunk: state, needs: self.vertices[state].needs.clone(), probe: None });
        let probe = self.vertices.len() - 1;
        *self.vertices[state].probe.insert(probe)
    }
}
