//! Finds processes, and signals them.

use std::collections::HashMap;
use std::time::Duration;

use lang::pattern::Regex;

use super::describe;
use crate::function::prelude::*;
use crate::os::machine;
use crate::tools::proc::{self, Process, UserNames};

pub fn register(module: &mut Module) {
    module.only_on(Systems::Unix, |module| {
        module.function(
            "kill_pid",
            kill_pid,
            "Signals a process. Returns false if there is no such process.",
        );
    });
    module.only_on(Systems::Linux, |module| {
        module.function("get_pid_list", |_, NoArgs| proc::pids(), "Lists the ids of all processes.");
        module.function("proc_info", proc_info, "Describes a process.");
        module.function("pgrep", pgrep, "Lists the ids of the processes that match, or returns null.");
        module.function("pkill", pkill, "Signals the processes that match. Returns their ids, or null.");
        module.function("status", status, "Lists the processes that have a status, such as `zombie`.");
        module.function("top", top, "Describes the processes that use the most processor time.");
    });
}

arguments! {
    struct Kill {
        pid: u32,
        signal: i32 = 15,
    }

    struct Info {
        pid: u32,
        /// The attributes to return, such as `name` and `memory_info`.
        attrs: Option<Vec<String>>,
    }

    struct Pgrep {
        /// A part of the name.
        pattern: String,
        user: Option<String>,
        /// Look in the whole command line.
        full: bool = false,
        pattern_is_regex: bool = false,
    }

    struct Pkill {
        /// A part of the name.
        pattern: String,
        user: Option<String>,
        signal: i32 = 15,
        /// Look in the whole command line.
        full: bool = false,
    }

    struct Status {
        status: String,
    }

    struct Top {
        num_processes: usize = 5,
        /// The seconds to measure for.
        interval: Duration = 3,
    }
}

fn signal(pid: u32, signal: i32) -> Result<bool> {
    machine::send_signal(pid, signal).with_context(|| format!("cannot send signal {signal} to process {pid}"))
}

fn kill_pid(_: &Cx, args: Kill) -> Result<bool> {
    signal(args.pid, args.signal)
}

fn proc_info(_: &Cx, Info { pid, attrs }: Info) -> Result<Map> {
    let process = Process::find(pid).with_context(|| format!("there is no process {pid}"))?;
    describe::attributes(&process, &attrs.unwrap_or_default())
}

fn matching(Pgrep { pattern, user, full, pattern_is_regex }: Pgrep) -> Result<Vec<u32>> {
    let regex = pattern_is_regex.then(|| Regex::new(&pattern)).transpose()?;
    let (mut users, mut pids) = (UserNames::default(), Vec::new());
    for process in Process::others()? {
        let text = if full { process.arguments().join(" ") } else { process.name() };
        let matches = match &regex {
            Some(regex) => regex.search(&text)?.is_some(),
            None => text.contains(&pattern),
        };
        if matches && (user.is_none() || user == users.real(&process)) {
            pids.push(process.pid);
        }
    }
    Ok(pids)
}

fn pgrep(_: &Cx, args: Pgrep) -> Result<Option<Vec<u32>>> {
    Ok(Some(matching(args)?).filter(|pids| !pids.is_empty()))
}

fn pkill(_: &Cx, Pkill { pattern, user, signal: number, full }: Pkill) -> Result<Option<Map>> {
    // As from a variable that is not set.
    if pattern.is_empty() && user.is_none() {
        return Err(Error::usage("an empty pattern would match every process"));
    }
    let (mut killed, mut refusal) = (Vec::new(), None);
    for pid in matching(Pgrep { pattern, user, full, pattern_is_regex: false })? {
        match signal(pid, number) {
            Ok(was_there) => killed.extend(was_there.then_some(pid)),
            Err(error) => refusal = refusal.or(Some(error)),
        }
    }
    match refusal {
        Some(error) if killed.is_empty() => Err(error),
        Some(error) => Err(error.context(format!("signalled only {killed:?}"))),
        None => Ok((!killed.is_empty()).then(|| map! { "killed" => killed })),
    }
}

fn status(_: &Cx, Status { status }: Status) -> Result<Value> {
    let found = proc::processes()?.filter(|process| process.status() == status);
    Ok(found.map(|process| map! { "pid" => process.pid, "name" => process.name() }).collect())
}

fn top(cx: &Cx, Top { num_processes, interval }: Top) -> Result<Value> {
    let ticks = |process: &Process| process.field(14) + process.field(15);
    let before: HashMap<_, _> = proc::processes()?.map(|process| (process.pid, ticks(&process))).collect();
    super::wait(cx, interval)?;
    let mut after: Vec<_> = proc::processes()?.filter(|process| before.contains_key(&process.pid)).collect();
    after.sort_by_key(|process| before[&process.pid] - ticks(process));
    let mut users = UserNames::default();
    let entry = |process: Process| {
        let arguments = process.arguments();
        Some(map! {
            "cmd" => if arguments.is_empty() { Value::from(process.name()) } else { arguments.into() },
            "user" => users.real(&process),
            "status" => process.status(),
            "pid" => process.pid,
            "create_time" => describe::create_time(&process),
            "cpu" => describe::cpu_times(&process),
            "mem" => describe::memory(&process)?,
        })
    };
    Ok(after.into_iter().filter_map(entry).take(num_processes).collect())
}
