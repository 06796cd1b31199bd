//! What the outcomes of a state's requisites mean for it.

use super::{Outcome, Outcomes};
use crate::job::needs::{Need, Target};
use crate::job::plan::{Purpose, Requisite, Rules};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// `set_off` if a node that it watches or listens to has changed.
    Run {
        set_off: bool,
    },
    Skip(Skip),
    /// A listener that heard nothing.
    Omit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Skip {
    /// Some node of each of these requisites failed.
    Failed(Vec<Need>),
    Quiet,
    NoComingChange,
    NoFailure,
    NoChange,
}

pub fn judge(rules: &Rules, outcomes: &Outcomes) -> Verdict {
    use Requisite::*;

    let with_outcomes = |&(kind, need): &Need| outcomes.among(need).iter().map(move |&it| (kind, need, it));
    let ended: Vec<(Requisite, Target, Outcome)> = rules.needs.iter().flat_map(with_outcomes).collect();
    let of = |kinds: &'static [Requisite]| ended.iter().filter(|(kind, ..)| kinds.contains(kind));
    let has = |kinds| of(kinds).next().is_some();
    let any = |kinds, test: fn(&Outcome) -> bool| of(kinds).any(|(.., outcome)| test(outcome));
    let failed = Outcome::has_failed;

    if rules.purpose == Purpose::Listener {
        let set_off = any(&[Listen], |it| it.changed);
        return if set_off || rules.needs.is_empty() { Verdict::Run { set_off } } else { Verdict::Omit };
    }

    let good = |it: &Outcome| it.result != Some(false) && it.ran;
    let none_good = |kinds| any(kinds, failed) && !any(kinds, good);
    if any(&[Require, Watch, Prereq], failed) || none_good(&[RequireAny]) || none_good(&[WatchAny]) {
        let blocking = of(&[Require, RequireAny, Watch, WatchAny, Prereq]).filter(|(.., it)| failed(it));
        return Verdict::Skip(Skip::Failed(blocking.map(|&(kind, need, _)| (kind, need)).collect()));
    }

    let changes = any(&[Onchanges, OnchangesAny], Outcome::sets_off);
    let change_is_coming = any(&[Prereq], |it| it.result.is_none());
    let quiet = ended.iter().any(|(kind, _, it)| it.quiet && *kind != After);
    // In test mode, a state that might yet fail counts as failed.
    let succeeded = |it: &Outcome| it.result == Some(true);
    let none_failed = |kinds| any(kinds, succeeded) && !any(kinds, |it| it.result != Some(true) && it.ran);
    let no_failure = none_failed(&[Onfail]) || none_failed(&[OnfailAny]) || any(&[OnfailAll], succeeded);
    let set_off = any(&[Watch, WatchAny], Outcome::sets_off);

    let plain = Verdict::Run { set_off: false };
    if quiet && (changes || change_is_coming) {
        Verdict::Skip(Skip::Quiet)
    } else if quiet && set_off {
        plain
    } else if any(&[Prereq], succeeded) {
        if change_is_coming { plain } else { Verdict::Skip(Skip::NoComingChange) }
    } else if no_failure && (!changes || !set_off) {
        Verdict::Skip(Skip::NoFailure)
    } else if has(&[Onchanges, OnchangesAny]) && !changes {
        Verdict::Skip(Skip::NoChange)
    } else {
        Verdict::Run { set_off }
    }
}
