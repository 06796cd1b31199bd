//! `status`: the machine's clock, load, users and processes.

mod counters;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use chrono::{Local, NaiveDateTime, TimeDelta, Utc};
use lang::pattern::{Regex, glob};

use crate::function::prelude::*;
use crate::os::machine;
use crate::tools::proc::{self, Process, UserNames, rows};
use crate::tools::system::{has_tool, tool};

/// What `all_status` gathers.
const ALL: &str = "cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats w";

pub fn register(module: &mut Module) {
    module.function(
        "time",
        |_, Time { format }| strftime(Local::now().naive_local(), &format),
        "Returns the local time, in a `strftime` format.",
    );
    module.function("nproc", nproc, "Returns how many processors this process may use.");
    module.function("custom", custom, "Returns the items that `status.FUNCTION.custom` options name.");
    module.only_on(Systems::Unix, |module| {
        module.function("loadavg", loadavg, "Returns the load over 1, 5 and 15 minutes.");
    });
    module.only_on(Systems::Linux, |module| {
        module.function("uptime", uptime, "Returns how long the machine has been up, and since when.");
        module.function(
            "version",
            |_, NoArgs| Ok(proc::read("version")?.trim().to_owned()),
            "Returns the kernel's version line.",
        );
        module.function("diskusage", diskusage, "Returns the total and available bytes of file systems.");
        module.function("procs", procs, "Returns the user and command of each process, by its id.");
        module.function("pid", pid, "Returns the ids of the processes that match, one on a line.");
        module.function("w", w, "Describes who is logged in.");
        module.function("all_status", all_status, "Returns the results of eleven `status` functions.");
        counters::register(module);
    });
}

arguments! {
    struct Time {
        format: String = "%A, %d. %B %Y %I:%M%p",
    }

    struct DiskUsage {
        /// Absolute paths, and globs for types of file system. Without any, all mounts are meant.
        args: Rest,
    }

    struct Pid {
        /// A regular expression, to find in a line of the user, the id, the parent's id and the command.
        sig: String,
    }
}

pub fn strftime(time: NaiveDateTime, format: &str) -> Result<String> {
    // Python's `%f` has six digits, and its clock has no zone to show.
    let translate = |part: &str| part.replace("%f", "%6f").replace("%z", "").replace("%Z", "");
    let translated = format.split("%%").map(translate).collect::<Vec<_>>().join("%%");
    let time = time.and_local_timezone(Local).earliest().map_or(time.and_utc().fixed_offset(), Into::into);
    let mut text = String::new();
    write!(text, "{}", time.format(&translated))
        .map_err(|_| Error::usage(format!("'{format}' is not a valid time format")))?;
    Ok(text)
}

/// The standard library would also count a cgroup's quota, as Salt does not.
fn nproc(cx: &Cx, _: NoArgs) -> Result<usize> {
    if has_tool(cx, "nproc") {
        return usize::from_value(tool("nproc").read(cx)?.into());
    }
    Ok(std::thread::available_parallelism().context("cannot count the processors")?.get())
}

fn custom(cx: &Cx, _: NoArgs) -> Result<Map> {
    let mut found = Map::new();
    for (option, items) in &Map::from_value(cx.call("config.dot_vals", args!["status"])?)? {
        let option = option.text();
        let Some((function, _)) = option.rsplit_once('.').filter(|it| it.0 != "status.custom") else {
            continue;
        };
        if !cx.has(function) {
            tracing::warn!("the option {option} names no function");
            continue;
        }
        let all = cx.call(function, args![])?;
        let value = |item: &Value| all.get(&item.text()).cloned().unwrap_or_else(|| "UNKNOWN".into());
        found.extend(items.as_items().iter().map(|item| (item, value(item))));
    }
    Ok(found)
}

fn loadavg(_: &Cx, _: NoArgs) -> Result<Map> {
    let loads = machine::load_average().context("cannot tell the load")?;
    Ok(["1-min", "5-min", "15-min"].into_iter().zip(loads).collect())
}

fn uptime(cx: &Cx, _: NoArgs) -> Result<Map> {
    let seconds = proc::read("uptime")?.split(['.', ' ']).next().and_then(|whole| whole.parse::<u32>().ok());
    let seconds = seconds.context("/proc/uptime has no number")?;
    let since = Utc::now() - TimeDelta::seconds(seconds.into());
    let mut uptime = map! {
        "seconds" => seconds,
        "since_iso" => since.format("%Y-%m-%dT%H:%M:%S%.6f").to_string(),
        "since_t" => since.timestamp(),
        "days" => seconds / 86400,
        "time" => format!("{}:{}", seconds % 86400 / 3600, seconds % 3600 / 60),
    };
    if has_tool(cx, "who") {
        uptime.insert("users", tool("who").arg("-s").run(cx)?.stdout.lines().count());
    }
    Ok(uptime)
}

fn diskusage(_: &Cx, DiskUsage { args: Rest(wanted) }: DiskUsage) -> Result<Map> {
    let (mut paths, types): (BTreeSet<_>, BTreeSet<_>) =
        wanted.iter().map(Value::to_string).partition(|word| word.starts_with('/'));
    if wanted.is_empty() || !types.is_empty() {
        let is_meant =
            |mount: &proc::Mount| types.is_empty() || types.iter().any(|it| glob(it, &mount.fstype));
        paths.extend(proc::mounts()?.into_iter().filter(is_meant).map(|mount| mount.point));
    }
    let usage = |path: String| {
        let space = machine::space(Path::new(&path))
            .inspect_err(|error| tracing::warn!("cannot tell the size of {path}: {error}"));
        let (available, total) = space.ok().map(|space| (space.available, space.total)).unzip();
        (path, map! { "available" => available, "total" => total })
    };
    Ok(paths.into_iter().filter(|path| Path::new(path).exists()).map(usage).collect())
}

fn procs(_: &Cx, _: NoArgs) -> Result<Map> {
    let mut users = UserNames::default();
    let entry = |process: Process| {
        Some((
            process.pid.to_string(),
            map! { "user" => users.effective(&process)?, "cmd" => process.command() },
        ))
    };
    Ok(proc::processes()?.filter_map(entry).collect())
}

fn pid(_: &Cx, Pid { sig }: Pid) -> Result<String> {
    let (pattern, mut users, mut found) = (Regex::new(&sig)?, UserNames::default(), Vec::new());
    for process in Process::others()? {
        let Some(user) = users.effective(&process) else { continue };
        let line = format!("{user} {} {} {}", process.pid, process.parent(), process.command());
        found.extend(pattern.search(&line)?.map(|_| process.pid.to_string()));
    }
    Ok(found.join("\n"))
}

fn w(cx: &Cx, _: NoArgs) -> Result<Value> {
    const COLUMNS: [&str; 6] = ["user", "tty", "login", "idle", "jcpu", "pcpu"];
    // `-f` turns the column FROM on or off, and distributions differ in which.
    let mut listing = tool("w").read(cx)?;
    if rows(&listing).any(|row| row[0] == "USER" && row.contains(&"FROM")) {
        listing = tool("w").arg("-f").read(cx)?;
    }
    let session = |row: Vec<&str>| {
        let mut session: Map = COLUMNS.into_iter().zip(row.iter().copied()).collect();
        session.insert("what", row.get(COLUMNS.len()..).unwrap_or_default().join(" "));
        session
    };
    Ok(rows(&listing).skip(2).map(session).collect())
}

fn all_status(cx: &Cx, _: NoArgs) -> Result<Map> {
    let part = |name| match name {
        // Small images have no procps, and nobody who logs in.
        "w" if !has_tool(cx, "w") => Ok((name, Value::List(Vec::new()))),
        _ => Ok((name, cx.call(&format!("status.{name}"), args![])?)),
    };
    ALL.split(' ').map(part).collect()
}
