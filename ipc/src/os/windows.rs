//! Named pipes, open to their owner, to administrators and to SYSTEM.

#![allow(unsafe_code)]

use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use interprocess::os::windows::named_pipe::pipe_mode::Bytes;
use interprocess::os::windows::named_pipe::{DuplexPipeStream, PipeListener, PipeListenerOptions};
use interprocess::os::windows::security_descriptor::SecurityDescriptor;
use widestring::{U16CStr, U16CString};
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::ConvertSidToStringSidW;
use windows_sys::Win32::Security::{GetTokenInformation, TOKEN_QUERY, TOKEN_USER, TokenUser};
use windows_sys::Win32::System::IO::CancelIoEx;
use windows_sys::Win32::System::Pipes::DisconnectNamedPipe;
use windows_sys::Win32::System::Threading::{
    OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION,
};

/// The default of 512 bytes would make a writer wait for its reader on nearly every message.
const BUFFER: u32 = 64 << 10;

const SYSTEM: &str = "S-1-5-18";

pub(crate) fn fixed_path(_place: &Path, digest: u64) -> PathBuf {
    format!(r"\\.\pipe\saltern-{digest:016x}").into()
}

pub(crate) fn temporary_paths(_folder: Option<&Path>, name: &str) -> impl Iterator<Item = PathBuf> {
    std::iter::once(format!(r"\\.\pipe\{name}").into())
}

/// A pipe vanishes with its last handle.
pub(crate) fn clear(_path: &Path) {}

pub(crate) fn is_shortage(error: &io::Error) -> bool {
    error.kind() == ErrorKind::OutOfMemory
}

#[derive(Debug)]
pub(crate) struct Listener(PipeListener<Bytes, Bytes>);

impl Listener {
    pub(crate) fn fixed(path: &Path) -> io::Result<Self> {
        let taken = || io::Error::new(ErrorKind::AddrInUse, "another process listens there");
        if DuplexPipeStream::<Bytes>::connect_by_path(path).is_ok() {
            return Err(taken());
        }
        Self::temporary(path)
            .map_err(|error| if error.kind() == ErrorKind::PermissionDenied { taken() } else { error })
    }

    pub(crate) fn temporary(path: &Path) -> io::Result<Self> {
        let access = format!("D:P(A;;GA;;;SY)(A;;GA;;;BA)(A;;GA;;;{})", user_of(std::process::id())?);
        let access = U16CString::from_str(access).map_err(io::Error::other)?;
        let mut options = PipeListenerOptions::new().path(path);
        options.security_descriptor = Some(SecurityDescriptor::deserialize(&access)?);
        options.input_buffer_size_hint = BUFFER;
        options.output_buffer_size_hint = BUFFER;
        options.create_duplex().map(Self)
    }

    /// The security descriptor has turned strangers away already.
    pub(crate) fn accept(&self) -> io::Result<Option<Stream>> {
        self.0.accept().map(|pipe| Some(Stream { pipe, ended: AtomicBool::new(false) }))
    }

    pub(crate) fn wake(&self, path: &Path) {
        let _ = DuplexPipeStream::<Bytes>::connect_by_path(path);
    }
}

#[derive(Debug)]
pub(crate) struct Stream {
    pipe: DuplexPipeStream<Bytes>,
    ended: AtomicBool,
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended.load(Ordering::SeqCst) {
            return Ok(0);
        }
        (&self.pipe).read(buffer)
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.ended.load(Ordering::SeqCst) {
            return Err(ErrorKind::BrokenPipe.into());
        }
        (&self.pipe).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Any user may create a pipe under a name that is free, so the server is checked before it is told anything.
pub(crate) fn connect(path: &Path) -> io::Result<Stream> {
    let pipe = DuplexPipeStream::<Bytes>::connect_by_path(path)?;
    let server = user_of(pipe.server_process_id()?)?;
    if server != SYSTEM && server != user_of(std::process::id())? {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the other end belongs to another user"));
    }
    Ok(Stream { pipe, ended: AtomicBool::new(false) })
}

pub(crate) fn shutdown(stream: &Stream) {
    stream.ended.store(true, Ordering::SeqCst);
    stream.pipe.assume_flushed();
    let handle = stream.pipe.as_handle().as_raw_handle();
    // SAFETY: the handle stays open while `stream` is borrowed, and neither call keeps it.
    unsafe {
        if stream.pipe.is_server() {
            DisconnectNamedPipe(handle);
        }
        CancelIoEx(handle, null_mut());
    }
}

/// The SID of the account that a process runs as.
fn user_of(pid: u32) -> io::Result<String> {
    let check = |succeeded: bool| if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: each handle is checked before it is owned. `user` is aligned for `TOKEN_USER` and larger than
    // it with the longest SID, and `text` is read before it is freed.
    unsafe {
        let process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
        check(!process.is_null())?;
        let process = OwnedHandle::from_raw_handle(process);
        let mut token = null_mut();
        check(OpenProcessToken(process.as_raw_handle(), TOKEN_QUERY, &mut token) != 0)?;
        let token = OwnedHandle::from_raw_handle(token);
        let (mut user, mut used) = ([0_u64; 32], 0);
        let (into, size) = (user.as_mut_ptr().cast(), size_of_val(&user) as u32);
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, into, size, &mut used) != 0)?;
        let mut text = null_mut();
        check(ConvertSidToStringSidW((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid, &mut text) != 0)?;
        let sid = U16CStr::from_ptr_str(text).to_string_lossy();
        LocalFree(text.cast());
        Ok(sid)
    }
}
