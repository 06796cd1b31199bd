//! The thread that starts a worker and waits for its death, and the one that reads its stderr.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::process::Child;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use saltern_ipc::{Address, Hello, Token};

use super::engine::{Engine, Output};
use super::newcomer::{self, HeadStart};
use crate::dispatch::{Input, WorkerId};
use crate::os::{self, Signal};
use crate::walls::Walls;
use crate::wire::{Invitation, Mark, VERSION};
use crate::{JobError, child, lock};

const TAIL: usize = 4096;

/// How long a dead worker's last words may take. They end at once, unless a stray process holds the pipe.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// The end of what a worker has written.
#[derive(Default)]
pub struct Tail(Mutex<VecDeque<u8>>);

impl Tail {
    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    fn follow(&self, output: PipeReader, pid: u32) {
        let (mut output, mut line) = (BufReader::with_capacity(TAIL, output), Vec::new());
        while output.by_ref().take(TAIL as u64).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            tracing::info!(target: "saltern_worker::output", pid, "{}", String::from_utf8_lossy(&line).trim_end());
            let mut tail = lock(&self.0);
            tail.extend(line.drain(..));
            let excess = tail.len().saturating_sub(TAIL);
            tail.drain(..excess);
        }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(lock(&self.0).make_contiguous()).trim().to_owned()
    }
}

impl<O: Output> Engine<O> {
    pub(super) fn tend(&self, worker: WorkerId, head_start: HeadStart) {
        let (reading, all_read) = mpsc::channel();
        let mut shortage = false;
        let how = match self.spawn(worker, head_start, reading) {
            Ok(mut child) => {
                os::await_exit(&mut child);
                self.sweep(worker, child.id());
                let status = child.wait();
                let _ = all_read.recv_timeout(LAST_WORDS);
                status.map_or_else(|error| format!("was lost: {error}"), os::describe_exit)
            }
            Err(error) => {
                shortage = os::is_shortage(&error);
                format!("could not be run: {error}")
            }
        };
        self.discharge(worker);
        let state = &mut *self.lock();
        let Some(process) = state.workers.remove(&worker) else { return };
        let how = process.fault.unwrap_or(how);
        let crash = JobError::Crashed { how, stderr: process.tail.text() };
        match (&process.outbox, process.job.and_then(|job| state.jobs.get_mut(&job))) {
            (None, _) => state.start_failure = crash.to_string(),
            (Some(_), Some(job)) => job.outcome = Some(Err(crash)),
            (Some(_), None) => {}
        }
        let undelivered = process.outbox.is_some_and(|outbox| outbox.close());
        let unread = !process.heard && (process.unread || undelivered);
        self.step(state, Input::Exited { worker, unread, shortage });
    }

    fn spawn(&self, worker: WorkerId, mut head_start: HeadStart, reading: Sender<()>) -> io::Result<Child> {
        let (pool, token) = (self.keep_listening()?, Token::random()?);
        let enclosure = self.lock().workers.get(&worker).and_then(|process| process.enclosure.clone());
        let walls = enclosure.map(|enclosure| enclosure.walls().clone()).unwrap_or_default();
        let (mut child, output) = head_start.take().map_or_else(|| self.spawn_within(&walls, &pool), Ok)?;
        let (pid, mut orders) = (child.id(), child.stdin.take());

        let mut state = self.lock();
        state.started += 1;
        let process = state.workers.get_mut(&worker).expect("only this thread removes its worker");
        if process.doomed
            || orders.as_mut().is_none_or(|orders| self.invite(worker, &pool, token, walls, orders).is_err())
        {
            let _ = child.kill();
        }
        (process.pid, process.token, process.orders) = (Some(pid), Some(token), orders);
        process.reading = Some(reading.clone());
        let tail = process.tail.clone();
        drop(state);

        let follow = move |_: &Self| {
            tail.follow(output, pid);
            drop(reading);
        };
        self.thread("output", follow).inspect_err(|_| {
            let _ = child.kill();
            self.sweep(worker, pid);
            let _ = child.wait();
        })?;
        Ok(child)
    }

    fn spawn_within(&self, walls: &Walls, pool: &Address) -> io::Result<(Child, PipeReader)> {
        let mut command = child::self_command()?;
        child::confine::prepare(&mut command, walls, pool.path()).map_err(io::Error::other)?;
        newcomer::spawn(command, &self.settings.arguments)
    }

    fn invite(
        &self,
        worker: WorkerId,
        pool: &Address,
        token: Token,
        walls: Walls,
        mut orders: impl Write,
    ) -> Result<(), saltern_ipc::Error> {
        let invitation = Invitation {
            address: pool.path().into(),
            worker,
            grace: self.settings.limits.grace,
            log_level: self.settings.log_level,
            measure_memory: self.settings.limits.max_memory.is_some(),
            descriptor_limit: super::limit::original(),
            walls,
        };
        let mut bytes = Vec::new();
        Hello { version: VERSION, build: child::build_identity(), token }.write(&mut bytes)?;
        saltern_ipc::send(&mut bytes, &invitation)?;
        Ok(orders.write_all(&bytes)?)
    }

    /// Kills what a dead worker left behind, unless it left on our orders and so has seen to that itself.
    fn sweep(&self, worker: WorkerId, pid: u32) {
        let mut state = self.lock();
        let Some(process) = state.workers.get_mut(&worker) else { return };
        // The pid is about to be free for another process.
        (process.pid, process.reading) = (None, None);
        if process.doomed || !process.dismissed {
            let (spared, mark) = (std::mem::take(&mut process.spared), process.job.map(Mark::of));
            drop(state);
            os::signal_jobs_of(pid, &spared, mark, Signal::Kill);
        }
    }
}
