//! How soon a state is wanted: the lowest order among the states that need it. As in Salt, one of those counts
//! only if no requisite that was noted before its own outweighs it.

use crate::job::needs::{Groups, Target};
use crate::job::plan::Requisite;

/// The states `by` need the states `on`.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub kind: Requisite,
    pub on: Target,
    pub by: Target,
}

/// A claim that no earlier one on the same target outweighs. So those of a target are sorted by kind and by time.
#[derive(Clone, Copy)]
struct Standing {
    kind: Requisite,
    time: usize,
    /// The lowest order among the claims of its kind so far.
    soonest: f64,
}

/// For each of `count` states, given the claims in the order in which they were noted.
pub fn wanted_by(count: usize, claims: &[Claim], groups: &Groups, order: impl Fn(usize) -> f64) -> Vec<f64> {
    let lowest = |states: &[usize]| states.iter().map(|&state| order(state)).fold(f64::INFINITY, f64::min);
    let group_orders: Vec<f64> = groups.iter().map(lowest).collect();
    let (mut on_states, mut on_groups) = (vec![Vec::new(); count], vec![Vec::new(); groups.count()]);
    for (time, &Claim { kind, on, by }) in claims.iter().enumerate() {
        let standing: &mut Vec<Standing> = match on {
            Target::State(state) => &mut on_states[state],
            Target::Group(group) => &mut on_groups[group],
        };
        let own = match by {
            Target::State(state) => order(state),
            Target::Group(group) => group_orders[group],
        };
        let soonest = match standing.last() {
            Some(last) if last.kind > kind => continue,
            Some(last) if last.kind == kind => last.soonest.min(own),
            _ => own,
        };
        standing.push(Standing { kind, time, soonest });
    }
    let mut lists: Vec<Vec<&[Standing]>> = vec![Vec::new(); count];
    for (states, standing) in groups.iter().zip(&on_groups) {
        states.iter().for_each(|&state| lists[state].push(standing));
    }
    on_states
        .iter()
        .zip(&mut lists)
        .for_each(|(own, lists)| lists.extend((!own.is_empty()).then_some(&own[..])));
    lists.iter_mut().map(|lists| soonest(lists)).collect()
}

/// Takes the kinds from the heaviest down. Each counts up to the first claim of a heavier one, in any list.
fn soonest(lists: &mut [&[Standing]]) -> f64 {
    let (mut soonest, mut first_so_far) = (f64::INFINITY, usize::MAX);
    while let Some(kind) = lists.iter().filter_map(|list| Some(list.last()?.kind)).max() {
        let cutoff = first_so_far;
        for list in &mut *lists {
            let (lighter, of_kind) = list.split_at(list.partition_point(|claim| claim.kind < kind));
            let counted = &of_kind[..of_kind.partition_point(|claim| claim.time < cutoff)];
            soonest = counted.last().map_or(soonest, |last| soonest.min(last.soonest));
            first_so_far = of_kind.first().map_or(first_so_far, |first| first_so_far.min(first.time));
            *list = lighter;
        }
    }
    soonest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::plan::Requisite::*;

    #[test]
    fn claims_on_groups_count_as_they_would_pair_by_pair() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let orders: Vec<f64> = (0..8).map(|_| random.f64()).collect();
            let groups: Groups = (0..3).map(|_| (0..8).filter(|_| random.bool()).collect()).collect();
            let mut claim = |_| {
                let [on, by] = [(); 2].map(|()| match random.bool() {
                    true => Target::State(random.usize(..8)),
                    false => Target::Group(random.usize(..3)),
                });
                Claim { kind: [Onfail, Require, Watch, Prereq][random.usize(..4)], on, by }
            };
            let claims: Vec<Claim> = (0..seed % 12).map(&mut claim).collect();
            let by_pairs = |state| {
                let (mut heaviest, mut soonest) = (Onfail, f64::INFINITY);
                for Claim { kind, by, .. } in
                    claims.iter().filter(|it| groups.states(&it.on).contains(&state))
                {
                    if *kind >= heaviest {
                        heaviest = *kind;
                        soonest =
                            groups.states(by).iter().fold(soonest, |soonest, &by| soonest.min(orders[by]));
                    }
                }
                soonest
            };
            let expected: Vec<f64> = (0..8).map(by_pairs).collect();
            assert_eq!(wanted_by(8, &claims, &groups, |state| orders[state]), expected, "seed {seed}");
        }
    }
}
