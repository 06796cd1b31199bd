//! Local sockets that only this user and the system's administrator can reach.

use std::ffi::OsStr;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{Token, os};

/// Where a listener is: the path of a socket, or of a named pipe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(PathBuf);

impl Address {
    /// The address that every process of this user derives from `folder` and a short `name`.
    ///
    /// On Unix it is `folder/name/socket`, or a folder in `/tmp` if that is too long for a socket.
    /// On Windows it is a pipe named after both.
    pub fn new(folder: &Path, name: &str) -> Self {
        let place = folder.join(name);
        let place: PathBuf = std::path::absolute(&place).unwrap_or(place).components().collect();
        Self(os::fixed_path(&place))
    }

    /// The address whose [`path`](Self::path) this is.
    pub fn from_path(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The path, for passing to another process.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Removes what a [temporary](Listener::temporary) listener left here when its process was killed.
    pub fn clear(&self) {
        os::clear(&self.0);
    }

    /// Names the address in an error. Callers tell shortages by their code, so those keep it.
    fn blame(&self, action: &str, error: io::Error) -> io::Error {
        if os::is_shortage(&error) {
            return error;
        }
        io::Error::new(error.kind(), format!("cannot {action} {self}: {error}"))
    }
}

/// FNV-1a, since the standard hasher may differ between the builds at the two ends.
pub(crate) fn digest(path: &OsStr) -> u64 {
    let mix = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    path.as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

/// Accepts connections from this user and from root or SYSTEM. Dropping it removes the socket.
#[derive(Debug)]
pub struct Listener {
    pub(crate) inner: os::Listener,
    address: Address,
    closed: AtomicBool,
}

impl Listener {
    /// Listens at a fixed address. A dead listener's socket is replaced; a live one is
    /// [`ErrorKind::AddrInUse`].
    pub fn bind(address: &Address) -> io::Result<Self> {
        Self::open(address.clone(), os::Listener::fixed)
    }

    /// Listens at a new random address, in `folder` if it can hold one and else in a temporary folder.
    pub fn temporary(folder: Option<&Path>) -> io::Result<Self> {
        let name = format!("saltern-{:016x}", u128::from_le_bytes(Token::random()?.0) as u64);
        let mut first_error = None;
        for path in os::temporary_paths(folder, &name) {
            match Self::open(Address(path), os::Listener::temporary) {
                Ok(listener) => return Ok(listener),
                Err(error) => first_error.get_or_insert(error),
            };
        }
        Err(first_error.unwrap_or_else(|| io::Error::other("no folder has a path short enough for a socket")))
    }

    fn open(address: Address, listen: fn(&Path) -> io::Result<os::Listener>) -> io::Result<Self> {
        let inner = listen(address.path()).map_err(|error| address.blame("listen at", error))?;
        Ok(Self { inner, address, closed: AtomicBool::new(false) })
    }

    /// Where to connect.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Waits for a trusted peer, dropping any other. After [`close`](Self::close) it fails with
    /// [`ErrorKind::NotConnected`].
    pub fn accept(&self) -> io::Result<Stream> {
        while !self.closed.load(Ordering::SeqCst) {
            match self.inner.accept() {
                _ if self.closed.load(Ordering::SeqCst) => {}
                Ok(Some(stream)) => return Ok(Stream(stream)),
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => {}
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::new(ErrorKind::NotConnected, "the listener is closed"))
    }

    /// Stops accepting, and wakes the thread that waits in [`accept`](Self::accept).
    pub fn close(&self) {
        if !self.closed.swap(true, Ordering::SeqCst) {
            self.inner.wake(self.address.path());
        }
    }
}

/// A connection. `&Stream` reads and writes, so one thread may do each at the same time.
#[derive(Debug)]
pub struct Stream(pub(crate) os::Stream);

impl Stream {
    /// Connects to a listener that belongs to this user or to root or SYSTEM; another's is
    /// [`ErrorKind::PermissionDenied`]. If nothing listens, the error is [`ErrorKind::NotFound`] or
    /// [`ErrorKind::ConnectionRefused`].
    pub fn connect(address: &Address) -> io::Result<Self> {
        os::connect(address.path()).map(Self).map_err(|error| address.blame("connect to", error))
    }

    /// Ends the connection, which frees any thread that is blocked on it. This is how to put a
    /// deadline on a peer, since Windows pipes have no timeouts. What the peer has not read may be lost.
    /// On Windows, a server learns of its client's shutdown only when that stream is dropped.
    pub fn shutdown(&self) {
        os::shutdown(&self.0);
    }

    /// Whether the peer has closed the connection, so that nothing more can reach it. One that has only shut
    /// down its sending side has not.
    pub fn is_closed(&self) -> bool {
        os::is_closed(&self.0)
    }

    /// Waits until a read would not block, and returns whether that is so. A signal may end the wait early.
    pub fn wait_for_input(&self, patience: Duration) -> bool {
        os::wait_for_input(&self.0, patience)
    }
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self).read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
