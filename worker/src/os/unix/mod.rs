//! Unix. Each worker leads a session, and each command a process group within it.

#![allow(unsafe_code)]

mod family;
mod table;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

pub use family::{Family, Group, Signal, signal_jobs_of};
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{self, SigHandler, SigSet};
use nix::unistd::{self, Pid};

/// Linux resets a connection whose peer died with bytes unread, which proves that a job never began.
pub const RESET_MEANS_UNREAD: bool = cfg!(target_os = "linux");

/// Runs the old build even after the file has been replaced or deleted.
const RUNNING_IMAGE: &str = "/proc/self/exe";

pub fn own_image() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") && Path::new(RUNNING_IMAGE).exists() {
        return Ok(RUNNING_IMAGE.into());
    }
    // Without /proc, as in a chroot, the name that we were started by is all there is.
    std::env::current_exe().or_else(|error| {
        let name = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        if name.components().count() > 1 {
            return std::path::absolute(name);
        }
        let folders = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders)
            .map(|folder| folder.join(&name))
            .find(|path| path.is_file())
            .ok_or(error)
    })
}

pub fn image_command(path: &Path) -> Command {
    let mut command = Command::new(path);
    if let Some(name) = std::env::args_os().next() {
        command.arg0(name);
    }
    command
}

pub fn spawn_worker(command: &mut Command) -> io::Result<Child> {
    // A Ctrl-Z that stopped the child before its exec would hang this thread in `posix_spawn`.
    let mask = SigSet::from(signal::SIGTSTP).thread_swap_mask(signal::SigmaskHow::SIG_BLOCK)?;
    let child = command.spawn();
    mask.thread_set_mask()?;
    child
}

/// Leaves the terminal's process group and sheds what commands must not inherit. Returns the former stdin.
pub fn become_worker() -> io::Result<File> {
    use signal::Signal::*;
    unistd::setsid()?;
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCHLD, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGALRM] {
        // SAFETY: the default action runs none of our code.
        unsafe { signal::signal(signal, SigHandler::SigDfl) }?;
    }
    // Ignoring a signal discards one that is pending, as a Ctrl-Z from before `setsid` may be.
    for action in [SigHandler::SigIgn, SigHandler::SigDfl] {
        // SAFETY: neither action runs any of our code.
        unsafe { signal::signal(SIGTSTP, action) }?;
    }
    SigSet::empty().thread_set_mask()?;
    seal_descriptors();
    name_process();
    let orders = io::stdin().as_fd().try_clone_to_owned()?;
    match File::open("/dev/null") {
        Ok(nothing) => unistd::dup2_stdin(nothing)?,
        Err(_) => unistd::dup2_stdin(io::pipe()?.0)?,
    }
    Ok(orders.into())
}

/// Closes on exec whatever the supervisor's own parent left open.
fn seal_descriptors() {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointer, and closes nothing.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } == 0 {
        return;
    }
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    for descriptor in open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|&it| it > 2) {
        // SAFETY: setting the flag is harmless whoever owns the descriptor, and fails if it is closed.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
}

/// A process started through /proc would be listed as `exe`.
fn name_process() {
    #[cfg(target_os = "linux")]
    if let Some(name) = std::env::args_os().next().as_deref().map(Path::new).and_then(Path::file_name)
        && let Ok(name) = std::ffi::CString::new(name.as_encoded_bytes())
    {
        let _ = nix::sys::prctl::set_name(&name);
    }
}

/// The main thread has 8 MiB.
pub fn with_large_stack<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub fn kill(pid: u32) {
    let _ = signal::kill(Pid::from_raw(pid as i32), signal::SIGKILL);
}

pub fn describe_exit(status: ExitStatus) -> String {
    match (status.signal(), status.code()) {
        (Some(number), _) => {
            let name = signal::Signal::try_from(number).map_or("unnamed", signal::Signal::as_str);
            format!("was killed by signal {number} ({name})")
        }
        (None, code) => format!("exited with status {}", code.unwrap_or_default()),
    }
}

pub fn is_shortage(error: &io::Error) -> bool {
    let errno = error.raw_os_error().map(Errno::from_raw);
    matches!(errno, Some(Errno::EAGAIN | Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM))
}

/// How many workers fit within this process's limits, leaving room for the commands that they run.
pub fn capacity() -> usize {
    let limit = |resource| getrlimit(resource).map_or(usize::MAX, |(soft, _)| soft as usize);
    // A worker takes three descriptors here, and more while it starts. Threads count as processes.
    let by_descriptors = limit(Resource::RLIMIT_NOFILE).saturating_sub(24) / 4;
    by_descriptors.min(limit(Resource::RLIMIT_NPROC) / 12).max(1)
}

/// Resident bytes.
#[cfg(target_os = "macos")]
pub fn memory(pid: u32) -> Option<u64> {
    let mut task = std::mem::MaybeUninit::<libc::proc_taskinfo>::zeroed();
    let size = size_of_val(&task) as i32;
    // SAFETY: the buffer has the size given, and holds only integers.
    unsafe {
        (libc::proc_pidinfo(pid as i32, libc::PROC_PIDTASKINFO, 0, task.as_mut_ptr().cast(), size) == size)
            .then(|| task.assume_init().pti_resident_size)
    }
}

/// Resident bytes.
#[cfg(not(target_os = "macos"))]
pub fn memory(pid: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib: u64 = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kib << 10)
}
