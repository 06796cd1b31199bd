//! Writes to a worker without ever blocking the writer, whatever state the worker is in.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::thread;

use saltern_ipc::Stream;

use crate::{lock, os};

pub struct Outbox {
    pub stream: Arc<Stream>,
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    /// A frame stays here until all of it is written, and so for good if that fails.
    frames: VecDeque<Arc<Vec<u8>>>,
    /// Whether a thread has taken over what the socket would not take at once.
    draining: bool,
    broken: bool,
}

impl Outbox {
    pub fn new(stream: Stream) -> Arc<Self> {
        Arc::new(Self { stream: Arc::new(stream), backlog: Mutex::default() })
    }

    /// Gives the frame its place in the order, for the next `flush`.
    pub fn push(&self, frame: &Arc<Vec<u8>>) {
        lock(&self.backlog).frames.push_back(frame.clone());
    }

    pub fn flush(self: &Arc<Self>) {
        let mut backlog = lock(&self.backlog);
        while let Some(frame) = backlog.frames.front().filter(|_| !backlog.draining && !backlog.broken) {
            match os::write_at_once(&self.stream, frame) {
                Ok(written) if written == frame.len() => drop(backlog.frames.pop_front()),
                Ok(written) => {
                    backlog.draining = true;
                    drop(backlog);
                    let outbox = self.clone();
                    if thread::Builder::new()
                        .name("writer".into())
                        .spawn(move || outbox.drain(written))
                        .is_err()
                    {
                        self.drain(written);
                    }
                    return;
                }
                Err(_) => backlog.broken = true,
            }
        }
    }

    /// Ends the connection, and returns whether some frame surely did not reach the worker whole.
    pub fn close(&self) -> bool {
        self.stream.shutdown();
        let backlog = lock(&self.backlog);
        // The frame that a thread holds may have gone out just now.
        backlog.broken || backlog.frames.len() > usize::from(backlog.draining)
    }

    /// `written` is how much of the first frame has gone out already.
    fn drain(&self, mut written: usize) {
        let mut backlog = lock(&self.backlog);
        while let Some(frame) = backlog.frames.front().filter(|_| !backlog.broken).cloned() {
            drop(backlog);
            let outcome = (&*self.stream).write_all(&frame[std::mem::take(&mut written)..]);
            backlog = lock(&self.backlog);
            match outcome {
                Ok(()) => drop(backlog.frames.pop_front()),
                Err(_) => backlog.broken = true,
            }
        }
        backlog.draining = false;
    }
}
