//! Goes with a run of an excerpt: speaks for the states that are left out, and notes what comes of the others.

use foldhash::{HashMap, HashSet};
use lang::value::{Map, Value};

use super::excerpt::Role;
use super::{Ending, Standing};
use crate::job::Effect;
use crate::job::event::Planned;
use crate::job::notes::Notes;
use crate::job::pillar::Editions;
use crate::job::plan::{Purpose, Requisite};
use crate::supervise::schedule::{Outcome, Verdict};

/// Its methods take the number of a node in the excerpt.
pub struct Tracker<'a> {
    standing: &'a Standing,
    cast: &'a [(usize, Role)],
    /// In the order in which the states ended.
    endings: &'a mut Vec<Ending>,
    under_way: HashMap<usize, (Option<Notes>, Vec<Effect>)>,
    /// The states that have effects of their own in this run.
    begun: HashSet<usize>,
    /// The kept effects of all states before this one have been given out.
    replayed_to: usize,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(
        standing: &'a Standing,
        cast: &'a [(usize, Role)],
        endings: &'a mut Vec<Ending>,
    ) -> Self {
        Self {
            standing,
            cast,
            endings,
            under_way: HashMap::default(),
            begun: HashSet::default(),
            replayed_to: 0,
        }
    }

    pub fn pillar(&self) -> Editions {
        Editions::unpacked(self.standing.plan.pillar.clone(), self.standing.pillar.clone())
    }

    pub fn mark_optional(&self, states: &mut [Planned]) {
        states.iter_mut().zip(self.cast).for_each(|(state, (_, role))| state.optional |= *role != Role::Due);
    }

    /// False for a listener, and for the dry run of a `prereq`.
    pub fn takes_notes(&self, node: usize) -> bool {
        self.standing.plan.nodes[self.cast[node].0].rules.purpose == Purpose::Apply
    }

    /// The outcome of a node that is not to run.
    pub fn carried(&self, node: usize, verdict: &Verdict) -> Option<Outcome> {
        let (state, role) = self.cast[node];
        let needs = &self.standing.plan.nodes[state].rules.needs;
        let waits_for_changes =
            || needs.iter().any(|(kind, _)| matches!(kind, Requisite::Onchanges | Requisite::OnchangesAny));
        let runs = match (role, verdict) {
            (Role::Due, _) => true,
            (Role::Follower, Verdict::Run { set_off }) => *set_off || waits_for_changes(),
            _ => false,
        };
        let (result, ran) = match self.standing.states[state].outcome {
            Some(Outcome { result, ran, .. }) => (result, ran),
            None => (Some(!self.takes_notes(node)), false),
        };
        (!runs).then_some(Outcome { result, ran, changed: false, quiet: false })
    }

    /// Returns the effects that the states before this one had when they last ran, and that this run lacks.
    pub fn begin(&mut self, node: usize) -> Vec<Effect> {
        let (state, from) = (self.cast[node].0, self.replayed_to);
        self.begun.insert(state);
        self.replayed_to = state.max(from);
        let earlier = self.standing.effects.range(from..self.replayed_to);
        earlier.filter(|(state, _)| !self.begun.contains(state)).flat_map(|(_, it)| it).cloned().collect()
    }

    /// Takes the notes out of the effects of an attempt.
    pub fn note(&mut self, node: usize, effects: &mut Vec<Effect>) {
        let (notes, kept) = self.under_way.entry(node).or_default();
        for effect in effects.extract_if(.., |effect| matches!(effect, Effect::Noted(_))) {
            if let Effect::Noted(noted) = effect {
                *notes = Some(*noted);
            }
        }
        kept.extend(effects.iter().filter(|effect| !matches!(effect, Effect::Wrote(_))).cloned());
    }

    pub fn end(&mut self, node: usize, outcome: Outcome, inner: Value, report: Option<&Map>) {
        let (notes, effects) = self.under_way.remove(&node).unwrap_or_default();
        if self.takes_notes(node) {
            let state = self.cast[node].0;
            self.endings.push(Ending { state, outcome, inner, report: report.cloned(), notes, effects });
        }
    }

    /// The last reports of the states before this one. Without them, `clean` would remove what those manage.
    pub fn earlier_reports(&self, node: usize) -> Map {
        let states = self.standing.plan.nodes.iter().zip(&self.standing.states).take(self.cast[node].0);
        states.filter_map(|(node, known)| Some((&node.tag, known.report.clone()?))).collect()
    }
}
