//! `status`: the machine's clock.

use std::fmt::Write;

use crate::function::prelude::*;

pub fn register(module: &mut Module) {
    module.function("time", time, "Returns the local time, in a `strftime` format.");
}

arguments! {
    struct Time {
        format: String = "%A, %d. %B %Y %I:%M%p",
    }
}

fn time(_: &Cx, Time { format }: Time) -> Result<String> {
    // Python's `%f` has six digits, and its clock has no zone to show.
    let translate = |part: &str| part.replace("%f", "%6f").replace("%z", "").replace("%Z", "");
    let translated = format.split("%%").map(translate).collect::<Vec<_>>().join("%%");
    let mut text = String::new();
    write!(text, "{}", chrono::Local::now().format(&translated))
        .map_err(|_| Error::usage(format!("'{format}' is not a valid time format")))?;
    Ok(text)
}
