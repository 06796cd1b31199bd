//! `macdefaults`: the preferences of macOS, through `defaults`.

mod cast;
mod domain;
mod states;

use cast::Type;
use domain::Domain;

use crate::function::prelude::*;
use crate::tools::command::Output;
use crate::tools::plist::{self, Property};

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts {
        changes: &["domain"],
        consults: &[Resource::PACKAGES],
        ..StateFacts::altering(&[Resource::Whole("preferences")]).polled()
    };
    module.function("read", read, "macOS: returns a preference, or nothing.");
    module.function("write", write, "macOS: sets a preference, and returns what `defaults` said.");
    module.function("delete", delete, "macOS: removes a preference. Returns nothing if there was none.");
    module.function(
        "cast_value_to_vtype",
        |_, Cast { value, vtype }| vtype.cast(&value).map(|property| plist::to_value(&property)),
        "Returns a value as a preference of that type would hold it.",
    );
    states::register(module);
}

arguments! {
    struct Preference {
        domain: String,
        key: String,
        user: Option<String>,
        /// Splits `key` into a path through dictionaries and arrays.
        key_separator: Option<String>,
    }

    struct Write {
        domain: String,
        key: String,
        value: Value,
        /// `string`, `data`, `int`, `float`, `bool`, `date`, `array`, `array-add`, `dict` or `dict-add`.
        vtype: Option<Type>,
        user: Option<String>,
        /// Splits `key` into a path through dictionaries and arrays.
        key_separator: Option<String>,
        /// Add the entries to the dictionary that is there.
        dict_merge: bool = false,
        /// Add the value, or its items, to the array that is there.
        array_add: bool = false,
        /// An older name of `vtype`.
        r#type: Option<Type>,
    }

    struct Cast {
        value: Value,
        vtype: Type,
    }
}

fn path<'a>(key: &'a str, separator: Option<&str>) -> Result<Vec<&'a str>> {
    match separator {
        None => Ok(vec![key]),
        Some("") => bail!("the separator of keys can't be empty"),
        Some(separator) => Ok(key.split(separator).collect()),
    }
}

fn follow<'a>(top: &'a mut Property, path: &[&str]) -> Option<&'a mut Property> {
    path.iter().try_fold(top, |place, key| match place {
        Property::Dictionary(entries) => entries.get_mut(key),
        Property::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
        _ => None,
    })
}

fn report(Output { pid, retcode, stdout, stderr, .. }: Output) -> Map {
    map! { "pid" => pid, "retcode" => retcode, "stdout" => stdout.trim_end(), "stderr" => stderr.trim_end() }
}

fn read(cx: &Cx, args: Preference) -> Result<Option<Value>> {
    let mut all = Domain::open(cx, &args.domain, args.user)?.export()?;
    Ok(follow(&mut all, &path(&args.key, args.key_separator.as_deref())?).map(|it| plist::to_value(it)))
}

fn write(cx: &Cx, args: Write) -> Result<Map> {
    let vtype = args.vtype.or(args.r#type);
    let new = vtype.map_or_else(|| plist::from_value(&args.value), |vtype| vtype.cast(&args.value))?;
    let merges = args.dict_merge || vtype == Some(Type::DictAdd);
    let appends = args.array_add || vtype == Some(Type::ArrayAdd);
    let path = path(&args.key, args.key_separator.as_deref())?;
    let domain = Domain::open(cx, &args.domain, args.user)?;
    let mut all = domain.export()?;
    match (follow(&mut all, &path), new) {
        (Some(Property::Dictionary(old)), Property::Dictionary(new)) if merges => old.extend(new),
        (Some(Property::Array(old)), Property::Array(new)) if appends => old.extend(new),
        (Some(Property::Array(old)), new) if appends => old.push(new),
        (Some(old), new) => *old = new,
        (None, new) => {
            let last = path.len() - 1;
            let Some(Property::Dictionary(parent)) = follow(&mut all, &path[..last]) else {
                bail!("{} has no dictionary in which to put {}", args.domain, args.key);
            };
            parent.insert(path[last].to_owned(), new);
        }
    }
    domain.store(path[0], follow(&mut all, &path[..1]).as_deref()).map(report)
}

fn delete(cx: &Cx, args: Preference) -> Result<Option<Map>> {
    let path = path(&args.key, args.key_separator.as_deref())?;
    let domain = Domain::open(cx, &args.domain, args.user)?;
    let (mut all, last) = (domain.export()?, path.len() - 1);
    let removed = match follow(&mut all, &path[..last]) {
        Some(Property::Dictionary(entries)) => entries.remove(path[last]),
        Some(Property::Array(items)) => {
            path[last].parse().ok().filter(|&at| at < items.len()).map(|at| items.remove(at))
        }
        _ => None,
    };
    removed.map(|_| domain.store(path[0], follow(&mut all, &path[..1]).as_deref()).map(report)).transpose()
}
