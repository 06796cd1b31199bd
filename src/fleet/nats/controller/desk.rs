//! Answers hosts' questions, a few at a time, and tells those that wait that they have not been forgotten.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use lang::error::{Context, Result};
use tokio::sync::Semaphore;

use super::Post;
use super::shelf::Shelf;
use crate::fleet::Fleet;
use crate::fleet::nats::message::{HEARTBEAT, Query, Reply, purpose};
use crate::fleet::nats::parcel::Assembler;
use crate::fleet::nats::subject::{self, ANY, Address};
use crate::fleet::wire::Question;
use crate::job::remote::Item;
use crate::os::lock;

const LARGEST_QUESTION: usize = 16 << 20;

/// How many questions of one host are held. It asks a further one again when it has heard nothing.
const MOST_HELD: usize = 16;

/// How often git remotes are fetched at most, as with Salt's `gitfs_update_interval`.
const FETCH_EVERY: Duration = Duration::from_secs(60);

struct Desk {
    post: Arc<Post>,
    fleet: Arc<Fleet>,
    shelf: Shelf,
    /// A pillar may be slow, and is not to hold files up.
    pillar_turns: Semaphore,
    other_turns: Semaphore,
    held: Mutex<HashMap<Address, usize>>,
    /// From when on the file roots are looked at anew. A single job keeps to what it first saw.
    stale_from: Option<Mutex<Instant>>,
}

/// With `is_for_all`, it shares the questions that are for no one controller with others that do.
pub async fn attend(post: Arc<Post>, fleet: Arc<Fleet>, is_for_all: bool) {
    let subject = subject::from_all(&format!("ask.{}", if is_for_all { ANY } else { &post.session }));
    let Ok(mut queries) = post.link.client.queue_subscribe(subject, "serve".into()).await else { return };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let turns = || Semaphore::new((2 * cores).max(4));
    let desk = Arc::new(Desk {
        shelf: Shelf::default(),
        pillar_turns: turns(),
        other_turns: turns(),
        held: Mutex::default(),
        stale_from: is_for_all.then(|| Instant::now().into()),
        post,
        fleet,
    });
    let mut parts = Assembler::new(LARGEST_QUESTION);
    while let Some(message) = queries.next().await {
        let Some(address) = Address::of_sender(&message.subject) else { continue };
        let Some(sealed) = parts.add(&message.subject, &message.payload) else { continue };
        if lock(&desk.held).get(&address).is_none_or(|held| *held < MOST_HELD) {
            desk.take(address, &sealed);
        }
    }
}

impl Desk {
    fn take(self: &Arc<Self>, address: Address, sealed: &[u8]) {
        match self.post.secret.for_host(&address).open::<Query>(purpose::QUERY, sealed) {
            Ok(query) if subject::is_token(&query.token) => {
                *lock(&self.held).entry(address.clone()).or_default() += 1;
                self.post.link.spawn(self.clone().see_to(address, query));
            }
            Ok(_) => {}
            Err(error) => tracing::warn!("cannot read what {} asks: {error}", address.id()),
        }
    }

    async fn see_to(self: Arc<Self>, address: Address, query: Query) {
        let (inbox, key) =
            (address.down(&format!("answer.{}", query.token)), self.post.secret.for_host(&address));
        let is_pillar = matches!(query.question, Question::Pillar { .. });
        let mut work = std::pin::pin!(async {
            let _turn = if is_pillar { &self.pillar_turns } else { &self.other_turns }.acquire().await;
            let (desk, address, inbox, key) = (self.clone(), address.clone(), inbox.clone(), key.clone());
            let answer = move || {
                let reply =
                    desk.reply(&address, query, &inbox).unwrap_or_else(|error| Reply::Answer(Err(error)));
                key.seal(&inbox, &reply)
            };
            tokio::task::spawn_blocking(answer).await.context("the question met a bug in saltern")?
        });
        let sealed = loop {
            match (tokio::time::timeout(HEARTBEAT, &mut work).await, key.seal(&inbox, &Reply::Wait)) {
                (Ok(sealed), _) => {
                    break sealed.or_else(|error| key.seal(&inbox, &Reply::Answer(Err(error))));
                }
                (Err(_), wait) => _ = self.post.link.send(&inbox, &wait.unwrap_or_default(), None).await,
            }
        };
        // The host asks again if this is lost.
        let _ = self.post.link.send(&inbox, &sealed.unwrap_or_default(), None).await;
        let mut held = lock(&self.held);
        if let Some(count @ 2..) = held.remove(&address) {
            held.insert(address.clone(), count - 1);
        }
    }

    fn reply(
        &self,
        address: &Address,
        Query { jid, question, is_direct, .. }: Query,
        inbox: &str,
    ) -> Result<Reply> {
        let host = address.id();
        // It may have been enrolled since the roll was read.
        lock(&self.post.roll).iter_mut().for_each(|roll| drop(roll.insert(host.clone(), address.clone())));
        let ask = |question| self.fleet.answer(&host, &jid, question);
        match &question {
            Question::Piece { item, digest, offset } if !is_direct => {
                match self.shelf.deliver(&self.post, &ask, item, digest, *offset, inbox) {
                    Ok(reply) => return Ok(reply),
                    Err(error) => tracing::info!("{host} gets a file without JetStream: {error}"),
                }
            }
            Question::Files(wanted) if wanted.iter().any(|(item, _)| !matches!(item, Item::File { .. })) => {
                return self.with_fresh_library(|| ask(question)).map(|answer| Reply::Answer(Ok(answer)));
            }
            _ => {}
        }
        Ok(Reply::Answer(ask(question)))
    }

    /// A listing is as new as it can be while looking at the roots takes no more than a tenth of the time.
    fn with_fresh_library<T>(&self, work: impl FnOnce() -> T) -> T {
        let (office, began) = (&self.fleet.office, Instant::now());
        let Some(stale_from) = &self.stale_from else { return work() };
        {
            let mut stale_from = lock(stale_from);
            if began < *stale_from {
                drop(stale_from);
                return work();
            }
            *stale_from = began + FETCH_EVERY;
            office.renew_library();
        }
        let done = work();
        if !office.opts.gitfs_remotes.is_truthy() {
            *lock(stale_from) = began + (began.elapsed() * 10).min(FETCH_EVERY);
        }
        done
    }
}
