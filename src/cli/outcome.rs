//! `--detailed-exitcodes`: whether a run changed something and whether it failed, as Puppet's statuses say it.

use std::ffi::OsString;

use lang::bail;
use lang::error::Result;
use lang::value::Value;

use crate::job::Call;
use crate::job::event::has_changes;
use crate::modules::built_in::runs_states;

const ERROR: i32 = 1;
const CHANGED: i32 = 2;
const FAILED: i32 = 4;

/// Any other call would exit with "no change", whatever it did.
pub fn expect_to_have_one(call: &Call, is_async: bool) -> Result<()> {
    if is_async {
        bail!("--async waits for no result; give --detailed-exitcodes to 'saltern jobs watch'");
    }
    if !runs_states(call.kind, &call.function) {
        bail!("--detailed-exitcodes is for state runs, and {} is none", call.function);
    }
    Ok(())
}

/// `value` is a run's reports in any shape, or why there are none.
pub fn status(value: &Value, has_failed: bool) -> i32 {
    if !has_report(value, |_| true) {
        return if has_failed { ERROR } else { 0 };
    }
    let changes = |report: &Value| has_changes(report) || report.get("result").is_some_and(Value::is_null);
    i32::from(has_report(value, changes)) * CHANGED + i32::from(has_failed) * FAILED
}

/// One status for many hosts, given theirs joined by a bitwise or. A host that ran no states counts as failed.
pub fn of_many(joined: i32) -> i32 {
    if joined & ERROR != 0 && joined != ERROR { joined & !ERROR | FAILED } else { joined }
}

fn has_report(value: &Value, fits: fn(&Value) -> bool) -> bool {
    match value.as_map() {
        Some(report) if report.contains("__run_num__") => fits(value),
        Some(wrapper) => wrapper.values().any(|inner| has_report(inner, fits)),
        None => false,
    }
}

/// The usual status of a malformed command line would mean "changed".
pub fn exit_for_usage(error: &clap::Error, words: &[OsString]) -> ! {
    if error.use_stderr()
        && words.iter().any(|word| word.as_encoded_bytes().starts_with(b"--detailed-exitcodes"))
    {
        let _ = error.print();
        std::process::exit(ERROR);
    }
    error.exit()
}
