//! `--rollback`: the undo that follows a run that failed or was stopped.

use lang::map;
use lang::value::Value;

use super::active::next_id;
use super::job::{self, Lineage};
use super::{Inbox, Order};
use crate::job::event::{Event, Starter};
use crate::job::protocol::Context;
use crate::job::{Args, Call, Kind, journal, undo};

/// Whether a job is rolled back if it fails. A child's changes are its parent's, and go with those. A watch
/// would take the undo for drift.
pub fn applies_to(lineage: &Lineage, Order { call, context, upkeep, .. }: &Order) -> bool {
    context.opts.rollback && lineage.parent.is_none() && upkeep.is_none() && call.function != undo::FUNCTION
}

/// Runs the undo as a job of its own, and tells whoever follows the failed one what came of it.
pub fn run(lineage: Lineage, failed: &Order, inbox: Inbox) {
    let (jid, own_jid, observer) = (&failed.context.jid, journal::new_jid(), lineage.observer.clone());
    let tell = |line: String| observer.observe(jid, &Event::Log { line: line + "\n" });
    // The deadline may be what ended the run.
    let opts = match failed.context.opts.with(map! { "test" => false, "run_timeout" => 0 }) {
        Ok(opts) => opts,
        Err(error) => return tell(format!("Job {jid} was not rolled back: {error}")),
    };
    let args = Args { positional: vec![jid.into()], keywords: map! { "queue" => true } };
    let order = Order {
        started_by: Some(Starter { kind: "rollback".into(), name: jid.clone() }),
        ..Order::new(
            Call { kind: Kind::Execution, function: undo::FUNCTION.into(), args },
            Context { jid: own_jid.clone(), opts, trail: None, ..failed.context.clone() },
        )
    };
    let (end, journal) = job::run(Lineage { run: next_id(), trail: None, ..lineage }, order, inbox);
    journal.close();
    let value = match end.returned.value {
        Ok(value) => end.public_value.unwrap_or(value),
        Err(error) => return tell(format!("Job {jid} was not rolled back: {error}")),
    };
    let reports = || value.as_map().into_iter().flat_map(|it| it.values());
    let has_failed = |report: &Value| report.get("result") == Some(&false.into());
    let put_back = reports().filter(|it| it.get("changes").is_some_and(Value::is_truthy) && !has_failed(it));
    let left: Vec<&Value> = reports().filter(|it| has_failed(it) || it.get("warnings").is_some()).collect();
    let how = if end.returned.retcode == 0 { "rolled back" } else { "rolled back only in part" };
    tell(format!("Job {jid} was {how} by job {own_jid}: {} change(s) undone", put_back.count()));
    for report in left {
        let [id, comment] = ["__id__", "comment"].map(|key| Value::from(report.get(key)));
        tell(format!("  {id}: {comment}"));
    }
}
