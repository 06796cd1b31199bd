//! Random graphs, ended in random orders.

use super::*;
use crate::job::needs::{Need, Target};
use crate::job::plan::Requisite::{self, *};

const KINDS: [Requisite; 9] =
    [Require, RequireAny, Watch, Onfail, OnfailAll, Onchanges, OnchangesAny, Prereq, After];

fn graph(random: &mut fastrand::Rng, failhard: bool) -> (Vec<Rules>, Groups) {
    let (states, listeners) = (random.usize(1..30), random.usize(0..3));
    let mut groups = Groups::default();
    let rules = |node: usize| {
        let is_listener = node >= states;
        let count = if node == 0 { 0 } else { random.usize(0..4) };
        let needs = (0..count)
            .map(|_| {
                let kind = if is_listener { Listen } else { KINDS[random.usize(..KINDS.len())] };
                let earlier = ..node.min(states);
                let target = match random.u8(..4) {
                    0 => Target::Group(groups.add([(); 3].map(|()| random.usize(earlier)).into())),
                    1 if groups.count() > 0 => Target::Group(random.usize(..groups.count())),
                    _ => Target::State(random.usize(earlier)),
                };
                (kind, target)
            })
            .collect();
        Rules {
            purpose: if is_listener { Purpose::Listener } else { Purpose::Apply },
            pace: [Pace::Serial, Pace::Parallel, Pace::Free][random.usize(..3)],
            failhard: failhard && random.u8(..8) == 0,
            needs,
        }
    };
    ((0..states + listeners).map(rules).collect(), groups)
}

/// A verdict as it shows: with the nodes that failed or changed, whatever groups they are in.
#[derive(Clone, Debug, PartialEq)]
enum Shown {
    Failed(Vec<usize>),
    Other(Verdict, Vec<usize>),
}

/// Runs a graph to its end, checking each start, and returns the verdicts.
fn run(nodes: &[Rules], groups: &Groups, cap: usize, random: &mut fastrand::Rng) -> Vec<Option<Shown>> {
    let mut scheduler = Scheduler::new(nodes.iter().collect(), groups, Some(cap));
    let (mut verdicts, mut running, mut halted) = (vec![None; nodes.len()], Vec::new(), false);
    loop {
        while let Some((node, verdict)) = scheduler.start() {
            let shown = match verdict {
                Verdict::Skip(Skip::Failed(needs)) => {
                    let nodes = indexmap::IndexSet::<usize>::from_iter(scheduler.outcomes().failed(&needs));
                    Shown::Failed(Vec::from_iter(nodes))
                }
                other => Shown::Other(other, scheduler.outcomes().changed(&nodes[node].needs)),
            };
            assert!(verdicts[node].replace(shown).is_none(), "started twice");
            if nodes[node].purpose == Purpose::Listener {
                assert!(running.iter().all(|&other: &usize| nodes[other].purpose == Purpose::Listener));
            } else {
                assert!(!halted, "started after failhard");
                assert!(
                    groups
                        .pairs(&nodes[node].needs)
                        .iter()
                        .all(|&(_, need)| scheduler.outcome(need).is_some())
                );
                assert!((0..node).all(
                    |earlier| nodes[earlier].pace != Pace::Serial || scheduler.outcome(earlier).is_some()
                ));
            }
            running.push(node);
            assert!(running.iter().filter(|&&node| nodes[node].pace == Pace::Parallel).count() <= cap);
        }
        if running.is_empty() {
            return verdicts;
        }
        let node = running.swap_remove(random.usize(..running.len()));
        let outcome = match &verdicts[node] {
            Some(Shown::Other(Verdict::Run { .. }, _)) => {
                Outcome { result: Some(node % 5 != 0), changed: node % 3 == 0, ran: true, quiet: false }
            }
            other => Outcome {
                result: Some(!matches!(other, Some(Shown::Failed(_)))),
                changed: false,
                ran: false,
                quiet: false,
            },
        };
        halted |= nodes[node].failhard && outcome.result == Some(false);
        scheduler.end(node, outcome);
    }
}

#[test]
fn every_node_ends_once_with_the_verdict_of_a_serial_run_without_groups() {
    for seed in 0..2000 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (nodes, groups) = graph(random, false);
        let pairs = |rules: &Rules| -> Vec<Need> {
            groups.pairs(&rules.needs).into_iter().map(|(kind, node)| (kind, Target::State(node))).collect()
        };
        let serial: Vec<Rules> = nodes
            .iter()
            .map(|rules| Rules { pace: Pace::Serial, needs: pairs(rules), ..rules.clone() })
            .collect();
        let verdicts = run(&nodes, &groups, random.usize(1..4), random);
        assert!(verdicts.iter().all(Option::is_some), "seed {seed}");
        assert_eq!(verdicts, run(&serial, &Groups::default(), 1, random), "seed {seed}");
    }
}

#[test]
fn failhard_stops_all_but_the_listeners() {
    for seed in 0..2000 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (nodes, groups) = graph(random, true);
        let verdicts = run(&nodes, &groups, random.usize(1..4), random);
        assert!(
            nodes
                .iter()
                .zip(verdicts)
                .all(|(rules, verdict)| verdict.is_some() || rules.purpose == Purpose::Apply),
            "seed {seed}"
        );
    }
}
