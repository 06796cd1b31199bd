//! `cmd`: the user's own commands and scripts.

mod process;
mod script;
mod stateful;
mod states;

use std::path::PathBuf;

use process::{Process, UNSUPPORTED};

use crate::function::prelude::*;
use crate::tools::command;

type Body = fn(&Cx, Process) -> Result<Value>;

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["cmdmod"];
    let runners: [(_, Body, _); _] = [
        ("run", run, "Runs a command, and returns its stdout and stderr together."),
        ("shell", shell, "As cmd.run, but always through the shell."),
        ("run_all", run_all, "Runs a command, and returns its pid, retcode, stdout and stderr."),
        ("run_stdout", |cx, it| Ok(it.run(cx)?.stdout.into()), "Runs a command, and returns its stdout."),
        ("run_stderr", |cx, it| Ok(it.run(cx)?.stderr.into()), "Runs a command, and returns its stderr."),
        ("retcode", |cx, it| Ok(it.run(cx)?.retcode.into()), "Runs a command, and returns its exit status."),
        ("run_bg", run_bg, "Starts a command without waiting for it, and returns its pid."),
    ];
    for (name, body, doc) in runners {
        module.function(name, body, doc).lenient().unsupported(UNSUPPORTED);
    }
    module
        .function("powershell", powershell, "Runs PowerShell, and returns its result as data.")
        .unsupported(UNSUPPORTED);
    module.function(
        "which",
        |cx, Program { cmd }| Ok(command::which(cx, &cmd)),
        "Where a program is, or null.",
    );
    module.function("which_bin", which_bin, "Where the first of these programs that exists is, or null.");
    module.function("has_exec", has_exec, "Whether a program is on the PATH.");
    module.function("shells", shells, "Lists the login shells in /etc/shells.");
    script::register(module);
    states::register(module);
}

arguments! {
    struct Program {
        cmd: String,
    }

    struct Programs {
        cmds: Vec<String>,
    }

    struct PowerShell {
        cmd: Vec<String>,
        /// `powershell` or `pwsh`.
        shell: String = "powershell",
        /// How many levels of the result to keep.
        depth: Option<u32>,
        /// The arguments of cmd.run.
        kwargs: Keywords,
    }
}

fn run(cx: &Cx, mut process: Process) -> Result<Value> {
    process.redirect_stderr.get_or_insert(true);
    Ok(process.run(cx)?.stdout.into())
}

fn shell(cx: &Cx, mut process: Process) -> Result<Value> {
    process.python_shell.get_or_insert(true);
    run(cx, process)
}

fn run_all(cx: &Cx, process: Process) -> Result<Value> {
    Ok(process.run(cx)?.into())
}

fn run_bg(cx: &Cx, process: Process) -> Result<Value> {
    Ok(map! { "pid" => Process { bg: true, ..process }.run(cx)?.pid }.into())
}

fn which_bin(cx: &Cx, Programs { cmds }: Programs) -> Result<Option<PathBuf>> {
    Ok(cmds.iter().find_map(|program| command::which(cx, program)))
}

fn has_exec(cx: &Cx, Program { cmd }: Program) -> Result<bool> {
    Ok(command::which(cx, &cmd).is_some())
}

fn powershell(
    cx: &Cx,
    PowerShell { cmd, shell, depth, kwargs: Keywords(mut keywords) }: PowerShell,
) -> Result<Value> {
    if !matches!(&*shell, "powershell" | "pwsh") {
        return Err(Error::usage(format!("the shell must be 'powershell' or 'pwsh', not '{shell}'")));
    }
    let depth = depth.map(|depth| format!("-Depth {depth}")).unwrap_or_default();
    let script = format!("try {{ {} | ConvertTo-Json {depth} }} catch {{ Write-Error $_ }}", cmd.join(" "));
    process::check_permitted(cx, &script)?;
    // The script is always passed in a form that needs no quoting.
    keywords.remove("encode_cmd");
    keywords.extend(map! { "shell" => shell, "python_shell" => true });
    let printed = cx.call("cmd.run_stdout", Args { positional: vec![script.into()], keywords })?;
    match printed.text().starts_with(['"', '{', '[']) {
        true => lang::json::load(&printed.text(), "PowerShell's output"),
        false => Ok(printed),
    }
}

fn shells(_: &Cx, _: NoArgs) -> Result<Value> {
    let lines = crate::tools::system::Lines::read("/etc/shells")?;
    Ok(lines
        .iter()
        .map(|line| line.trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect())
}
