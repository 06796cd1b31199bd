//! The `grains` states.

use super::store::Store;
use crate::function::Effect;
use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.state("exists", exists, "Fails unless there is such a grain.");
    module.state("present", present, "Gives a grain a value, kept in the `grains` file.").previews(provide);
    module.state("absent", absent, "Sets a grain to null, or deletes it.");
    module
        .state("list_present", list_present, "Has a list contain a value, or each item of a list.")
        .previews(provide);
    module.state("list_absent", list_absent, "Has a list lack a value, or each item of a list.");
    module.state("append", append, "Adds a value to a grain that exists.").previews(provide);
}

arguments! {
    struct Exists {
        name: String,
        delimiter: String = ":",
    }

    struct Present {
        name: String,
        value: Value,
        delimiter: String = ":",
        /// Allows a list or a mapping to be replaced, or to replace a plain value.
        force: bool = false,
    }

    struct Absent {
        name: String,
        /// Deletes the key as well.
        destructive: bool = false,
        delimiter: String = ":",
        /// Needed for a list or a mapping.
        force: bool = false,
    }

    struct Member {
        name: String,
        value: Value,
        delimiter: String = ":",
    }

    struct Append {
        name: String,
        value: Value,
        /// Makes a list of a grain that is none.
        convert: bool = false,
        delimiter: String = ":",
    }
}

/// Tells `check` that a later template may rightly ask for the grain.
fn provide(cx: &Cx, Exists { name, delimiter }: Exists) -> Result<()> {
    let spellings =
        |key| [format!("'{key}'"), format!("'{name}'"), format!("\"{name}\""), format!("Grain {name}")];
    if let Some(review) = &cx.frame.review {
        review
            .notes()
            .provides
            .extend(name.split(&delimiter).filter(|key| !key.is_empty()).flat_map(spellings));
    }
    Ok(())
}

/// A grain as it is now. No other worker changes it while this lives.
struct Grain<'a> {
    path: String,
    value: Option<Value>,
    _store: Store<'a>,
}

impl<'a> Grain<'a> {
    fn hold(cx: &'a Cx, name: &str, delimiter: &str) -> Result<Self> {
        let path = if delimiter.is_empty() { name.to_owned() } else { name.replace(delimiter, ":") };
        let _store = Store::open_at(cx, &path, ":")?;
        Ok(Self { value: cx.grains()?.traverse(&path, ":"), path, _store })
    }

    /// An empty or false value counts as an empty list.
    fn items(&self) -> Result<&[Value]> {
        match self.value.as_ref().filter(|value| value.is_truthy()) {
            None => Ok(&[]),
            Some(Value::List(items)) => Ok(items),
            Some(other) => bail!("Grain {} is {}, not a list", self.path, other.kind()),
        }
    }
}

/// The values that a state names: the items of a list, or the one that is given.
fn members(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

/// The result of a state that changes something, or in test mode would.
fn changed(cx: &Cx, doing: String, changes: Map) -> StateResult {
    let result =
        if cx.test() { StateResult::pending(format!("{doing} (planned)")) } else { StateResult::ok(doing) };
    result.with_changes(changes)
}

/// Calls a function that returns the new grains, or else a sentence about why there are none.
fn edit(cx: &Cx, function: &str, args: Args) -> Result<Value> {
    match cx.call(function, args)? {
        Value::Str(refusal) => Err(Error::new(refusal)),
        grains => Ok(grains),
    }
}

fn set(cx: &Cx, args: Args) -> Result<StateResult> {
    Map::from_value(cx.call("grains.set", args)?).map(StateResult::from_map)
}

fn exists(cx: &Cx, args: Exists) -> Result<StateResult> {
    Ok(match cx.grains()?.traverse(&args.name, &args.delimiter) {
        Some(_) => StateResult::ok("Grain exists"),
        None => StateResult::failed("Grain does not exist"),
    })
}

fn present(cx: &Cx, Present { name, value, delimiter, force }: Present) -> Result<StateResult> {
    let Grain { path, value: old, _store } = Grain::hold(cx, &name, &delimiter)?;
    let doing = format!("Set grain {path} to {value}");
    match old {
        Some(old) if old == value => Ok(StateResult::ok("Grain is already set")),
        Some(_) if cx.test() => Ok(changed(cx, doing, map! { "changed" => map! { path => value } })),
        None if cx.test() => Ok(changed(cx, doing, map! { "new" => path })),
        _ => {
            let result = set(cx, args![path, value; "force" => force])?;
            Ok(if result.has_failed() { result } else { changed(cx, doing, result.changes) })
        }
    }
}

fn absent(cx: &Cx, Absent { name, destructive, delimiter, force }: Absent) -> Result<StateResult> {
    let Grain { path, value, _store } = Grain::hold(cx, &name, &delimiter)?;
    let (doing, changes) = match value {
        None => return Ok(StateResult::ok(format!("Grain {path} does not exist"))),
        Some(_) if destructive => (format!("Deleted grain {path}"), map! { "deleted" => &path }),
        Some(Value::Null) => (format!("Grain {path} has no value"), Map::new()),
        Some(_) => (format!("Cleared grain {path}"), map! { "grain" => &path, "value" => () }),
    };
    if !cx.test() {
        let result = set(cx, args![path, (); "destructive" => destructive, "force" => force])?;
        if result.has_failed() {
            return Ok(result);
        }
    }
    Ok(changed(cx, doing, changes))
}

/// In place of a file: its accumulators have the values that earlier states of a test run would have added.
const PLANNED: &str = "\0grains";

fn list_present(cx: &Cx, Member { name, value, delimiter }: Member) -> Result<StateResult> {
    let grain = Grain::hold(cx, &name, &delimiter)?;
    let (path, items) = (&grain.path, grain.items()?);
    let planned = Value::from(cx.runtime.accumulated(PLANNED).get(path).filter(|_| cx.test()));
    let mut missing = Vec::new();
    for member in members(&value) {
        let is_planned = planned.as_list().is_some_and(|planned| planned.contains(member));
        if !(items.contains(member) || missing.contains(member) || is_planned) {
            missing.push(member.clone());
        }
    }
    if missing.is_empty() {
        return Ok(StateResult::ok(format!("Grain {path} has {value} already")));
    }
    let doing = format!("Added {value} to grain {path}");
    let new = if cx.test() {
        cx.runtime.apply(Effect::Accumulate { path: PLANNED.into(), name: path.clone(), text: missing });
        grain.value.clone().unwrap_or_else(|| "".into())
    } else {
        edit(
            cx,
            "grains.append",
            args![path, if value.as_list().is_some() { missing.into() } else { value }],
        )?
    };
    Ok(changed(cx, doing, map! { "new" => new }))
}

fn list_absent(cx: &Cx, Member { name, value, delimiter }: Member) -> Result<StateResult> {
    let grain = Grain::hold(cx, &name, &delimiter)?;
    let (path, items) = (&grain.path, grain.items()?);
    let found: Vec<&Value> = members(&value).iter().filter(|member| items.contains(member)).collect();
    if found.is_empty() {
        return Ok(StateResult::ok(format!("Grain {path} does not have {value}")));
    }
    if !cx.test() {
        // A value may be in the list more than once.
        for item in items.iter().filter(|item| found.contains(item)) {
            edit(cx, "grains.remove", args![path, item])?;
        }
    }
    Ok(changed(cx, format!("Took {value} out of grain {path}"), map! { "deleted" => found }))
}

fn append(cx: &Cx, Append { name, value, convert, delimiter }: Append) -> Result<StateResult> {
    let Grain { path, value: old, _store } = Grain::hold(cx, &name, &delimiter)?;
    let addition = match old {
        None => bail!("Grain {path} does not exist"),
        Some(Value::List(items)) if items.contains(&value) => {
            return Ok(StateResult::ok(format!("Grain {path} has {value} already")));
        }
        Some(Value::List(_)) => value.clone(),
        // On conversion a list goes in whole, as one item.
        Some(_) if convert => vec![value.clone()].into(),
        Some(other) => bail!("Grain {path} is {}, not a list", other.kind()),
    };
    if !cx.test() {
        edit(cx, "grains.append", args![&path, addition; "convert" => convert])?;
    }
    Ok(changed(cx, format!("Added {value} to grain {path}"), map! { "added" => value }))
}
