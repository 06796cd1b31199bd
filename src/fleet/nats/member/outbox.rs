//! What a host has JetStream keep: its results, its grains and a sign of life. Each is sent until there is a receipt.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_nats::HeaderMap;
use futures_util::StreamExt;
use lang::bail;
use lang::error::{Context, Result};
use lang::json::Exact;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Member;
use super::orders::hello;
use crate::fleet::nats::message::purpose;
use crate::fleet::nats::streams::{self, RETURN_PARTS};
use crate::fleet::nats::{parcel, subject};
use crate::os::{lock, random_fraction};

const RECEIPT: &str = "Saltern-Receipt";

const RECEIPT_TIME: Duration = Duration::from_secs(10);

/// At most, and at least half of it.
const HELLO_EVERY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Grains {
    /// As JSON.
    unstored: Option<Vec<u8>>,
    /// Of the latest.
    digest: String,
}

impl Member {
    /// `are_all` if the controller's custom modules had their say. Other grains do not replace such.
    pub fn note_grains(&self, grains: &Exact, are_all: bool) {
        let known = &mut *lock(&self.grains);
        let had_all = self.has_all_grains.fetch_or(are_all, Ordering::Relaxed);
        let Ok(json) = serde_json::to_vec(grains) else { return };
        let digest = lang::digest::hex("sha256", &json).unwrap_or_default();
        if (are_all || !had_all) && digest != known.digest {
            *known = Grains { unstored: Some(json), digest };
            self.outbox.notify_one();
        }
    }

    /// So that the next job's target sees them.
    pub(super) fn store_grains_now(&self, grains: &Exact) -> Result<()> {
        self.note_grains(grains, true);
        self.link.wait(self.store_grains())
    }

    pub(super) async fn store_grains(&self) -> Result<()> {
        let _turn = self.storing_grains.lock().await;
        let Some(json) = lock(&self.grains).unstored.clone() else { return Ok(()) };
        let sealed = self.key.seal_bytes(purpose::GRAINS, &json)?;
        if sealed.len() > self.link.part_size() {
            tracing::warn!(
                "the grains take over {} KiB, so targets do not see them",
                self.link.part_size() >> 10
            );
        } else {
            self.store("grains", &sealed).await?;
        }
        lock(&self.grains).unstored.take_if(|latest| *latest == json);
        Ok(())
    }

    pub(super) async fn keep_storing(self: Arc<Self>) {
        let (mut connections, mut next_hello) = (self.link.connections.clone(), Instant::now());
        loop {
            self.link.until_up().await;
            let is_hello_due = connections.borrow_and_update().has_changed() || Instant::now() >= next_hello;
            if let Err(error) = self.store_all(is_hello_due).await {
                tracing::info!("the broker has not stored all yet: {error}");
                next_hello = Instant::now();
                sleep(Duration::from_secs(2).mul_f64(random_fraction())).await;
                continue;
            }
            if is_hello_due {
                next_hello = Instant::now() + HELLO_EVERY.mul_f64(0.5 + random_fraction() / 2.0);
                self.ledger.prune();
            }
            tokio::select! {
                _ = timeout_at(next_hello, self.outbox.notified()) => {}
                _ = connections.changed() => next_hello = Instant::now(),
            }
        }
    }

    pub(super) async fn store_all(&self, with_hello: bool) -> Result<()> {
        for jid in self.ledger.unstored() {
            // A larger one would push the others out, and is to be had from this host alone.
            let fits = |outcome: &Vec<u8>| outcome.len() <= RETURN_PARTS / 2 * self.link.part_size();
            if let Some(outcome) = self.ledger.outcome(&jid).filter(fits) {
                self.store("return", &outcome).await?;
            }
            self.ledger.mark_stored(&jid);
        }
        self.store_grains().await?;
        if with_hello {
            self.store("hello", &self.key.seal(purpose::HELLO, &hello())?).await?;
        }
        Ok(())
    }

    pub(super) async fn store(&self, leaf: &str, message: &[u8]) -> Result<()> {
        if !self.link.is_up() {
            bail!("the broker can't be reached");
        }
        let mut receipts = self.link.listen(self.address.down("stored")).await?;
        for part in parcel::split(message, self.link.part_size())? {
            let (token, mut headers) = (subject::token()?, HeaderMap::new());
            headers.insert(RECEIPT, token.as_str());
            let stored = async {
                self.link
                    .client
                    .publish_with_headers(self.address.up(leaf), headers, part.into())
                    .await
                    .ok()?;
                while streams::header(&receipts.next().await?, RECEIPT) != Some(&token) {}
                Some(())
            };
            timeout(RECEIPT_TIME, stored).await.ok().flatten().context("JetStream gave no receipt")?;
        }
        Ok(())
    }
}
