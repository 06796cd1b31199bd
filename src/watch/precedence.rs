//! Where states disagree about a path, the later one has the last word, as in a whole run.
//!
//! One state fetches an installer and another removes it. If each took the other's work for drift, they would take
//! turns for ever.

use super::ledger::Ledger;
use crate::job::notes::Subject;
use crate::os::stamp::{self, Aspect, MISSING, Stamp};
use crate::supervise::{Keepers, Visit};

/// Has the ledger accept what these states did to the subjects of earlier ones. Returns the states to try.
pub fn settle(ledger: &mut Ledger, visits: &[Visit], keepers: &Keepers) -> Vec<usize> {
    let mut doubted = Vec::new();
    for Visit { state, claims, .. } in visits.iter().rev() {
        for (changed, after) in claims.iter().filter_map(|claim| Some((&claim.subject, claim.after?))) {
            let is_removed = changed.aspect == Aspect::Presence && after == MISSING;
            let is_reached =
                |it: &Subject| it.path == changed.path || (is_removed && it.path.starts_with(&changed.path));
            let reached = keepers.range(Subject::first_of(&changed.path)..).take_while(|it| is_reached(it.0));
            for (subject, states) in reached.filter(|(_, states)| states.range(..state).next().is_some()) {
                let now = subject.stamp();
                // In this order, so that a write by another program since the state ended is never accepted.
                if changed.stamp() == after
                    && let Some(known) = ledger.stamp(subject)
                    && explains(changed.aspect, subject.aspect, [known, now])
                {
                    ledger.accept(subject, now);
                    doubted.extend(states.range(state..).filter(|_| known != now));
                }
            }
        }
    }
    doubted
}

/// Whether a change to one aspect of a path accounts for these two stamps of another.
fn explains(changed: Aspect, other: Aspect, [known, now]: [Stamp; 2]) -> bool {
    match (changed, other) {
        (Aspect::Entries | Aspect::Database, _) | (_, Aspect::Database) => false,
        (Aspect::Access, Aspect::Entries) => false,
        (Aspect::Access, Aspect::Content) => stamp::have_same_bytes(known, now),
        _ => true,
    }
}
