//! The system's list of processes: from /proc where there is one, and otherwise by plain POSIX calls.

use std::fs;
use std::ops::RangeInclusive;

use nix::unistd::{Pid, getpgid, getsid};

/// Without /proc every pid is tried. macOS has none above this.
const PORTABLE_PIDS: RangeInclusive<u32> = 1..=99_999;

/// Trying this many pids is still quicker than listing /proc.
const FEW: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    /// Zero where it can't be known.
    pub parent: u32,
    pub group: u32,
    pub session: u32,
}

/// Every live process, or at least those of `session`.
pub fn all(session: u32) -> Vec<Process> {
    match listed() {
        Some(pids) => pids.filter_map(described).collect(),
        None => probe(portable_pids(session), session),
    }
}

/// The processes of `session` whose pids were handed out after `mark`, and perhaps older ones. Moves the mark.
pub fn since(mark: &mut u32, session: u32) -> Vec<Process> {
    let earlier = std::mem::replace(mark, newest_pid().unwrap_or(0));
    if earlier != 0 && mark.checked_sub(earlier).is_some_and(|count| count <= FEW) {
        return probe(earlier + 1..=*mark, session);
    }
    match listed() {
        Some(pids) => probe(pids, session),
        None => probe(portable_pids(session), session),
    }
}

/// Linux has far more pids than can be tried, but those of a session follow its leader's.
fn portable_pids(session: u32) -> impl Iterator<Item = u32> {
    let last = *PORTABLE_PIDS.end();
    PORTABLE_PIDS.chain(
        (cfg!(target_os = "linux").then(|| session.max(last + 1)..session + last)).into_iter().flatten(),
    )
}

fn probe(pids: impl Iterator<Item = u32>, session: u32) -> Vec<Process> {
    let member = |pid: u32| {
        let process = Some(Pid::from_raw(pid as i32));
        (getsid(process).ok()?.as_raw() as u32 == session).then_some(())?;
        Some(Process { pid, parent: 0, group: getpgid(process).ok()?.as_raw() as u32, session })
    };
    pids.filter_map(member).collect()
}

fn listed() -> Option<impl Iterator<Item = u32>> {
    // The /proc of another pid namespace would name strangers.
    (fs::read_link("/proc/self").ok()?.to_str()?.parse() == Ok(std::process::id())).then_some(())?;
    Some(fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}

fn described(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes before these fields, and may hold anything.
    let fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut fields = fields.split_ascii_whitespace();
    fields.next().filter(|&state| state != "Z")?;
    let mut number = || fields.next()?.parse().ok();
    Some(Process { pid, parent: number()?, group: number()?, session: number()? })
}

fn newest_pid() -> Option<u32> {
    fs::read_to_string("/proc/loadavg").ok()?.split_ascii_whitespace().nth(4)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_portable_search_finds_a_group_of_the_session() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let session = getsid(None).unwrap().as_raw() as u32;
        let found = probe(portable_pids(std::process::id()), session);
        assert!(found.contains(&Process { pid: child.id(), parent: 0, group: child.id(), session }));
        child.wait().unwrap();
    }
}
