//! Which entries are due, and when the others will be. It is told the time, and does no I/O.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{Local, SubsecRound, TimeDelta};

use super::record::{self, Record, Records};
use crate::tools::schedule::{Entry, Item, Rhythm, Time};

/// The wall clock may be set, or the machine may sleep, so a wait by that clock is checked this often.
const CLOCK_CHECK: Duration = Duration::from_secs(60);

/// A time that passed while the daemon was down or asleep is made up for only so long afterwards.
const GRACE: TimeDelta = TimeDelta::minutes(5);

/// As in cron, a clock that goes back by more than this was wrong, and its times come again.
const CORRECTION: TimeDelta = TimeDelta::hours(3);

#[derive(Clone, Copy)]
pub struct Now {
    pub wall: Time,
    /// Of a clock that is never set.
    pub steady: Instant,
}

impl Now {
    pub fn read() -> Self {
        Self { wall: Local::now(), steady: Instant::now() }
    }
}

#[derive(Clone, Copy)]
enum Plan {
    /// The end of an interval, or of the splay at the start. It then waits for the entry's window.
    After(Instant),
    /// `run` is `due` with the splay, and `made` is when this was worked out.
    At {
        due: Time,
        run: Time,
        made: Time,
    },
    Never,
}

pub struct Slot {
    pub item: Item,
    plan: Plan,
}

pub struct Timetable {
    pub slots: Vec<Slot>,
    pub records: Records,
}

impl Timetable {
    pub fn new(mut records: Records) -> Self {
        for record in records.entries.values_mut().filter(|record| record.unfinished > 0) {
            (record.unfinished, record.last_result, record.last_jid) = (0, Some("interrupted".into()), None);
        }
        Self { slots: Vec::new(), records }
    }

    /// An entry that has not changed keeps its time. With `is_start`, the others run as they do at the start.
    /// Returns the places of those others.
    pub fn replace(&mut self, items: Vec<Item>, is_start: bool, now: Now) -> Vec<usize> {
        let old: HashMap<String, Slot> =
            self.slots.drain(..).map(|slot| (slot.item.name.clone(), slot)).collect();
        let mut fresh = Vec::new();
        for (place, item) in items.into_iter().enumerate() {
            let kept =
                old.get(&item.name).filter(|slot| slot.item.written == item.written).map(|slot| slot.plan);
            let mut slot = Slot { item, plan: kept.unwrap_or(Plan::Never) };
            if kept.is_none() {
                fresh.push(place);
                let record = self.records.entries.entry(slot.item.name.clone()).or_default();
                let plan = slot.entry().map(|entry| first(entry, record, is_start, now));
                // The pillar may yet mend a bad entry, which then goes on where it was.
                if slot.item.entry.is_ok() {
                    slot.adopt(plan.unwrap_or(Plan::Never), record, now);
                }
            }
            self.slots.push(slot);
        }
        fresh
    }

    /// Drops the records of entries that are gone.
    pub fn forget_the_rest(&mut self) {
        let mut old = std::mem::take(&mut self.records.entries);
        self.records.entries =
            self.slots.iter().filter_map(|slot| old.remove_entry(&slot.item.name)).collect();
    }

    /// How long nothing is due for.
    pub fn patience(&self, now: Now) -> Option<Duration> {
        let wait = |slot: &Slot| {
            let wait = (slot.next_run(now)? - now.wall).to_std().unwrap_or_default();
            let is_steady = matches!(slot.plan, Plan::After(_)) && slot.entry()?.window.0.is_empty();
            Some(if is_steady { wait } else { wait.min(CLOCK_CHECK) })
        };
        self.slots.iter().filter_map(wait).min()
    }

    /// The names of the entries whose turn it is. Each goes on to its next.
    pub fn take_due(&mut self, now: Now) -> Vec<String> {
        let mut names = Vec::new();
        for slot in &mut self.slots {
            let Some(entry) = slot.entry() else { continue };
            let has_come = slot.next_run(now).is_some_and(|run| run <= now.wall);
            let was_set_back = matches!(slot.plan, Plan::At { made, .. } if made > now.wall);
            if !has_come && !was_set_back {
                continue;
            }
            let record = self.records.entries.entry(slot.item.name.clone()).or_default();
            let is_due = match slot.plan {
                Plan::At { due, run, .. } if has_come => {
                    record.last_due = Some(record::seconds(due));
                    let second = now.wall.trunc_subsecs(0);
                    let is_in_time = matches!(entry.rhythm, Rhythm::Cron(_)) || now.wall - run <= GRACE;
                    is_in_time && entry.window.opens(second) == Some(second)
                }
                _ => has_come,
            };
            slot.adopt(following(entry, record, now.wall, now), record, now);
            names.extend(is_due.then(|| slot.item.name.clone()));
        }
        names
    }
}

impl Slot {
    /// Unless it is bad or disabled.
    fn entry(&self) -> Option<&Entry> {
        self.item.entry.as_ref().ok().filter(|entry| entry.is_enabled)
    }

    pub fn next_run(&self, now: Now) -> Option<Time> {
        match self.plan {
            Plan::After(end) => {
                self.entry()?.window.opens(now.wall + end.saturating_duration_since(now.steady))
            }
            Plan::At { run, .. } => Some(run),
            Plan::Never => None,
        }
    }

    fn adopt(&mut self, plan: Plan, record: &mut Record, now: Now) {
        self.plan = plan;
        record.next_run = self.next_run(now).map(record::seconds);
        record.next_due = if let Plan::At { due, .. } = plan { Some(record::seconds(due)) } else { None };
        record.interval = self.entry().and_then(interval).map(|span| span.as_secs_f64());
    }
}

fn interval(entry: &Entry) -> Option<Duration> {
    if let Rhythm::Every(interval) = entry.rhythm { Some(interval) } else { None }
}

fn random_splay(Entry { splay: (least, most), .. }: &Entry) -> Duration {
    *least + (*most - *least).mul_f64(crate::os::random_fraction())
}

/// The plan of an entry that is new to this daemon. It goes on with what an earlier one had planned for it.
fn first(entry: &Entry, record: &Record, is_start: bool, now: Now) -> Plan {
    if is_start && entry.run_on_start {
        return Plan::After(now.steady + random_splay(entry));
    }
    let Some(planned) = record.next_run.and_then(record::time) else {
        return following(entry, record, now.wall, now);
    };
    if let Some(interval) = interval(entry).filter(|span| record.interval == Some(span.as_secs_f64())) {
        let left = (planned - now.wall).to_std().unwrap_or_default();
        return Plan::After(now.steady + left.min(interval + entry.splay.1));
    }
    let owed =
        record.next_due.and_then(record::time).filter(|due| *due <= now.wall && now.wall - planned <= GRACE);
    let owed = owed.map(|due| due - TimeDelta::seconds(1)).filter(|&from| entry.next_after(from) == owed);
    match following(entry, record, owed.unwrap_or(now.wall), now) {
        Plan::At { due, made, .. }
            if record.next_due == Some(record::seconds(due))
                && (due + entry.splay.0..=due + entry.splay.1).contains(&planned) =>
        {
            Plan::At { due, run: planned, made }
        }
        plan => plan,
    }
}

/// The plan for an entry's first turn after `from`.
fn following(entry: &Entry, record: &Record, from: Time, now: Now) -> Plan {
    if let Some(interval) = interval(entry) {
        return Plan::After(now.steady + interval + random_splay(entry));
    }
    let had_turn = record.last_due.and_then(record::time);
    let is_dated = matches!(&entry.rhythm, Rhythm::At(moments) if moments.iter().all(|it| it.is_fixed()));
    let from =
        had_turn.filter(|&last| is_dated || last - from <= CORRECTION).map_or(from, |last| last.max(from));
    entry.next_after(from).map_or(Plan::Never, |due| Plan::At {
        due,
        run: due + random_splay(entry),
        made: now.wall,
    })
}

#[cfg(test)]
mod tests;
