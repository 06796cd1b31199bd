//! `module`: states that call execution functions.

use crate::function::prelude::*;

const UNSUPPORTED: &[&str] = &["returner"];

/// Parameters that a state keeps for itself, and that the old syntax therefore spells with `m_`.
const RESERVED: [&str; 5] = ["name", "names", "fun", "state", "saltenv"];

pub fn register(module: &mut Module) {
    const WAITS: &str = "As module.run, but only when a watched state changes.";
    module.state_facts = StateFacts { calls: called, ..StateFacts::BARRIER };
    module.state("run", run, "Calls execution functions.").unsupported(UNSUPPORTED);
    module.state("wait", wait, WAITS).unsupported(UNSUPPORTED);
    module.state("watch", wait, WAITS).unsupported(UNSUPPORTED);
    module.state("mod_watch", run, "Calls the watcher's functions.").unsupported(UNSUPPORTED);
}

arguments! {
    struct Calls {
        /// In the old syntax, the function.
        name: String,
        /// Functions, each with its list of arguments; or, in the old syntax, the arguments of `name`.
        kwargs: Keywords,
    }
}

fn wait(_: &Cx, _: Calls) -> Result<StateResult> {
    Ok(StateResult::ok(""))
}

fn run(cx: &Cx, Calls { name, kwargs: Keywords(mut given) }: Calls) -> Result<StateResult> {
    given.remove("sfun");
    if !given.is_empty() && given.keys().all(|key| key.text().contains('.')) {
        run_listed(cx, &given)
    } else {
        run_named(cx, &name, given)
    }
}

/// The function that a key names. A suffix, as in `file.touch:2`, lets one be listed twice.
fn function_of(key: &Value) -> String {
    key.text().split(':').next().unwrap_or_default().to_owned()
}

fn called(low: &Map) -> Vec<String> {
    let listed: Vec<String> = low.keys().filter(|key| key.text().contains('.')).map(function_of).collect();
    if listed.is_empty() { low.get("name").iter().map(ToString::to_string).collect() } else { listed }
}

fn run_listed(cx: &Cx, calls: &Map) -> Result<StateResult> {
    let names: Vec<String> = calls.keys().map(function_of).collect();
    let missing: Vec<&str> = names.iter().map(String::as_str).filter(|name| !cx.has(name)).collect();
    if let Some(first) = missing.first() {
        let absence = cx.runtime.explain_absence(cx, Kind::Execution, first);
        bail!("Unavailable function: {}. {absence}", missing.join(", "));
    }
    let mut state =
        StateResult { extra: map! { "name" => calls.keys().collect::<Value>() }, ..StateResult::ok("") };
    if cx.test() {
        return Ok(StateResult {
            result: None,
            comment: format!("{} would be called", names.join(", ")),
            ..state
        });
    }
    for (key, listed) in calls {
        let mut args = Args::default();
        for item in listed.as_items() {
            match item {
                Value::Map(keywords) => args.keywords.extend(keywords),
                other => args.positional.push(other.clone()),
            }
        }
        let returned = cx.call(&function_of(key), args);
        match &returned {
            Ok(value) if succeeded(value) => {
                let said = value
                    .as_map()
                    .map_or(Some(value), |map| map.get("comment"))
                    .map_or("Success".into(), Value::text);
                state.note(&format!("{key}: {said}"));
                state.changes.insert(key, value);
                continue;
            }
            Ok(value) => state.note(&format!("'{key}' failed: {}", value.get("comment").unwrap_or(value))),
            Err(error) => state.note(&format!("'{key}' failed: {error}")),
        }
        state.result = Some(false);
        // As in Salt, a bad call spares the later functions, and one that raises does not.
        if returned.is_err_and(|error| error.kind != lang::error::ErrorKind::Usage) {
            break;
        }
    }
    Ok(state)
}

fn run_named(cx: &Cx, function: &str, mut given: Map) -> Result<StateResult> {
    if !cx.has(function) {
        let absence = cx.runtime.explain_absence(cx, Kind::Execution, function).to_string();
        bail!("Module function {}", absence.replacen(&format!("'{function}'"), function, 1));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Module function {function} is set to execute")));
    }
    let args = if given.is_empty() { Args::default() } else { bind(cx, function, &mut given)? };
    let warnings = given.keys().map(|key| format!("{function} has no argument '{key}'")).collect();
    let value = cx.call(function, args).with_context(|| format!("Module function {function} failed"))?;
    let state = StateResult::new(Some(succeeded(&value)), format!("Module function {function} executed"));
    Ok(StateResult { warnings, changes: map! { "ret" => value }, ..state })
}

/// Takes from `given` what the function has parameters for: `*args` and `**kwargs` by those names.
fn bind(cx: &Cx, function: &str, given: &mut Map) -> Result<Args> {
    let doc = cx.runtime.catalogue(cx, Kind::Execution)?.remove(function).unwrap_or_default();
    let mut parameters = parameters(function, &doc).unwrap_or_else(|| {
        let named = given.keys().map(Value::text).map(|key| key.trim_start_matches("m_").to_owned());
        named
            .map(|key| if key == "args" { "*args".into() } else { key })
            .filter(|key| key != "kwargs")
            .collect()
    });
    // Built-in functions that merely tolerate keywords do not list a `**kwargs`.
    parameters.push("**kwargs".into());
    let mut args = Args::default();
    for parameter in &parameters {
        let name = parameter.trim_start_matches('*');
        let spelt = RESERVED.contains(&name).then(|| given.remove(&format!("m_{name}"))).flatten();
        let Some(value) = spelt.or_else(|| given.remove(name)) else { continue };
        match (parameter.len() - name.len(), value) {
            (0, value) => drop(args.keywords.insert(name, value)),
            (1, Value::List(rest)) => {
                args.positional =
                    std::mem::take(&mut args.keywords).into_iter().map(|(_, value)| value).collect();
                args.positional.extend(rest);
            }
            (2, Value::Map(keywords)) => args.keywords.extend(keywords),
            (stars, other) => {
                bail!(
                    "'{name}' must be {}, not {}",
                    if stars == 1 { "a list" } else { "a mapping" },
                    other.kind()
                )
            }
        }
    }
    Ok(args)
}

/// The parameters that a doc string's signature lists, and those that it names as unsupported.
fn parameters(function: &str, doc: &str) -> Option<Vec<String>> {
    let listed = doc.lines().next()?.strip_prefix(function)?.strip_prefix('(')?.rsplit_once(')')?.0;
    let refused = doc.lines().filter_map(|line| line.strip_prefix("Not supported: "));
    let entries = [listed].into_iter().chain(refused).flat_map(|list| list.split(", "));
    Some(entries.filter_map(|entry| entry.split(['=', ':']).next()).map(str::to_owned).collect())
}

/// False is failure, and so is a false `result` or a `retcode` other than 0 at any depth.
fn succeeded(value: &Value) -> bool {
    match value {
        Value::Bool(flag) => *flag,
        Value::Map(map) => {
            map.get("result") != Some(&false.into())
                && map.get("retcode").is_none_or(|code| *code == Value::Int(0))
                && map.values().filter(|item| item.as_map().is_some()).all(succeeded)
        }
        _ => true,
    }
}
