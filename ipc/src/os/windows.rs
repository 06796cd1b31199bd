//! Named pipes, open to their owner, to elevated administrators and to SYSTEM.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use interprocess::os::windows::named_pipe::pipe_mode::Bytes;
use interprocess::os::windows::named_pipe::{DuplexPipeStream, PipeListener, PipeListenerOptions};
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use widestring::{U16CStr, U16CString};
use windows_sys::Win32::Foundation::{ERROR_PIPE_BUSY, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, GetSecurityInfo, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::IO::CancelIoEx;
use windows_sys::Win32::System::Pipes::{DisconnectNamedPipe, PeekNamedPipe};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// The default of 512 bytes would make a writer wait for its reader on nearly every message.
const BUFFER: u32 = 64 << 10;

const SYSTEM: &str = "S-1-5-18";
const ADMINISTRATORS: &str = "S-1-5-32-544";

/// Paths that differ only in case name one folder.
pub(crate) fn fixed_path(place: &Path) -> PathBuf {
    format!(r"\\.\pipe\saltern-{:016x}", crate::socket::digest(&place.as_os_str().to_ascii_lowercase()))
        .into()
}

pub(crate) fn temporary_paths(_folder: Option<&Path>, name: &str) -> impl Iterator<Item = PathBuf> {
    std::iter::once(format!(r"\\.\pipe\{name}").into())
}

/// A pipe vanishes with its last handle.
pub(crate) fn clear(_path: &Path) {}

pub(crate) fn is_shortage(error: &io::Error) -> bool {
    error.kind() == ErrorKind::OutOfMemory
}

/// The calls that block on a pipe, which another thread may have to end.
#[derive(Debug, Default)]
struct Calls {
    ended: AtomicBool,
    under_way: AtomicUsize,
}

impl Calls {
    fn are_ended(&self) -> bool {
        self.ended.load(Ordering::SeqCst)
    }

    /// `None` if the end came first, or cut it short.
    fn make<T>(&self, call: impl FnOnce() -> io::Result<T>) -> Option<io::Result<T>> {
        self.under_way.fetch_add(1, Ordering::SeqCst);
        let outcome = (!self.are_ended()).then(call);
        self.under_way.fetch_sub(1, Ordering::SeqCst);
        outcome.filter(|outcome| outcome.is_ok() || !self.are_ended())
    }

    /// A call that has been counted may not have reached the system yet, so one interruption is not enough.
    /// `interrupt` returns whether another could help.
    fn end(&self, interrupt: impl Fn() -> bool) {
        self.ended.store(true, Ordering::SeqCst);
        while self.under_way.load(Ordering::SeqCst) > 0 && interrupt() {
            std::thread::yield_now();
        }
    }
}

#[derive(Debug)]
pub(crate) struct Listener {
    pipe: PipeListener<Bytes, Bytes>,
    accepts: Calls,
}

impl Listener {
    pub(crate) fn fixed(path: &Path) -> io::Result<Self> {
        let taken = || io::Error::new(ErrorKind::AddrInUse, "another process listens there");
        // Windows refuses a second first instance of a pipe, but Wine does not.
        if knock(path) {
            return Err(taken());
        }
        Self::temporary(path)
            .map_err(|error| if error.kind() == ErrorKind::PermissionDenied { taken() } else { error })
    }

    pub(crate) fn temporary(path: &Path) -> io::Result<Self> {
        let user = own_user()?;
        let access = format!("O:{user}D:P(A;;GA;;;{SYSTEM})(A;;GA;;;{ADMINISTRATORS})(A;;GA;;;{user})");
        let access = U16CString::from_str(access).map_err(io::Error::other)?;
        let mut options = PipeListenerOptions::new().path(path);
        options.security_descriptor = Some(SecurityDescriptor::deserialize(&access)?);
        options.input_buffer_size_hint = BUFFER;
        options.output_buffer_size_hint = BUFFER;
        Ok(Self { pipe: options.create_duplex()?, accepts: Calls::default() })
    }

    /// The security descriptor has turned strangers away already.
    pub(crate) fn accept(&self) -> io::Result<Option<Stream>> {
        self.accepts.make(|| self.pipe.accept().map(Stream::new)).transpose()
    }

    /// A knock that is over before `accept` waits is passed over as a dead client.
    pub(crate) fn wake(&self, path: &Path) {
        self.accepts.end(|| knock(path));
    }
}

/// Whether anything listens. Unlike `connect`, this does not wait while the pipe is busy.
fn knock(path: &Path) -> bool {
    match File::options().read(true).write(true).open(path) {
        Ok(_) => true,
        Err(error) => error.raw_os_error() == Some(ERROR_PIPE_BUSY as i32),
    }
}

#[derive(Debug)]
pub(crate) struct Stream {
    pipe: DuplexPipeStream<Bytes>,
    transfers: Calls,
}

impl Stream {
    fn new(pipe: DuplexPipeStream<Bytes>) -> Self {
        Self { pipe, transfers: Calls::default() }
    }
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.transfers.make(|| (&self.pipe).read(buffer)).unwrap_or(Ok(0))
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.transfers.make(|| (&self.pipe).write(bytes)).unwrap_or_else(|| Err(ErrorKind::BrokenPipe.into()))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Any user may create a pipe under a name that is free, so the server is checked before it is told anything.
/// The pipe's owner is the proof: the server's pid may have passed to another process since.
pub(crate) fn connect(path: &Path) -> io::Result<Stream> {
    let pipe = DuplexPipeStream::<Bytes>::connect_by_path(path)?;
    if ![SYSTEM, ADMINISTRATORS, &own_user()?].contains(&&*owner_of(pipe.as_handle())?) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the other end belongs to another user"));
    }
    Ok(Stream::new(pipe))
}

pub(crate) fn shutdown(stream: &Stream) {
    let handle = stream.pipe.as_handle().as_raw_handle();
    stream.transfers.end(|| {
        // SAFETY: the handle stays open while `stream` is borrowed, and null stands for every request.
        unsafe { CancelIoEx(handle, null_mut()) };
        true
    });
    if stream.pipe.is_server() {
        // SAFETY: the handle stays open while `stream` is borrowed.
        unsafe { DisconnectNamedPipe(handle) };
    }
    stream.pipe.assume_flushed();
}

/// How many bytes wait to be read, unless the connection has ended.
fn unread(stream: &Stream) -> Option<u32> {
    let (handle, mut count) = (stream.pipe.as_handle().as_raw_handle(), 0);
    // SAFETY: the handle stays open while `stream` is borrowed, and only the count is asked for.
    let status = unsafe { PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut count, null_mut()) };
    (status != 0 && !stream.transfers.are_ended()).then_some(count)
}

pub(crate) fn is_closed(stream: &Stream) -> bool {
    unread(stream).is_none()
}

/// A pipe can't be waited on without reading from it, so this looks, ever less often.
pub(crate) fn wait_for_input(stream: &Stream, patience: Duration) -> bool {
    let began = Instant::now();
    while unread(stream) == Some(0) {
        if began.elapsed() >= patience {
            return false;
        }
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    true
}

fn check(status: i32) -> io::Result<()> {
    if status == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// The SID of the account that this process runs as.
fn own_user() -> io::Result<String> {
    // SAFETY: the token is checked before it is owned. `user` is aligned for `TOKEN_USER`, and larger than it
    // with the longest SID, which it holds until the end.
    unsafe {
        let mut token = null_mut();
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let (mut user, mut used) = ([0_u64; 32], 0);
        let (into, size) = (user.as_mut_ptr().cast(), size_of_val(&user) as u32);
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, into, size, &mut used))?;
        sid_text((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

fn owner_of(pipe: BorrowedHandle) -> io::Result<String> {
    let (mut owner, mut descriptor) = (null_mut(), null_mut());
    let (handle, wanted) = (pipe.as_raw_handle(), OWNER_SECURITY_INFORMATION);
    // SAFETY: the handle is open. `owner` points into `descriptor`, and is read before that is freed.
    unsafe {
        let (group, access, audit) = (null_mut(), null_mut(), null_mut());
        match GetSecurityInfo(
            handle,
            SE_KERNEL_OBJECT,
            wanted,
            &mut owner,
            group,
            access,
            audit,
            &mut descriptor,
        ) {
            0 => {}
            code => return Err(io::Error::from_raw_os_error(code as i32)),
        }
        let text = if owner.is_null() { Ok(String::new()) } else { sid_text(owner) };
        LocalFree(descriptor);
        text
    }
}

/// # Safety
///
/// `sid` must point to a SID.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut wide = null_mut();
    // SAFETY: the text is read only if it was made, and before it is freed.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut wide))?;
        let text = U16CStr::from_ptr_str(wide).to_string_lossy();
        LocalFree(wide.cast());
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_refuses_a_pipe_of_another_owner() {
        const GUESTS: &str = "S-1-5-32-546";
        let path = PathBuf::from(format!(r"\\.\pipe\saltern-test-{}", std::process::id()));
        let access = U16CString::from_str(format!("O:{GUESTS}D:(A;;GA;;;{})", own_user().unwrap())).unwrap();
        let mut options = PipeListenerOptions::new().path(&*path);
        options.security_descriptor = Some(SecurityDescriptor::deserialize(&access).unwrap());
        match options.create_duplex::<Bytes>() {
            Ok(_listener) => assert_eq!(connect(&path).unwrap_err().kind(), ErrorKind::PermissionDenied),
            // Windows itself lets no ordinary process give a pipe away, which is what the check rests on.
            Err(error) => assert_eq!(error.raw_os_error(), Some(1307), "not ERROR_INVALID_OWNER"),
        }
    }
}
