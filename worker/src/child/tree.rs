//! A process with all that it starts.

use std::io;
use std::process::{Child, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use crate::os::{self, Group, Signal};

/// A process that a job started, with its descendants.
#[derive(Debug)]
pub struct Tree {
    /// The first process. Waiting for it is up to the job.
    pub child: Child,
    group: Group,
    grace: Duration,
    is_ended: bool,
}

impl Tree {
    pub(super) fn new(child: Child, group: Group, grace: Duration) -> Self {
        Self { child, group, grace, is_ended: false }
    }

    /// Waits for the first process. Unlike its own `wait`, this notes its peak memory for the job's
    /// [`Usage`](crate::Usage).
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        drop(self.child.stdin.take());
        if std::mem::replace(&mut self.is_ended, true) {
            self.child.wait()
        } else {
            os::wait(&mut self.child)
        }
    }

    /// Asks every process of the tree to end, and kills those that outlast the pool's grace period.
    pub fn end(&mut self) {
        self.is_ended = true;
        end(self.grace, |signal| {
            // Where there is no process table to consult, a zombie would pass for alive.
            let _ = self.child.try_wait();
            self.group.signal(signal)
        });
    }
}

/// `signal` returns whether it found any process.
pub(super) fn end(grace: Duration, mut signal: impl FnMut(Signal) -> bool) {
    let began = Instant::now();
    let mut alive = signal(Signal::Terminate);
    // Only a parent can wait for a process, and most of these are not our children.
    let mut pause = Duration::from_millis(1);
    while alive && began.elapsed() < grace {
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
        alive = signal(Signal::Probe);
    }
    if alive {
        signal(Signal::Kill);
    }
}
