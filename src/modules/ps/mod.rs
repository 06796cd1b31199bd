//! `ps`: processes and the use of the machine, in the shapes of Python's psutil.

mod describe;
mod processes;
mod usage;

use std::time::Duration;

use lang::pattern::Regex;

use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::tool;

pub fn register(module: &mut Module) {
    module.function(
        "num_cpus",
        |cx, NoArgs| Ok(cx.grains()?.core().get("num_cpus").cloned()),
        "Returns the number of processors.",
    );
    module.only_on(Systems::Unix, |module| {
        module.function("psaux", psaux, "Returns the lines of `ps aux` that match a regular expression.");
        module.function("lsof", lsof, "Returns what `lsof` prints of the processes with a name.");
    });
    module.only_on(Systems::Linux, |module| {
        module.function(
            "netstat",
            |cx, it| lines_with(cx, it, "netstat", "-nap"),
            "Returns the lines of `netstat -nap` that have a text.",
        );
        module.function(
            "ss",
            |cx, it| lines_with(cx, it, "ss", "-neap"),
            "Returns the lines of `ss -neap` that have a text.",
        );
    });
    processes::register(module);
    usage::register(module);
}

arguments! {
    struct Name {
        name: String,
    }
}

fn psaux(cx: &Cx, Name { name }: Name) -> Result<Vec<Value>> {
    let (pattern, listing) = (Regex::new(&name)?, tool("ps").arg("auxww").read(cx)?);
    let mut found = Vec::new();
    // This call's own command line has the pattern too.
    for line in listing.lines().filter(|line| !line.contains(" ps.psaux ")) {
        found.extend(pattern.search(line)?.map(|_| line));
    }
    let count = format!("{} occurrence(s).", found.len());
    Ok(vec![name.into(), found.into(), count.into()])
}

fn lsof(cx: &Cx, Name { name }: Name) -> Result<Vec<String>> {
    let listing = tool("lsof").args(["-c", operand(&name)?]).run(cx)?.stdout;
    Ok(vec![name, listing.trim_end().to_owned()])
}

fn lines_with(cx: &Cx, Name { name }: Name, program: &str, flags: &str) -> Result<Vec<Value>> {
    let listing = tool(program).arg(flags).read(cx)?;
    let found: Value = listing.lines().filter(|line| line.contains(&name)).collect();
    Ok(vec![name.into(), found])
}

/// The time between two readings of a counter.
fn wait(cx: &Cx, interval: Duration) -> Result<()> {
    cx.runtime.control().sleep(interval).then_some(()).context("the job was stopped while it measured")
}
