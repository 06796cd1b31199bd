//! Large files in JetStream, by digest. A controller sends each piece to the broker once, however many hosts want it.

use std::sync::Mutex;
use std::time::Duration;

use async_nats::HeaderMap;
use lang::bail;
use lang::error::{Context, Result};
use serde_json::json;

use super::Post;
use crate::fleet::nats::message::Reply;
use crate::fleet::nats::parcel::PART;
use crate::fleet::nats::streams::{self, FILES};
use crate::fleet::wire::{Answer, Bytes, PIECE, Question};
use crate::job::remote::Item;
use crate::os::lock;

#[derive(Default)]
pub struct Shelf {
    /// Held while a piece is stored, so that hosts that want the same one wait for it.
    stocking: Mutex<()>,
}

impl Shelf {
    /// Has JetStream send a piece to a host's inbox. `ask` answers for that host.
    pub(super) fn deliver(
        &self,
        Post { link, streams, secret, .. }: &Post,
        ask: &dyn Fn(Question) -> Result<Answer>,
        item: &Item,
        digest: &str,
        offset: u64,
        inbox: &str,
    ) -> Result<Reply> {
        // A host gets only what is in the roots now, whatever digests it knows.
        let Answer::Files(offers) = ask(Question::Files(vec![(item.clone(), Some(digest.into()))]))? else {
            bail!("there is no such file")
        };
        let stamp =
            offers.into_iter().flatten().map(|offer| offer.stamp).find(|stamp| stamp.digest == digest);
        let left = stamp.context("the file has changed")?.size.saturating_sub(offset);
        if left == 0 || !offset.is_multiple_of(PIECE) {
            bail!("no piece begins at {offset}");
        }
        let (parts, key) = ((left.min(PIECE) as usize).div_ceil(PART), secret.for_file(digest));
        let filter = format!("saltern.file.{digest}.{offset}.*");
        let is_stocked = || link.wait(streams.subjects(FILES, &filter)).map(|found| found.len() == parts);
        if !is_stocked()? {
            let _turn = lock(&self.stocking);
            if !is_stocked()?
                && let Answer::Piece(Bytes(piece)) =
                    ask(Question::Piece { item: item.clone(), digest: digest.into(), offset })?
            {
                for (place, part) in piece.chunks(PART).enumerate() {
                    let subject = filter.replace('*', &place.to_string());
                    link.wait(streams.put(&subject, HeaderMap::new(), &key.seal_bytes(&subject, part)?))?;
                }
            }
        }
        let consumer = json!({
            "filter_subject": filter, "deliver_subject": inbox, "deliver_policy": "all", "ack_policy": "none",
            "mem_storage": true, "num_replicas": 1, "inactive_threshold": streams::nanoseconds(Duration::from_secs(2)),
        });
        link.wait(
            streams
                .call(&format!("CONSUMER.CREATE.{FILES}"), json!({"stream_name": FILES, "config": consumer})),
        )?;
        Ok(Reply::Stored { key, parts })
    }
}
