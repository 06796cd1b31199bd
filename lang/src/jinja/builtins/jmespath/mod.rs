//! The `json_query` filter: JMESPath, on the template's own values so that dicts keep their order.

mod functions;
mod parse;

use super::prelude::*;

pub const FILTERS: Table =
    &[("json_query", Pair(|data, query| parse::query(query.str()?)?.search(data.defined()?)))];

enum Query {
    Current,
    Literal(crate::value::Value),
    Field(String),
    Index(i128),
    Slice([Option<i128>; 3]),
    /// The values of a dict, as a list.
    Values,
    Flatten,
    Filter(Box<Query>),
    /// The query on each item of a list, without the nulls.
    Each(Box<Query>),
    /// The second on the result of the first.
    Then(Box<[Query; 2]>),
    Or(Box<[Query; 2]>),
    And(Box<[Query; 2]>),
    Not(Box<Query>),
    Compare(Comparison, Box<[Query; 2]>),
    List(Vec<Query>),
    Dict(Vec<(String, Query)>),
    Call(String, Vec<Query>),
    /// `&query`, for a function to apply.
    Reference(Box<Query>),
}

/// Unlike in Python, zero is true.
fn is_true(value: &Obj) -> Result<bool> {
    if let Obj::Int(_) | Obj::Float(_) = value { Ok(true) } else { value.truth() }
}

fn compare(left: &Obj, comparison: Comparison, right: &Obj) -> Result<Obj> {
    let is_flag = |value: &Obj| matches!(value, Obj::Bool(_));
    let ordered = |value: &Obj| matches!(value, Obj::Int(_) | Obj::Float(_) | Obj::Str(_));
    match comparison {
        Comparison::Equal | Comparison::NotEqual => {
            let equal = is_flag(left) == is_flag(right) && left.equals(right)?;
            Ok((equal == (comparison == Comparison::Equal)).into())
        }
        _ if ordered(left) && ordered(right) => left.compare(comparison, right).map(Obj::from),
        _ => Ok(Obj::None),
    }
}

impl Query {
    fn search(&self, data: &Obj) -> Result<Obj> {
        crate::meter::check()?;
        let is_list = data.as_list().is_some();
        Ok(match self {
            Self::Current => data.clone(),
            Self::Literal(value) => value.into(),
            Self::Field(name) => data.index(&name.as_str().into())?.into(),
            Self::Values if let Obj::Dict(dict) = data => {
                dict.pairs().into_iter().map(|(_, it)| it).collect()
            }
            Self::Index(place) if is_list => data.index(&(*place).into())?.into(),
            Self::Slice(bounds) if is_list => data.slice(&bounds.map(Obj::from))?,
            Self::Flatten | Self::Filter(_) | Self::Each(_) if is_list => self.on_items(data.items()?)?,
            Self::Then(pair) => pair[1].search(&pair[0].search(data)?)?,
            Self::Or(pair) | Self::And(pair) => match pair[0].search(data)? {
                first if is_true(&first)? == matches!(self, Self::Or(_)) => first,
                _ => pair[1].search(data)?,
            },
            Self::Not(query) => (!is_true(&query.search(data)?)?).into(),
            Self::Compare(comparison, pair) => {
                compare(&pair[0].search(data)?, *comparison, &pair[1].search(data)?)?
            }
            Self::List(queries) if !data.is_none() => {
                queries.iter().map(|it| it.search(data)).collect::<Result<_>>()?
            }
            Self::Dict(entries) if !data.is_none() => entries
                .iter()
                .map(|(key, it)| Ok((&**key, it.search(data)?)))
                .collect::<Result<Dict>>()?
                .into(),
            Self::Call(name, arguments) => {
                functions::call(name, arguments, data).with_context(|| format!("{name}()"))?
            }
            _ => Obj::None,
        })
    }

    fn on_items(&self, items: Vec<Obj>) -> Result<Obj> {
        let mut out = Vec::new();
        for item in items {
            match self {
                Self::Filter(condition) => out.extend(is_true(&condition.search(&item)?)?.then_some(item)),
                Self::Each(query) => out.extend(Some(query.search(&item)?).filter(|found| !found.is_none())),
                _ if item.as_list().is_some() => out.extend(item.items()?),
                _ => out.push(item),
            }
            limits::items(out.len())?;
        }
        Ok(out.into())
    }
}
