//! A host's end. It knows no daemon: jobs go to a [`Workshop`].

mod asking;
mod ledger;
mod line;
mod orders;
mod outbox;
mod scheduled;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lang::error::Result;
use lang::json::Exact;
use ledger::Ledger;
#[cfg(test)]
pub use ledger::Taken;
use line::Line;
use tokio::sync::Notify;

use super::link::{Absence, Link};
use super::message::{Happening, Standing, Tidings, purpose};
use super::papers::Host;
use super::seal::Key;
use super::subject::Address;
use crate::config::Opts;
use crate::fleet::host::{Tether, Uplink};
use crate::fleet::wire::Assignment;
use crate::supervise::Order;

/// What a host's cache calls the tree that all of a fleet's controllers have.
pub const TREE: &str = "fleet";

/// How long a job waits for a `serve` while a person waits for the job.
pub const BRIEFLY: Duration = Duration::from_secs(5);

/// Where a host's jobs run.
pub trait Workshop: Send + Sync {
    /// Unless it refuses, the job must end with its last report, or else `uplink` is dropped without any.
    fn accept(&self, assignment: Assignment, uplink: Arc<dyn Uplink>) -> Result<()>;
    /// The arguments are those of [`Handle::stop`](crate::supervise::Handle::stop).
    fn stop(&self, jid: &str, reason: String, at_once: bool);
}

pub struct Member {
    link: Link,
    address: Address,
    key: Key,
    opts: Opts,
    ledger: Ledger,
    /// By id, the controllers' jobs that have not ended.
    running: Mutex<HashMap<String, Arc<Line>>>,
    /// The ids and sealed outcomes of the last few jobs that are in no ledger.
    recent: Mutex<VecDeque<(String, Vec<u8>)>>,
    grains: Mutex<outbox::Grains>,
    /// Held while grains are stored, so that older ones can't come last.
    storing_grains: tokio::sync::Mutex<()>,
    /// The grains that it has are those of a job with the controller's custom modules.
    has_all_grains: AtomicBool,
    /// It takes no further job.
    is_closing: AtomicBool,
    /// There is something new to store.
    outbox: Notify,
    /// The same for scheduled jobs, with what is held while they are stored.
    scheduled: Notify,
    storing_scheduled: tokio::sync::Mutex<()>,
}

impl Member {
    /// A `lasting` one starts even while the broker is down.
    pub fn connect(opts: &Opts, lasting: bool) -> Result<Arc<Self>> {
        let Host { servers, address, key } = Host::of(opts)?;
        Ok(Arc::new(Self {
            link: Link::open(
                opts,
                &servers,
                "host",
                if lasting { Absence::KeepTrying } else { Absence::Fail },
            )?,
            address,
            key,
            opts: opts.clone(),
            ledger: Ledger::new(opts),
            running: Mutex::default(),
            recent: Mutex::default(),
            grains: Mutex::default(),
            storing_grains: Default::default(),
            has_all_grains: false.into(),
            is_closing: false.into(),
            outbox: Notify::new(),
            scheduled: Notify::new(),
            storing_scheduled: Default::default(),
        }))
    }

    /// Takes controllers' jobs from now on. Only one process may.
    pub fn join(self: &Arc<Self>, workshop: Arc<dyn Workshop>) {
        self.close_interrupted();
        self.link.spawn(self.clone().take_orders(workshop));
    }

    /// Leaves further jobs for the next process, to which they are sent again.
    pub fn take_no_more(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    /// Gives a job that began on this host the files and the pillar of a `serve`. It waits so long for one to be there.
    pub fn tie(self: &Arc<Self>, order: &mut Order, patience: Duration) -> Result<Arc<Tether>> {
        let (jid, call) = (order.context.jid.clone(), &order.call);
        let assignment = Assignment {
            jid: jid.clone(),
            function: call.function.clone(),
            args: Exact(call.args.positional.clone().into()),
            tree: TREE.into(),
            ..Assignment::default()
        };
        let tether = Tether::new(&order.context.opts, &assignment, Line::own(self, jid, patience));
        tether.adopt(order).map(|()| tether)
    }

    /// Tells `saltern events`, if anyone is listening.
    pub fn announce(self: &Arc<Self>, happening: &Happening) {
        if let Ok(sealed) = self.key.seal(purpose::EVENT, happening) {
            let member = self.clone();
            self.link
                .spawn(async move { _ = member.link.send(&member.address.up("event"), &sealed, None).await });
        }
    }

    /// Gives what is under way a moment to reach the broker.
    pub fn flush(&self) {
        self.link.flush();
    }

    /// The same, with the results that the broker lacks and a last sign of life.
    pub fn leave(&self) {
        if self.link.is_up() {
            let all = async { tokio::join!(self.store_all(true), self.store_scheduled()) };
            let _ = self.link.wait(async { tokio::time::timeout(Duration::from_secs(2), all).await });
        }
        self.flush();
    }

    /// The controller asks again for what is lost.
    async fn tell(&self, session: &str, jid: &str, standing: Standing) {
        if let Ok(sealed) = self.key.seal(purpose::TIDINGS, &Tidings { jid: jid.to_owned(), standing }) {
            let _ = self.link.send(&self.address.up(&format!("tell.{session}")), &sealed, None).await;
        }
    }

    fn lacks_grains_for(&self, assignment: &Assignment) -> bool {
        use crate::job::remote::Item;
        let is_custom = |item: &Item| matches!(item, Item::File { name, .. } if name.starts_with("_grains/"));
        !self.has_all_grains.load(Ordering::Relaxed)
            && assignment.current.iter().any(|(item, _)| is_custom(item))
    }
}
