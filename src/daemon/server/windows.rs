//! A thread for each connection, since many pipes can't be waited on together.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use saltern_ipc::{Listener, Stream};

use super::{Frame, LAST_REPLIES, PATIENCE, Server};
use crate::daemon::protocol::{HEARTBEAT, MAX_REQUEST, Reply};
use crate::supervise::JOB_STACK;

/// Past so many clients, only requests that are soon over are served.
const CROWD: usize = 2000;

const PAUSE: Duration = Duration::from_millis(20);

pub struct Connections {
    listener: Arc<Listener>,
    accepting: JoinHandle<Vec<Weak<Peer>>>,
}

impl Connections {
    pub(super) fn start(listener: Listener, server: Server) -> io::Result<Self> {
        let listener = Arc::new(listener);
        let (shared, server) = (listener.clone(), Arc::new(server));
        let thread = thread::Builder::new().name("clients".into());
        Ok(Self { listener, accepting: thread.spawn(move || accept(&shared, &server))? })
    }

    /// Stops listening, and gives clients a moment to read their last replies.
    pub fn close(self) {
        self.listener.close();
        let (peers, began) = (self.accepting.join().unwrap_or_default(), Instant::now());
        let is_behind = |peer: Arc<Peer>| peer.backlog.load(Ordering::Relaxed) > 0;
        while peers.iter().filter_map(Weak::upgrade).any(is_behind) && began.elapsed() < LAST_REPLIES {
            thread::sleep(PAUSE);
        }
    }
}

/// Returns those who are still connected when the listener is closed.
fn accept(listener: &Listener, server: &Arc<Server>) -> Vec<Weak<Peer>> {
    let mut peers: Vec<Weak<Peer>> = Vec::new();
    loop {
        let peer = match listener.accept() {
            Ok(stream) => Arc::new(Peer { stream, backlog: 0.into(), has_heartbeat: false.into() }),
            Err(error) if error.kind() == ErrorKind::NotConnected => return peers,
            Err(error) => {
                tracing::warn!("cannot accept a client: {error}");
                thread::sleep(PAUSE);
                continue;
            }
        };
        peers.retain(|peer| peer.strong_count() > 0);
        peers.push(Arc::downgrade(&peer));
        let (server, served, is_crowded) = (server.clone(), peer.clone(), peers.len() > CROWD);
        let thread = thread::Builder::new().stack_size(JOB_STACK);
        if let Err(error) = thread.spawn(move || served.serve(&server, is_crowded)) {
            let reason = format!("the daemon cannot start a thread for this client: {error}");
            let _ = (&peer.stream).write_all(&Frame::new(&Reply::Refused { reason }).0);
        }
    }
}

/// A connection as its thread holds it.
struct Peer {
    stream: Stream,
    backlog: AtomicUsize,
    has_heartbeat: AtomicBool,
}

impl Peer {
    fn serve(self: Arc<Self>, server: &Server, is_crowded: bool) -> Option<()> {
        let request = saltern_ipc::read_frame(Until(&self.stream, Instant::now() + PATIENCE), MAX_REQUEST);
        let ((frames, outbox), mut stream) = (mpsc::channel(), &self.stream);
        server.serve(&request.ok()??, Connection { peer: Arc::downgrade(&self), frames }, is_crowded);
        loop {
            match outbox.recv_timeout(HEARTBEAT) {
                Ok(Frame(bytes)) => {
                    stream.write_all(&bytes).ok()?;
                    self.backlog.fetch_sub(bytes.len(), Ordering::Relaxed);
                }
                Err(RecvTimeoutError::Timeout) if self.has_heartbeat.load(Ordering::Relaxed) => {
                    stream.write_all(&Frame::new(&Reply::Alive).0).ok()?;
                }
                Err(RecvTimeoutError::Timeout) if !stream.is_closed() => {}
                Err(_) => return None,
            }
        }
    }
}

/// Reads until a deadline.
struct Until<'a>(&'a Stream, Instant);

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let has_input = self.0.wait_for_input(self.1.saturating_duration_since(Instant::now()));
        if has_input { self.0.read(buffer) } else { Err(ErrorKind::TimedOut.into()) }
    }
}

/// The sending side. Dropping it says that nothing more will be sent.
pub struct Connection {
    peer: Weak<Peer>,
    frames: Sender<Frame>,
}

impl Connection {
    pub fn send(&self, frame: &Frame) -> bool {
        self.peer.upgrade().is_some_and(|peer| {
            peer.backlog.fetch_add(frame.0.len(), Ordering::Relaxed);
            !peer.stream.is_closed() && self.frames.send(frame.clone()).is_ok()
        })
    }

    pub fn start_heartbeat(&self) {
        if let Some(peer) = self.peer.upgrade() {
            peer.has_heartbeat.store(true, Ordering::Relaxed);
        }
    }

    pub fn backlog(&self) -> usize {
        self.peer.upgrade().map_or(0, |peer| peer.backlog.load(Ordering::Relaxed))
    }

    pub fn is_gone(&self) -> bool {
        self.peer.upgrade().is_none_or(|peer| peer.stream.is_closed())
    }
}
