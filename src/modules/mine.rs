//! `mine`: what the hosts of a fleet share through their controller. A machine on its own has nothing.

use super::salt::runner::{Text, arguments_in};
use crate::config::{Opts, Role};
use crate::function::prelude::*;
use crate::job::remote::{Gather, Need, Route, Shared, Target};

pub fn register(module: &mut Module) {
    let doc = "Returns, by host, what the hosts of a target have shared under a name.";
    module.function("get", get, doc);
    module.runner("get", get, doc);
    module.function("update", update, "Calls the `mine_functions`, and shares their results.");
    module.function("send", send, "Calls one function, and shares its result.");
    module.function("delete", delete, "Stops sharing one name.");
    module.function("flush", |cx, NoArgs| share(cx, Map::new(), true), "Stops sharing anything.");
}

arguments! {
    struct Get {
        tgt: Value,
        /// A name. With a list, or several joined by commas, the result has each.
        fun: Value,
        tgt_type: String = "glob",
        /// Leave out this host.
        exclude_minion: bool = false,
    }

    struct Update {
        /// Stop sharing whatever else was shared.
        clear: bool = false,
        /// In place of those of the config and the pillar.
        mine_functions: Option<Map>,
    }

    struct Send {
        name: String,
        args: Rest,
        /// The function's own, and `mine_function`, `allow_tgt` and `allow_tgt_type`.
        kwargs: Keywords,
    }

    struct Delete {
        fun: String,
    }

    pub struct Request {
        args: Rest,
        kwargs: Keywords,
    }
}

/// The answer of every function that would ask a master.
pub fn nothing(cx: &Cx, module: &str, Request { args, kwargs }: Request) -> Result<Map> {
    let (args, kwargs) = (Value::from(args.0), Value::from(kwargs.0));
    tracing::debug!("not sent to a master: {module} {args} {kwargs}");
    warn_once(cx, module).map(|()| Map::new())
}

fn warn_once(cx: &Cx, module: &str) -> Result<()> {
    let mut warned = cx.lock(&format!("warned about {module}"))?;
    if std::mem::replace(&mut warned.value, true.into()).is_null() {
        tracing::warn!("the {module} functions return nothing, since this job has no master");
    }
    Ok(())
}

/// The way to the hosts, if these are the options of a controller.
fn route(opts: &Opts) -> Option<Route> {
    let has_roster =
        || opts.roster != "flat" || opts.roster_file.is_some() || opts.config_dir.join("roster").exists();
    match opts.role {
        Role::Master if opts.fleet_enabled => Some(Route::Broker),
        Role::Master if has_roster() => Some(Route::Ssh),
        _ => None,
    }
}

/// Null if there is no mine.
fn read(cx: &Cx, target: Target, name: String) -> Result<Value> {
    if cx.opts().has_controller {
        return cx.runtime.need(Need::Mine { target, name });
    }
    let Some(route) = route(cx.opts()) else { return Ok(Value::Null) };
    let opts = cx.opts().for_role(Role::Master)?.with_test(false)?;
    cx.runtime.need(Need::Gather(Gather { opts, route, target, name }.into()))
}

fn get(cx: &Cx, Get { tgt, fun, tgt_type, exclude_minion }: Get) -> Result<Map> {
    let by_host = |name: &str| -> Result<Map> {
        let Value::Map(mut found) = read(cx, Target::new(&tgt_type, &tgt), name.to_owned())? else {
            return warn_once(cx, "mine").map(|()| Map::new());
        };
        found.retain(|host, _| !(exclude_minion && *host == *cx.opts().id));
        Ok(found)
    };
    let names = match &fun {
        Value::Str(name) if !name.contains(',') => return by_host(name),
        other => Target::new("list", other).expression,
    };
    let mut all =
        names.split(',').map(str::trim).map(|name| Ok((name, by_host(name)?))).collect::<Result<Map>>()?;
    all.retain(|_, found| found.is_truthy());
    Ok(all)
}

/// Null without a controller, as in Salt.
fn share(cx: &Cx, entries: Map, is_all: bool) -> Result<Option<bool>> {
    if !cx.opts().has_controller {
        return warn_once(cx, "mine").map(|()| None);
    }
    cx.runtime.need(Need::Share { entries, is_all }).map(|_| Some(true))
}

fn update(cx: &Cx, Update { clear, mine_functions }: Update) -> Result<Option<bool>> {
    let mut entries = Map::new();
    if cx.opts().has_controller {
        for (name, given) in mine_functions.map_or_else(|| configured(cx), Ok)? {
            match entry(cx, &name.text(), arguments_of(given)) {
                Ok(entry) => _ = entries.insert(name, entry),
                Err(error) => tracing::error!("the mine function '{name}' failed: {error}"),
            }
        }
    }
    share(cx, entries, clear)
}

fn configured(cx: &Cx) -> Result<Map> {
    let mut functions = cx.opts().controller_mine_functions.clone();
    functions.extend(cx.pillar()?.get_map("mine_functions").into_iter().flatten());
    functions.extend(&cx.opts().mine_functions);
    Ok(functions)
}

/// A mapping has keywords. In a list, so has each mapping of one key.
fn arguments_of(given: Value) -> Args {
    let items = match given {
        Value::Null => Vec::new(),
        Value::Map(keywords) => return Args { positional: Vec::new(), keywords },
        other => other.as_items().to_vec(),
    };
    let (keywords, others): (Vec<_>, _) =
        items.into_iter().partition(|item| item.as_map().is_some_and(|it| it.len() == 1));
    let mut args = arguments_in(others, Text::AsWritten);
    args.keywords.extend(keywords.iter().filter_map(Value::as_map).flatten());
    args
}

fn entry(cx: &Cx, name: &str, mut args: Args) -> Result<Value> {
    let mut take = |key| args.keywords.remove(key).filter(|value| !value.is_null());
    let (function, readers, kind) = (take("mine_function"), take("allow_tgt"), take("allow_tgt_type"));
    let readers = readers.map(|readers| Target::new(&kind.unwrap_or("glob".into()).text(), &readers));
    let value = cx.call(&function.unwrap_or(name.into()).text(), args)?;
    Ok(Shared { value: lang::json::Exact(value), readers }.into_value())
}

fn send(cx: &Cx, Send { name, args, kwargs }: Send) -> Result<Option<bool>> {
    let args = Args { positional: args.0, keywords: kwargs.0 };
    let entry = cx.opts().has_controller.then(|| entry(cx, &name, args)).transpose()?;
    share(cx, map! { name => entry }, false)
}

fn delete(cx: &Cx, Delete { fun }: Delete) -> Result<Option<bool>> {
    share(cx, map! { fun => () }, false)
}
