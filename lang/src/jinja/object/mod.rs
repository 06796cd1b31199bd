//! The values of a running template. As in Python, a list or dict is shared by all who hold it.

mod arithmetic;
mod compare;
mod convert;
mod dict;
mod format;
mod index;
mod print;
mod set;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

pub use compare::sort_by_keys;
pub use dict::{Class, Dict, Key};
pub use format::{brace_format, percent_format};
pub use print::double_quoted;
pub use set::Set;

use super::eval::Native;
use super::limits;
use crate::error::{Error, Result};
use crate::meter;

#[derive(Clone, Default)]
pub enum Obj {
    /// Fails with this message at any use, other than being passed on or tested for.
    Undefined(Rc<str>),
    /// The mild kind of undefined, which prints as nothing: what `a if b` gives when `b` is false.
    Blank,
    #[default]
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Arc<str>),
    /// A string that is not to be escaped as HTML.
    Markup(Arc<str>),
    Bytes(Rc<[u8]>),
    Seq(Rc<Seq>),
    Dict(Rc<Dict>),
    View(Part, Rc<Dict>),
    Native(Rc<Native>),
}

pub struct Seq {
    pub kind: Kind,
    pub items: RefCell<Vec<Obj>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    List,
    Tuple,
    /// A pair from `groupby`.
    Group,
    Range {
        start: i64,
        stop: i64,
        step: i64,
    },
    /// What `map` and `select` give: always true, and empty once it has been read.
    Generator,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Keys,
    Values,
    Items,
}

impl Drop for Seq {
    fn drop(&mut self) {
        limits::dispose(self.items.take());
    }
}

impl Seq {
    pub fn is_tuple(&self) -> bool {
        matches!(self.kind, Kind::Tuple | Kind::Group)
    }

    pub fn get(&self, index: usize) -> Option<Obj> {
        self.items.borrow().get(index).cloned()
    }

    pub fn len(&self) -> usize {
        self.items.borrow().len()
    }
}

impl Obj {
    pub fn seq(kind: Kind, items: impl Into<Vec<Obj>>) -> Self {
        Self::Seq(Rc::new(Seq { kind, items: RefCell::new(items.into()) }))
    }

    pub fn tuple(items: impl Into<Vec<Obj>>) -> Self {
        Self::seq(Kind::Tuple, items)
    }

    pub fn pair((key, value): (Obj, Obj)) -> Self {
        Self::tuple([key, value])
    }

    pub fn generator(items: Vec<Obj>) -> Self {
        Self::seq(Kind::Generator, items)
    }

    pub fn undefined(message: impl Into<Rc<str>>) -> Self {
        Self::Undefined(message.into())
    }

    /// A string that may be past the limit.
    pub fn checked_text(text: String) -> Result<Self> {
        limits::text(text.len()).map(|()| text.into())
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Self::Undefined(_) | Self::Blank)
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Fails if the value is strictly undefined.
    pub fn defined(&self) -> Result<&Self> {
        if let Self::Undefined(message) = self { Err(Error::new(&**message)) } else { Ok(self) }
    }

    /// The error for a value of the wrong type.
    pub fn is_not(&self, wanted: &str) -> Error {
        self.defined()
            .err()
            .unwrap_or_else(|| Error::new(format!("expected {wanted}, found {}", self.kind())))
    }

    /// The type as messages name it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Undefined(_) | Self::Blank => "an undefined value",
            Self::None => "None",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Str(_) | Self::Markup(_) => "a string",
            Self::Bytes(_) => "bytes",
            Self::Seq(seq) => match seq.kind {
                Kind::List => "a list",
                Kind::Tuple | Kind::Group => "a tuple",
                Kind::Range { .. } => "a range",
                Kind::Generator => "a generator",
            },
            Self::Dict(_) => "a dict",
            Self::View(..) => "a view of a dict",
            Self::Native(native) => native.kind(),
        }
    }

    pub fn truth(&self) -> Result<bool> {
        Ok(match self.defined()? {
            Self::Undefined(_) | Self::Blank | Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) | Self::Markup(text) => !text.is_empty(),
            Self::Bytes(bytes) => !bytes.is_empty(),
            Self::Seq(seq) => seq.kind == Kind::Generator || seq.len() > 0,
            Self::Dict(dict) | Self::View(_, dict) => !dict.is_empty(),
            Self::Native(_) => true,
        })
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) | Self::Markup(text) = self { Some(text) } else { None }
    }

    /// An integer, which in Python a boolean is too.
    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Bool(flag) => Some((*flag).into()),
            _ => None,
        }
    }

    /// Any number.
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { self.as_int().map(|number| number as f64) }
    }

    pub fn as_list(&self) -> Option<&Rc<Seq>> {
        if let Self::Seq(seq) = self { Some(seq).filter(|seq| seq.kind == Kind::List) } else { None }
    }

    pub fn str(&self) -> Result<&str> {
        self.as_str().ok_or_else(|| self.is_not("a string"))
    }

    pub fn int(&self) -> Result<i128> {
        self.as_int().ok_or_else(|| self.is_not("an integer"))
    }

    pub fn float(&self) -> Result<f64> {
        self.as_float().ok_or_else(|| self.is_not("a number"))
    }

    pub fn list(&self) -> Result<&Rc<Seq>> {
        self.as_list().ok_or_else(|| self.is_not("a list"))
    }

    pub fn dict(&self) -> Result<&Rc<Dict>> {
        if let Self::Dict(dict) = self { Ok(dict) } else { Err(self.is_not("a dict")) }
    }

    /// Bytes, or a string as UTF-8.
    pub fn bytes(&self) -> Result<&[u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { self.str().map(str::as_bytes) }
    }

    pub fn len(&self) -> Result<usize> {
        match self {
            Self::Blank => Ok(0),
            Self::Str(text) | Self::Markup(text) => Ok(text.chars().count()),
            Self::Bytes(bytes) => Ok(bytes.len()),
            Self::Seq(seq) => Ok(seq.len()),
            Self::Dict(dict) | Self::View(_, dict) => Ok(dict.len()),
            _ => Err(self.is_not("something with a length")),
        }
    }

    pub fn is_iterable(&self) -> bool {
        !matches!(self, Self::None | Self::Bool(_) | Self::Int(_) | Self::Float(_) | Self::Native(_))
    }

    /// What a loop over the value would see.
    pub fn items(&self) -> Result<Vec<Obj>> {
        meter::check()?;
        Ok(match self {
            Self::Blank => Vec::new(),
            Self::Str(text) | Self::Markup(text) => {
                limits::items(text.chars().count())?;
                text.chars().map(Self::from).collect()
            }
            Self::Bytes(bytes) => {
                limits::items(bytes.len())?;
                bytes.iter().map(|&byte| Self::Int(byte.into())).collect()
            }
            Self::Seq(seq) if seq.kind == Kind::Generator => seq.items.take(),
            Self::Seq(seq) => seq.items.borrow().clone(),
            Self::Dict(dict) | Self::View(Part::Keys, dict) => dict.keys(),
            Self::View(Part::Values, dict) => dict.pairs().into_iter().map(|(_, value)| value).collect(),
            Self::View(Part::Items, dict) => dict.pairs().into_iter().map(Self::pair).collect(),
            Self::Native(native) if let Native::Salt(host) = &**native => {
                host.function_names()?.into_iter().map(Self::from).collect()
            }
            _ => return Err(self.is_not("something to loop over")),
        })
    }
}

macro_rules! conversions {
    ($($source:ty: $item:pat => $value:expr;)*) => {$(
        impl From<$source> for Obj {
            fn from($item: $source) -> Self {
                $value
            }
        }
    )*};
}

conversions! {
    (): () => Obj::None;
    bool: flag => Obj::Bool(flag);
    i128: number => Obj::Int(number);
    usize: number => Obj::Int(number as i128);
    f64: number => Obj::Float(number);
    char: letter => (&*letter.encode_utf8(&mut [0; 4])).into();
    &str: text => Obj::Str(text.into());
    String: text => Obj::Str(text.into());
    Vec<Obj>: items => Obj::seq(Kind::List, items);
    Dict: dict => Obj::Dict(dict.into());
    Native: native => Obj::Native(native.into());
}

impl<T: Into<Obj>> From<Option<T>> for Obj {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Obj>> FromIterator<T> for Obj {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }
}
