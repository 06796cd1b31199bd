//! The journals that a host keeps for a controller. The machine's own jobs are never looked at: it may be that controller.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use lang::error::Result;
use lang::json::Plain;
use lang::map;
use lang::value::{Map, Value};

use super::{Job, folder, index, path};
use crate::config::Opts;
use crate::job::event::{End, Event, Planned};
use crate::job::secret::MASK;
use crate::job::undo::{self, Origin};

pub fn find(opts: &Opts, jid: &str) -> Result<Job> {
    Job::whole(jid, &path(opts, jid))
}

/// As [`find`], with its states only counted.
pub fn outline(opts: &Opts, jid: &str) -> Result<Job> {
    Job::counted(jid, &path(opts, jid))
}

/// The results of a job and of its descendants may quote the pillar. Their journals go, or if there is something to
/// undo, they keep only what an undo needs. A job that has no journal began no earlier than `since`.
pub fn forget(opts: &Opts, jid: &str, since: f64) {
    let since = outline(opts, jid).map_or(since, |job| job.header.time);
    let is_recent =
        |other: &String| super::time_of(other).is_some_and(|it| it.timestamp() + 1 >= since as i64);
    let mut family = HashSet::from([jid.to_owned()]);
    // A child's id is later than that of any parent of this machine.
    for other in BTreeSet::from_iter(index::ids_in(&folder(opts)).filter(is_recent)) {
        if outline(opts, &other).is_ok_and(|job| job.header.parent.is_some_and(|it| family.contains(&it))) {
            family.insert(other);
        }
    }
    let logs = family.iter().map(|jid| undo::log::beside(&path(opts, jid))).filter(|log| log.exists());
    let logs: Vec<_> = logs.map(|log| undo::log::read(&log).unwrap_or_default()).collect();
    let recorded: HashSet<&Origin> = logs.iter().flatten().flat_map(|record| &record.by).collect();
    for jid in &family {
        let is_recorded = |state| recorded.contains(&Origin { jid: jid.clone(), state: Some(state) });
        let path = path(opts, jid);
        if logs.is_empty() || strip(&path, is_recorded).is_err() {
            let _ = fs::remove_file(path);
        }
    }
}

/// Leaves of each report whether its state succeeded, and whether it changed something.
fn strip(path: &Path, is_recorded: impl Fn(usize) -> bool) -> io::Result<()> {
    let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(path.with_file_name(""))?);
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let line = line?;
        match lang::json::parse_record(&line) {
            Ok(Event::Plan { states, .. }) => {
                // An event has lost the requisites, which an undo needs.
                let mut plan: serde_json::Value = serde_json::from_slice(&line)?;
                for (place, state) in states.iter().enumerate() {
                    let (id, tag) = without_name(state, place, is_recorded(place));
                    plan["states"][place]["id"] = id.into();
                    plan["states"][place]["tag"] = tag.into();
                }
                serde_json::to_writer(&mut draft, &plan)?;
            }
            Ok(Event::Result(mut finished)) => {
                let changes: Map = finished.has_changes().then_some(("withheld", true)).into_iter().collect();
                let mut report = finished.report.0.as_map().cloned().unwrap_or_default();
                report.retain(|key, _| key == "result" || key == "__run_num__");
                report.extend(map! { "changes" => changes, "comment" => "" });
                finished.report.0 = report.into();
                serde_json::to_writer(&mut draft, &Event::Result(finished))?;
            }
            Ok(Event::End(end)) => {
                let error = end.error.as_ref().map(|_| "withheld".to_owned());
                serde_json::to_writer(
                    &mut draft,
                    &Event::End(End { value: Plain(Value::Null), error, ..end }),
                )?;
            }
            _ => draft.write_all(&line)?,
        }
        draft.write_all(b"\n")?;
    }
    draft.into_inner()?.persist(path).map(drop).map_err(|failure| failure.error)
}

/// A state's id and tag, with its number for its name, which may be a command with a password in it. An id that is
/// the name goes too, unless the undo log has records of the state: the steps that undo those are known by the id.
fn without_name(Planned { tag, id, sls, .. }: &Planned, place: usize, is_recorded: bool) -> (String, String) {
    const SEAM: &str = "_|-";
    let (module, function) = (tag.split(SEAM).next().unwrap_or(tag), tag.rsplit(SEAM).next().unwrap_or(tag));
    let number = format!("state {}", place + 1);
    let id = match sls {
        _ if is_recorded || *tag != [module, id, id, function].join(SEAM) => id.clone(),
        Some(sls) => format!("{number} ({sls})"),
        None => number.clone(),
    };
    // A mask is how an undo knows of a `no_log` state.
    let name = if tag.contains(MASK) { format!("{number} {MASK}") } else { number };
    let tag = [module, &id, &name, function].join(SEAM);
    (id, tag)
}
