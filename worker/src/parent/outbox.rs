//! Writes to a worker without ever blocking the writer, whatever state the worker is in.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use saltern_ipc::Stream;

use crate::lock;

/// Every system buffers this much, and a worker is sent only what it waits for. Larger frames get a thread.
const NEVER_BLOCKS: usize = 4096;

pub struct Outbox {
    pub stream: Stream,
    /// There while a thread is writing.
    backlog: Mutex<Option<VecDeque<Arc<Vec<u8>>>>>,
    broken: AtomicBool,
}

impl Outbox {
    pub fn new(stream: Stream) -> Arc<Self> {
        Arc::new(Self { stream, backlog: Mutex::new(None), broken: AtomicBool::new(false) })
    }

    pub fn send(self: &Arc<Self>, frame: &Arc<Vec<u8>>) {
        let mut backlog = lock(&self.backlog);
        match &mut *backlog {
            Some(frames) => frames.push_back(frame.clone()),
            None if frame.len() <= NEVER_BLOCKS => self.write(frame),
            None => {
                let outbox = self.clone();
                match thread::Builder::new().spawn(move || outbox.drain()) {
                    Ok(_) => *backlog = Some([frame.clone()].into()),
                    Err(_) => self.write(frame),
                }
            }
        }
    }

    /// Whether some frame did not reach the worker whole.
    pub fn is_broken(&self) -> bool {
        self.broken.load(Ordering::SeqCst)
    }

    fn drain(&self) {
        loop {
            let mut backlog = lock(&self.backlog);
            let Some(frame) = backlog.as_mut().and_then(VecDeque::pop_front) else { break *backlog = None };
            drop(backlog);
            self.write(&frame);
        }
    }

    fn write(&self, frame: &[u8]) {
        if (&self.stream).write_all(frame).is_err() {
            self.broken.store(true, Ordering::SeqCst);
        }
    }
}
