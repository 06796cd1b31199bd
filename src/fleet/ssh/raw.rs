//! `-r`: a command for the login shell, which needs nothing else on the host.

use std::sync::{Arc, OnceLock, Weak};

use lang::error::{Context, Result};
use lang::json::Plain;
use lang::map;
use lang::value::Value;

use super::command::{Process, Tail, drain};
use super::roster::Host;
use super::{UNREACHED, failure};
use crate::config::{Opts, Size};
use crate::fleet::wire::{Assignment, Report};
use crate::fleet::{News, Visit};
use crate::job::event::{self, End, Event, Header};
use crate::job::journal;

/// As Salt's job cache has it.
pub const FUNCTION: &str = "ssh._raw";

/// Of each stream, if the config sets no lower limit.
const MOST_OUTPUT: u64 = 64 << 20;

pub struct Running {
    process: Weak<Process>,
    /// Why it was abandoned.
    reason: Arc<OnceLock<String>>,
}

impl Running {
    pub fn has_ended(&self) -> bool {
        self.process.strong_count() == 0
    }

    pub fn abandon(&self, reason: &str) {
        self.reason.get_or_init(|| reason.to_owned());
        self.process.upgrade().into_iter().for_each(|process| process.kill());
    }
}

pub fn start(opts: &Opts, host: &Host, visit: Visit, assignment: &Assignment) -> Result<Running> {
    let words: Vec<_> = assignment.args.0.as_items().iter().map(Value::text).collect();
    let header = Header { minion: host.id.clone(), ..journal::header(&visit.jid, &assignment.call(), opts) };
    let most = opts.max_command_output.map_or(MOST_OUTPUT, Size::bytes).min(MOST_OUTPUT) as usize;
    let timeout = visit.patience.unwrap_or(host.timeout);
    let (process, _, output) = Process::start(opts, host, timeout, &words.join(" "), most)?;
    let (process, reason) = (Arc::new(process), Arc::<OnceLock<String>>::default());
    let running = Running { process: Arc::downgrade(&process), reason: reason.clone() };
    let attend = move || {
        let mut stdout = Tail::new(most);
        drain(output, |bytes| stdout.add(bytes));
        match (process.wait(), reason.get()) {
            (None, Some(reason)) => {
                visit.tell(failure(format!("The run {reason}; the command may still run on the host"), false))
            }
            (None, None) => visit.tell(failure("ssh was killed", false)),
            (Some(UNREACHED), _) if !process.errors().trim().is_empty() => {
                visit.tell(failure(process.errors().trim(), false))
            }
            (Some(retcode), _) => {
                let value = Plain(result(&stdout.text(), &process.errors(), retcode));
                let end =
                    End { time: event::now(), retcode, stopped: None, value, error: None, summary: None };
                let reports = [Event::Job(header).into(), Event::End(end).into(), Report::Returned(None)];
                reports.into_iter().for_each(|report| visit.tell(News::Report(report)));
            }
        }
    };
    std::thread::Builder::new().spawn(attend).context("cannot start a thread")?;
    Ok(running)
}

/// How salt-ssh tells of a command that gave it no result to parse. Scripts match on the keys.
pub fn result(stdout: &str, stderr: &str, retcode: i32) -> Value {
    let mut result = map! { "stdout" => stdout, "stderr" => stderr, "retcode" => retcode, "parsed" => () };
    if retcode != 0 {
        result.extend(map! {
            "stderr" => stderr.trim_end(),
            "_error" => "The command resulted in a non-zero exit code",
        });
    }
    result.into()
}
