//! The filters, tests, methods and global functions, each in a table by name.

mod args;
mod collections;
mod combinatorics;
mod containers;
mod dates;
mod digests;
mod functions;
mod html;
mod jmespath;
mod layout;
mod machine;
mod network;
mod numbers;
mod predicates;
mod random;
mod sequences;
mod serial;
mod strings;
mod text;

pub use args::Args;
pub use functions::function;

use super::eval::Engine;
use super::object::{Kind, Obj};
use super::syntax::ast::Named;
use crate::error::Result;
use crate::{bail, meter, suggest};

pub type Function = fn(&Engine, Args) -> Result<Obj>;

/// A filter, test or method, by what it needs besides its value.
#[derive(Clone, Copy)]
pub enum Builtin {
    Plain(fn(Obj) -> Result<Obj>),
    /// Works on the value as text.
    Text(fn(&str) -> Obj),
    /// Asks something of any value, even an undefined one.
    Check(fn(&Obj) -> bool),
    /// Takes exactly one argument.
    Pair(fn(Obj, Obj) -> Result<Obj>),
    With(fn(Obj, Args) -> Result<Obj>),
    Full(fn(&Engine, Obj, Args) -> Result<Obj>),
}

type Table = &'static [(&'static str, Builtin)];

const FILTERS: &[Table] = &[
    sequences::FILTERS,
    text::FILTERS,
    numbers::FILTERS,
    serial::FILTERS,
    collections::FILTERS,
    combinatorics::FILTERS,
    dates::FILTERS,
    digests::FILTERS,
    html::FILTERS,
    jmespath::FILTERS,
    layout::FILTERS,
    machine::FILTERS,
    network::FILTERS,
    random::FILTERS,
];

/// What the files of this folder have in common.
mod prelude {
    pub(super) use super::Builtin::{Check, Full, Pair, Plain, Text, With};
    pub(super) use super::{Args, Table};
    pub(super) use crate::bail;
    pub(super) use crate::error::{Context, Result};
    pub(super) use crate::jinja::eval::{Engine, Native};
    pub(super) use crate::jinja::limits;
    pub(super) use crate::jinja::object::{Dict, Key, Kind, Obj};
    pub(super) use crate::jinja::syntax::ast::{Comparison, Operator};
}

fn find(table: Table, name: &str) -> Option<Builtin> {
    table.iter().find(|(known, _)| *known == name).map(|(_, builtin)| *builtin)
}

pub fn filter(name: &str) -> Option<Builtin> {
    FILTERS.iter().find_map(|table| find(table, name))
}

pub fn test(name: &str) -> Option<Builtin> {
    find(predicates::TESTS, name)
}

pub fn method(owner: &Obj, name: &str) -> Option<Builtin> {
    let tables: &[Table] = match owner {
        Obj::Str(_) | Obj::Markup(_) => &[strings::METHODS],
        Obj::Bytes(_) => &[strings::BYTES_METHODS],
        Obj::Dict(_) => &[containers::DICT_METHODS],
        Obj::Seq(seq) if seq.kind == Kind::List => &[containers::LIST_METHODS, containers::TUPLE_METHODS],
        Obj::Seq(_) => &[containers::TUPLE_METHODS],
        Obj::Int(_) | Obj::Float(_) => &[numbers::METHODS],
        _ => &[],
    };
    tables.iter().find_map(|table| find(table, name))
}

impl Builtin {
    pub fn call(self, engine: &Engine, value: Obj, args: Args) -> Result<Obj> {
        meter::check()?;
        match self {
            Self::Plain(plain) => args.none().and_then(|()| plain(value)),
            Self::Text(text) => args.none().and_then(|()| Ok(text(&value.text()?))),
            Self::Check(check) => args.none().map(|()| check(&value).into()),
            Self::Pair(pair) => pair(value, args.single()?),
            Self::With(with) => with(value, args),
            Self::Full(full) => full(engine, value, args),
        }
    }
}

impl Named {
    /// `role` is "filter" or "test".
    pub fn apply(&self, role: &str, engine: &Engine, value: Obj, args: Args) -> Result<Obj> {
        let name = &self.name;
        let Some(builtin) = self.builtin else {
            let tables = if role == "test" { &[predicates::TESTS] } else { FILTERS };
            let known = tables.iter().flat_map(|table| table.iter().map(|(known, _)| known));
            bail!("there is no {role} named '{name}'{}", suggest::hint(name, known));
        };
        builtin.call(engine, value, args).map_err(|error| error.context(format_args!("the {role} '{name}'")))
    }
}
