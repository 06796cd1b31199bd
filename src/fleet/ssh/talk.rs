//! What a link and a station say to each other, as lines of JSON.
//!
//! A host's profile may print anything at any time, so each line that counts begins with the login's random mark.

use std::io::{self, BufRead};
use std::time::Duration;

use lang::error::Result;
use lang::json::Exact;
use serde::{Deserialize, Serialize};

use crate::fleet::wire::{Answer, Assignment, Question, Report};

/// The most bytes in one message from a host.
pub const LONGEST_LINE: usize = 64 << 20;

/// How many questions a station has open at once.
pub const MOST_ASKED: usize = 8;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHost {
    /// The first.
    Terms(Terms),
    Start(Box<Assignment>),
    /// Asks for a job's reports from the start, and for its open questions.
    Follow {
        jid: String,
    },
    Cancel {
        jid: String,
        reason: String,
        at_once: bool,
    },
    Settle {
        jid: String,
    },
    Answer {
        number: u64,
        answer: Result<Answer>,
    },
    Pulse,
    /// The last. A terminal has no other way to tell that the input has ended.
    Bye,
}

/// What holds for all jobs of a link.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub id: String,
    /// The host's config. It may hold secrets, and is not stored.
    pub settings: Exact,
    /// How long either end waits for the other.
    pub timeout: Duration,
    pub wipes: bool,
}

impl Terms {
    /// Each end speaks at least this often.
    pub fn pulse(&self) -> Duration {
        (self.timeout / 6).clamp(Duration::from_millis(100), Duration::from_secs(5))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromHost {
    Report {
        jid: String,
        report: Report,
    },
    Question {
        jid: String,
        number: u64,
        question: Question,
    },
    /// A job that is followed has been retold so far, and has not ended.
    Running {
        jid: String,
    },
    /// There is no record of a job that is followed, and it will not start.
    Unknown {
        jid: String,
    },
    Pulse,
}

/// With its line feed.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("every message can be written as JSON");
    line.push(b'\n');
    line
}

/// A line without its end, or nothing once the input has ended. `watch` sees the line grow, and may refuse it.
pub fn read_line(
    input: &mut impl BufRead,
    mut watch: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    loop {
        let mut ready = match input.fill_buf() {
            Ok([]) => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        let count = ready.read_until(b'\n', &mut line)?;
        input.consume(count);
        watch(&line)?;
        if line.pop_if(|last| *last == b'\n').is_some() {
            line.pop_if(|last| *last == b'\r');
            return Ok(Some(line));
        }
    }
}
