//! The means to reach a watch from other threads.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use crate::config::Opts;
use crate::os::lock;
use crate::supervise::{Handle, Inbox};

pub enum Message {
    /// A sensor has some.
    News,
    Reload(Opts),
    Stop,
}

#[derive(Clone)]
pub struct Control {
    sender: Sender<Message>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    job: Option<Handle>,
    /// Why the watch is to end.
    stop: Option<String>,
}

impl Control {
    pub fn new() -> (Self, Receiver<Message>) {
        let (sender, messages) = mpsc::channel();
        (Self { sender, shared: Arc::default() }, messages)
    }

    /// Has the watch compile again, with these options.
    pub fn reload(&self, opts: Opts) {
        self.send(Message::Reload(opts));
    }

    /// Ends the watch, and any job of its that has its inbox from here. See [`Handle::stop`].
    pub fn stop(&self, reason: String, at_once: bool) {
        let mut shared = lock(&self.shared);
        shared.job.iter().for_each(|job| job.stop(&reason, at_once));
        shared.stop = Some(reason);
        self.send(Message::Stop);
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.shared).stop.is_some()
    }

    /// For the next job.
    pub fn inbox(&self) -> Inbox {
        let ((handle, inbox), mut shared) = (Handle::new(), lock(&self.shared));
        shared.stop.iter().for_each(|reason| handle.stop(reason, false));
        shared.job = Some(handle);
        inbox
    }

    /// A watch that has ended needs no more news.
    pub(super) fn send(&self, message: Message) {
        let _ = self.sender.send(message);
    }
}
