//! `pillar`: reads the pillar. Values that are bound for the screen are masked.

use super::grains::Choice;
use crate::function::Given;
use crate::function::prelude::*;
use crate::tree::fileserver::{Roots, environments};

const MASK: &str = "**********";

pub fn register(module: &mut Module) {
    module.pure = &["get", "fetch", "item", "items", "data", "keys", "ls", "raw", "filter_by"];
    module.function("get", get, "Returns the value at a path such as `app:db:port`.");
    module.function("fetch", get, "Another name for `pillar.get`.");
    module.function("item", item, "Returns the values at several paths, by path.");
    module
        .function("items", items, "Returns the whole pillar, or the values at the given paths.")
        .unsupported(&["pillar_enc"]);
    module.function("data", items, "Another name for `pillar.items`.").unsupported(&["pillar_enc"]);
    module.function("ls", ls, "Lists the top-level keys.").unsupported(&["pillar_enc"]);
    module
        .function("obfuscate", obfuscate, "Returns the pillar with each value's type in its place.")
        .unsupported(&["pillar_enc"]);
    module.function("raw", raw, "Returns the pillar, or one top-level value, unmasked.");
    module.function("keys", keys, "Lists the keys of the mapping at a path.").lenient();
    module.function("filter_by", filter_by, "Picks the entry of a table whose key matches a pillar value.");
    module.function("file_exists", file_exists, "Tells whether the pillar roots have a file.");
}

arguments! {
    struct Get {
        key: String,
        /// What a missing key yields; the empty string unless given.
        default: Given,
        /// Lays the value over `default`, if both are mappings or both are lists.
        merge: bool = false,
        merge_nested_lists: Option<bool>,
        delimiter: String = ":",
        pillarenv: Option<String>,
        saltenv: Option<String>,
        /// Shows the values on the command line.
        unmask: Option<bool>,
    }

    struct Item {
        keys: Rest,
        default: Value = "",
        delimiter: String = ":",
        pillarenv: Option<String>,
        saltenv: Option<String>,
        unmask: Option<bool>,
    }

    struct Items {
        keys: Rest,
        /// Data to merge over the pillar.
        pillar: Option<Map>,
        pillarenv: Option<String>,
        saltenv: Option<String>,
        unmask: Option<bool>,
    }

    struct Raw {
        key: Option<String>,
        unmask: bool = true,
    }

    struct Keys {
        key: String,
        delimiter: String = ":",
    }

    struct FilterBy {
        lookup_dict: Map,
        pillar: String,
        merge: Option<Value>,
        default: Value = "default",
        base: Option<Value>,
    }

    struct FileExists {
        path: String,
        saltenv: Option<String>,
    }
}

/// A context with the run's pillar, unless another environment or further data is asked for.
fn chosen(cx: &Cx, pillarenv: Option<String>, saltenv: Option<String>, inline: Option<Map>) -> Result<Cx> {
    let pillarenv = pillarenv.or(saltenv.filter(|_| cx.opts().pillarenv_from_saltenv));
    if cx.frame.pillar.is_some() || (pillarenv.is_none() && inline.is_none()) {
        return Ok(cx.clone());
    }
    let options = pillarenv.map(|name| ("pillarenv", name)).into_iter().collect();
    cx.runtime.derive(cx, options, inline.unwrap_or_default())
}

fn shown(cx: &Cx, value: Value, unmask: Option<bool>) -> Value {
    if unmask.unwrap_or(!cx.frame.direct) {
        return value;
    }
    replace_leaves(&value, &|leaf| if leaf.is_truthy() { MASK.into() } else { leaf.clone() })
}

fn replace_leaves(value: &Value, replace: &dyn Fn(&Value) -> Value) -> Value {
    match value {
        Value::Map(map) => {
            Value::Map(map.iter().map(|(key, it)| (key, replace_leaves(it, replace))).collect())
        }
        Value::List(items) => items.iter().map(|it| replace_leaves(it, replace)).collect(),
        leaf => replace(leaf),
    }
}

fn get(cx: &Cx, args: Get) -> Result<Value> {
    let found = chosen(cx, args.pillarenv, args.saltenv, None)?.pillar_at(&args.key, &args.delimiter)?;
    let value = match (found, args.default.0) {
        (Some(Value::Map(found)), Some(Value::Map(mut default))) if args.merge => {
            default.merge(found, args.merge_nested_lists.unwrap_or_else(|| cx.opts().pillar_merge_lists));
            default.into()
        }
        (Some(Value::List(found)), Some(Value::List(default))) if args.merge => {
            default.iter().chain(found.iter().filter(|item| !default.contains(item))).collect()
        }
        (Some(found), _) => found,
        (None, Some(default)) => default,
        (None, None) if cx.opts().pillar_raise_on_missing => {
            bail!("Pillar key not found: {}", args.key)
        }
        (None, None) => "".into(),
    };
    Ok(shown(cx, value, args.unmask))
}

fn pick(cx: &Cx, keys: &[Value], default: &Value, delimiter: &str) -> Result<Map> {
    let entry = |key: &Value| {
        Ok((key.clone(), cx.pillar_at(&key.text(), delimiter)?.unwrap_or_else(|| default.clone())))
    };
    keys.iter().map(entry).collect()
}

fn item(cx: &Cx, args: Item) -> Result<Value> {
    let chosen = chosen(cx, args.pillarenv, args.saltenv, None)?;
    Ok(shown(cx, pick(&chosen, &args.keys.0, &args.default, &args.delimiter)?.into(), args.unmask))
}

fn selected(cx: &Cx, args: Items) -> Result<Map> {
    let chosen = chosen(cx, args.pillarenv, args.saltenv, args.pillar)?;
    if args.keys.0.is_empty() { chosen.pillar() } else { pick(&chosen, &args.keys.0, &"".into(), ":") }
}

fn items(cx: &Cx, args: Items) -> Result<Value> {
    let configured = !cx.opts().pillar_mask_output;
    let unmask = args.unmask.or(configured.then_some(true));
    Ok(shown(cx, selected(cx, args)?.into(), unmask))
}

fn ls(cx: &Cx, args: Items) -> Result<Value> {
    Ok(selected(cx, args)?.keys().collect())
}

fn obfuscate(cx: &Cx, args: Items) -> Result<Value> {
    let type_of = |leaf: &Value| match leaf {
        Value::Null => "<NoneType>",
        Value::Bool(_) => "<bool>",
        Value::Int(_) => "<int>",
        Value::Float(_) => "<float>",
        Value::Bytes(_) => "<bytes>",
        _ => "<str>",
    };
    Ok(replace_leaves(&items(cx, args)?, &|leaf| type_of(leaf).into()))
}

fn raw(cx: &Cx, args: Raw) -> Result<Value> {
    let value = match args.key.filter(|key| !key.is_empty()) {
        Some(key) => cx.pillar_below(&[key.into()])?.unwrap_or_else(|| Map::new().into()),
        None => cx.pillar()?.into(),
    };
    Ok(shown(cx, value, Some(args.unmask)))
}

fn keys(cx: &Cx, Keys { key, delimiter }: Keys) -> Result<Value> {
    match cx.pillar_at(&key, &delimiter)? {
        Some(Value::Map(found)) => Ok(found.keys().collect()),
        Some(other) => bail!("the pillar key '{key}' holds {}, not a mapping", other.kind()),
        None => bail!("Pillar key not found: {key}"),
    }
}

fn filter_by(cx: &Cx, args: FilterBy) -> Result<Value> {
    let choice =
        Choice { table: args.lookup_dict, merge: args.merge, default: args.default, base: args.base };
    choice.pick(cx.pillar_at(&args.pillar, ":")?.as_ref())
}

fn file_exists(cx: &Cx, args: FileExists) -> Result<bool> {
    let names = args.saltenv.map_or_else(|| environments(&cx.opts().pillar_roots), |name| vec![name]);
    Ok(names.iter().any(|saltenv| Roots::pillar(cx, saltenv).find(&args.path).is_some()))
}
