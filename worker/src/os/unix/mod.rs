//! Unix. Each worker leads a session, and each command a process group within it.

#![allow(unsafe_code)]

mod family;
mod fault;
mod gauge;
mod mark;
mod meter;
#[cfg_attr(target_os = "linux", path = "sandbox/linux.rs")]
#[cfg_attr(target_os = "macos", path = "sandbox/macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "../no_sandbox.rs")]
pub mod sandbox;
mod table;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;

pub use family::{Family, Group, Signal, signal_jobs_of};
pub use gauge::Gauge;
pub use meter::{Meter, wait};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{self, SigHandler, SigSet};
use nix::sys::socket::{MsgFlags, recv, send};
use nix::unistd::{self, Pid};
use saltern_ipc::Stream;

/// Whether to use what only Linux offers. Tests turn it off, to run what macOS runs.
const LINUX: bool = cfg!(all(target_os = "linux", not(feature = "portable")));

/// Linux resets a connection whose peer died with bytes unread, which proves that a job never began.
pub const RESET_MEANS_UNREAD: bool = LINUX;

/// Runs the old build even after the file has been replaced or deleted.
const RUNNING_IMAGE: &str = "/proc/self/exe";

pub fn own_image() -> io::Result<PathBuf> {
    if LINUX && Path::new(RUNNING_IMAGE).exists() {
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

pub fn is_replaceable(image: &Path) -> bool {
    image != Path::new(RUNNING_IMAGE)
}

pub fn image_command(path: &Path) -> Command {
    let mut command = Command::new(path);
    if let Some(name) = std::env::args_os().next() {
        command.arg0(name);
    }
    command
}

pub fn spawn_worker(command: &mut Command) -> io::Result<Child> {
    // macOS marks a new pipe close-on-exec in a second step. Two workers that started together could each
    // hold the other's stdin open, and so never see the supervisor die.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = (!LINUX).then(|| crate::lock(&TURN));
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
    // The first two can't be changed, the next three are the Rust runtime's, and the last is reset below.
    let kept = [SIGKILL, SIGSTOP, SIGPIPE, SIGSEGV, SIGBUS, SIGTSTP];
    for signal in signal::Signal::iterator().filter(|signal| !kept.contains(signal)) {
        // SAFETY: the default action runs none of our code.
        unsafe { signal::signal(signal, SigHandler::SigDfl) }?;
    }
    // Ignoring a signal discards one that is pending, as a Ctrl-Z from before `setsid` may be.
    for action in [SigHandler::SigIgn, SigHandler::SigDfl] {
        // SAFETY: neither action runs any of our code.
        unsafe { signal::signal(SIGTSTP, action) }?;
    }
    fault::make_fatal()?;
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
    if LINUX && unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } == 0 {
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

/// How far the main thread's stack may grow.
pub fn main_stack() -> usize {
    getrlimit(Resource::RLIMIT_STACK).map_or(0, |(soft, _)| soft as usize)
}

/// Writes as much as the socket takes without waiting for its reader.
pub fn write_at_once(mut stream: &Stream, bytes: &[u8]) -> io::Result<usize> {
    if !LINUX {
        // macOS blocks in spite of the flag below. It buffers 8 KiB, and a worker is sent only what it awaits.
        return if bytes.len() <= 2 << 10 { stream.write(bytes) } else { Ok(0) };
    }
    match send(stream.as_fd().as_raw_fd(), bytes, MsgFlags::MSG_DONTWAIT) {
        Err(Errno::EAGAIN | Errno::EINTR) => Ok(0),
        sent => Ok(sent?),
    }
}

pub const READS_AT_ONCE: bool = true;

/// Reads, unless that would mean waiting.
pub fn read_at_once(stream: &Stream, buffer: &mut [u8]) -> Option<io::Result<usize>> {
    match recv(stream.as_fd().as_raw_fd(), buffer, MsgFlags::MSG_DONTWAIT) {
        Err(Errno::EAGAIN | Errno::EINTR) => None,
        received => Some(received.map_err(Into::into)),
    }
}

/// Linux wakes a thread that waits in `read` whenever the peer takes what was written to it. It lets one that
/// waits in `poll` sleep on, which saves two context switches a job.
pub fn await_input(stream: &Stream) {
    if LINUX {
        let _ = poll(&mut [PollFd::new(stream.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
    }
}

/// Leaves the child unreaped, so that its pid can't pass to a stranger while we may still signal it.
pub fn await_exit(child: &mut Child) {
    loop {
        // SAFETY: the record holds only integers, and the call fills it.
        let (result, cause) = unsafe {
            let mut record: libc::siginfo_t = std::mem::zeroed();
            (
                libc::waitid(libc::P_PID, child.id(), &mut record, libc::WEXITED | libc::WNOWAIT),
                record.si_code,
            )
        };
        match (Errno::result(result), cause) {
            (Err(Errno::EINTR), _) => {}
            // macOS reports these unasked, and at once for as long as they last.
            (Ok(_), libc::CLD_STOPPED | libc::CLD_TRAPPED | libc::CLD_CONTINUED) => {
                std::thread::sleep(std::time::Duration::from_millis(20))
            }
            _ => return,
        }
    }
}

pub fn kill(pid: u32) {
    let _ = signal::kill(Pid::from_raw(pid as i32), signal::SIGKILL);
}

/// As /tmp is, since a job may run a command as another user.
pub fn open_to_all(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o1777))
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

/// The soft limit and the hard one.
pub fn descriptor_limits() -> Option<(u64, u64)> {
    getrlimit(Resource::RLIMIT_NOFILE).ok().map(|(soft, hard)| (soft as _, hard as _))
}

/// Returns whether the system allowed this soft limit.
pub fn set_descriptor_limit(soft: u64) -> bool {
    descriptor_limits()
        .is_some_and(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, soft as _, hard as _).is_ok())
}

/// How many workers fit within this process's limits, leaving room for the commands that they run.
pub fn capacity() -> usize {
    let limit = |resource| {
        let mut limits = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the call fills the record or leaves it be. nix lacks the limit on processes for macOS.
        unsafe { libc::getrlimit(resource, &mut limits) };
        limits.rlim_cur as usize
    };
    // A worker takes three descriptors here, and more while it starts. Threads count as processes.
    let by_descriptors = limit(libc::RLIMIT_NOFILE).saturating_sub(24) / 4;
    by_descriptors.min(limit(libc::RLIMIT_NPROC) / 12).max(1)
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
    table::bytes_in(&std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?, "VmRSS:")
}
