//! The supervisor's log, in Salt's layout. Workers' events arrive here with the job that they belong to.

use std::fmt::{Debug, Write as _};
use std::io::Write;
use std::sync::RwLock;

use lang::error::{Context, Result};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Level, Metadata, Subscriber};

use crate::config::Opts;

pub struct Entry {
    pub level: Level,
    pub message: String,
    /// The label of the pool job that logged it.
    pub job: Option<String>,
}

/// What a task is called in the log and in the pool's status. All that a `secret` task logs is dropped, whichever
/// thread or helper process it comes from.
pub fn label(jid: &str, kind: &str, id: &str, secret: bool) -> String {
    ["job ", jid, ", ", if secret { SECRET } else { "" }, kind, " ", id].concat()
}

const SECRET: &str = "no_log ";

impl Entry {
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
        let level = if self.level == Level::WARN { "WARNING" } else { self.level.as_str() };
        let job = self.job.as_ref().map(|job| format!("[{job}] ")).unwrap_or_default();
        lang::text::printable(&format!("[{level:<8}] {job}{}\n", self.message)).into_owned()
    }
}

pub type Sink = Box<dyn Fn(&Entry) + Send + Sync>;

/// The sinks, each with the least severe level that it takes.
static SINKS: RwLock<Vec<(LevelFilter, Sink)>> = RwLock::new(Vec::new());

/// Sends the log to `console`, and to the `log_file` if there is one, in place of any earlier sinks.
pub fn start(opts: &Opts, console: Sink) -> Result<()> {
    let mut sinks = vec![(opts.log_level, console)];
    if let Some(path) = &opts.log_file {
        let file = path
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| crate::os::private::append(path));
        let file = file.with_context(|| format!("cannot open the log file {}", path.display()))?;
        let write = move |entry: &Entry| {
            let now = chrono::Local::now().format("%Y-%m-%d %H:%M:%S,%3f");
            // There is nowhere left to report a failure to log.
            let _ = (&file).write_all(format!("{now} {}", entry.line()).as_bytes());
        };
        sinks.push((opts.log_level_logfile.unwrap_or(opts.log_level), Box::new(write)));
    }
    *SINKS.write().unwrap_or_else(|poisoned| poisoned.into_inner()) = sinks;
    // It is set already when a daemon reloads.
    let _ = tracing::subscriber::set_global_default(Log);
    tracing::callsite::rebuild_interest_cache();
    Ok(())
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
        metadata.is_event() && *metadata.level() <= threshold()
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut entry = Entry { level: *event.metadata().level(), message: String::new(), job: None };
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => drop(write!(entry.message, "{value:?}")),
            "job" => {
                entry.job =
                    Some(format!("{value:?}").trim_matches('"').to_owned()).filter(|job| !job.is_empty())
            }
            _ => {}
        });
        if entry.is_secret() {
            return;
        }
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
