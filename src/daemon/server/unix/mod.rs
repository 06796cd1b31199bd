//! All connections on one thread, so that a waiting client costs a descriptor and no more.

mod peer;

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit};
pub use peer::Connection;
use peer::{Peer, is_transient, never_wait};
use saltern_ipc::Listener;

use super::{Frame, LAST_REPLIES, PATIENCE, Server};
use crate::daemon::protocol::{HEARTBEAT, Reply};
use crate::supervise::JOB_STACK;

/// How often the time is looked at while anyone is connected.
const TICK_MILLIS: u16 = 500;

/// What `PATIENCE` shrinks to while others wait to be accepted.
const PATIENCE_WHEN_FULL: Duration = Duration::from_secs(1);

pub struct Connections {
    thread: JoinHandle<()>,
    waker: Arc<Waker>,
}

/// Ends the thread's wait.
pub struct Waker {
    bell: UnixStream,
    /// When the thread is to end, even with replies unsent.
    deadline: OnceLock<Instant>,
}

impl Waker {
    fn wake(&self) {
        let _ = (&self.bell).write(&[0]);
    }
}

impl Connections {
    pub(super) fn start(listener: Listener, server: Server) -> io::Result<Self> {
        let (bell, ear) = UnixStream::pair()?;
        [bell.as_fd(), ear.as_fd(), listener.as_fd()].into_iter().try_for_each(never_wait)?;
        let waker = Arc::new(Waker { bell, deadline: OnceLock::new() });
        // The other half is for the workers and the journals of the jobs that run.
        let most = usize::try_from(getrlimit(Resource::RLIMIT_NOFILE)?.0 / 2).unwrap_or(usize::MAX);
        let poller = Poller { server, listener, ear, waker: waker.clone(), most, peers: Vec::new() };
        let thread = thread::Builder::new().name("clients".into()).stack_size(JOB_STACK);
        Ok(Self { thread: thread.spawn(|| poller.run())?, waker })
    }

    /// Stops listening, and gives clients a moment to read their last replies.
    pub fn close(self) {
        self.waker.deadline.get_or_init(|| Instant::now() + LAST_REPLIES);
        self.waker.wake();
        let _ = self.thread.join();
    }
}

struct Poller {
    server: Server,
    listener: Listener,
    ear: UnixStream,
    waker: Arc<Waker>,
    /// Further clients wait to be accepted.
    most: usize,
    peers: Vec<Peer>,
}

impl Poller {
    fn run(mut self) {
        let (mut buffer, mut last_heartbeat, mut can_accept) = (vec![0; 64 << 10], Instant::now(), true);
        while !self.is_done() {
            let ready = self.wait(can_accept);
            let _ = (&self.ear).read(&mut buffer);
            for place in ready {
                if let Some(request) = self.peers[place].transfer(&mut buffer) {
                    self.serve(place, &request);
                }
            }
            let patience = if self.is_full() { PATIENCE_WHEN_FULL } else { PATIENCE };
            self.peers.retain(|peer| !peer.is_over(patience));
            can_accept =
                self.accept().inspect_err(|error| tracing::warn!("cannot accept a client: {error}")).is_ok();
            if last_heartbeat.elapsed() >= HEARTBEAT {
                last_heartbeat = Instant::now();
                let alive = Frame::new(&Reply::Alive);
                self.peers.iter().for_each(|peer| peer.beat(&alive));
            }
        }
    }

    fn is_done(&self) -> bool {
        let is_all_sent = || !self.peers.iter().any(Peer::is_behind);
        self.waker.deadline.get().is_some_and(|deadline| *deadline <= Instant::now() || is_all_sent())
    }

    fn is_full(&self) -> bool {
        self.peers.len() >= self.most
    }

    /// Returns the places of the peers that are ready. Out of descriptors, the listener would be so for ever.
    fn wait(&self, can_accept: bool) -> Vec<usize> {
        let mut watched: Vec<_> = self.peers.iter().map(Peer::interest).collect();
        watched.push(PollFd::new(self.ear.as_fd(), PollFlags::POLLIN));
        if can_accept && !self.is_full() {
            watched.push(PollFd::new(self.listener.as_fd(), PollFlags::POLLIN));
        }
        let is_idle = can_accept && self.peers.is_empty();
        let _ = poll(&mut watched, if is_idle { PollTimeout::NONE } else { TICK_MILLIS.into() });
        (0..self.peers.len()).filter(|&place| watched[place].any().unwrap_or(true)).collect()
    }

    /// A quarter of the room is kept for requests such as `status` and `cancel`.
    fn serve(&self, place: usize, request: &[u8]) {
        let is_crowded = self.peers.iter().filter(|peer| peer.has_asked()).count() > self.most / 4 * 3;
        let connection = self.peers[place].connection(&self.waker);
        self.server.serve(request, connection, is_crowded);
    }

    fn accept(&mut self) -> io::Result<()> {
        while !self.is_full() {
            match self.listener.accept() {
                Ok(stream) => self.peers.push(Peer::new(stream)?),
                Err(error) if is_transient(&error) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
