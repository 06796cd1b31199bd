//! Finds the states that changed something which no step puts back.

use std::collections::HashMap;

use super::origins::Origins;
use super::plan::{Planner, Rank};
use crate::function::{Resource, Undo};
use crate::job::undo::{Change, Origin};
use crate::modules::built_in::{state_facts, undo_of};

/// What the log has of one state, and of the jobs that it started.
#[derive(Default)]
struct Told {
    has_changes: bool,
    has_command: bool,
    /// The places of its gaps in the log.
    gaps: Vec<usize>,
}

/// Every state that started in a real run, the latest first.
fn started(origins: &Origins) -> Vec<Origin> {
    let mut all = Vec::new();
    for (jid, job) in origins.jobs.iter().filter(|(_, job)| !job.summary.test) {
        let finished = job.results.iter().map(|it| (it.started, it.state));
        let states = finished.chain(job.unfinished.iter().map(|(&state, &time)| (time, state)));
        all.extend(states.map(|(time, state)| (time, Origin { jid: jid.clone(), state: Some(state) })));
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all.into_iter().map(|(_, origin)| origin).collect()
}

pub fn any_cut_short(origins: &Origins) -> bool {
    let jobs = origins.jobs.keys().map(|jid| Origin { jid: jid.clone(), state: None });
    jobs.chain(started(origins)).any(|origin| origins.was_cut_short(&origin))
}

pub fn add(planner: &mut Planner) {
    let (origins, records) = (planner.origins, planner.records);
    let mut told = HashMap::<&Origin, Told>::new();
    for (place, record) in records.iter().enumerate() {
        let own = told.entry(origins.of_record(record)).or_default();
        match &record.change {
            Change::Command { .. } => own.has_command = true,
            Change::Gap { .. } => own.gaps.push(place),
            Change::Drafts { .. } => continue,
            _ => {}
        }
        if !matches!(record.change, Change::Gap { .. }) {
            record.by.iter().for_each(|origin| told.entry(origin).or_default().has_changes = true);
        }
    }
    for origin in started(origins).iter().filter(|origin| origins.may_have_changed(origin)) {
        let Some(state) = origins.planned(origin) else { continue };
        let parts: Vec<&str> = state.tag.split("_|-").collect();
        let (module, name, function) = (parts[0], parts.get(2).unwrap_or(&""), parts[parts.len() - 1]);
        let Told { has_changes, has_command, gaps } = told.remove(origin).unwrap_or_default();
        let gap = |&place: &usize| match &records[place].change {
            Change::Gap { what } => Some(what.clone()),
            _ => None,
        };
        let mut reasons: Vec<String> = gaps.iter().filter_map(gap).collect();
        let (is_cut_short, alters) = (origins.was_cut_short(origin), state_facts(module, function).alters);
        reasons.extend(match undo_of(module, function) {
            // Which packages a transaction changes is known only at its end.
            Undo::Whole if is_cut_short && alters.iter().any(|it| matches!(it, Resource::AnyFile)) => {
                Some("it was cut short, and may have changed more than is recorded".into())
            }
            Undo::Partial if has_changes => {
                Some("only its files, packages, services and accounts are recorded".into())
            }
            Undo::Partial if is_cut_short => Some("it was cut short, and what it did is not known".into()),
            Undo::Partial => Some("saltern knows no way back, and it has no state_undo".into()),
            // The drafts that an undo removes are nothing to bring back.
            Undo::Whole
                if !(has_changes || is_cut_short || !gaps.is_empty() || state.tag.ends_with("|-drafts")) =>
            {
                Some("its changes are not recorded".into())
            }
            Undo::Whole | Undo::Needless => None,
        });
        if !reasons.is_empty() && !has_command {
            let extent = if has_changes { "cannot be undone in full" } else { "cannot be undone" };
            let comment = format!("{module}.{function} '{}' {extent}: {}", state.id, reasons.join("; "));
            let item = planner.add("impossible", (*name).to_owned(), &comment, gaps);
            (item.id, item.turn, item.records) = (state.id.clone(), (0, Rank::Listed), Vec::new());
        }
    }
}
