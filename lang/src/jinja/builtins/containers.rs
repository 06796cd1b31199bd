//! The methods of Python's dicts, lists and tuples.

use super::prelude::*;
use crate::jinja::object::{Part, sort_by_keys};

pub const DICT_METHODS: Table = &[
    ("get", With(get)),
    ("items", Plain(|dict| Ok(Obj::View(Part::Items, dict.dict()?.clone())))),
    ("keys", Plain(|dict| Ok(Obj::View(Part::Keys, dict.dict()?.clone())))),
    ("values", Plain(|dict| Ok(Obj::View(Part::Values, dict.dict()?.clone())))),
    ("update", With(|dict, args| dict.dict()?.update(&super::functions::dict(args)?.into()).map(Obj::from))),
    ("pop", With(pop_key)),
    ("popitem", Plain(|dict| dict.dict()?.pop().map(Obj::pair).context("the dict is empty"))),
    ("setdefault", With(set_default)),
    ("copy", Plain(|dict| Ok(dict.dict()?.copy().into()))),
    ("clear", Plain(|dict| dict.dict().map(|dict| dict.clear()).map(Obj::from))),
    ("fromkeys", With(from_keys)),
];

pub const LIST_METHODS: Table = &[
    ("append", Pair(|list, item| change(&list, |items| items.push(item)))),
    ("extend", Pair(|list, more| more.items().and_then(|more| change(&list, |items| items.extend(more))))),
    ("insert", With(insert)),
    ("pop", With(pop_item)),
    ("remove", Pair(remove)),
    ("reverse", Plain(|list| change(&list, |items| items.reverse()))),
    ("sort", Full(sort)),
    ("copy", Plain(|list| list.items().map(Obj::from))),
    ("clear", Plain(|list| change(&list, Vec::clear))),
];

pub const TUPLE_METHODS: Table = &[("index", With(index)), ("count", Pair(count))];

fn get(dict: Obj, args: Args) -> Result<Obj> {
    let [key, default] = args.bind(["key", "default"])?;
    Ok(dict.dict()?.get(&Key::new(key.needed()?)?).unwrap_or_else(|| default.or(())))
}

fn pop_key(dict: Obj, args: Args) -> Result<Obj> {
    let [key, default] = args.bind(["key", "default"])?;
    let key = key.needed()?;
    match dict.dict()?.remove(&Key::new(key.clone())?).or(default.passed()) {
        Some(value) => Ok(value),
        None => bail!("the dict has no key {}", key.repr()?),
    }
}

fn set_default(dict: Obj, args: Args) -> Result<Obj> {
    let [key, default] = args.bind(["key", "default"])?;
    let (dict, key) = (dict.dict()?, Key::new(key.needed()?)?);
    let value = dict.get(&key).unwrap_or_else(|| default.or(()));
    dict.insert(key, value.clone()).map(|()| value)
}

fn from_keys(_: Obj, args: Args) -> Result<Obj> {
    let [keys, value] = args.bind(["iterable", "value"])?;
    let value = value.or(());
    let entries = keys.needed()?.items()?.into_iter().map(|key| Ok((Key::new(key)?, value.clone())));
    entries.collect::<Result<Dict>>().map(Obj::from)
}

/// Changes a list in place, and gives `None` as Python does.
pub fn change(list: &Obj, edit: impl FnOnce(&mut Vec<Obj>)) -> Result<Obj> {
    let mut items = list.list()?.items.borrow_mut();
    edit(&mut items);
    limits::items(items.len()).map(Obj::from)
}

/// A place that counts from the end if it is negative, kept within a sequence of this length.
pub fn clamped(place: i128, length: usize) -> usize {
    if place < 0 { place + length as i128 } else { place }.clamp(0, length as i128) as usize
}

fn insert(list: Obj, args: Args) -> Result<Obj> {
    let [place, item] = args.bind(["index", "object"])?;
    let (place, item) = (clamped(place.needed()?.int()?, list.len()?), item.needed()?);
    change(&list, |items| items.insert(place, item))
}

fn pop_item(list: Obj, args: Args) -> Result<Obj> {
    let place = args.optional("index")?.int(-1)?;
    let item = list.index(&place.into())?.with_context(|| format!("the list has no item {place}"))?;
    change(&list, |items| drop(items.remove(clamped(place, items.len())))).map(|_| item)
}

fn place_of(item: &Obj, items: &[Obj]) -> Result<usize> {
    match item.position_in(items)? {
        Some(place) => Ok(place),
        None => bail!("{} is not in the list", item.repr()?),
    }
}

fn remove(list: Obj, item: Obj) -> Result<Obj> {
    let place = place_of(&item, &list.list()?.items.borrow())?;
    change(&list, |items| drop(items.remove(place)))
}

fn sort(engine: &Engine, list: Obj, args: Args) -> Result<Obj> {
    let [key, reverse] = args.bind(["key", "reverse"])?;
    let key = key.given();
    let key =
        |item: &Obj| key.as_ref().map_or(Ok(item.clone()), |key| engine.call(key, Args::of([item.clone()])));
    let sorted = sort_by_keys(list.items()?, reverse.flag(false)?, key)?;
    change(&list, |items| *items = sorted)
}

fn index(sequence: Obj, args: Args) -> Result<Obj> {
    let [item, start, stop] = args.bind(["value", "start", "stop"])?;
    let items = sequence.items()?;
    let (start, stop) = (clamped(start.int(0)?, items.len()), clamped(stop.int(i128::MAX)?, items.len()));
    Ok((start + place_of(&item.needed()?, items.get(start..stop).unwrap_or_default())?).into())
}

fn count(sequence: Obj, wanted: Obj) -> Result<Obj> {
    let matches = sequence.items()?.into_iter().map(|item| item.equals(&wanted).map(usize::from));
    matches.sum::<Result<usize>>().map(Obj::from)
}
