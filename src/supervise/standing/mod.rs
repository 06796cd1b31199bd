//! A plan that outlasts its run, with what came of each state, so that a later job can run a part of it.
//!
//! It knows nothing of when that is due.

mod differences;
mod excerpt;
mod jobs;
mod tracker;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use excerpt::Links;
pub use jobs::{Errand, Round, Upkeep};
pub(super) use jobs::{compiled, run_kept};
use lang::error::Result;
use lang::value::{Map, Value};
pub(super) use tracker::Tracker;

use super::report;
use super::schedule::Outcome;
use crate::job::Effect;
use crate::job::event::has_changes;
use crate::job::notes::{Claim, Notes, PillarRead, Source, Subject};
use crate::job::plan::{Node, Plan, Purpose, Requisite};
use crate::job::protocol::Context;
use crate::os::stamp::Stamp;

/// States go by their place in the plan.
pub struct Standing {
    plan: Plan,
    context: Context,
    /// Unpacked once, and not in each job.
    pillar: Value,
    has_no_log: bool,
    links: Links,
    states: Vec<Known>,
    /// Of the states that had any.
    effects: BTreeMap<usize, Vec<Effect>>,
    keepers: Keepers,
    /// The members of each group that have failed.
    failures: Vec<BTreeSet<usize>>,
    /// The states that no job has come to, for a `failhard` or a stop.
    unreached: BTreeSet<usize>,
}

/// The states that manage each subject.
pub type Keepers = BTreeMap<Subject, BTreeSet<usize>>;

/// A state as of the last job that ran it.
#[derive(Clone, Default)]
struct Known {
    /// Of its declaration.
    digest: Stamp,
    outcome: Option<Outcome>,
    report: Option<Map>,
    subjects: Vec<Subject>,
    is_polled: bool,
    sources: Vec<(Source, Stamp)>,
    pillar: Vec<PillarRead>,
}

/// What came of one state in one job.
struct Ending {
    state: usize,
    outcome: Outcome,
    /// The reports of further states that it ran itself.
    inner: Value,
    report: Option<Map>,
    notes: Option<Notes>,
    effects: Vec<Effect>,
}

/// As much of an [`Ending`] as a watch goes by.
pub struct Visit {
    pub state: usize,
    pub result: Option<bool>,
    pub has_changed: bool,
    pub is_polled: bool,
    pub claims: Vec<Claim>,
}

impl Standing {
    fn new(plan: Plan, context: Context) -> Result<Self> {
        let known = |digest| Known { digest, ..Known::default() };
        let is_state = |&node: &usize| plan.nodes[node].rules.purpose == Purpose::Apply;
        Ok(Self {
            context,
            pillar: plan.pillar.unpack()?.into(),
            has_no_log: plan.nodes.iter().any(|node| node.no_log),
            links: Links::new(&plan),
            states: differences::digests(&plan)?.into_iter().map(known).collect(),
            effects: BTreeMap::new(),
            keepers: Keepers::new(),
            failures: vec![BTreeSet::new(); plan.groups.count()],
            unreached: (0..plan.nodes.len()).filter(is_state).collect(),
            plan,
        })
    }

    pub fn keepers(&self) -> &Keepers {
        &self.keepers
    }

    pub fn is_dry(&self) -> bool {
        self.context.opts.test
    }

    /// How many states manage some path, and how many are polled.
    pub fn count(&self) -> (usize, usize) {
        let count = |test: fn(&Known) -> bool| self.states.iter().filter(|known| test(known)).count();
        (count(|known| !known.subjects.is_empty()), count(|known| known.is_polled))
    }

    /// A state's id, and the path if that may be shown with it.
    pub fn describe<'a>(&self, state: usize, path: Option<&'a Path>) -> (&str, Option<&'a Path>) {
        let node = &self.plan.nodes[state];
        (report::public_id(node), path.filter(|_| !node.no_log))
    }

    /// Adds to `released` the subjects that no state manages any longer. A trial tells only what a state manages.
    fn absorb(&mut self, ending: Ending, is_trial: bool, released: &mut Vec<Subject>) -> Visit {
        let Ending { state, outcome, inner, report, notes, effects } = ending;
        let has_notes = notes.is_some();
        let Notes { mut claims, is_polled, sources, pillar } = notes.unwrap_or_default();
        if is_conditional(&self.plan.nodes[state]) {
            claims.clear();
        } else if is_polled || !claims.is_empty() {
            self.states[state].is_polled = is_polled;
            self.set_subjects(state, claims.iter().map(|claim| claim.subject.clone()).collect(), released);
        }
        if !is_trial {
            self.set_outcome(state, outcome);
            let known = &mut self.states[state];
            known.report = report;
            if has_notes {
                (known.sources, known.pillar) = (sources, pillar);
            }
            // A state that finds nothing to do has no effects, and yet its earlier ones hold.
            let kept = self.effects.get(&state).map_or(&[][..], Vec::as_slice);
            if effects.iter().any(Effect::is_change) || (kept.is_empty() && !effects.is_empty()) {
                self.effects.insert(state, effects);
            }
        }
        let is_polled = self.states[state].is_polled;
        let mut results = inner.as_items().iter().filter_map(|it| it.get("result")).map(Value::as_bool);
        let result =
            results.find(|it| outcome.result == Some(true) && *it != Some(true)).unwrap_or(outcome.result);
        let has_changed = outcome.changed || inner.as_items().iter().any(has_changes);
        Visit { state, result, has_changed, is_polled, claims }
    }

    fn set_subjects(&mut self, state: usize, subjects: Vec<Subject>, released: &mut Vec<Subject>) {
        if self.states[state].subjects == subjects {
            return;
        }
        let old = std::mem::replace(&mut self.states[state].subjects, subjects);
        old.iter().for_each(|subject| _ = self.keepers.get_mut(subject).map(|all| all.remove(&state)));
        for subject in &self.states[state].subjects {
            self.keepers.entry(subject.clone()).or_default().insert(state);
        }
        for subject in old {
            if self.keepers.get(&subject).is_some_and(BTreeSet::is_empty) {
                self.keepers.remove(&subject);
                released.push(subject);
            }
        }
    }

    fn set_outcome(&mut self, state: usize, outcome: Outcome) {
        self.states[state].outcome = Some(outcome);
        self.unreached.remove(&state);
        for &(group, _) in self.links.memberships(state) {
            match outcome.has_failed() {
                true => self.failures[group].insert(state),
                false => self.failures[group].remove(&state),
            };
        }
    }

    fn has_failed(&self, state: usize) -> bool {
        self.states[state].outcome.is_some_and(|outcome| outcome.has_failed())
    }
}

/// Such a state runs only for what another does, so a run would not put right what it made.
fn is_conditional(node: &Node) -> bool {
    use Requisite::{Onchanges, OnchangesAny, Prereq};
    node.rules
        .needs
        .iter()
        .any(|(kind, _)| kind.is_onfail() || matches!(kind, Onchanges | OnchangesAny | Prereq))
}
