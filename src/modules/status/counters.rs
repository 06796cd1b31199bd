//! The kernel's counters, under Salt's names.

use crate::function::prelude::*;
use crate::tools::proc::{self, rows};

const CPU: [&str; 8] = ["user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal"];
const DISK: [&str; 11] = [
    "reads_issued",
    "reads_merged",
    "sectors_read",
    "ms_spent_reading",
    "writes_completed",
    "writes_merged",
    "sectors_written",
    "ms_spent_writing",
    "io_in_progress",
    "ms_spent_in_io",
    "weighted_ms_spent_in_io",
];
const INTERFACE: &str = "rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast \
    tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed";

pub fn register(module: &mut Module) {
    module.function("cpuinfo", cpuinfo, "Describes the last processor.");
    module.function("cpustats", cpustats, "Returns the counters of processor time and interrupts.");
    module.function("meminfo", meminfo, "Returns the sizes of the kinds of memory, as strings.");
    module.function("vmstats", vmstats, "Returns the counters of virtual memory.");
    module.function("diskstats", diskstats, "Returns the counters of each block device.");
    module.function("netdev", netdev, "Returns the counters of each network interface.");
    module.function("netstats", netstats, "Returns the counters of TCP and IP.");
}

fn number(word: &str) -> Value {
    word.parse::<i128>().map_or_else(|_| word.into(), Value::from)
}

fn cpuinfo(_: &Cx, _: NoArgs) -> Result<Map> {
    let entry = |line: &str| {
        let (key, value) = line.split_once(':')?;
        let value = if key.trim() == "flags" {
            value.split_whitespace().collect()
        } else {
            Value::from(value.trim())
        };
        Some((key.trim().to_owned(), value))
    };
    Ok(proc::read("cpuinfo")?.lines().filter_map(entry).collect())
}

fn cpustats(_: &Cx, _: NoArgs) -> Result<Map> {
    let entry = |row: Vec<&str>| {
        let mut numbers = row[1..].iter().copied().map(number);
        let value = match row[0] {
            "cpu" => Value::Map(CPU.into_iter().zip(numbers).collect()),
            "intr" => map! { "total" => numbers.next(), "irqs" => numbers.collect::<Value>() }.into(),
            "softirq" => map! { "total" => numbers.next(), "softirqs" => numbers.collect::<Value>() }.into(),
            _ => numbers.next().into(),
        };
        (row[0].to_owned(), value)
    };
    Ok(rows(&proc::read("stat")?).map(entry).collect())
}

fn meminfo(_: &Cx, _: NoArgs) -> Result<Map> {
    let entry = |row: Vec<&str>| {
        (
            row[0].replace(':', ""),
            ["value", "unit"].into_iter().zip(row[1..].iter().copied()).collect::<Map>(),
        )
    };
    Ok(rows(&proc::read("meminfo")?).map(entry).collect())
}

fn vmstats(_: &Cx, _: NoArgs) -> Result<Map> {
    Ok(rows(&proc::read("vmstat")?).filter_map(|row| Some((row[0], number(row.get(1)?)))).collect())
}

fn diskstats(_: &Cx, _: NoArgs) -> Result<Map> {
    let entry = |proc::BlockDevice { name, numbers: [major, minor], counters }| {
        let mut entry = map! { "major" => major, "minor" => minor, "device" => &name };
        entry.extend(DISK.into_iter().zip(counters));
        (name, entry)
    };
    Ok(proc::block_devices()?.into_iter().map(entry).collect())
}

fn netdev(_: &Cx, _: NoArgs) -> Result<Map> {
    let entry = |(name, counters): (String, [u64; 16])| {
        let mut entry = map! { "iface" => &name };
        entry.extend(INTERFACE.split_whitespace().zip(counters));
        (name, entry)
    };
    Ok(proc::interface_counters()?.into_iter().map(entry).collect())
}

/// Each group is a line of names and a line of numbers.
fn netstats(_: &Cx, _: NoArgs) -> Result<Map> {
    let group = |[names, numbers]: &[Vec<&str>; 2]| {
        let counters = names.iter().zip(numbers).skip(1).map(|(name, count)| (*name, number(count)));
        (names[0].replace(':', ""), counters.collect::<Map>())
    };
    Ok(rows(&proc::read("net/netstat")?).collect::<Vec<_>>().as_chunks().0.iter().map(group).collect())
}
