//! The types that a config key can have, and the further checks that it can ask for.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use lang::bail;
use lang::error::{Context, Result};
use lang::value::{FromValue, Map, Value};
use tracing::level_filters::LevelFilter;

use super::Role;

/// As in Salt, any false value such as `0`, `''` or `False` leaves an `Option`, a list or a mapping empty.
pub trait Setting: Sized {
    fn read(value: &Value) -> Result<Self>;

    /// A limit of zero is no limit, however it is spelt.
    fn is_zero(&self) -> bool {
        false
    }
}

pub fn expected<T>(what: &str, found: &Value) -> Result<T> {
    match found {
        Value::Str(_) => bail!("expected {what}, found the string {}", found.repr()),
        Value::List(_) | Value::Map(_) => bail!("expected {what}, found {}", found.kind()),
        _ => bail!("expected {what}, found {}", found.repr()),
    }
}

macro_rules! read_as_arguments_are {
    ($($type:ty),*) => {$(
        impl Setting for $type {
            fn read(value: &Value) -> Result<Self> {
                Self::from_value(value.clone())
            }
        }
    )*};
}

read_as_arguments_are!(Value, bool, String, PathBuf, u16);

impl<T: Setting> Setting for Option<T> {
    fn read(value: &Value) -> Result<Self> {
        Ok(value.is_truthy().then(|| T::read(value)).transpose()?.filter(|it| !it.is_zero()))
    }
}

/// One item stands for a list of one.
impl<T: Setting> Setting for Vec<T> {
    fn read(value: &Value) -> Result<Self> {
        if value.is_truthy() { value.as_items().iter().map(T::read).collect() } else { Ok(Self::new()) }
    }
}

impl Setting for Map {
    fn read(value: &Value) -> Result<Self> {
        if value.is_truthy() { Self::from_value(value.clone()) } else { Ok(Self::new()) }
    }
}

impl<T: Setting> Setting for IndexMap<String, T> {
    fn read(value: &Value) -> Result<Self> {
        let entry = |(key, value): (&Value, _)| Ok((key.to_string(), T::read(value).context(key)?));
        Map::read(value)?.iter().map(entry).collect()
    }
}

impl Setting for usize {
    fn read(value: &Value) -> Result<Self> {
        let count = value.as_i64().and_then(|count| count.try_into().ok());
        count.map_or_else(|| expected("a whole number", value), Ok)
    }
}

/// A number of seconds.
impl Setting for Duration {
    fn read(value: &Value) -> Result<Self> {
        Self::from_value(value.clone())
    }

    fn is_zero(&self) -> bool {
        *self == Self::ZERO
    }
}

/// A number of bytes, which may be written as `16M` or `1.5GiB`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(u64);

impl Size {
    pub fn bytes(self) -> u64 {
        self.0
    }
}

impl Setting for Size {
    fn read(value: &Value) -> Result<Self> {
        let text = value.text().to_ascii_uppercase();
        let text = text.trim_end_matches('B').trim_end_matches('I');
        let power = text.chars().last().and_then(|unit| "KMGT".find(unit)).map_or(0, |place| place + 1);
        match text[..text.len() - usize::from(power > 0)].trim().parse::<f64>() {
            Ok(number) if number >= 0.0 => Ok(Self((number * (1_u64 << (10 * power)) as f64) as u64)),
            _ => expected("a size such as 512M", value),
        }
    }

    fn is_zero(&self) -> bool {
        self.0 == 0
    }
}

impl Setting for LevelFilter {
    fn read(value: &Value) -> Result<Self> {
        Ok(match &*value.text() {
            "quiet" => Self::OFF,
            "critical" | "error" => Self::ERROR,
            "warning" | "warn" => Self::WARN,
            "info" | "profile" => Self::INFO,
            "debug" => Self::DEBUG,
            "trace" | "garbage" | "all" => Self::TRACE,
            name => bail!(
                "'{name}' is no log level; use quiet, critical, error, warning, info, profile, debug, trace, garbage or all"
            ),
        })
    }
}

impl Setting for Role {
    fn read(value: &Value) -> Result<Self> {
        Ok(if value == Self::Master.name() { Self::Master } else { Self::Minion })
    }
}

/// For saltern's own switches, where `'no'` in quotes must not mean yes.
pub fn true_or_false(value: &Value) -> Result<()> {
    value.as_bool().map_or_else(|| expected("True or False", value), |_| Ok(()))
}

pub fn at_least_one(value: &Value) -> Result<()> {
    match value.as_i64() {
        Some(1..) => Ok(()),
        _ => expected("a whole number of at least 1", value),
    }
}

/// Refuses even a false value that is no mapping.
pub fn mapping(value: &Value) -> Result<()> {
    Map::from_value(value.clone()).map(drop)
}

pub fn one_of(known: &'static [&'static str]) -> impl Fn(&Value) -> Result<()> {
    move |value| match Vec::<Value>::read(value)?.iter().find(|item| !known.contains(&&*item.text())) {
        Some(other) => bail!("'{other}' is not supported; the choices are {}", known.join(", ")),
        None => Ok(()),
    }
}

pub fn expressions(value: &Value) -> Result<()> {
    Vec::<String>::read(value)?.iter().try_for_each(|pattern| lang::pattern::Regex::new(pattern).map(drop))
}

pub fn output_mode(value: &Value) -> Result<()> {
    let text = value.text().to_lowercase();
    if !["full", "terse", "mixed", "changes", "filter"].iter().any(|mode| text.starts_with(mode)) {
        bail!("'{value}' is none of full, terse, mixed, changes and filter");
    }
    Ok(())
}
