//! Each job's events on disk, as JSON Lines in `saltern/jobs/<jid>.jsonl` below the cache folder.
//!
//! The writer holds a lock on the file. One that is unlocked and has no end was interrupted.

mod family;
pub mod guest;
mod hosts;
mod index;
mod prune;
mod read;
mod records;
mod retry;
mod write;

use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};

use chrono::{DateTime, NaiveDateTime, Utc};
pub use family::last_to_undo;
pub use hosts::{Part, says_failed, summarize};
pub use index::{LAST, find, last, list, outline};
use lang::value::{Map, Value};
pub use read::{Job, Status};
pub use write::Journal;

use crate::config::Opts;
use crate::job::event::Header;
use crate::job::{Call, Kind};

const FORMAT: &str = "saltern-journal";
const VERSION: u32 = 3;

const JID_LAYOUT: &str = "%Y%m%d%H%M%S%6f";

fn folder(opts: &Opts) -> PathBuf {
    opts.cachedir.join("saltern").join("jobs")
}

/// Where a job's journal is, if it has one.
pub fn path(opts: &Opts, jid: &str) -> PathBuf {
    index::file(&folder(opts), jid)
}

/// The first event of a job that begins now.
pub fn header(jid: &str, call: &Call, opts: &Opts) -> Header {
    Header {
        format: FORMAT.into(),
        version: VERSION,
        jid: jid.to_owned(),
        parent: None,
        retry_of: None,
        function: call.function.clone(),
        runner: call.kind == Kind::Runner,
        minion: opts.id.clone(),
        user: crate::os::process::user(),
        pid: std::process::id(),
        time: crate::job::event::now(),
        started_by: None,
        fleet: None,
        undo_log: None,
    }
}

/// A job id as Salt makes them: the time in UTC, to the microsecond.
pub fn new_jid() -> String {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let now = Utc::now().timestamp_micros();
    let last = LAST.update(Ordering::Relaxed, Ordering::Relaxed, |last| now.max(last + 1));
    DateTime::from_timestamp_micros(now.max(last + 1)).unwrap_or_default().format(JID_LAYOUT).to_string()
}

/// When a job was accepted; nothing for text that is no job id.
pub fn time_of(jid: &str) -> Option<DateTime<Utc>> {
    let is_digits = jid.len() == 20 && jid.bytes().all(|byte| byte.is_ascii_digit());
    NaiveDateTime::parse_from_str(jid, JID_LAYOUT).ok().filter(|_| is_digits).map(|time| time.and_utc())
}

/// A job's start as Salt prints it.
pub fn start_time(jid: &str) -> String {
    time_of(jid).unwrap_or_default().format("%Y, %b %d %H:%M:%S%.6f").to_string()
}

/// Scripts match on this sentence of Salt's.
pub fn describe_running(function: &str, pid: u32, jid: &str) -> String {
    format!(
        "The function \"{function}\" is running as PID {pid} and was started at {} with jid {jid}",
        start_time(jid)
    )
}

/// The reports of a run by tag, numbered in the order in which they started.
pub fn assemble(function: &str, mut reports: Vec<(String, Map)>) -> Map {
    // Salt gives these one report, with those of any further states inside it.
    let is_nested = matches!(function, "state.single" | "state.low" | "state.orchestrate_single");
    reports.sort_by_cached_key(|(_, report)| report.get("__run_num__").and_then(Value::as_i64));
    let mut states = Map::with_capacity(reports.len());
    let mut passed_over = 0;
    let mut add = |tag: String, mut report: Map| {
        // Salt numbers calls, and a watch that fires makes two.
        passed_over += usize::from(report.remove(crate::job::StateResult::WATCH_FIRED).is_some());
        let number = Value::from(states.len() + passed_over);
        if report.get("__run_num__") != Some(&number) {
            report.insert("__run_num__", number);
        }
        states.insert(tag, report);
    };
    for (tag, mut report) in reports {
        // A state may report on further states that it ran itself.
        let inner = if is_nested { Value::Null } else { report.remove("sub_state_run").unwrap_or_default() };
        add(tag, report.clone());
        for run in inner.as_items().iter().filter_map(Value::as_map) {
            let low =
                |key| run.get("low").and_then(|low| low.get(key)).map(Value::to_string).unwrap_or_default();
            let mut own = report.clone();
            own.remove(crate::job::StateResult::WATCH_FIRED);
            own.extend(run.iter().filter(|(key, _)| *key != "low"));
            add(["state", "__id__", "name", "fun"].map(low).join("_|-"), own);
        }
    }
    states
}
