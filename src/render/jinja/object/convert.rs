//! Between a template's values and the plain data of the rest of the program.

use super::{Dict, Key, Obj};
use crate::error::Result;
use crate::render::jinja::limits::{self, Budget};
use crate::value::Value;

impl From<&Value> for Obj {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::None,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Float(number) => Self::Float(*number),
            Value::Str(text) => text.as_str().into(),
            Value::Bytes(bytes) => Self::Bytes(bytes.as_slice().into()),
            Value::List(items) => items.iter().collect(),
            Value::Map(map) => Dict::from(map.clone()).into(),
        }
    }
}

impl From<Value> for Obj {
    fn from(value: Value) -> Self {
        (&value).into()
    }
}

impl Obj {
    pub fn to_value(&self) -> Result<Value> {
        self.export(0, &mut Budget::default())
    }

    pub(super) fn export(&self, depth: usize, budget: &mut Budget) -> Result<Value> {
        budget.spend(if let Self::Str(_) | Self::Markup(_) | Self::Bytes(_) = self {
            self.bytes()?.len()
        } else {
            0
        })?;
        Ok(match self {
            Self::None | Self::Blank => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Str(text) | Self::Markup(text) => Value::from(&**text),
            Self::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Self::Dict(dict) => dict.to_map(limits::deeper(depth)?, budget)?.into(),
            Self::Seq(_) | Self::View(..) => {
                let depth = limits::deeper(depth)?;
                self.items()?.iter().map(|item| item.export(depth, budget)).collect::<Result<_>>()?
            }
            Self::Undefined(_) | Self::Native(_) => return Err(self.is_not("plain data")),
        })
    }

    /// Makes this dict equal to `new`, as if it had been changed in place: dicts within it stay the ones
    /// that others hold. Returns false if either is no mapping, or if `new` lacks a key: no merge made it.
    pub fn write_back(&self, new: &Value) -> Result<bool> {
        let (Self::Dict(dict), Value::Map(new)) = (self, new) else { return Ok(false) };
        if new.keys().filter(|&key| dict.get(&Key::from(key)).is_some()).count() < dict.len() {
            return Ok(false);
        }
        for (key, value) in new {
            let key = Key::from(key);
            let current = match dict.get(&key) {
                Some(old @ Self::Seq(_)) => old.to_value()? == *value,
                Some(old) => old.write_back(value)?,
                None => false,
            };
            if !current {
                dict.insert(key, value.into())?;
            }
        }
        Ok(true)
    }
}
