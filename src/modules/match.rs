//! `match`: whether a target means this machine.

use super::grains::lay;
use crate::function::prelude::*;
use crate::tree::target::Matcher;

pub fn register(module: &mut Module) {
    module.pure =
        &["glob", "pcre", "list", "compound", "grain", "grain_pcre", "pillar", "pillar_pcre", "filter_by"];
    module.function("glob", |cx, it| by_id(cx, "glob", it), "Matches the id against a glob.");
    module.function("list", |cx, it| by_id(cx, "list", it), "Tells whether the id is in a list.");
    module.function("pcre", |cx, it| by_id(cx, "pcre", it), "Matches the id against a regular expression.");
    module.function("compound", |cx, it| by_id(cx, "compound", it), "Matches a compound target.");
    module.function("grain", |cx, it| by_path(cx, "grain", it), "Matches a grain against a glob.");
    module.function(
        "grain_pcre",
        |cx, it| by_path(cx, "grain_pcre", it),
        "Matches a grain against a regular expression.",
    );
    module.function("pillar", |cx, it| by_path(cx, "pillar", it), "Matches a pillar value against a glob.");
    module.function(
        "pillar_pcre",
        |cx, it| by_path(cx, "pillar_pcre", it),
        "Matches a pillar value against a regular expression.",
    );
    module.function(
        "ipcidr",
        |cx, Network { tgt }| Ok(holds(Matcher::new(cx), "ipcidr", &tgt)),
        "Tells whether this machine has an address, or one in a network.",
    );
    module.function(
        "filter_by",
        filter_by,
        "Returns the first entry of a table whose key, a target, matches.",
    );
    module.function(
        "search_by",
        search_by,
        "Lists the keys of a table under which a matching target is listed.",
    );
    module.function(
        "ifelse",
        ifelse,
        "Takes pairs of a target and a value, and a last value, and returns the first that applies.",
    );
}

arguments! {
    struct ById {
        tgt: Value,
        /// An id to match in place of this machine's.
        minion_id: Option<String>,
    }

    struct ByPath {
        tgt: Value,
        delimiter: String = ":",
    }

    struct Network {
        tgt: Value,
    }

    struct FilterBy {
        lookup: Map,
        tgt_type: String = "compound",
        minion_id: Option<String>,
        /// A mapping to lay over the entry that matches.
        merge: Option<Value>,
        merge_lists: bool = false,
        /// The key to use if none matches.
        default: Value = "default",
    }

    struct SearchBy {
        lookup: Map,
        tgt_type: String = "compound",
        minion_id: Option<String>,
    }

    struct IfElse {
        args: Rest,
        tgt_type: String = "compound",
        minion_id: Option<String>,
        merge: Option<Value>,
        merge_lists: bool = false,
    }
}

fn matcher<'a>(cx: &'a Cx, id: Option<&'a str>) -> Matcher<'a> {
    Matcher { id: id.unwrap_or(cx.opts().id.as_str()), ..Matcher::new(cx) }
}

/// As in Salt, a faulty target is logged and matches nothing.
fn holds(matcher: Matcher, kind: &str, target: &Value) -> bool {
    let matched = matcher.matches(kind.trim_end_matches('_'), target);
    matched
        .inspect_err(|error| tracing::error!("the target '{target}' matches nothing: {error}"))
        .unwrap_or(false)
}

fn by_id(cx: &Cx, kind: &str, ById { tgt, minion_id }: ById) -> Result<bool> {
    Ok(holds(matcher(cx, minion_id.as_deref()), kind, &tgt))
}

fn by_path(cx: &Cx, kind: &str, ByPath { tgt, delimiter }: ByPath) -> Result<bool> {
    Ok(holds(Matcher { delimiter: &delimiter, ..Matcher::new(cx) }, kind, &tgt))
}

fn overlaid(entry: &Value, merge: Option<Value>, merge_lists: bool) -> Result<Value> {
    lay(entry.clone(), merge.filter(Value::is_truthy).unwrap_or_default(), merge_lists)
}

fn filter_by(cx: &Cx, args: FilterBy) -> Result<Value> {
    let matcher = matcher(cx, args.minion_id.as_deref());
    match args.lookup.iter().find(|(target, _)| holds(matcher, &args.tgt_type, target)) {
        Some((_, entry)) => overlaid(entry, args.merge, args.merge_lists),
        None => Ok(args.lookup.lookup(&args.default).cloned().unwrap_or_default()),
    }
}

fn search_by(cx: &Cx, args: SearchBy) -> Result<Option<Vec<Value>>> {
    let matcher = matcher(cx, args.minion_id.as_deref());
    let pairs = args
        .lookup
        .iter()
        .flat_map(|(key, targets)| targets.as_items().iter().map(move |target| (key, target)));
    let keys: Vec<_> = pairs
        .filter(|(_, target)| holds(matcher, &args.tgt_type, target))
        .map(|(key, _)| key.clone())
        .collect();
    Ok((!keys.is_empty()).then_some(keys))
}

fn ifelse(cx: &Cx, args: IfElse) -> Result<Value> {
    let (pairs, [otherwise]) = args.args.0.as_chunks() else {
        return Err(Error::usage("expected an odd number of arguments"));
    };
    let matcher = matcher(cx, args.minion_id.as_deref());
    match pairs
        .iter()
        .find(|[target, _]| target.as_bool().unwrap_or_else(|| holds(matcher, &args.tgt_type, target)))
    {
        Some([_, value]) => overlaid(value, args.merge, args.merge_lists),
        None => Ok(otherwise.clone()),
    }
}
