//! Limits, by a Job Object around the workers. The Job Objects of their commands nest inside it.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::IO::{CreateIoCompletionPort, GetQueuedCompletionStatus};
use windows_sys::Win32::System::JobObjects as jobs;
use windows_sys::Win32::System::Threading::{PROCESS_SET_QUOTA, PROCESS_TERMINATE};

use super::{KILLED, check, meter, new_job, open, set};
use crate::wire::Mark;
use crate::{Limit, Limits, Means, Refusal, Term, Usage};

const JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT: u32 = 3;
const JOB_OBJECT_MSG_JOB_MEMORY_LIMIT: u32 = 10;

pub struct Gauge {
    job: OwnedHandle,
    /// Where the system says that it has refused memory or a process.
    port: OwnedHandle,
    limits: Limits,
    /// The percent of one core that the nearest limit on the processor allows.
    cpu: Option<f64>,
}

fn blame(limits: Limits, error: io::Error) -> Refusal {
    limits.terms().next().unwrap_or(Term::Memory).refused(format!("the Job Object: {error}"))
}

impl Gauge {
    pub fn means(_term: Term) -> Result<Means, String> {
        Ok(Means::new("a Job Object"))
    }

    pub fn new(limits: Limits, outer: Option<&Self>) -> Result<Self, Refusal> {
        let outer_cpu = outer.and_then(|outer| outer.cpu);
        let gauge = Self::create(limits, limits.cpu.or(outer_cpu)).map_err(|error| blame(limits, error))?;
        if let Some(percent) = limits.cpu {
            // The rate is in ten thousandths of the machine, or of what an outer Job Object allows.
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let rate = 10_000.0 * percent / outer_cpu.unwrap_or(100.0 * cores as f64);
            let control = jobs::JOBOBJECT_CPU_RATE_CONTROL_INFORMATION {
                ControlFlags: jobs::JOB_OBJECT_CPU_RATE_CONTROL_ENABLE
                    | jobs::JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP,
                Anonymous: jobs::JOBOBJECT_CPU_RATE_CONTROL_INFORMATION_0 {
                    CpuRate: (rate as u32).clamp(1, 10_000),
                },
            };
            set(&gauge.job, jobs::JobObjectCpuRateControlInformation, &control)
                .map_err(|error| Term::Cpu.refused(format!("the Job Object: {error}")))?;
        }
        Ok(gauge)
    }

    fn create(limits: Limits, cpu: Option<f64>) -> io::Result<Self> {
        // SAFETY: with these arguments the call makes a port that belongs to no file.
        let port = unsafe { CreateIoCompletionPort(INVALID_HANDLE_VALUE, null_mut(), 0, 1) };
        check((!port.is_null()).into())?;
        // SAFETY: the handle is new and valid.
        let (port, job) = (unsafe { OwnedHandle::from_raw_handle(port) }, new_job()?);
        let news = jobs::JOBOBJECT_ASSOCIATE_COMPLETION_PORT {
            CompletionKey: null_mut(),
            CompletionPort: port.as_raw_handle(),
        };
        set(&job, jobs::JobObjectAssociateCompletionPortInformation, &news)?;
        let mut most = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        if let Some(bytes) = limits.memory {
            most.BasicLimitInformation.LimitFlags |= jobs::JOB_OBJECT_LIMIT_JOB_MEMORY;
            most.JobMemoryLimit = bytes.try_into().unwrap_or(usize::MAX);
        }
        if let Some(count) = limits.processes {
            most.BasicLimitInformation.LimitFlags |= jobs::JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
            most.BasicLimitInformation.ActiveProcessLimit = count;
        }
        set(&job, jobs::JobObjectExtendedLimitInformation, &most)?;
        Ok(Self { job, port, limits, cpu })
    }

    /// A worker joins the outer gauges first, which is what nests this one in them.
    pub fn admit(&mut self, worker: u32) -> Result<(), Refusal> {
        let process =
            open(worker, PROCESS_SET_QUOTA | PROCESS_TERMINATE).ok_or_else(io::Error::last_os_error);
        let assign = |process: OwnedHandle| {
            // SAFETY: both handles are open.
            check(unsafe {
                jobs::AssignProcessToJobObject(self.job.as_raw_handle(), process.as_raw_handle())
            })
        };
        process.and_then(assign).map_err(|error| blame(self.limits, error))
    }

    /// No process can leave, so none needs a mark.
    pub fn expect(&mut self, _job: Mark) {}

    pub fn look(&mut self) -> Option<Limit> {
        loop {
            let (port, mut message, mut key, mut pid) = (self.port.as_raw_handle(), 0, 0, null_mut());
            // SAFETY: the handle is open, and the call only fills the three variables.
            check(unsafe { GetQueuedCompletionStatus(port, &mut message, &mut key, &mut pid, 0) }).ok()?;
            let hit = match message {
                JOB_OBJECT_MSG_JOB_MEMORY_LIMIT => self.limits.memory.map(Limit::Memory),
                JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT => self.limits.processes.map(Limit::Processes),
                _ => None,
            };
            if hit.is_some() {
                return hit;
            }
        }
    }

    pub fn kill(&mut self) {
        // SAFETY: the handle is open.
        unsafe { jobs::TerminateJobObject(self.job.as_raw_handle(), KILLED) };
    }

    pub fn usage(&self) -> Option<Usage> {
        meter::of_job(&self.job)
    }
}
