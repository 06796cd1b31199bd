//! Jinja's filters on collections. Salt replaces `unique`, `min` and `max` with its own.

use super::args::Arg;
use super::prelude::*;
use crate::jinja::object::{Part, Set, sort_by_keys};
use crate::jinja::syntax::ast::Named;

pub const FILTERS: Table = &[
    ("default", With(default)),
    ("d", With(default)),
    ("length", Plain(|value| value.len().map(Obj::from))),
    ("count", Plain(|value| value.len().map(Obj::from))),
    ("list", Plain(|value| value.items().map(Obj::from))),
    ("join", Full(join)),
    ("first", Full(|engine, value, args| args.none().and_then(|()| end(engine, &value, 0)))),
    ("last", Full(|engine, value, args| args.none().and_then(|()| end(engine, &value, -1)))),
    ("reverse", Plain(reverse)),
    ("items", Plain(items)),
    ("sort", Full(sort)),
    ("dictsort", With(dict_sort)),
    ("unique", Plain(|value| unique(value.items()?))),
    ("min", Plain(|value| extreme(&value, Comparison::Less))),
    ("max", Plain(|value| extreme(&value, Comparison::Greater))),
    ("sum", Full(sum)),
    ("map", Full(map)),
    ("select", Full(|engine, value, args| select(engine, &value, None, args, true))),
    ("reject", Full(|engine, value, args| select(engine, &value, None, args, false))),
    ("selectattr", Full(|engine, value, args| select_by_attribute(engine, &value, args, true))),
    ("rejectattr", Full(|engine, value, args| select_by_attribute(engine, &value, args, false))),
    ("groupby", Full(group_by)),
    ("batch", With(batch)),
    ("slice", With(slice)),
    ("attr", Full(attr)),
];

fn default(value: Obj, args: Args) -> Result<Obj> {
    let [default, if_false] = args.bind(["default_value", "boolean"])?;
    Ok(if value.is_undefined() || (if_false.flag(false)? && !value.truth()?) {
        default.or("")
    } else {
        value
    })
}

/// Follows an `attribute` argument such as `a.b.0` into an item.
struct Getter<'e> {
    engine: &'e Engine<'e>,
    path: Vec<Obj>,
    default: Option<Obj>,
}

impl<'e> Getter<'e> {
    fn new(engine: &'e Engine, attribute: Option<Obj>) -> Self {
        let step = |part: &str| part.parse::<usize>().map_or_else(|_| part.into(), Obj::from);
        let path = match attribute {
            Some(Obj::Str(path)) => path.split('.').map(step).collect(),
            other => other.into_iter().collect(),
        };
        Self { engine, path, default: None }
    }

    fn get(&self, item: &Obj) -> Result<Obj> {
        self.path.iter().try_fold(item.clone(), |item, step| {
            let found = self.engine.item(&item, step)?;
            Ok(self.default.clone().filter(|_| found.is_undefined()).unwrap_or(found))
        })
    }

    fn get_each(&self, items: &Obj) -> Result<Vec<Obj>> {
        items.items()?.iter().map(|item| self.get(item)).collect()
    }
}

fn folded(value: Obj, case_sensitive: bool) -> Obj {
    value.as_str().filter(|_| !case_sensitive).map(|text| text.to_lowercase().into()).unwrap_or(value)
}

fn join(engine: &Engine, items: Obj, args: Args) -> Result<Obj> {
    let [glue, attribute] = args.bind(["d", "attribute"])?;
    super::strings::join(
        &glue.or("").text()?,
        &Getter::new(engine, attribute.given()).get_each(&items)?,
        Obj::write,
    )
}

fn end(engine: &Engine, value: &Obj, place: i128) -> Result<Obj> {
    let items = if value.as_list().is_some() { value.clone() } else { value.items()?.into() };
    if let Obj::Seq(generator) = value
        && generator.kind == Kind::Generator
    {
        generator.items.borrow_mut().extend(items.items()?.into_iter().skip(1));
    }
    Ok(items
        .index(&place.into())?
        .unwrap_or_else(|| engine.missing("an empty sequence has no first or last item".into())))
}

fn reverse(value: Obj) -> Result<Obj> {
    if let Some(text) = value.as_str() {
        return Ok(text.chars().rev().collect::<String>().into());
    }
    let reversed: Vec<_> = value.items()?.into_iter().rev().collect();
    let was_generator = matches!(&value, Obj::Seq(seq) if seq.kind == Kind::Generator);
    Ok(if was_generator { reversed.into() } else { Obj::generator(reversed) })
}

fn items(value: Obj) -> Result<Obj> {
    let pairs = if value.is_undefined() { Obj::Blank } else { Obj::View(Part::Items, value.dict()?.clone()) };
    pairs.items().map(Obj::generator)
}

fn sort(engine: &Engine, items: Obj, args: Args) -> Result<Obj> {
    let [reverse, case_sensitive, attribute] = args.bind(["reverse", "case_sensitive", "attribute"])?;
    let case_sensitive = case_sensitive.flag(false)?;
    let getters: Vec<_> = match attribute.given() {
        Some(Obj::Str(paths)) => {
            paths.split(',').map(|path| Getter::new(engine, Some(path.into()))).collect()
        }
        other => vec![Getter::new(engine, other)],
    };
    let key =
        |item: &Obj| getters.iter().map(|getter| Ok(folded(getter.get(item)?, case_sensitive))).collect();
    sort_by_keys(items.items()?, reverse.flag(false)?, key).map(Obj::from)
}

fn dict_sort(dict: Obj, args: Args) -> Result<Obj> {
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let (case_sensitive, by) = (case_sensitive.flag(false)?, by.str("key")?);
    let place =
        ["key", "value"].iter().position(|it| **it == *by).context("'by' must be 'key' or 'value'")?;
    let key = |pair: &Obj| Ok(folded(pair.index(&place.into())?.into(), case_sensitive));
    sort_by_keys(Obj::View(Part::Items, dict.dict()?.clone()).items()?, reverse.flag(false)?, key)
        .map(Obj::from)
}

/// Keeps the order in which the items are first seen.
pub fn unique(items: Vec<Obj>) -> Result<Obj> {
    let (mut seen, mut kept) = (Set::default(), Vec::new());
    for item in items {
        kept.extend(seen.insert(&item)?.then_some(item));
    }
    Ok(kept.into())
}

pub fn extreme(items: &Obj, beats: Comparison) -> Result<Obj> {
    let mut items = items.items()?.into_iter();
    let first = items.next().context("the sequence is empty")?;
    items.try_fold(first, |best, item| Ok(if item.compare(beats, &best)? { item } else { best }))
}

fn sum(engine: &Engine, items: Obj, args: Args) -> Result<Obj> {
    let [attribute, start] = args.bind(["attribute", "start"])?;
    let items = Getter::new(engine, attribute.given()).get_each(&items)?;
    items.iter().try_fold(start.or(0_usize), |total, item| total.operate(Operator::Add, item))
}

/// These filters take anything false, such as `None`, for an empty list.
fn items_if_any(value: &Obj) -> Result<Vec<Obj>> {
    if value.truth()? { value.items() } else { Ok(Vec::new()) }
}

fn map(engine: &Engine, items: Obj, mut args: Args) -> Result<Obj> {
    let _level = limits::Level::enter()?;
    let items = items_if_any(&items)?.into_iter();
    let mapped: Result<_> = if let Some(name) = args.shift() {
        let filter = Named { builtin: super::filter(name.str()?), name: name.str()?.into() };
        items.map(|item| filter.apply("filter", engine, item, args.clone())).collect()
    } else {
        let [attribute, default] = args.bind(["attribute", "default"])?;
        let getter = Getter { default: default.given(), ..Getter::new(engine, Some(attribute.needed()?)) };
        items.map(|item| getter.get(&item)).collect()
    };
    mapped.map(Obj::generator)
}

fn select_by_attribute(engine: &Engine, items: &Obj, mut args: Args, wanted: bool) -> Result<Obj> {
    let attribute = args.shift().context("the name of the attribute is missing")?;
    select(engine, items, Some(attribute), args, wanted)
}

fn select(engine: &Engine, items: &Obj, attribute: Option<Obj>, mut args: Args, wanted: bool) -> Result<Obj> {
    let named = |name: Obj| name.str().map(|name| Named { builtin: super::test(name), name: name.into() });
    let (getter, test) = (Getter::new(engine, attribute), args.shift().map(named).transpose()?);
    let mut kept = Vec::new();
    for item in items_if_any(items)? {
        let verdict = match &test {
            Some(test) => test.apply("test", engine, getter.get(&item)?, args.clone())?,
            None => getter.get(&item)?,
        };
        kept.extend((verdict.truth()? == wanted).then_some(item));
    }
    Ok(Obj::generator(kept))
}

fn group_by(engine: &Engine, items: Obj, args: Args) -> Result<Obj> {
    let [attribute, default, case_sensitive] = args.bind(["attribute", "default", "case_sensitive"])?;
    let getter = Getter { default: default.given(), ..Getter::new(engine, Some(attribute.needed()?)) };
    let case_sensitive = case_sensitive.flag(false)?;
    let key = |item: &Obj| Ok(folded(getter.get(item)?, case_sensitive));
    let mut groups: Vec<Vec<Obj>> = Vec::new();
    for item in sort_by_keys(items.items()?, false, key)? {
        match groups.last_mut() {
            Some(group) if key(&group[0])?.equals(&key(&item)?)? => group.push(item),
            _ => groups.push(vec![item]),
        }
    }
    groups
        .into_iter()
        .map(|group| Ok(Obj::seq(Kind::Group, [getter.get(&group[0])?, group.into()])))
        .collect()
}

fn positive_count(count: Arg) -> Result<usize> {
    let count = Some(count.size(0)?).filter(|&count| count > 0).context("expected a count above zero")?;
    limits::items(count).map(|()| count)
}

fn batch(items: Obj, args: Args) -> Result<Obj> {
    let [size, filler] = args.bind(["linecount", "fill_with"])?;
    let (size, mut items) = (positive_count(size)?, items.items()?);
    if let Some(filler) = filler.given() {
        items.resize(items.len().next_multiple_of(size), filler);
    }
    Ok(Obj::generator(items.chunks(size).map(|row| row.to_vec().into()).collect()))
}

fn slice(items: Obj, args: Args) -> Result<Obj> {
    let [count, filler] = args.bind(["slices", "fill_with"])?;
    let (count, filler, mut items) = (positive_count(count)?, filler.given(), items.items()?.into_iter());
    let (least, longer) = (items.len() / count, items.len() % count);
    let column = |place: usize| {
        let own = items.by_ref().take(least + usize::from(place < longer));
        own.chain(filler.clone().filter(|_| place >= longer)).collect()
    };
    Ok(Obj::generator((0..count).map(column).collect()))
}

fn attr(engine: &Engine, value: Obj, args: Args) -> Result<Obj> {
    let name = args.one("name")?.str()?.into();
    let found = engine.own_attribute(&value, &name)?;
    Ok(found.unwrap_or_else(|| engine.missing(format!("{} has no attribute '{name}'", value.kind()))))
}
