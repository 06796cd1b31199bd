//! The supervisor's log, in Salt's layout. Workers' events arrive here with the job that they belong to.

use std::fmt::{Debug, Write as _};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};

use lang::error::Result;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Level, Metadata, Subscriber};

use super::log_file::LogFile;
use crate::config::Opts;

pub struct Entry {
    pub level: Level,
    pub message: String,
    /// The label of the pool job that logged it.
    pub job: Option<String>,
    is_critical: bool,
}

/// What a task is called in the log and in the pool's status. All that a `secret` task logs is dropped, whichever
/// thread or helper process it comes from.
pub fn label(jid: &str, kind: &str, id: &str, secret: bool) -> String {
    ["job ", jid, ", ", if secret { SECRET } else { "" }, kind, " ", id].concat()
}

const SECRET: &str = "no_log ";

impl Entry {
    pub fn new(level: Level, message: String, job: Option<String>) -> Self {
        Self { level, message, job, is_critical: false }
    }

    fn is_secret(&self) -> bool {
        self.job
            .as_deref()
            .and_then(|label| label.split_once(", "))
            .is_some_and(|it| it.1.starts_with(SECRET))
    }

    /// The id of the job that it belongs to.
    pub fn jid(&self) -> Option<&str> {
        self.job.as_deref()?.strip_prefix("job ")?.split(',').next()
    }

    pub fn line(&self) -> String {
        let level = match self.level {
            _ if self.is_critical => "CRITICAL",
            Level::WARN => "WARNING",
            level => level.as_str(),
        };
        let job = self.job.as_ref().map(|job| format!("[{job}] ")).unwrap_or_default();
        lang::text::printable(&format!("[{level:<8}] {job}{}\n", self.message)).into_owned()
    }
}

pub type Sink = Box<dyn Fn(&Entry) + Send + Sync>;

/// The sinks, each with the least severe level that it takes.
static SINKS: RwLock<Vec<(LevelFilter, Sink)>> = RwLock::new(Vec::new());

/// The target that raises an error to Salt's level `critical`, which `tracing` lacks.
const CRITICAL: &str = "critical";

/// Sends the log to `console`, and to the `log_file` if there is one, in place of any earlier sinks.
pub fn start(opts: &Opts, console: Sink) -> Result<()> {
    let console: Arc<Sink> = Arc::new(narrowed(opts, "log_level", console));
    let to_console = console.clone();
    let mut sinks: Vec<(_, Sink)> = vec![(opts.log_level, Box::new(move |entry| to_console(entry)))];
    if let Some(path) = opts.log_file.clone() {
        let (file, has_failed) = (LogFile::parse(&path)?, AtomicBool::new(false));
        // A script that names the file may go on to read it.
        if opts.flags.contains("log_file") {
            file.create();
        }
        let may_warn = opts.log_level >= Level::WARN;
        let write = move |entry: &Entry| {
            if !(file.is_remote() && has_failed.load(Relaxed))
                && let Err(error) = file.write(entry.level, &entry.line())
                && !has_failed.swap(true, Relaxed)
                && may_warn
            {
                let message = format!("cannot write the log to {}: {error}", path.display());
                console(&Entry::new(Level::WARN, message, None));
            }
        };
        let key = if opts.log_level_logfile.is_some() { "log_level_logfile" } else { "log_level" };
        sinks.push((opts.log_level_logfile.unwrap_or(opts.log_level), narrowed(opts, key, Box::new(write))));
    }
    *SINKS.write().unwrap_or_else(|poisoned| poisoned.into_inner()) = sinks;
    // It is set already when a daemon reloads.
    let _ = tracing::subscriber::set_global_default(Log);
    tracing::callsite::rebuild_interest_cache();
    Ok(())
}

fn narrowed(opts: &Opts, level_key: &str, sink: Sink) -> Sink {
    if opts.raw().get_str(level_key) != Some(CRITICAL) {
        return sink;
    }
    Box::new(move |entry| {
        if entry.is_critical {
            sink(entry);
        }
    })
}

pub fn console_level() -> LevelFilter {
    SINKS.read().ok().and_then(|sinks| Some(sinks.first()?.0)).unwrap_or(LevelFilter::OFF)
}

/// The least severe level that any sink takes.
pub fn threshold() -> LevelFilter {
    SINKS
        .read()
        .ok()
        .and_then(|sinks| sinks.iter().map(|(level, _)| *level).max())
        .unwrap_or(LevelFilter::OFF)
}

struct Log;

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        // The broker's client says much, and the fleet logs what matters of it.
        let level =
            if metadata.target().starts_with("async_nats") { Level::TRACE } else { *metadata.level() };
        metadata.is_event() && level <= threshold()
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut entry = Entry::new(*event.metadata().level(), String::new(), None);
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => drop(write!(entry.message, "{value:?}")),
            "job" => {
                entry.job =
                    Some(format!("{value:?}").trim_matches('"').to_owned()).filter(|job| !job.is_empty())
            }
            "origin" => entry.is_critical = format!("{value:?}").trim_matches('"') == CRITICAL,
            _ => {}
        });
        if entry.is_secret() {
            return;
        }
        super::secrets::mask_those_of_any_run(&mut entry.message);
        for sinks in SINKS.read().iter() {
            sinks.iter().filter(|(level, _)| entry.level <= *level).for_each(|(_, sink)| sink(&entry));
        }
    }

    // No span is ever enabled.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
