//! The `test` runners.

use std::time::Duration;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.runner("arg", super::arg_clean, "Returns its arguments, without keywords that begin with `__`.");
    module.runner("raw_arg", super::arg, "Returns all of its arguments.");
    module.runner("get_opts", super::get_opts, "Returns the options in force.");
    module.runner("metasyntactic", metasyntactic, "Returns the placeholder words of `us` or `uk`.");
    module.runner("stdout_print", stdout_print, "Prints `foo` and returns `bar`.");
    module.runner("sleep", sleep, "Prints a number of seconds, and waits that long.");
    module.runner("stream", stream, "Prints its progress for ten seconds.");
}

arguments! {
    struct Locality {
        locality: String = "us",
    }

    struct Sleep {
        s_time: Value = 10,
    }
}

fn metasyntactic(_: &Cx, Locality { locality }: Locality) -> Result<Value> {
    let words = match &*locality {
        "us" => "foo bar baz qux quux quuz corge grault garply waldo fred plugh xyzzy thud",
        "uk" => "wibble wobble wubble flob",
        _ => return Ok(Value::Null),
    };
    Ok(words.split(' ').collect())
}

fn stdout_print(cx: &Cx, _: NoArgs) -> Result<&'static str> {
    cx.runtime.print("foo\n");
    Ok("bar")
}

fn sleep(cx: &Cx, Sleep { s_time }: Sleep) -> Result<bool> {
    cx.runtime.print(&format!("{s_time}\n"));
    super::sleep(cx, Duration::from_value(s_time)?)
}

fn stream(cx: &Cx, _: NoArgs) -> Result<bool> {
    for percent in 1..100 {
        cx.runtime.print(&format!("Runner is {percent}% done\n"));
        super::sleep(cx, Duration::from_millis(100))?;
    }
    Ok(true)
}
