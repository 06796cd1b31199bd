//! What a newly compiled plan takes over from the one before it, and which of its states differ.

use foldhash::{HashMap, HashSet};
use lang::error::Result;
use lang::value::{Map, Value};

use super::{Known, Standing, is_conditional};
use crate::job::needs::{Need, Target};
use crate::job::notes::{PillarRead, Source};
use crate::job::pillar::below;
use crate::job::plan::{Node, Plan, Purpose, Requisite};
use crate::job::{Effect, SharedLists};
use crate::os::stamp::{Stamp, digest};

/// Of each node's declaration, apart from what an edit elsewhere shifts.
pub fn digests(plan: &Plan) -> Result<Vec<Stamp>> {
    let of_tag = |&node: &usize| digest(&plan.nodes[node].tag);
    let groups =
        Vec::from_iter(plan.groups.iter().map(|all| all.iter().map(of_tag).fold(0, Stamp::wrapping_add)));
    let of_need = |(kind, target): &Need| match target {
        _ if *kind == Requisite::After => 0,
        Target::State(node) => digest((kind, of_tag(node))),
        Target::Group(group) => digest((kind, groups[*group])),
    };
    let of_node = |node: &Node| {
        let mut low: Map = node.low.unpack()?;
        // A shared list goes by its number, so the states that it means stand for it.
        let is_shortened = low.values().any(SharedLists::has_reference);
        let needs = is_shortened.then(|| node.rules.needs.iter().map(of_need).fold(0, Stamp::wrapping_add));
        low.retain(|key, value| {
            key != "order" && key != "__sls_included_from__" && !SharedLists::has_reference(value)
        });
        Ok(digest((Value::from(low).repr().to_string(), needs)))
    };
    plan.nodes.iter().map(of_node).collect()
}

impl Standing {
    /// All that its states have asked of the file roots.
    pub(super) fn sources(&self) -> Vec<Source> {
        let all = self.states.iter().flat_map(|known| &known.sources).map(|(source, _)| source);
        HashSet::from_iter(all).into_iter().cloned().collect()
    }

    /// Returns the states that are due, and the new place of each old one. `sources` has their stamps of now.
    pub(super) fn succeed(
        &mut self,
        mut old: Self,
        sources: &HashMap<Source, Stamp>,
    ) -> (Vec<usize>, Vec<Option<usize>>) {
        let is_state = |(_, node): &(usize, &Node)| node.rules.purpose == Purpose::Apply;
        let states = self.plan.nodes.iter().enumerate().filter(is_state);
        let by_tag: HashMap<&str, usize> = states.map(|(place, node)| (&*node.tag, place)).collect();
        let place_of = |old: (usize, &Node)| by_tag.get(&*old.1.tag).copied().filter(|_| is_state(&old));
        let places: Vec<_> = old.plan.nodes.iter().enumerate().map(place_of).collect();

        let (mut pillar, mut fed) = (PillarChanges::default(), Vec::new());
        for (before, state) in places.iter().enumerate().filter_map(|(before, now)| Some((before, (*now)?))) {
            let Known { digest, outcome, report, subjects, is_polled, sources: read, pillar: looked } =
                std::mem::take(&mut old.states[before]);
            let differs = digest != self.states[state].digest
                || read.iter().any(|(source, stamp)| sources.get(source) != Some(stamp))
                || looked.iter().any(|read| pillar.touch(read, &old.pillar, &self.pillar));
            // The new context has newer grains, modules and pillar than any effect.
            let mut effects = old.effects.remove(&before).unwrap_or_default();
            effects.retain(|it| matches!(it, Effect::Variable { .. } | Effect::Accumulate { .. }));
            if !is_conditional(&self.plan.nodes[state]) {
                self.states[state].is_polled = is_polled;
                self.set_subjects(state, subjects, &mut Vec::new());
            }
            match outcome.filter(|_| !differs) {
                Some(outcome) => {
                    self.set_outcome(state, outcome);
                    let known = &mut self.states[state];
                    (known.report, known.sources, known.pillar) = (report, read, looked);
                    self.effects.extend((!effects.is_empty()).then_some((state, effects)));
                }
                None if effects.iter().any(|it| matches!(it, Effect::Accumulate { .. })) => {
                    fed.extend(self.links.targets(state));
                }
                None => {}
            }
        }
        let mut due = self.unreached.clone();
        due.extend((0..self.states.len()).filter(|&state| self.has_failed(state)));
        due.extend(HashSet::from_iter(fed).into_iter().flat_map(|target| self.links.dependants(target)));
        (due.into_iter().collect(), places)
    }
}

/// Compares each part of the pillar once, however many states read it.
#[derive(Default)]
struct PillarChanges(HashMap<Vec<Value>, bool>);

impl PillarChanges {
    fn touch(&mut self, PillarRead { keys, is_whole }: &PillarRead, old: &Value, new: &Value) -> bool {
        if !is_whole {
            return below(new, keys).and_then(Value::as_map).is_none();
        }
        // As text, since 1 equals True, and two mappings in any order are equal.
        let text = |pillar| below(pillar, keys).map(|value| value.repr().to_string());
        *self.0.entry(keys.clone()).or_insert_with(|| text(old) != text(new))
    }
}
