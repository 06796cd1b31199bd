//! Puts a job's question to its own controller or, if that one is gone, to any that serves.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::StreamExt;
use lang::bail;
use lang::error::Result;
use tokio::time::{Instant, sleep, timeout};

use super::Member;
use crate::fleet::nats::link::is_bounce;
use crate::fleet::nats::message::{HEARTBEAT, Query, Reply, purpose};
use crate::fleet::nats::parcel::Assembler;
use crate::fleet::nats::seal::Key;
use crate::fleet::nats::subject::{self, ANY};
use crate::fleet::wire::{Answer, Bytes, MOST_HEARD, Offer, Question};
use crate::job::remote::Item;
use crate::os::random_fraction;

/// After so long without a word, the controller that had the question counts as gone.
const SILENCE: Duration = HEARTBEAT.saturating_mul(5);

/// How many controllers that take a question and say nothing are forgiven, as another may be alive.
const MOST_SILENCES: usize = 4;

/// A part of a file may be on its way for long.
const SLOW_PART: Duration = Duration::from_secs(60);

pub struct Asking<'a> {
    pub jid: &'a str,
    /// Its session, if one stays with the job.
    pub own_controller: &'a (dyn Fn() -> Option<String> + Sync),
    /// Whether any `serve` has the right tree.
    pub takes_any: bool,
    pub provisions: &'a [(Item, Option<Offer>)],
    /// How long there may be no controller.
    pub patience: Duration,
    pub is_over: &'a AtomicBool,
}

enum Attempt {
    Answered(Result<Answer>),
    Nobody,
    /// With whether there was a word before it.
    Silence(bool),
}

impl Member {
    pub(super) async fn ask(&self, asking: Asking<'_>, question: Question) -> Result<Answer> {
        let mut query =
            Query { jid: asking.jid.to_owned(), token: String::new(), question, is_direct: false };
        let (mut last_sign, mut pause, mut silences) = (Instant::now(), Duration::from_millis(100), 0);
        loop {
            for desk in (asking.own_controller)().into_iter().chain(asking.takes_any.then(|| ANY.to_owned()))
            {
                match self.attempt(&desk, &mut query, asking.is_over).await? {
                    Attempt::Answered(answer) => return answer,
                    Attempt::Silence(true) => (last_sign, query.is_direct) = (Instant::now(), true),
                    Attempt::Silence(false) if silences < MOST_SILENCES => {
                        (last_sign, silences) = (Instant::now(), silences + 1);
                    }
                    Attempt::Silence(false) | Attempt::Nobody => {}
                }
            }
            if let Some(answer) = from_provisions(asking.provisions, &query.question) {
                return Ok(answer);
            }
            match (
                last_sign.elapsed() >= asking.patience || asking.is_over.load(Ordering::Relaxed),
                self.link.is_up(),
            ) {
                (true, true) => bail!("no controller answers; is 'saltern fleet serve' running?"),
                (true, false) => bail!("the broker can't be reached"),
                (false, _) => sleep(pause.mul_f64(0.5 + random_fraction())).await,
            }
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    pub(super) async fn finds_server(&self) -> bool {
        let question = Question::Files(Vec::new());
        let mut query = Query { jid: String::new(), token: String::new(), question, is_direct: false };
        matches!(self.attempt(ANY, &mut query, &false.into()).await, Ok(Attempt::Answered(_)))
    }

    /// Whether some `serve` answers.
    pub fn is_served(&self) -> bool {
        self.link.wait(self.finds_server())
    }

    async fn attempt(&self, desk: &str, query: &mut Query, is_over: &AtomicBool) -> Result<Attempt> {
        if !self.link.is_up() {
            return Ok(Attempt::Nobody);
        }
        query.token = subject::token()?;
        let inbox = self.address.down(&format!("answer.{}", query.token));
        let (mut replies, sealed) =
            (self.link.listen(inbox.clone()).await?, self.key.seal(purpose::QUERY, query)?);
        if self.link.send(&self.address.up(&format!("ask.{desk}")), &sealed, Some(&inbox)).await.is_err() {
            return Ok(Attempt::Nobody);
        }
        let (mut parts, mut stored) = (Assembler::new(MOST_HEARD as usize), BTreeMap::new());
        let (mut promised, mut has_spoken) = (None, false);
        loop {
            let patience = if stored.is_empty() && promised.is_none() { SILENCE } else { SLOW_PART };
            let message = timeout(patience, replies.next()).await.ok().flatten();
            let Some(message) = message.filter(|_| !is_over.load(Ordering::Relaxed)) else {
                return Ok(Attempt::Silence(has_spoken));
            };
            if is_bounce(&message) {
                return Ok(Attempt::Nobody);
            }
            if *message.subject != *inbox {
                let place = message.subject.rsplit('.').next().and_then(|place| place.parse::<usize>().ok());
                stored.insert(place, message);
            } else if let Some(sealed) = parts.add("", &message.payload) {
                match self.key.open(&inbox, &sealed) {
                    Ok(Reply::Answer(answer)) => return Ok(Attempt::Answered(answer)),
                    Ok(Reply::Stored { key, parts }) => (promised, has_spoken) = (Some((key, parts)), true),
                    Ok(Reply::Wait) => has_spoken = true,
                    Err(error) => tracing::warn!("an answer is ignored: {error}"),
                }
            }
            if let Some((key, _)) = promised.as_ref().filter(|(_, count)| stored.len() >= *count) {
                return Ok(Attempt::Answered(piece(key, stored.values())));
            }
        }
    }
}

/// The cache checks the digest of the whole file.
fn piece<'a>(key: &Key, parts: impl Iterator<Item = &'a async_nats::Message>) -> Result<Answer> {
    let parts: Result<Vec<_>> = parts.map(|part| key.open_bytes(&part.subject, &part.payload)).collect();
    Ok(Answer::Piece(Bytes(parts?.concat())))
}

fn from_provisions(provisions: &[(Item, Option<Offer>)], question: &Question) -> Option<Answer> {
    let Question::Files(wanted) = question else { return None };
    let offer = |(item, _): &(Item, _)| {
        provisions.iter().find(|(own, _)| own == item).map(|(_, offer)| offer.clone())
    };
    wanted.iter().map(offer).collect::<Option<_>>().map(Answer::Files)
}
