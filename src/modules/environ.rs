//! `environ`: the variables that the run's commands start with.

use super::reg::variables::{self, Variables};
use crate::function::Effect;
use crate::function::prelude::*;
use crate::os::registry;
use crate::tools::command::variable;

pub fn register(module: &mut Module) {
    module.undo = Undo::Needless;
    module.state_facts = StateFacts::BARRIER;
    module.function("get", get, "Returns a variable.");
    module.function("item", item, "Returns the named variables.");
    module.function("items", |cx, NoArgs| Ok(items(cx)), "Returns all variables.");
    module.function("has_value", has_value, "Whether a variable is set, and to the value if one is given.");
    module.function("setval", setval, "Sets a variable for the rest of the run.");
    module.function("setenv", setenv, "Sets variables for the rest of the run.");
    module
        .state("setenv", state, "Sets variables for the states that follow.")
        .validates(|_, args: State| Variables::chosen(&args.permanent).map(drop))
        .previews(|cx, args: State| plan(cx, &args.given(), false, false).map(drop));
}

arguments! {
    struct Get {
        key: String,
        default: Value = "",
    }

    struct Item {
        keys: Vec<String>,
        default: Value = "",
    }

    struct HasValue {
        key: String,
        value: Option<String>,
    }

    struct SetOne {
        key: String,
        val: Value,
        /// False removes the variable, where otherwise it empties it.
        false_unsets: bool = false,
        /// Windows: store it too, for this user or, with `HKLM`, for the machine.
        permanent: Value = false,
    }

    struct SetMany {
        environ: Map,
        false_unsets: bool = false,
        /// Treat every other variable as if it were given as False.
        clear_all: bool = false,
        /// Gives a warning: there is no resident minion, so variables last for one run.
        update_minion: bool = false,
        /// Windows: store those that are named, for this user or, with `HKLM`, for the machine.
        permanent: Value = false,
    }

    struct State {
        name: String,
        /// A string, False, or a mapping of several variables.
        value: Value,
        false_unsets: bool = false,
        clear_all: bool = false,
        update_minion: bool = false,
        /// Windows: store those that are named, for this user or, with `HKLM`, for the machine.
        permanent: Value = false,
    }
}

fn current(cx: &Cx, name: &str) -> Option<String> {
    variable(&cx.runtime.environment(), name).map(|value| value.to_string_lossy().into_owned())
}

fn get(cx: &Cx, Get { key, default }: Get) -> Result<Value> {
    Ok(current(cx, &key).map_or(default, Value::from))
}

fn item(cx: &Cx, Item { keys, default }: Item) -> Result<Map> {
    Ok(keys.iter().map(|key| (key, current(cx, key).map_or_else(|| default.clone(), Value::from))).collect())
}

fn items(cx: &Cx) -> Map {
    cx.runtime
        .environment()
        .iter()
        .map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()))
        .collect()
}

fn has_value(cx: &Cx, HasValue { key, value }: HasValue) -> Result<bool> {
    Ok(current(cx, &key).is_some_and(|found| value.is_none_or(|value| value == found)))
}

/// Each variable with the value that it is to have, or `None` if it is to go.
fn plan(cx: &Cx, given: &Map, false_unsets: bool, clear_all: bool) -> Result<Vec<(String, Option<String>)>> {
    let cleared = (!false_unsets).then(String::new);
    let mut plan = Vec::new();
    if clear_all {
        let others = items(cx).into_iter().filter(|(name, _)| given.lookup(name).is_none());
        plan.extend(others.map(|(name, _)| (name.to_string(), cleared.clone())));
    }
    for (name, value) in given {
        let name = name.to_string();
        if name.is_empty() || name.contains(['=', '\0']) {
            bail!("{name:?} is not a valid name for a variable");
        }
        let value = match value {
            Value::Bool(false) => cleared.clone(),
            Value::Str(text) if text.contains('\0') => bail!("the value of {name} has a NUL character"),
            Value::Str(text) => Some(text.to_string()),
            other => bail!("the value of {name} must be a string or False, not {}", other.kind()),
        };
        plan.push((name, value));
    }
    Ok(plan)
}

fn setval(cx: &Cx, SetOne { key, val, false_unsets, permanent }: SetOne) -> Result<Value> {
    let environ = map! { &key => val };
    let mut set =
        setenv(cx, SetMany { environ, false_unsets, clear_all: false, update_minion: false, permanent })?;
    Ok(set.remove(&key).into())
}

fn setenv(cx: &Cx, args: SetMany) -> Result<Map> {
    if args.update_minion {
        tracing::warn!("update_minion has no effect: variables last until the end of this run");
    }
    let plan = plan(cx, &args.environ, args.false_unsets, args.clear_all)?;
    if let Some(stored) = Variables::chosen(&args.permanent)? {
        let _variables = cx.lock(variables::LOCK)?;
        // `clear_all` stays out of the registry, where it would empty the machine's PATH.
        for (name, value) in self::plan(cx, &args.environ, args.false_unsets, false)? {
            stored.set(&name, value.as_deref())?;
        }
        registry::announce_environment();
    }
    for (name, value) in plan.iter().cloned() {
        cx.runtime.apply(Effect::Variable { name, value });
    }
    Ok(plan.into_iter().collect())
}

impl State {
    fn given(&self) -> Map {
        self.value.as_map().cloned().unwrap_or_else(|| map! { &self.name => &self.value })
    }
}

fn state(cx: &Cx, args: State) -> Result<StateResult> {
    let given = args.given();
    let mut changes = plan(cx, &given, args.false_unsets, args.clear_all)?;
    let stored = Variables::chosen(&args.permanent)?;
    let is_unstored = |name: &str, value: &Option<String>| {
        stored.as_ref().is_some_and(|stored| stored.get(name).as_ref() != Ok(value))
    };
    let unset = |(name, value): &(String, Option<String>)| current(cx, name) != *value;
    if stored.is_some() && !args.clear_all {
        // What is stored decides, since a service and an open console keep the variables that they started with.
        changes.retain(|(name, value)| is_unstored(name, value));
        let of_run = plan(cx, &given, args.false_unsets, false)?.into_iter().filter(unset);
        of_run
            .filter(|_| changes.is_empty())
            .for_each(|(name, value)| cx.runtime.apply(Effect::Variable { name, value }));
    } else {
        changes.retain(|change| {
            unset(change) || (given.contains(&change.0) && is_unstored(&change.0, &change.1))
        });
    }
    if changes.is_empty() {
        return Ok(StateResult::ok("The variables are set already"));
    }
    if cx.test() {
        // Salt's result here is true, not null.
        return Ok(StateResult::ok("The variables would be set").with_changes(changes.into_iter().collect()));
    }
    let mut call = args![given, args.false_unsets, args.clear_all, args.update_minion];
    call.positional.extend(stored.map(|_| args.permanent));
    let set = cx.call("environ.setenv", call)?;
    Ok(StateResult::ok("The variables were set").with_changes(Map::from_value(set)?))
}
