//! The tests that follow `is`.

use super::prelude::*;
use super::strings::{is_lower, is_upper};

macro_rules! comparing {
    ($comparison:ident) => {
        Pair(|left, right| left.compare(Comparison::$comparison, &right).map(Obj::from))
    };
}

pub const TESTS: Table = &[
    ("defined", Check(|value| !value.is_undefined())),
    ("undefined", Check(Obj::is_undefined)),
    ("none", Check(Obj::is_none)),
    ("string", Check(|value| value.as_str().is_some())),
    ("mapping", Check(|value| matches!(value, Obj::Dict(_)))),
    ("list", Check(|value| value.as_list().is_some())),
    ("iterable", Plain(|value| Ok(value.defined()?.is_iterable().into()))),
    ("sequence", Check(is_sequence)),
    ("number", Check(|value| value.as_float().is_some())),
    ("integer", Check(|value| matches!(value, Obj::Int(_)))),
    ("float", Check(|value| matches!(value, Obj::Float(_)))),
    ("boolean", Check(|value| matches!(value, Obj::Bool(_)))),
    ("true", Check(|value| matches!(value, Obj::Bool(true)))),
    ("false", Check(|value| matches!(value, Obj::Bool(false)))),
    ("callable", Check(|value| value.is_undefined() || matches!(value, Obj::Native(it) if it.is_callable()))),
    ("escaped", Check(|value| matches!(value, Obj::Markup(_)))),
    ("lower", Text(|text| is_lower(text).into())),
    ("upper", Text(|text| is_upper(text).into())),
    ("filter", Text(|name| super::filter(name).is_some().into())),
    ("test", Text(|name| super::test(name).is_some().into())),
    ("odd", Plain(|value| leaves(&value, &Obj::Int(2), 1))),
    ("even", Plain(|value| leaves(&value, &Obj::Int(2), 0))),
    ("divisibleby", Pair(|value, divisor| leaves(&value, &divisor, 0))),
    ("sameas", Pair(|left, right| Ok(left.is_same(&right).into()))),
    ("match", Full(matches)),
    ("in", comparing!(In)),
    ("==", comparing!(Equal)),
    ("eq", comparing!(Equal)),
    ("equalto", comparing!(Equal)),
    ("!=", comparing!(NotEqual)),
    ("ne", comparing!(NotEqual)),
    ("<", comparing!(Less)),
    ("lt", comparing!(Less)),
    ("lessthan", comparing!(Less)),
    ("<=", comparing!(LessOrEqual)),
    ("le", comparing!(LessOrEqual)),
    (">", comparing!(Greater)),
    ("gt", comparing!(Greater)),
    ("greaterthan", comparing!(Greater)),
    (">=", comparing!(GreaterOrEqual)),
    ("ge", comparing!(GreaterOrEqual)),
];

/// Anything with a length and subscripts, which takes in strings and dicts.
fn is_sequence(value: &Obj) -> bool {
    match value {
        Obj::Seq(seq) => seq.kind != Kind::Generator,
        Obj::View(..) => false,
        other => other.len().is_ok(),
    }
}

fn leaves(number: &Obj, divisor: &Obj, remainder: i128) -> Result<Obj> {
    number.operate(Operator::Modulo, divisor)?.equals(&remainder.into()).map(Obj::from)
}

fn matches(engine: &Engine, text: Obj, args: Args) -> Result<Obj> {
    let regex = super::text::regex(engine, args.bind(["rgx", "ignorecase", "multiline"])?)?;
    Ok(regex.at_start(text.str()?)?.is_some().into())
}
