use super::*;

const POLL: Duration = Duration::from_secs(30);

fn agenda(is_dry: bool) -> Agenda {
    let mut agenda = Agenda::default();
    agenda.set_terms(Some(POLL), is_dry);
    agenda
}

fn at(millis: u64) -> Time {
    Time::from_millis(millis)
}

fn repair(agenda: &mut Agenda, state: usize, finding: Finding, now: Time) -> Option<Duration> {
    agenda.on_ran(state, finding);
    agenda.on_repaired(state, finding, now)
}

#[test]
fn with_nothing_to_do_there_is_no_timer() {
    let mut agenda = agenda(false);
    agenda.on_news(at(0));
    agenda.on_news(at(9));
    assert_eq!([agenda.next(at(9)), agenda.next(at(10))], [Step::Wait(Some(at(1))), Step::Look]);
    agenda.on_drift(7, at(10));
    agenda.on_drift(3, at(10));
    assert_eq!(agenda.next(at(10)), Step::Repair(vec![3, 7]));
    [3, 7].into_iter().for_each(|state| _ = repair(&mut agenda, state, Finding::Wrong, at(20)));
    assert_eq!(agenda.next(at(20)), Step::Wait(None));
}

#[test]
fn a_burst_is_waited_out_but_not_for_ever() {
    let mut agenda = agenda(false);
    let glances = [(1, 0), (50, 10), (90, 20), (91, 30), (50, 100), (900, 600)];
    let waits = glances.map(|(paths, time)| agenda.waits_out_burst(paths, at(time)));
    assert_eq!(waits, [false, true, true, false, true, false]);
    assert_eq!(agenda.next(at(600)), Step::Look);
}

#[test]
fn a_fight_is_held_back_ever_longer_and_forgotten_after_calm() {
    let (mut agenda, mut now, mut holds) = (agenda(false), at(0), Vec::new());
    for _ in 0..FIGHT + 10 {
        agenda.on_drift(0, now);
        while let Step::Wait(span) = agenda.next(now) {
            now += span.unwrap();
        }
        holds.extend(repair(&mut agenda, 0, Finding::Wrong, now).map(|hold| hold.as_secs()));
    }
    assert_eq!(holds, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    agenda.on_drift(1, now);
    assert_eq!(agenda.next(now), Step::Repair(vec![1]));
    assert_eq!(repair(&mut agenda, 0, Finding::Wrong, now + LONGEST_HOLD + CALM + POLL + at(1)), None);
}

#[test]
fn changes_that_never_matter_come_to_cost_only_trials() {
    let mut agenda = agenda(false);
    for _ in 0..IN_VAIN {
        agenda.on_drift(0, at(0));
        assert_eq!(agenda.next(at(0)), Step::Repair(vec![0]));
        repair(&mut agenda, 0, Finding::Right, at(0));
    }
    agenda.on_drift(0, at(0));
    assert_eq!([agenda.next(at(0)), agenda.next(LULL)], [Step::Wait(Some(LULL)), Step::Try(vec![0])]);
    agenda.on_tried(0, Finding::Wrong, LULL);
    assert_eq!(agenda.next(LULL), Step::Repair(vec![0]));
}

#[test]
fn a_dry_watch_reports_what_it_polls_once_until_it_has_been_right() {
    let mut agenda = agenda(true);
    agenda.on_ran(0, Finding::Wrong);
    agenda.on_tried(0, Finding::Wrong, POLL);
    assert_eq!(agenda.next(POLL), Step::Wait(None));
    agenda.on_tried(0, Finding::Right, POLL);
    agenda.on_tried(0, Finding::Wrong, POLL);
    assert_eq!(agenda.next(POLL), Step::Repair(vec![0]));
}

#[test]
fn a_failed_repair_is_tried_again_at_the_poll_even_in_a_new_plan() {
    let mut agenda = agenda(false);
    [0, 1].into_iter().for_each(|state| _ = repair(&mut agenda, state, Finding::Failed, at(1234)));
    agenda.renumber(&[None, Some(5)]);
    assert_eq!([agenda.next(POLL - at(1)), agenda.next(POLL)], [Step::Wait(Some(at(1))), Step::Try(vec![5])]);
}

#[test]
fn a_tree_that_is_never_still_is_compiled_all_the_same() {
    let mut agenda = agenda(false);
    let compiles = (0..50).map(|step| at(step * 50)).filter(|&now| {
        agenda.on_tree_change(now);
        agenda.next(now) == Step::Compile
    });
    assert_eq!(Vec::from_iter(compiles), [TREE_PATIENCE]);
}

#[test]
fn no_drift_is_lost_and_no_hold_is_cut_short() {
    for seed in 0..200 {
        let (mut random, mut agenda, mut now) = (fastrand::Rng::with_seed(seed), agenda(false), at(0));
        let (mut wrong, mut held) = (BTreeSet::new(), [at(0); 3]);
        for turn in 0.. {
            if turn < 300 {
                let state = random.usize(..3);
                now += at(random.u64(..200));
                wrong.extend(random.bool().then_some(state));
                if random.bool() { agenda.on_drift(state, now) } else { agenda.doubt(state, now + LULL) }
            }
            let finding = |is_wrong| if is_wrong { Finding::Wrong } else { Finding::Right };
            match agenda.next(now) {
                Step::Try(states) => {
                    states.iter().for_each(|it| agenda.on_tried(*it, finding(wrong.contains(it)), now))
                }
                Step::Repair(states) => {
                    for state in states {
                        assert!(held[state] <= now, "seed {seed}");
                        let hold = repair(&mut agenda, state, finding(wrong.remove(&state)), now);
                        held[state] = now + hold.unwrap_or_default();
                    }
                }
                Step::Wait(None) if turn >= 300 => break,
                Step::Wait(Some(span)) if turn >= 300 => now += span,
                _ => {}
            }
        }
        assert!(wrong.is_empty(), "seed {seed}");
    }
}
