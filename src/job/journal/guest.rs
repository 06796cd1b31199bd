//! The journals that a host keeps for a controller. The machine's own jobs are never looked at: it may be that controller.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use lang::error::Result;
use lang::map;
use lang::value::Map;

use super::{Job, folder, index, path};
use crate::config::Opts;
use crate::job::event::Event;
use crate::job::undo;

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
    let paths: Vec<_> = family.iter().map(|jid| path(opts, jid)).collect();
    let can_be_undone = paths.iter().any(|path| undo::log::beside(path).exists());
    for path in paths {
        if !can_be_undone || strip(&path).is_err() {
            let _ = fs::remove_file(path);
        }
    }
}

/// Leaves of each report whether its state succeeded, and whether it changed something.
fn strip(path: &Path) -> io::Result<()> {
    let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(path.with_file_name(""))?);
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let line = line?;
        match lang::json::parse_record(&line) {
            Ok(Event::Result(mut finished)) => {
                let changes: Map = finished.has_changes().then_some(("withheld", true)).into_iter().collect();
                let mut report = finished.report.0.as_map().cloned().unwrap_or_default();
                report.retain(|key, _| key == "result" || key == "__run_num__");
                report.extend(map! { "changes" => changes, "comment" => "" });
                finished.report.0 = report.into();
                serde_json::to_writer(&mut draft, &Event::Result(finished))?;
            }
            _ => draft.write_all(&line)?,
        }
        draft.write_all(b"\n")?;
    }
    draft.into_inner()?.persist(path).map(drop).map_err(|failure| failure.error)
}
