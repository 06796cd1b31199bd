//! Orders that wait in JetStream for a host that is off.
//!
//! Such a host gets a consumer, which delivers them whenever the host listens. The host can't acknowledge one, so it
//! gets it again and again until a controller hears that it is done, or until it expires.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{HeaderMap, Subscriber};
use futures_util::StreamExt;
use lang::error::Result;
use serde_json::json;

use super::Post;
use crate::fleet::Office;
use crate::fleet::nats::message::{Order, purpose};
use crate::fleet::nats::parcel;
use crate::fleet::nats::streams::{self, JOBS};
use crate::fleet::nats::subject::Address;
use crate::fleet::wire::{Assignment, Offer};
use crate::job::event::now;
use crate::job::journal;
use crate::job::remote::Item;

const REDELIVER_AFTER: Duration = Duration::from_secs(15);

const EXPIRES: &str = "Saltern-Expires";

/// The most bytes of files that go with a job.
const MOST_PROVISIONS: u64 = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Absent,
    Waits,
    Expired,
}

fn subject(address: &Address, jid: &str, part: impl std::fmt::Display) -> String {
    format!("saltern.job.{address}.{jid}.{part}")
}

/// The listings and the custom modules, if they are small. The library has looked all of them up already.
pub fn provisions(office: &Office, Assignment { current, .. }: &Assignment) -> Vec<(Item, Option<Offer>)> {
    let size: u64 = current.iter().filter_map(|(_, stamp)| Some(stamp.as_ref()?.size)).sum();
    let wanted: Vec<_> =
        current.iter().filter(|_| size <= MOST_PROVISIONS).map(|(item, _)| (item.clone(), None)).collect();
    let offers = office.library().offers(office, &wanted).unwrap_or_default();
    wanted.into_iter().map(|(item, _)| item).zip(offers).collect()
}

impl Post {
    /// It takes the place of any earlier order about the same job.
    pub(super) async fn leave(&self, address: &Address, order: &Order) -> Result<()> {
        let consumer = json!({
            "durable_name": address.tag(), "description": address.id(),
            "filter_subject": format!("saltern.job.{address}.>"), "deliver_subject": address.down("waiting"),
            "deliver_policy": "all", "ack_policy": "explicit", "ack_wait": streams::nanoseconds(REDELIVER_AFTER),
        });
        if self.consumer(address).await?.is_none() {
            let operation = format!("CONSUMER.DURABLE.CREATE.{JOBS}.{}", address.tag());
            self.streams.call(&operation, json!({"stream_name": JOBS, "config": consumer})).await?;
        }
        let mut headers = HeaderMap::new();
        match &order.job {
            Some(job) => headers.insert(EXPIRES, job.expires.to_string()),
            None => self.withdraw(address, &order.jid).await?,
        }
        let sealed = self.secret.for_host(address).seal(purpose::ORDER, order)?;
        for (place, part) in parcel::split(&sealed, self.link.part_size())?.iter().enumerate() {
            self.streams.put(&subject(address, &order.jid, place), headers.clone(), part).await?;
        }
        Ok(())
    }

    pub(super) async fn withdraw(&self, address: &Address, jid: &str) -> Result<()> {
        match self.streams.last(JOBS, &subject(address, jid, 0)).await? {
            Some(_) => self.streams.remove(JOBS, &subject(address, jid, "*")).await,
            None => Ok(()),
        }
    }

    async fn consumer(&self, address: &Address) -> Result<Option<serde_json::Value>> {
        self.streams.call(&format!("CONSUMER.INFO.{JOBS}.{}", address.tag()), serde_json::Value::Null).await
    }

    pub(super) async fn fate(&self, address: &Address, jid: &str) -> Result<Fate> {
        let first = self.streams.last(JOBS, &subject(address, jid, 0)).await?;
        Ok(match first.and_then(|first| streams::header(&first, EXPIRES)?.parse::<f64>().ok()) {
            None => Fate::Absent,
            Some(expires) if expires > now() => Fate::Waits,
            Some(_) => Fate::Expired,
        })
    }

    /// Whether the host has not been there since the job was left for it.
    pub(super) async fn is_undelivered(&self, address: &Address, jid: &str) -> Result<bool> {
        let first = self.streams.last(JOBS, &subject(address, jid, 0)).await?;
        let consumer = self.consumer(address).await?.unwrap_or_default();
        let [count, last] = ["consumer_seq", "stream_seq"].map(|key| consumer["delivered"][key].as_u64());
        Ok(first.is_some_and(|first| {
            count == Some(0) || last.is_some_and(|last| last < streams::sequence(&first))
        }))
    }

    /// Removes each order of which its host says that it has no more use for it.
    pub(super) async fn clear_away(self: Arc<Self>, mut done: Subscriber) {
        while let Some(message) = done.next().await {
            let jid = message.subject.rsplit('.').next().filter(|jid| journal::time_of(jid).is_some());
            if let Some((address, jid)) = Address::of_sender(&message.subject).zip(jid)
                && let Err(error) = self.withdraw(&address, jid).await
            {
                tracing::warn!("cannot remove job {jid} for {}: {error}", address.id());
            }
        }
    }
}
