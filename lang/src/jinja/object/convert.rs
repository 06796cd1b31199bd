//! Between a template's values and the plain data of the rest of the program.

use super::{Class, Dict, Key, Obj};
use crate::error::Result;
use crate::jinja::limits::{self, Budget};
use crate::value::Value;

impl From<&Value> for Obj {
    fn from(value: &Value) -> Self {
        Self::import(value, Class::Plain)
    }
}

impl From<Value> for Obj {
    fn from(value: Value) -> Self {
        (&value).into()
    }
}

/// What each source has under a key.
fn parts(sources: &[Obj], key: &Obj) -> Vec<Obj> {
    sources.iter().filter_map(|source| source.index(key).ok()?).collect()
}

impl Obj {
    pub fn import(value: &Value, class: Class) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => text.as_str().into(),
            Value::Bytes(bytes) => Self::Bytes(bytes.as_slice().into()),
            Value::List(items) => items.iter().map(|item| Self::import(item, class)).collect(),
            Value::Map(map) => Dict::over(map.clone(), class).of_class(class).into(),
        }
    }

    /// One of Salt's grains is a tuple, which trees compare with tuples.
    pub fn grain(name: &str, value: &Value) -> Self {
        match (name, value) {
            ("osrelease_info", Value::List(parts)) => {
                Self::tuple(Vec::from_iter(parts.iter().map(Self::from)))
            }
            _ => value.into(),
        }
    }

    /// Imports the result of merging `sources`. Each dict has the class of the first source that has one in
    /// that place, or else `otherwise`.
    pub fn made_from(value: &Value, sources: &[Obj], otherwise: Class) -> Self {
        let part = |key: Obj, value| Self::made_from(value, &parts(sources, &key), otherwise);
        match value {
            Value::Map(map) if let Some(first) = sources.iter().find_map(|source| source.dict().ok()) => {
                let entries = map.iter().map(|(key, value)| (key, part(key.into(), value)));
                Dict::from_iter(entries).of_class(first.class).into()
            }
            Value::List(items) => {
                items.iter().enumerate().map(|(place, item)| part(place.into(), item)).collect()
            }
            _ => Self::import(value, otherwise),
        }
    }

    /// Makes this dict equal to `new`, a merge of `sources`, as if it had been changed in place: dicts
    /// within it stay the ones that others hold. Returns false if `new` is no mapping that grew from it.
    pub fn write_back(&self, new: &Value, sources: &[Obj]) -> Result<bool> {
        let (Self::Dict(dict), Value::Map(new)) = (self, new) else { return Ok(false) };
        if dict.len() > new.len()
            || dict.keys().iter().zip(new.keys()).any(|(old, new)| old.to_value().as_ref() != Ok(new))
        {
            return Ok(false);
        }
        for (key, value) in new {
            let (sources, key) = (parts(sources, &key.into()), Key::from(key));
            let current = match dict.get(&key) {
                Some(old @ Self::Seq(_)) => old.to_value()? == *value,
                Some(old) => old.write_back(value, &sources)?,
                None => false,
            };
            if !current {
                dict.insert(key, Self::made_from(value, &sources, Class::Plain))?;
            }
        }
        Ok(true)
    }

    pub fn to_value(&self) -> Result<Value> {
        Export::default().value(self, 0)
    }

    /// As `to_value`, with the keys of each dict in the order in which Salt writes them as YAML.
    pub fn in_yaml_order(&self) -> Result<Value> {
        Export { in_yaml_order: true, ..Export::default() }.value(self, 0)
    }
}

#[derive(Default)]
pub(super) struct Export {
    budget: Budget,
    pub in_yaml_order: bool,
}

impl Export {
    pub fn value(&mut self, value: &Obj, depth: usize) -> Result<Value> {
        self.budget.spend(if let Obj::Bytes(bytes) = value {
            bytes.len()
        } else {
            value.as_str().map_or(0, str::len)
        })?;
        Ok(match value {
            Obj::None | Obj::Blank => Value::Null,
            Obj::Bool(flag) => Value::Bool(*flag),
            Obj::Int(number) => Value::Int(*number),
            Obj::Float(number) => Value::Float(*number),
            Obj::Str(text) | Obj::Markup(text) => Value::from(&**text),
            Obj::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Obj::Dict(dict) => dict.to_map(limits::deeper(depth)?, self)?.into(),
            Obj::Seq(_) | Obj::View(..) => {
                let depth = limits::deeper(depth)?;
                value.items()?.iter().map(|item| self.value(item, depth)).collect::<Result<_>>()?
            }
            Obj::Undefined(_) | Obj::Native(_) => return Err(value.is_not("plain data")),
        })
    }
}
