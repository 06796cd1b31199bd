//! What a job costs: the worker's own times, and the accounts of its commands' Job Objects.

use std::io;
use std::os::windows::io::OwnedHandle;
use std::process::{Child, ExitStatus};
use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::JobObjects as jobs;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes};

use super::{Family, query};
use crate::Usage;

/// The command's Job Object keeps its accounts.
pub fn wait(child: &mut Child) -> io::Result<ExitStatus> {
    child.wait()
}

fn span(hundreds_of_nanoseconds: u64) -> Duration {
    Duration::from_micros(hundreds_of_nanoseconds / 10)
}

pub fn of_job(job: &OwnedHandle) -> Option<Usage> {
    let times: jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION =
        query(job, jobs::JobObjectBasicAccountingInformation)?;
    let sizes: jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION =
        query(job, jobs::JobObjectExtendedLimitInformation)?;
    let cpu = span((times.TotalUserTime + times.TotalKernelTime) as u64);
    Some(Usage { cpu, peak_memory: sizes.PeakProcessMemoryUsed as u64 })
}

#[derive(Default)]
pub struct Meter {
    cpu_before: Duration,
    /// The worker's peak so far, which can't be set back.
    highest: u64,
}

impl Meter {
    pub fn start(&mut self, family: &Family) {
        self.cpu_before = self.read(family).cpu;
    }

    pub fn stop(&mut self, family: &Family) -> Usage {
        let Usage { cpu, peak_memory } = self.read(family);
        Usage { cpu: cpu.saturating_sub(self.cpu_before), peak_memory }
    }

    fn read(&mut self, family: &Family) -> Usage {
        let [mut born, mut ended, mut kernel, mut user] =
            [FILETIME { dwLowDateTime: 0, dwHighDateTime: 0 }; 4];
        let mut counters = PROCESS_MEMORY_COUNTERS::default();
        let size = size_of_val(&counters) as u32;
        // SAFETY: a process's handle on itself is always open, and the calls only fill these records.
        unsafe {
            GetProcessTimes(GetCurrentProcess(), &mut born, &mut ended, &mut kernel, &mut user);
            K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size);
        }
        let time = |it: FILETIME| span((u64::from(it.dwHighDateTime) << 32) | u64::from(it.dwLowDateTime));
        let highest = counters.PeakWorkingSetSize as u64;
        let has_risen = highest > std::mem::replace(&mut self.highest, highest);
        let peak_memory = if has_risen { highest } else { counters.WorkingSetSize as u64 };
        let own = Usage { cpu: time(kernel) + time(user), peak_memory };
        let others = family.commands.iter().chain(&family.residents).filter_map(|group| of_job(&group.job));
        others.fold(own, |all, one| Usage {
            cpu: all.cpu + one.cpu,
            peak_memory: all.peak_memory.max(one.peak_memory),
        })
    }
}
