//! One job's [`Uplink`]: it gathers reports into few messages, and can tell them again from any point.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lang::error::Result;
use tokio::sync::Notify;

use super::Member;
use super::asking::Asking;
use crate::fleet::host::Uplink;
use crate::fleet::nats::message::{Happening, Order, Outcome, Standing, purpose};
use crate::fleet::nats::seal::Key;
use crate::fleet::wire::{Answer, Offer, Question, Report};
use crate::job::event::Event;
use crate::job::remote::Item;
use crate::os::lock;

/// How long a report waits for others to go with it.
const GATHER: Duration = Duration::from_millis(200);

/// How many reports that are only for the eye may wait. Further ones are dropped.
const MOST_PASSING: usize = 10_000;

pub struct Line {
    member: Arc<Member>,
    jid: String,
    /// A job that began on this host has none.
    terms: Option<Terms>,
    patience: Duration,
    state: Mutex<State>,
    /// There is something to tell, and something that can't wait.
    news: Notify,
    haste: Notify,
    /// Nobody waits for the answers to its questions any more.
    is_over: AtomicBool,
}

pub struct Terms {
    pub results_key: Key,
    pub has_own_tree: bool,
    pub provisions: Vec<(Item, Option<Offer>)>,
    /// Nothing of it is written down.
    pub is_fleeting: bool,
    /// It came from JetStream, which delivers it again until it has an outcome.
    pub has_waited: bool,
}

#[derive(Default)]
struct State {
    /// Of the controller that last asked, and whether that one stays.
    session: Option<(String, bool)>,
    lasting: Vec<Report>,
    /// How many of those it has been sent.
    told: usize,
    passing: Vec<Report>,
    /// The last order to stop, by its `at_once`.
    stop: Option<bool>,
    has_ended: bool,
}

/// The job's own hold on its line. A job that lets go without its last report has not begun.
pub struct Hold(Arc<Line>);

impl Line {
    fn new(member: &Arc<Member>, jid: String, terms: Option<Terms>, patience: Duration) -> Arc<Self> {
        let (state, news, haste, is_over) = Default::default();
        Arc::new(Self { member: member.clone(), jid, terms, patience, state, news, haste, is_over })
    }

    pub fn own(member: &Arc<Member>, jid: String, patience: Duration) -> Arc<Hold> {
        Arc::new(Hold(Self::new(member, jid, None, patience)))
    }

    pub fn for_controller(member: &Arc<Member>, order: &Order, terms: Terms) -> Arc<Hold> {
        let line = Self::new(member, order.jid.clone(), Some(terms), member.opts.fleet_answer_timeout);
        lock(&member.running).insert(order.jid.clone(), line.clone());
        line.turn_to(order);
        line.news.notify_one();
        if !order.stays {
            line.haste.notify_one();
        }
        member.link.spawn(line.clone().keep_telling());
        Arc::new(Hold(line))
    }

    fn turn_to(&self, Order { session, stays, heard, .. }: &Order) {
        let state = &mut *lock(&self.state);
        if let Some(session) = session {
            (state.session, state.told) = (Some((session.clone(), *stays)), state.lasting.len().min(*heard));
        }
    }

    /// Tells the order's sender at once what it lacks, and from now on what comes.
    pub fn attach(&self, order: &Order) {
        self.turn_to(order);
        self.news.notify_one();
        self.haste.notify_one();
    }

    pub fn is_new_stop(&self, at_once: bool) -> bool {
        lock(&self.state).stop.replace(at_once) != Some(at_once)
    }

    async fn keep_telling(self: Arc<Self>) {
        loop {
            self.news.notified().await;
            let _ = tokio::time::timeout(GATHER, self.haste.notified()).await;
            let (session, standing, has_ended) = {
                let state = &mut *lock(&self.state);
                let from = std::mem::replace(&mut state.told, state.lasting.len());
                let (lasting, passing) = (state.lasting[from..].to_vec(), std::mem::take(&mut state.passing));
                (state.session.clone(), Standing::Taken { from, lasting, passing }, state.has_ended)
            };
            let is_refused =
                has_ended && matches!(&standing, Standing::Taken { lasting, .. } if lasting.is_empty());
            if let Some((session, _)) = session.filter(|_| !is_refused) {
                self.member.tell(&session, &self.jid, standing).await;
            }
            if has_ended {
                return;
            }
        }
    }

    /// The controller hears of the end first, and then it is made safe.
    fn end(&self, last: Result<Report, &str>) {
        let Some(Terms { results_key, is_fleeting, .. }) = &self.terms else { return };
        let (reports, failure) = {
            let state = &mut *lock(&self.state);
            if std::mem::replace(&mut state.has_ended, true) {
                return;
            }
            let (reports, failure) =
                (state.lasting.clone(), last.as_ref().err().map(|cause| (*cause).to_owned()));
            state.lasting.extend(last.ok());
            (reports, failure)
        };
        self.news.notify_one();
        self.haste.notify_one();
        if let Ok(sealed) =
            results_key.seal(purpose::OUTCOME, &Outcome { jid: self.jid.clone(), reports, failure })
        {
            self.member.keep(&self.jid, sealed, *is_fleeting);
        }
        lock(&self.member.running).remove(&self.jid);
    }
}

impl Hold {
    /// For a job that was refused, of which the caller will tell.
    pub fn disown(&self) {
        let line = &self.0;
        lock(&line.state).has_ended = true;
        lock(&line.member.running).remove(&line.jid);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let line = &self.0;
        let has_waited = line.terms.as_ref().is_some_and(|terms| terms.has_waited);
        let is_untouched =
            |state: &State| !state.has_ended && state.lasting.is_empty() && state.stop.is_none();
        if has_waited && line.member.is_closing.load(Ordering::Relaxed) && is_untouched(&lock(&line.state)) {
            line.member.ledger.release(&line.jid);
            return self.disown();
        }
        line.end(Err("The job did not run to its end, as the host's daemon stopped"));
    }
}

impl Uplink for Hold {
    fn ask(&self, question: Question) -> Result<Answer> {
        let Line { member, jid, terms, patience, state, is_over, .. } = &*self.0;
        match &question {
            Question::Grains(grains) => return member.store_grains_now(grains).map(|()| Answer::Noted),
            Question::Pillar { grains, .. } => member.note_grains(grains, true),
            _ => {}
        }
        let asking = Asking {
            jid,
            own_controller: &|| {
                lock(state).session.clone().filter(|(_, stays)| *stays).map(|(session, _)| session)
            },
            takes_any: terms.as_ref().is_none_or(|terms| !terms.has_own_tree),
            provisions: terms.as_ref().map_or(&[], |terms| &terms.provisions),
            patience: *patience,
            is_over,
        };
        member.link.wait(member.ask(asking, question))
    }

    fn report(&self, report: Report) {
        let line = &self.0;
        let Report::Event(event) = &report else { return line.end(Ok(report)) };
        match &**event {
            Event::Fired { tag, data } => {
                return line.member.announce(&Happening::Fired { tag: tag.clone(), data: data.clone() });
            }
            Event::End(_) => line.is_over.store(true, Ordering::Relaxed),
            _ => {}
        }
        if line.terms.is_some() {
            let state = &mut *lock(&line.state);
            if report.is_lasting() {
                state.lasting.push(report);
            } else if state.passing.len() < MOST_PASSING {
                state.passing.push(report);
            }
            line.news.notify_one();
        }
    }

    fn has_event_bus(&self) -> bool {
        true
    }
}
