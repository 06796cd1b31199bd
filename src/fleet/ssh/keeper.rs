//! Sees one host's jobs through, over as many connections as it takes.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use lang::error::{Context, Result};

use super::failure;
use super::link::Order;
use super::login::{Access, Connection, Happening, Outgoing};
use super::talk::{FromHost, MOST_ASKED, Terms, ToHost, encode};
use crate::fleet::wire::{Assignment, MOST_HEARD, Question, Report};
use crate::fleet::{News, Visit};
use crate::os::lock;
use crate::supervise::JOB_STACK;

/// How often the clocks are looked at.
const TICK: Duration = Duration::from_millis(100);

/// How often one job may lose its connection.
const MOST_LOSSES: u32 = 20;

/// How long a station with nothing to remove may take to leave.
const FAREWELL: Duration = Duration::from_secs(3);

struct Job {
    visit: Visit,
    /// It is taken when it is sent, and so is sent at most once.
    unsent: Option<Box<Assignment>>,
    waits: bool,
    /// The last order to stop.
    cancel: Option<(String, bool)>,
    /// In bytes.
    heard: u64,
    losses: u32,
}

struct Line {
    connection: Arc<Connection>,
    /// There is one once a station has answered.
    outbox: Option<Sender<Outgoing>>,
    pulsed: Instant,
    /// Each answer that is yet to be written has a clone.
    answers: Arc<()>,
}

impl Drop for Line {
    fn drop(&mut self) {
        self.connection.kill();
    }
}

/// A connection is lost while the host has jobs.
struct Outage {
    cause: String,
    last_try: Option<String>,
    deadline: Instant,
    next_try: Instant,
    pause: Duration,
}

pub struct Keeper {
    access: Arc<Access>,
    terms: Terms,
    orders: Sender<Order>,
    busy: Arc<Mutex<HashSet<String>>>,
    jobs: HashMap<String, Job>,
    line: Option<Line>,
    /// Numbers the connections.
    logins: u32,
    outage: Option<Outage>,
}

impl Keeper {
    pub fn new(access: Access, orders: Sender<Order>, busy: Arc<Mutex<HashSet<String>>>) -> Self {
        let (terms, access) = (access.terms(), Arc::new(access));
        Self { access, terms, orders, busy, jobs: HashMap::new(), line: None, logins: 0, outage: None }
    }

    pub fn run(mut self, inbox: &Receiver<Order>) {
        loop {
            let began = Instant::now();
            let order = inbox.recv_timeout(TICK);
            // It is this process that has stood still, as after Ctrl-Z.
            if began.elapsed() > TICK * 10 {
                self.line.iter().for_each(|line| line.connection.note_life());
                self.outage.iter_mut().for_each(|outage| outage.deadline += began.elapsed());
            }
            match order {
                Ok(Order::Start(visit, assignment)) => self.add(visit, Some(assignment), true),
                Ok(Order::Follow { visit, waits }) => self.add(visit, None, waits),
                Ok(Order::Cancel { jid, reason, at_once }) => self.cancel(jid, reason, at_once),
                Ok(Order::Settle(jid)) => self.send(&ToHost::Settle { jid }),
                Ok(Order::Happened(login, happening)) if login == self.logins && self.line.is_some() => {
                    self.take(happening)
                }
                Ok(Order::Close) => return self.close(inbox),
                Ok(Order::Happened(..)) | Err(_) => {}
            }
            self.watch_the_clock();
        }
    }

    fn outbox(&self) -> Option<&Sender<Outgoing>> {
        self.line.as_ref()?.outbox.as_ref()
    }

    fn send(&self, message: &ToHost) {
        self.outbox().into_iter().for_each(|outbox| drop(outbox.send((encode(message), None))));
    }

    fn add(&mut self, visit: Visit, unsent: Option<Box<Assignment>>, waits: bool) {
        if self.line.is_none() && self.outage.is_none() {
            self.terms.timeout = visit.patience.unwrap_or_else(|| self.access.terms().timeout);
        }
        let jid = visit.jid.to_string();
        self.jobs.insert(jid.clone(), Job { visit, unsent, waits, cancel: None, heard: 0, losses: 0 });
        if self.outbox().is_some() {
            self.present(jid);
        }
    }

    /// Tells a station of a job.
    fn present(&mut self, jid: String) {
        let Some(job) = self.jobs.get_mut(&jid) else { return };
        let (unsent, cancel) = (job.unsent.take(), job.cancel.clone());
        self.send(&unsent.map_or_else(|| ToHost::Follow { jid: jid.clone() }, ToHost::Start));
        if let Some((reason, at_once)) = cancel {
            self.send(&ToHost::Cancel { jid, reason, at_once });
        }
    }

    fn cancel(&mut self, jid: String, reason: String, at_once: bool) {
        let is_cut_off = self.outbox().is_none();
        let Some(job) = self.jobs.get_mut(&jid) else { return };
        job.cancel = Some((reason.clone(), at_once));
        if job.unsent.is_some() {
            self.end(&jid, failure(format!("The run {reason} before the job reached this host"), false));
        } else if is_cut_off && at_once {
            self.end(&jid, failure(format!("The run {reason} while the link to the host was down"), true));
        } else {
            self.send(&ToHost::Cancel { jid, reason, at_once });
        }
    }

    fn end(&mut self, jid: &str, news: News) {
        lock(&self.busy).remove(jid);
        self.jobs.remove(jid).into_iter().zip([news]).for_each(|(job, news)| job.visit.tell(news));
    }

    fn give_up(&mut self, cause: &str) {
        (self.line, self.outage) = (None, None);
        let all: Vec<_> = self.jobs.iter().map(|(jid, job)| (jid.clone(), job.unsent.is_none())).collect();
        all.into_iter().for_each(|(jid, may_go_on)| self.end(&jid, failure(cause, may_go_on)));
    }

    fn take(&mut self, happening: Happening) {
        match happening {
            Happening::Up(outbox) => {
                self.line.iter_mut().for_each(|line| line.outbox = Some(outbox.clone()));
                self.outage = None;
                self.send(&ToHost::Terms(self.terms.clone()));
                self.jobs.keys().cloned().collect::<Vec<_>>().into_iter().for_each(|jid| self.present(jid));
            }
            Happening::Heard(message, size) => self.hear(*message, size),
            Happening::Down(cause) if self.outbox().is_some() => self.lose(cause, Duration::ZERO),
            Happening::Down(cause) => match &mut self.outage {
                Some(outage) => {
                    outage.pause = (outage.pause * 2).min(Duration::from_secs(2));
                    (outage.last_try, outage.next_try) = (Some(cause), Instant::now() + outage.pause);
                    self.line = None;
                }
                None => self.give_up(&cause),
            },
            Happening::Broken(cause) => self.give_up(&cause),
        }
    }

    /// `spent` is how much of the timeout has passed already.
    fn lose(&mut self, cause: String, spent: Duration) {
        self.jobs.values_mut().for_each(|job| job.losses += 1);
        if self.jobs.values().any(|job| job.losses > MOST_LOSSES) {
            return self.give_up(&cause);
        }
        tracing::info!("{}: {cause}", self.terms.id);
        let (now, left) = (Instant::now(), self.terms.timeout.saturating_sub(spent));
        self.outage =
            Some(Outage { cause, last_try: None, deadline: now + left, next_try: now, pause: TICK });
        self.line = None;
    }

    fn hear(&mut self, message: FromHost, size: usize) {
        let (FromHost::Report { jid, .. }
        | FromHost::Question { jid, .. }
        | FromHost::Running { jid }
        | FromHost::Unknown { jid }) = &message
        else {
            return;
        };
        let Some(job) = self.jobs.get_mut(jid) else { return };
        job.heard += size as u64;
        if job.heard > MOST_HEARD {
            return self.give_up(&format!("The host sent over {} MiB for one job", MOST_HEARD >> 20));
        }
        match message {
            FromHost::Report { jid, report: report @ Report::Returned(_) } => {
                // The link stays busy until the job is settled.
                job.visit.tell(News::Report(report));
                self.jobs.remove(&jid);
            }
            FromHost::Report { report, .. } => job.visit.tell(News::Report(report)),
            FromHost::Question { number, question, .. } if job.waits => {
                let visit = job.visit.clone();
                self.answer(visit, number, question).unwrap_or_else(|error| self.give_up(&error.to_string()));
            }
            FromHost::Running { jid } if !job.waits => self.end(&jid, News::Pending),
            FromHost::Unknown { jid } => {
                let cause =
                    "The host has no record of the job: either it never arrived, or its result is not kept";
                self.end(&jid, failure(cause, false));
            }
            _ => {}
        }
    }

    fn answer(&self, visit: Visit, number: u64, question: Question) -> Result<()> {
        let Some(Line { outbox: Some(outbox), answers, .. }) = &self.line else { return Ok(()) };
        // There is room for the answers to jobs that have stopped waiting for them.
        if Arc::strong_count(answers) > 4 * MOST_ASKED {
            lang::bail!("The host asked too many questions at once");
        }
        let (outbox, held) = (outbox.clone(), answers.clone());
        let answer = move || {
            let _ =
                outbox.send((encode(&ToHost::Answer { number, answer: visit.answer(question) }), Some(held)));
        };
        thread::Builder::new().stack_size(JOB_STACK).spawn(answer).map(drop).context("cannot start a thread")
    }

    fn watch_the_clock(&mut self) {
        let (timeout, now) = (self.terms.timeout, Instant::now());
        let seconds = timeout.as_secs_f64();
        if self.jobs.is_empty() && self.outbox().is_none() {
            (self.line, self.outage) = (None, None);
            return;
        }
        match (&mut self.line, &self.outage) {
            (_, Some(Outage { cause, last_try, deadline, .. })) if now >= *deadline => {
                let last_try = last_try.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
                self.give_up(&format!("{cause}\nThe host did not come back within {seconds} s{last_try}"));
            }
            (None, Some(outage)) if now < outage.next_try => {}
            (None, _) => self.log_in(),
            (Some(Line { outbox: None, connection, .. }), _) if connection.silence() >= timeout => {
                let cause = connection.explained(&format!("The host did not answer within {seconds} s"));
                self.give_up(&cause);
            }
            (Some(Line { outbox: None, .. }), _) => {}
            // A connection may die without a sign, so half of the timeout is kept for another.
            (Some(line), _) if line.connection.silence() >= timeout / 2 => {
                let spent = line.connection.silence();
                self.lose("The host fell silent".into(), spent);
            }
            (Some(line), _) if now - line.pulsed >= self.terms.pulse() => {
                line.pulsed = now;
                self.send(&ToHost::Pulse);
            }
            (Some(_), _) => {}
        }
    }

    fn log_in(&mut self) {
        self.logins += 1;
        let (orders, login) = (self.orders.clone(), self.logins);
        let tell = move |happening| drop(orders.send(Order::Happened(login, happening)));
        match Connection::open(&self.access, self.terms.timeout, tell) {
            Ok(connection) => {
                self.line =
                    Some(Line { connection, outbox: None, pulsed: Instant::now(), answers: Arc::default() })
            }
            Err(error) => self.give_up(&error.to_string()),
        }
    }

    fn close(mut self, inbox: &Receiver<Order>) {
        self.send(&ToHost::Bye);
        let Some(_outbox) = self.line.as_mut().and_then(|line| line.outbox.take()) else { return };
        let patience = if self.terms.wipes { self.terms.timeout } else { FAREWELL };
        let deadline = Instant::now() + patience;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match inbox.recv_timeout(left) {
                Ok(Order::Happened(login, Happening::Down(_) | Happening::Broken(_)))
                    if login == self.logins =>
                {
                    return;
                }
                _ => {}
            }
        }
    }
}
