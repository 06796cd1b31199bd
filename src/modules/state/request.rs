//! Runs that are staged with a dry run, for someone to approve later.

use crate::function::prelude::*;
use crate::tools::store::Store;

pub fn register(module: &mut Module) {
    module.function("request", request, "Makes a dry run, and stages the real one for state.run_request.");
    module.function("check_request", check, "Returns the staged runs, or the named one.");
    module.function("clear_request", clear, "Drops the staged runs, or the named one.");
    module.function("run_request", run, "Applies a staged run, and drops it.");
}

arguments! {
    struct Stage {
        mods: Option<Value>,
        /// The request's `name`, and the options of state.apply.
        options: Keywords,
    }

    struct Named {
        name: Option<String>,
    }

    struct Approve {
        name: String = "default",
        /// Options of state.apply, which go over those of the request.
        options: Keywords,
    }
}

fn staged(cx: &Cx) -> Store<'_> {
    Store::named(cx, "req_state.p")
}

fn apply(cx: &Cx, mods: Option<&Value>, mut keywords: Map) -> Result<Value> {
    // Salt stores the job's own `__pub_*` with a request.
    keywords.retain(|key, _| key != "name" && !key.text().starts_with("__"));
    cx.call("state.apply", Args { positional: vec![mods.into()], keywords })
}

fn request(cx: &Cx, Stage { mods, options: Keywords(mut options) }: Stage) -> Result<Value> {
    options.insert("test", true);
    let name = options.get("name").map_or_else(|| "default".to_owned(), Value::to_string);
    let predicted = apply(cx, mods.as_ref(), options.clone())?;
    let request = map! { "test_run" => &predicted, "mods" => mods, "kwargs" => options };
    staged(cx).edit(|requests| requests.insert(name, request)).map(|_| predicted)
}

fn check(cx: &Cx, Named { name }: Named) -> Result<Value> {
    let mut requests = staged(cx).read()?;
    match name {
        Some(name) => requests.remove(&name).with_context(|| format!("there is no request named '{name}'")),
        None => Ok(requests.into()),
    }
}

fn clear(cx: &Cx, Named { name }: Named) -> Result<bool> {
    match name {
        Some(name) => staged(cx).edit(|requests| requests.is_empty() || requests.remove(&name).is_some()),
        None => staged(cx).clear().map(|()| true),
    }
}

fn run(cx: &Cx, Approve { name, options: Keywords(given) }: Approve) -> Result<Value> {
    let Some(request) = staged(cx).read()?.remove(&name) else { return Ok(Map::new().into()) };
    let mut options = request.get("kwargs").and_then(Value::as_map).cloned().unwrap_or_default();
    options.remove("test");
    options.extend(given);
    let is_dry = options.get("test").map_or(cx.test(), Value::is_truthy);
    let result = apply(cx, request.get("mods"), options)?;
    // A run that was refused has a list of reasons, and has not used the request up.
    if !is_dry && result.as_map().is_some() {
        staged(cx).edit(|requests| requests.remove(&name))?;
    }
    Ok(result)
}
