//! A state's report, as Salt's outputters and users' scripts expect it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use chrono::{DateTime, Local, NaiveTime, Timelike};
use compact_str::CompactString;
use lang::map;
use lang::value::Map;

use crate::job::StateResult;
use crate::job::event::Planned;
use crate::job::needs::{Need, Target};
use crate::job::plan::{Node, Pace, Purpose};
use crate::job::secret::{self, MASK};
use crate::supervise::schedule::{Outcomes, Skip};

/// The id for journals and logs.
pub fn public_id(node: &Node) -> &str {
    if node.no_log { secret::public_id(&node.id, &node.name) } else { &node.id }
}

/// The plan for the journal. The name of a `no_log` state is left out of its tag.
pub fn planned(nodes: &[Node]) -> Vec<Planned> {
    let mut seen: HashMap<String, usize> = HashMap::new();
    let describe = |node: &Node| {
        let (mut tag, id) = (node.tag.clone(), public_id(node));
        if node.no_log
            && let Some(((module, _), (_, function))) =
                node.tag.split_once("_|-").zip(node.tag.rsplit_once("_|-"))
        {
            let count = seen.entry(format!("{module}.{function} {id}")).or_default();
            *count += usize::from(node.rules.purpose != Purpose::Probe);
            let number = if *count > 1 { count.to_string() } else { String::new() };
            tag = format!("{module}_|-{id}_|-{MASK}{number}_|-{function}");
        }
        let (mut requisites, mut group_requisites) = (Vec::new(), Vec::new());
        for (kind, target) in BTreeSet::from_iter(node.rules.needs.iter().copied()) {
            match target {
                Target::State(state) => requisites.push((kind, state)),
                Target::Group(group) => group_requisites.push((kind, group)),
            }
        }
        Planned {
            tag,
            id: id.to_owned(),
            sls: node.sls.clone(),
            requisites,
            group_requisites,
            optional: node.rules.purpose != Purpose::Apply,
        }
    };
    nodes.iter().map(describe).collect()
}

/// What a state may have changed beside its name. Its report tells of the files in a folder of that name.
pub fn paths(node: &Node, mut written: Vec<String>) -> Vec<String> {
    let name = node.name.as_str().map(Path::new).filter(|name| name.is_absolute());
    written.retain(|path| name.is_none_or(|name| !Path::new(path).starts_with(name)));
    written.extend_from_slice(&node.paths);
    written.sort_unstable();
    written.dedup();
    written
}

pub fn not_run(result: bool, comment: impl Into<String>) -> StateResult {
    StateResult { extra: map! { "__state_ran__" => false }, ..StateResult::new(Some(result), comment) }
}

/// Reports on skipped states. It keeps the comment on each set of failed requisites, which many may share.
#[derive(Default)]
pub struct Skips {
    comments: HashMap<Vec<Need>, String>,
    /// By tag: why a dry run was skipped. All else that its state lacks has followed from that.
    first_causes: HashMap<String, String>,
}

impl Skips {
    /// The comments are Salt's, since scripts match on them.
    pub fn report(&mut self, node: &Node, skip: Skip, nodes: &[Node], outcomes: &Outcomes) -> StateResult {
        let name = |node: usize| {
            format!("{}.{}", nodes[node].sls.as_deref().unwrap_or("None"), public_id(&nodes[node]))
        };
        match skip {
            Skip::Failed(needs) => {
                let comment = self.comments.entry(needs).or_insert_with_key(|needs| {
                    let names: indexmap::IndexSet<String> =
                        outcomes.failed(needs).into_iter().map(name).collect();
                    format!("One or more requisite failed: {}", Vec::from_iter(names).join(", "))
                });
                if node.rules.purpose == Purpose::Probe {
                    self.first_causes.insert(node.tag.clone(), comment.clone());
                }
                not_run(false, self.first_causes.get(&node.tag).unwrap_or(&*comment))
            }
            Skip::Quiet => {
                not_run(true, "State was not run because requisites were skipped by another state")
            }
            Skip::NoComingChange => not_run(true, "No changes detected"),
            Skip::NoFailure => not_run(true, "State was not run because onfail req did not change"),
            Skip::NoChange => not_run(true, "State was not run because none of the onchanges reqs changed"),
        }
    }
}

pub fn complete(
    node: &Node,
    mut result: StateResult,
    run_number: usize,
    (started, ended): (f64, f64),
) -> Map {
    let start =
        DateTime::from_timestamp_micros((started * 1e6) as i64).unwrap_or_default().with_timezone(&Local);
    let mut report = map! {
        "name" => result.extra.remove("name").unwrap_or_else(|| node.name.clone()),
        "changes" => result.changes,
        "result" => result.result,
        "comment" => result.comment,
        "__sls__" => node.sls.clone(),
        "__run_num__" => run_number,
        "start_time" => clock_text(start.time()),
        "duration" => ((ended - started).max(0.0) * 1e6).round() / 1e3,
        "__id__" => &node.id,
    };
    // It stands for a requisite that names no state, and so has no origin of its own.
    if node.tag.starts_with("Listen_Error_|-") {
        report.retain(|key, _| key != "__id__" && key != "__sls__");
    }
    if node.rules.pace == Pace::Parallel && !result.extra.contains("__state_ran__") {
        report.insert("__parallel__", true);
    }
    result.extra.retain(|key, _| report.lookup(key).is_none());
    report.extend(result.extra);
    report.extend((!result.warnings.is_empty()).then_some(("warnings", result.warnings)));
    if node.no_log {
        secret::mask_report(&mut report);
    }
    report
}

/// `17:54:35.634000`: scripts parse all six decimals.
fn clock_text(time: NaiveTime) -> CompactString {
    let micros = time.nanosecond() / 1000 % 1_000_000;
    let pairs =
        [time.hour(), time.minute(), time.second(), micros / 10_000, micros / 100 % 100, micros % 100];
    let mut text = *b"00:00:00.000000";
    for (pair, place) in pairs.into_iter().zip([0, 3, 6, 9, 11, 13]) {
        text[place] += (pair / 10) as u8;
        text[place + 1] += (pair % 10) as u8;
    }
    CompactString::from_utf8(text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_time_keeps_its_last_zeros() {
        let shown = |micros| clock_text(NaiveTime::from_hms_micro_opt(7, 54, 5, micros).unwrap());
        assert_eq!([634_000, 1_072, 0].map(shown), ["07:54:05.634000", "07:54:05.001072", "07:54:05.000000"]);
    }
}
