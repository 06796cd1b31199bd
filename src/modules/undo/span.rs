//! Tells what a run's commands and packages wrote, which no record has, from what has come since.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::config::Size;
use crate::function::Cx;
use crate::job::journal::Job;
use crate::tools::files::{Found, Stat};

/// The time from a run's first state that may have written without a record to its end, in seconds since 1970.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub began: f64,
    pub ended: f64,
}

fn seconds(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).map_or(0.0, |it| it.as_secs_f64())
}

fn modified(stat: &Stat) -> f64 {
    seconds(stat.times[1])
}

/// When the first state began that is no `file` state, and that changed something or was cut short.
fn first_unrecorded(job: &Job) -> Option<f64> {
    let finished = job.results.iter().filter(|it| it.interrupted || it.has_changes());
    let finished = finished.map(|it| (it.state, it.started));
    let started = finished.chain(job.unfinished.iter().map(|(&state, &time)| (state, time)));
    let is_recorded = |tag: &str| tag.starts_with("file_|-") || (job.is_undo() && tag.ends_with("|-file"));
    let others = started.filter(|&(state, _)| job.states.get(state).is_some_and(|it| !is_recorded(&it.tag)));
    others.map(|(_, time)| time).reduce(f64::min)
}

impl Span {
    /// It ends with the last write to the journal, which goes by the same coarse clock as other files do.
    pub fn of<'a>(job: &Job, family: impl Iterator<Item = &'a Job>) -> Self {
        const ROUNDING: f64 = 1e-6;
        /// That clock may lag by so much.
        const TICK: f64 = 0.01;
        let written = job.path().metadata().map_or(0.0, |it| modified(&Stat::of(&it)));
        let ended = job.end.as_ref().map_or(written, |end| end.time.min(written));
        let first = family.filter_map(first_unrecorded).reduce(f64::min);
        let began = first.map_or(f64::MAX, |time| job.header.time.max(time - TICK));
        Self { began, ended: ended - ROUNDING }
    }

    /// Whether all of these were written while the run lasted, and are small enough for the undo to keep. What was
    /// only moved to its place or mounted there is older, and may be the only copy.
    pub fn has_written(self, cx: &Cx, device: u64, all: &[Found]) -> bool {
        let (opts, mut size) = (cx.opts(), 0);
        let is_ours = |Found { path, stat }: &Found| {
            size += stat.size;
            // Earlier steps of the undo change the other times of a folder.
            let born = || path.symlink_metadata().and_then(|it| it.created()).map_or(stat.ctime, seconds);
            let is_in_place = match stat.is_dir() {
                // On an overlay, only folders have the device of their mount.
                true => stat.device == device && born() < self.ended,
                false => stat.ctime.max(modified(stat)) < self.ended,
            };
            is_in_place && modified(stat) >= self.began
        };
        all.iter().all(is_ours)
            && [opts.undo_max_file_size, opts.undo_max_size]
                .into_iter()
                .flatten()
                .all(|most| size <= Size::bytes(most))
    }
}
