//! Writes to a worker without ever blocking the writer, whatever state the worker is in.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use saltern_ipc::Stream;

use crate::{lock, os};

/// A frame, and how much of it has been written.
type Pending = (Arc<Vec<u8>>, usize);

pub struct Outbox {
    pub stream: Stream,
    /// There while a thread is writing what the socket would not take at once.
    backlog: Mutex<Option<VecDeque<Pending>>>,
    broken: AtomicBool,
}

impl Outbox {
    pub fn new(stream: Stream) -> Arc<Self> {
        Arc::new(Self { stream, backlog: Mutex::new(None), broken: AtomicBool::new(false) })
    }

    pub fn send(self: &Arc<Self>, frame: &Arc<Vec<u8>>) {
        let mut backlog = lock(&self.backlog);
        if let Some(frames) = &mut *backlog {
            return frames.push_back((frame.clone(), 0));
        }
        let Ok(written) = os::write_at_once(&self.stream, frame) else {
            return self.broken.store(true, Ordering::SeqCst);
        };
        if written < frame.len() {
            let outbox = self.clone();
            match thread::Builder::new().name("writer".into()).spawn(move || outbox.drain()) {
                Ok(_) => *backlog = Some([(frame.clone(), written)].into()),
                Err(_) => self.write(&frame[written..]),
            }
        }
    }

    /// Ends the connection, and returns whether some frame failed to reach the worker whole.
    pub fn close(&self) -> bool {
        self.stream.shutdown();
        self.broken.load(Ordering::SeqCst)
    }

    fn drain(&self) {
        loop {
            let mut backlog = lock(&self.backlog);
            let Some((frame, written)) = backlog.as_mut().and_then(VecDeque::pop_front) else {
                break *backlog = None;
            };
            drop(backlog);
            self.write(&frame[written..]);
        }
    }

    fn write(&self, bytes: &[u8]) {
        if (&self.stream).write_all(bytes).is_err() {
            self.broken.store(true, Ordering::SeqCst);
        }
    }
}
