//! Cuts a plan down to some states and what follows from them. The cost is that of the part, and not of the whole.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::Standing;
use crate::job::needs::{Groups, Need, Target};
use crate::job::plan::{Node, Pace, Plan, Purpose, Requisite, Rules};
use crate::os::stamp::Aspect;

/// Why a node is in an excerpt, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It does not run, and gives its last outcome to those that need it.
    StandIn,
    /// It runs if a state that it watches or listens to changes.
    Follower,
    Due,
}

pub struct Excerpt {
    pub plan: Plan,
    /// Of each node: its place in the whole plan, and its role.
    pub cast: Vec<(usize, Role)>,
}

/// A plan's requisites, from the other side.
pub struct Links {
    followers: HashMap<Target, Vec<usize>>,
    /// By any requisite.
    dependants: HashMap<Target, Vec<usize>>,
    /// The groups that each node is in, and its place in each.
    memberships: Vec<Vec<(usize, usize)>>,
}

impl Links {
    pub fn new(plan: &Plan) -> Self {
        use Requisite::{Listen, Onchanges, OnchangesAny, Watch, WatchAny};
        let (followers, dependants) = Default::default();
        let mut links = Self { followers, dependants, memberships: vec![Vec::new(); plan.nodes.len()] };
        for (place, node) in
            plan.nodes.iter().enumerate().filter(|(_, it)| it.rules.purpose != Purpose::Probe)
        {
            for &(kind, target) in &node.rules.needs {
                links.dependants.entry(target).or_default().push(place);
                if matches!(kind, Watch | WatchAny | Onchanges | OnchangesAny | Listen) {
                    links.followers.entry(target).or_default().push(place);
                }
            }
        }
        for (group, nodes) in plan.groups.iter().enumerate() {
            nodes.iter().enumerate().for_each(|(place, &node)| links.memberships[node].push((group, place)));
        }
        links
    }

    pub fn memberships(&self, node: usize) -> &[(usize, usize)] {
        &self.memberships[node]
    }

    pub fn dependants(&self, target: Target) -> &[usize] {
        self.dependants.get(&target).map_or(&[], Vec::as_slice)
    }

    /// The ways in which a requisite can mean a node.
    pub fn targets(&self, node: usize) -> impl Iterator<Item = Target> {
        self.memberships[node].iter().map(|&(group, _)| Target::Group(group)).chain([Target::State(node)])
    }
}

#[derive(Default)]
struct Cast {
    roles: BTreeMap<usize, Role>,
    /// Those whose consequences are yet to be drawn.
    open: BTreeSet<usize>,
}

impl Cast {
    fn add(&mut self, nodes: impl IntoIterator<Item = usize>, role: Role) {
        for node in nodes {
            if self.roles.get(&node).is_none_or(|known| *known < role) {
                self.roles.insert(node, role);
                self.open.insert(node);
            }
        }
    }
}

impl Standing {
    /// For a run of these states, and of what their changes set off.
    pub(super) fn excerpt(&self, due: &[usize]) -> Excerpt {
        let mut roles = self.consequences(due);
        self.add_stand_ins(&mut roles);
        let cast = Vec::from_iter(roles);
        let place_of = |node: usize| cast.binary_search_by_key(&node, |&(node, _)| node).ok();
        let mut members = HashMap::<usize, Vec<(usize, usize)>>::default();
        for (place, &(node, _)) in cast.iter().enumerate() {
            for &(group, rank) in self.links.memberships(node) {
                members.entry(group).or_default().push((rank, place));
            }
        }
        let (mut groups, mut numbers) = (Groups::default(), HashMap::default());
        let mut translate = |&(kind, target): &Need| match target {
            Target::State(node) => Some((kind, Target::State(place_of(node)?))),
            Target::Group(group) => {
                if let Some(mut members) = members.remove(&group) {
                    members.sort_unstable();
                    numbers.insert(group, groups.add(members.into_iter().map(|(_, place)| place).collect()));
                }
                Some((kind, Target::Group(*numbers.get(&group)?)))
            }
        };
        let is_whole = due.len() == self.plan.nodes.len();
        let cut = |&(node, role): &(usize, Role)| {
            let Rules { purpose, pace, failhard, needs } = &self.plan.nodes[node].rules;
            let rules = Rules {
                purpose: *purpose,
                // What kept two such states apart may have been a third, which is left out.
                pace: if *pace == Pace::Free && !is_whole { Pace::Serial } else { *pace },
                failhard: *failhard && (role == Role::Due || !self.has_failed(node)),
                needs: if role == Role::StandIn {
                    Vec::new()
                } else {
                    needs.iter().filter_map(&mut translate).collect()
                },
            };
            Node { rules, ..self.plan.nodes[node].clone() }
        };
        let nodes = cast.iter().map(cut).collect();
        self.cut(nodes, groups, cast)
    }

    /// For a dry run of these states alone, which reports nothing.
    pub(super) fn trial(&self, states: &[usize]) -> Excerpt {
        let rules = Rules { purpose: Purpose::Probe, ..Rules::default() };
        let dry =
            |&state: &usize| Node { rules: rules.clone(), retry: None, ..self.plan.nodes[state].clone() };
        let cast = states.iter().map(|&state| (state, Role::Due)).collect();
        self.cut(states.iter().map(dry).collect(), Groups::default(), cast)
    }

    fn cut(&self, nodes: Vec<Node>, groups: Groups, cast: Vec<(usize, Role)>) -> Excerpt {
        let Plan { lists, pillar, shape, .. } = &self.plan;
        Excerpt {
            plan: Plan { nodes, groups, lists: lists.clone(), pillar: pillar.clone(), shape: *shape },
            cast,
        }
    }

    fn consequences(&self, due: &[usize]) -> BTreeMap<usize, Role> {
        let mut cast = Cast::default();
        cast.add(due.iter().copied(), Role::Due);
        let (mut followed, mut unblocked, mut probed) = <(HashSet<_>, HashSet<_>, HashSet<_>)>::default();
        let (mut shared, mut has_resumed) = (HashSet::default(), false);
        let was_blocked =
            |node: &usize| self.states[*node].outcome.is_some_and(|it| it.has_failed() && !it.ran);
        while let Some(node) = cast.open.pop_first() {
            let (rules, has_failed) = (&self.plan.nodes[node].rules, self.has_failed(node));
            for (_, dry) in rules.needs.iter().filter(|it| it.0 == Requisite::Prereq && probed.insert(it.1)) {
                cast.add(self.plan.groups.states(dry).iter().copied(), Role::Due);
            }
            if rules.purpose == Purpose::Probe {
                continue;
            }
            for target in self.links.targets(node) {
                if followed.insert(target) {
                    cast.add(
                        self.links.followers.get(&target).into_iter().flatten().copied(),
                        Role::Follower,
                    );
                }
                if has_failed && unblocked.insert(target) {
                    cast.add(self.links.dependants(target).iter().copied().filter(was_blocked), Role::Due);
                }
            }
            if has_failed && rules.failhard && !std::mem::replace(&mut has_resumed, true) {
                cast.add(self.unreached.iter().copied(), Role::Due);
            }
            // To write a file anew is to lose what later states have put into it.
            let is_due = cast.roles[&node] == Role::Due;
            for file in self.states[node].subjects.iter().filter(|it| is_due && it.aspect == Aspect::Content)
            {
                if shared.insert(file) {
                    let later = self.keepers.get(file).into_iter().flat_map(|all| all.range(node + 1..));
                    cast.add(later.copied(), Role::Due);
                }
            }
        }
        cast.roles
    }

    /// One that failed and one that did not speak for a whole group.
    fn add_stand_ins(&self, roles: &mut BTreeMap<usize, Role>) {
        let needs = roles.keys().flat_map(|&node| &self.plan.nodes[node].rules.needs);
        let needed: HashSet<Target> = needs.filter(|it| it.0 != Requisite::After).map(|it| it.1).collect();
        let mut stand_ins = Vec::new();
        for target in needed {
            match target {
                Target::State(node) => stand_ins.push(node),
                Target::Group(group) => {
                    let is_absent = |node: &&usize| !roles.contains_key(node);
                    stand_ins.extend(self.failures[group].iter().find(is_absent));
                    let members = self.plan.groups[group].iter();
                    stand_ins.extend(members.filter(is_absent).find(|&&node| !self.has_failed(node)));
                }
            }
        }
        stand_ins.into_iter().for_each(|node| _ = roles.entry(node).or_insert(Role::StandIn));
    }
}
