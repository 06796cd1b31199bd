//! The functions of JMESPath.

use super::Query;
use crate::jinja::builtins::prelude::*;
use crate::jinja::builtins::{numbers, sequences, strings};
use crate::jinja::object::{Part, sort_by_keys};

pub fn call(name: &str, arguments: &[Query], data: &Obj) -> Result<Obj> {
    let items = |list: &Query| list.search(data).and_then(|list| list.list().and_then(|_| list.items()));
    match (name, arguments) {
        ("map", [Query::Reference(query), list]) => {
            items(list)?.iter().map(|item| query.search(item)).collect()
        }
        ("sort_by" | "min_by" | "max_by", [list, Query::Reference(key)]) => {
            let sorted = sort_by_keys(items(list)?, name == "max_by", |item| key.search(item))?;
            Ok(if name == "sort_by" { sorted.into() } else { sorted.into_iter().next().into() })
        }
        _ => on_values(name, &arguments.iter().map(|it| it.search(data)).collect::<Result<Vec<_>>>()?),
    }
}

fn on_values(name: &str, arguments: &[Obj]) -> Result<Obj> {
    let total =
        |list: &Obj| list.items()?.iter().try_fold(Obj::Int(0), |sum, item| sum.operate(Operator::Add, item));
    Ok(match (name, arguments) {
        ("avg" | "min" | "max", [list]) if list.list()?.len() == 0 => Obj::None,
        ("min", [list]) => sequences::extreme(list, Comparison::Less)?,
        ("max", [list]) => sequences::extreme(list, Comparison::Greater)?,
        ("avg", [list]) => total(list)?.operate(Operator::Divide, &list.len()?.into())?,
        ("sum", [list]) => total(list)?,
        ("abs", [number]) => numbers::abs(number.clone())?,
        ("ceil", [number]) => Obj::Int(number.float()?.ceil() as i128),
        ("floor", [number]) => Obj::Int(number.float()?.floor() as i128),
        ("contains", [whole, part]) => whole.contains(part)?.into(),
        ("starts_with", [text, start]) => text.str()?.starts_with(start.str()?).into(),
        ("ends_with", [text, end]) => text.str()?.ends_with(end.str()?).into(),
        ("join", [glue, list]) => strings::join(glue.str()?, &list.items()?, Obj::write)?,
        ("keys", [dict]) => dict.dict()?.keys().into(),
        ("values", [dict]) => Obj::View(Part::Values, dict.dict()?.clone()).items()?.into(),
        ("length", [value]) => value.len()?.into(),
        ("reverse", [value]) => value.slice(&[Obj::None, Obj::None, Obj::Int(-1)])?,
        ("sort", [list]) => sort_by_keys(list.items()?, false, |item| Ok(item.clone()))?.into(),
        ("not_null", values) => values.iter().find(|value| !value.is_none()).cloned().into(),
        ("merge", dicts) => {
            let merged = Dict::default();
            dicts.iter().try_for_each(|dict| merged.update(dict))?;
            merged.into()
        }
        ("to_array", [value]) if value.as_list().is_none() => vec![value.clone()].into(),
        ("to_array", [value]) | ("to_number", [value @ (Obj::Int(_) | Obj::Float(_))]) => value.clone(),
        ("to_number", [text @ Obj::Str(_)]) => {
            Some(numbers::to_number(text.clone())?).filter(|it| it.as_str().is_none()).into()
        }
        ("to_number", [_]) => Obj::None,
        ("to_string", [text @ Obj::Str(_)]) => text.clone(),
        ("to_string", [value]) => {
            serde_json::to_string(&crate::json::Plain(&crate::jinja::limits::writable(value.to_value()?, 0)?))
                .context("bad JSON")?
                .into()
        }
        ("type", [value]) => Obj::from(match value {
            Obj::None => "null",
            Obj::Bool(_) => "boolean",
            Obj::Int(_) | Obj::Float(_) => "number",
            Obj::Seq(_) => "array",
            Obj::Dict(_) => "object",
            _ => "string",
        }),
        _ => bail!("there is no such function of {} argument(s)", arguments.len()),
    })
}
