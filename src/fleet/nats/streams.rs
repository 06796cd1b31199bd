//! What JetStream keeps, as a controller reaches it.
//!
//! A host has no part of JetStream's API. The server would send its response to any subject that a host named for it,
//! and some subjects of that API purge or delete a stream. For the same reason the streams that hosts write to
//! acknowledge nothing: each republishes the headers of what it has stored to the host's own `stored`.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use async_nats::{HeaderMap, Message, Request, StatusCode};
use lang::bail;
use lang::error::{Context, Result};
use serde_json::{Value as Json, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::link::Link;
use super::message::{LONGEST_TTL, RESULTS_KEPT};
use super::parcel::{MARGIN, PART};
use super::subject::{self, Address};
use crate::os::lock;

/// Each stream's description.
const FORMAT: &str = "saltern fleet, format 1";

pub const ROLL: &str = "SALTERN_ROLL";
pub const HELLOS: &str = "SALTERN_HELLOS";
pub const GRAINS: &str = "SALTERN_GRAINS";
pub const RETURNS: &str = "SALTERN_RETURNS";
pub const SCHEDULED: &str = "SALTERN_SCHEDULED";
pub const MINE: &str = "SALTERN_MINE";
pub const JOBS: &str = "SALTERN_JOBS";
pub const FILES: &str = "SALTERN_FILES";

/// How many parts of results are kept for each host. A further one displaces that host's oldest.
pub const RETURN_PARTS: usize = 64;

/// How many scheduled jobs are kept for each host.
pub const SCHEDULED_JOBS: usize = 32;

/// For requests under way. A server queues only so many for its API, from all of its clients, and drops the rest.
static TURNS: Semaphore = Semaphore::const_new(128);
static LAST_ANSWER: Mutex<Option<Instant>> = Mutex::new(None);

/// Long enough for a cluster to elect a leader twice.
const PATIENCE: Duration = Duration::from_secs(25);
const ONE_TRY: Duration = Duration::from_secs(3);

/// The codes of JetStream's errors.
const TOO_FEW_PEERS: u64 = 10005;
const UNAVAILABLE: u64 = 10008;
const NO_SUCH_CONSUMER: u64 = 10014;
const NO_SUCH_STREAM: u64 = 10059;
const WRONG_SEQUENCE: u64 = 10071;

pub fn nanoseconds(span: Duration) -> u64 {
    span.as_nanos() as u64
}

pub fn header<'a>(message: &'a Message, name: &str) -> Option<&'a str> {
    message.headers.as_ref()?.get(name).map(|value| value.as_str())
}

pub fn sequence(message: &Message) -> u64 {
    header(message, "Nats-Sequence").and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn definitions(replicas: usize) -> [Json; 8] {
    let stream = |name: &str, subject: &str, kept: Duration| {
        json!({
            "name": name, "description": FORMAT, "subjects": [subject], "storage": "file", "num_replicas": replicas,
            "max_msgs_per_subject": 1, "max_age": nanoseconds(kept), "allow_direct": true,
            "duplicate_window": nanoseconds(Duration::from_secs(1)),
        })
    };
    let of_hosts = |name: &str, leaf: &str, kept: Duration, messages: usize| {
        let subject = subject::from_all(leaf);
        let mut stream = stream(name, &subject, kept);
        stream["max_msgs_per_subject"] = messages.into();
        stream["max_msg_size"] = (PART + MARGIN).into();
        stream["no_ack"] = true.into();
        stream["republish"] = json!({"src": subject, "dest": "saltern.down.$1.stored", "headers_only": true});
        stream
    };
    let for_ever = Duration::ZERO;
    [
        of_hosts(HELLOS, "hello", for_ever, 1),
        of_hosts(GRAINS, "grains", for_ever, 1),
        of_hosts(RETURNS, "return", RESULTS_KEPT, RETURN_PARTS),
        of_hosts(SCHEDULED, "scheduled", RESULTS_KEPT, SCHEDULED_JOBS),
        stream(MINE, "saltern.mine.*", for_ever),
        stream(JOBS, "saltern.job.>", LONGEST_TTL),
        stream(FILES, "saltern.file.>", Duration::from_secs(86400)),
        stream(ROLL, "saltern.roll.>", for_ever),
    ]
}

#[derive(Clone)]
pub struct Streams(pub Link);

impl Streams {
    /// Asks until the servers have a leader to answer. Each request here may be made twice.
    async fn request(&self, subject: &str, headers: HeaderMap, body: &[u8]) -> Result<Message> {
        let (asked, _turn) = (Instant::now(), TURNS.acquire().await);
        // The wait for a turn counts, as far as nobody was answered in it.
        let deadline = lock(&LAST_ANSWER).map_or(asked, |answered| answered.max(asked)) + PATIENCE;
        if Instant::now() > deadline {
            bail!("JetStream does not answer");
        }
        loop {
            let request = Request::new().headers(headers.clone()).payload(body.to_vec().into());
            let outcome =
                self.0.client.send_request(subject.to_owned(), request.timeout(Some(ONE_TRY))).await;
            match outcome {
                Err(error) if error.kind() == async_nats::RequestErrorKind::MaxPayloadExceeded => {
                    return Err(error).context("the broker can't store so much at once");
                }
                Ok(reply) if !is_unavailable(&reply) => {
                    *lock(&LAST_ANSWER) = Some(Instant::now());
                    return Ok(reply);
                }
                Ok(reply) if Instant::now() > deadline => return Ok(reply),
                Err(error) if Instant::now() > deadline => {
                    return Err(error).context("JetStream does not answer");
                }
                _ => sleep(Duration::from_millis(200)).await,
            }
        }
    }

    /// Nothing, if the stream or the consumer does not exist.
    pub async fn call(&self, operation: &str, body: Json) -> Result<Option<Json>> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply = self.request(&format!("$JS.API.{operation}"), HeaderMap::new(), body.as_bytes()).await?;
        response(&reply, &[NO_SUCH_STREAM, NO_SUCH_CONSUMER])
    }

    /// Makes those that are missing, as some are in a fleet that an earlier release has set up.
    pub async fn create(&self, replicas: usize) -> Result<()> {
        let present = self.call("STREAM.NAMES", Json::Null).await?.unwrap_or_default();
        for stream in definitions(replicas) {
            if !present["streams"].as_array().is_some_and(|names| names.contains(&stream["name"])) {
                let name = stream["name"].as_str().unwrap_or_default().to_owned();
                let made = self.call(&format!("STREAM.CREATE.{name}"), stream).await;
                made.with_context(|| format!("cannot create the stream {name}"))?;
            }
        }
        Ok(())
    }

    /// Those that have a message, in order.
    pub async fn subjects(&self, stream: &str, filter: &str) -> Result<Vec<String>> {
        let mut all = Vec::new();
        loop {
            let page = json!({"subjects_filter": filter, "offset": all.len()});
            let Some(info) = self.call(&format!("STREAM.INFO.{stream}"), page).await? else { return Ok(all) };
            if info["config"]["description"] != FORMAT {
                bail!("the stream {stream} is not a '{FORMAT}', and may need a newer saltern");
            }
            let before = all.len();
            all.extend(info["state"]["subjects"].as_object().into_iter().flat_map(|it| it.keys().cloned()));
            if all.len() == before || info["total"].as_u64().is_none_or(|total| all.len() as u64 >= total) {
                all.sort();
                return Ok(all);
            }
        }
    }

    pub async fn roll(&self) -> Result<Vec<Address>> {
        let subjects = self.subjects(ROLL, "saltern.roll.*.*").await?;
        let those = |kind: &'static str| {
            subjects
                .iter()
                .filter(move |it| it.starts_with(kind))
                .filter_map(|subject| Address::at(subject, 3))
        };
        let left: HashSet<Address> = those("saltern.roll.left.").collect();
        Ok(those("saltern.roll.host.").filter(|address| !left.contains(address)).collect())
    }

    pub async fn last(&self, stream: &str, subject: &str) -> Result<Option<Message>> {
        self.get(stream, json!({"last_by_subj": subject})).await
    }

    pub async fn next(&self, stream: &str, subject: &str, after: u64) -> Result<Option<Message>> {
        self.get(stream, json!({"next_by_subj": subject, "seq": after + 1})).await
    }

    async fn get(&self, stream: &str, which: Json) -> Result<Option<Message>> {
        let (subject, body) = (format!("$JS.API.DIRECT.GET.{stream}"), which.to_string());
        let reply = self.request(&subject, HeaderMap::new(), body.as_bytes()).await?;
        match reply.status {
            None | Some(StatusCode::OK) => Ok(Some(reply)),
            Some(StatusCode::NOT_FOUND) => Ok(None),
            Some(status) => bail!("JetStream refuses to read {stream}: status {status}"),
        }
    }

    /// Returns false if a header expects another last message on the subject.
    pub async fn put(&self, subject: &str, headers: HeaderMap, body: &[u8]) -> Result<bool> {
        response(&self.request(subject, headers, body).await?, &[WRONG_SEQUENCE]).map(|it| it.is_some())
    }

    /// One by one: after a purge, however narrow, a server of 2.9.10 has a host's consumer skip its other orders too.
    pub async fn remove(&self, stream: &str, filter: &str) -> Result<()> {
        for subject in self.subjects(stream, filter).await? {
            let Some(message) = self.last(stream, &subject).await? else { continue };
            let which = json!({"seq": sequence(&message), "no_erase": true});
            let removed = self.call(&format!("STREAM.MSG.DELETE.{stream}"), which).await;
            // Another may have been quicker.
            if removed.is_err() && !self.subjects(stream, &subject).await?.is_empty() {
                return removed.map(drop);
            }
        }
        Ok(())
    }
}

/// A cluster says so while it forms, or elects a leader.
fn is_unavailable(reply: &Message) -> bool {
    let is_passing =
        |json: Json| matches!(json["error"]["err_code"].as_u64(), Some(UNAVAILABLE | TOO_FEW_PEERS));
    reply.headers.is_none()
        && reply.payload.len() < 512
        && serde_json::from_slice(&reply.payload).is_ok_and(is_passing)
}

/// Nothing, for an error that is `expected`.
fn response(reply: &Message, expected: &[u64]) -> Result<Option<Json>> {
    let json: Json = serde_json::from_slice(&reply.payload).context("cannot read JetStream's response")?;
    match json.get("error") {
        None => Ok(Some(json)),
        Some(error) if error["err_code"].as_u64().is_some_and(|code| expected.contains(&code)) => Ok(None),
        Some(error) => bail!("JetStream refuses: {}", error["description"].as_str().unwrap_or_default()),
    }
}
