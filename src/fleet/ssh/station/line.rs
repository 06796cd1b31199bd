//! The way back to the controller, over one login. No job ever waits for it.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::post::Post;
use crate::fleet::ssh::talk::{FromHost, Terms, encode};
use crate::fleet::wire::VERSION;
use crate::os::lock;

/// How long an event waits for others to share its packet.
const GATHER: Duration = Duration::from_millis(30);

/// Past so many unwritten bytes, what is only for the eye is dropped.
const MOST_BEHIND: usize = 16 << 20;

/// An encoded message.
pub type Frame = Arc<[u8]>;

pub fn frame(message: &FromHost) -> Frame {
    encode(message).into()
}

pub struct Line {
    /// Each frame with whether it is to go at once.
    outbox: Sender<(Frame, bool)>,
    behind: AtomicUsize,
    clock: Mutex<Clock>,
    is_closed: AtomicBool,
}

#[derive(Clone, Copy)]
struct Clock {
    heard: Instant,
    timeout: Duration,
    pulse: Duration,
}

impl Line {
    pub fn open(output: Box<dyn Write + Send>, mark: String, post: Arc<Post>) -> Arc<Self> {
        let (outbox, frames) = mpsc::channel();
        let (timeout, pulse) = (Duration::from_secs(60), Duration::from_secs(1));
        let clock = Clock { heard: Instant::now(), timeout, pulse }.into();
        let line = Arc::new(Self { outbox, behind: 0.into(), clock, is_closed: false.into() });
        let (own, its_post) = (line.clone(), post.clone());
        let write = move || {
            let _ = own.write(output, &mark, &frames);
            its_post.close_line(&own);
        };
        if std::thread::Builder::new().stack_size(128 << 10).spawn(write).is_err() {
            post.close_line(&line);
        }
        line
    }

    pub fn agree(&self, terms: &Terms) {
        *lock(&self.clock) = Clock { heard: Instant::now(), timeout: terms.timeout, pulse: terms.pulse() };
        // The writer is to wake up to the new pulse.
        self.send(frame(&FromHost::Pulse), false);
    }

    /// It fails once the line is closed.
    pub fn note_life(&self) -> io::Result<()> {
        lock(&self.clock).heard = Instant::now();
        if self.is_closed() { Err(io::ErrorKind::NotConnected.into()) } else { Ok(()) }
    }

    pub fn is_silent(&self) -> bool {
        let clock = *lock(&self.clock);
        clock.heard.elapsed() > clock.timeout
    }

    pub fn send(&self, frame: Frame, is_urgent: bool) {
        self.behind.fetch_add(frame.len(), Ordering::Relaxed);
        let _ = self.outbox.send((frame, is_urgent));
    }

    pub fn is_behind(&self) -> bool {
        self.behind.load(Ordering::Relaxed) > MOST_BEHIND
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Returns whether it was open.
    pub fn close(&self) -> bool {
        !self.is_closed.swap(true, Ordering::Relaxed)
    }

    fn write(
        &self,
        mut output: Box<dyn Write + Send>,
        mark: &str,
        frames: &Receiver<(Frame, bool)>,
    ) -> io::Result<()> {
        let mut batch = format!("\n{mark} hello {VERSION}\n").into_bytes();
        while !self.is_closed() && !self.is_silent() {
            output.write_all(&batch).and_then(|()| output.flush())?;
            // Whatever else prints to this output may have left its line open.
            batch = b"\n".into();
            let mut add = |frame: &[u8]| batch.extend([mark.as_bytes(), b" ", frame].concat());
            let pulse = lock(&self.clock).pulse;
            let Ok(first) = frames.recv_timeout(pulse) else {
                add(&frame(&FromHost::Pulse));
                continue;
            };
            let (mut next, mut due) = (Some(first), Instant::now() + GATHER);
            let mut size = 0;
            while let Some((frame, is_urgent)) = next.take() {
                add(&frame);
                size += frame.len();
                due = if is_urgent { Instant::now() } else { due };
                if size < MOST_BEHIND / 16 {
                    next = frames.recv_timeout(due.saturating_duration_since(Instant::now())).ok();
                }
            }
            self.behind.fetch_sub(size, Ordering::Relaxed);
        }
        Ok(())
    }
}
