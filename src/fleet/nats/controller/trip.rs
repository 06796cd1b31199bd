//! One job's business with one host. Any message may be lost, so the whole order is repeated until the host says that
//! it has the job, and after that the host is asked whenever it falls silent.

use std::sync::Arc;
use std::time::Duration;

use lang::error::{Context, Result};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout_at};

use super::Post;
use super::waiting::Fate;
use crate::fleet::nats::message::{Job, Order, Outcome, Standing, purpose};
use crate::fleet::nats::parcel::Assembler;
use crate::fleet::nats::streams::{self, RETURNS};
use crate::fleet::nats::subject::Address;
use crate::fleet::wire::{Assignment, MOST_HEARD, Report};
use crate::fleet::{News, Visit};
use crate::job::event::{Failure, now};
use crate::os::lock;

/// Scripts match on these words of Salt's.
const NOT_CONNECTED: &str = "Minion did not return. [Not connected]";
const NO_RESPONSE: &str = "Minion did not return. [No response]";

/// How soon an order is repeated to a host that is not connected, and to one that is.
const AFTER_BOUNCE: Duration = Duration::from_millis(500);
const AFTER_SILENCE: Duration = Duration::from_secs(2);

/// A timer that is so late shows that this process was suspended, or has more to do than it can.
const LATE: Duration = Duration::from_millis(500);

/// How long a broker may be away before the hosts are given up.
const LONGEST_OUTAGE: Duration = Duration::from_secs(60);

/// How late a job without a ttl may begin, by a host's clock.
const CLOCKS_DIFFER: Duration = Duration::from_secs(86400);

pub enum Signal {
    /// With its size in bytes.
    Told(Standing, usize),
    /// A part of a long message has come.
    Arriving,
    Bounced,
    Stop(String, bool),
}

pub struct Trip {
    post: Arc<Post>,
    visit: Visit,
    address: Address,
    order: Order,
    /// An earlier controller sent the job.
    is_follower: bool,
    /// The host has said that it has the job.
    is_taken: bool,
    /// The job is in JetStream.
    is_waiting: bool,
    /// How many orders have not come back as undeliverable.
    maybe_delivered: usize,
    bytes_heard: u64,
    /// How far the host's results in JetStream have been searched, with the parts that are left over.
    searched: (u64, Assembler),
    patience: Duration,
    last_sign: Instant,
    next_order: Instant,
}

/// Whether a failure's cause is that the host gave no answer.
pub fn is_absence(cause: &str) -> bool {
    cause.starts_with(NOT_CONNECTED) || cause.starts_with(NO_RESPONSE)
}

fn failed(cause: impl Into<String>, may_go_on: bool) -> News {
    News::Failed(Failure { cause: cause.into(), retcode: 1, may_go_on })
}

impl Trip {
    pub(super) async fn make(
        post: Arc<Post>,
        visit: Visit,
        assignment: Option<Assignment>,
        stays: bool,
        signals: UnboundedReceiver<Signal>,
    ) {
        let is_follower = assignment.is_none();
        let end = match post.address(&visit.host).await {
            Ok(Some(address)) => {
                let job = assignment.map(|assignment| job(&post, &address, &visit, assignment));
                let (jid, session) = (visit.jid.to_string(), Some(post.session.clone()));
                let trip = Self {
                    order: Order { jid, session, stays, job, ..Order::default() },
                    patience: visit.patience.unwrap_or(visit.fleet.office.opts.fleet_timeout()),
                    post: post.clone(),
                    visit: visit.clone(),
                    address,
                    is_follower,
                    is_taken: false,
                    is_waiting: false,
                    maybe_delivered: 0,
                    bytes_heard: 0,
                    searched: (0, Assembler::new(MOST_HEARD as usize)),
                    last_sign: Instant::now(),
                    next_order: Instant::now(),
                };
                trip.travel(signals).await.unwrap_or_else(|error| failed(error.to_string(), true))
            }
            Ok(None) => failed(format!("{NOT_CONNECTED}\nNo such host is enrolled"), false),
            Err(error) => failed(error.to_string(), is_follower),
        };
        lock(&post.listeners).remove(&(visit.host.to_string(), visit.jid.to_string()));
        visit.tell(end);
    }

    /// Returns the last news.
    async fn travel(mut self, mut signals: UnboundedReceiver<Signal>) -> Result<News> {
        let mut last_up = Instant::now();
        loop {
            let due = self.next_order.min(self.deadline()).max(Instant::now());
            let signal = timeout_at(due, signals.recv()).await;
            let lateness = Some(due.elapsed()).filter(|late| *late > LATE);
            // A host is not to blame for the time in which nobody asked it, or read its answer.
            self.last_sign += lateness.unwrap_or_default();
            let end = match signal {
                Ok(signal) => self.take(signal.context("the job is followed twice")?).await?,
                Err(_) if !self.post.link.is_up() => {
                    // The host is not to blame for this silence.
                    (self.last_sign, self.next_order) = (Instant::now(), Instant::now() + AFTER_BOUNCE);
                    let is_lost = last_up.elapsed() > LONGEST_OUTAGE || self.order.stop.is_some();
                    is_lost.then(|| failed(format!("{NO_RESPONSE}\nThe broker can't be reached"), true))
                }
                Err(_) if Instant::now() >= self.deadline() => Some(self.give_up().await?),
                Err(_) => self.repeat().await.map(|()| None)?,
            };
            if let Some(end) = end {
                if matches!(end, News::Report(_)) && (self.is_waiting || self.is_follower) {
                    // It would only be delivered again, to no effect.
                    let _ = self.post.withdraw(&self.address, &self.order.jid).await;
                }
                return Ok(end);
            }
            if self.post.link.is_up() {
                last_up = Instant::now();
            }
        }
    }

    fn deadline(&self) -> Instant {
        let leniency = self.visit.fleet.office.opts.gather_job_timeout;
        self.last_sign + self.patience + if self.is_taken { leniency } else { Duration::ZERO }
    }

    async fn repeat(&mut self) -> Result<()> {
        if self.maybe_delivered > 0 {
            self.leave_waiting().await?;
        }
        self.maybe_delivered += usize::from(self.post.send(&self.address, &self.order).await.is_ok());
        self.next_order = Instant::now() + AFTER_SILENCE;
        Ok(())
    }

    /// A job with a ttl goes into JetStream at the first sign that the host may not get it now.
    async fn leave_waiting(&mut self) -> Result<()> {
        if self.order.job.is_some() && self.visit.ttl.is_some() && !self.is_waiting {
            let order = Order { jid: self.order.jid.clone(), job: self.order.job.take(), ..Order::default() };
            self.post.leave(&self.address, &order).await?;
            (self.order.job, self.is_waiting) = (order.job, true);
        }
        Ok(())
    }

    async fn take(&mut self, signal: Signal) -> Result<Option<News>> {
        match signal {
            Signal::Stop(reason, at_once) => {
                (self.order.job, self.order.stop, self.next_order) =
                    (None, Some((reason, at_once)), Instant::now());
            }
            // To ask now would only put a second copy behind the first.
            Signal::Arriving if self.order.job.is_none() && self.order.stop.is_none() => self.note_sign(),
            // It may be of another job, and the host may lack this order.
            Signal::Arriving => self.last_sign = Instant::now(),
            Signal::Bounced => {
                self.maybe_delivered = self.maybe_delivered.saturating_sub(1);
                self.leave_waiting().await?;
                if !self.order.stays || (self.order.stop.is_some() && !self.is_taken) {
                    return self.give_up().await.map(Some);
                }
                if self.is_follower && !self.is_taken && !self.is_waiting {
                    return self.look_in_store().await;
                }
                // The last order must have time to bounce too.
                let soon = Instant::now() + AFTER_BOUNCE;
                self.next_order = if soon + AFTER_BOUNCE < self.deadline() { soon } else { self.deadline() };
            }
            Signal::Told(standing, size) => {
                self.bytes_heard += size as u64;
                if self.bytes_heard > MOST_HEARD {
                    return Ok(Some(failed(
                        format!("The host sent more than {} MiB", MOST_HEARD >> 20),
                        false,
                    )));
                }
                self.note_sign();
                return self.hear(standing).await;
            }
        }
        Ok(None)
    }

    fn note_sign(&mut self) {
        (self.last_sign, self.next_order) = (Instant::now(), Instant::now() + AFTER_SILENCE);
    }

    async fn hear(&mut self, standing: Standing) -> Result<Option<News>> {
        match standing {
            Standing::Taken { from, lasting, passing } => {
                (self.is_taken, self.order.job) = (true, None);
                passing
                    .into_iter()
                    .filter(|it| !it.is_lasting())
                    .for_each(|it| self.visit.tell(News::Report(it)));
                let Some(known) = self.order.heard.checked_sub(from) else {
                    self.next_order = Instant::now();
                    return Ok(None);
                };
                for report in lasting.into_iter().skip(known) {
                    if matches!(report, Report::Returned(_)) {
                        return Ok(Some(News::Report(report)));
                    }
                    self.order.heard += 1;
                    self.visit.tell(News::Report(report));
                }
                Ok((!self.order.stays).then_some(News::Pending))
            }
            Standing::Ended(sealed) => {
                self.retell(&sealed.0).context("The host's results can't be read").map(Some)
            }
            Standing::Unknown => {
                if let Some(end) = self.stored_outcome().await? {
                    return Ok(Some(end));
                }
                Ok(match self.post.fate(&self.address, &self.order.jid).await? {
                    Fate::Waits if self.order.stays => None,
                    Fate::Waits => Some(News::Pending),
                    _ if self.is_taken => {
                        Some(failed("The host has lost the job; its daemon was restarted", false))
                    }
                    _ => Some(failed("The job has not reached the host", false)),
                })
            }
            Standing::Here(_) => Ok(None),
        }
    }

    /// For whoever waits for a host that is off.
    async fn look_in_store(&mut self) -> Result<Option<News>> {
        self.next_order = Instant::now() + AFTER_SILENCE;
        let end = self.stored_outcome().await?;
        if end.is_none() && self.post.fate(&self.address, &self.order.jid).await? == Fate::Waits {
            self.last_sign = Instant::now();
        }
        Ok(end)
    }

    async fn give_up(&mut self) -> Result<News> {
        self.leave_waiting().await?;
        let may_have_it = self.is_follower || self.is_taken || self.maybe_delivered > 0;
        if may_have_it && let Some(end) = self.stored_outcome().await? {
            return Ok(end);
        }
        let lack = if self.is_taken || self.maybe_delivered > 0 { NO_RESPONSE } else { NOT_CONNECTED };
        if !self.is_follower && !self.is_waiting {
            return Ok(failed(lack, may_have_it));
        }
        let (jid, stop) = (self.order.jid.clone(), self.order.stop.clone());
        let fate = match self.post.fate(&self.address, &jid).await? {
            // A replica may lag behind.
            Fate::Absent if self.is_waiting => Fate::Waits,
            fate => fate,
        };
        let is_undelivered = fate != Fate::Absent && self.post.is_undelivered(&self.address, &jid).await?;
        Ok(match (fate, stop) {
            (Fate::Waits, Some((reason, at_once))) => {
                let cause = format!("The job {reason} while it waited for the host");
                self.post
                    .leave(&self.address, &Order { jid, stop: Some((reason, at_once)), ..Order::default() })
                    .await?;
                failed(cause, !is_undelivered)
            }
            (Fate::Waits, None) if self.is_follower || !self.order.stays => News::Pending,
            (Fate::Waits, None) => failed(format!("{lack}\nThe job waits for it"), true),
            (Fate::Expired, _) if is_undelivered => {
                failed("The job expired while it waited for the host", false)
            }
            _ => failed(lack, true),
        })
    }

    /// The host's results in JetStream are under one subject, so that they take only so much room.
    async fn stored_outcome(&mut self) -> Result<Option<News>> {
        let subject = self.address.up("return");
        for _ in 0..2 * streams::RETURN_PARTS {
            let Some(part) = self.post.streams.next(RETURNS, &subject, self.searched.0).await? else { break };
            self.searched.0 = streams::sequence(&part);
            if let Some(end) = self.searched.1.add("", &part.payload).and_then(|sealed| self.retell(&sealed))
            {
                return Ok(Some(end));
            }
        }
        Ok(None)
    }

    /// Tells all of an outcome but the last news, if it is this job's.
    fn retell(&self, sealed: &[u8]) -> Option<News> {
        let (secret, jid) = (&self.post.secret, &self.order.jid);
        let keys = [secret.for_results(&self.address, jid), secret.for_host(&self.address)];
        let outcome = keys.iter().find_map(|key| key.open::<Outcome>(purpose::OUTCOME, sealed).ok());
        let Outcome { reports, failure, .. } = outcome.filter(|outcome| outcome.jid == *jid)?;
        reports.into_iter().for_each(|report| self.visit.tell(News::Report(report)));
        Some(failure.map_or(News::Report(Report::Returned(None)), |cause| failed(cause, false)))
    }
}

fn job(post: &Post, address: &Address, visit: &Visit, mut assignment: Assignment) -> Box<Job> {
    let office = &visit.fleet.office;
    let has_own_tree = office.opts.has_own_tree();
    if !has_own_tree {
        assignment.tree = crate::fleet::nats::member::TREE.into();
    }
    let may_be_alone = visit.is_detached || visit.ttl.is_some();
    let provisions = if may_be_alone { super::waiting::provisions(office, &assignment) } else { Vec::new() };
    if visit.ttl.is_some() {
        assignment.current.clear();
    }
    let expires = now() + visit.ttl.unwrap_or(CLOCKS_DIFFER).as_secs_f64();
    let results_key = post.secret.for_results(address, &assignment.jid);
    Box::new(Job { assignment, expires, results_key, has_own_tree, provisions })
}
