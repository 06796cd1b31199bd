//! Clients that follow something. Whoever publishes never waits for them.

use std::sync::Mutex;

use super::protocol::Reply;
use super::server::{Client, Frame};
use crate::job::event::Event;
use crate::os::lock;

/// A client that has this many bytes unread misses what comes until it catches up.
const MAX_BACKLOG: usize = 8 << 20;

#[derive(Default)]
pub struct Subscribers(Mutex<Vec<Subscriber>>);

struct Subscriber {
    client: Client,
    wants_progress: bool,
    missed: usize,
}

impl Subscribers {
    pub fn add(&self, client: Client, wants_progress: bool) {
        Subscriber { client, wants_progress, missed: 0 }.join(&mut lock(&self.0));
    }

    /// The greeting comes first, and nothing that is published after it is missed.
    pub fn greet_and_add(&self, client: Client, greeting: &Reply) {
        let mut all = lock(&self.0);
        client.reply(greeting);
        Subscriber { client, wants_progress: true, missed: 0 }.join(&mut all);
    }

    /// Encoding a large reply takes long, so it is done outside the lock, and only if someone will get it.
    pub fn publish(&self, is_progress: bool, make: impl FnOnce() -> Reply) {
        let is_for = |subscriber: &Subscriber| subscriber.wants_progress || !is_progress;
        let mut all = lock(&self.0);
        if all.iter().filter(|subscriber| is_for(subscriber)).all(Subscriber::is_behind) {
            return all.iter_mut().filter(|subscriber| is_for(subscriber)).for_each(|it| it.missed += 1);
        }
        drop(all);
        let frame = Frame::new(&make());
        lock(&self.0).retain_mut(|subscriber| !is_for(subscriber) || subscriber.offer(&frame));
    }

    /// Lets every client go, after a last reply that none misses for being slow.
    pub fn end_with(&self, last: &Reply) {
        let (all, mut frame) = (std::mem::take(&mut *lock(&self.0)), None);
        for mut subscriber in all {
            subscriber.report_missed();
            let frame = frame.get_or_insert_with(|| Frame::new(last));
            match (subscriber.client.objection(frame), last) {
                (Some(objection), Reply::Done(done)) => subscriber.client.refuse(format!(
                    "job {} has ended, but its result can't be sent: {objection}; 'saltern jobs show {0}' prints it if the job has a journal",
                    done.jid
                )),
                _ => drop(subscriber.client.send(frame)),
            }
        }
    }
}

impl Subscriber {
    fn join(self, all: &mut Vec<Self>) {
        // Where nothing is published, nothing else would find out who has left.
        if all.len() == all.capacity() {
            all.retain(|subscriber| !subscriber.client.is_gone());
        }
        all.push(self);
    }

    fn is_behind(&self) -> bool {
        self.client.backlog() > MAX_BACKLOG
    }

    /// Returns whether the client is still there.
    fn offer(&mut self, frame: &Frame) -> bool {
        if self.is_behind() {
            self.missed += 1;
            return true;
        }
        self.report_missed();
        match self.client.objection(frame) {
            Some(objection) => self.warn(&format!("an event is left out: {objection}")),
            None => self.client.send(frame),
        }
    }

    fn report_missed(&mut self) {
        if let missed @ 1.. = std::mem::take(&mut self.missed) {
            self.warn(&format!("{missed} events are left out, as they were not read in time"));
        }
    }

    fn warn(&self, warning: &str) -> bool {
        let data = Event::Log { line: format!("[WARNING ] {warning}\n") };
        self.client.reply(&Reply::Event { jid: String::new(), data })
    }
}
