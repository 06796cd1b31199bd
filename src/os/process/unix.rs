//! The process on Unix.

use std::io;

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

/// Calls `handle` on a thread of its own for each signal.
pub fn on_signal(mut handle: impl FnMut(Signal) + Send + 'static) -> io::Result<()> {
    // Under `nohup`, a hangup is to stay ignored. A file past its size limit is to be an error, not our end.
    let wanted =
        [SIGINT, SIGTERM, SIGTSTP, SIGXFSZ].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    let listen = move || {
        for number in &mut signals {
            match number {
                SIGINT => handle(Signal::Interrupt),
                SIGTERM => handle(Signal::Terminate),
                SIGHUP => handle(Signal::Hangup),
                SIGTSTP => handle(Signal::Suspend),
                _ => {}
            }
        }
    };
    std::thread::Builder::new().name("signals".into()).spawn(listen).map(drop)
}

#[allow(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: with no new action, `sigaction` only fills in the zeroed record of the present one.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_IGN
    }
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
