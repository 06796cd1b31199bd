//! Decides whether what is at a path may go.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use super::Undoing;
use crate::job::undo::{Entry, Reach};
use crate::modules::undo::history::Holds;
use crate::tools::files::Found;

/// So many of the strangers in a folder are named.
const NAMED: usize = 5;

impl Undoing<'_> {
    /// Why what is there should stay.
    pub(super) fn objection(&self, is_as_left: bool) -> io::Result<Option<String>> {
        let step = self.step;
        let (Some(now), true) = (&self.now, is_as_left || self.is_of_the_run()) else {
            let how = if self.now.is_some() { "has changed again" } else { "was removed" };
            return Ok((!is_as_left).then(|| format!("{how} since the run")));
        };
        // Another user may have put a link to somebody else's file in its place.
        let is_known = step.left.iter().chain([&step.old]).flatten().any(|it| it.inode == now.inode);
        if now.names > 1 && !is_known && step.reach < Reach::Whole {
            return Ok(Some("has become a link to another file since the run".into()));
        }
        let is_last_name = now.names == 1 && !self.cx.test();
        match step.holds {
            Holds::MovedFile if is_last_name => {
                return Ok(Some("has the only copy of a file that the run moved".into()));
            }
            Holds::OnlyCopy => return Ok(Some("may be the only copy of a file that was not kept".into())),
            Holds::MovedFile | Holds::Nothing => {}
        }
        let strangers = self.strangers(Some(1))?;
        if strangers.is_empty() || self.has_only_strangers_of_the_run(now)? {
            // Times don't prove who wrote a file, so what no record tells of goes only if it can come back.
            let takes_more = !strangers.is_empty() || (!is_as_left && step.reach > Reach::Attributes);
            let is_safe = !takes_more || self.cx.test() || self.place.as_ref().is_some_and(|it| it.keep());
            let reason = "holds what was written while the run lasted, and that can't be kept";
            return Ok((!is_safe).then(|| reason.into()));
        }
        let names = strangers.iter().take(NAMED).filter_map(|it| it.path.file_name());
        let named: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        let more = if strangers.len() > NAMED { " and more" } else { "" };
        Ok(Some(format!("still holds {}{more}", named.join(", "))))
    }

    /// What no record tells of, in a folder that is to go.
    pub(super) fn strangers(&self, max_depth: Option<usize>) -> io::Result<Vec<Found>> {
        let is_folder = |entry: &Option<Entry>| entry.as_ref().is_some_and(Entry::is_folder);
        let Some(place) = self.place.as_ref().filter(|_| is_folder(&self.now) && !is_folder(&self.step.old))
        else {
            return Ok(Vec::new());
        };
        // In a dry run, the steps before this one have not emptied it.
        let going = self.step.emptied_of.iter().filter(|_| self.cx.test());
        let going: HashSet<PathBuf> = going.map(|name| place.path().join(name.path())).collect();
        let mut below = place.walk(max_depth)?;
        below.retain(|it| !it.path.ancestors().any(|path| going.contains(path)));
        Ok(below)
    }

    /// Such as the key that a command of the run has made in a folder of the run's.
    pub(super) fn has_only_strangers_of_the_run(&self, now: &Entry) -> io::Result<bool> {
        let is_ours = self.step.latest().is_some_and(|made| made.inode == now.inode);
        Ok(is_ours && self.span.has_written(self.cx, now.inode.0, &self.strangers(None)?))
    }

    /// Whether a later command or package of the run was the last to write the file.
    fn is_of_the_run(&self) -> bool {
        let stat = self.place.as_ref().and_then(|place| place.stat().ok()).filter(|it| !it.is_dir());
        let path = self.step.path.path().to_owned();
        stat.is_some_and(|stat| self.span.has_written(self.cx, stat.device, &[Found { path, stat }]))
    }
}
