//! The `schedule` states.

use super::edit::{self, Named, Settings};
use super::item;
use super::store::Store;
use crate::function::prelude::*;
use crate::tools::schedule::FromPillar;

pub fn register(module: &mut Module) {
    module.state_facts = StateFacts::altering(&[Resource::Whole("schedule")]);
    let calls = |low: &Map| low.get_str("function").map(str::to_owned).into_iter().collect();
    module
        .state("present", present, "Keeps an entry in the schedule.")
        .previews(preview)
        .facts(StateFacts { calls, ..StateFacts::altering(&[Resource::Whole("schedule")]) });
    module.state("absent", absent, "Keeps an entry out of the schedule.").lenient();
    module.state("enabled", |cx, args| switched(cx, &args, true), "Lets an entry run.").lenient();
    module.state("disabled", |cx, args| switched(cx, &args, false), "Keeps an entry from running.").lenient();
}

fn current(cx: &Cx, name: &str, offline: bool) -> Result<Option<Value>> {
    Ok(edit::find(&Store::read(cx, offline)?.all(), name).map(|(_, entry)| entry))
}

fn missing(name: &str) -> StateResult {
    StateResult::ok(format!("Job {name} not present in schedule"))
}

/// A state has words of its own for a change that was made.
fn reworded(cx: &Cx, outcome: StateResult, comment: String) -> StateResult {
    if cx.test() || outcome.changes.is_empty() { outcome } else { StateResult { comment, ..outcome } }
}

fn preview(cx: &Cx, Settings { name, settings, .. }: Settings) -> Result<()> {
    // Why the pillar does not render has been said.
    let whens = FromPillar::render(cx).unwrap_or_default().whens;
    item::expect_to_run(&name, &item::build(&name, &settings.0)?, &whens)
}

fn present(cx: &Cx, args: Settings) -> Result<StateResult> {
    let (name, settings) = (&args.name, &args.settings.0);
    if current(cx, name, args.offline)?.is_some() {
        // What the state leaves out is not to be taken from the entry as it is.
        if !item::has_times(settings) && !settings.flag("run_on_start") {
            item::expect_to_run(name, &item::build(name, settings)?, &Map::new())?;
        }
        return Ok(reworded(cx, edit::modify(cx, &args)?, format!("Modifying job {name} in schedule")));
    }
    let outcome = reworded(cx, edit::add(cx, &args)?, format!("Adding new job {name} to schedule"));
    Ok(if outcome.has_failed() { outcome } else { outcome.with_changes(map! { name => "added" }) })
}

fn absent(cx: &Cx, args: Named) -> Result<StateResult> {
    let name = &args.name;
    if current(cx, name, args.offline)?.is_none() {
        return Ok(missing(name));
    }
    Ok(reworded(cx, edit::delete(cx, &args)?, format!("Removed job {name} from schedule")))
}

fn switched(cx: &Cx, args: &Named, enabled: bool) -> Result<StateResult> {
    let (name, (done, state)) = (&args.name, edit::words(enabled));
    let Some(entry) = current(cx, name, args.offline)? else { return Ok(missing(name)) };
    if edit::is_enabled(&entry) == enabled {
        return Ok(StateResult::ok(format!("Job {name} is {state} already")));
    }
    let outcome =
        reworded(cx, edit::switch_job(cx, args, enabled)?, format!("{done} job {name} from schedule"));
    if cx.test() && !outcome.has_failed() {
        return Ok(StateResult::pending(outcome.comment).with_changes(map! { name => state }));
    }
    Ok(outcome)
}
