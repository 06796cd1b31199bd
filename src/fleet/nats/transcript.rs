//! A scheduled job as its host has the broker keep it: the events of its journal, as deflated JSON, sealed.
//!
//! Results shrink so well that each job is one message, and the broker's limit on messages is one on jobs.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use lang::error::{Context, Result};
use lang::json::Plain;
use lang::value::Value;

use super::message::purpose;
use super::seal::Key;
use crate::job::event::{End, Event};
use crate::job::journal::{self, Job};

/// The most bytes of JSON, which a controller has to inflate.
const LARGEST: usize = 32 << 20;

/// Of a job that takes more than `room` bytes, only the outline is kept.
pub fn seal(key: &Key, job: &Job, room: usize) -> Result<Vec<u8>> {
    let fitting = |mut events: Vec<Event>| {
        events.insert(1, Event::Arguments(job.arguments.clone()));
        let json = serde_json::to_vec(&events).ok().filter(|json| json.len() <= LARGEST)?;
        let mut deflated = Vec::new();
        DeflateEncoder::new(&json[..], Compression::default()).read_to_end(&mut deflated).ok()?;
        key.seal_bytes(purpose::SCHEDULED, &deflated).ok().filter(|sealed| sealed.len() <= room)
    };
    fitting(job.events()).or_else(|| fitting(outline(job))).context("its arguments are too large")
}

fn outline(job: &Job) -> Vec<Event> {
    let excuse = format!(
        "The results are too large for the broker; 'saltern jobs show {}' on the host has them",
        job.header.jid
    );
    let end = job.end.as_ref().map(|End { time, retcode, stopped, .. }| End {
        time: *time,
        retcode: *retcode,
        stopped: stopped.clone(),
        value: Plain(Value::from(excuse)),
        error: None,
        summary: None,
    });
    [Event::Job(job.header.clone())].into_iter().chain(end.map(Event::End)).collect()
}

pub fn open(key: &Key, sealed: &[u8]) -> Result<Job> {
    let (deflated, mut json) = (key.open_bytes(purpose::SCHEDULED, sealed)?, Vec::new());
    let inflated = DeflateDecoder::new(&deflated[..]).take(LARGEST as u64).read_to_end(&mut json);
    let job = inflated.ok().and_then(|_| lang::json::parse_record(&json).ok()).map(Job::from_events);
    // It is only the host's word.
    job.filter(|job| journal::time_of(&job.header.jid).is_some() && job.header.fleet.is_none())
        .context("the message is malformed")
}
