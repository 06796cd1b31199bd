//! What is kept of each entry across restarts.
//!
//! These types are a stored format: add fields with a default, and change none. Times are seconds since 1970.

use std::collections::BTreeMap;

use chrono::{DateTime, Local, SecondsFormat};
use serde::{Deserialize, Serialize};

use crate::tools::schedule::Time;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Records {
    pub entries: BTreeMap<String, Record>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub next_run: Option<f64>,
    /// The time on the wall clock that `next_run` is for, before its splay.
    pub next_due: Option<f64>,
    /// The seconds of the interval that it is for, otherwise.
    pub interval: Option<f64>,
    /// The latest time on the wall clock that has had its turn.
    pub last_due: Option<f64>,
    /// When the latest job was submitted.
    pub last_run: Option<f64>,
    /// How many of its jobs have not ended.
    pub unfinished: usize,
    /// Of the latest job to end: `succeeded`, `failed` or `interrupted`.
    pub last_result: Option<String>,
    pub last_jid: Option<String>,
    /// When a job last ended well.
    pub last_success: Option<f64>,
}

pub fn seconds(time: Time) -> f64 {
    time.timestamp_millis() as f64 / 1e3
}

pub fn time(seconds: f64) -> Option<Time> {
    // Up to the year 10000, so that no sum overflows.
    let millis = (0.0..2.5e11).contains(&seconds).then(|| (seconds * 1e3).round() as i64)?;
    DateTime::from_timestamp_millis(millis).map(|time| time.with_timezone(&Local))
}

pub fn time_text(seconds: f64) -> Option<String> {
    time(seconds).map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, false))
}
