//! `grains`: reads grains, and keeps those of the user's own in the `grains` file.

mod choice;
mod edit;
mod states;
mod store;

pub use choice::{Choice, lay};
pub use store::Store;

use crate::function::Given;
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.undo = Undo::Whole;
    module.pure = &["get", "item", "items", "ls", "has_value", "equals", "filter_by"];
    module.state_facts = StateFacts::BARRIER;
    module.function("get", get, "Returns the grain at a path such as `ip4_interfaces:eth0`.");
    module.function("fetch", get, "Another name for `grains.get`.");
    module.function("item", item, "Returns the grains at several paths, by path.").lenient();
    module.function("items", items, "Returns all grains.");
    module.function("ls", ls, "Lists the names of all grains.");
    module.function("has_value", has_value, "Tells whether there is a grain at a path.");
    module.function("equals", equals, "Tells whether a grain has a value, comparing both as text.");
    module.function("filter_by", filter_by, "Picks the entry of a table whose key matches a grain.");
    edit::register(module);
    states::register(module);
}

arguments! {
    struct Get {
        key: String,
        /// What a missing grain yields; the empty string unless given.
        default: Given,
        delimiter: String = ":",
        /// If false, the value is passed through JSON, which makes all keys text.
        ordered: bool = true,
    }

    struct Item {
        keys: Rest,
        default: Given,
        delimiter: String = ":",
        sanitize: bool = false,
    }

    struct Items {
        /// Hides what identifies the machine.
        sanitize: bool = false,
    }

    struct Key {
        key: String,
    }

    struct Equals {
        key: String,
        value: Value,
    }

    struct FilterBy {
        lookup_dict: Map,
        grain: String = "os_family",
        /// A mapping to lay over the chosen entry.
        merge: Option<Value>,
        /// The key to use if none matches.
        default: Value = "default",
        /// The key of an entry to lay under the chosen one.
        base: Option<Value>,
    }
}

fn get(cx: &Cx, args: Get) -> Result<Value> {
    match cx.grains()?.traverse(&args.key, &args.delimiter) {
        Some(found) if args.ordered => Ok(found),
        Some(found) => lang::json::load(&lang::json::dump(&found, Default::default()), "grains"),
        None => Ok(args.default.or("")),
    }
}

fn item(cx: &Cx, args: Item) -> Result<Map> {
    let (grains, default) = (cx.grains()?, args.default.or(""));
    let value =
        |key: &Value| grains.traverse(&key.text(), &args.delimiter).unwrap_or_else(|| default.clone());
    Ok(sanitized(args.keys.0.iter().map(|key| (key, value(key))).collect(), args.sanitize))
}

fn items(cx: &Cx, args: Items) -> Result<Map> {
    Ok(sanitized(cx.grains()?.all(), args.sanitize))
}

fn sanitized(grains: Map, wanted: bool) -> Map {
    let hide = |(key, value): (Value, Value)| {
        let value = match &*key.text() {
            "domain" => "DOMAINNAME".into(),
            "fqdn" | "id" => "MINION.DOMAINNAME".into(),
            "host" | "localhost" | "nodename" => "MINION".into(),
            "serialnumber" => {
                let kept = value.text().chars().count() * 3 / 4;
                Value::Str(
                    value
                        .text()
                        .chars()
                        .enumerate()
                        .map(|(at, it)| if at < kept { it } else { 'X' })
                        .collect(),
                )
            }
            _ => value,
        };
        (key, value)
    };
    if wanted { grains.into_iter().map(hide).collect() } else { grains }
}

fn ls(cx: &Cx, _: NoArgs) -> Result<Value> {
    Ok(cx.grains()?.all().sorted().into_iter().map(|(key, _)| key).collect())
}

fn has_value(cx: &Cx, Key { key }: Key) -> Result<bool> {
    Ok(cx.grains()?.traverse(&key, ":").is_some())
}

fn equals(cx: &Cx, args: Equals) -> Result<bool> {
    Ok(cx.grains()?.traverse(&args.key, ":").unwrap_or_else(|| "".into()).text() == args.value.text())
}

fn filter_by(cx: &Cx, args: FilterBy) -> Result<Value> {
    let choice =
        Choice { table: args.lookup_dict, merge: args.merge, default: args.default, base: args.base };
    choice.pick(cx.grains()?.traverse(&args.grain, ":").as_ref())
}
