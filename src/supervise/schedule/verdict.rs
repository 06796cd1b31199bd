//! What the outcomes of a state's requisites mean for it.

use crate::job::plan::{Purpose, Requisite, Rules};

/// As much of a state's result as its dependants go by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub result: Option<bool>,
    pub changed: bool,
    /// False if its requisites kept it from running.
    pub ran: bool,
    /// The state asked that its changes set off nothing: Salt's `skip_req`.
    pub quiet: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// `changed` lists the watched nodes that changed.
    Run {
        changed: Vec<usize>,
    },
    Skip(Skip),
    /// A listener that heard nothing.
    Omit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Skip {
    /// These requisites failed.
    Failed(Vec<usize>),
    Quiet,
    NoComingChange,
    NoFailure,
    NoChange,
}

pub fn judge(rules: &Rules, outcomes: &[Option<Outcome>]) -> Verdict {
    use Requisite::*;

    let ended: Vec<(Requisite, usize, Outcome)> =
        rules.needs.iter().filter_map(|&(kind, need)| Some((kind, need, outcomes[need]?))).collect();
    let of = |kinds: &'static [Requisite]| ended.iter().filter(|(kind, ..)| kinds.contains(kind));
    let has = |kinds| of(kinds).next().is_some();
    let any = |kinds, test: fn(&Outcome) -> bool| of(kinds).any(|(.., outcome)| test(outcome));
    let failed = |it: &Outcome| it.result == Some(false);

    if rules.purpose == Purpose::Listener {
        let changed: Vec<usize> =
            of(&[Listen]).filter(|(.., it)| it.changed).map(|&(_, need, _)| need).collect();
        return if changed.is_empty() && !rules.needs.is_empty() {
            Verdict::Omit
        } else {
            Verdict::Run { changed }
        };
    }

    let good = |it: &Outcome| it.result != Some(false) && it.ran;
    let none_good = |kinds| any(kinds, failed) && !any(kinds, good);
    if any(&[Require, Watch, Prereq], failed) || none_good(&[RequireAny]) || none_good(&[WatchAny]) {
        let blocking = of(&[Require, RequireAny, Watch, WatchAny, Prereq]).filter(|(.., it)| failed(it));
        return Verdict::Skip(Skip::Failed(blocking.map(|&(_, need, _)| need).collect()));
    }

    let changes = any(&[Onchanges, OnchangesAny], |it| it.changed && it.result != Some(false));
    let change_is_coming = any(&[Prereq], |it| it.result.is_none());
    let quiet = ended.iter().any(|(kind, _, it)| it.quiet && *kind != After);
    // In test mode, a state that might yet fail counts as failed.
    let succeeded = |it: &Outcome| it.result == Some(true);
    let none_failed = |kinds| any(kinds, succeeded) && !any(kinds, |it| it.result != Some(true) && it.ran);
    let no_failure = none_failed(&[Onfail]) || none_failed(&[OnfailAny]) || any(&[OnfailAll], succeeded);
    let changed: Vec<usize> = of(&[Watch, WatchAny])
        .filter(|(.., it)| it.changed && !failed(it))
        .map(|&(_, need, _)| need)
        .collect();

    let plain = Verdict::Run { changed: Vec::new() };
    if quiet && (changes || change_is_coming) {
        Verdict::Skip(Skip::Quiet)
    } else if quiet && !changed.is_empty() {
        plain
    } else if any(&[Prereq], succeeded) {
        if change_is_coming { plain } else { Verdict::Skip(Skip::NoComingChange) }
    } else if no_failure && (!changes || changed.is_empty()) {
        Verdict::Skip(Skip::NoFailure)
    } else if has(&[Onchanges, OnchangesAny]) && !changes {
        Verdict::Skip(Skip::NoChange)
    } else {
        Verdict::Run { changed }
    }
}
