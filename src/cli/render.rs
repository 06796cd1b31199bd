//! `saltern render`: the text that an SLS file or a template becomes.

use std::io::IsTerminal;

use lang::error::Result;
use lang::text::printable;
use lang::value::Value;

use super::flags::Flags;
use super::present::Screen;
use super::{Setup, check, console, invoke, selection};
use crate::job::{Call, Returned};

/// The words are those of `apply`, and perhaps the URL of a template.
pub fn call(mut words: Vec<String>, flags: &mut Flags) -> Result<Call> {
    let source = words.iter().position(|word| word.starts_with("salt://")).map(|place| words.remove(place));
    let mut call = selection::call("state.render", &words, flags)?;
    call.args.keywords.extend(source.map(|source| ("source", source)));
    Ok(call)
}

pub fn render(setup: &Setup, call: Call) -> Result<i32> {
    let screen = Screen::open(setup, &[])?;
    setup.config.expect_masterless(&setup.opts.flags)?;
    let is_template = call.args.keywords.get_str("source").is_some_and(|source| !source.ends_with(".sls"));
    let show = |Returned { value, retcode, .. }, is_stopped| {
        if is_stopped {
            return Ok(1);
        }
        let found = value?;
        // The config's `output` is meant for results, and would turn the text into one.
        if let Some(format) = &setup.flags.out {
            return screen.data(format, &found).map(|()| retcode);
        }
        let part = |key| found.get(key).filter(|it| !it.is_null());
        match part("state").map(|state| ["id", "sls"].map(|key| check::field(state, key))) {
            Some([id, sls]) => console::complain(&format!("With the context of ID '{id}' in SLS '{sls}':")),
            None if is_template => {
                console::complain("No state renders it, so it has no context but context=:")
            }
            None => {}
        }
        let text = part("text").map(Value::text).unwrap_or_default();
        // A pipe or a file gets the very bytes that a state would write, but for secrets.
        let is_seen = setup.flags.out_file.is_none() && std::io::stdout().is_terminal();
        screen.text(&if is_seen { printable(&text) } else { text.clone() })?;
        part("error").iter().for_each(|error| console::complain(check::problem("error", error).trim_end()));
        Ok(retcode)
    };
    invoke::run_here(setup, invoke::order(setup, call), show)
}
