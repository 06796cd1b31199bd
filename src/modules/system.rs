//! `system`: the clock, and stopping the machine.

use chrono::{FixedOffset, Local, Utc};

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::tool;

pub fn register(module: &mut Module) {
    module.function("get_system_time", |_, it| now(it, "%I:%M:%S %p"), "Returns the time, as `03:04:05 PM`.");
    module.function(
        "get_system_date",
        |_, it| now(it, "%a %m/%d/%Y"),
        "Returns the date, as `Mon 01/31/2000`.",
    );
    module.function(
        "get_system_date_time",
        |_, it| now(it, "%Y-%m-%d %H:%M:%S"),
        "Returns the date and time, as `2000-01-31 15:04:05`.",
    );
    module.function(
        "get_computer_name",
        |cx, NoArgs| cx.call("network.get_hostname", args![]),
        "Returns the host name.",
    );
    module.only_on(Systems::Linux, |module| {
        module.function("reboot", |cx, it| shutdown(cx, it, "-r"), "Restarts the machine.");
        module.function("shutdown", |cx, it| shutdown(cx, it, "-h"), "Shuts the machine down.");
        module.function("poweroff", |cx, NoArgs| said(cx, "poweroff", &[]), "Turns the machine off now.");
        module.function("halt", |cx, NoArgs| said(cx, "halt", &[]), "Halts the machine now.");
    });
}

arguments! {
    struct Zone {
        /// Such as `'+0530'`, in place of the local zone.
        utc_offset: Option<Value>,
    }

    struct When {
        /// In so many minutes, or at `'HH:MM'`. The default is now.
        at_time: Option<Value>,
    }
}

fn now(Zone { utc_offset }: Zone, layout: &str) -> Result<String> {
    let Some(offset) = utc_offset else { return Ok(Local::now().format(layout).to_string()) };
    // YAML reads a bare `+0100` as a number, and an octal one.
    let signed = offset
        .as_str()
        .map(|text| if text.starts_with(['+', '-']) { text.into() } else { format!("+{text}") });
    let zone = signed.filter(|text| text.len() == 5).and_then(|text| text.parse::<FixedOffset>().ok());
    let zone = zone
        .ok_or_else(|| Error::usage(format!("Invalid UTC offset {offset}: give a string such as '+0530'")))?;
    Ok(Utc::now().with_timezone(&zone).format(layout).to_string())
}

fn shutdown(cx: &Cx, When { at_time }: When, flag: &str) -> Result<String> {
    let time = at_time.filter(Value::is_truthy).map_or("now".into(), |time| time.to_string());
    said(cx, "shutdown", &[flag, operand(&time)?])
}

fn said(cx: &Cx, program: &str, words: &[&str]) -> Result<String> {
    let mut command = tool(program).args(words);
    command.merge_stderr = true;
    Ok(command.read(cx)?.trim_end().to_owned())
}
