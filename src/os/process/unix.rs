//! The process on Unix.

use std::ffi::OsStr;
use std::io;
use std::time::Duration;

use nix::sys::stat::{self, Mode};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP, SIGXFSZ};

use super::Signal;

/// Call it before other threads make files: the mask can only be read by setting it.
pub fn umask() -> u32 {
    let mask = stat::umask(Mode::from_bits_truncate(0o077));
    stat::umask(mask);
    mask.bits() as _
}

pub fn set_umask(mask: u32) {
    stat::umask(Mode::from_bits_truncate(mask as _));
}

/// The processor time that this thread has used.
#[allow(unsafe_code)]
pub fn thread_time() -> Duration {
    let mut time = *nix::sys::time::TimeSpec::new(0, 0).as_ref();
    // SAFETY: the call writes one `timespec`, and is given one.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    nix::sys::time::TimeSpec::from(time).into()
}

/// Sets or removes a variable whose name and value are valid.
#[allow(unsafe_code)]
pub(super) fn write_variable(name: &OsStr, value: Option<&OsStr>) {
    // SAFETY: only a worker calls this, on the thread of its job. Its other threads pass on orders and bytes, and
    // read the environment only through the standard library, which locks it.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// Signals that are caught, and kept until they are handled.
#[must_use]
pub struct Signals {
    caught: signal_hook::iterator::Signals,
    handle: Box<dyn FnMut(Signal) + Send>,
}

impl Signals {
    pub fn catch(handle: impl FnMut(Signal) + Send + 'static) -> io::Result<Self> {
        // Under `nohup`, a hangup is to stay ignored. A file past its size limit is to be an error, not our end.
        let wanted =
            [SIGINT, SIGTERM, SIGTSTP, SIGXFSZ].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
        Ok(Self { caught: signal_hook::iterator::Signals::new(wanted)?, handle: Box::new(handle) })
    }

    /// Handles, on this thread, those that have come.
    pub fn handle_pending(&mut self) {
        self.caught.pending().filter_map(named).for_each(&mut self.handle);
    }

    /// Handles each as it comes, on a thread of their own.
    pub fn handle_in_background(self) -> io::Result<()> {
        let Self { mut caught, handle } = self;
        let listen = move || caught.forever().filter_map(named).for_each(handle);
        std::thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
    }
}

fn named(number: libc::c_int) -> Option<Signal> {
    match number {
        SIGINT => Some(Signal::Interrupt),
        SIGTERM => Some(Signal::Terminate),
        SIGHUP => Some(Signal::Hangup),
        SIGTSTP => Some(Signal::Suspend),
        _ => None,
    }
}

#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the zeroed record of the present one.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_IGN
    }
}

/// Keeps the terminal's Ctrl-C from a command.
pub fn shield(command: &mut std::process::Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

/// Stops this process until it is continued.
pub fn stop_self() {
    let _ = nix::sys::signal::raise(nix::sys::signal::SIGSTOP);
}

pub fn descends_from(ancestor: u32) -> bool {
    std::iter::successors(Some(std::os::unix::process::parent_id()), |&pid| {
        parent_of(pid).filter(|_| pid > 1)
    })
    .any(|pid| pid == ancestor)
}

fn parent_of(pid: u32) -> Option<u32> {
    if let Ok(stat) = std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        return stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok();
    }
    let listed =
        std::process::Command::new("/bin/ps").args(["-o", "ppid=", "-p", &pid.to_string()]).output().ok()?;
    String::from_utf8_lossy(&listed.stdout).trim().parse().ok()
}
