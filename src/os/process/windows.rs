//! The process on Windows.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, OwnedHandle};
use std::sync::Mutex;
use std::time::Duration;

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_LOGOFF_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, PROCESSENTRY32W, Process32NextW, TH32CS_SNAPPROCESS,
};
use windows_sys::Win32::System::Threading::{GetCurrentThread, GetThreadTimes};
use windows_sys::core::BOOL;

use super::Signal;

type Handler = Box<dyn FnMut(Signal) + Send>;

static HANDLER: Mutex<Option<Handler>> = Mutex::new(None);

/// The processor time that this thread has used.
pub fn thread_time() -> Duration {
    let [mut created, mut ended, mut kernel, mut user] =
        [FILETIME { dwLowDateTime: 0, dwHighDateTime: 0 }; 4];
    // SAFETY: a thread's handle to itself is always valid, and each pointer is to a `FILETIME`.
    unsafe { GetThreadTimes(GetCurrentThread(), &mut created, &mut ended, &mut kernel, &mut user) };
    let ticks = |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos(100 * (ticks(kernel) + ticks(user)))
}

/// Windows has no file creation mask.
pub fn umask() -> u32 {
    0
}

pub fn set_umask(_: u32) {}

/// Sets or removes a variable whose name and value are valid.
pub(super) fn write_variable(name: &OsStr, value: Option<&OsStr>) {
    // SAFETY: Windows locks the environment itself.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// Console control events. The system starts a thread to handle each, so none is ever pending.
#[must_use]
pub struct Signals;

impl Signals {
    pub fn catch(handle: impl FnMut(Signal) + Send + 'static) -> io::Result<Self> {
        *HANDLER.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) = Some(Box::new(handle));
        // SAFETY: the handler is a plain function that lives as long as the process.
        if unsafe { SetConsoleCtrlHandler(Some(on_event), 1) } == 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self)
        }
    }

    pub fn handle_pending(&mut self) {}

    pub fn handle_in_background(self) -> io::Result<()> {
        Ok(())
    }
}

extern "system" fn on_event(event: u32) -> BOOL {
    // Only a service gets this, and whenever any user logs off.
    if event == CTRL_LOGOFF_EVENT {
        return 1;
    }
    let is_key = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
    if let Ok(Some(handle)) = HANDLER.lock().as_deref_mut() {
        handle(if is_key { Signal::Interrupt } else { Signal::Terminate });
    }
    if !is_key {
        // The system ends the process as soon as this returns, and the job has yet to report.
        std::thread::sleep(std::time::Duration::MAX);
    }
    1
}

/// No console event suspends a process.
pub fn stop_self() {}

pub fn descends_from(ancestor: u32) -> bool {
    // SAFETY: the call returns a new handle or the invalid one, which is what `HandleOrInvalid` holds.
    let snapshot =
        unsafe { HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0)) };
    let Ok(snapshot) = OwnedHandle::try_from(snapshot) else { return false };
    let mut entry = PROCESSENTRY32W { dwSize: size_of::<PROCESSENTRY32W>() as u32, ..Default::default() };
    let mut parents = HashMap::new();
    // SAFETY: the handle is open, and the entry states its own size.
    while unsafe { Process32NextW(snapshot.as_raw_handle(), &mut entry) } != 0 {
        parents.insert(entry.th32ProcessID, entry.th32ParentProcessID);
    }
    // Ids are reused, so the chain may loop.
    std::iter::successors(Some(std::process::id()), |pid| parents.remove(pid))
        .skip(1)
        .any(|pid| pid == ancestor)
}

/// Keeps the console's Ctrl-C from a command.
pub fn shield(command: &mut std::process::Command) {
    use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;
    std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_who_logs_off_stops_nothing() {
        let (sender, signals) = std::sync::mpsc::channel();
        *HANDLER.lock().unwrap() = Some(Box::new(move |signal| _ = sender.send(signal)));
        assert_eq!([on_event(CTRL_LOGOFF_EVENT), on_event(CTRL_C_EVENT)], [1, 1]);
        assert_eq!(signals.try_iter().collect::<Vec<_>>(), [Signal::Interrupt]);
    }
}
