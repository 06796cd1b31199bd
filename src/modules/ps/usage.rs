//! The use of the machine's processors, memory, disks and network.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Local};

use crate::function::prelude::*;
use crate::modules::status::strftime;
use crate::os::machine;
use crate::tools::proc::{self, number_of, rows};

const CPU_TIMES: [&str; 10] =
    ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice"];
/// The kernel counts in these, whatever a disk's own are.
const SECTOR: u64 = 512;

pub fn register(module: &mut Module) {
    module.only_on(Systems::Unix, |module| {
        module.function(
            "disk_usage",
            |_, Located { path }| disk_usage(&path),
            "Returns the total, used and free bytes of a path's file system.",
        );
    });
    module.only_on(Systems::Linux, |module| {
        module.function("cpu_times", cpu_times, "Returns the seconds of processor time, by kind.");
        module.function("cpu_percent", cpu_percent, "Returns how busy the processors are.");
        module.function("virtual_memory", virtual_memory, "Returns the use of memory, in bytes.");
        module.function("swap_memory", swap_memory, "Returns the use of swap, in bytes.");
        module.function(
            "total_physical_memory",
            |_, NoArgs| Ok(memory()?("MemTotal")),
            "Returns the size of the memory, in bytes.",
        );
        module.function("boot_time", boot_time, "Returns when the machine started.");
        module.function("disk_partitions", |_, it| partitions(it, false), "Describes the mounted devices.");
        module.function(
            "disk_partition_usage",
            |_, it| partitions(it, true),
            "As `ps.disk_partitions`, with the `ps.disk_usage` of each.",
        );
        module.function("disk_io_counters", disk_io, "Returns the reads and writes of all disks, or of one.");
        module.function(
            "network_io_counters",
            network_io,
            "Returns the traffic of all interfaces, or of one.",
        );
        module.function("get_users", get_users, "Describes the logins that utmp records.");
    });
}

arguments! {
    struct Located {
        path: PathBuf,
    }

    struct Times {
        per_cpu: bool = false,
    }

    struct Percent {
        /// The seconds to measure for.
        interval: Duration = 0.1,
        per_cpu: bool = false,
    }

    struct BootTime {
        /// A `strftime` format. Without one, the result is in seconds since 1970.
        time_format: String = "",
    }

    struct Partitions {
        /// Also those without a device, such as /proc.
        all: bool = false,
    }

    struct Disk {
        device: String = "",
    }

    struct Interface {
        interface: String = "",
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 / whole as f64 * 1000.0).round() / 10.0 }
}

/// The ticks of each of [`CPU_TIMES`], for each processor or else for all as one.
fn cpu_ticks(per_cpu: bool) -> Result<Vec<Vec<u64>>> {
    let is_wanted = |row: &Vec<&str>| row[0].starts_with("cpu") && (row[0] != "cpu") == per_cpu;
    let ticks = |row: Vec<&str>| row[1..].iter().flat_map(|word| word.parse()).collect();
    Ok(rows(&proc::read("stat")?).filter(is_wanted).map(ticks).collect())
}

fn each_or_only(mut results: impl Iterator<Item = Value>, each: bool) -> Value {
    if each { results.collect() } else { results.next().into() }
}

fn cpu_times(_: &Cx, Times { per_cpu }: Times) -> Result<Value> {
    let seconds = |ticks: u64| ticks as f64 / machine::clock_ticks() as f64;
    let times =
        |ticks: Vec<u64>| Value::Map(CPU_TIMES.into_iter().zip(ticks.into_iter().map(seconds)).collect());
    Ok(each_or_only(cpu_ticks(per_cpu)?.into_iter().map(times), per_cpu))
}

fn cpu_percent(cx: &Cx, Percent { interval, per_cpu }: Percent) -> Result<Value> {
    let before = cpu_ticks(per_cpu)?;
    super::wait(cx, interval)?;
    let busy = |(before, after): (Vec<u64>, Vec<u64>)| {
        // The time of guests is part of `user` and `nice` already.
        let spent = || after.iter().zip(&before).take(8).map(|(after, before)| after.saturating_sub(*before));
        let (all, idle): (u64, u64) = (spent().sum(), spent().skip(3).take(2).sum());
        percent(all - idle, all).into()
    };
    Ok(each_or_only(before.into_iter().zip(cpu_ticks(per_cpu)?).map(busy), per_cpu))
}

/// Gives the bytes of each kind in /proc/meminfo.
fn memory() -> Result<impl Fn(&str) -> u64> {
    let text = proc::read("meminfo")?;
    Ok(move |kind: &str| number_of(&text, kind).unwrap_or_default() * 1024)
}

fn virtual_memory(_: &Cx, _: NoArgs) -> Result<Map> {
    let bytes = memory()?;
    let (total, free) = (bytes("MemTotal"), bytes("MemFree"));
    // A container may be shown its own total and the host's remainder.
    let available = Some(bytes("MemAvailable")).filter(|it| (1..=total).contains(it)).unwrap_or(free);
    let used = total.saturating_sub(available);
    Ok(map! {
        "total" => total, "available" => available, "percent" => percent(used, total), "used" => used, "free" => free,
        "active" => bytes("Active"), "inactive" => bytes("Inactive"), "buffers" => bytes("Buffers"),
        "cached" => bytes("Cached") + bytes("SReclaimable"), "shared" => bytes("Shmem"), "slab" => bytes("Slab"),
    })
}

fn swap_memory(_: &Cx, _: NoArgs) -> Result<Map> {
    let (bytes, counters) = (memory()?, proc::read("vmstat").unwrap_or_default());
    let (total, free) = (bytes("SwapTotal"), bytes("SwapFree"));
    let used = total.saturating_sub(free);
    let moved = |way| number_of(&counters, way).unwrap_or_default() * machine::page_size();
    Ok(map! {
        "total" => total, "used" => used, "free" => free, "percent" => percent(used, total),
        "sin" => moved("pswpin"), "sout" => moved("pswpout"),
    })
}

fn boot_time(_: &Cx, BootTime { time_format }: BootTime) -> Result<Value> {
    let seconds = proc::boot_time()?;
    if time_format.is_empty() {
        return Ok(seconds.into());
    }
    let time = DateTime::from_timestamp(seconds as i64, 0).context("the boot time is out of range")?;
    strftime(time.with_timezone(&Local).naive_local(), &time_format).map(Value::from)
}

fn disk_usage(path: &Path) -> Result<Map> {
    let space =
        machine::space(path).with_context(|| format!("cannot tell the size of {}", path.display()))?;
    let (used, free) = (space.total.saturating_sub(space.free), space.available);
    Ok(
        map! { "total" => space.total, "used" => used, "free" => free, "percent" => percent(used, used + free) },
    )
}

fn partitions(Partitions { all }: Partitions, with_usage: bool) -> Result<Value> {
    let types = proc::read("filesystems")?;
    let has_device = |fstype: &str| fstype == "zfs" || types.lines().any(|line| line.trim() == fstype);
    let mut found = Vec::new();
    for proc::Mount { device, point, fstype, options } in proc::mounts()? {
        let device = if device == "none" { "" } else { &device };
        if all || (!device.is_empty() && has_device(&fstype)) {
            let mut entry =
                map! { "device" => device, "mountpoint" => &point, "fstype" => fstype, "opts" => options };
            if with_usage {
                entry.extend(disk_usage(point.as_ref())?);
            }
            found.push(entry);
        }
    }
    Ok(found.into())
}

/// Adds up devices' counters, each of which is given as its key, its place and its unit.
fn total<const N: usize>(devices: &[[u64; N]], columns: &[(&str, usize, u64)]) -> Value {
    let sum = |place: usize| devices.iter().map(|counters| counters[place]).sum::<u64>();
    Value::Map(columns.iter().map(|&(key, place, unit)| (key, sum(place) * unit)).collect())
}

fn disk_io(_: &Cx, Disk { device }: Disk) -> Result<Value> {
    // A partition's reads are its disk's too.
    let is_disk = |name: &str| Path::new("/sys/block").join(name.replace('/', "!")).exists();
    let is_meant =
        |it: &proc::BlockDevice| if device.is_empty() { is_disk(&it.name) } else { it.name == device };
    let found: Vec<_> = proc::block_devices()?.into_iter().filter(is_meant).map(|it| it.counters).collect();
    let columns = [
        ("read_count", 0, 1),
        ("write_count", 4, 1),
        ("read_bytes", 2, SECTOR),
        ("write_bytes", 6, SECTOR),
        ("read_time", 3, 1),
        ("write_time", 7, 1),
        ("read_merged_count", 1, 1),
        ("write_merged_count", 5, 1),
        ("busy_time", 9, 1),
    ];
    Ok(if found.is_empty() && !device.is_empty() { false.into() } else { total(&found, &columns) })
}

fn network_io(_: &Cx, Interface { interface }: Interface) -> Result<Value> {
    let all = proc::interface_counters()?.into_iter();
    let found: Vec<_> = all.filter(|it| interface.is_empty() || it.0 == interface).map(|it| it.1).collect();
    let columns = [
        ("bytes_sent", 8, 1),
        ("bytes_recv", 0, 1),
        ("packets_sent", 9, 1),
        ("packets_recv", 1, 1),
        ("errin", 2, 1),
        ("errout", 10, 1),
        ("dropin", 3, 1),
        ("dropout", 11, 1),
    ];
    Ok(if found.is_empty() { false.into() } else { total(&found, &columns) })
}

/// Reads the file itself, since musl's functions for it are stubs. The layout is that of utmp(5).
fn get_users(_: &Cx, _: NoArgs) -> Result<Value> {
    const HAS_WIDE_TIMES: bool = cfg!(any(target_arch = "aarch64", target_arch = "s390x"));
    const USER_PROCESS: i16 = 7;
    let login = |record: &[u8]| {
        let text = |start: usize, length: usize| {
            let bytes = record[start..][..length].split(|&byte| byte == 0).next().unwrap_or_default();
            String::from_utf8_lossy(bytes).into_owned()
        };
        let word = |start: usize| record[start..].first_chunk().copied().map(u32::from_ne_bytes);
        let started = if HAS_WIDE_TIMES {
            i64::from_ne_bytes(*record[344..].first_chunk()?)
        } else {
            word(340)?.into()
        };
        let host = Some(text(76, 256)).filter(|host| !matches!(host.as_str(), ":0" | ":0.0"));
        (i16::from_ne_bytes(*record.first_chunk()?) == USER_PROCESS).then(|| {
            map! {
                "name" => text(44, 32), "terminal" => Some(text(8, 32)).filter(|line| !line.is_empty()),
                "host" => host.unwrap_or("localhost".into()), "started" => started as f64, "pid" => word(4),
            }
        })
    };
    let records = crate::tools::files::unless_missing(std::fs::read("/var/run/utmp"));
    let records = records.context("cannot read /var/run/utmp")?.unwrap_or_default();
    Ok(records.chunks_exact(if HAS_WIDE_TIMES { 400 } else { 384 }).filter_map(login).collect())
}
