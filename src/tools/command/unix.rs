//! Commands on Unix.
#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use lang::error::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use saltern_worker::Control;

pub use super::words::posix as split;
use crate::function::{Cx, Environment};
use crate::os::accounts::{self, User};

/// What is set to `C`, so that a command's output is the same in every country.
pub const LOCALE_VARIABLES: &[&str] = &[
    "LANGUAGE",
    "LC_ADDRESS",
    "LC_COLLATE",
    "LC_CTYPE",
    "LC_IDENTIFICATION",
    "LC_MEASUREMENT",
    "LC_MESSAGES",
    "LC_MONETARY",
    "LC_NAME",
    "LC_NUMERIC",
    "LC_PAPER",
    "LC_TELEPHONE",
    "LC_TIME",
];

/// macOS refuses to give a process more groups, and an administrator is often in more.
const MACOS_MAX_GROUPS: usize = 16;

pub fn default_shell() -> String {
    std::env::var("SHELL").ok().filter(|shell| !shell.is_empty()).unwrap_or_else(|| "/bin/sh".into())
}

/// Runs this process as a helper, if it was started as one. On Unix, `cat` is the only helper.
pub fn enter_helper() {}

pub fn add_script(command: &mut Command, _shell: &Path, script: &str) {
    command.args(["-c", script]);
}

/// The words to put before a script's path. The kernel starts all but plain text by itself.
pub fn interpreter(shell: &str, _extension: &str, body: &[u8]) -> Vec<String> {
    if body.starts_with(b"#!") || body.contains(&0) { Vec::new() } else { vec![shell.into()] }
}

/// Lets one user, and nobody else, read and run a file.
pub fn make_runnable(file: &tempfile::NamedTempFile, user: Option<&str>) -> Result<()> {
    let file = file.as_file();
    let owner = Identity::find(user, None)?.user.map(|user| user.uid);
    file.set_permissions(Permissions::from_mode(0o500))
        .and_then(|()| std::os::unix::fs::fchown(file, owner, None))
        .context("cannot make the script runnable")
}

/// The variables that a user has after logging in with `shell`, or none if that fails.
pub fn login_environment(cx: &Cx, user: &str, shell: &str) -> Result<Environment> {
    // A profile may print anything, so a mark shows where the list begins.
    const MARK: &str = "saltern-environment";
    let Some(user) = Identity::find(Some(user), None)?.user else { return Ok(Environment::new()) };
    let script = format!("printf {MARK}; env -0");
    // Only `su` goes through PAM, which sets variables too, and only on Linux can it choose the shell.
    let su = cfg!(target_os = "linux") && accounts::current_uid() == 0 && super::which(cx, "su").is_some();
    let mut login = match su {
        true => {
            super::Command::new("su").args(["-s", shell, "-c", &script, "-", super::operand(&user.name)?])
        }
        false => super::Command {
            user: Some(user.name.clone()),
            ..super::Command::shell(shell, &script).arg("-l")
        },
    };
    login.timeout = Some(Duration::from_secs(10));
    // Under the state's `runas`, `su` would run as that user, and ask for a password.
    let output = login.run(&cx.with(|frame| frame.low = None))?;
    let Some((_, listed)) = output.stdout.split_once(MARK) else {
        tracing::warn!("cannot read the login environment of {}: {}", user.name, output.stderr.trim_end());
        return Ok(Environment::new());
    };
    let complete = listed.rsplit_once('\0').map_or("", |(complete, _)| complete);
    let pairs = complete.split('\0').filter_map(|entry| entry.split_once('='));
    let lasting = pairs.filter(|(name, _)| !matches!(*name, "PWD" | "OLDPWD" | "_"));
    Ok(lasting.map(|(name, value)| (name.into(), value.into())).collect())
}

pub fn same_variable(a: &OsStr, b: &OsStr) -> bool {
    a == b
}

pub fn system_folders() -> Vec<PathBuf> {
    ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin", "/usr/local/bin"].map(PathBuf::from).into()
}

pub fn executable(path: PathBuf) -> Option<PathBuf> {
    path.metadata()
        .is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
        .then_some(path)
}

pub fn retcode(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| -status.signal().unwrap_or(1))
}

/// Whom a command runs as.
pub struct Identity {
    user: Option<User>,
    gid: Option<u32>,
}

impl Identity {
    pub fn find(user: Option<&str>, group: Option<&str>) -> Result<Self> {
        let named = |name| accounts::user_by_name(name).or_else(|| accounts::user_by_id(name.parse().ok()?));
        let user = user
            .map(|name| named(name).with_context(|| format!("User '{name}' is not available")))
            .transpose()?;
        let gid = group
            .map(|name| accounts::gid_of(name).with_context(|| format!("Group '{name}' is not available")));
        Ok(Self { user, gid: gid.transpose()? })
    }

    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let of = |user: &User| {
            [("HOME", user.home.as_os_str()), ("USER", user.name.as_ref()), ("LOGNAME", user.name.as_ref())]
                .map(|(name, value)| (name.into(), value.to_owned()))
        };
        self.user.iter().flat_map(of).collect()
    }

    /// A command without arguments or variables.
    pub fn command(
        &self,
        program: &Path,
        _password: Option<&str>,
        _given: &[(OsString, OsString)],
    ) -> Result<Command> {
        let mut command = Command::new(program);
        command.env_clear();
        Ok(command)
    }

    pub fn assume(self, command: &mut Command, umask: Option<u32>) {
        let user = self.user.filter(|user| user.uid != accounts::current_uid());
        let gid = self.gid.or(user.as_ref().map(|user| user.gid));
        let mut account = user.map(|user| (user.uid, accounts::group_ids(&user)));
        if let Some((_, groups)) = account.as_mut().filter(|_| cfg!(target_os = "macos")) {
            groups.truncate(MACOS_MAX_GROUPS);
        }
        if account.is_none() && gid.is_none() && umask.is_none() {
            return;
        }
        let change = move || {
            // SAFETY: these calls take plain numbers, and a list that outlives them.
            unsafe {
                umask.map(|mask| libc::umask(mask as libc::mode_t));
                account
                    .as_ref()
                    .map(|(_, groups)| Errno::result(libc::setgroups(groups.len() as _, groups.as_ptr())))
                    .transpose()?;
                gid.map(|gid| Errno::result(libc::setgid(gid))).transpose()?;
                account.as_ref().map(|(uid, _)| Errno::result(libc::setuid(*uid))).transpose()?;
            }
            Ok(())
        };
        // SAFETY: between fork and exec, the closure makes system calls and neither allocates nor locks.
        unsafe { command.pre_exec(change) };
    }
}

/// Reads a command's two pipes, and notices its exit even while its children hold them open.
pub struct Watch {
    /// Stdout, stderr, and a descriptor that is ready at the exit. Each is dropped when it has ended.
    pipes: [Option<File>; 3],
}

/// A descriptor that becomes ready when a child exits. The child is left for its owner to reap.
fn exit_of(pid: u32) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes plain numbers, and nobody else has the descriptor that it returns.
    unsafe {
        if let Ok(descriptor) = Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0)) {
            return Ok(std::os::fd::FromRawFd::from_raw_fd(descriptor as i32));
        }
    }
    exit_by_thread(pid)
}

fn exit_by_thread(pid: u32) -> io::Result<OwnedFd> {
    let (exit, held) = io::pipe()?;
    super::in_background(move || {
        // SAFETY: `waitid` fills the zeroed record.
        let wait = || unsafe {
            libc::waitid(libc::P_PID, pid, &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT)
        };
        while Errno::result(wait()) == Err(Errno::EINTR) {}
        drop(held);
    })?;
    Ok(exit.into())
}

impl Watch {
    pub fn new(child: &Child, [stdout, stderr]: [PipeReader; 2]) -> io::Result<Self> {
        Ok(Self { pipes: [stdout.into(), stderr.into(), exit_of(child.id())?].map(|it| Some(it.into())) })
    }

    /// Returns whether the command exited before the deadline.
    pub fn until_exit(
        &mut self,
        deadline: Option<Instant>,
        collect: &mut dyn FnMut(usize, &[u8]),
    ) -> io::Result<bool> {
        while self.pipes[2].is_some() && self.read(deadline, collect)? {}
        Ok(self.pipes[2].is_none())
    }

    /// Reads the rest. A pipe that is still held goes to a process that outlives us, lest its writer die.
    pub fn finish(
        mut self,
        control: &Control,
        deadline: Instant,
        collect: &mut dyn FnMut(usize, &[u8]),
    ) -> io::Result<()> {
        self.pipes[2] = None;
        while self.pipes.iter().any(Option::is_some) && self.read(Some(deadline), collect)? {}
        for pipe in self.pipes.into_iter().flatten() {
            let cat = system_folders().into_iter().find_map(|folder| executable(folder.join("cat")));
            let mut drain = Command::new(cat.unwrap_or_else(|| "cat".into()));
            drain.stdin(pipe).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
            match control.spawn(&mut drain) {
                Ok(mut tree) => super::in_background(move || tree.child.wait())?,
                Err(_) if control.stopping() => {}
                Err(error) => {
                    tracing::warn!("cannot keep reading the output of a process left running: {error}")
                }
            }
        }
        Ok(())
    }

    /// Waits for one event, and returns `false` once the deadline has passed.
    fn read(&mut self, deadline: Option<Instant>, collect: &mut dyn FnMut(usize, &[u8])) -> io::Result<bool> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.map_or(PollTimeout::NONE, |left| {
            PollTimeout::try_from(left.as_millis() + 1).unwrap_or(PollTimeout::MAX)
        });
        let mut polled: Vec<_> =
            self.pipes.iter().flatten().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN)).collect();
        match poll(&mut polled, timeout) {
            Err(Errno::EINTR) => return Ok(true),
            other => other?,
        };
        let ready: Vec<bool> = polled.iter().map(|pipe| pipe.any().unwrap_or(true)).collect();
        let mut buffer = [0; 64 << 10];
        for ((stream, slot), _) in self
            .pipes
            .iter_mut()
            .enumerate()
            .filter(|(_, slot)| slot.is_some())
            .zip(ready)
            .filter(|(_, ready)| *ready)
        {
            match slot.as_mut().filter(|_| stream < 2).map_or(Ok(0), |pipe| pipe.read(&mut buffer))? {
                0 => *slot = None,
                count => collect(stream, &buffer[..count]),
            }
        }
        Ok(left.is_none_or(|left| !left.is_zero()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_portable_watch_sees_an_exit_and_leaves_the_status() {
        let mut child = Command::new("sh").args(["-c", "exit 3"]).spawn().unwrap();
        assert_eq!(File::from(exit_by_thread(child.id()).unwrap()).read(&mut [0]).unwrap(), 0);
        assert_eq!(child.try_wait().unwrap().map(retcode), Some(3));
    }
}
