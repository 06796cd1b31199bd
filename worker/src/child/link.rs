//! The worker's socket, shared by the threads of a job.

use std::collections::HashMap;
use std::io::{BufReader, Write};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use saltern_ipc::Stream;

use crate::wire::{Answer, Down, Incoming, Up};
use crate::{Vigil, lock};

pub struct Link {
    writer: Mutex<Arc<Stream>>,
    inbox: Mutex<Inbox>,
    delivered: Condvar,
}

struct Inbox {
    /// Whichever waiting thread takes the reader reads for all of them.
    reader: Option<BufReader<Incoming>>,
    work: std::collections::VecDeque<Down>,
    answers: HashMap<u64, Answer>,
    questions: u64,
    /// Threads that wait for the one that reads. Waking none would still cost a system call.
    sleepers: usize,
    ended: bool,
}

impl Link {
    pub fn new(stream: Stream) -> Self {
        let stream = Arc::new(stream);
        let reader = Some(Incoming::buffered(stream.clone(), Vigil::of_worker()));
        let inbox = Inbox {
            reader,
            work: [].into(),
            answers: HashMap::new(),
            questions: 0,
            sleepers: 0,
            ended: false,
        };
        Self { writer: Mutex::new(stream), inbox: Mutex::new(inbox), delivered: Condvar::new() }
    }

    pub fn send(&self, message: &Up) {
        if let Ok(frame) = saltern_ipc::to_frame(message) {
            self.write(&frame);
        }
    }

    /// A failure means that the supervisor is gone, which the thread on stdin deals with.
    pub fn write(&self, bytes: &[u8]) {
        let _ = (&**lock(&self.writer)).write_all(bytes);
    }

    /// The next context or job.
    pub fn work(&self) -> Option<Down> {
        self.wait(|inbox| inbox.work.pop_front())
    }

    pub fn ask(&self, message: impl FnOnce(u64) -> Up) -> Answer {
        let question = {
            let mut inbox = lock(&self.inbox);
            inbox.questions += 1;
            inbox.questions
        };
        self.send(&message(question));
        self.wait(|inbox| inbox.answers.remove(&question)).unwrap_or_default()
    }

    fn wait<T>(&self, take: impl Fn(&mut Inbox) -> Option<T>) -> Option<T> {
        let mut inbox = lock(&self.inbox);
        loop {
            if let found @ Some(_) = take(&mut inbox) {
                return found;
            } else if inbox.ended {
                return None;
            }
            let Some(mut reader) = inbox.reader.take() else {
                inbox.sleepers += 1;
                inbox = self.delivered.wait(inbox).unwrap_or_else(PoisonError::into_inner);
                inbox.sleepers -= 1;
                continue;
            };
            drop(inbox);
            let message = saltern_ipc::receive(&mut reader);
            inbox = lock(&self.inbox);
            inbox.reader = Some(reader);
            match message {
                Ok(Some(Down::Answer(question, answer))) => drop(inbox.answers.insert(question, answer)),
                Ok(Some(work)) => inbox.work.push_back(work),
                Ok(None) | Err(_) => inbox.ended = true,
            }
            if inbox.sleepers > 0 {
                self.delivered.notify_all();
            }
        }
    }
}
