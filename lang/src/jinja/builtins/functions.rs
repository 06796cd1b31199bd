//! The global functions: Jinja's, and Salt's `raise`, `odict` and `ifelse`.

use std::cell::RefCell;

use super::Function;
use super::prelude::*;
use crate::jinja::object::{Class, Seq};

pub fn function(name: &str) -> Option<Function> {
    Some(match name {
        "range" => |_, args| range(args),
        "dict" => |_, args| dict(args).map(Obj::from),
        "odict" => |_, args| Ok(dict(args)?.of_class(Class::Ordered).into()),
        "namespace" => |_, args| Ok(Native::Namespace(dict(args)?).into()),
        "cycler" => |_, args| cycler(args),
        "joiner" => |_, args| Ok(Native::Joiner(args.optional("sep")?.str(", ")?, false.into()).into()),
        "raise" => |_, args| bail!("{}", args.one("msg")?.text()?),
        "ifelse" => if_else,
        _ => return None,
    })
}

pub fn dict(mut args: Args) -> Result<Dict> {
    let keywords = std::mem::take(&mut args.keywords);
    let dict = Dict::default();
    if let Some(source) = args.optional("iterable")?.passed() {
        dict.update(&source)?;
    }
    keywords.into_iter().try_for_each(|(name, value)| dict.insert(name, value))?;
    Ok(dict)
}

fn range(args: Args) -> Result<Obj> {
    let bound = |bound: &Obj| i64::try_from(bound.int()?).ok().context("the bound does not fit in 64 bits");
    let (start, stop, step) = match args.only_positional()?.iter().map(bound).collect::<Result<Vec<_>>>()?[..]
    {
        [_, _, 0] => bail!("the step can't be zero"),
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] => (start, stop, step),
        _ => bail!("expected one to three arguments"),
    };
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    let numbers = numbers.take_while(|&number| if step > 0 { number < stop } else { number > stop });
    let items: Vec<_> = numbers.take(limits::MAX_RANGE + 1).map(|number| Obj::Int(number.into())).collect();
    if items.len() > limits::MAX_RANGE {
        bail!("the range is longer than the limit of {} items", limits::MAX_RANGE);
    }
    Ok(Obj::seq(Kind::Range { start, stop, step }, items))
}

fn cycler(args: Args) -> Result<Obj> {
    let items = Some(args.only_positional()?)
        .filter(|it| !it.is_empty())
        .context("there is nothing to cycle through")?;
    Ok(Native::Cycler(Seq { kind: Kind::Tuple, items: RefCell::new(items) }.into(), 0.into()).into())
}

/// Pairs of a condition and a value, and then a default. A condition that is a string is a target.
fn if_else(engine: &Engine, mut args: Args) -> Result<Obj> {
    let matcher = args.take("tgt_type").unwrap_or_else(|| "compound".into());
    let items = args.only_positional()?;
    let (pairs, [default]) = items.as_chunks::<2>() else { bail!("expected an odd number of arguments") };
    for [condition, value] in pairs {
        let holds = match condition.as_str() {
            Some(target) => engine.host.matches(matcher.str()?, target)?,
            None => condition.truth()?,
        };
        if holds {
            return Ok(value.clone());
        }
    }
    Ok(default.clone())
}
