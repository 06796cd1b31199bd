//! `slsutil`: helpers for templates.

mod banner;
mod tree;

use lang::value::Strategy;

use crate::function::prelude::*;
use crate::tools::serializers::{Format, Purpose};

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
    module.function("serialize", serialize, "Writes data as `yaml`, `json`, `toml` or `configparser`.");
    module.function("deserialize", deserialize, "Reads `yaml`, `json`, `toml` or `configparser`.");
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
        serializer: Format,
        obj: Value,
        /// Those of the serializer, such as `indent`.
        options: Keywords,
    }

    struct Deserialize {
        serializer: Format,
        stream_or_string: String,
        options: Keywords,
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

fn serialize(_: &Cx, Serialize { serializer, obj, options }: Serialize) -> Result<String> {
    serializer.dump(&obj, options.0)
}

fn deserialize(_: &Cx, args: Deserialize) -> Result<Value> {
    args.serializer.load(&args.stream_or_string, "the text", args.options.0, Purpose::Use)
}

fn boolstr(_: &Cx, args: BoolStr) -> Result<Value> {
    Ok(if args.value { args.r#true } else { args.r#false })
}
