//! Salt's filters on lists and dicts. Those that Salt answers with a set keep their items' order here.

use super::containers::change;
use super::prelude::*;
use super::sequences::unique;
use crate::jinja::limits::Budget;
use crate::jinja::object::sort_by_keys;

pub const FILTERS: Table = &[
    ("sequence", Plain(as_sequence)),
    ("is_list", Check(|value| value.as_list().is_some())),
    ("is_iter", Plain(|value| Ok(is_collection(value.defined()?).into()))),
    ("avg", Plain(average)),
    ("union", Pair(|a, b| unique([a.items()?, b.items()?].concat()))),
    ("intersect", Pair(intersection)),
    ("difference", Pair(|a, b| unique(a.without(&b)?))),
    ("symmetric_difference", Pair(symmetric_difference)),
    ("flatten", With(flatten)),
    ("sorted_ignorecase", Plain(sorted_ignoring_case)),
    ("exactly_n_true", With(|items, args| has_true(&items, args.optional("amount")?.size(1)?))),
    ("exactly_one_true", Plain(|items| has_true(&items, 1))),
    ("substring_in_list", Pair(is_in_any)),
    ("compare_lists", Pair(compare_lists)),
    ("compare_dicts", Pair(compare_dicts)),
    ("to_entries", Plain(to_entries)),
    ("from_entries", Plain(from_entries)),
    ("mysql_to_dict", Pair(read_table)),
    ("method_call", Full(call_method)),
    ("set_dict_key_value", With(|dict, args| edit_entry(dict, args, |_, new| Ok(new)))),
    ("update_dict_key_value", With(|dict, args| edit_entry(dict, args, update))),
    (
        "append_dict_key_value",
        With(|dict, args| edit_entry(dict, args, |old, new| extend(old, vec![new].into()))),
    ),
    ("extend_dict_key_value", With(|dict, args| edit_entry(dict, args, extend))),
    ("json_encode_list", Plain(encoded)),
    ("json_encode_dict", Plain(encoded)),
    ("json_decode_list", Plain(encoded)),
    ("json_decode_dict", Plain(encoded)),
];

fn is_collection(value: &Obj) -> bool {
    value.is_iterable() && value.as_str().is_none()
}

fn as_sequence(value: Obj) -> Result<Obj> {
    Ok(if let Obj::Seq(_) | Obj::Dict(_) = value { value } else { vec![value].into() })
}

fn average(value: Obj) -> Result<Obj> {
    if let Some(number) = super::numbers::to_float(&value) {
        return Ok(number.into());
    }
    let items = value.items()?;
    let total = items.iter().try_fold(Obj::Int(0), |total, item| total.operate(Operator::Add, item))?;
    total.operate(Operator::Divide, &items.len().into())
}

fn intersection(a: Obj, b: Obj) -> Result<Obj> {
    let a = Obj::from(a.items()?);
    unique(a.without(&a.without(&b)?.into())?)
}

fn symmetric_difference(a: Obj, b: Obj) -> Result<Obj> {
    let (a, b) = (Obj::from(a.items()?), Obj::from(b.items()?));
    unique([a.without(&b)?, b.without(&a)?].concat())
}

fn flatten(items: Obj, args: Args) -> Result<Obj> {
    struct Flattener {
        levels: usize,
        keep_nulls: bool,
        budget: Budget,
        out: Vec<Obj>,
    }
    fn add(items: &Obj, depth: usize, into: &mut Flattener) -> Result<()> {
        for item in items.items()? {
            into.budget.spend(0)?;
            if is_collection(item.defined()?) && depth < into.levels {
                add(&item, limits::deeper(depth)?, into)?;
            } else if into.keep_nulls || !(item.is_none() || matches!(item.as_str(), Some("None" | "null"))) {
                into.out.push(item);
            }
        }
        limits::items(into.out.len())
    }
    let [levels, keep_nulls] = args.bind(["levels", "preserve_nulls"])?;
    let (levels, keep_nulls) = (levels.size(usize::MAX)?, keep_nulls.flag(false)?);
    let mut flattener = Flattener { levels, keep_nulls, budget: Budget::default(), out: Vec::new() };
    add(&items, 0, &mut flattener).map(|()| flattener.out.into())
}

fn sorted_ignoring_case(items: Obj) -> Result<Obj> {
    sort_by_keys(items.items()?, false, |item| Ok(item.str()?.to_lowercase().into())).map(Obj::from)
}

fn has_true(items: &Obj, wanted: usize) -> Result<Obj> {
    let found = items.items()?.iter().map(|item| item.truth().map(usize::from)).sum::<Result<usize>>()?;
    Ok((found == wanted).into())
}

fn is_in_any(sought: Obj, texts: Obj) -> Result<Obj> {
    texts.items()?.iter().try_fold(false, |found, text| Ok(found || text.contains(&sought)?)).map(Obj::from)
}

fn compare_lists(old: Obj, new: Obj) -> Result<Obj> {
    let sides = [("new", new.without(&old)?), ("old", old.without(&new)?)];
    Ok(Dict::from_iter(
        sides.into_iter().filter(|(_, it)| !it.is_empty()).map(|(side, it)| (side, it.into())),
    )
    .into())
}

fn compare_dicts(old: Obj, new: Obj) -> Result<Obj> {
    let changes = Dict::default();
    for key in old.dict()?.keys().into_iter().chain(new.dict()?.keys()) {
        let change = match (old.index(&key)?, new.index(&key)?) {
            (Some(old), Some(new)) if old.equals(&new)? => continue,
            (Some(old), None) => [("new", "".into()), ("old", old)],
            (old, new) => [("old", old.unwrap_or_else(|| "".into())), ("new", new.into())],
        };
        changes.insert(Key::new(key)?, Dict::from_iter(change).into())?;
    }
    Ok(changes.into())
}

fn to_entries(data: Obj) -> Result<Obj> {
    let pairs = match data.as_list() {
        Some(_) => (0_usize..).map(Obj::from).zip(data.items()?).collect(),
        None => data.dict()?.pairs(),
    };
    Ok(pairs.into_iter().map(|(key, value)| Dict::from_iter([("key", key), ("value", value)])).collect())
}

fn from_entries(entries: Obj) -> Result<Obj> {
    let dict = Dict::default();
    for entry in entries.items()? {
        let fields = entry.dict()?.pairs();
        let field = |name: &str| {
            let found =
                fields.iter().rfind(|(key, _)| key.as_str().is_some_and(|it| it.eq_ignore_ascii_case(name)));
            found.map(|(_, value)| value.clone())
        };
        if let Some(key) = ["key", "name"].into_iter().filter_map(field).find(|key| key.truth() == Ok(true)) {
            dict.insert(Key::new(key)?, field("value").into())?;
        }
    }
    Ok(dict.into())
}

/// The rows of a table as the `mysql` client draws it, by their value in one column.
fn read_table(lines: Obj, column: Obj) -> Result<Obj> {
    let lines = lines.items()?;
    let lines = lines.iter().map(Obj::str).collect::<Result<Vec<_>>>()?;
    let mut rows =
        lines.into_iter().filter(|line| line.contains('|') && !line.starts_with('+')).map(|line| {
            let cells: Vec<_> = line.split('|').map(str::trim).collect();
            cells[1..cells.len() - 1].to_vec()
        });
    let (headers, table) = (rows.next().unwrap_or_default(), Dict::default());
    for cells in rows {
        let entry =
            |(header, cell): (&&str, &str)| Ok((Key::from(*header), super::numbers::to_number(cell.into())?));
        let row = Obj::from(headers.iter().zip(cells).map(entry).collect::<Result<Dict>>()?);
        table.insert(Key::new(row.index(&column)?.context("the table has no such column")?)?, row)?;
    }
    Ok(table.into())
}

fn call_method(engine: &Engine, value: Obj, mut args: Args) -> Result<Obj> {
    let name = args.shift().context("the name of the method is missing")?;
    engine
        .own_attribute(&value, &name.str()?.into())?
        .map_or(Ok(Obj::None), |method| engine.call(&method, args))
}

/// Replaces the entry at a path, in place, with what `edit` makes of it and the new value.
fn edit_entry(root: Obj, args: Args, edit: fn(Obj, Obj) -> Result<Obj>) -> Result<Obj> {
    // Every dict keeps its order, so `ordered_dict` always holds.
    let [path, value, delimiter, _] = args.bind(["keys", "value", "delimiter", "ordered_dict"])?;
    let path = path.needed()?;
    let mut keys: Vec<_> = path.str()?.split(&*delimiter.str(":")?).map(Key::from).collect();
    let (last, mut dict) = (keys.pop().context("the path is empty")?, root.dict()?.clone());
    for key in keys {
        let child = dict.get(&key).and_then(|child| child.dict().ok().cloned()).unwrap_or_default();
        dict.insert(key, Obj::Dict(child.clone()))?;
        dict = child;
    }
    let edited = edit(dict.get(&last).into(), value.needed()?)?;
    dict.insert(last, edited).map(|()| root)
}

fn update(old: Obj, new: Obj) -> Result<Obj> {
    let dict = if old.is_none() { Dict::default().into() } else { old };
    dict.dict()?.update(&new).map(|()| dict)
}

fn extend(old: Obj, new: Obj) -> Result<Obj> {
    let (list, more) = (if old.is_none() { Vec::new().into() } else { old }, new.items()?);
    change(&list, |items| items.extend(more)).map(|_| list)
}

/// The data with each string as bytes. Salt gives this one filter all four names.
fn encoded(data: Obj) -> Result<Obj> {
    use crate::value::Value;
    fn encode(value: Value) -> Value {
        match value {
            Value::Str(text) => Value::Bytes(text.into()),
            Value::List(items) => items.into_iter().map(encode).collect(),
            Value::Map(map) => {
                Value::Map(map.into_iter().map(|(key, item)| (encode(key), encode(item))).collect())
            }
            other => other,
        }
    }
    Ok(encode(limits::writable(data.to_value()?, 0)?).into())
}
