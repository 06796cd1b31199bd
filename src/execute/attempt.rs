//! The one way that a state runs: conditions, slots, the function, `check_cmd`, `mod_watch`, reloads.

use std::sync::Arc;

use lang::error::{Context, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::session::Session;
use super::{conditions, notes, slot, state_undo};
use crate::function::{Cx, Effect, Review, Runtime, StateResult, is_global};
use crate::job::Packed;
use crate::job::protocol::Attempt;

pub fn run(session: &Arc<Session>, attempt: &Attempt) -> Result<StateResult> {
    let mut low = attempt.low.unpack()?;
    if let Some(refusal) = low.get_str("__refusal__") {
        bail!("{refusal}");
    }
    session.begin_state(attempt.state, low.flag("no_log"));
    let mut cx = session.cx();
    cx.frame.test |= attempt.probe;
    cx.frame.saltenv = low.get_str("saltenv").or(low.get_str("__env__")).map(str::to_owned);
    cx.frame.umask = umask(&low)?;
    if attempt.is_watched {
        notes::open(&mut cx, &function_of(&low), &low);
        // Its verdict would hide from a trial that the state has something to do.
        if attempt.probe {
            low.remove("check_cmd");
        }
    }
    let notebook = cx.frame.notebook.clone();
    let result = apply(session, cx, low, attempt);
    if let Some(notebook) = notebook {
        let has_changed = result.as_ref().is_ok_and(|result| !result.changes.is_empty());
        session.apply(Effect::Noted(notebook.close(has_changed).into()));
    }
    result
}

/// Notes what is wrong with the arguments that the engine acts on.
pub fn review(review: &Review, low: &Map) {
    review.note(umask(low));
    review.note(conditions::validate(low));
    review.note(state_undo::command(low));
}

fn umask(low: &Map) -> Result<Option<u32>> {
    let Some(written) = low.get("umask").filter(|mask| !mask.is_null()) else { return Ok(None) };
    let mask =
        u32::from_str_radix(written.text().trim_start_matches("0o"), 8).ok().filter(|&mask| mask <= 0o777);
    mask.map(Some).with_context(|| format!("'umask' is not an octal mask: {written}"))
}

fn function_of(low: &Map) -> String {
    ["state", "fun"].map(|key| low.get_str(key).unwrap_or_default()).join(".")
}

fn apply(session: &Session, mut cx: Cx, mut low: Map, attempt: &Attempt) -> Result<StateResult> {
    let function = function_of(&low);
    cx.frame.low = Some(low.clone());
    if let Some(barred) = conditions::barred(&cx, &function)? {
        return Ok(barred);
    }
    if conditions::any_in(&low) {
        // A misspelt state is to fail even where its conditions would skip it.
        session.loader().check_state(&cx, &function, &low)?;
        if let Some(skipped) = conditions::skipped(session, &cx, &low)? {
            return verify(session, &cx, &low, skipped);
        }
    }
    if cx.opts().mock {
        return Ok(StateResult::ok("Not called, mocked"));
    }

    cx.frame.low = None;
    let for_function = |key: &Value| !is_global(&key.text()) || key == "runas";
    for key in low
        .iter()
        .filter(|(key, value)| slot::is_in(value) && for_function(key))
        .map(|(key, _)| key.clone())
        .collect::<Vec<_>>()
    {
        slot::expand(&cx, low.entry(key))?;
    }
    state_undo::record(&cx, &low)?;
    let is_listener = low.contains("sfun");
    let mut result = call(session, &mut cx, &low)?;
    let is_owed_watch = attempt.set_off && !is_listener && !attempt.probe;
    if is_owed_watch
        && result.changes.is_empty()
        && !result.extra.flag("skip_watch")
        && !cx.runtime.control().stopping()
    {
        let own = low.insert("fun", "mod_watch");
        // The watched states are fetched only for a function that reads them.
        low.extend(map! { "sfun" => own, "__reqs__" => () });
        let warnings = result.warnings;
        result = call(session, &mut cx, &low)?;
        result.warnings.extend(warnings);
        result.extra.insert(StateResult::WATCH_FIRED, true);
    }
    if !attempt.probe {
        reload(&cx, &low, &result)?;
    }
    Ok(result)
}

fn call(session: &Session, cx: &mut Cx, low: &Map) -> Result<StateResult> {
    cx.frame.low = Some(low.clone());
    let called = session.loader().call_state(cx, &function_of(low), low.clone());
    let mut result = called.unwrap_or_else(|error| StateResult::failed(error.to_string()));
    if !result.extra.contains("name") {
        result.extra.insert("name", low.get("name"));
    }
    verify(session, cx, low, result)
}

/// `check_cmd` has the last word, unless the function makes its own use of it.
fn verify(session: &Session, cx: &Cx, low: &Map, mut result: StateResult) -> Result<StateResult> {
    if let Some(commands) = low.get("check_cmd").filter(|commands| commands.is_truthy())
        && !session.loader().state_takes(cx, &function_of(low), "check_cmd")
    {
        let passed = conditions::all_succeed(cx, commands)?;
        result.result = Some(passed);
        result.comment =
            format!("check_cmd determined the state {}", if passed { "succeeded" } else { "failed" });
    }
    Ok(result)
}

fn reload(cx: &Cx, low: &Map, result: &StateResult) -> Result<()> {
    let may_bring_code = || {
        let [module, function] = ["state", "fun"].map(|key| low.get_str(key).unwrap_or_default());
        (cx.runtime.state_facts(module, function).brings_code)(low)
    };
    let is_asked = ["reload_modules", "reload_grains", "reload_pillar"].iter().any(|key| low.flag(key));
    if low.flag("force_reload_modules")
        || (!result.changes.is_empty() && !cx.test() && (is_asked || may_bring_code()))
    {
        cx.runtime.apply(Effect::ReloadModules);
    }
    // In this order, since grains come from modules, and the pillar from both.
    if low.flag("reload_grains") {
        cx.runtime.apply(Effect::Grains(cx.runtime.load_grains(cx)?.into()));
    }
    if low.flag("reload_pillar") {
        cx.runtime.apply(Effect::Pillar(Packed::new(&cx.runtime.compile_pillar(cx)?)?));
    }
    Ok(())
}
