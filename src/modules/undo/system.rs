//! The steps that have other states do their work: for services, holds and `state_undo`.

use lang::json::Exact;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::function::prelude::*;
use crate::job::undo::Setting;
use crate::tools::undo::note_gap;

#[derive(Serialize, Deserialize)]
pub struct Switch {
    pub name: String,
    pub setting: Setting,
    pub on: bool,
    pub sig: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Refresh {
    pub name: String,
    pub verb: String,
    pub sig: Option<String>,
    /// It ran before the job, and is to run again if the job was the end of it.
    pub revives: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Command {
    pub command: String,
    pub options: Exact,
}

pub fn switch(cx: &Cx, step: Step) -> Result<StateResult> {
    let Switch { name, setting, on, sig } = step.change()?;
    let mut keywords = map! { "name" => name };
    keywords.extend(sig.map(|sig| ("sig", sig)));
    keywords.extend((setting == Setting::MaskedUntilBoot).then_some(("runtime", true)));
    let [if_off, if_on] = match setting {
        Setting::Running => ["service.dead", "service.running"],
        Setting::Enabled => ["service.disabled", "service.enabled"],
        Setting::Masked | Setting::MaskedUntilBoot => ["service.unmasked", "service.masked"],
        Setting::Held => ["pkg.unheld", "pkg.held"],
    };
    cx.call_state(if on { if_on } else { if_off }, keywords)
}

pub fn refresh(cx: &Cx, step: Step) -> Result<StateResult> {
    let Refresh { name, verb, sig, revives } = step.change()?;
    if !cx.call("service.available", args![&name])?.is_truthy() {
        return Ok(StateResult::ok(format!("The service {name} is gone")));
    }
    if !(revives || cx.call("service.status", args![&name, sig.clone()])?.is_truthy()) {
        return Ok(StateResult::ok(format!("The service {name} does not run")));
    }
    let keywords = map! {
        "name" => name,
        "sfun" => "running",
        "sig" => sig,
        "reload" => verb.ends_with("reload"),
        "force" => verb == "force_reload",
        "full_restart" => verb == "full_restart",
    };
    cx.call_state("service.mod_watch", keywords)
}

pub fn command(cx: &Cx, step: Step) -> Result<StateResult> {
    let Command { command, options } = step.change()?;
    if cx.test() {
        let result = StateResult::pending(format!("Command \"{command}\" would be run"));
        return Ok(result.with_changes(map! { "cmd" => command }));
    }
    note_gap(cx, "its state_undo was run");
    let mut keywords = options.map();
    keywords.extend([("python_shell", true), ("ignore_retcode", true)]);
    let output =
        Map::from_value(cx.call("cmd.run_all", Args { positional: vec![(&command).into()], keywords })?)?;
    let has_succeeded = output.get("retcode") == Some(&0.into());
    Ok(StateResult::new(Some(has_succeeded), format!("Command \"{command}\" run")).with_changes(output))
}
