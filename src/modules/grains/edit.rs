//! The functions that set grains. As in Salt, a refusal is a returned sentence and not an error.

use lang::value::MAX_DEPTH;

use super::store::Store;
use crate::function::Given;
use crate::function::prelude::*;
use crate::grains::Grains;

pub fn register(module: &mut Module) {
    module.function("setval", setval, "Sets a top-level grain, and keeps it in the `grains` file.");
    module.function("setvals", setvals, "Sets several top-level grains.");
    module.function("set", set, "Sets the grain at a path.");
    module.function("append", append, "Adds a value, or each item of a list, to the list at a path.");
    module.function("remove", remove, "Takes a value out of the list at a path.");
    module.function("delval", delval, "Sets the grain at a path to null.");
    module.function("delkey", delkey, "Deletes the grain at a path.");
}

arguments! {
    struct SetVal {
        key: String,
        val: Value,
        /// Makes a null delete the grain.
        destructive: bool = false,
        /// For a minion with a master. As under `salt-call --local`, the pillar is left as it is.
        refresh_pillar: bool = true,
    }

    struct SetVals {
        grains: Map,
        destructive: bool = false,
        refresh_pillar: bool = true,
    }

    struct Set {
        key: String,
        val: Given,
        /// Allows a list or a mapping to be replaced, or to replace a plain value.
        force: bool = false,
        destructive: bool = false,
        delimiter: String = ":",
    }

    struct Append {
        key: String,
        val: Value,
        /// Makes a list of a grain that is none.
        convert: bool = false,
        delimiter: String = ":",
    }

    struct Remove {
        key: String,
        val: Value,
        delimiter: String = ":",
    }

    struct DelVal {
        key: String,
        destructive: bool = false,
        force: bool = false,
    }

    struct DelKey {
        key: String,
        force: bool = false,
    }
}

fn setval(cx: &Cx, SetVal { key, val, destructive, refresh_pillar }: SetVal) -> Result<Map> {
    setvals(cx, SetVals { grains: map! { key => val }, destructive, refresh_pillar })
}

fn setvals(cx: &Cx, SetVals { grains, destructive, refresh_pillar: _masterless }: SetVals) -> Result<Map> {
    Store::open(cx)?.write(&grains, destructive).map(|()| grains)
}

fn is_nested(value: &Value) -> bool {
    matches!(value, Value::Map(_) | Value::List(_))
}

fn set(cx: &Cx, Set { key, val, force, destructive, delimiter }: Set) -> Result<Map> {
    let report = |result: bool, comment: &str, changes: Map| {
        Ok(map! { "comment" => comment, "changes" => changes, "result" => result })
    };
    let store = Store::open_at(cx, &key, &delimiter)?;
    let (grains, value) = (cx.grains()?, val.or(""));
    let delete = destructive && value.is_null();
    match grains.traverse(&key, &delimiter) {
        Some(old) if old == value && !delete => return report(true, "Grain is already set", Map::new()),
        Some(old) if !force && !old.is_null() && (is_nested(&old) || is_nested(&value)) => {
            let comment =
                format!("Replacing {} with {} in '{key}' needs force=True", old.kind(), value.kind());
            return report(false, &comment, Map::new());
        }
        _ => {}
    }
    match (Path { key: &key, delimiter: &delimiter }).put(&grains, value, force, delete) {
        Ok(changes) => store.write(&changes, destructive).and_then(|()| report(true, "", changes)),
        Err(refusal) => report(false, &refusal.message, Map::new()),
    }
}

fn delval(cx: &Cx, DelVal { key, destructive, force }: DelVal) -> Result<Map> {
    set(cx, Set { key, val: Given(Some(Value::Null)), force, destructive, delimiter: ":".into() })
}

fn delkey(cx: &Cx, DelKey { key, force }: DelKey) -> Result<Map> {
    delval(cx, DelVal { key, destructive: true, force })
}

fn append(cx: &Cx, Append { key, val, convert, delimiter }: Append) -> Result<Value> {
    Path { key: &key, delimiter: &delimiter }.edit_list(cx, convert, |items| match val {
        known if items.contains(&known) => Some(format!("{known} is in the list '{key}' already")),
        Value::List(more) => {
            items.extend(more);
            None
        }
        one => {
            items.push(one);
            None
        }
    })
}

fn remove(cx: &Cx, Remove { key, val, delimiter }: Remove) -> Result<Value> {
    Path { key: &key, delimiter: &delimiter }.edit_list(cx, false, |items| {
        let removed = items.iter().position(|item| *item == val).map(|place| items.remove(place));
        removed.is_none().then(|| format!("{val} is not in the list '{key}'"))
    })
}

#[derive(Clone, Copy)]
struct Path<'a> {
    key: &'a str,
    delimiter: &'a str,
}

impl Path<'_> {
    /// `edit` changes the list, or says why it does not.
    fn edit_list(
        self,
        cx: &Cx,
        convert: bool,
        edit: impl FnOnce(&mut Vec<Value>) -> Option<String>,
    ) -> Result<Value> {
        let store = Store::open_at(cx, self.key, self.delimiter)?;
        let grains = cx.grains()?;
        let mut items = match grains.traverse(self.key, self.delimiter) {
            None => Vec::new(),
            Some(value) if convert || value.as_list().is_some() => value.as_items().to_vec(),
            Some(other) => {
                return Ok(format!("The grain '{}' is {}, not a list", self.key, other.kind()).into());
            }
        };
        if let Some(refusal) = edit(&mut items) {
            return Ok(refusal.into());
        }
        let changes = self.put(&grains, items.into(), false, false)?;
        store.write(&changes, false).map(|()| changes.into())
    }

    /// The top-level grain as it is with `value` at this path, or with nothing there if `delete`.
    fn put(self, grains: &Grains, mut value: Value, force: bool, mut delete: bool) -> Result<Map> {
        if self.delimiter.is_empty() || self.key.matches(self.delimiter).count() > MAX_DEPTH / 2 {
            bail!("'{}' has too many parts for the path of a grain", self.key);
        }
        let mut path = self.key;
        while let Some((above, key)) = path.rsplit_once(self.delimiter) {
            value = match grains.traverse(above, self.delimiter).unwrap_or_else(|| Map::new().into()) {
                Value::Map(mut parent) if delete => {
                    parent.remove(key);
                    parent.into()
                }
                Value::Map(mut parent) => {
                    parent.insert(key, value);
                    parent.into()
                }
                Value::List(items) => put_in_list(items, key, &value).into(),
                plain if force || plain == *key => map! { key => value }.into(),
                plain => bail!(
                    "The grain '{above}' is {}; giving it the key '{key}' needs force=True",
                    plain.repr()
                ),
            };
            (path, delete) = (above, false);
        }
        Ok(map! { path => value })
    }
}

/// A list holds its keys as items: bare, or in mappings.
fn put_in_list(mut items: Vec<Value>, key: &str, value: &Value) -> Vec<Value> {
    let holds_key = |item: &Value| item == key || item.get(key).is_some();
    if !items.iter().any(holds_key) {
        items.push(key.into());
    }
    for item in items.iter_mut().filter(|item| holds_key(item)) {
        let mut entry = item.as_map().cloned().unwrap_or_default();
        entry.insert(key, value);
        *item = entry.into();
    }
    items
}
