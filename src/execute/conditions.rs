//! What may keep a state from running: `onlyif`, `unless`, `creates`, and the config.

use std::path::Path;

use lang::error::{Context, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::session::Session;
use super::slot;
use crate::function::{Args, Cx, StateResult};

/// The arguments of a state that its conditions' commands run with too.
const SHARED: &[&str] =
    &["cwd", "root", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"];

pub fn any_in(low: &Map) -> bool {
    ["onlyif", "unless", "creates"].iter().any(|key| low.contains(key))
}

pub fn validate(low: &Map) -> Result<()> {
    for key in ["onlyif", "unless"] {
        let conditions = low.get(key).map(Value::as_items).unwrap_or_default();
        conditions.iter().try_for_each(|condition| expect_sound(key, condition))?;
        // A run only warns of this, as Salt's does.
        if conditions.iter().filter_map(Value::as_map).any(|call| !call.contains("fun")) {
            bail!("'{key}' could not be evaluated: a mapping needs a 'fun'");
        }
    }
    Ok(())
}

fn expect_sound(key: &str, condition: &Value) -> Result<()> {
    match condition {
        Value::Str(command) if command.is_empty() => bail!("'{key}' has an empty command"),
        _ => Ok(()),
    }
}

/// The result of a state that its conditions skip. All are evaluated, as in Salt.
pub fn skipped(session: &Session, cx: &Cx, low: &Map) -> Result<Option<StateResult>> {
    let excluded = low.get("cmd_opts_exclude").map(Value::as_items).unwrap_or_default();
    let mut options: Map =
        low.iter().filter(|(key, _)| SHARED.contains(&&*key.text()) && !excluded.contains(key)).collect();
    if cfg!(windows) && options.flag("runas") {
        // The `password` of a state that runs no command line is for something else, such as a database.
        let own = low.get("password").filter(|_| low.get_str("state") == Some("cmd"));
        options.extend(low.get("runas_password").or(own).map(|it| ("password", it)));
    }
    let cx = &cx.with(|frame| frame.low = None);
    // Whether all hold; nothing if there are none, or if one is of a type that Salt passes over.
    let all_hold = |key: &str, if_unable: bool| -> Result<Option<bool>> {
        let mut verdict = None;
        for condition in low.get(key).map(Value::as_items).unwrap_or_default() {
            expect_sound(key, condition)?;
            verdict = match condition {
                Value::Str(command) => Some(succeeds(cx, command, &options).unwrap_or_else(|error| {
                    tracing::warn!("'{key}' counts as {if_unable}, as its command could not start: {error}");
                    if_unable
                })),
                Value::Map(call) if call.contains("fun") => Some(
                    function_holds(session, cx, call.clone())
                        .with_context(|| format!("'{key}' could not be evaluated"))?,
                ),
                other => {
                    tracing::warn!(
                        "'{key}: {other}' has no effect: it is {}, and not a command or a 'fun'",
                        other.kind()
                    );
                    None
                }
            };
            verdict.inspect(|holds| tracing::debug!("a condition of '{key}' is {holds}"));
            if verdict == Some(false) || (verdict.is_none() && key == "onlyif") {
                break;
            }
        }
        Ok(verdict)
    };
    let (mut reasons, mut is_skipped) = (Vec::new(), false);
    for (key, skips_if) in [("onlyif", false), ("unless", true)] {
        let verdict = all_hold(key, skips_if)?;
        reasons.extend(verdict.map(|verdict| format!("{key} condition is {verdict}")));
        is_skipped |= verdict == Some(skips_if);
    }
    if let Some(paths) = low.get("creates").filter(|paths| !paths.is_null())
        && paths.as_items().iter().all(|path| Path::new(&*path.text()).exists())
    {
        is_skipped = true;
        reasons.push(
            paths
                .as_str()
                .map_or_else(|| "All files in creates exist".into(), |path| format!("{path} exists")),
        );
    }
    // A command that was ended has not answered.
    if cx.runtime.control().stopping() {
        bail!("Its conditions were being evaluated");
    }
    Ok(is_skipped
        .then(|| StateResult { extra: map! { "skip_watch" => true }, ..StateResult::ok(reasons.join("\n")) }))
}

/// `check_cmd`.
pub fn all_succeed(cx: &Cx, commands: &Value) -> Result<bool> {
    commands
        .as_items()
        .iter()
        .try_fold(true, |so_far, command| Ok(so_far && succeeds(cx, &command.text(), &Map::new())?))
}

fn succeeds(cx: &Cx, command: &str, options: &Map) -> Result<bool> {
    let mut keywords = options.clone();
    keywords.values_mut().try_for_each(|option| slot::expand(cx, option))?;
    keywords.extend([("python_shell", true), ("ignore_retcode", true)]);
    Ok(cx.call("cmd.retcode", Args { positional: vec![command.into()], keywords })? == Value::Int(0))
}

/// The calls that a state's argument makes as a condition. A slot may stand for any number of `args`.
pub fn calls<'a>(key: &Value, argument: &'a Value) -> impl Iterator<Item = (String, Args)> + use<'a> {
    let conditions = if matches!(&*key.text(), "onlyif" | "unless") { argument.as_items() } else { &[] };
    let is_known = |call: &&Map| !call.get("args").is_some_and(slot::is_marked);
    conditions.iter().filter_map(Value::as_map).filter(is_known).cloned().map(function_call)
}

fn function_call(mut keywords: Map) -> (String, Args) {
    let [function, args, _] =
        ["fun", "args", "get_return"].map(|key| keywords.remove(key).unwrap_or_default());
    (function.to_string(), Args { positional: args.as_items().to_vec(), keywords })
}

fn function_holds(session: &Session, cx: &Cx, mut call: Map) -> Result<bool> {
    call.values_mut().try_for_each(|argument| slot::expand(cx, argument))?;
    let path = call.get("get_return").cloned();
    let (function, args) = function_call(call);
    session.take_retcode();
    let value = cx.call(&function, args)?;
    let answer = path.map_or(Some(&value), |path| value.traverse(&path.text(), ":"));
    Ok(session.take_retcode() == 0 && answer.is_some_and(Value::is_truthy))
}

/// The result of a state that `global_state_conditions` or the grain `state_runs_disabled` holds back.
pub fn barred(cx: &Cx, function: &str) -> Result<Option<StateResult>> {
    let module = function.split('.').next().unwrap_or_default();
    let disabled = cx.grain("state_runs_disabled")?;
    if let Some(entry) = disabled.as_items().iter().find(|entry| lang::pattern::glob(&entry.text(), function))
    {
        return Ok(Some(StateResult::failed(format!(
            "The state function '{function}' is disabled by '{entry}' in the grain 'state_runs_disabled'"
        ))));
    }
    let conditions = cx.opts().global_state_conditions.iter();
    for condition in conditions
        .filter(|(scope, _)| *scope == "*" || *scope == module)
        .flat_map(|(_, conditions)| conditions)
    {
        if !crate::tree::target::matches(cx, "compound", condition)? {
            return Ok(Some(StateResult::pending(format!(
                "Not run, as the global state condition '{condition}' is not met"
            ))));
        }
    }
    Ok(None)
}
