//! Tells a watch's own changes from those of others. It does no I/O.
//!
//! It never takes a file for right because of a look after the change, since another program may have been quicker
//! than that look. It knows the stamps from before each state and those of its drafts. Any other is in doubt.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::job::notes::{Claim, Subject};
use crate::os::stamp::{Aspect, Stamp};
use crate::supervise::{Keepers, Visit};

#[derive(Default)]
pub struct Ledger(HashMap<Subject, Entry>);

struct Entry {
    stamp: Stamp,
    /// A state may have changed it without a draft, so the old stamp may mean that the change has been undone.
    is_unsure: bool,
}

#[derive(Debug, PartialEq)]
pub enum Sign {
    Drift,
    Doubt,
    /// In a database, which may go on for a while.
    Activity,
}

impl Ledger {
    /// Takes up what the states of one job saw and wrote. Returns the states whose work that puts in doubt.
    pub fn absorb(&mut self, visits: &[Visit], is_dry: bool, keepers: &Keepers) -> BTreeSet<usize> {
        let ran: HashSet<usize> = visits.iter().map(|visit| visit.state).collect();
        // For each subject, how the last state left it.
        let (mut met, mut disturbed) = (HashMap::new(), HashSet::new());
        // For each subject, the first of the states that did not run and have yet to see it as it is.
        let mut unaware = HashMap::<&Subject, usize>::new();
        for Visit { state, has_changed, claims, .. } in visits {
            for Claim { subject, before, drafted, after } in claims {
                let (left, known) = (met.insert(subject, *after), self.0.get(subject));
                let is_first = left.is_none();
                let overrules = after.is_some() && left.flatten() == Some(*before);
                if !overrules && known.is_some_and(|known| known.stamp != *before) {
                    unaware.insert(subject, 0);
                    disturbed.extend((!is_first).then_some(subject));
                }
                if drafted.is_some() {
                    unaware.entry(subject).and_modify(|it| *it = *state.min(it)).or_insert(*state);
                }
                let was_unsure = !is_first && known.is_some_and(|known| known.is_unsure);
                let is_unsure = drafted.is_none() && (was_unsure || (*has_changed && !is_dry));
                self.0.insert(subject.clone(), Entry { stamp: drafted.unwrap_or(*before), is_unsure });
            }
        }
        let from = |subject, first| keepers.get(subject).into_iter().flat_map(move |all| all.range(first..));
        let absent =
            unaware.into_iter().flat_map(|(it, first)| from(it, first)).filter(|it| !ran.contains(it));
        absent.chain(disturbed.into_iter().flat_map(|subject| from(subject, 0))).copied().collect()
    }

    /// Judges the stamp that a subject has right after a job of its states. Returns whether it is in doubt.
    pub fn review(&mut self, subject: &Subject, stamp: Stamp) -> bool {
        self.0.get_mut(subject).is_some_and(|known| std::mem::replace(&mut known.stamp, stamp) != stamp)
    }

    /// Judges the stamp of a subject of which there is news.
    pub fn judge(&mut self, subject: &Subject, stamp: Stamp) -> Option<Sign> {
        let known = self.0.get_mut(subject)?;
        let (before, was_unsure) = (known.stamp, known.is_unsure);
        *known = Entry { stamp, is_unsure: false };
        match subject.aspect {
            _ if before == stamp => was_unsure.then_some(Sign::Doubt),
            Aspect::Database => Some(Sign::Activity),
            _ => Some(Sign::Drift),
        }
    }

    pub fn stamp(&self, subject: &Subject) -> Option<Stamp> {
        self.0.get(subject).map(|known| known.stamp)
    }

    /// Takes a stamp for the watch's own work.
    pub fn accept(&mut self, subject: &Subject, stamp: Stamp) {
        self.0.insert(subject.clone(), Entry { stamp, is_unsure: false });
    }

    pub fn forget(&mut self, subject: &Subject) {
        self.0.remove(subject);
    }

    /// The subjects that it knows, and that no state manages.
    pub fn strays(&self, keepers: &Keepers) -> Vec<Subject> {
        self.0.keys().filter(|subject| !keepers.contains_key(subject)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file() -> Subject {
        Subject { path: "/file".into(), aspect: Aspect::Content }
    }

    /// Each visit is a state of three that manage the file, whether it changed, its stamp before and its draft's.
    fn absorb(ledger: &mut Ledger, visits: &[(usize, bool, Stamp, Option<Stamp>)]) -> Vec<usize> {
        let visits = Vec::from_iter(visits.iter().map(|&(state, has_changed, before, drafted)| {
            let claims = vec![Claim { subject: file(), before, drafted, after: drafted }];
            Visit { state, result: Some(true), has_changed, is_polled: false, claims }
        }));
        Vec::from_iter(ledger.absorb(&visits, false, &Keepers::from([(file(), [0, 1, 2].into())])))
    }

    #[test]
    fn its_own_draft_is_no_news_and_a_write_right_after_it_is() {
        let (mut ledger, job) =
            (Ledger::default(), [(0, true, 1, Some(2)), (1, true, 2, Some(3)), (2, false, 3, None)]);
        assert!(absorb(&mut ledger, &job).is_empty());
        assert!(!ledger.review(&file(), 3));
        assert_eq!([ledger.judge(&file(), 3), ledger.judge(&file(), 1)], [None, Some(Sign::Drift)]);
        absorb(&mut ledger, &job);
        assert!(ledger.review(&file(), 4));
    }

    #[test]
    fn a_change_without_a_draft_may_have_been_undone() {
        let mut ledger = Ledger::default();
        absorb(&mut ledger, &[(0, true, 1, None), (1, false, 1, None), (2, false, 1, None)]);
        assert!(!ledger.review(&file(), 1));
        assert_eq!([ledger.judge(&file(), 1), ledger.judge(&file(), 1)], [Some(Sign::Doubt), None]);
    }

    #[test]
    fn no_state_hides_a_change_from_another() {
        let mut ledger = Ledger::default();
        assert_eq!(absorb(&mut ledger, &[(0, false, 1, None), (1, false, 9, None)]), [0, 1, 2]);
        assert_eq!(absorb(&mut ledger, &[(1, false, 8, None)]), [0, 2]);
        // As in a whole run, the later state has the last word.
        assert_eq!(absorb(&mut ledger, &[(1, true, 8, Some(7))]), [2]);
    }
}
