//! `file.retention_schedule`.

use std::collections::{BTreeMap, BTreeSet};

use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, Local, NaiveDateTime, Timelike};

use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Found, Links, Tree};

pub fn register(module: &mut Module) {
    module
        .state("retention_schedule", retention_schedule, "Thins out the backups in a folder.")
        .unsupported(&["timezone"]);
}

arguments! {
    struct RetentionSchedule {
        name: FilePath,
        /// How many to keep, or `all`, of most_recent and of first_of_hour, _day, _week, _month and _year.
        retain: Rules,
        /// Take the time from the name and not from the last change, and leave what has another name.
        strptime_format: Option<TimeFormat>,
    }
}

/// The period that a time falls in, and what besides the time decides which is first in it.
type Period = fn(NaiveDateTime) -> ([i64; 3], u32);

const PERIODS: [(&str, Period); 6] = [
    ("most_recent", |it| ([it.and_utc().timestamp(), it.nanosecond().into(), 0], 0)),
    ("first_of_hour", |it| ([it.year().into(), it.ordinal().into(), it.hour().into()], 0)),
    ("first_of_day", |it| ([it.year().into(), it.ordinal().into(), 0], 0)),
    // With the calendar's year, as in Salt, so that both keep the same files around New Year.
    ("first_of_week", |it| {
        ([it.year().into(), it.iso_week().week().into(), 0], it.weekday().number_from_monday())
    }),
    ("first_of_month", |it| ([it.year().into(), it.month().into(), 0], 0)),
    ("first_of_year", |it| ([it.year().into(), 0, 0], 0)),
];

/// For each kind of period, how many of the latest keep their first file.
struct Rules(Vec<(Period, usize)>);

impl FromValue for Rules {
    fn from_value(value: Value) -> Result<Self> {
        let rule = |(name, count): (Value, Value)| {
            let known = PERIODS.iter().find(|(known, _)| name == **known);
            let (_, period) = known
                .with_context(|| format!("'{name}' is not one of {}", PERIODS.map(|it| it.0).join(", ")))?;
            let count = if count == *"all" { usize::MAX } else { usize::from_value(count).context(&name)? };
            // Salt keeps one week more, for the one that New Year splits.
            Ok((*period, count.saturating_add((name == *"first_of_week").into())))
        };
        Map::from_value(value)?.into_iter().map(rule).collect::<Result<_>>().map(Self)
    }
}

impl Rules {
    fn kept(&self, times: &BTreeSet<NaiveDateTime>) -> BTreeSet<NaiveDateTime> {
        let mut kept = BTreeSet::new();
        for &(period, count) in &self.0 {
            let mut firsts = BTreeMap::new();
            for &time in times {
                let (period, rank) = period(time);
                let first = firsts.entry(period).or_insert((rank, time));
                *first = (rank, time).min(*first);
            }
            kept.extend(firsts.into_values().rev().take(count).map(|(_, time)| time));
        }
        kept
    }
}

struct TimeFormat(Vec<Item<'static>>);

impl FromValue for TimeFormat {
    fn from_value(value: Value) -> Result<Self> {
        let format = String::from_value(value)?;
        let items = StrftimeItems::new(&format.replace("%f", "%6f")).parse_to_owned();
        items.map(Self).with_context(|| format!("'{format}' is not a format of times"))
    }
}

impl TimeFormat {
    /// What the format leaves out is as in Python: the start of 1900.
    fn read(&self, name: &str) -> Option<NaiveDateTime> {
        let mut time = Parsed::new();
        chrono::format::parse(&mut time, name, self.0.iter()).ok()?;
        if let Some(seconds) = time.timestamp() {
            return Some(DateTime::from_timestamp(seconds, 0)?.with_timezone(&Local).naive_local());
        }
        // Setting a field that has a value fails, and leaves that value.
        if time.to_naive_date().is_err() {
            if time.year_mod_100().is_none() {
                let _ = time.set_year(1900);
            }
            let _ = (time.set_month(1), time.set_day(1));
        }
        let _ = (time.set_ampm(false), time.set_hour12(12), time.set_minute(0), time.set_second(0));
        Some(time.to_naive_date().ok()?.and_time(time.to_naive_time().ok()?))
    }
}

fn retention_schedule(cx: &Cx, args: RetentionSchedule) -> Result<StateResult> {
    let (name, top) = (&args.name, args.name.absolute()?);
    let _folder = files::lock(cx, top)?;
    let mut tree = Tree::open(top, Links::Follow)?;
    let leaf = |it: &Found| it.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let time_of = |it: &Found| match &args.strptime_format {
        Some(format) => format.read(&leaf(it)),
        None => Some(DateTime::<Local>::from(it.stat.times[1]).naive_local()),
    };
    let found: Vec<_> = tree.walk(top, Some(1))?.into_iter().rev().map(|it| (time_of(&it), it)).collect();
    let kept = args.retain.kept(&found.iter().filter_map(|(time, _)| *time).collect());
    let (mut retained, mut deleted, mut ignored) =
        (Vec::new(), Vec::new(), vec![".".to_owned(), "..".to_owned()]);
    let doomed = found.iter().filter(|(time, _)| !cx.test() && time.is_some_and(|it| !kept.contains(&it)));
    let _files = files::lock_found(cx, doomed.map(|(_, it)| &it.path))?;
    let mut failure = None;
    for (time, it) in &found {
        match time {
            None => ignored.push(leaf(it)),
            Some(time) if kept.contains(time) => retained.push(leaf(it)),
            Some(_) => match if cx.test() { Ok(true) } else { tree.remove(cx, &it.path) } {
                Ok(_) => deleted.push(leaf(it)),
                Err(error) => failure = failure.or(Some(error)),
            },
        }
    }
    ignored.sort_by(|a, b| b.cmp(a));
    let count = deleted.len();
    let result = match failure {
        Some(error) => StateResult::failed(error.to_string()),
        None if cx.test() && count > 0 => {
            StateResult::pending(format!("{count} backups would have been removed from {name}"))
        }
        None => StateResult::ok(format!("{count} backups were removed from {name}")),
    };
    let changes = map! { "retained" => retained, "deleted" => deleted, "ignored" => ignored };
    Ok(if count == 0 { result } else { result.with_changes(changes) })
}
