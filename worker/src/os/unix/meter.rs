//! What a job costs. A job that starts nothing and needs no more memory takes four system calls to measure.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use super::{Family, LINUX, table};
use crate::Usage;

/// The unit of `ru_maxrss`, in bytes.
const RSS_UNIT: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

/// A process that has had fewer page faults than this has not grown much.
const FEW_FAULTS: u64 = 64;
/// It may have shrunk, though.
const MOST_SKIPPED: u32 = 128;

/// The largest of the commands that have been waited for. The system's own figure can't be set back.
static LARGEST_COMMAND: AtomicU64 = AtomicU64::new(0);

pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    #[cfg(target_os = "linux")]
    // SAFETY: both records hold only integers, and the call fills them. Only the raw call takes the second.
    unsafe {
        let (mut record, mut usage): (libc::siginfo_t, libc::rusage) = std::mem::zeroed();
        let options = libc::WEXITED | libc::WNOWAIT;
        libc::syscall(libc::SYS_waitid, libc::P_PID, child.id(), &raw mut record, options, &raw mut usage);
        LARGEST_COMMAND.fetch_max(usage.ru_maxrss as u64 * RSS_UNIT, Ordering::Relaxed);
    }
    child.wait()
}

#[derive(Default)]
pub struct Meter {
    cpu_before: Duration,
    /// The system's peaks since this process began, for itself and for its children.
    records: [u64; 2],
    sizes: HashMap<u32, Size>,
}

impl Meter {
    pub fn start(&mut self, family: &Family) {
        self.cpu_before = self.read(family).cpu;
    }

    pub fn stop(&mut self, family: &Family) -> Usage {
        let Usage { cpu, peak_memory } = self.read(family);
        Usage { cpu: cpu.saturating_sub(self.cpu_before), peak_memory }
    }

    /// All time so far, and the peak since the last reading.
    fn read(&mut self, family: &Family) -> Usage {
        let (mut cpu, mut peak) = (Duration::ZERO, LARGEST_COMMAND.swap(0, Ordering::Relaxed));
        for (who, record) in
            [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].into_iter().zip(&mut self.records)
        {
            let Ok(usage) = getrusage(who) else { continue };
            cpu += Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64);
            let most = usage.max_rss() as u64 * RSS_UNIT;
            if most > std::mem::replace(record, most) {
                peak = peak.max(most);
            }
            if who == UsageWho::RUSAGE_SELF {
                peak =
                    peak.max(self.sizes.entry(0).or_default().peak(None, usage.minor_page_faults() as u64));
            }
        }
        self.sizes.retain(|&pid, _| pid == 0 || family.residents().any(|it| it == pid));
        for pid in family.residents() {
            let stat = table::stat(pid);
            cpu += stat.map_or(Duration::ZERO, |stat| stat.cpu);
            peak =
                peak.max(self.sizes.entry(pid).or_default().peak(Some(pid), stat.map_or(0, |it| it.faults)));
        }
        Usage { cpu, peak_memory: peak }
    }
}

/// The memory of a process that serves many jobs, as last read.
#[derive(Default)]
struct Size {
    resident: u64,
    highest: u64,
    faults: u64,
    skipped: u32,
}

impl Size {
    /// Since the last call. Reading it takes longer than a quick job does.
    fn peak(&mut self, pid: Option<u32>, faults: u64) -> u64 {
        if self.resident > 0 && faults < self.faults + FEW_FAULTS && self.skipped < MOST_SKIPPED {
            self.skipped += 1;
            return self.resident;
        }
        let pid = pid.unwrap_or_else(std::process::id);
        let status = LINUX.then(|| fs::read_to_string(format!("/proc/{pid}/status")).ok()).flatten();
        let field = |name| table::bytes_in(status.as_deref()?, name);
        let resident = field("VmRSS:").or_else(|| super::memory(pid)).unwrap_or(0);
        let highest = field("VmHWM:").unwrap_or(resident);
        let peak = if highest > self.highest { highest } else { resident.max(self.resident) };
        // A sandbox forbids this. A peak below an earlier one then goes unseen.
        let is_reset = LINUX && fs::write(format!("/proc/{pid}/clear_refs"), "5").is_ok();
        *self = Self { resident, highest: if is_reset { resident } else { highest }, faults, skipped: 0 };
        peak
    }
}
