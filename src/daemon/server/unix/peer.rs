//! One connection, which is read and written without ever waiting for its client.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags};
use saltern_ipc::Stream;

use super::Waker;
use crate::daemon::protocol::{LENGTH, MAX_REQUEST};
use crate::daemon::server::Frame;
use crate::os::lock;

pub fn never_wait(socket: impl AsFd) -> io::Result<()> {
    Ok(fcntl(socket, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)?)
}

pub fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// The sending side. Dropping it says that nothing more will be sent.
pub struct Connection {
    outbox: Arc<Mutex<Outbox>>,
    waker: Arc<Waker>,
}

#[derive(Default)]
struct Outbox {
    /// Given up as soon as the client has gone, whoever still holds its `Connection`.
    stream: Option<Arc<Stream>>,
    frames: VecDeque<Frame>,
    /// How much of the first frame has been sent.
    sent: usize,
    backlog: usize,
    has_heartbeat: bool,
    is_finished: bool,
}

impl Connection {
    pub fn send(&self, frame: &Frame) -> bool {
        let mut outbox = lock(&self.outbox);
        let was_empty = outbox.frames.is_empty();
        outbox.push(frame);
        if was_empty && !outbox.frames.is_empty() {
            self.waker.wake();
        }
        outbox.stream.is_some()
    }

    pub fn start_heartbeat(&self) {
        lock(&self.outbox).has_heartbeat = true;
    }

    pub fn backlog(&self) -> usize {
        lock(&self.outbox).backlog
    }

    pub fn is_gone(&self) -> bool {
        lock(&self.outbox).stream.as_ref().is_none_or(|stream| stream.is_closed())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.outbox).is_finished = true;
        self.waker.wake();
    }
}

impl Outbox {
    fn push(&mut self, frame: &Frame) {
        if self.stream.is_some() {
            self.backlog += frame.0.len();
            self.frames.push_back(frame.clone());
        }
        if self.frames.len() == 1 {
            self.flush();
        }
    }

    /// Sends as much as the socket takes.
    fn flush(&mut self) {
        while let Some((mut stream, Frame(bytes))) = self.stream.as_deref().zip(self.frames.front()) {
            match stream.write(&bytes[self.sent..]) {
                Ok(count) => (self.sent, self.backlog) = (self.sent + count, self.backlog - count),
                Err(error) if is_transient(&error) => return,
                Err(_) => return *self = Self::default(),
            }
            if self.sent == bytes.len() {
                self.frames.pop_front();
                self.sent = 0;
            }
        }
    }
}

/// A connection as the polling thread holds it.
pub struct Peer {
    stream: Arc<Stream>,
    outbox: Arc<Mutex<Outbox>>,
    /// When it connected and what it has sent, until its request is whole.
    request: Option<(Instant, Vec<u8>)>,
    /// A script may shut down its sending side, and still read the replies.
    may_send: bool,
}

impl Peer {
    pub fn new(stream: Stream) -> io::Result<Self> {
        never_wait(&stream)?;
        let stream = Arc::new(stream);
        let outbox = Arc::new(Mutex::new(Outbox { stream: Some(stream.clone()), ..Outbox::default() }));
        Ok(Self { stream, outbox, request: Some((Instant::now(), Vec::new())), may_send: true })
    }

    pub fn interest(&self) -> PollFd<'_> {
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::POLLIN, self.may_send);
        flags.set(PollFlags::POLLOUT, self.is_behind());
        PollFd::new(self.stream.as_fd(), flags)
    }

    /// Reads and writes what it can, and returns the request if that has made it whole.
    pub fn transfer(&mut self, buffer: &mut [u8]) -> Option<Vec<u8>> {
        lock(&self.outbox).flush();
        match (&*self.stream).read(buffer) {
            Err(error) if is_transient(&error) => return None,
            Ok(count @ 1..) => self.request.as_mut()?.1.extend(&buffer[..count]),
            Ok(0) | Err(_) => {
                self.may_send = false;
                if self.request.is_some() || self.stream.is_closed() {
                    self.hang_up();
                }
                return None;
            }
        }
        let (length, body) = self.request.as_ref()?.1.split_first_chunk::<LENGTH>()?;
        let length = u32::from_le_bytes(*length) as usize;
        if length > MAX_REQUEST {
            self.hang_up();
            return None;
        }
        let request = body.get(..length)?.to_vec();
        self.request = None;
        Some(request)
    }

    pub fn connection(&self, waker: &Arc<Waker>) -> Connection {
        Connection { outbox: self.outbox.clone(), waker: waker.clone() }
    }

    pub fn has_asked(&self) -> bool {
        self.request.is_none()
    }

    pub fn is_behind(&self) -> bool {
        !lock(&self.outbox).frames.is_empty()
    }

    pub fn beat(&self, alive: &Frame) {
        let mut outbox = lock(&self.outbox);
        if outbox.has_heartbeat && outbox.frames.is_empty() {
            outbox.push(alive);
        }
    }

    fn hang_up(&self) {
        *lock(&self.outbox) = Outbox::default();
    }

    pub fn is_over(&self, patience: Duration) -> bool {
        let outbox = lock(&self.outbox);
        outbox.stream.is_none()
            || (outbox.is_finished && outbox.frames.is_empty())
            || self.request.as_ref().is_some_and(|(since, _)| since.elapsed() > patience)
    }
}
