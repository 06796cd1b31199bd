//! `defaults`: a formula's default settings. The template engine writes results back where Salt changes
//! an argument in place.

use lang::{json, text, yaml};

use crate::function::Given;
use crate::function::prelude::*;
use crate::tree::fileserver::Roots;

pub fn register(module: &mut Module) {
    module.pure = &["merge", "update", "deepcopy"];
    module.function("get", get, "Returns a value from a formula's `defaults.yaml` or `defaults.json`.");
    module.function("merge", merge, "Merges `src` over `dest`, at every depth.");
    module.function("update", update, "Lays each entry of `dest` over a copy of `defaults`.");
    module.function(
        "deepcopy",
        |_, Original { source }| Ok(source),
        "Returns a copy that shares nothing with `source`.",
    );
}

arguments! {
    struct Get {
        /// The formula's folder, and then a path in its defaults: `nginx:server:port`.
        key: String,
        default: Given,
    }

    struct Merge {
        dest: Option<Map>,
        src: Option<Map>,
        merge_lists: bool = false,
        in_place: bool = true,
        /// Takes a null for an empty mapping.
        convert_none: bool = true,
    }

    struct Update {
        dest: Option<Map>,
        defaults: Option<Map>,
        merge_lists: bool = true,
        in_place: bool = true,
        convert_none: bool = true,
    }

    struct Original {
        source: Value,
    }
}

fn get(cx: &Cx, Get { key, default }: Get) -> Result<Value> {
    let (formula, path) = key.split_once(':').unwrap_or((&key, ""));
    let roots = Roots::files(cx, "base");
    let data = match ["yaml", "json"].map(|ending| roots.find(&format!("{formula}/defaults.{ending}"))) {
        [Some(file), _] => yaml::load(&text::read(&file)?, &file.to_string_lossy())?,
        [_, Some(file)] => json::load(&text::read(&file)?, &file.to_string_lossy())?,
        _ => Value::Null,
    };
    Ok(if path.is_empty() {
        data
    } else {
        data.traverse(path, ":").cloned().unwrap_or_else(|| default.or(""))
    })
}

fn mapping(name: &str, given: Option<Map>, may_be_null: bool) -> Result<Map> {
    given
        .or_else(|| may_be_null.then(Map::new))
        .ok_or_else(|| Error::usage(format!("'{name}' must be a mapping, not null")))
}

fn merge(_: &Cx, args: Merge) -> Result<Map> {
    let mut merged = mapping("dest", args.dest, args.convert_none && !args.in_place)?;
    merged.merge(mapping("src", args.src, args.convert_none)?, args.merge_lists);
    Ok(merged)
}

fn update(_: &Cx, args: Update) -> Result<Map> {
    let defaults = mapping("defaults", args.defaults, args.convert_none)?;
    let complete = |(name, own): (Value, Value)| {
        let own = (!own.is_null())
            .then(|| Map::from_value(own))
            .transpose()
            .with_context(|| format!("the entry '{name}'"))?;
        let mut merged = defaults.clone();
        merged.merge(mapping(&name.text(), own, args.convert_none)?, args.merge_lists);
        Ok((name, merged))
    };
    mapping("dest", args.dest, args.convert_none && !args.in_place)?.into_iter().map(complete).collect()
}
