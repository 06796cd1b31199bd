//! The jobs that hosts have run by their schedules, as JetStream keeps them.

use std::collections::HashSet;

use async_nats::Message;
use futures_util::{StreamExt, stream};
use lang::error::Result;

use super::{Broker, Post};
use crate::fleet::nats::parcel::Assembler;
use crate::fleet::nats::streams::{self, SCHEDULED, SCHEDULED_JOBS};
use crate::fleet::nats::subject::Address;
use crate::fleet::nats::transcript;
use crate::job::journal::Job;

/// How many hosts' messages are held at once.
const AT_ONCE: usize = 32;

impl Broker {
    /// Gives `take` each host's jobs, from the last that ended backwards. A job is only unpacked when it is taken.
    pub fn scheduled(
        &self,
        hosts: &[String],
        only_last: bool,
        mut take: impl FnMut(&str, &mut dyn Iterator<Item = Job>) -> Result<()>,
    ) -> Result<()> {
        let post = &self.post;
        post.link.wait(post.streams.create(post.replicas))?;
        let mut all = stream::iter(hosts).map(|id| post.scheduled(id, only_last)).buffered(AT_ONCE);
        for id in hosts {
            let Some((address, stored)) = post.link.wait(all.next()).transpose()?.flatten() else { continue };
            let (key, mut seen) = (post.secret.for_host(&address), HashSet::new());
            let open = |message: &Message| {
                let job = transcript::open(&key, &Assembler::new(0).add("", &message.payload)?);
                job.inspect_err(|error| tracing::warn!("cannot read a scheduled job of {id}: {error}")).ok()
            };
            // A host sends a job again if its receipt is lost.
            take(
                id,
                &mut stored.iter().rev().filter_map(open).filter(|job| seen.insert(job.header.jid.clone())),
            )?;
        }
        Ok(())
    }
}

impl Post {
    async fn scheduled(&self, id: &str, only_last: bool) -> Result<Option<(Address, Vec<Message>)>> {
        let Some(address) = self.address(id).await? else { return Ok(None) };
        let (subject, mut stored) = (address.up("scheduled"), Vec::new());
        if only_last {
            stored.extend(self.streams.last(SCHEDULED, &subject).await?);
        }
        // The host may be adding to them.
        while !only_last
            && stored.len() < 2 * SCHEDULED_JOBS
            && let Some(next) =
                self.streams.next(SCHEDULED, &subject, stored.last().map_or(0, streams::sequence)).await?
        {
            stored.push(next);
        }
        Ok(Some((address, stored)))
    }
}
