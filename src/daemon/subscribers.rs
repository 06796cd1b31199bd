//! Clients that follow something. Whoever publishes never waits for them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use super::protocol::Reply;
use crate::os::lock;

/// A client that has this many bytes unread misses what comes until it catches up.
const MAX_BACKLOG: usize = 8 << 20;

type Frame = Arc<[u8]>;

#[derive(Default)]
pub struct Subscribers(Mutex<Vec<Subscriber>>);

struct Subscriber {
    frames: Sender<Frame>,
    backlog: Arc<AtomicUsize>,
    wants_progress: bool,
    missed: usize,
}

/// The replies for one client, until what it follows has ended.
pub struct Feed(Receiver<Frame>, Arc<AtomicUsize>);

pub fn encode(reply: &Reply) -> Frame {
    serde_json::to_vec(reply).unwrap_or_default().into()
}

impl Subscribers {
    pub fn add(&self, wants_progress: bool) -> Feed {
        let ((frames, feed), backlog) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        lock(&self.0).push(Subscriber { frames, backlog: backlog.clone(), wants_progress, missed: 0 });
        Feed(feed, backlog)
    }

    /// The reply is made only if someone wants it.
    pub fn publish(&self, is_progress: bool, make: impl Fn() -> Reply) {
        let mut frame = None;
        lock(&self.0).retain_mut(|subscriber| {
            if is_progress && !subscriber.wants_progress {
                return true;
            }
            if subscriber.backlog.load(Ordering::Relaxed) > MAX_BACKLOG {
                subscriber.missed += 1;
                return Arc::strong_count(&subscriber.backlog) > 1;
            }
            subscriber.report_missed()
                && subscriber.send(frame.get_or_insert_with(|| encode(&make())).clone())
        });
    }

    /// Ends every feed, after a last reply that no one misses.
    pub fn end_with(&self, last: &Reply) {
        let mut frame = None;
        for mut subscriber in lock(&self.0).drain(..) {
            subscriber.report_missed();
            subscriber.send(frame.get_or_insert_with(|| encode(last)).clone());
        }
    }
}

impl Subscriber {
    /// Returns whether the client is still there.
    fn send(&self, frame: Frame) -> bool {
        self.backlog.fetch_add(frame.len(), Ordering::Relaxed);
        self.frames.send(frame).is_ok()
    }

    fn report_missed(&mut self) -> bool {
        let missed = std::mem::take(&mut self.missed);
        let line = || format!("[WARNING ] {missed} events are left out, as they were not read in time\n");
        missed == 0
            || self.send(encode(&Reply::Event {
                jid: String::new(),
                data: crate::job::event::Event::Log { line: line() },
            }))
    }
}

impl Iterator for Feed {
    type Item = Frame;

    fn next(&mut self) -> Option<Frame> {
        self.0.recv().ok().inspect(|frame| _ = self.1.fetch_sub(frame.len(), Ordering::Relaxed))
    }
}
