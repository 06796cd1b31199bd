//! `salt.runner` and `salt.parallel_runners`.

use lang::yaml;

use crate::function::prelude::*;
use crate::function::{Call, Kind, Returned};

pub fn register(module: &mut Module) {
    module.state("runner", runner, "Calls a runner in a worker of its own.");
    module
        .state(
            "parallel_runners",
            parallel_runners,
            "Calls several runners at once, each in a worker of its own.",
        )
        .lenient();
}

arguments! {
    pub struct Runner {
        name: String,
        /// Positional arguments. Text is read as on the command line.
        arg: Option<Vec<Value>>,
        kwarg: Option<Map>,
        /// Further keyword arguments of the runner.
        kwargs: Keywords,
    }

    struct Parallel {
        name: String,
        /// By id: the `name`, `arg` and `kwarg` of each runner.
        runners: Value,
    }
}

impl Runner {
    pub fn into_call(self, cx: &Cx) -> Call {
        let mut args = arguments_in(self.arg.unwrap_or_default(), Text::AsYaml);
        args.keywords.extend(self.kwarg.unwrap_or_default());
        args.keywords.extend(self.kwargs.0);
        cx.runtime.offer_saltenv(&self.name, &mut args, cx.saltenv());
        Call { kind: Kind::Runner, function: self.name, args }
    }
}

/// How to take a positional argument that is text. Salt reads a runner's again, and not a minion's.
#[derive(PartialEq)]
pub enum Text {
    AsYaml,
    AsWritten,
}

/// Keywords may come among `items`, as `key=value` or in a marked mapping.
pub fn arguments_in(items: Vec<Value>, text: Text) -> Args {
    let mut args = Args::default();
    for item in items {
        match item {
            Value::Str(word) => {
                let (positional, keywords) = yaml::split_arguments([word.clone()]);
                if text == Text::AsWritten && keywords.is_empty() {
                    args.positional.push(Value::Str(word));
                } else {
                    args.positional.extend(positional);
                }
                args.keywords.extend(keywords);
            }
            Value::Map(mut keywords) if keywords.flag("__kwarg__") => {
                keywords.remove("__kwarg__");
                args.keywords.extend(keywords);
            }
            other => args.positional.push(other),
        }
    }
    args
}

/// What the job returned, or its error as text.
pub fn value_of(returned: &Returned) -> Value {
    returned.value.clone().unwrap_or_else(|error| error.to_string().into())
}

/// Why a runner counts as failed, if it does.
pub fn failure(returned: &Returned) -> Option<String> {
    match &returned.value {
        Err(error) => Some(error.to_string()),
        Ok(value) => {
            let retcode = value.get("retcode").filter(|code| code.is_truthy());
            (value.get("Error").map(|error| format!("its 'Error' is {error}")))
                .or_else(|| retcode.map(|code| format!("its 'retcode' is {code}")))
                .or_else(|| (returned.retcode != 0).then(|| format!("its retcode is {}", returned.retcode)))
                .or_else(|| {
                    // A `retcode` of 0 has weighed the states already.
                    let data = value.get("data").filter(|_| value.get("retcode").is_none())?;
                    has_failed(data).then(|| "its 'data' tells of a failure".into())
                })
        }
    }
}

/// Whether results, by minion and tag or in any other mappings, hold a failure.
fn has_failed(data: &Value) -> bool {
    match data.get("result") {
        Some(result) => *result == Value::Bool(false),
        None => {
            data.get("retcode").is_some_and(Value::is_truthy)
                || data.as_map().is_some_and(|map| map.values().any(has_failed))
        }
    }
}

fn runner(cx: &Cx, runner: Runner) -> Result<StateResult> {
    let name = runner.name.clone();
    if cx.test() {
        return Ok(StateResult::pending(format!("Runner function '{name}' would be executed.")));
    }
    let returned = cx
        .runtime
        .run_children(cx, vec![runner.into_call(cx)])?
        .pop()
        .context("the runner gave no result")?;
    let result = match failure(&returned) {
        Some(why) => StateResult::failed(format!("Runner function '{name}' failed: {why}")),
        None => StateResult::ok(format!("Runner function '{name}' executed.")),
    };
    Ok(StateResult {
        changes: map! { "return" => value_of(&returned) },
        extra: map! { "__jid__" => returned.jid },
        ..result
    })
}

fn parallel_runners(cx: &Cx, Parallel { name, runners }: Parallel) -> Result<StateResult> {
    let runners = match runners {
        Value::Str(single) => map! { single => () },
        Value::Map(runners) => runners,
        other => bail!("'runners' of {name} is neither a mapping nor a runner's name, but {}", other.kind()),
    };
    let calls = runners
        .iter()
        .map(|(id, config)| Ok(configured(id, config)?.into_call(cx)))
        .collect::<Result<Vec<_>>>()?;
    if cx.test() && !calls.is_empty() {
        let functions: Vec<&str> = calls.iter().map(|call| &*call.function).collect();
        return Ok(StateResult::pending(format!(
            "These runners would be executed: {}",
            functions.join(", ")
        )));
    }
    let returned = cx.runtime.run_children(cx, calls)?;

    let mut result = StateResult::ok("");
    for (id, returned) in runners.keys().zip(&returned) {
        let exit_code = || {
            Some(format!(
                "its 'exit_code' is {}",
                returned.value.as_ref().ok()?.get("exit_code").filter(|code| code.is_truthy())?
            ))
        };
        if let Some(why) = failure(returned).or_else(exit_code) {
            result.result = Some(false);
            result.note(&format!("Runner {id} failed: {why}"));
        }
    }
    if !result.has_failed() {
        result.note("All runner functions executed successfully.");
    }
    let values: Map = runners.keys().zip(returned.iter().map(value_of)).collect();
    let are_orchestrations = values.values().all(|value| {
        value.get("outputter").is_some_and(|it| it == "highstate") && value.get("data").is_some()
    });
    Ok(result.with_changes(if are_orchestrations {
        pruned(&values, |value| value.get("data").map(changes_in).unwrap_or_default())
    } else {
        map! { "ret" => values }
    }))
}

fn configured(id: &Value, config: &Value) -> Result<Runner> {
    let mut keywords = map! { "name" => id };
    for entry in config.as_items() {
        keywords.extend(
            entry
                .as_map()
                .with_context(|| format!("the entry '{id}' of 'runners' is not a list of mappings"))?,
        );
    }
    crate::function::bind_keywords("a runner", keywords, &[])
        .with_context(|| format!("the entry '{id}' of 'runners'"))
}

fn pruned(map: &Map, reduce: impl Fn(&Value) -> Value) -> Map {
    map.iter().map(|(key, value)| (key, reduce(value))).filter(|(_, value)| value.is_truthy()).collect()
}

/// Reports by minion and tag, cut down to those that have changes.
fn changes_in(value: &Value) -> Value {
    match (value.as_map(), value.get("changes")) {
        (_, Some(changes)) => changes.is_truthy().then_some(value).into(),
        (map, None) => map.map(|map| pruned(map, changes_in)).into(),
    }
}
