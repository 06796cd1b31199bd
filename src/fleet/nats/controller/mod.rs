//! A controller's end: the [`Way`] to its hosts, and what `serve`, `hosts` and `events` need.

mod desk;
mod facts;
mod scheduled;
mod server;
mod shelf;
mod trip;
mod waiting;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use async_nats::{Request, RequestErrorKind, Subscriber};
pub use facts::Contact;
use futures_util::StreamExt;
use lang::error::Result;
use lang::value::Map;
pub use server::Server;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
pub use trip::is_absence;
use trip::{Signal, Trip};

use super::link::{Absence, Link, is_bounce};
use super::message::{Happening, Order, Tidings, purpose};
use super::papers::{Controller, Paper};
use super::parcel::Assembler;
use super::seal::Key;
use super::streams::Streams;
use super::subject::{self, Address};
use crate::config::Opts;
use crate::fleet::wire::{Assignment, MOST_HEARD};
use crate::fleet::{Errand, Visit, Way};
use crate::job::remote::Shared;
use crate::os::lock;

pub struct Broker {
    post: Arc<Post>,
    desk: Once,
}

/// What a controller's tasks share.
struct Post {
    link: Link,
    streams: Streams,
    /// On how many servers a new stream is kept.
    replicas: usize,
    secret: Key,
    /// What hosts address this process by.
    session: String,
    /// By id, as last read.
    roll: Mutex<Option<HashMap<String, Address>>>,
    /// Held while the roll is read for want of any.
    first_reading: tokio::sync::Mutex<()>,
    /// By host and job: who waits for tidings.
    listeners: Mutex<BTreeMap<(String, String), UnboundedSender<Signal>>>,
}

impl Broker {
    pub fn open(opts: &Opts) -> Result<Self> {
        let post = Post::open(opts, Absence::Fail)?;
        let tidings =
            post.link.wait(post.link.listen(subject::from_all(&format!("tell.{}", post.session))))?;
        let bounces = post.link.wait(post.link.listen(format!("saltern.bounce.{}.>", post.session)))?;
        post.link.spawn(post.clone().sort_tidings(tidings));
        post.link.spawn(post.clone().sort_bounces(bounces));
        Ok(Self { post, desk: Once::new() })
    }

    fn set_out(&self, visit: Visit, assignment: Option<Assignment>, stays: bool) {
        let post = &self.post;
        self.desk.call_once(|| post.link.spawn(desk::attend(post.clone(), visit.fleet.clone(), false)));
        let signals = post.expect(&visit.host, &visit.jid);
        post.link.spawn(Trip::make(post.clone(), visit, assignment, stays, signals));
    }
}

impl Way for Broker {
    fn hosts(&self) -> Result<Vec<String>> {
        let mut ids: Vec<_> = self.post.link.wait(self.post.read_roll())?.iter().map(Address::id).collect();
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    fn most_at_once(&self) -> Option<usize> {
        None
    }

    fn announce(&self, errand: &Errand) {
        let Errand { jid, call, target, hosts, .. } = errand;
        let (jid, function, target, hosts) =
            (jid.clone(), call.function.clone(), target.clone(), hosts.clone());
        let (post, user) = (self.post.clone(), crate::os::process::user());
        if let Ok(sealed) =
            post.secret.seal(purpose::EVENT, &Happening::Sent { jid, function, target, hosts, user })
        {
            self.post.link.spawn(async move { _ = post.link.send("saltern.event", &sealed, None).await });
        }
    }

    fn is_served(&self) -> bool {
        let link = &self.post.link;
        let probe = Request::new().timeout(Some(Duration::from_millis(50)));
        // No host has this address, so a server leaves it unanswered. Only the lack of one is reported.
        let outcome =
            link.wait(link.client.send_request(format!("saltern.up.nobody.ask.{}", subject::ANY), probe));
        !outcome.is_err_and(|error| error.kind() == RequestErrorKind::NoResponders)
    }

    fn start(&self, visit: Visit, assignment: Assignment) {
        let stays = !visit.is_detached;
        self.set_out(visit, Some(assignment), stays);
    }

    fn follow(&self, visit: Visit, waits: bool) {
        self.set_out(visit, None, waits);
    }

    fn cancel(&self, host: &str, jid: &str, reason: &str, at_once: bool) {
        self.post.signal(host.into(), jid.into(), Signal::Stop(reason.into(), at_once));
    }

    /// Results expire by themselves, and another controller may want them yet.
    fn settle(&self, _: &str, _: &str) {}

    fn close(&self) {
        self.post.link.flush();
    }

    fn grains(&self, hosts: &[String]) -> Result<Vec<Option<Map>>> {
        self.post.link.wait(self.post.grains(hosts))
    }

    /// A host stores its own.
    fn keep_grains(&self, _: &str, _: Map) -> Result<()> {
        Ok(())
    }

    fn has_lasting_mine(&self) -> bool {
        true
    }

    fn shared(&self, hosts: &[String], name: &str) -> Result<Vec<Option<Shared>>> {
        self.post.link.wait(self.post.shared(hosts, name))
    }

    fn share(&self, host: &str, entries: Vec<(String, Option<Shared>)>, is_all: bool) -> Result<()> {
        self.post.link.wait(self.post.share(host, &entries, is_all))
    }
}

impl Post {
    fn open(opts: &Opts, absence: Absence) -> Result<Arc<Self>> {
        let Controller { servers, secret, replicas } = Controller::read(&opts.config_dir)?;
        let link = Link::open(opts, &servers, "controller", absence)?;
        Ok(Arc::new(Self {
            streams: Streams(link.clone()),
            link,
            replicas,
            secret,
            session: subject::token()?,
            roll: Mutex::default(),
            first_reading: Default::default(),
            listeners: Mutex::default(),
        }))
    }

    async fn read_roll(&self) -> Result<Vec<Address>> {
        let all = self.streams.roll().await?;
        *lock(&self.roll) = Some(all.iter().map(|address| (address.id(), address.clone())).collect());
        Ok(all)
    }

    async fn address(&self, id: &str) -> Result<Option<Address>> {
        let _turn = self.first_reading.lock().await;
        if lock(&self.roll).is_none() {
            self.read_roll().await?;
        }
        Ok(lock(&self.roll).as_ref().and_then(|roll| roll.get(id).cloned()))
    }

    /// The signals end when another is expected for the same host and job.
    fn expect(&self, host: &str, jid: &str) -> UnboundedReceiver<Signal> {
        let (sender, signals) = mpsc::unbounded_channel();
        lock(&self.listeners).insert((host.into(), jid.into()), sender);
        signals
    }

    fn signal(&self, host: String, jid: String, signal: Signal) {
        if let Some(listener) = lock(&self.listeners).get(&(host, jid)) {
            let _ = listener.send(signal);
        }
    }

    /// Only a whole message says which job it is about.
    fn signal_arrival(&self, host: &str) {
        let listeners = lock(&self.listeners);
        let own = listeners.range((host.to_owned(), String::new())..).take_while(|((id, _), _)| id == host);
        own.for_each(|(_, listener)| drop(listener.send(Signal::Arriving)));
    }

    /// If the host is not connected, its listener gets a bounce.
    async fn send(&self, address: &Address, order: &Order) -> Result<()> {
        let sealed = self.secret.for_host(address).seal(purpose::ORDER, order)?;
        let bounce = format!("saltern.bounce.{}.{address}.j{}", self.session, order.jid);
        self.link.send(&address.down("order"), &sealed, Some(&bounce)).await
    }

    async fn sort_tidings(self: Arc<Self>, mut tidings: Subscriber) {
        let mut parts = Assembler::new(MOST_HEARD as usize);
        while let Some(message) = tidings.next().await {
            let Some(address) = Address::of_sender(&message.subject) else { continue };
            let Some(sealed) = parts.add(&message.subject, &message.payload) else {
                self.signal_arrival(&address.id());
                continue;
            };
            match self.secret.for_host(&address).open(purpose::TIDINGS, &sealed) {
                Ok(Tidings { jid, standing }) => {
                    self.signal(address.id(), jid, Signal::Told(standing, sealed.len()))
                }
                Err(error) => tracing::warn!("cannot read what {} says: {error}", address.id()),
            }
            // Its listener is to count what a host sends before more of that is read.
            tokio::task::yield_now().await;
        }
    }

    async fn sort_bounces(self: Arc<Self>, mut bounces: Subscriber) {
        while let Some(message) = bounces.next().await {
            let jid = message.subject.rsplit_once(".j").map(|(_, jid)| jid.to_owned());
            if let Some((address, jid)) =
                Address::at(&message.subject, 3).zip(jid).filter(|_| is_bounce(&message))
            {
                self.signal(address.id(), jid, Signal::Bounced);
            }
        }
    }
}
