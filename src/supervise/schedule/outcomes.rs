//! What has come of each node, and of each group so far. No question about a group reads all of its nodes.

use indexmap::IndexSet;

use crate::job::needs::{Groups, Need, Target};
use crate::job::plan::Requisite::{self, Watch, WatchAny};

/// As much of a state's result as its dependants go by.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Outcome {
    pub result: Option<bool>,
    pub changed: bool,
    /// False if its requisites kept it from running.
    pub ran: bool,
    /// The state asked that its changes set off nothing: Salt's `skip_req`.
    pub quiet: bool,
}

impl Outcome {
    pub fn has_failed(&self) -> bool {
        self.result == Some(false)
    }

    pub fn sets_off(&self) -> bool {
        self.changed && !self.has_failed()
    }
}

pub struct Outcomes<'a> {
    nodes: Vec<Option<Outcome>>,
    groups: &'a Groups,
    tallies: Vec<Tally>,
    /// The groups that each node is in, and its place in each.
    memberships: Vec<Vec<(usize, usize)>>,
}

#[derive(Clone, Default)]
struct Tally {
    /// There are only so many outcomes, however large the group.
    distinct: Vec<Outcome>,
    /// Places in the group.
    failed: Vec<usize>,
    changed: Vec<usize>,
}

impl<'a> Outcomes<'a> {
    pub fn new(count: usize, groups: &'a Groups) -> Self {
        let mut memberships = vec![Vec::new(); count];
        for (group, nodes) in groups.iter().enumerate() {
            nodes.iter().enumerate().for_each(|(place, &node)| memberships[node].push((group, place)));
        }
        Self {
            nodes: vec![None; count],
            groups,
            tallies: vec![Tally::default(); groups.count()],
            memberships,
        }
    }

    pub(super) fn note(&mut self, node: usize, outcome: Outcome) {
        self.nodes[node] = Some(outcome);
        for &(group, place) in &self.memberships[node] {
            let tally = &mut self.tallies[group];
            if !tally.distinct.contains(&outcome) {
                tally.distinct.push(outcome);
            }
            tally.failed.extend(outcome.has_failed().then_some(place));
            tally.changed.extend(outcome.sets_off().then_some(place));
        }
    }

    pub fn of(&self, node: usize) -> Option<Outcome> {
        self.nodes[node]
    }

    /// Each outcome that some node of the target has had.
    pub(super) fn among(&self, target: Target) -> &[Outcome] {
        match target {
            Target::State(node) => self.nodes[node].as_slice(),
            Target::Group(group) => &self.tallies[group].distinct,
        }
    }

    /// The nodes among these needs that failed, by requisite and then in running order.
    pub fn failed(&self, needs: &[Need]) -> Vec<usize> {
        let mut failed = self.select(needs, Outcome::has_failed, |tally| &tally.failed);
        failed.sort_unstable();
        failed.into_iter().map(|(_, node)| node).collect()
    }

    /// The watched nodes among these needs that changed. Those of a `watch` are in the order in which any
    /// requisite first mentions them, which is what Salt tells `mod_watch`.
    pub fn changed(&self, needs: &[Need]) -> Vec<usize> {
        let mut changed = self.select(needs, Outcome::sets_off, |tally| &tally.changed);
        let mentions: IndexSet<usize> = changed.iter().map(|&(_, node)| node).collect();
        changed.retain(|(kind, _)| matches!(kind, Watch | WatchAny));
        changed.sort_by_cached_key(|&(kind, node)| {
            (kind, mentions.get_index_of(&node).filter(|_| kind == Watch), node)
        });
        changed.dedup();
        changed.into_iter().map(|(_, node)| node).collect()
    }

    /// The nodes whose outcome passes a test, in the order of their mention. `listed` has those of a group.
    fn select(
        &self,
        needs: &[Need],
        test: fn(&Outcome) -> bool,
        listed: fn(&Tally) -> &Vec<usize>,
    ) -> Vec<(Requisite, usize)> {
        let mut selected = Vec::new();
        for &(kind, target) in needs {
            match target {
                Target::State(node) => selected.extend(self.nodes[node].filter(test).map(|_| (kind, node))),
                Target::Group(group) => {
                    let mut places = listed(&self.tallies[group]).clone();
                    places.sort_unstable();
                    selected.extend(places.into_iter().map(|place| (kind, self.groups[group][place])));
                }
            }
        }
        selected
    }
}
