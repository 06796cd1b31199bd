//! Events as Salt's event bus tags them, for `saltern events`.

use lang::json::Plain;
use lang::map;
use lang::value::{Map, Value};

use super::protocol::{Done, Reply};
use crate::job::event::Arguments;

fn tagged(jid: &str, rest: &str, mut data: Map) -> Reply {
    data.extend([("jid", jid), ("_stamp", &chrono::Utc::now().format("%Y-%m-%dT%H:%M:%S%.6f").to_string())]);
    Reply::Tagged { tag: format!("salt/job/{jid}/{rest}"), data: Plain(data.into()) }
}

pub fn new(jid: &str, function: &str, arguments: &Arguments) -> Reply {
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

pub fn returned(minion: &str, done: &Done) -> Reply {
    let value = done.error.as_ref().map_or_else(|| done.value.0.clone(), Value::from);
    let data = map! { "id" => minion, "fun" => &done.function, "return" => value, "retcode" => done.retcode, "success" => done.retcode == 0 };
    tagged(&done.jid, &format!("ret/{minion}"), data)
}
