//! The attributes of one process.

use crate::function::prelude::*;
use crate::os::machine;
use crate::tools::proc::{self, Process, UserNames, number_of};

/// Gives nothing where the process is not ours to look into.
type Attribute = fn(&Process) -> Option<Value>;

/// psutil's tuples are lists here, as they are in Salt's output.
const ATTRIBUTES: &[(&str, Attribute)] = &[
    ("pid", |it| Some(it.pid.into())),
    ("ppid", |it| Some(it.parent().into())),
    ("name", |it| Some(it.name().into())),
    ("cmdline", |it| Some(it.arguments().into())),
    ("exe", |it| Some(it.link("exe")?.into())),
    ("cwd", |it| Some(it.link("cwd")?.into())),
    ("status", |it| Some(it.status().into())),
    ("username", |it| Some(UserNames::default().real(it)?.into())),
    ("uids", |it| Some(it.ids("Uid")?.into_iter().collect())),
    ("gids", |it| Some(it.ids("Gid")?.into_iter().collect())),
    ("create_time", |it| Some(create_time(it)?.into())),
    ("nice", |it| Some(it.field(19).into())),
    ("num_threads", |it| Some(it.field(20).into())),
    ("num_fds", |it| Some(it.descriptors()?.count().into())),
    ("cpu_num", |it| Some(it.field(39).into())),
    ("cpu_times", |it| Some(cpu_times(it).values().collect())),
    ("memory_info", |it| Some(memory(it)?.values().collect())),
    ("memory_percent", |it| {
        let total = number_of(&proc::read("meminfo").ok()?, "MemTotal")? * 1024;
        Some((memory(it)?.get("rss")?.as_f64()? / total as f64 * 100.0).into())
    }),
    ("num_ctx_switches", |it| counters(it, "status", "voluntary_ctxt_switches nonvoluntary_ctxt_switches")),
    ("io_counters", |it| counters(it, "io", "syscr syscw read_bytes write_bytes rchar wchar")),
    ("environ", |it| {
        Some(Value::Map(it.read("environ")?.split('\0').filter_map(|it| it.split_once('=')).collect()))
    }),
];

/// Those that are named, or else all.
pub fn attributes(process: &Process, names: &[String]) -> Result<Map> {
    let known = || ATTRIBUTES.iter().map(|(name, _)| *name);
    if let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) {
        let choices = known().collect::<Vec<_>>().join(", ");
        return Err(Error::usage(format!("saltern has no attribute '{name}' of a process, only {choices}")));
    }
    let wanted = ATTRIBUTES.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name));
    Ok(wanted.map(|(name, read)| (*name, read(process))).collect())
}

pub fn create_time(process: &Process) -> Option<f64> {
    Some(proc::boot_time().ok()? as f64 + process.seconds(22))
}

pub fn cpu_times(process: &Process) -> Map {
    let fields =
        [("user", 14), ("system", 15), ("children_user", 16), ("children_system", 17), ("iowait", 42)];
    fields.into_iter().map(|(name, field)| (name, process.seconds(field))).collect()
}

pub fn memory(process: &Process) -> Option<Map> {
    let pages: Vec<u64> = process.read("statm")?.split_whitespace().flat_map(str::parse).collect();
    let places = [("rss", 1), ("vms", 0), ("shared", 2), ("text", 3), ("lib", 4), ("data", 5), ("dirty", 6)];
    places.into_iter().map(|(name, place)| Some((name, pages.get(place)? * machine::page_size()))).collect()
}

fn counters(process: &Process, file: &str, keys: &str) -> Option<Value> {
    let text = process.read(file)?;
    keys.split(' ').map(|key| number_of(&text, key)).collect()
}
