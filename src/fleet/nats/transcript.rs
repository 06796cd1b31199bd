//! A scheduled job as its host has the broker keep it: the events of its journal, as deflated JSON, sealed.
//!
//! Results shrink so well that each job is one message, and the broker's limit on messages is one on jobs.

use std::io::Read;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use lang::error::{Context, Result};
use lang::json::Plain;
use lang::value::Value;
use serde::{Deserialize, Serialize};

use super::message::purpose;
use super::seal::Key;
use crate::job::event::{End, Event, Summary};
use crate::job::journal::{self, Job};

/// The most bytes of JSON, which a controller has to inflate.
const LARGEST: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
struct Transcript {
    events: Vec<Event>,
    /// Stands for the plan and the results, if they are left out.
    outline: Option<Summary>,
}

/// A job that takes more than `room` bytes goes without its results, and if need be without its arguments.
pub fn seal(key: &Key, job: &Job, room: usize) -> Result<Vec<u8>> {
    let fitting = |mut transcript: Transcript, has_arguments: bool| {
        transcript.events.extend(has_arguments.then(|| Event::Arguments(job.arguments.clone())));
        let json = serde_json::to_vec(&transcript).ok().filter(|json| json.len() <= LARGEST)?;
        let mut deflated = Vec::new();
        DeflateEncoder::new(&json[..], Compression::default()).read_to_end(&mut deflated).ok()?;
        key.seal_bytes(purpose::SCHEDULED, &deflated).ok().filter(|sealed| sealed.len() <= room)
    };
    fitting(Transcript { events: job.events(), outline: None }, true)
        .or_else(|| fitting(outline(job), true))
        .or_else(|| fitting(outline(job), false))
        .context("it is too large for the broker")
}

fn outline(job: &Job) -> Transcript {
    let end = job.end.clone().map(|end| Event::End(End { value: Plain(Value::Null), error: None, ..end }));
    let events = [Event::Job(job.header.clone())].into_iter().chain(end).collect();
    Transcript { events, outline: Some(job.summary) }
}

pub fn open(key: &Key, sealed: &[u8]) -> Result<Job> {
    let (deflated, mut json) = (key.open_bytes(purpose::SCHEDULED, sealed)?, Vec::new());
    let inflated = DeflateDecoder::new(&deflated[..]).take(LARGEST as u64).read_to_end(&mut json);
    let transcript = inflated.ok().and_then(|_| lang::json::parse_record(&json).ok());
    let Transcript { events, outline } = transcript.context("the message is malformed")?;
    let mut job = Job::from_events(events);
    // It is only the host's word.
    if journal::time_of(&job.header.jid).is_none() || job.header.fleet.is_some() {
        lang::bail!("the message is about no job of that host's");
    }
    if let Some(summary) = outline {
        let advice = format!("'saltern jobs show {}' on the host has them", job.header.jid);
        (job.summary, job.omission) =
            (summary, Some(format!("The results are too large for the broker; {advice}")));
    }
    Ok(job)
}
