//! Windows. Each command lives in a Job Object that kills it when its worker's handle closes, however the
//! worker ends. Releasing a command lifts that limit.

#![allow(unsafe_code)]

mod gauge;
mod meter;
#[path = "../no_sandbox.rs"]
pub mod sandbox;

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, IntoRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::ptr::{null, null_mut};
use std::sync::Arc;

pub use gauge::Gauge;
pub use meter::{Meter, wait};
use saltern_ipc::Stream;
use windows_sys::Win32::Foundation::{CloseHandle, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent, STD_INPUT_HANDLE, SetStdHandle,
};
use windows_sys::Win32::System::JobObjects as jobs;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW, CREATE_SUSPENDED, OpenProcess,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_TERMINATE, TerminateProcess,
};

use crate::wire::Mark;

pub const RESET_MEANS_UNREAD: bool = false;

/// The status of a process that we ended, as a shell reports SIGKILL.
const KILLED: u32 = 137;

// The standard library closes the handle of a new process's thread, which `ResumeThread` would need.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> i32;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Probe,
    Terminate,
    Kill,
    Suspend,
    Resume,
}

fn check(status: i32) -> io::Result<()> {
    if status == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub fn own_image() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub fn is_replaceable(_image: &Path) -> bool {
    true
}

pub fn image_command(path: &Path) -> Command {
    Command::new(path)
}

/// A child inherits every inheritable handle, and would keep our caller's pipes open.
fn seal_standard_handles() {
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call only clears a flag, and fails on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// A hidden console of its own keeps the user's Ctrl-C from the worker and its commands.
pub fn spawn_worker(command: &mut Command) -> io::Result<Child> {
    seal_standard_handles();
    command.creation_flags(CREATE_NO_WINDOW).spawn()
}

/// Returns the former stdin.
pub fn become_worker() -> io::Result<File> {
    seal_standard_handles();
    let orders = io::stdin().as_handle().try_clone_to_owned()?;
    let former = io::stdin().as_raw_handle();
    // SAFETY: the new handle is never closed, and nothing has buffered or kept the former one.
    unsafe {
        check(SetStdHandle(STD_INPUT_HANDLE, File::open("NUL")?.into_raw_handle()))?;
        CloseHandle(former);
    }
    Ok(orders.into())
}

/// What the linker gives the main thread, unless it is told otherwise.
pub fn main_stack() -> usize {
    1 << 20
}

/// Writes as much as surely fits in the pipe, whose reader has asked for it.
pub fn write_at_once(mut stream: &Stream, bytes: &[u8]) -> io::Result<usize> {
    if bytes.len() <= 8 << 10 { stream.write(bytes) } else { Ok(0) }
}

/// A pipe has no cheap way to look without waiting.
pub const READS_AT_ONCE: bool = false;

pub fn read_at_once(_: &Stream, _: &mut [u8]) -> Option<io::Result<usize>> {
    None
}

/// A read waits well enough by itself.
pub fn await_input(_stream: &Stream) {}

/// The pid stays the child's for as long as `child` holds its handle.
pub fn await_exit(child: &mut Child) {
    let _ = child.wait();
}

fn open(pid: u32, access: u32) -> Option<OwnedHandle> {
    // SAFETY: the handle is new, and is owned only if it is valid.
    unsafe {
        Some(OpenProcess(access, 0, pid))
            .filter(|it| !it.is_null())
            .map(|it| OwnedHandle::from_raw_handle(it))
    }
}

pub fn kill(pid: u32) {
    if let Some(process) = open(pid, PROCESS_TERMINATE) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(process.as_raw_handle(), KILLED) };
    }
}

/// Handles have no limit that a process could change.
pub fn descriptor_limits() -> Option<(u64, u64)> {
    None
}

pub fn set_descriptor_limit(_soft: u64) -> bool {
    false
}

/// A folder takes its rights from the one that it is in.
pub fn open_to_all(_folder: &Path) -> io::Result<()> {
    Ok(())
}

pub fn describe_exit(status: ExitStatus) -> String {
    match status.code().unwrap_or_default() {
        code if code < 0 => format!("exited with status {code:#x}"),
        code => format!("exited with status {code}"),
    }
}

pub fn is_shortage(error: &io::Error) -> bool {
    const NO_SYSTEM_RESOURCES: i32 = 1450;
    error.kind() == io::ErrorKind::OutOfMemory || error.raw_os_error() == Some(NO_SYSTEM_RESOURCES)
}

pub fn capacity() -> usize {
    usize::MAX
}

/// The working set, in bytes.
pub fn memory(pid: u32) -> Option<u64> {
    let process = open(pid, PROCESS_QUERY_LIMITED_INFORMATION)?;
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the handle is open, and the buffer has the size given.
    check(unsafe { K32GetProcessMemoryInfo(process.as_raw_handle(), &mut counters, size) }).ok()?;
    Some(counters.WorkingSetSize as u64)
}

/// A dead worker's commands died with its handles, and Windows has no job control to suspend them with.
pub fn signal_jobs_of(_worker: u32, _spared: &[u32], _job: Option<Mark>, _signal: Signal) {}

#[derive(Default)]
pub struct Family {
    commands: Vec<Group>,
    residents: Vec<Group>,
}

impl Family {
    /// A Job Object needs no mark to know its processes.
    pub fn begin(&mut self, _job: Mark) {}

    pub fn spawn(&mut self, command: &mut Command, resident: bool) -> io::Result<(Child, Group)> {
        let job = Arc::new(new_job()?);
        // A service that asks to break away may do so, as one on Unix may start a session.
        limit(&job, jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | jobs::JOB_OBJECT_LIMIT_BREAKAWAY_OK)?;
        let mut child = command.creation_flags(CREATE_SUSPENDED | CREATE_NEW_PROCESS_GROUP).spawn()?;
        // SAFETY: both handles are open.
        let assigned =
            check(unsafe { jobs::AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) });
        assigned.inspect_err(|_| drop(child.kill()))?;
        // SAFETY: the handle is open.
        unsafe { NtResumeProcess(child.as_raw_handle()) };
        let group = Group { job, leader: child.id() };
        if resident { &mut self.residents } else { &mut self.commands }.push(group.clone());
        Ok((child, group))
    }

    pub fn residents(&self) -> impl Iterator<Item = u32> {
        self.residents.iter().map(|group| group.leader)
    }

    pub fn signal(&mut self, signal: Signal) -> bool {
        self.commands
            .iter_mut()
            .chain(&mut self.residents)
            .fold(false, |found, group| group.signal(signal) | found)
    }

    /// The supervisor needs no list of what is spared.
    pub fn release(&mut self) -> Option<Vec<u32>> {
        for group in self.commands.drain(..) {
            let _ = limit(&group.job, jobs::JOB_OBJECT_LIMIT_BREAKAWAY_OK);
        }
        self.residents.retain(Group::is_alive);
        None
    }
}

fn limit(job: &OwnedHandle, flags: u32) -> io::Result<()> {
    let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    set(job, jobs::JobObjectExtendedLimitInformation, &limits)
}

fn new_job() -> io::Result<OwnedHandle> {
    // SAFETY: both arguments may be null.
    let job = unsafe { jobs::CreateJobObjectW(null(), null()) };
    check((!job.is_null()).into())?;
    // SAFETY: the handle is new and valid.
    Ok(unsafe { OwnedHandle::from_raw_handle(job) })
}

fn set<T>(job: &OwnedHandle, class: jobs::JOBOBJECTINFOCLASS, record: &T) -> io::Result<()> {
    let (record, size) = (std::ptr::from_ref(record).cast(), size_of::<T>() as u32);
    // SAFETY: the handle is open, and the buffer has the size given.
    check(unsafe { jobs::SetInformationJobObject(job.as_raw_handle(), class, record, size) })
}

fn query<T: Default>(job: &OwnedHandle, class: jobs::JOBOBJECTINFOCLASS) -> Option<T> {
    let mut record = T::default();
    let (into, size) = ((&raw mut record).cast(), size_of::<T>() as u32);
    // SAFETY: the handle is open, and the buffer has the size given. Each class's record holds only integers.
    let status =
        unsafe { jobs::QueryInformationJobObject(job.as_raw_handle(), class, into, size, null_mut()) };
    (status != 0).then_some(record)
}

#[derive(Clone, Debug)]
pub struct Group {
    job: Arc<OwnedHandle>,
    leader: u32,
}

impl Group {
    pub fn signal(&mut self, signal: Signal) -> bool {
        let alive = self.is_alive();
        match signal {
            // SAFETY: the call takes no pointer.
            Signal::Terminate if alive => unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, self.leader) },
            // SAFETY: the handle is open.
            Signal::Kill => unsafe { jobs::TerminateJobObject(self.job.as_raw_handle(), KILLED) },
            _ => 0,
        };
        alive
    }

    fn is_alive(&self) -> bool {
        query(&self.job, jobs::JobObjectBasicAccountingInformation)
            .is_none_or(|totals: jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION| totals.ActiveProcesses > 0)
    }
}
