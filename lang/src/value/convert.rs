//! From a value to the type of a parameter, as leniently as YAML's typing requires.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::value::{Map, Value};

pub trait FromValue: Sized {
    /// Whether a missing value may be read as a null.
    const IS_OPTIONAL: bool = false;

    fn from_value(value: Value) -> Result<Self>;
}

fn expected<T>(what: &str, found: &Value) -> Result<T> {
    Err(Error::usage(format!("expected {what}, found {}", found.kind())))
}

impl FromValue for Value {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    const IS_OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self> {
        (!value.is_null()).then(|| T::from_value(value)).transpose()
    }
}

/// Python's truth: Salt's functions test their flags with a plain `if`.
impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self> {
        Ok(value.is_truthy())
    }
}

/// Any scalar, since YAML makes a number of `1.2` where a name or a version was meant.
impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Str(text) => Ok(text.into()),
            Value::Bool(_) | Value::Int(_) | Value::Float(_) => Ok(value.to_string()),
            Value::Bytes(bytes) => {
                String::from_utf8(bytes).map_err(|_| Error::usage("the bytes are not UTF-8"))
            }
            other => expected("a string", &other),
        }
    }
}

impl FromValue for PathBuf {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value).map(Self::from)
    }
}

impl FromValue for f64 {
    fn from_value(value: Value) -> Result<Self> {
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        number.map_or_else(|| expected("a number", &value), Ok)
    }
}

/// A number of seconds.
impl FromValue for Duration {
    fn from_value(value: Value) -> Result<Self> {
        // Anything longer means "never", and would overflow when added to a point in time.
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        let seconds = f64::from_value(value)?;
        if seconds.is_nan() || seconds < 0.0 {
            return Err(Error::usage(format!("{seconds} is not a number of seconds")));
        }
        Ok(Self::try_from_secs_f64(seconds).map_or(CENTURY, |span| span.min(CENTURY)))
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl FromValue for $type {
            fn from_value(value: Value) -> Result<Self> {
                let number = integer(&value)?;
                Self::try_from(number).map_err(|_| Error::usage(format!("{number} is out of range")))
            }
        }
    )*};
}

integers!(i32, i64, u16, u32, u64, usize);

fn integer(value: &Value) -> Result<i128> {
    match value {
        Value::Int(number) => Ok(*number),
        Value::Float(number) if number.fract() == 0.0 => Ok(*number as i128),
        Value::Str(text) => text.trim().parse().or_else(|_| expected("an integer", value)),
        other => expected("an integer", other),
    }
}

impl FromValue for Map {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Map(map) => Ok(map),
            other => expected("a mapping", &other),
        }
    }
}

/// A list, or one item standing for a list of one.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(items) => items.into_iter().map(T::from_value).collect(),
            Value::Null => Ok(Vec::new()),
            single => Ok(vec![T::from_value(single)?]),
        }
    }
}
