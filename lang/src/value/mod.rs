//! Plain data as Salt knows it: what YAML yields, functions return and processes exchange.

mod convert;
mod map;
mod merge;
mod python;
mod traverse;

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use compact_str::CompactString;
pub use convert::FromValue;
pub use map::Map;
pub use merge::Strategy;
pub use python::float_repr;
use serde::{Deserialize, Serialize};

/// How deeply any reader lets lists and mappings nest, so that code which recurses over a value is safe.
pub const MAX_DEPTH: usize = 200;

/// `Display` is Python's `str()`. The serde form is for the wire alone; see `json` for JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// Short ones, as most keys are, need no allocation.
    Str(CompactString),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Map),
}

/// Builds a [`Map`]: `map! { "old" => 1, "new" => "two" }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::value::Map::from_pairs(&mut [$(($key.into(), $value.into())),*])
    };
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Python's `bool()`.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Int(number) = self { i64::try_from(*number).ok() } else { None }
    }

    /// An integer or a float, as a float.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// The items of a list, nothing for null, and otherwise the value as a list of one.
    pub fn as_items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            Self::Null => &[],
            single => std::slice::from_ref(single),
        }
    }

    /// The entry of a mapping.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// Python's `str()`, without a copy where the value is text already.
    pub fn text(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.to_string().into(), Cow::Borrowed)
    }

    /// The type as messages name it: "expected a list, found {kind}".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Str(_) => "a string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "a list",
            Self::Map(_) => "a mapping",
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            (Self::Int(a), Self::Float(b)) | (Self::Float(b), Self::Int(a)) => {
                b.fract() == 0.0 && *a == *b as i128
            }
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Bytes(a), Self::Bytes(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            // Exactly as `str` hashes, so that a map can be searched without building a value.
            Self::Str(text) => text.as_str().hash(state),
            Self::Int(number) => number.hash(state),
            Self::Float(number) => (*number as i128).hash(state),
            Self::Bool(flag) => flag.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::List(items) => items.hash(state),
            Self::Null | Self::Map(_) => {}
        }
    }
}

impl PartialEq<str> for Value {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == Some(other)
    }
}

macro_rules! conversions {
    ($($source:ty: $item:pat => $value:expr;)*) => {$(
        impl From<$source> for Value {
            fn from($item: $source) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    (): () => Value::Null;
    bool: flag => Value::Bool(flag);
    i32: number => Value::Int(number.into());
    i64: number => Value::Int(number.into());
    i128: number => Value::Int(number);
    u16: number => Value::Int(number.into());
    u32: number => Value::Int(number.into());
    u64: number => Value::Int(number.into());
    usize: number => Value::Int(number as i128);
    f64: number => Value::Float(number);
    CompactString: text => Value::Str(text);
    &CompactString: text => Value::Str(text.clone());
    String: text => Value::Str(text.into());
    &String: text => Value::Str(text.into());
    &str: text => Value::Str(text.into());
    Cow<'_, str>: text => Value::Str(text.into());
    &Path: path => path.to_string_lossy().into();
    PathBuf: path => path.as_path().into();
    Map: map => Value::Map(map);
    &Value: value => value.clone();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
