//! The log's lines on each state, as it starts and as it ends.

use lang::value::{Map, Value};
use tracing::Level;

use super::active::ActiveJob;
use super::log::{self, Entry};
use super::report::public_id;
use crate::config::Opts;
use crate::job::event::Event;
use crate::job::plan::Node;
use crate::modules::built_in::state_facts;

#[derive(Clone, Copy)]
pub struct Narrator {
    is_logged: bool,
    /// The client of a daemon has asked for more than the daemon logs, and so is told directly.
    is_sent: bool,
}

impl Narrator {
    pub fn new(job: &ActiveJob, opts: &Opts) -> Self {
        let is_public = !job.lineage.secret;
        Self {
            is_logged: is_public && log::threshold() >= Level::INFO,
            is_sent: is_public && opts.log_level >= Level::INFO && log::console_level() < Level::INFO,
        }
    }

    pub fn started(self, job: &mut ActiveJob, node: &Node, attempt: usize) {
        self.say(job, node, |state| match attempt {
            1 => format!("Running state {}", state.title),
            _ => format!("Running state {}, attempt {attempt}", state.title),
        });
    }

    pub fn ended(self, job: &mut ActiveJob, node: &Node, report: &Map) {
        self.say(job, node, |state| {
            let outcome = match report.get("result").and_then(Value::as_bool) {
                _ if report.get("__state_ran__").is_some_and(|ran| !ran.is_truthy()) => "not run",
                Some(false) => "failed",
                None => "would change",
                Some(true) if report.flag("changes") => "changed",
                Some(true) => "unchanged",
            };
            let took = report.get("duration").and_then(Value::as_f64).unwrap_or_default();
            let has_reason = outcome == "not run" || (outcome == "failed" && !state.is_private);
            let comment = report.get_str("comment").filter(|_| has_reason && !node.no_log);
            let reason = comment.map(|comment| format!(": {comment}")).unwrap_or_default();
            format!("Completed state {} in {took:.1} ms, {outcome}{reason}", state.title)
        });
    }

    fn say(self, job: &mut ActiveJob, node: &Node, message: impl FnOnce(Subject) -> String) {
        if !(self.is_logged || self.is_sent) {
            return;
        }
        let mut id = public_id(node).to_owned();
        job.lineage.secrets.mask_text(&mut id);
        let (label, mut message) = (log::label(&job.jid, "state", &id, false), message(Subject::of(node)));
        // Before a line spells out its control characters.
        job.lineage.secrets.mask_text(&mut message);
        tracing::info!(job = label.as_str(), "{message}");
        if self.is_sent {
            job.emit(Event::Log { line: Entry::new(Level::INFO, message, Some(label)).line() });
        }
    }
}

struct Subject {
    title: String,
    /// Its name, which its comment repeats, stays out of the log: a command's arguments may be secret.
    is_private: bool,
}

impl Subject {
    fn of(node: &Node) -> Self {
        let module = node.tag.split("_|-").next().unwrap_or_default();
        let function = node.tag.rsplit("_|-").next().unwrap_or_default();
        let is_private = node.no_log || state_facts(module, function).commands.contains(&"name");
        let name = if is_private { public_id(node).into() } else { node.name.text() };
        Self {
            title: format!("[{}] {module}.{function}", name.lines().next().unwrap_or_default()),
            is_private,
        }
    }
}
