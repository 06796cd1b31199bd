//! The system's list of processes: from /proc where there is one, and otherwise by plain POSIX calls.

use std::fs;
use std::io::Read;
use std::time::Duration;

use nix::unistd::{Pid, getpgid, getsid};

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

/// A live process as /proc has it.
#[derive(Clone, Copy)]
pub struct Stat {
    pub process: Process,
    /// In ticks since the boot.
    pub born: u64,
    /// With that of the children that it has waited for.
    pub cpu: Duration,
    pub faults: u64,
    /// In bytes.
    pub resident: u64,
}

/// Every live process, or at least those of `session`.
pub fn all(session: u32) -> Vec<Process> {
    match listed() {
        Some(pids) => pids.filter_map(stat).map(|stat| stat.process).collect(),
        None => probe(portable_pids(session), session),
    }
}

/// The processes of `session` whose pids were handed out after `newest`, and perhaps older ones. Moves it on.
pub fn since(newest: &mut u32, session: u32) -> Vec<Process> {
    let earlier = std::mem::replace(newest, newest_pid().unwrap_or(0));
    if earlier != 0 && newest.checked_sub(earlier).is_some_and(|count| count <= FEW) {
        return probe(earlier + 1..=*newest, session);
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

/// Whether /proc is missing or is that of another pid namespace, which would name strangers.
pub fn is_foreign() -> bool {
    let own = || fs::read_link("/proc/self").ok()?.to_str()?.parse().ok();
    LINUX && own() != Some(std::process::id())
}

pub fn listed() -> Option<impl Iterator<Item = u32>> {
    (LINUX && !is_foreign()).then_some(())?;
    Some(fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}

pub fn stat(pid: u32) -> Option<Stat> {
    let mut line = [0; 1024];
    let length = fs::File::open(LINUX.then(|| format!("/proc/{pid}/stat"))?).ok()?.read(&mut line).ok()?;
    // The name comes before these fields, and may hold anything.
    let fields = str::from_utf8(line[..length].rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<&str> = fields.split_ascii_whitespace().take(22).collect();
    fields.first().filter(|&&state| state != "Z")?;
    // By their numbers in proc(5).
    let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
    // SAFETY: the call takes a plain number.
    let setting = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    let ticks = (14..=17).filter_map(field).sum::<u64>();
    Some(Stat {
        process: Process {
            pid,
            parent: field(4)? as u32,
            group: field(5)? as u32,
            session: field(6)? as u32,
        },
        born: field(22)?,
        cpu: Duration::from_millis((ticks * 1000).checked_div(setting(libc::_SC_CLK_TCK)?)?),
        faults: field(10)?,
        resident: field(24)? * setting(libc::_SC_PAGESIZE)?,
    })
}

/// A size in one of the files of /proc that give them in KiB.
pub fn bytes_in(text: &str, name: &str) -> Option<u64> {
    text.split_once(name)?.1.split_whitespace().next()?.parse().ok().map(|kib: u64| kib << 10)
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
