//! Events as Salt's event bus tags them, for `saltern events`.

use lang::json::Plain;
use lang::map;
use lang::value::{Map, Value};

use super::protocol::{Done, Reply};
use crate::function::Secrecy;
use crate::job::event::Arguments;
use crate::job::{Call, Kind};
use crate::modules::built_in::{has_secret_arguments, runs_states, secrecy, state_run};

fn tagged(jid: &str, rest: &str, mut data: Map) -> Reply {
    data.insert("jid", jid);
    stamped(format!("salt/job/{jid}/{rest}"), data)
}

fn stamped(tag: String, mut data: Map) -> Reply {
    data.insert("_stamp", chrono::Utc::now().format("%Y-%m-%dT%H:%M:%S%.6f").to_string());
    Reply::Tagged { tag, data: Plain(data.into()) }
}

pub fn fired(tag: &str, data: &Value) -> Reply {
    stamped(tag.to_owned(), data.as_map().cloned().unwrap_or_default())
}

pub fn watch(event: &str, data: Map) -> Reply {
    stamped(format!("saltern/watch/{event}"), data)
}

/// Any call of a state run may hold secrets, even one by way of `salt.cmd`.
pub fn new(jid: &str, call: &Call) -> Reply {
    let function = &call.function;
    let words = call.args.positional.iter().chain(call.args.keywords.values()).filter_map(Value::as_str);
    let may_hold_secrets = |name: &str| {
        let of_kind = |kind| runs_states(kind, name) || secrecy(kind, name) == Secrecy::Arguments;
        of_kind(Kind::Execution) || of_kind(Kind::Runner)
    };
    let arguments = if has_secret_arguments(call) || words.chain([function.as_str()]).any(may_hold_secrets) {
        Arguments::without_secrets(call, Map::new(), state_run(call.kind, function))
    } else {
        Arguments::new(call, Map::new(), None).without_pillar()
    };
    tagged(
        jid,
        "new",
        map! { "fun" => function, "arg" => &arguments.args.0, "kwarg" => &arguments.kwargs.0, "user" => crate::os::process::user() },
    )
}

pub fn progress(jid: &str, minion: &str, report: &Value) -> Reply {
    let number = Value::from(report.get("__run_num__"));
    tagged(
        jid,
        &format!("prog/{minion}/{number}"),
        map! { "id" => minion, "data" => map! { "ret" => report } },
    )
}

/// `public_value` takes the place of a value that has secrets, or names `no_log` states.
pub fn returned(minion: &str, done: &Done, public_value: Option<&Value>) -> Reply {
    let value =
        done.error.as_ref().map_or_else(|| public_value.unwrap_or(&done.value.0).clone(), Value::from);
    let data = map! { "id" => minion, "fun" => &done.function, "return" => value, "retcode" => done.retcode, "success" => done.retcode == 0 };
    tagged(&done.jid, &format!("ret/{minion}"), data)
}
