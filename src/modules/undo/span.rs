//! Tells what a run's commands and packages wrote, which no record has, from what has come since.

use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use crate::config::Size;
use crate::function::Cx;
use crate::job::journal::Job;
use crate::tools::files::Stat;

/// The time of a run, in seconds since 1970.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub began: f64,
    pub ended: f64,
}

fn modified(stat: &Stat) -> f64 {
    stat.times[1].duration_since(UNIX_EPOCH).map_or(0.0, |it| it.as_secs_f64())
}

impl Span {
    /// It ends with the last write to the journal, which goes by the same coarse clock as other files do.
    pub fn of(job: &Job) -> Self {
        const ROUNDING: f64 = 1e-6;
        let written = job.path().metadata().map_or(0.0, |it| modified(&Stat::of(&it)));
        let ended = job.end.as_ref().map_or(written, |end| end.time.min(written));
        Self { began: job.header.time, ended: ended - ROUNDING }
    }

    /// Whether all of these were written while the run lasted, and are small enough for the undo to keep. What was
    /// only moved to its place or mounted there is older, and may be the only copy.
    pub fn has_written<'a>(self, cx: &Cx, device: u64, all: impl IntoIterator<Item = &'a Stat>) -> bool {
        let (opts, mut size) = (cx.opts(), 0);
        let is_ours = |it: &Stat| {
            size += it.size;
            // On an overlay, only folders have the device of their mount.
            let is_in_place =
                if it.is_dir() { it.device == device } else { it.ctime.max(modified(it)) < self.ended };
            is_in_place && modified(it) >= self.began
        };
        all.into_iter().all(is_ours)
            && [opts.undo_max_file_size, opts.undo_max_size]
                .into_iter()
                .flatten()
                .all(|most| size <= Size::bytes(most))
    }
}
