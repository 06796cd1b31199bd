//! Decides which state of a plan starts next, and which is skipped. It does no I/O and knows no time.

mod outcomes;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeSet;

pub use outcomes::{Outcome, Outcomes};
pub use verdict::{Skip, Verdict};

use crate::job::needs::{Countdown, Groups};
use crate::job::plan::{Pace, Purpose, Rules};

/// A cursor walks the nodes in order. It stays on a serial node until that has ended, and passes any other,
/// which then starts as soon as its needs have ended.
pub struct Scheduler<'a> {
    nodes: Vec<&'a Rules>,
    outcomes: Outcomes<'a>,
    countdown: Countdown,
    cursor: usize,
    /// The serial node that the cursor has passed and that has not ended.
    holder: Option<usize>,
    /// Nodes that may start, apart from parallel ones.
    ready: BTreeSet<usize>,
    ready_parallel: BTreeSet<usize>,
    /// How many more parallel nodes may run at once.
    parallel_room: usize,
    /// Nodes that the cursor has passed and that have not ended, and how many of those have started.
    open: usize,
    running: usize,
    failed_hard: bool,
    listening: bool,
}

impl<'a> Scheduler<'a> {
    pub fn new(nodes: Vec<&'a Rules>, groups: &'a Groups, max_parallel: Option<usize>) -> Self {
        Self {
            outcomes: Outcomes::new(nodes.len(), groups),
            countdown: Countdown::new(nodes.iter().map(|rules| rules.needs.as_slice()), groups),
            nodes,
            cursor: 0,
            holder: None,
            ready: BTreeSet::new(),
            ready_parallel: BTreeSet::new(),
            parallel_room: max_parallel.unwrap_or(usize::MAX),
            open: 0,
            running: 0,
            failed_hard: false,
            listening: false,
        }
    }

    /// The next node to start. Whatever the verdict, it counts as running until it is given to [`Self::end`].
    pub fn start(&mut self) -> Option<(usize, Verdict)> {
        loop {
            let parallel = self.ready_parallel.first().filter(|_| self.parallel_room > 0);
            if let Some(&node) = self.ready.first().into_iter().chain(parallel).min() {
                self.parallel_room -= usize::from(self.ready_parallel.remove(&node));
                self.ready.remove(&node);
                self.running += 1;
                return Some((node, self.verdict(node)));
            }
            if !self.advance() {
                return None;
            }
        }
    }

    pub fn end(&mut self, node: usize, outcome: Outcome) {
        let rules = self.nodes[node];
        self.outcomes.note(node, outcome);
        self.running -= 1;
        self.open -= 1;
        self.parallel_room += usize::from(rules.pace == Pace::Parallel);
        self.holder.take_if(|holder| *holder == node);
        if rules.failhard && outcome.result == Some(false) && !self.listening {
            self.failed_hard = true;
            self.ready.clear();
            self.ready_parallel.clear();
        }
        let mut freed = Vec::new();
        self.countdown.end(node, |dependant| freed.push(dependant));
        for dependant in freed {
            if dependant < self.cursor && !self.failed_hard {
                self.make_ready(dependant);
            }
        }
    }

    /// How many nodes have started and not ended.
    pub fn running(&self) -> usize {
        self.running
    }

    pub fn outcome(&self, node: usize) -> Option<Outcome> {
        self.outcomes.of(node)
    }

    pub fn outcomes(&self) -> &Outcomes<'a> {
        &self.outcomes
    }

    pub fn verdict(&self, node: usize) -> Verdict {
        verdict::judge(self.nodes[node], &self.outcomes)
    }

    /// Moves the cursor past one node, if it may move.
    fn advance(&mut self) -> bool {
        if self.failed_hard && !self.listening && self.running == 0 {
            // What has changed is still owed its listeners.
            self.cursor = self.nodes.partition_point(|rules| rules.purpose != Purpose::Listener);
            (self.holder, self.open, self.listening) = (None, 0, true);
        }
        let node = self.cursor;
        let Some(rules) = self.nodes.get(node).filter(|_| self.holder.is_none()) else { return false };
        let is_listener = rules.purpose == Purpose::Listener;
        if !self.listening && (self.failed_hard || (is_listener && self.open > 0)) {
            return false;
        }
        self.listening = is_listener;
        self.holder = (rules.pace == Pace::Serial).then_some(node);
        self.cursor += 1;
        self.open += 1;
        if !self.countdown.is_waiting(node) || is_listener {
            self.make_ready(node);
        }
        true
    }

    fn make_ready(&mut self, node: usize) {
        let queue =
            if self.nodes[node].pace == Pace::Parallel { &mut self.ready_parallel } else { &mut self.ready };
        queue.insert(node);
    }
}
