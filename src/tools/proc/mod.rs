//! Linux's /proc, which is there even where `ps` and `netstat` are not.

mod process;

use lang::error::{Context, Result};
pub use process::{Process, UserNames, pids, processes};

/// A file below /proc. Names in it are bytes, and need not be UTF-8.
pub fn read(name: &str) -> Result<String> {
    let path = format!("/proc/{name}");
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {path}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The words of each line that has any.
pub fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).filter(|row| !row.is_empty())
}

/// The number after a line's first word, with or without a colon.
pub fn number_of(text: &str, key: &str) -> Option<u64> {
    rows(text).find(|row| row[0].trim_end_matches(':') == key)?.get(1)?.parse().ok()
}

/// When the machine started, in seconds since 1970.
pub fn boot_time() -> Result<u64> {
    number_of(&read("stat")?, "btime").context("/proc/stat has no boot time")
}

/// Each network interface with its 16 counters: eight of what it received, and eight of what it sent.
pub fn interface_counters() -> Result<Vec<(String, [u64; 16])>> {
    let interface = |line: &str| {
        let (name, counters) = line.rsplit_once(':')?;
        Some((name.trim().to_owned(), numbers(counters.split_whitespace())?))
    };
    Ok(read("net/dev")?.lines().filter_map(interface).collect())
}

pub struct BlockDevice {
    pub name: String,
    /// Major and minor.
    pub numbers: [u64; 2],
    /// Four of reads, four of writes, and three of the queue.
    pub counters: [u64; 11],
}

pub fn block_devices() -> Result<Vec<BlockDevice>> {
    let device = |row: Vec<&str>| {
        Some(BlockDevice {
            name: (*row.get(2)?).to_owned(),
            numbers: numbers(row.iter().copied())?,
            counters: numbers(row[3..].iter().copied())?,
        })
    };
    Ok(rows(&read("diskstats")?).filter_map(device).collect())
}

pub struct Mount {
    pub device: String,
    pub point: String,
    pub fstype: String,
    pub options: String,
}

pub fn mounts() -> Result<Vec<Mount>> {
    let unescape = |text: &str| {
        text.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
    };
    let mount = |line: &str| {
        let mut fields = line.split(' ').map(unescape);
        let mut next = || fields.next();
        Some(Mount { device: next()?, point: next()?, fstype: next()?, options: next()? })
    };
    Ok(read("mounts")?.lines().filter_map(mount).collect())
}

/// The first `N` words, if they are numbers.
fn numbers<'a, const N: usize>(words: impl Iterator<Item = &'a str>) -> Option<[u64; N]> {
    words.take(N).map(|word| word.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}
