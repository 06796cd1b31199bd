use chrono::TimeZone;

use super::*;
use crate::config::Opts;
use crate::tools::schedule::{self, FromPillar};

/// A timetable with the one entry `it`, and a clock that stands at noon on Wednesday, 13 January 2027.
struct Trial {
    timetable: Timetable,
    now: Now,
    entry: &'static str,
}

impl Trial {
    fn new(entry: &'static str) -> Self {
        let now =
            Now { wall: Local.with_ymd_and_hms(2027, 1, 13, 12, 0, 0).unwrap(), steady: Instant::now() };
        let mut trial = Self { timetable: Timetable::new(Records::default()), now, entry };
        trial.restart_after(0);
        trial
    }

    fn restart_after(&mut self, minutes: i64) {
        let written = lang::yaml::load(&format!("it: {{function: test.ping, {}}}", self.entry), "").unwrap();
        let items = schedule::read(&Opts::default(), written.as_map().unwrap(), &FromPillar::default());
        assert!(items[0].entry.is_ok(), "{}", self.entry);
        self.now.wall += TimeDelta::minutes(minutes);
        self.timetable = Timetable::new(self.timetable.records.clone());
        self.timetable.replace(items, true, self.now);
    }

    /// When it runs in the next so many minutes.
    fn runs(&mut self, minutes: i64) -> Vec<String> {
        let (end, mut runs) = (self.now.wall + TimeDelta::minutes(minutes), Vec::new());
        while self.now.wall < end {
            runs.extend(
                self.timetable
                    .take_due(self.now)
                    .iter()
                    .map(|_| self.now.wall.format("%a %H:%M").to_string()),
            );
            let left = (end - self.now.wall).to_std().unwrap();
            let wait = self.patience().map_or(left, |wait| wait.min(left));
            self.now = Now { wall: self.now.wall + wait, steady: self.now.steady + wait };
        }
        runs
    }

    /// Under Wine each sum of times asks its server for the zone, so there the clock is not checked every minute.
    fn patience(&self) -> Option<Duration> {
        let (usual, now) = (self.timetable.patience(self.now)?, self.now);
        let next = || self.timetable.slots.iter().filter_map(|slot| slot.next_run(now)).min();
        let is_far = |next: Time| next - now.wall > TimeDelta::hours(1);
        Some(if cfg!(windows) && next().is_some_and(is_far) { 30 * CLOCK_CHECK } else { usual })
    }

    fn set_clock(&mut self, minutes: i64) -> &mut Self {
        self.now.wall += TimeDelta::minutes(minutes);
        self
    }
}

const DAY: i64 = 24 * 60;
const NEVER: [&str; 0] = [];

#[test]
fn times_recur_and_windows_hold() {
    for (entry, expected) in [
        ("when: [Monday 5pm, 'fri 08:00']", "Fri 08:00, Mon 17:00"),
        ("when: 1pm, until: 2027-01-15", "Wed 13:00, Thu 13:00"),
        ("hours: 40, range: {start: 2pm, end: 3pm}", "Wed 14:00, Fri 14:00, Sun 14:00, Tue 14:00"),
        ("days: 2, after: 2027-01-17 09:00", "Sun 09:00, Tue 09:00"),
        (
            "cron: '0 6 * * *', range: {start: Monday 8am, end: Friday 5pm}",
            "Thu 06:00, Fri 06:00, Tue 06:00, Wed 06:00",
        ),
        ("cron: '0 */6 * * 4', range: {start: 5am, end: 5pm, invert: True}", "Thu 00:00, Thu 18:00"),
        ("days: 4, skip_during_range: {start: 11am, end: 1pm}", "Wed 13:00, Sun 13:00"),
        ("days: 1, until: 2026-01-01", ""),
    ] {
        assert_eq!(Trial::new(entry).runs(7 * DAY).join(", "), expected, "{entry}");
    }
}

#[test]
fn a_once_runs_once_whatever_the_clock_does() {
    let mut trial = Trial::new("once: '2027-01-13T13:00:00'");
    assert_eq!(trial.runs(61), ["Wed 13:00"]);
    trial.restart_after(0);
    assert_eq!(trial.set_clock(-DAY).runs(2 * DAY), NEVER);
    trial.restart_after(-2 * DAY);
    assert_eq!(trial.runs(2 * DAY), NEVER);
}

#[test]
fn a_missed_time_is_made_up_for_only_soon_afterwards() {
    for (down, expected) in [(62, "Wed 13:02"), (70, "")] {
        let mut trial = Trial::new("once: '2027-01-13T13:00:00'");
        trial.restart_after(down);
        assert_eq!(trial.runs(DAY).concat(), expected);
        assert_eq!(Trial::new("when: 1pm").set_clock(down).runs(60).concat(), expected);
    }
    assert_eq!(Trial::new("cron: '0 * * * *'").set_clock(DAY + 30).runs(40), ["Thu 12:30", "Thu 13:00"]);
}

#[test]
fn a_clock_that_is_set_back_repeats_nothing_unless_it_was_far_off() {
    let mut trial = Trial::new("cron: '0 13 * * *'");
    assert_eq!(trial.runs(70), ["Wed 13:00"]);
    assert_eq!(trial.set_clock(-30).runs(120), NEVER);
    assert_eq!(trial.set_clock(-7 * DAY).runs(DAY), ["Thu 13:00"]);
}

#[test]
fn an_interval_ignores_the_clock_and_goes_on_after_a_restart() {
    let mut trial = Trial::new("hours: 2, run_on_start: False");
    assert_eq!(trial.set_clock(-DAY).runs(130), ["Tue 14:00"]);
    trial.restart_after(50);
    assert_eq!(trial.runs(70), ["Tue 16:00"]);
}

#[test]
fn a_splay_is_drawn_once() {
    let mut trial = Trial::new("cron: '0 13 * * *', splay: {start: 600, end: 3000}");
    let planned = trial.timetable.records.entries["it"].next_run;
    trial.restart_after(65);
    assert_eq!((trial.timetable.records.entries["it"].next_run, trial.runs(60).len()), (planned, 1));
}
