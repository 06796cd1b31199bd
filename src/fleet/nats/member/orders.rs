//! Obeys controllers. However often an order comes, a job begins at most once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_nats::{Message, Subscriber};
use futures_util::StreamExt;
use lang::error::Result;

use super::line::Line;
use super::{Member, Workshop};
use crate::fleet::nats::message::{Hello, Job, Order, Outcome, Standing, purpose};
use crate::fleet::nats::parcel::Assembler;
use crate::fleet::wire::{Bytes, MOST_HEARD, Report};
use crate::job::Kind;
use crate::job::event::now;
use crate::job::journal;
use crate::modules::built_in::{is_pure, runs_states};
use crate::os::lock;

/// How many outcomes are remembered of the jobs that are in no ledger.
const RECENT: usize = 16;

/// How often a state run that has waited looks for a controller.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// How often a job that has waited looks whether the one before it has ended.
const TURN_EVERY: Duration = Duration::from_millis(100);

/// Rather than let such a job be lost, those up to it begin without waiting for each other.
fn is_about_to_expire(order: &Order) -> bool {
    order.job.as_ref().is_some_and(|job| (0.0..2.0).contains(&(job.expires - now())))
}

pub fn hello() -> Hello {
    Hello { version: env!("CARGO_PKG_VERSION").into() }
}

impl Member {
    pub(super) async fn take_orders(self: Arc<Self>, workshop: Arc<dyn Workshop>) {
        self.link.until_up().await;
        // So that whoever finds the host there can target it.
        let _ = tokio::time::timeout(Duration::from_secs(2), self.store_grains()).await;
        let (Ok(mut orders), Ok(waiting)) = (
            self.link.listen(self.address.down("order")).await,
            self.link.listen(self.address.down("waiting")).await,
        ) else {
            return;
        };
        self.link.spawn(self.clone().take_waiting(waiting, workshop.clone()));
        self.link.spawn(self.clone().keep_storing());
        self.link.spawn(self.clone().keep_returning());
        let mut parts = Assembler::new(MOST_HEARD as usize);
        while let Some(message) = orders.next().await {
            if let Some(order) = self.read(&mut parts, &message) {
                self.obey(order, &*workshop).await;
            }
        }
    }

    /// They keep their order. A state run can do nothing without a controller, and so goes on waiting for one.
    async fn take_waiting(self: Arc<Self>, mut waiting: Subscriber, workshop: Arc<dyn Workshop>) {
        let (mut parts, mut held) = (Assembler::new(MOST_HEARD as usize), VecDeque::<Order>::new());
        let (mut pause, mut ahead) = (LOOK_EVERY, Vec::<(String, bool)>::new());
        loop {
            let patience = if held.is_empty() { Duration::from_secs(86400) } else { pause };
            if let Ok(message) = tokio::time::timeout(patience, waiting.next()).await {
                let Some(message) = message else { return };
                let Some(order) = self.read(&mut parts, &message) else { continue };
                match held.iter_mut().find(|it| it.jid == order.jid) {
                    Some(earlier) => *earlier = order,
                    None => held.push_back(order),
                }
            }
            while let Some(order) = held.pop_front() {
                if let Some(job) =
                    order.job.as_ref().filter(|job| job.expires > now() && !self.ledger.has(&order.jid))
                {
                    let is_run = runs_states(Kind::Execution, &job.assignment.function);
                    ahead.retain(|(jid, _)| lock(&self.running).contains_key(jid));
                    // State runs take turns in the daemon's queue. All else would run side by side.
                    let is_early = ahead.iter().any(|(_, was_run)| !(is_run && *was_run))
                        && !held.iter().chain([&order]).any(is_about_to_expire);
                    if is_early || (is_run && !self.finds_server().await) {
                        pause = if is_early { TURN_EVERY } else { LOOK_EVERY };
                        held.push_front(order);
                        break;
                    }
                    ahead.push((order.jid.clone(), is_run));
                }
                let jid = order.jid.clone();
                self.obey(order, &*workshop).await;
                if self.outcome(&jid).is_some() {
                    let _ = self.link.send(&self.address.up(&format!("done.{jid}")), b".", None).await;
                }
            }
        }
    }

    fn read(&self, parts: &mut Assembler, message: &Message) -> Option<Order> {
        let order = self.key.open::<Order>(purpose::ORDER, &parts.add("", &message.payload)?);
        order.inspect_err(|error| tracing::warn!("an order is ignored: {error}")).ok()
    }

    async fn obey(self: &Arc<Self>, order: Order, workshop: &dyn Workshop) {
        let (jid, session) = (order.jid.clone(), order.session.clone());
        let standing = match journal::time_of(&jid) {
            Some(_) => self.act(order, workshop),
            None => Some(Standing::Here(hello())),
        };
        if let Some((session, standing)) = session.zip(standing) {
            self.tell(&session, &jid, standing).await;
        }
    }

    /// Returns what to say, unless the job's line will. It has no pause, so orders can't overtake each other.
    fn act(self: &Arc<Self>, mut order: Order, workshop: &dyn Workshop) -> Option<Standing> {
        let jid = order.jid.clone();
        let line = lock(&self.running).get(&jid).cloned();
        if let Some(line) = line {
            if let Some((reason, at_once)) =
                order.stop.take().filter(|(_, at_once)| line.is_new_stop(*at_once))
            {
                workshop.stop(&jid, reason, at_once);
            }
            line.attach(&order);
            return None;
        }
        if let Some(outcome) = self.outcome(&jid) {
            return Some(Standing::Ended(Bytes(outcome)));
        }
        let (expires, cause) = match (order.job.take(), &order.stop) {
            _ if self.ledger.has(&jid) => (now(), "The host could not keep the job's results".to_owned()),
            (_, Some((reason, _))) => {
                let latest = now() + crate::fleet::nats::LONGEST_TTL.as_secs_f64();
                (latest, format!("The job {reason} before it began"))
            }
            (Some(_), _) if self.is_closing.load(Ordering::Relaxed) => return None,
            (Some(job), _) if job.expires < now() => {
                (now(), "The job had expired, by the host's clock".into())
            }
            (Some(job), _) => {
                (job.expires, format!("The job did not begin: {}", self.begin(*job, &order, workshop).err()?))
            }
            (None, None) => return Some(Standing::Unknown),
        };
        if !self.ledger.has(&jid) {
            let _ = self.ledger.take(&jid, expires);
        }
        self.close(&jid, Vec::new(), Some(cause));
        self.outcome(&jid).map(|outcome| Standing::Ended(Bytes(outcome)))
    }

    fn begin(self: &Arc<Self>, job: Job, order: &Order, workshop: &dyn Workshop) -> Result<()> {
        let Job { mut assignment, expires, results_key, has_own_tree, provisions } = job;
        // It would do no harm twice, and its controller is waiting.
        let is_fleeting =
            order.stays && (assignment.function == "test.ping" || is_pure(&assignment.function));
        if !is_fleeting {
            self.ledger.take(&order.jid, expires)?;
        }
        (assignment.jid, assignment.wants_grains) = (order.jid.clone(), self.lacks_grains_for(&assignment));
        let terms = super::line::Terms {
            results_key,
            has_own_tree,
            provisions,
            is_fleeting,
            has_waited: order.session.is_none(),
        };
        let uplink = Line::for_controller(self, order, terms);
        workshop.accept(assignment, uplink.clone()).inspect_err(|_| uplink.disown())
    }

    fn outcome(&self, jid: &str) -> Option<Vec<u8>> {
        let recent =
            lock(&self.recent).iter().find(|(own, _)| own == jid).map(|(_, outcome)| outcome.clone());
        recent.or_else(|| self.ledger.outcome(jid))
    }

    /// Keeps a sealed outcome: on the disk and for the broker, or failing that in memory.
    pub(super) fn keep(&self, jid: &str, outcome: Vec<u8>, is_fleeting: bool) {
        let warn =
            |error: &lang::error::Error| tracing::warn!("the results of job {jid} are not safe: {error}");
        if !is_fleeting && self.ledger.keep(jid, &outcome).inspect_err(warn).is_ok() {
            return self.outbox.notify_one();
        }
        let mut recent = lock(&self.recent);
        recent.push_front((jid.to_owned(), outcome));
        recent.truncate(RECENT);
    }

    /// Ends a job whose own key is not at hand.
    fn close(&self, jid: &str, reports: Vec<Report>, failure: Option<String>) {
        if let Ok(sealed) =
            self.key.seal(purpose::OUTCOME, &Outcome { jid: jid.to_owned(), reports, failure })
        {
            self.keep(jid, sealed, false);
        }
    }

    /// Reports on the jobs that an earlier daemon left, from their journals. None is run again.
    pub(super) fn close_interrupted(&self) {
        for jid in self.ledger.without_outcome() {
            let job = journal::find(&self.opts, &jid).ok();
            let failure = job.as_ref().is_none_or(|job| job.end.is_none()).then(|| {
                tracing::warn!("job {jid} was interrupted, and is not run again");
                "The job was interrupted, as the host's daemon ended; it is not run again".to_owned()
            });
            self.close(&jid, job.iter().flat_map(journal::Job::events).map(Report::from).collect(), failure);
        }
    }
}
