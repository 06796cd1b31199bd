//! Decides what a watch does next, and when it holds back. It does no I/O and reads no clock.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

/// Since the watch began.
pub type Time = Duration;

/// The steps of one edit, such as an editor's rename and write, mostly fall within this.
const SETTLE: Duration = Duration::from_millis(10);

/// News of so many more paths since the last glance is a burst, as of `rm -r`, whose end is waited for so long.
const BURST: usize = 8;
const BURST_PATIENCE: Duration = Duration::from_millis(500);

/// How long the tree must be still before it is compiled, and how long that is waited for.
const TREE_STILL: Duration = Duration::from_millis(100);
const TREE_PATIENCE: Duration = Duration::from_secs(2);

/// Before a trial that can wait. A package manager writes its database many times in a row.
pub const LULL: Duration = Duration::from_millis(500);

/// A trial keeps repairs waiting, so it is kept short.
const MOST_IN_TRIAL: usize = 32;

/// So many repairs in a row are a fight, unless there is calm between two of them.
pub const FIGHT: u32 = 10;
const CALM: Duration = Duration::from_secs(60);
const FIRST_HOLD: Duration = Duration::from_secs(1);
const LONGEST_HOLD: Duration = Duration::from_secs(300);

/// After so many repairs in a row that found nothing to do, a state is tried before it is repaired.
const IN_VAIN: u32 = 3;

#[derive(Debug, PartialEq)]
pub enum Step {
    /// At the paths of which there is news.
    Look,
    /// At the folders that could not be watched.
    Sweep,
    Compile,
    Repair(Vec<usize>),
    Try(Vec<usize>),
    /// For news, or at most so long.
    Wait(Option<Duration>),
}

/// What came of a state.
#[derive(Clone, Copy, PartialEq)]
pub enum Finding {
    Right,
    /// It has changed something or, in a dry run, would.
    Wrong,
    Failed,
}

#[derive(Default)]
pub struct Agenda {
    poll: Option<Duration>,
    /// Nothing is put right, so what has been reported stays wrong.
    is_dry: bool,
    look: Option<Time>,
    /// When a burst was first seen, and of how many paths there was news at the last glance.
    burst: Option<(Time, usize)>,
    sweep: Option<Time>,
    refresh: Option<Time>,
    /// The first and the last change to the tree since it was compiled.
    tree: Option<(Time, Time)>,
    tree_fight: Fight,
    repairs: Timers,
    trials: Timers,
    records: HashMap<usize, Record>,
}

#[derive(Default)]
struct Record {
    fight: Fight,
    in_vain: u32,
    is_reported: bool,
}

#[derive(Default)]
struct Fight {
    rounds: u32,
    held_until: Time,
}

impl Fight {
    /// Returns how long to hold back from now.
    fn count(&mut self, now: Time, calm: Duration) -> Option<Duration> {
        self.rounds =
            if now > self.held_until.saturating_add(calm) { 1 } else { self.rounds.saturating_add(1) };
        let hold =
            self.rounds.checked_sub(FIGHT).map(|more| LONGEST_HOLD.min(FIRST_HOLD * (1 << more.min(16))));
        self.held_until = now + hold.unwrap_or_default();
        hold
    }
}

/// At most one for each state. Of two times, the earlier holds.
#[derive(Default)]
struct Timers {
    by_state: HashMap<usize, Time>,
    by_time: BTreeSet<(Time, usize)>,
}

impl Timers {
    fn set(&mut self, state: usize, time: Time) {
        let time = self.clear(state).map_or(time, |known| known.min(time));
        self.by_state.insert(state, time);
        self.by_time.insert((time, state));
    }

    fn clear(&mut self, state: usize) -> Option<Time> {
        self.by_state.remove(&state).inspect(|&time| _ = self.by_time.remove(&(time, state)))
    }

    fn next(&self) -> Option<Time> {
        self.by_time.first().map(|&(time, _)| time)
    }

    fn take_due(&mut self, now: Time, most: usize) -> Option<Vec<usize>> {
        let due = self.by_time.iter().take_while(|(time, _)| *time <= now).take(most);
        let mut states = Vec::from_iter(due.map(|&(_, state)| state));
        states.iter().for_each(|&state| _ = self.clear(state));
        states.sort_unstable();
        (!states.is_empty()).then_some(states)
    }
}

impl Agenda {
    pub fn set_terms(&mut self, poll: Option<Duration>, is_dry: bool) {
        (self.poll, self.is_dry) = (poll, is_dry);
    }

    pub fn next(&mut self, now: Time) -> Step {
        let is_due = |time: &mut Time| *time <= now;
        if self.look.take_if(is_due).is_some() {
            return Step::Look;
        }
        let tree = self.tree.map(|(first, last)| (last + TREE_STILL).min(first + TREE_PATIENCE));
        let compile =
            tree.map(|time| time.max(self.tree_fight.held_until)).into_iter().chain(self.refresh).min();
        if compile.is_some_and(|time| time <= now) {
            (self.tree, self.refresh) = (None, None);
            return Step::Compile;
        }
        if let Some(states) = self.repairs.take_due(now, usize::MAX) {
            return Step::Repair(states);
        }
        if let Some(states) = self.trials.take_due(now, MOST_IN_TRIAL) {
            return Step::Try(states);
        }
        if self.sweep.take_if(is_due).is_some() {
            return Step::Sweep;
        }
        let times = [self.look, compile, self.repairs.next(), self.trials.next(), self.sweep];
        Step::Wait(times.into_iter().flatten().min().map(|time| time - now))
    }

    pub fn on_news(&mut self, now: Time) {
        self.look.get_or_insert(now + SETTLE);
    }

    /// Puts a look off while the news keeps growing. A repair would race with whoever makes it.
    pub fn waits_out_burst(&mut self, paths: usize, now: Time) -> bool {
        let (since, before) = self.burst.take().unwrap_or((now, 0));
        if paths >= before + BURST && now < since + BURST_PATIENCE {
            self.burst = Some((since, paths));
            self.on_news(now);
        }
        self.burst.is_some()
    }

    pub fn on_tree_change(&mut self, now: Time) {
        self.tree.get_or_insert((now, now)).1 = now;
    }

    /// The tree changed while its states ran, perhaps by their doing. Returns how long the next compile is held.
    pub fn on_tree_change_in_run(&mut self, now: Time) -> Option<Duration> {
        self.on_tree_change(now);
        self.tree_fight.count(now, CALM)
    }

    pub fn compile_by(&mut self, time: Time) {
        self.refresh = Some(self.refresh.map_or(time, |known| known.min(time)));
    }

    pub fn sweep_at_next_poll(&mut self, now: Time) {
        self.sweep = self.sweep.or(self.next_poll(now));
    }

    /// Something else has changed what a state manages.
    pub fn on_drift(&mut self, state: usize, now: Time) {
        match self.records.get(&state) {
            Some(record) if record.in_vain >= IN_VAIN => self.doubt(state, now + LULL),
            _ => self.repair(state, now),
        }
    }

    /// Only a trial can tell whether a state is still right.
    pub fn doubt(&mut self, state: usize, time: Time) {
        if !self.repairs.by_state.contains_key(&state) {
            self.trials.set(state, time);
        }
    }

    pub fn doubt_at_next_poll(&mut self, state: usize, now: Time) {
        self.next_poll(now).into_iter().for_each(|time| self.doubt(state, time));
    }

    pub fn on_tried(&mut self, state: usize, finding: Finding, now: Time) {
        let record = self.records.entry(state).or_default();
        if finding == Finding::Right {
            record.is_reported = false;
        } else if !record.is_reported {
            self.repair(state, now);
        }
    }

    /// A state has run for any reason, which settles what was to be done about it.
    pub fn on_ran(&mut self, state: usize, finding: Finding) {
        self.repairs.clear(state);
        self.trials.clear(state);
        if self.is_dry {
            self.records.entry(state).or_default().is_reported = finding != Finding::Right;
        }
    }

    /// It ran because of its own drift. Returns how long its next repair is held.
    pub fn on_repaired(&mut self, state: usize, finding: Finding, now: Time) -> Option<Duration> {
        if finding == Finding::Failed && !self.is_dry {
            self.doubt_at_next_poll(state, now);
        }
        let record = self.records.entry(state).or_default();
        if finding == Finding::Right {
            record.in_vain += 1;
            return None;
        }
        record.in_vain = 0;
        record.fight.count(now, CALM.saturating_add(self.poll.unwrap_or_default()))
    }

    /// Follows the states to their places in a new plan.
    pub fn renumber(&mut self, places: &[Option<usize>]) {
        let place = |state: usize| places.get(state).copied().flatten();
        for timers in [&mut self.repairs, &mut self.trials] {
            for (time, state) in std::mem::take(timers).by_time {
                place(state).into_iter().for_each(|state| timers.set(state, time));
            }
        }
        self.records = self.records.drain().filter_map(|(state, it)| Some((place(state)?, it))).collect();
    }

    fn repair(&mut self, state: usize, now: Time) {
        self.trials.clear(state);
        self.repairs.set(state, self.records.get(&state).map_or(now, |it| it.fight.held_until.max(now)));
    }

    /// All polls fall on the same moments, so that they share their jobs.
    fn next_poll(&self, now: Time) -> Option<Time> {
        let poll = self.poll?;
        let into = Duration::from_nanos(now.as_nanos().checked_rem(poll.as_nanos())? as u64);
        (now - into).checked_add(poll)
    }
}

#[cfg(test)]
mod tests;
