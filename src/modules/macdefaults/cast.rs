//! The types that `vtype` names, and what each makes of a value.

use chrono::{DateTime, Datelike};

use crate::function::prelude::*;
use crate::tools::plist::{self, Date, Property};

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    String,
    Data,
    Integer,
    Float,
    Boolean,
    Date,
    Array,
    ArrayAdd,
    Dict,
    DictAdd,
}

const NAMES: [(&str, Type); 12] = [
    ("string", Type::String),
    ("data", Type::Data),
    ("integer", Type::Integer),
    ("int", Type::Integer),
    ("float", Type::Float),
    ("boolean", Type::Boolean),
    ("bool", Type::Boolean),
    ("date", Type::Date),
    ("array", Type::Array),
    ("array-add", Type::ArrayAdd),
    ("dict", Type::Dict),
    ("dict-add", Type::DictAdd),
];

impl FromValue for Type {
    fn from_value(value: Value) -> Result<Self> {
        let found = NAMES.into_iter().find(|(name, _)| value == **name).map(|(_, found)| found);
        found.with_context(|| format!("{} is none of {}", value.repr(), NAMES.map(|it| it.0).join(", ")))
    }
}

impl Type {
    pub fn name(self) -> &'static str {
        NAMES.into_iter().find(|(_, named)| *named == self).map_or("", |(name, _)| name)
    }

    pub fn cast(self, value: &Value) -> Result<Property> {
        let cast = match (self, value) {
            (Self::String, Value::Bool(flag)) => Some(if *flag { "YES" } else { "NO" }.into()),
            (Self::String, _) => String::from_value(value.clone()).ok().map(Property::String),
            (Self::Data, Value::Str(text)) => Some(Property::Data(text.as_bytes().into())),
            (Self::Integer, Value::Str(text)) => text.trim().parse::<i64>().ok().map(Property::from),
            (Self::Data, Value::Bytes(_))
            | (Self::Integer, Value::Int(_))
            | (Self::Array | Self::ArrayAdd, Value::List(_))
            | (Self::Dict | Self::DictAdd, Value::Map(_)) => Some(plist::from_value(value)?),
            (Self::Integer, _) => number(value).filter(|it| fits_i64(*it)).map(|it| (it as i64).into()),
            (Self::Float, _) => number(value).map(Property::Real),
            (Self::Boolean, _) => match value.text().to_lowercase().as_str() {
                "true" | "yes" | "1" => Some(true.into()),
                "false" | "no" | "0" => Some(false.into()),
                _ => None,
            },
            (Self::Date, _) => date(value).map(Property::Date),
            _ => None,
        };
        cast.with_context(|| format!("{} can't be made a value of the type {}", value.repr(), self.name()))
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_bool().map(f64::from).or_else(|| value.as_f64()).or_else(|| value.as_str()?.trim().parse().ok())
}

fn fits_i64(number: f64) -> bool {
    number.abs() < i64::MAX as f64
}

/// From seconds since 1970, or from RFC 3339. It is kept in whole seconds, as `defaults` reports it.
fn date(value: &Value) -> Option<Date> {
    let moment = match number(value) {
        Some(seconds) => DateTime::from_timestamp(fits_i64(seconds).then_some(seconds as i64)?, 0)?,
        None => DateTime::parse_from_rfc3339(value.as_str()?).ok()?.to_utc(),
    };
    let text =
        (1..=9999).contains(&moment.year()).then(|| moment.format("%Y-%m-%dT%H:%M:%SZ").to_string())?;
    Date::from_xml_format(&text).ok()
}
