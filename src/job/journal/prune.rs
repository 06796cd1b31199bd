//! Removes old journals, with what was kept to undo them. Those of runs that changed something have a term of their own.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Job, index};
use crate::config::Opts;
use crate::job::undo;
use crate::job::undo::store::Store;
use crate::os::private;

/// A stamp keeps most jobs from having to list the folder.
pub fn prune(folder: &Path, opts: &Opts) {
    let [plain, changed] =
        [opts.keep_jobs_seconds, opts.keep_changed_jobs_seconds].map(|term| term.unwrap_or(Duration::MAX));
    let (shorter, longer) = (plain.min(changed), plain.max(changed));
    let stamp = folder.join("pruned");
    let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    if shorter == Duration::MAX
        || age(&stamp).is_some_and(|age| age < (shorter / 100).min(Duration::from_secs(600)))
    {
        return;
    }
    let _ = private::create(&stamp).and_then(|stamp| stamp.set_modified(SystemTime::now()));
    let mut has_lost_log = false;
    for jid in index::ids_in(folder) {
        let path = index::file(folder, &jid);
        let Some(age) = age(&path).filter(|&age| age > shorter) else { continue };
        // An inline pillar is no part of the history, and does not share its longer term.
        if age > plain {
            super::retry::discard(&path);
        }
        let log = undo::log::beside(&path);
        let term = || {
            Job::counted(&jid, &path)
                .map_or(longer, |job| if job.may_have_changed() || log.exists() { changed } else { plain })
        };
        if (age > longer || age > term()) && !File::open(&path).is_ok_and(|file| private::is_in_use(&file)) {
            super::retry::discard(&path);
            has_lost_log |= fs::remove_file(&log).is_ok();
            let _ = fs::remove_file(path);
        }
    }
    let store = undo::store::folder(opts);
    if has_lost_log
        && store.exists()
        && let Err(error) = Store::open(&store).and_then(|mut store| store.sweep(folder))
    {
        tracing::warn!("cannot prune the old contents in {}: {error}", store.display());
    }
}
