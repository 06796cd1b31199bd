//! What the modules that manage the operating system share: its tools, its settings files and their locks.

mod accounts;
pub mod directory;
mod lines;

use std::path::Path;

pub use accounts::{account_names, groups_of};
use lang::error::{Error, Result};
use lang::value::Value;
pub use lines::{Lines, one_line};

use crate::function::Cx;
use crate::tools::command::{self, Command};

/// The lock on the package manager, and on what install scripts also write: debconf's answers, alternatives.
pub const PACKAGES: &str = "system:packages";
/// The lock on users and groups. Whoever needs [`PACKAGES`] too takes that first.
pub const ACCOUNTS: &str = "system:accounts";

/// A system program, made to answer in the words that we parse.
pub fn tool(program: &str) -> Command {
    Command::new(program).env("LC_ALL", "C")
}

/// A [`tool`] that goes on if it restarts the systemd unit in which saltern runs.
pub fn scoped_tool(cx: &Cx, program: &str) -> Command {
    let wanted = cx.opts().systemd_scope;
    if wanted && systemd_is_booted() && crate::os::accounts::current_uid() == 0 && has_tool(cx, "systemd-run")
    {
        tool("systemd-run").args(["--scope", "--quiet", program])
    } else {
        tool(program)
    }
}

/// Runs one of the shadow suite's programs on the account `name`, while no other state does.
pub fn change_account(cx: &Cx, command: Command, name: &str) -> Result<bool> {
    require_linux(cx, "users and groups")?;
    let _accounts = cx.lock(ACCOUNTS)?;
    let command = command.arg(command::operand(name)?);
    super::undo::accounts::recording(cx, Some(name), || command.read(cx).map(|_| true))
}

/// Calls a function that tells of failure by returning something false, as a user's own may.
pub fn demand(cx: &Cx, function: &str, args: crate::function::Args) -> Result<()> {
    if cx.call(function, args)?.is_truthy() { Ok(()) } else { Err(Error::new(format!("{function} failed"))) }
}

pub fn has_tool(cx: &Cx, program: &str) -> bool {
    command::which(cx, program).is_some()
}

pub fn systemd_is_booted() -> bool {
    Path::new("/run/systemd/system").is_dir()
}

/// The `os_family` grain.
pub fn family(cx: &Cx) -> Result<String> {
    Ok(cx.grain("os_family")?.to_string())
}

pub fn is_macos(cx: &Cx) -> Result<bool> {
    Ok(cx.grain("kernel")? == *"Darwin")
}

/// Refuses to manage `subject` on any other system.
pub fn require_linux(cx: &Cx, subject: &str) -> Result<()> {
    match cx.grain("kernel")? {
        kernel if kernel == *"Linux" => Ok(()),
        kernel => {
            Err(Error::unavailable(format!("saltern manages {subject} on Linux only, not on {kernel}")))
        }
    }
}

/// Salt's stricter truth, for settings that may be quoted: of strings, only "true" and numbers above 0 count.
pub fn is_true(value: &Value) -> bool {
    match value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()) {
        Some(number) => number > 0.0,
        None => value.as_str().map_or_else(|| value.is_truthy(), |text| text.eq_ignore_ascii_case("true")),
    }
}

/// The items of a list as text.
pub fn texts(list: &Value) -> Vec<String> {
    list.as_items().iter().map(Value::to_string).collect()
}

/// The words of a list, or of a string with commas between them.
pub fn comma_list(value: &Value) -> Vec<String> {
    let joined = texts(value).join(",");
    joined.split(',').map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The names in a folder, in order. One that can't be read has none.
pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The path of a local copy of a `salt://`, http or local source.
pub fn fetch(cx: &Cx, source: &str) -> Result<String> {
    match cx.call("cp.cache_file", crate::args![source, cx.saltenv()])? {
        Value::Str(path) if Path::new(&path).is_absolute() && Path::new(&path).is_file() => Ok(path.into()),
        _ => Err(Error::new(format!("cannot find {source} in the environment '{}'", cx.saltenv()))),
    }
}
