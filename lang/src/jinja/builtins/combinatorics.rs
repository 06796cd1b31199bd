//! The parts of Python's `itertools` that Salt offers as filters.

use super::prelude::*;
use crate::jinja::limits::Budget;

pub const FILTERS: Table = &[
    ("zip", With(|first, args| zip(columns(first, args)?, None))),
    ("zip_longest", With(zip_longest)),
    ("compress", Pair(compress)),
    ("product", With(product)),
    ("permutations", With(|items, args| pick(&items, args, |chosen, next| !chosen.contains(&next)))),
    ("combinations", With(|items, args| pick(&items, args, |chosen, next| chosen.last() < Some(&next)))),
    (
        "combinations_with_replacement",
        With(|items, args| pick(&items, args, |chosen, next| chosen.last() <= Some(&next))),
    ),
];

fn columns(first: Obj, args: Args) -> Result<Vec<Vec<Obj>>> {
    [first].iter().chain(&args.only_positional()?).map(Obj::items).collect()
}

/// Stops at the shortest column, unless there is a `filler`.
fn zip(columns: Vec<Vec<Obj>>, filler: Option<Obj>) -> Result<Obj> {
    let longest = columns.iter().map(Vec::len).max().unwrap_or_default();
    let row = |place| {
        columns.iter().map(|it| it.get(place).or(filler.as_ref()).cloned()).collect::<Option<Vec<Obj>>>()
    };
    Ok(Obj::generator((0..longest).map_while(row).map(Obj::tuple).collect()))
}

fn zip_longest(first: Obj, mut args: Args) -> Result<Obj> {
    let filler = args.take("fillvalue").unwrap_or_default();
    zip(columns(first, args)?, Some(filler))
}

fn compress(items: Obj, selectors: Obj) -> Result<Obj> {
    let pairs = items.items()?.into_iter().zip(selectors.items()?);
    let kept =
        pairs.filter_map(|(item, selector)| selector.truth().map(|keep| keep.then_some(item)).transpose());
    kept.collect::<Result<_>>().map(Obj::generator)
}

fn product(first: Obj, mut args: Args) -> Result<Obj> {
    let times = args.take("repeat").map_or(Ok(1), |times| times.int())?.try_into().unwrap_or(usize::MAX);
    let columns = columns(first, args)?;
    let length = columns.len().saturating_mul(times);
    limits::items(length)?;
    tuples(&columns.iter().map(Vec::as_slice).cycle().take(length).collect::<Vec<_>>(), |_, _| true)
}

fn pick(items: &Obj, args: Args, may_follow: fn(&[usize], usize) -> bool) -> Result<Obj> {
    let items = items.items()?;
    let length = args.optional("r")?.size(items.len())?;
    limits::items(length)?;
    tuples(&vec![&items[..]; length], may_follow)
}

/// Every way to take one item from each pool, where `may_follow` accepts its place after those chosen.
fn tuples(pools: &[&[Obj]], may_follow: fn(&[usize], usize) -> bool) -> Result<Obj> {
    let (mut found, mut chosen, mut from, mut budget) = (Vec::new(), Vec::new(), 0, Budget::default());
    loop {
        budget.spend(0)?;
        let next = pools.get(chosen.len()).map(|pool| (from..pool.len()).find(|&it| may_follow(&chosen, it)));
        match next {
            Some(Some(place)) => {
                chosen.push(place);
                from = 0;
                continue;
            }
            Some(None) => {}
            None => {
                budget.spend(size_of::<Obj>() * (2 + chosen.len()))?;
                found.push(Obj::tuple(
                    chosen.iter().zip(pools).map(|(&at, pool)| pool[at].clone()).collect::<Vec<_>>(),
                ));
            }
        }
        let Some(last) = chosen.pop() else { return Ok(Obj::generator(found)) };
        from = last + 1;
    }
}
