//! `slsutil`: helpers for templates.

mod banner;
mod tree;

use lang::value::Strategy;
use lang::{json, yaml};

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.pure = &[
        "merge",
        "merge_all",
        "update",
        "serialize",
        "deserialize",
        "boolstr",
        "banner",
        "file_exists",
        "dir_exists",
        "path_exists",
        "findup",
    ];
    module.function("merge", merge, "Returns `obj_b` merged over `obj_a`.");
    module.function("merge_all", merge_all, "Merges a list of mappings, each over those before it.");
    module.function("update", update, "Merges `upd` into `dest`.");
    module.function("serialize", serialize, "Writes data as `yaml` or `json`.");
    module.function("deserialize", deserialize, "Reads `yaml` or `json`.");
    module.function("boolstr", boolstr, "Returns one of two words for a truth value.");
    module.function("banner", banner::banner, "Returns a boxed comment for the top of a managed file.");
    tree::register(module);
}

arguments! {
    struct Merge {
        obj_a: Map,
        obj_b: Map,
        /// `smart`, `recurse`, `overwrite`, `aggregate` or `list`.
        strategy: String = "smart",
        /// What `smart` goes by.
        renderer: String = "yaml",
        merge_lists: bool = false,
    }

    struct MergeAll {
        lst: Vec<Map>,
        strategy: String = "smart",
        renderer: String = "yaml",
        merge_lists: bool = false,
    }

    struct Update {
        dest: Map,
        upd: Map,
        recursive_update: bool = true,
        merge_lists: bool = false,
    }

    struct Serialize {
        serializer: String,
        obj: Value,
        default_flow_style: Option<bool>,
        allow_unicode: bool = false,
        ensure_ascii: bool = false,
        sort_keys: Option<bool>,
        indent: Option<u16>,
        width: i32 = 80,
        explicit_start: bool = false,
    }

    struct Deserialize {
        serializer: String,
        stream_or_string: String,
    }

    struct BoolStr {
        value: bool,
        r#true: Value = "true",
        r#false: Value = "false",
    }
}

fn merge(_: &Cx, Merge { obj_a, obj_b, strategy, renderer, merge_lists }: Merge) -> Result<Map> {
    merge_over(obj_a, MergeAll { lst: vec![obj_b], strategy, renderer, merge_lists })
}

fn merge_all(_: &Cx, args: MergeAll) -> Result<Map> {
    merge_over(Map::new(), args)
}

fn merge_over(mut merged: Map, args: MergeAll) -> Result<Map> {
    // Data without the tags of yamlex is aggregated by its top-level keys.
    let aggregates =
        args.strategy == "aggregate" || (args.strategy == "smart" && args.renderer.contains("yamlex"));
    let strategy = if aggregates { Strategy::Overwrite } else { Strategy::named(&args.strategy)? };
    for layer in args.lst {
        merged.merge_by(strategy, layer, args.merge_lists && args.strategy != "none");
    }
    Ok(merged)
}

fn update(_: &Cx, Update { mut dest, upd, recursive_update, merge_lists }: Update) -> Result<Map> {
    dest.merge_by(if recursive_update { Strategy::Recurse } else { Strategy::Overwrite }, upd, merge_lists);
    Ok(dest)
}

fn unknown<T>(serializer: &str) -> Result<T> {
    Err(Error::usage(format!("saltern does not support the serializer '{serializer}'; it has yaml and json")))
}

fn serialize(_: &Cx, args: Serialize) -> Result<String> {
    match &*args.serializer {
        "json" => {
            let (indent, sort_keys) = (args.indent.map(usize::from), args.sort_keys.unwrap_or(false));
            Ok(json::dump(&args.obj, json::Style { indent, sort_keys, ascii: args.ensure_ascii }))
        }
        "yaml" => {
            let style = yaml::Style {
                flow: match args.default_flow_style {
                    None => yaml::Flow::Innermost,
                    Some(true) => yaml::Flow::Always,
                    Some(false) => yaml::Flow::Never,
                },
                sort_keys: args.sort_keys.unwrap_or(true),
                indent: args.indent.map_or(2, i32::from),
                width: args.width,
                unicode: args.allow_unicode,
            };
            let text = yaml::dump(&args.obj, style)?;
            let text = text.strip_suffix('\n').unwrap_or(&text);
            let is_block = style.flow != yaml::Flow::Always
                && !text.starts_with(['{', '['])
                && matches!(args.obj, Value::Map(_) | Value::List(_));
            let start = if !args.explicit_start {
                ""
            } else if is_block {
                "---\n"
            } else {
                "--- "
            };
            Ok(format!("{start}{text}"))
        }
        other => unknown(other),
    }
}

fn deserialize(_: &Cx, Deserialize { serializer, stream_or_string: text }: Deserialize) -> Result<Value> {
    match &*serializer {
        "json" => json::load(&text, "the text"),
        "yaml" => yaml::load(&text, "the text"),
        other => unknown(other),
    }
}

fn boolstr(_: &Cx, args: BoolStr) -> Result<Value> {
    Ok(if args.value { args.r#true } else { args.r#false })
}
