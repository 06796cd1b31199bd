//! What states need of each other. Many states may need the same many others, so those are listed once, as a
//! group, and nothing here costs as much as their pairs.

use std::ops::Index;

use serde::{Deserialize, Serialize};

use super::plan::Requisite;

pub type Need = (Requisite, Target);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Target {
    State(usize),
    /// Each of the states of a group.
    Group(usize),
}

/// The states of each group.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Groups(Vec<Vec<usize>>);

impl Index<usize> for Groups {
    type Output = [usize];

    fn index(&self, group: usize) -> &[usize] {
        &self.0[group]
    }
}

impl FromIterator<Vec<usize>> for Groups {
    fn from_iter<I: IntoIterator<Item = Vec<usize>>>(groups: I) -> Self {
        Self(groups.into_iter().collect())
    }
}

impl Groups {
    /// Returns the new group's number.
    pub fn add(&mut self, states: Vec<usize>) -> usize {
        self.0.push(states);
        self.0.len() - 1
    }

    pub fn join(&mut self, group: usize, state: usize) {
        self.0[group].push(state);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub fn states<'a>(&'a self, target: &'a Target) -> &'a [usize] {
        match target {
            Target::State(state) => std::slice::from_ref(state),
            Target::Group(group) => &self[*group],
        }
    }

    /// Needs one state at a time, in the order of their mention.
    pub fn pairs(&self, needs: &[Need]) -> Vec<(Requisite, usize)> {
        let pairs =
            needs.iter().flat_map(|(kind, target)| self.states(target).iter().map(|&state| (*kind, state)));
        pairs.collect()
    }
}

/// Tells when all that a state needs has ended.
pub struct Countdown {
    states: Vec<Counter>,
    groups: Vec<Counter>,
}

#[derive(Clone, Default)]
struct Counter {
    unmet: usize,
    /// The states that need this one, and the groups that it is in.
    waiting: Vec<Target>,
}

impl Countdown {
    /// Takes the needs of each state. None may be of an empty group, which would never end.
    pub fn new<'a>(needs: impl ExactSizeIterator<Item = &'a [Need]>, groups: &Groups) -> Self {
        let counters = |count| vec![Counter::default(); count];
        let mut countdown = Self { states: counters(needs.len()), groups: counters(groups.count()) };
        let mut link = |waiter, awaited| {
            countdown.counter(waiter).unmet += 1;
            countdown.counter(awaited).waiting.push(waiter);
        };
        for (state, needs) in needs.enumerate() {
            needs.iter().for_each(|&(_, target)| link(Target::State(state), target));
        }
        for (group, states) in groups.iter().enumerate() {
            states.iter().for_each(|&state| link(Target::Group(group), Target::State(state)));
        }
        countdown
    }

    pub fn is_waiting(&self, state: usize) -> bool {
        self.states[state].unmet > 0
    }

    /// Ends a state, whether or not it still waits, and calls `ready` with those that then wait no longer.
    pub fn end(&mut self, state: usize, mut ready: impl FnMut(usize)) {
        self.states[state].unmet = 0;
        self.release(Target::State(state), &mut ready);
    }

    fn release(&mut self, ended: Target, ready: &mut impl FnMut(usize)) {
        for waiter in std::mem::take(&mut self.counter(ended).waiting) {
            let unmet = &mut self.counter(waiter).unmet;
            match (std::mem::replace(unmet, unmet.saturating_sub(1)), waiter) {
                (1, Target::State(state)) => ready(state),
                (1, Target::Group(_)) => self.release(waiter, ready),
                _ => {}
            }
        }
    }

    fn counter(&mut self, target: Target) -> &mut Counter {
        match target {
            Target::State(state) => &mut self.states[state],
            Target::Group(group) => &mut self.groups[group],
        }
    }
}
