//! Unix sockets. Each lives alone in a 0700 folder, because macOS ignores a socket's own mode.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use interprocess::local_socket::traits::StreamCommon;
pub(crate) use interprocess::os::unix::uds_local_socket::Stream;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket;
use nix::unistd::geteuid;

/// The size of `sun_path` on macOS, less its terminator.
const MAX_PATH: usize = 103;

const SOCKET: &str = "socket";

fn fits(path: &Path) -> bool {
    path.as_os_str().len() <= MAX_PATH
}

pub(crate) fn fixed_path(place: &Path) -> PathBuf {
    let (path, digest) = (place.join(SOCKET), crate::socket::digest(place.as_os_str()));
    if fits(&path) { path } else { format!("/tmp/saltern-{}-{digest:016x}/{SOCKET}", geteuid()).into() }
}

/// Places to try in turn, so that a full or read-only disk is no obstacle.
pub(crate) fn temporary_paths(folder: Option<&Path>, name: &str) -> impl Iterator<Item = PathBuf> {
    // A folder in memory is half a millisecond quicker to make and remove than one on disk.
    let chosen = std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty()).unwrap_or("/dev/shm".into());
    let shared: [PathBuf; 3] = [chosen.into(), "/tmp".into(), "/dev/shm".into()];
    (folder.map(Path::to_owned).into_iter().chain(shared.into_iter().filter(|folder| folder.is_dir())))
        .filter_map(move |folder| std::path::absolute(folder.join(name).join(SOCKET)).ok())
        .filter(|path| fits(path))
}

pub(crate) fn clear(path: &Path) {
    let _ = fs::remove_file(path);
    let _ = fs::remove_dir(folder_of(path));
}

pub(crate) fn is_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error().map(Errno::from_raw), Some(Errno::EMFILE | Errno::ENFILE | Errno::ENOMEM))
}

#[derive(Debug)]
pub(crate) struct Listener {
    socket: UnixListener,
    path: PathBuf,
    /// Proves that a fixed address is in use. It is released only after the socket is removed.
    lock: Option<File>,
}

impl Listener {
    pub(crate) fn fixed(path: &Path) -> io::Result<Self> {
        let folder = folder_of(path);
        match make_private(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => check_private(folder)?,
            made => made?,
        }
        let lock = File::options().append(true).create(true).mode(0o600).open(folder.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::new(ErrorKind::AddrInUse, "another process listens there"),
            TryLockError::Error(error) => error,
        })?;
        let _ = fs::remove_file(path);
        Ok(Self { socket: UnixListener::bind(path)?, path: path.into(), lock: Some(lock) })
    }

    pub(crate) fn temporary(path: &Path) -> io::Result<Self> {
        make_private(folder_of(path))?;
        let socket = UnixListener::bind(path).inspect_err(|_| clear(path))?;
        Ok(Self { socket, path: path.into(), lock: None })
    }

    /// `None` is a peer that was turned away.
    pub(crate) fn accept(&self) -> io::Result<Option<Stream>> {
        Ok(trusted(self.socket.accept()?.0).ok())
    }

    /// Linux wakes `accept` on a shutdown, which needs no descriptor. macOS needs a connection.
    pub(crate) fn wake(&self, path: &Path) {
        if socket::shutdown(self.socket.as_raw_fd(), socket::Shutdown::Both).is_err() {
            knock(path);
        }
    }
}

fn knock(path: &Path) {
    let _ = UnixStream::connect(path);
}

impl Drop for Listener {
    fn drop(&mut self) {
        match &self.lock {
            Some(lock) => {
                let _ = fs::remove_file(&self.path);
                // Closing is not enough while a child that has yet to exec shares the descriptor.
                let _ = lock.unlock();
            }
            None => clear(&self.path),
        }
    }
}

pub(crate) fn connect(path: &Path) -> io::Result<Stream> {
    trusted(UnixStream::connect(path)?)
}

pub(crate) fn shutdown(stream: &Stream) {
    let _ = stream.inner().shutdown(Shutdown::Both);
}

pub(crate) fn is_closed(stream: &Stream) -> bool {
    // Sending nothing never waits, and fails only if sending something would.
    io::Write::write(&mut stream.inner(), &[]).is_err_and(|error| error.kind() != ErrorKind::WouldBlock)
}

pub(crate) fn wait_for_input(stream: &Stream, patience: Duration) -> bool {
    let mut watched = [PollFd::new(stream.inner().as_fd(), PollFlags::POLLIN)];
    poll(&mut watched, PollTimeout::try_from(patience).unwrap_or(PollTimeout::MAX))
        .is_ok_and(|ready| ready > 0)
}

impl AsFd for crate::Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inner.socket.as_fd()
    }
}

impl AsFd for crate::Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.inner().as_fd()
    }
}

fn trusted(stream: UnixStream) -> io::Result<Stream> {
    let stream = Stream::from(stream);
    match stream.peer_creds()?.euid() {
        Some(uid) if uid == 0 || uid == geteuid().as_raw() => Ok(stream),
        _ => Err(io::Error::new(ErrorKind::PermissionDenied, "the other end belongs to another user")),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn make_private(folder: &Path) -> io::Result<()> {
    let make = || DirBuilder::new().mode(0o700).create(folder);
    match make() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            DirBuilder::new().mode(0o700).recursive(true).create(folder_of(folder))?;
            make()
        }
        made => made,
    }
}

fn check_private(folder: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(folder)?;
    let fault = if !metadata.is_dir() {
        "is not a folder"
    } else if metadata.uid() != geteuid().as_raw() {
        "belongs to another user"
    } else if metadata.mode() & 0o077 != 0 {
        "is open to other users; its mode must be 0700"
    } else {
        return Ok(());
    };
    Err(io::Error::new(ErrorKind::PermissionDenied, format!("{} {fault}", folder.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_knock_wakes_a_listener_as_on_macos() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("own").join(SOCKET);
        let listener = Listener::temporary(&path).unwrap();
        let waiting = std::thread::spawn(move || listener.accept().is_ok());
        knock(&path);
        assert!(waiting.join().unwrap());
    }
}
