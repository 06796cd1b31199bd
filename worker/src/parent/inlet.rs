//! The reading side of a worker's socket, which its thread can lend to one that waits for that worker's job.
//!
//! A quick job's result then reaches its owner without a change of threads, which would cost more than the job.

use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;

use saltern_ipc::Error;

use crate::lock;
use crate::wire::{Incoming, Up};

/// A borrower that has not looked for this long is busy elsewhere, and must not keep pongs and logs waiting.
const LEASE: Duration = Duration::from_millis(10);

/// A larger result might nest too deeply for the borrower's stack.
const SMALL: usize = 1 << 10;

pub struct Inlet {
    /// Held until a message has been acted on, which keeps messages in order.
    reader: Mutex<BufReader<Incoming>>,
    wanted: AtomicBool,
    thread: Thread,
}

impl Inlet {
    /// For the thread that will `listen`.
    pub fn new(reader: BufReader<Incoming>) -> Arc<Self> {
        Arc::new(Self { reader: reader.into(), wanted: false.into(), thread: thread::current() })
    }

    /// Hears every message that a borrower does not, until the stream ends.
    pub fn listen(&self, hear: impl Fn(Up)) -> Result<(), Error> {
        loop {
            while self.wanted.swap(false, Ordering::Relaxed) {
                thread::park_timeout(LEASE);
            }
            let mut reader = lock(&self.reader);
            let Some(message) = saltern_ipc::receive(&mut *reader)? else { return Ok(()) };
            hear(message);
        }
    }

    /// Hears a small result if it is there, and never waits. Returns `false` if anything else has come, which
    /// is for the inlet's own thread.
    pub fn look(&self, hear: impl FnOnce(Up)) -> bool {
        self.wanted.store(true, Ordering::Relaxed);
        let Ok(mut reader) = self.reader.try_lock() else { return true };
        if !Incoming::has_news(&mut reader) {
            return true;
        }
        let mut rest = reader.buffer();
        let Ok(Some(done @ Up::Done { .. })) = saltern_ipc::receive_capped(&mut rest, SMALL) else {
            return false;
        };
        let used = reader.buffer().len() - rest.len();
        reader.consume(used);
        hear(done);
        true
    }

    pub fn give_back(&self) {
        self.wanted.store(false, Ordering::Relaxed);
        self.thread.unpark();
    }
}
