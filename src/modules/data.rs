//! `data`: values that are kept from one run to the next.

use crate::function::prelude::*;
use crate::tools::store::Store;

pub fn register(module: &mut Module) {
    for name in ["items", "load"] {
        module.function(name, |cx, NoArgs| store(cx).read(), "Returns all that is stored.");
    }
    module.function("keys", keys, "Lists the stored keys.");
    module.function("values", values, "Lists the stored values.");
    module.function("has_key", has_key, "Whether a key is stored.");
    module.function("get", get, "Returns the value of a key, or the values of a list of keys.");
    module.function("update", update, "Stores a value under a key.");
    module.function("cas", cas, "Stores a value only if the key has `old_value`, and tells whether it did.");
    module.function("pop", pop, "Removes a key, and returns its value.");
    module.function("dump", dump, "Replaces all that is stored.");
    module.function("clear", |cx, NoArgs| store(cx).clear().map(|()| true), "Removes all that is stored.");
}

arguments! {
    struct Key {
        key: Value,
    }

    struct Lookup {
        key: Value,
        default: Option<Value>,
    }

    struct Update {
        key: Value,
        value: Value,
    }

    struct Swap {
        key: Value,
        value: Value,
        old_value: Value,
    }

    struct Dump {
        /// A mapping, or one written as JSON or YAML.
        new_data: Value,
    }
}

fn store(cx: &Cx) -> Store<'_> {
    Store::named(cx, "datastore")
}

fn keys(cx: &Cx, _: NoArgs) -> Result<Value> {
    Ok(store(cx).read()?.keys().collect())
}

fn values(cx: &Cx, _: NoArgs) -> Result<Value> {
    Ok(store(cx).read()?.values().collect())
}

fn has_key(cx: &Cx, Key { key }: Key) -> Result<bool> {
    Ok(store(cx).read()?.lookup(&key).is_some())
}

fn get(cx: &Cx, Lookup { key, default }: Lookup) -> Result<Value> {
    let stored = store(cx).read()?;
    let find = |key: &Value| stored.lookup(key).or(default.as_ref()).cloned();
    Ok(match &key {
        Value::List(keys) => keys.iter().filter_map(find).collect(),
        key => find(key).into(),
    })
}

fn update(cx: &Cx, Update { key, value }: Update) -> Result<bool> {
    if matches!(key, Value::List(_) | Value::Map(_)) {
        return Err(Error::usage(format!("a key can't be {}", key.kind())));
    }
    store(cx).edit(|stored| stored.insert(key, value)).map(|_| true)
}

fn cas(cx: &Cx, Swap { key, value, old_value }: Swap) -> Result<bool> {
    store(cx).edit(|stored| stored.lookup(&key) == Some(&old_value) && stored.insert(key, value).is_some())
}

fn pop(cx: &Cx, Lookup { key, default }: Lookup) -> Result<Option<Value>> {
    store(cx).edit(|stored| stored.remove_key(&key).or(default))
}

fn dump(cx: &Cx, Dump { new_data }: Dump) -> Result<bool> {
    let data = match new_data {
        Value::Str(text) => lang::yaml::load(&text, "new_data")?,
        data => data,
    };
    let Value::Map(data) = data else { return Ok(false) };
    store(cx).write(data).map(|()| true)
}
