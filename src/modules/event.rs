//! `event`: events of the user's own. `saltern events` hears them, from the daemon or from a fleet's broker.

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("fire", fire, "Sends an event to `saltern events`. Outside the daemon it returns false.");
    module.function("send", send, "As event.fire, with more ways to make up the data.");
    module.function(
        "fire_master",
        fire_master,
        "As event.fire on a host of a fleet. Elsewhere it warns and returns false.",
    );
    // An event tells that the states before it have run.
    module.state_facts = StateFacts::BARRIER;
    module.state("send", sent, "Sends an event. Outside the daemon it fails.");
    module.state("fire_master", sent, "Another name for event.send.");
    module.state(
        "wait",
        |_, _: Sent| Ok(StateResult::ok("")),
        "Sends an event when a watched state changes.",
    );
    module.state("mod_watch", sent, "Sends the watcher's event.");
}

arguments! {
    struct Fire {
        data: Map,
        tag: String,
    }

    struct FireMaster {
        data: Value,
        tag: String,
        /// For a master.
        preload: Option<Value>,
    }

    struct Outgoing {
        tag: String,
        /// A mapping, which goes over the rest of the event's data.
        data: Option<Value>,
        /// For a master.
        preload: Option<Value>,
        /// Add the environment, or the variables of a list.
        with_env: Value = false,
        /// Add the grains, or those of a list.
        with_grains: Value = false,
        /// Add the pillar, or the top-level keys of a list.
        with_pillar: Value = false,
        /// Add `saltenv` and `pillarenv`.
        with_env_opts: bool = false,
        /// Further data.
        kwargs: Keywords,
    }

    struct Sent {
        /// The tag.
        name: String,
        data: Option<Value>,
        /// Report the event as a change.
        show_changed: bool = true,
        /// The other arguments of the function event.send.
        kwargs: Keywords,
    }
}

fn fire(cx: &Cx, Fire { data, tag }: Fire) -> Result<bool> {
    if tag.is_empty() {
        return Err(Error::usage("the tag of an event can't be empty"));
    }
    cx.runtime.fire(tag, data)
}

fn fire_master(cx: &Cx, FireMaster { data, tag, preload: _masterless }: FireMaster) -> Result<bool> {
    if cx.opts().has_controller && cx.opts().fleet_enabled {
        return fire(cx, Fire { data: Map::from_value(data).context("argument 'data'")?, tag });
    }
    tracing::warn!("the event '{tag}' is not sent, since saltern has no master");
    Ok(false)
}

/// All of a mapping, the keys of a list, or nothing.
fn chosen(wanted: &Value, all: impl FnOnce() -> Result<Map>) -> Result<Option<Map>> {
    let mut chosen = wanted.is_truthy().then(all).transpose()?;
    if let Some((chosen, keys)) = chosen.as_mut().zip(wanted.as_list()) {
        chosen.retain(|key, _| keys.contains(key));
    }
    Ok(chosen)
}

fn send(cx: &Cx, args: Outgoing) -> Result<bool> {
    let Outgoing { tag, data: given, preload: _masterless, kwargs: Keywords(further), .. } = args;
    let environment = || {
        let all = cx.runtime.environment();
        Ok(all.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy())).collect())
    };
    let mut data = Map::new();
    data.extend(chosen(&args.with_env, environment)?.map(|it| ("environ", it)));
    data.extend(chosen(&args.with_grains, || Ok(cx.grains()?.all()))?.map(|it| ("grains", it)));
    data.extend(chosen(&args.with_pillar, || cx.pillar())?.map(|it| ("pillar", it)));
    if args.with_env_opts {
        data.extend(["saltenv", "pillarenv"].map(|key| (key, cx.opts().raw().get(key))));
    }
    data.extend(further);
    match given {
        Some(Value::Map(given)) => data.extend(given),
        Some(other) => {
            tracing::warn!("the data of '{tag}' is left out: it is {}, not a mapping", other.kind())
        }
        None => {}
    }
    fire(cx, Fire { data, tag })
}

fn sent(
    cx: &Cx,
    Sent { name, data, show_changed, kwargs: Keywords(mut keywords) }: Sent,
) -> Result<StateResult> {
    let changes = if show_changed {
        map! { "tag" => &name, "data" => data.clone() }
    } else {
        Map::new()
    };
    if cx.test() {
        return Ok(StateResult::pending("Event would have been fired").with_changes(changes));
    }
    keywords.remove("sfun");
    keywords.insert("data", data);
    let result = match cx.call("event.send", Args { positional: vec![name.into()], keywords })?.is_truthy() {
        true => StateResult::ok("Event fired"),
        false => StateResult::failed("The event was not sent: only a job of the daemon has an event bus"),
    };
    Ok(result.with_changes(changes))
}
