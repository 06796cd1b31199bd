//! The functions that keep the grain `state_runs_disabled`.

use crate::function::prelude::*;
use crate::modules::grains::Store;
use crate::tools::system::comma_list;

const GRAIN: &str = "state_runs_disabled";

pub fn register(module: &mut Module) {
    module.function(
        "disable",
        |cx, States { states }| switch(cx, &states, true),
        "Keeps SLS files, state functions or `highstate` from running.",
    );
    module.function("enable", |cx, States { states }| switch(cx, &states, false), "Undoes state.disable.");
    module.function(
        "list_disabled",
        |cx, NoArgs| cx.call("grains.get", args![GRAIN]),
        "Returns what state.disable has disabled.",
    );
}

arguments! {
    struct States {
        /// A list, or names joined by commas.
        states: Value,
    }
}

fn switch(cx: &Cx, states: &Value, disable: bool) -> Result<Map> {
    let store = Store::open_at(cx, GRAIN, ":")?;
    let before = cx.grain(GRAIN)?.as_list().unwrap_or_default().to_vec();
    let (mut disabled, mut lines) = (before.clone(), Vec::new());
    for name in comma_list(states).into_iter().map(Value::from) {
        let already = if disabled.contains(&name) == disable { "already " } else { "" };
        lines.push(format!("Info: {name} state {already}{}.", if disable { "disabled" } else { "enabled" }));
        if !disable {
            disabled.retain(|it| *it != name);
        } else if already.is_empty() {
            disabled.push(name);
        }
    }
    if disabled != before {
        store.write(&map! { GRAIN => disabled }, false)?;
    }
    Ok(map! { "res" => true, "msg" => lines.join("\n") })
}
