//! Every job that the daemon has accepted and not finished: which wait, which run, and who follows them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use lang::error::{Error, Result};
use lang::value::{Map, Value};
use lang::{bail, map};

use super::audience::{Audience, Feed};
use super::generation::Generation;
use super::protocol::{Done, Reply, Submission};
use super::queue::{Queue, Stored};
use super::tags;
use crate::job::Returned;
use crate::job::event::{Arguments, Event, Observer};
use crate::job::journal::{self, Journal};
use crate::job::plan::runs_states;
use crate::os::lock;
use crate::supervise::{Handle, Inbox, JOB_STACK};

pub struct Board {
    state: Mutex<State>,
    job_ended: Condvar,
    queue: Queue,
    /// Those who follow all jobs.
    pub everyone: Audience,
}

struct State {
    /// Gone once the daemon is stopping.
    generation: Option<Arc<Generation>>,
    jobs: BTreeMap<String, Arc<Job>>,
    /// The root of each running child job.
    roots: HashMap<String, Arc<Job>>,
    /// State runs that wait their turn.
    line: VecDeque<(Arc<Job>, Inbox)>,
    /// The state run whose turn it is.
    turn: Option<String>,
    counters: Counters,
}

#[derive(Clone, Copy, Default)]
struct Counters {
    accepted: u64,
    refused: u64,
    succeeded: u64,
    failed: u64,
    reloads: u64,
    /// These two are of the generations before the present one, which counts its own.
    workers_started: u64,
    workers_crashed: u64,
}

/// Why a job was accepted, which decides what is kept of it.
#[derive(Clone, PartialEq)]
pub enum Origin {
    Waiting,
    Async,
    /// The name of a schedule entry. It is due again after a restart, so it is not stored.
    Scheduled(String),
}

struct Job {
    jid: String,
    submission: Submission,
    origin: Origin,
    takes_turns: bool,
    is_stored: bool,
    has_begun: AtomicBool,
    handle: Handle,
    audience: Audience,
}

impl Job {
    fn new(jid: String, submission: Submission, origin: Origin) -> (Arc<Self>, Inbox) {
        let (call, (handle, inbox)) = (submission.call(), Handle::new());
        let is_state_run = runs_states(call.kind, &call.function);
        let is_stored = origin == Origin::Async || (origin == Origin::Waiting && is_state_run);
        let takes_turns = is_state_run && !call.args.keywords.flag("concurrent");
        (
            Arc::new(Self {
                jid,
                submission,
                origin,
                takes_turns,
                is_stored,
                has_begun: false.into(),
                handle,
                audience: Audience::default(),
            }),
            inbox,
        )
    }
}

impl Board {
    pub fn new(generation: Generation) -> Arc<Self> {
        let (queue, (jobs, roots, line, turn, counters)) = (Queue::new(&generation.opts), Default::default());
        let state = State { generation: Some(Arc::new(generation)), jobs, roots, line, turn, counters };
        Arc::new(Self {
            state: Mutex::new(state),
            job_ended: Condvar::new(),
            queue,
            everyone: Audience::default(),
        })
    }

    pub fn generation(&self) -> Result<Arc<Generation>> {
        lock(&self.state).generation.clone().ok_or_else(|| Error::new("the daemon is stopping"))
    }

    pub fn replace_generation(&self, generation: Generation) {
        let mut state = lock(&self.state);
        state.counters.reloads += 1;
        let old = state.take_generation();
        state.generation = Some(Arc::new(generation));
        // Ending its workers takes time, and needs no lock.
        drop((state, old));
    }

    /// Takes up what an earlier daemon left: queued jobs run, and those that had begun stay interrupted.
    pub fn recover(self: &Arc<Self>) -> Result<()> {
        let generation = self.generation()?;
        for Stored { jid, has_begun, job } in self.queue.list() {
            let opts = generation.opts_for(&job).unwrap_or_else(|_| generation.opts.clone());
            let path = journal::path(&opts, &jid);
            if !has_begun {
                // It may have a journal from when it waited for the run lock.
                let _ = std::fs::remove_file(path);
                self.admit(&mut lock(&self.state), Job::new(jid, job, Origin::Async));
                continue;
            }
            if opts.flag("job_cache") && !path.exists() {
                let mut journal = Journal::create(&opts, &jid);
                journal.note(&Event::Job(journal::header(&jid, &job.call(), &opts)));
                journal.flush();
            }
            tracing::warn!("job {jid} was interrupted, and is not run again");
            self.queue.remove(&jid);
        }
        Ok(())
    }

    /// Returns the job's id once it is safe, and its feed, which misses nothing.
    pub fn submit(
        self: &Arc<Self>,
        submission: Submission,
        origin: Origin,
        progress: bool,
    ) -> Result<(String, Feed)> {
        let (job, inbox) = Job::new(journal::new_jid(), submission, origin);
        let (jid, feed) = (job.jid.clone(), job.audience.join(progress));
        lock(&self.state).expect_room(&job)?;
        if job.is_stored {
            self.queue.add(&jid, &job.submission)?;
        }
        let mut state = lock(&self.state);
        state.expect_room(&job).inspect_err(|_| self.queue.remove(&jid))?;
        self.admit(&mut state, (job, inbox));
        Ok((jid, feed))
    }

    fn admit(self: &Arc<Self>, state: &mut State, (job, inbox): (Arc<Job>, Inbox)) {
        state.counters.accepted += 1;
        state.jobs.insert(job.jid.clone(), job.clone());
        self.everyone.publish(false, || {
            let call = job.submission.call();
            tags::new(
                &job.jid,
                &call.function,
                &Arguments::new(&call, Map::new(), runs_states(call.kind, &call.function)),
            )
        });
        if job.takes_turns {
            state.line.push_back((job, inbox));
            self.call_next(state);
        } else {
            self.begin(state, job, inbox);
        }
    }

    fn call_next(self: &Arc<Self>, state: &mut State) {
        while state.turn.is_none()
            && state.generation.is_some()
            && let Some((job, inbox)) = state.line.pop_front()
        {
            state.turn = Some(job.jid.clone());
            self.begin(state, job, inbox);
        }
    }

    fn begin(self: &Arc<Self>, state: &mut State, job: Arc<Job>, inbox: Inbox) {
        let Some(generation) = state.generation.clone() else { return };
        let relay = Arc::new(Relay {
            board: self.clone(),
            job: job.clone(),
            minion: generation.opts.id().to_owned(),
        });
        let run = move || {
            let Relay { board, job, .. } = &*relay;
            let returned = match generation.order(&job.jid, &job.submission) {
                Ok(mut order) => {
                    order.always_journal = job.origin != Origin::Waiting;
                    generation.supervisor.run(order, inbox, relay.clone())
                }
                Err(error) => Returned { jid: job.jid.clone(), value: Err(error), retcode: 1 },
            };
            let supervisor = Arc::downgrade(&generation.supervisor);
            drop(generation);
            board.end(&relay, returned);
            // A job that ends beside a large run would be too early.
            if let Some(supervisor) = supervisor.upgrade().filter(|_| lock(&board.state).jobs.is_empty()) {
                supervisor.shrink();
            }
        };
        if let Err(error) = std::thread::Builder::new().stack_size(JOB_STACK).spawn(run) {
            let reason = format!("the daemon cannot start job {}: {error}", job.jid);
            tracing::error!("{reason}");
            state.forget(&job);
            self.queue.remove(&job.jid);
            job.audience.dismiss(&Reply::Refused { reason });
        }
    }

    fn end(self: &Arc<Self>, Relay { job, minion, .. }: &Relay, returned: Returned) {
        let is_put_off =
            job.is_stored && !job.has_begun.load(Ordering::Relaxed) && self.generation().is_err();
        if job.is_stored && !is_put_off {
            self.queue.remove(&job.jid);
        }
        let done = Done::new(&job.submission, returned);
        if let (Origin::Scheduled(name), 1..) = (&job.origin, done.retcode) {
            tracing::warn!("the scheduled job '{name}' failed; 'saltern jobs show {}' says how", job.jid);
        }
        self.everyone.publish(false, || tags::returned(minion, &done));
        let mut state = lock(&self.state);
        *if done.retcode == 0 { &mut state.counters.succeeded } else { &mut state.counters.failed } += 1;
        state.forget(job);
        self.call_next(&mut state);
        drop(state);
        job.audience.dismiss(&if is_put_off { put_off(job) } else { Reply::Done(done) });
        self.job_ended.notify_all();
    }

    pub fn follow(&self, jid: &str, progress: bool) -> Option<Feed> {
        lock(&self.state).jobs.get(jid).map(|job| job.audience.join(progress))
    }

    pub fn cancel(self: &Arc<Self>, jid: &str, reason: String, at_once: bool) -> Option<Feed> {
        let mut state = lock(&self.state);
        let job = state.jobs.get(jid)?;
        let feed = job.audience.join(false);
        job.handle.stop(reason, at_once);
        // Out of its turn, it reads the order to stop, says so in its journal, and ends.
        let place = state.line.iter().position(|(job, _)| job.jid == jid);
        if let Some((job, inbox)) = place.and_then(|place| state.line.remove(place)) {
            self.begin(&mut state, job, inbox);
        }
        Some(feed)
    }

    /// Passes a line of the log to those who follow the job that it is about.
    pub fn log(&self, jid: &str, line: &str) {
        let state = lock(&self.state);
        if let Some(job) = state.jobs.get(jid).or(state.roots.get(jid)) {
            job.audience.publish(false, || Reply::Event {
                jid: jid.to_owned(),
                data: Event::Log { line: line.to_owned() },
            });
        }
    }

    pub fn count_scheduled(&self, name: &str) -> usize {
        lock(&self.state)
            .jobs
            .values()
            .filter(|job| matches!(&job.origin, Origin::Scheduled(own) if own == name))
            .count()
    }

    /// Accepts and begins no more jobs. Stored ones that have not begun stay on disk for the next daemon.
    pub fn close(&self) {
        let mut state = lock(&self.state);
        let generation = state.take_generation();
        for (job, _) in std::mem::take(&mut state.line) {
            state.forget(&job);
            job.audience.dismiss(&put_off(&job));
        }
        let waiting =
            state.jobs.values().filter(|job| job.takes_turns && !job.has_begun.load(Ordering::Relaxed));
        waiting.for_each(|job| job.handle.stop("was put off, as the daemon stopped", false));
        drop((state, generation));
    }

    pub fn stop_all(&self, at_once: bool) {
        lock(&self.state)
            .jobs
            .values()
            .for_each(|job| job.handle.stop("was cancelled, as the daemon stopped", at_once));
    }

    /// Returns whether every job ended in time.
    pub fn wait_until_empty(&self, patience: Duration) -> bool {
        let waited =
            self.job_ended.wait_timeout_while(lock(&self.state), patience, |state| !state.jobs.is_empty());
        waited.is_ok_and(|(state, _)| state.jobs.is_empty())
    }

    pub fn status(&self) -> Map {
        let (generation, counters) = {
            let state = lock(&self.state);
            (state.generation.clone(), state.counters)
        };
        let pool = generation.map(|generation| generation.supervisor.status());
        let workers = pool.iter().flat_map(|pool| &pool.workers).map(|worker| {
            map! { "pid" => worker.pid, "job" => worker.job.clone(), "age" => worker.age.as_millis() as f64 / 1e3, "memory" => worker.memory }
        });
        let state = lock(&self.state);
        let jobs = |have_begun: bool| -> Value {
            let those = state.jobs.values().filter(|job| job.has_begun.load(Ordering::Relaxed) == have_begun);
            those.map(|job| map! { "jid" => &job.jid, "function" => &job.submission.function }).collect()
        };
        let Counters { accepted, refused, succeeded, failed, reloads, workers_started, workers_crashed } =
            counters;
        map! {
            "stopping" => state.generation.is_none(),
            "workers" => workers.collect::<Value>(),
            "running" => jobs(true),
            "queue" => jobs(false),
            "counters" => map! {
                "jobs_accepted" => accepted, "jobs_refused" => refused, "jobs_succeeded" => succeeded, "jobs_failed" => failed,
                "reloads" => reloads,
                "workers_started" => workers_started + pool.as_ref().map_or(0, |pool| pool.started),
                "workers_crashed" => workers_crashed + pool.as_ref().map_or(0, |pool| pool.crashed),
            },
        }
    }
}

fn put_off(job: &Job) -> Reply {
    Reply::Refused {
        reason: format!(
            "the daemon is stopping; job {} stays queued, and runs when it starts again",
            job.jid
        ),
    }
}

impl State {
    /// Keeps its counts, since a counter must never fall.
    fn take_generation(&mut self) -> Option<Arc<Generation>> {
        let generation = self.generation.take()?;
        let pool = generation.supervisor.status();
        self.counters.workers_started += pool.started;
        self.counters.workers_crashed += pool.crashed;
        Some(generation)
    }

    fn expect_room(&mut self, job: &Job) -> Result<()> {
        let Some(Generation { opts, .. }) = self.generation.as_deref() else {
            bail!("the daemon is stopping")
        };
        let limit = opts.count("daemon_queue_limit").unwrap_or(usize::MAX);
        // Other calls wait only for a worker.
        let waiting = if job.takes_turns {
            self.line.len()
        } else {
            (self.jobs.len() - self.line.len()).saturating_sub(opts.count("workers").unwrap_or(0))
        };
        if waiting >= limit {
            self.counters.refused += 1;
            bail!("the daemon's queue is full: {waiting} jobs are waiting (daemon_queue_limit)");
        }
        Ok(())
    }

    fn forget(&mut self, job: &Job) {
        self.jobs.remove(&job.jid);
        self.turn.take_if(|jid| *jid == job.jid);
    }
}

/// Takes a job's events to those who follow it.
struct Relay {
    board: Arc<Board>,
    job: Arc<Job>,
    minion: String,
}

impl Observer for Relay {
    fn observe(&self, jid: &str, event: &Event) {
        let (board, job, is_root) = (&self.board, &self.job, jid == self.job.jid);
        let forward = |is_progress| {
            job.audience.publish(is_progress, || Reply::Event { jid: jid.to_owned(), data: event.clone() })
        };
        match event {
            Event::Begun if is_root => {
                if job.is_stored {
                    board.queue.mark_begun(jid);
                }
                job.has_begun.store(true, Ordering::Relaxed);
            }
            Event::Job(_) if !is_root => drop(lock(&board.state).roots.insert(jid.to_owned(), job.clone())),
            Event::End(_) if !is_root => drop(lock(&board.state).roots.remove(jid)),
            Event::Print { .. } | Event::Output { .. } => forward(false),
            Event::Plan { .. } | Event::Busy { .. } => forward(true),
            Event::Result(finished) => {
                forward(true);
                board.everyone.publish(false, || tags::progress(jid, &self.minion, &finished.report.0));
            }
            _ => {}
        }
    }
}
