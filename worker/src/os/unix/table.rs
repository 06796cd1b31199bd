//! The system's list of processes: from /proc where there is one, and otherwise by plain POSIX calls.

use nix::unistd::{Pid, getpgid, getsid};
use std::fs;
use std::io::Read;

use super::LINUX;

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

#[cfg(target_os = "macos")]
fn portable_pids(_session: u32) -> impl Iterator<Item = u32> {
    /// macOS has no more pids than this.
    const MOST: usize = 100_000;
    let mut pids = vec![0_u32; MOST];
    // SAFETY: the buffer has the size given, in bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as i32) };
    pids.into_iter().take(count.max(0) as usize).filter(|&pid| pid != 0)
}

/// There may be far more pids than can be tried, but those of a session follow its leader's or start over.
#[cfg(not(target_os = "macos"))]
fn portable_pids(session: u32) -> impl Iterator<Item = u32> {
    const REACH: u32 = 100_000;
    (1..REACH).chain(session.max(REACH)..session + REACH)
}

fn probe(pids: impl Iterator<Item = u32>, session: u32) -> Vec<Process> {
    let member = |pid: u32| {
        let process = Some(Pid::from_raw(pid as i32));
        (getsid(process).ok()?.as_raw() as u32 == session && !is_thread(pid)).then_some(())?;
        Some(Process { pid, parent: 0, group: getpgid(process).ok()?.as_raw() as u32, session })
    };
    pids.filter_map(member).collect()
}

/// Linux numbers threads among the processes, and a signal for one of a worker's would hit the worker.
#[cfg(target_os = "linux")]
fn is_thread(pid: u32) -> bool {
    // SAFETY: the call takes no pointer, and signal zero is never delivered.
    nix::Error::result(unsafe { libc::syscall(libc::SYS_tgkill, pid, pid, 0) }) == Err(nix::Error::ESRCH)
}

#[cfg(not(target_os = "linux"))]
fn is_thread(_pid: u32) -> bool {
    false
}

fn listed() -> Option<impl Iterator<Item = u32>> {
    // The /proc of another pid namespace would name strangers.
    (LINUX && fs::read_link("/proc/self").ok()?.to_str()?.parse() == Ok(std::process::id())).then_some(())?;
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
    let mut line = [0; 128];
    let length = fs::File::open(LINUX.then_some("/proc/loadavg")?).ok()?.read(&mut line).ok()?;
    str::from_utf8(&line[..length]).ok()?.split_ascii_whitespace().nth(4)?.parse().ok()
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

    #[test]
    #[cfg(target_os = "linux")]
    fn the_portable_search_does_not_take_a_thread_for_a_process() {
        let session = getsid(None).unwrap().as_raw() as u32;
        let search = move || probe([nix::unistd::gettid().as_raw() as u32].into_iter(), session);
        assert_eq!(std::thread::spawn(search).join().unwrap(), []);
    }
}
