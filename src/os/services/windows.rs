//! The calls of the service control manager. Each opens a service with no more rights than it needs.
#![allow(unsafe_code)]

use std::io::Result;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{
    ERROR_INSUFFICIENT_BUFFER, ERROR_MORE_DATA, ERROR_SERVICE_ALREADY_RUNNING, ERROR_SERVICE_DOES_NOT_EXIST,
    ERROR_SERVICE_MARKED_FOR_DELETE, ERROR_SERVICE_NOT_ACTIVE,
};
use windows_sys::Win32::Storage::FileSystem::DELETE;
use windows_sys::Win32::System::Services::{self as api, SC_HANDLE};

use super::{Config, Status};
use crate::os::wide::{check, is_error, list_at, units_at, wide};

struct Handle(SC_HANDLE);

impl Handle {
    fn new(handle: SC_HANDLE) -> Result<Self> {
        check((!handle.is_null()).into()).map(|()| Self(handle))
    }

    fn manager(access: u32) -> Result<Self> {
        // SAFETY: the null names mean this machine and its services.
        Self::new(unsafe { api::OpenSCManagerW(null(), null(), access) })
    }

    fn service(name: &str, access: u32) -> Result<Self> {
        let (manager, name) = (Self::manager(api::SC_MANAGER_CONNECT)?, wide(name)?);
        // SAFETY: the manager is open, and the name ends in a zero.
        Self::new(unsafe { api::OpenServiceW(manager.0, name.as_ptr(), access) })
    }

    fn set_delayed(&self, is_delayed: bool) -> Result<()> {
        let delay = api::SERVICE_DELAYED_AUTO_START_INFO { fDelayedAutostart: is_delayed.into() };
        let level = api::SERVICE_CONFIG_DELAYED_AUTO_START_INFO;
        // SAFETY: the service is open, and the record is that of the level.
        check(unsafe { api::ChangeServiceConfig2W(self.0, level, (&raw const delay).cast()) })
    }

    /// The record of one of the further settings.
    fn setting(&self, level: u32) -> Result<Vec<u64>> {
        // SAFETY: the service is open, and `fetch` gives a buffer with its size.
        fetch(|buffer, size, needed| unsafe {
            api::QueryServiceConfig2W(self.0, level, buffer, size, needed)
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { api::CloseServiceHandle(self.0) };
    }
}

/// Has a call fill a buffer that is large enough, and aligned for any record.
fn fetch(mut call: impl FnMut(*mut u8, u32, *mut u32) -> i32) -> Result<Vec<u64>> {
    let mut size: u32 = 8 << 10;
    loop {
        let (mut buffer, mut needed) = (vec![0; size.div_ceil(8) as usize], 0);
        match check(call(buffer.as_mut_ptr().cast(), size, &mut needed)) {
            Err(error) if is_error(&error, ERROR_INSUFFICIENT_BUFFER) && needed > size => size = needed,
            outcome => return outcome.map(|()| buffer),
        }
    }
}

/// # Safety
///
/// The pointer is null, or to text that ends in a zero.
unsafe fn text_at(start: *const u16) -> String {
    // SAFETY: as the caller says.
    String::from_utf16_lossy(unsafe { units_at(start) })
}

fn unless_already(outcome: Result<()>, code: u32) -> Result<()> {
    outcome.or_else(|error| if is_error(&error, code) { Ok(()) } else { Err(error) })
}

/// The name and the display name of each service that is no driver.
pub fn list() -> Result<Vec<(String, String)>> {
    /// The most that one call fills.
    const SIZE: u32 = 256 << 10;
    let manager = Handle::manager(api::SC_MANAGER_ENUMERATE_SERVICE)?;
    let (mut buffer, mut services, mut resume) = (vec![0_u64; SIZE as usize / 8], Vec::new(), 0);
    let (level, kinds, states) = (api::SC_ENUM_PROCESS_INFO, api::SERVICE_WIN32, api::SERVICE_STATE_ALL);
    loop {
        let (into, mut needed, mut count) = (buffer.as_mut_ptr().cast(), 0, 0);
        // SAFETY: the manager is open, and the buffer has the size given.
        let outcome = check(unsafe {
            api::EnumServicesStatusExW(
                manager.0,
                level,
                kinds,
                states,
                into,
                SIZE,
                &mut needed,
                &mut count,
                &mut resume,
                null(),
            )
        });
        let is_whole = outcome.is_ok();
        unless_already(outcome, ERROR_MORE_DATA)?;
        // SAFETY: the buffer begins with `count` records, whose texts are in it too.
        unsafe {
            let records: &[api::ENUM_SERVICE_STATUS_PROCESSW] =
                std::slice::from_raw_parts(buffer.as_ptr().cast(), count as usize);
            services.extend(records.iter().map(|it| (text_at(it.lpServiceName), text_at(it.lpDisplayName))));
        }
        if is_whole {
            return Ok(services);
        }
    }
}

/// Nothing if there is no such service.
pub fn status(name: &str) -> Result<Option<Status>> {
    let service = match Handle::service(name, api::SERVICE_QUERY_STATUS) {
        Err(error) if is_error(&error, ERROR_SERVICE_DOES_NOT_EXIST) => return Ok(None),
        opened => opened?,
    };
    let (mut status, mut needed) = (api::SERVICE_STATUS_PROCESS::default(), 0);
    let (level, size) = (api::SC_STATUS_PROCESS_INFO, size_of_val(&status) as u32);
    // SAFETY: the service is open, and the record is that of the level.
    check(unsafe {
        api::QueryServiceStatusEx(service.0, level, (&raw mut status).cast(), size, &mut needed)
    })?;
    Ok(Some(Status {
        state: status.dwCurrentState,
        pid: Some(status.dwProcessId).filter(|&pid| pid != 0),
        controls: status.dwControlsAccepted,
        exit_code: status.dwWin32ExitCode,
        own_exit_code: status.dwServiceSpecificExitCode,
        checkpoint: status.dwCheckPoint,
        wait_hint: status.dwWaitHint,
    }))
}

pub fn config(name: &str) -> Result<Config> {
    let service = Handle::service(name, api::SERVICE_QUERY_CONFIG)?;
    // SAFETY: the service is open, and `fetch` gives a buffer with its size.
    let main = fetch(|buffer, size, needed| unsafe {
        api::QueryServiceConfigW(service.0, buffer.cast(), size, needed)
    })?;
    // A description may name a resource that is gone, and a driver has no delay.
    let description = service.setting(api::SERVICE_CONFIG_DESCRIPTION).ok();
    let delay = service.setting(api::SERVICE_CONFIG_DELAYED_AUTO_START_INFO).ok();
    // SAFETY: each buffer begins with the record that was asked for, whose texts are in it too.
    unsafe {
        let record = &*main.as_ptr().cast::<api::QUERY_SERVICE_CONFIGW>();
        let description =
            description.map(|it| text_at((*it.as_ptr().cast::<api::SERVICE_DESCRIPTIONW>()).lpDescription));
        Ok(Config {
            display_name: text_at(record.lpDisplayName),
            description: description.filter(|text| !text.is_empty()),
            command_line: text_at(record.lpBinaryPathName),
            kind: record.dwServiceType,
            start: record.dwStartType,
            is_delayed: delay.is_some_and(|it| {
                (*it.as_ptr().cast::<api::SERVICE_DELAYED_AUTO_START_INFO>()).fDelayedAutostart != 0
            }),
            error_control: record.dwErrorControl,
            group: text_at(record.lpLoadOrderGroup),
            tag: record.dwTagId,
            dependencies: list_at(record.lpDependencies).into_iter().map(String::from_utf16_lossy).collect(),
            account: text_at(record.lpServiceStartName),
        })
    }
}

/// Returns before the service runs.
pub fn start(name: &str) -> Result<()> {
    let service = Handle::service(name, api::SERVICE_START)?;
    // SAFETY: the service is open, and gets no arguments.
    unless_already(check(unsafe { api::StartServiceW(service.0, 0, null()) }), ERROR_SERVICE_ALREADY_RUNNING)
}

/// Returns before the service has stopped.
pub fn stop(name: &str) -> Result<()> {
    let (service, mut status) = (Handle::service(name, api::SERVICE_STOP)?, api::SERVICE_STATUS::default());
    // SAFETY: the service is open.
    let told = check(unsafe { api::ControlService(service.0, api::SERVICE_CONTROL_STOP, &mut status) });
    unless_already(told, ERROR_SERVICE_NOT_ACTIVE)
}

pub fn set_start(name: &str, start: u32, is_delayed: Option<bool>) -> Result<()> {
    let (service, same) = (Handle::service(name, api::SERVICE_CHANGE_CONFIG)?, api::SERVICE_NO_CHANGE);
    let kept = null();
    // SAFETY: the service is open, and each null leaves a setting as it is.
    check(unsafe {
        api::ChangeServiceConfigW(
            service.0,
            same,
            start,
            same,
            kept,
            kept,
            null_mut(),
            kept,
            kept,
            kept,
            kept,
        )
    })?;
    is_delayed.map_or(Ok(()), |is_delayed| service.set_delayed(is_delayed))
}

/// The tag is the system's to give.
pub fn create(name: &str, config: &Config, password: Option<&str>) -> Result<()> {
    let manager = Handle::manager(api::SC_MANAGER_CREATE_SERVICE)?;
    let (name, display_name, line) = (wide(name)?, wide(&config.display_name)?, wide(&config.command_line)?);
    let (group, account, password) =
        (wide(&config.group)?, wide(&config.account)?, password.map(wide).transpose()?);
    let mut dependencies = config.dependencies.iter().map(wide).collect::<Result<Vec<_>>>()?.concat();
    dependencies.extend([0, 0]);
    let description = config.description.as_ref().map(wide).transpose()?;
    // SAFETY: the manager is open, each text ends in a zero, and the list in two.
    let service = Handle::new(unsafe {
        api::CreateServiceW(
            manager.0,
            name.as_ptr(),
            display_name.as_ptr(),
            api::SERVICE_CHANGE_CONFIG,
            config.kind,
            config.start,
            config.error_control,
            line.as_ptr(),
            group.as_ptr(),
            null_mut(),
            dependencies.as_ptr(),
            account.as_ptr(),
            password.as_ref().map_or(null(), Vec::as_ptr),
        )
    })?;
    if let Some(mut text) = description {
        let (level, record) =
            (api::SERVICE_CONFIG_DESCRIPTION, api::SERVICE_DESCRIPTIONW { lpDescription: text.as_mut_ptr() });
        // SAFETY: the service is open, and the record is that of the level.
        check(unsafe { api::ChangeServiceConfig2W(service.0, level, (&raw const record).cast()) })?;
    }
    if config.is_delayed { service.set_delayed(true) } else { Ok(()) }
}

/// The service goes once it has stopped, and no program has it open.
pub fn delete(name: &str) -> Result<()> {
    let service = Handle::service(name, DELETE)?;
    // SAFETY: the service is open.
    unless_already(check(unsafe { api::DeleteService(service.0) }), ERROR_SERVICE_MARKED_FOR_DELETE)
}
