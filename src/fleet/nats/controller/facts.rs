//! What JetStream knows of each host: its last contact, its grains and its mine.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::{HeaderMap, Message};
use chrono::{DateTime, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};
use lang::bail;
use lang::error::{Context, Result};
use lang::json::Exact;
use lang::value::Map;
use serde::de::DeserializeOwned;

use super::trip::Signal;
use super::{Broker, Post};
use crate::fleet::nats::message::{Hello, Order, Standing, purpose};
use crate::fleet::nats::parcel::Assembler;
use crate::fleet::nats::streams::{self, GRAINS, HELLOS, MINE};
use crate::fleet::nats::subject::Address;
use crate::job::remote::Shared;

/// How many hosts are read about at once.
const AT_ONCE: usize = 128;

/// One message has all of a host's entries, so that a host takes only so much room.
type Mine = BTreeMap<String, Shared>;

pub struct Contact {
    pub id: String,
    pub is_connected: bool,
    /// Both are missing for a host that has never been there.
    pub last: Option<DateTime<Utc>>,
    pub version: Option<String>,
}

impl Broker {
    /// Each enrolled host, which has so long to say that it is there.
    pub fn contacts(&self, patience: Duration) -> Result<Vec<Contact>> {
        let post = &self.post;
        let roll = post.link.wait(post.read_roll())?;
        let all = stream::iter(&roll).map(|address| post.contact(address, patience));
        let mut all: Vec<Contact> = post.link.wait(all.buffer_unordered(8 * AT_ONCE).try_collect())?;
        all.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(all)
    }
}

impl Post {
    async fn contact(&self, address: &Address, patience: Duration) -> Result<Contact> {
        let (id, mut signals) = (address.id(), self.expect(&address.id(), ""));
        self.send(address, &Order { session: Some(self.session.clone()), ..Order::default() }).await?;
        if let Ok(Some(Signal::Told(Standing::Here(Hello { version }), _))) =
            tokio::time::timeout(patience, signals.recv()).await
        {
            return Ok(Contact { id, is_connected: true, last: Some(Utc::now()), version: Some(version) });
        }
        let stored = self.streams.last(HELLOS, &address.up("hello")).await?;
        let hello =
            stored.as_ref().and_then(|stored| self.open_own::<Hello>(address, purpose::HELLO, stored));
        let last = stored.as_ref().and_then(time_of);
        Ok(Contact { id, is_connected: false, last, version: hello.map(|hello| hello.version) })
    }

    /// Reads a message of one part that a host has stored.
    fn open_own<T: DeserializeOwned>(&self, address: &Address, purpose: &str, stored: &Message) -> Option<T> {
        let opened =
            self.secret.for_host(address).open(purpose, &Assembler::new(0).add("", &stored.payload)?);
        opened
            .inspect_err(|error| tracing::warn!("cannot read the {purpose} of {}: {error}", address.id()))
            .ok()
    }

    pub(super) async fn grains(&self, hosts: &[String]) -> Result<Vec<Option<Map>>> {
        let read = async |id: &String| {
            let Some(address) = self.address(id).await? else { return Ok(None) };
            let stored = self.streams.last(GRAINS, &address.up("grains")).await?;
            Ok(stored
                .and_then(|it| self.open_own::<Exact>(&address, purpose::GRAINS, &it))
                .map(|it| it.map()))
        };
        stream::iter(hosts).map(read).buffered(AT_ONCE).try_collect().await
    }

    /// With its place in the stream. Only controllers can read it, as an entry may be for some hosts only.
    async fn mine(&self, address: &Address) -> Result<(Mine, u64)> {
        let subject = format!("saltern.mine.{address}");
        let Some(stored) = self.streams.last(MINE, &subject).await? else { return Ok(Default::default()) };
        let mine = self.secret.open(&format!("{} {address}", purpose::MINE), &stored.payload);
        Ok((
            mine.with_context(|| format!("cannot read the mine of {}", address.id()))?,
            streams::sequence(&stored),
        ))
    }

    pub(super) async fn shared(&self, hosts: &[String], name: &str) -> Result<Vec<Option<Shared>>> {
        let read = async |id: &String| match self.address(id).await? {
            Some(address) => self.mine(&address).await.map(|(mut mine, _)| mine.remove(name)),
            None => Ok(None),
        };
        stream::iter(hosts).map(read).buffered(AT_ONCE).try_collect().await
    }

    pub(super) async fn share(
        &self,
        id: &str,
        entries: &[(String, Option<Shared>)],
        is_all: bool,
    ) -> Result<()> {
        let address = self.address(id).await?.context("the host is not enrolled")?;
        for attempt in 0..20 {
            let (mut mine, sequence) = self.mine(&address).await?;
            if sequence == 0 && entries.is_empty() {
                return Ok(());
            }
            mine.retain(|name, _| !is_all && entries.iter().all(|(changed, _)| changed != name));
            mine.extend(entries.iter().filter_map(|(name, entry)| Some((name.clone(), entry.clone()?))));
            let sealed = self.secret.seal(&format!("{} {address}", purpose::MINE), &mine)?;
            let mut headers = HeaderMap::new();
            headers.insert("Nats-Expected-Last-Subject-Sequence", sequence.to_string());
            let stored = self.streams.put(&format!("saltern.mine.{address}"), headers, &sealed).await;
            if stored.context("cannot store the host's mine")? {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(20 * attempt).mul_f64(crate::os::random_fraction()))
                .await;
        }
        bail!("cannot store the host's mine: others keep changing it")
    }
}

fn time_of(stored: &Message) -> Option<DateTime<Utc>> {
    DateTime::parse_from_rfc3339(streams::header(stored, "Nats-Time-Stamp")?).ok().map(|time| time.to_utc())
}
