//! `runas` on Windows. The standard library can't start a process as another user, so it starts this program as a
//! helper, which logs the user on, runs the rest of its own command line, and exits as that does.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Error, Result};
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{ERROR_LOGON_TYPE_NOT_GRANTED, ERROR_PRIVILEGE_NOT_HELD, HANDLE};
use windows_sys::Win32::Security::{
    LOGON32_LOGON_BATCH, LOGON32_LOGON_INTERACTIVE, LOGON32_LOGON_SERVICE, LOGON32_PROVIDER_DEFAULT,
    LogonUserW,
};
use windows_sys::Win32::System::Environment::{
    CreateEnvironmentBlock, DestroyEnvironmentBlock, GetCommandLineW,
};
use windows_sys::Win32::System::{JobObjects as jobs, Threading as processes};
use windows_sys::Win32::UI::Shell::{LoadUserProfileW, PROFILEINFOW, UnloadUserProfile};

use crate::os::wide::{check, is_error, list_at, units_at, wide};

/// The argument that makes this binary the helper.
pub const HELPER: &str = "saltern-runas";

/// The helper's orders are in its environment, which unlike a command line other users can't read.
const USER: &str = "SALTERN_RUNAS_USER";
const PASSWORD: &str = "SALTERN_RUNAS_PASSWORD";
/// The names of the variables that go over the user's own, with `=` between them.
const KEPT: &str = "SALTERN_RUNAS_KEPT";

type Wide = Vec<u16>;

pub struct Credentials<'a> {
    pub user: &'a str,
    pub password: &'a str,
}

impl Credentials<'_> {
    /// A command to which the program's arguments and variables are still to be added.
    pub fn command<'k>(&self, program: &Path, kept: impl Iterator<Item = &'k OsStr>) -> Result<Command> {
        // From the helper, a wrong password would look like a failure of the command.
        self.log_on()?;
        let mut command = saltern_worker::self_command()?;
        command.arg(HELPER).arg(program.components().collect::<std::path::PathBuf>()).env_clear();
        command.env(USER, self.user).env(PASSWORD, self.password);
        command.env(KEPT, kept.collect::<Vec<_>>().join(OsStr::new("=")));
        Ok(command)
    }

    /// The name, the domain and the password. `name@domain` is a name without a domain.
    fn parts(&self) -> Result<(Wide, Option<Wide>, Wide)> {
        let (domain, name) = match self.user.split_once('\\') {
            Some((domain, name)) => (Some(domain), name),
            None => ((!self.user.contains('@')).then_some("."), self.user),
        };
        Ok((wide(name)?, domain.map(wide).transpose()?, wide(self.password)?))
    }

    /// As a batch job if the user may, since only that gives an administrator all rights.
    fn log_on(&self) -> Result<OwnedHandle> {
        let (name, domain, password) = self.parts()?;
        let (domain, provider) = (domain.as_ref().map_or(null(), Vec::as_ptr), LOGON32_PROVIDER_DEFAULT);
        let attempt = |kind| {
            let mut token = null_mut();
            // SAFETY: the texts end in a zero, and the token is owned only if there is one.
            unsafe {
                check(LogonUserW(name.as_ptr(), domain, password.as_ptr(), kind, provider, &mut token))
                    .map(|()| OwnedHandle::from_raw_handle(token))
            }
        };
        let next = |error: Error, kind| {
            if is_error(&error, ERROR_LOGON_TYPE_NOT_GRANTED) { attempt(kind) } else { Err(error) }
        };
        attempt(LOGON32_LOGON_BATCH)
            .or_else(|error| next(error, LOGON32_LOGON_INTERACTIVE))
            .or_else(|error| next(error, LOGON32_LOGON_SERVICE))
    }

    /// Starts a suspended process: SYSTEM may use the token, and anyone else asks the Secondary Logon service.
    fn start(&self, token: &OwnedHandle, line: &OsStr, environment: &[u16]) -> Result<[OwnedHandle; 2]> {
        let ((name, domain, password), mut line) = (self.parts()?, wide(line)?);
        let folder = wide(std::env::current_dir()?)?;
        let flags =
            processes::CREATE_SUSPENDED | processes::CREATE_UNICODE_ENVIRONMENT | processes::CREATE_NO_WINDOW;
        let ours = processes::STARTUPINFOW {
            cb: size_of::<processes::STARTUPINFOW>() as u32,
            dwFlags: processes::STARTF_USESTDHANDLES,
            hStdInput: io::stdin().as_raw_handle(),
            hStdOutput: io::stdout().as_raw_handle(),
            hStdError: io::stderr().as_raw_handle(),
            ..Default::default()
        };
        // The user has no right to our desktop. With an empty name, the system gives the logon one of its own.
        let mut desktop = [0];
        let apart = processes::STARTUPINFOW { lpDesktop: desktop.as_mut_ptr(), ..ours };
        let mut made = processes::PROCESS_INFORMATION::default();
        let (line, variables, folder) = (line.as_mut_ptr(), environment.as_ptr().cast(), folder.as_ptr());
        let (token, domain) = (token.as_raw_handle(), domain.as_ref().map_or(null(), Vec::as_ptr));
        // SAFETY: the token is open, the texts end in a zero and the environment in two, and the new handles are
        // owned only if there are any.
        unsafe {
            match check(processes::CreateProcessAsUserW(
                token,
                null(),
                line,
                null(),
                null(),
                1,
                flags,
                variables,
                folder,
                &apart,
                &mut made,
            )) {
                Err(error) if is_error(&error, ERROR_PRIVILEGE_NOT_HELD) => {
                    let (name, password, profile) =
                        (name.as_ptr(), password.as_ptr(), processes::LOGON_WITH_PROFILE);
                    check(processes::CreateProcessWithLogonW(
                        name,
                        domain,
                        password,
                        profile,
                        null(),
                        line,
                        flags,
                        variables,
                        folder,
                        &ours,
                        &mut made,
                    ))?;
                }
                outcome => outcome?,
            }
            Ok([made.hProcess, made.hThread].map(|handle| OwnedHandle::from_raw_handle(handle)))
        }
    }

    fn run(&self, token: &OwnedHandle, line: &OsStr, kept: &str) -> Result<u32> {
        let _profile = Profile::load(token, self.user);
        let environment = environment_block(std::env::vars_os(), variables_of(token)?, kept);
        let [process, thread] = self.start(token, line, &environment)?;
        let (process, mut status) = (process.as_raw_handle(), 0);
        // What Secondary Logon starts is no child of ours, and would outlive a deadline that ends the helper.
        // SAFETY: the handles are open. The job's is left for the system to close, which is what ends the process.
        unsafe {
            let job = jobs::CreateJobObjectW(null(), null());
            let held = limit(job, jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)
                .and_then(|()| check(jobs::AssignProcessToJobObject(job, process)));
            held.inspect_err(|_| _ = processes::TerminateProcess(process, 1))?;
            processes::ResumeThread(thread.as_raw_handle());
            processes::WaitForSingleObject(process, processes::INFINITE);
            check(processes::GetExitCodeProcess(process, &mut status))?;
            limit(job, 0).map(|()| status)
        }
    }
}

/// The helper's whole work. Returns the command's exit status.
pub fn serve() -> Result<u32> {
    let order = |name| std::env::var(name).map_err(Error::other);
    let (user, password) = (order(USER)?, order(PASSWORD)?);
    // SAFETY: a process's command line ends in a zero, and lasts as long as the process.
    let own = String::from_utf16_lossy(unsafe { units_at(GetCommandLineW()) });
    let (_, line) =
        own.split_once(&format!("\" {HELPER} ")).ok_or_else(|| Error::other("there is no command"))?;
    let program = std::env::args_os().nth(2).unwrap_or_default();
    if is_misread_by_cmd(program.as_ref(), line) {
        return Err(Error::other(
            "with runas, a batch file and its arguments can have none of & | < > ^ % \"",
        ));
    }
    let credentials = Credentials { user: &user, password: &password };
    credentials.run(&credentials.log_on()?, line.as_ref(), &order(KEPT).unwrap_or_default())
}

/// cmd.exe reads the command line of a batch file, by other rules than it was quoted by.
fn is_misread_by_cmd(program: &Path, line: &str) -> bool {
    program.extension().is_some_and(|it| it.eq_ignore_ascii_case("bat") || it.eq_ignore_ascii_case("cmd"))
        && (line.contains(['&', '|', '<', '>', '^', '%', '\n', '\r']) || line.contains("\\\""))
}

fn limit(job: HANDLE, flags: u32) -> Result<()> {
    let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags | jobs::JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (class, size) = (jobs::JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: the buffer is of the class and size given, and the call fails on a handle that is not valid.
    check(unsafe { jobs::SetInformationJobObject(job, class, (&raw const limits).cast(), size) })
}

/// The user's part of the registry, which holds their variables. Only an administrator can load it.
struct Profile<'a> {
    token: &'a OwnedHandle,
    key: HANDLE,
}

impl<'a> Profile<'a> {
    fn load(token: &'a OwnedHandle, user: &str) -> Result<Self> {
        const WITHOUT_MESSAGES: u32 = 1;
        let mut name = wide(user.rsplit('\\').next().unwrap_or(user))?;
        let mut profile = PROFILEINFOW {
            dwSize: size_of::<PROFILEINFOW>() as u32,
            dwFlags: WITHOUT_MESSAGES,
            lpUserName: name.as_mut_ptr(),
            ..Default::default()
        };
        // SAFETY: the token is open, the record states its size, and the name ends in a zero.
        check(unsafe { LoadUserProfileW(token.as_raw_handle(), &mut profile) })?;
        Ok(Self { token, key: profile.hProfile })
    }
}

impl Drop for Profile<'_> {
    fn drop(&mut self) {
        // SAFETY: the token is open, and the key is the one that loading gave.
        unsafe { UnloadUserProfile(self.token.as_raw_handle(), self.key) };
    }
}

/// What the user has after logging on.
fn variables_of(token: &OwnedHandle) -> Result<Vec<(OsString, OsString)>> {
    let pair = |entry: &[u16]| {
        let (name, value) = entry.split_at(entry.iter().position(|&unit| unit == u16::from(b'='))?);
        Some((OsString::from_wide(name), OsString::from_wide(&value[1..]))).filter(|_| !name.is_empty())
    };
    let mut block = null_mut();
    // SAFETY: the token is open, and the block is a list of texts, which are copied before it is freed.
    unsafe {
        check(CreateEnvironmentBlock(&mut block, token.as_raw_handle(), 0))?;
        let variables = list_at(block.cast()).into_iter().filter_map(pair).collect();
        DestroyEnvironmentBlock(block);
        Ok(variables)
    }
}

/// The user's variables over ours, but for those that are `kept`, and without the helper's orders.
fn environment_block(
    ours: impl Iterator<Item = (OsString, OsString)>,
    theirs: Vec<(OsString, OsString)>,
    kept: &str,
) -> Vec<u16> {
    let theirs =
        theirs.into_iter().filter(|(name, _)| !kept.split('=').any(|it| name.eq_ignore_ascii_case(it)));
    let mut sorted: BTreeMap<_, _> = ours.chain(theirs).map(|it| (it.0.to_ascii_uppercase(), it)).collect();
    sorted.retain(|name, _| ![USER, PASSWORD, KEPT].iter().any(|order| name == order));
    let entries = sorted.into_values().map(|(name, value)| [name, value].join(OsStr::new("=")));
    entries.flat_map(|entry| entry.encode_wide().chain([0]).collect::<Vec<_>>()).chain([0]).collect()
}

#[cfg(test)]
mod tests {
    use windows_sys::Win32::Security::TOKEN_ALL_ACCESS;

    use super::*;

    #[test]
    fn the_users_variables_win_unless_given_and_the_password_stays_behind() {
        let pairs =
            |pairs: &[(&str, &str)]| pairs.iter().map(|&(a, b)| (a.into(), b.into())).collect::<Vec<_>>();
        let ours = pairs(&[("TEMP", "ours"), ("PATH", "given"), ("A", "run"), (PASSWORD, "secret")]);
        let block =
            environment_block(ours.into_iter(), pairs(&[("Temp", "theirs"), ("Path", "x")]), "B=path");
        assert_eq!(String::from_utf16_lossy(&block), "A=run\0PATH=given\0Temp=theirs\0\0");
    }

    #[test]
    fn a_batch_file_gets_no_argument_that_cmd_would_run() {
        assert!(is_misread_by_cmd("a.BAT".as_ref(), "a.BAT x&y"));
        assert!(!is_misread_by_cmd("a.bat".as_ref(), "a.bat \"x y\""));
        assert!(!is_misread_by_cmd("a.exe".as_ref(), "a.exe x&y"));
    }

    #[test]
    fn a_command_runs_under_a_token_with_its_variables_and_gives_its_status() {
        let mut token = null_mut();
        // SAFETY: the token is owned only once it is open.
        let token = unsafe {
            check(processes::OpenProcessToken(processes::GetCurrentProcess(), TOKEN_ALL_ACCESS, &mut token))
                .unwrap();
            OwnedHandle::from_raw_handle(token)
        };
        let credentials = Credentials { user: &std::env::var("USERNAME").unwrap(), password: "" };
        let line = "cmd.exe /d /c if defined USERPROFILE exit 7";
        assert_eq!(credentials.run(&token, line.as_ref(), "").unwrap(), 7);
    }
}
