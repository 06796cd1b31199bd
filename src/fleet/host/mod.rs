//! A host's end of a fleet job: it runs here as any other, but its files and its pillar are the controller's.

mod cache;
mod urls;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use cache::Cache;
use lang::error::{Error, Result};
use lang::json::{Exact, Plain};
use lang::value::Value;
use lang::{bail, digest};
pub use urls::Urls;

use super::wire::{Answer, Assignment, Question, Report};
use crate::config::{Config, Opts};
use crate::job::event::{self, End, Event, Observer};
use crate::job::protocol::{Caller, Context};
use crate::job::remote::{Chore, Need};
use crate::job::{Call, journal};
use crate::supervise::{Asker, JobEnd, Order, Outside, Supervisor};

/// One job's line to its controller.
pub trait Uplink: Send + Sync {
    /// Waits for the answer, for as long as one may come.
    fn ask(&self, question: Question) -> Result<Answer>;
    /// It must not wait, as the job's own thread calls it.
    fn report(&self, report: Report);
    /// Whether an [`Event::Fired`] reaches anyone.
    fn has_event_bus(&self) -> bool;
}

/// Ties a job to its controller. It meets the job's needs, and as an observer tells of its events.
pub struct Tether {
    jid: String,
    uplink: Arc<dyn Uplink>,
    cache: Cache,
    urls: Urls,
    /// The grains have yet to be sent.
    owes_grains: AtomicBool,
    /// The job's, with the time of the grains file when it began.
    context: OnceLock<(Context, Option<SystemTime>)>,
}

/// The options of an assignment on this host.
pub fn opts(config: &Config, flags: &lang::value::Map, assignment: &Assignment) -> Result<Opts> {
    let mut options = assignment.options.map();
    options.insert("__controller", true);
    config.clone().overlaid(&options)?.settle(flags)
}

impl Tether {
    pub fn new(opts: &Opts, assignment: &Assignment, uplink: Arc<dyn Uplink>) -> Arc<Self> {
        Arc::new(Self {
            jid: assignment.jid.clone(),
            uplink,
            cache: Cache::new(opts, assignment),
            urls: Urls::new(opts),
            owes_grains: assignment.wants_grains.into(),
            context: OnceLock::new(),
        })
    }

    /// It waits for the run lock, so that controllers take turns. Give it this tether as its observer, too.
    pub fn order(self: &Arc<Self>, assignment: Assignment, opts: Opts, caller: Caller) -> Order {
        let (call, context) =
            (assignment.call(), Context { jid: assignment.jid, opts, caller, compiled: None, trail: None });
        self.context.get_or_init(|| (context.clone(), grains_time(&context.opts)));
        let order = Order {
            queue: true,
            earlier: assignment.earlier,
            has_secrets: assignment.is_secret,
            started_by: assignment.started_by,
            outside: Some(self.clone()),
            ..Order::new(call, context)
        };
        if !assignment.secrets.is_empty() {
            order.secrets.learn(&assignment.secrets);
        }
        order
    }

    /// For a job that began on this host. Give it this tether as an observer, too.
    pub fn adopt(self: &Arc<Self>, order: &mut Order) -> Result<()> {
        let mut options = order.context.opts.raw().clone();
        options.insert("__controller", true);
        order.context.opts = Opts::new(options)?;
        order.outside = Some(self.clone());
        self.context.get_or_init(|| (order.context.clone(), grains_time(&order.context.opts)));
        Ok(())
    }

    /// Makes the last report, once the controller has any grains that it lacks or that the job has set.
    pub fn finish(self: &Arc<Self>, supervisor: &Arc<Supervisor>, end: JobEnd) {
        if let Some((context, before)) = self.context.get()
            && (self.owes_grains.load(Ordering::Relaxed) || grains_time(&context.opts) != *before)
        {
            let grains =
                supervisor.do_chore(Chore::Grains, context.clone(), Arc::default(), Some(self.clone()));
            if let Err(error) = grains.and_then(|grains| self.uplink.ask(Question::Grains(Exact(grains)))) {
                tracing::info!("cannot send the grains: {error}");
            }
        }
        self.cache.remember_use();
        let mut outcome = end.returned.value;
        self.urls.put_in_outcome(&mut outcome, end.returned.retcode);
        self.uplink.report(Report::Returned(Some(outcome.map(Exact))));
    }
}

/// The reports of a job that could not begin.
pub fn refusal(jid: &str, call: &Call, error: Error) -> [Report; 3] {
    let (time, text) = (event::now(), Some(error.to_string()));
    let end = End { time, retcode: 1, stopped: None, value: Plain(Value::Null), error: text, summary: None };
    let header = journal::header(jid, call, &Opts::default());
    [Event::Job(header).into(), Event::End(end).into(), Report::Returned(Some(Err(error)))]
}

fn grains_time(opts: &Opts) -> Option<SystemTime> {
    crate::grains::file(opts).metadata().and_then(|file| file.modified()).ok()
}

/// Enough to tell a few names apart.
pub(super) fn short_digest(text: &str) -> String {
    digest::hex("sha256", text.as_bytes()).unwrap_or_default().chars().take(16).collect()
}

impl Outside for Tether {
    fn meet(&self, need: Need, asker: &Asker) -> Result<Value> {
        let question = match need {
            Need::Files { items, at_most } => {
                return Ok(self.cache.fetch(&items, at_most, &*self.uplink)?.into());
            }
            Need::Pillar { grains, saltenv, pillarenv, inline } => {
                self.owes_grains.store(false, Ordering::Relaxed);
                Question::Pillar {
                    grains: Exact(grains.into()),
                    saltenv,
                    pillarenv,
                    inline: Exact(inline.into()),
                }
            }
            Need::Mine { target, name } => Question::Mine { target, name },
            Need::Share { entries, is_all } => Question::Share { entries: Exact(entries.into()), is_all },
            Need::Dispatch(_) | Need::Gather(_) => {
                bail!("a host can send no job to another; orchestrate on the controller")
            }
        };
        Ok(match self.uplink.ask(question)? {
            Answer::Pillar { pillar, secrets } => {
                if !secrets.is_empty() {
                    asker.secrets.learn(&secrets);
                }
                pillar.0
            }
            Answer::Mine(found) => found.0,
            _ => Value::Null,
        })
    }
}

impl Observer for Tether {
    fn has_event_bus(&self) -> bool {
        self.uplink.has_event_bus()
    }

    /// Of a child job, only what it prints or fires is told: its result is in its parent's.
    fn observe(&self, jid: &str, event: &Event) {
        let is_told = match event {
            Event::Print { .. } | Event::Output { .. } | Event::Log { .. } | Event::Fired { .. } => true,
            Event::Job(_) | Event::Plan { .. } | Event::Start { .. } | Event::Result(_) | Event::End(_) => {
                jid == self.jid
            }
            _ => false,
        };
        if is_told {
            let mut event = event.clone();
            self.urls.put_in_event(&mut event);
            self.uplink.report(event.into());
        }
    }
}
