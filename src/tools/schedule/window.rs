//! When an entry may run: `after`, `until`, `range` and `skip_during_range`.

use chrono::{Days, Local, NaiveDate, NaiveTime};
use lang::bail;
use lang::error::{Context, Result};
use lang::value::{FromValue, Map, Value};

use super::moment::{HORIZON_DAYS, Moment, Time, local};

/// All of its limits hold.
#[derive(Clone, Default)]
pub struct Window(pub Vec<Limit>);

#[derive(Clone, Copy)]
pub enum Limit {
    After(Moment),
    Until(Moment),
    Within(Range),
    Outside(Range),
}

#[derive(Clone, Copy)]
pub struct Range {
    start: Moment,
    end: Moment,
}

impl Window {
    /// The first instant from `time` on that is in it.
    pub fn opens(&self, mut time: Time) -> Option<Time> {
        // While a limit that recurs is looked at day by day, one that is far off must not wait for it.
        for _ in 0..HORIZON_DAYS * self.0.len().max(1) {
            match self.0.iter().try_fold(time, |latest, limit| Some(latest.max(limit.opens(time)?)))? {
                same if same == time => return Some(time),
                later => time = later,
            }
        }
        None
    }
}

impl Limit {
    pub fn range(written: Value, is_skipped: bool) -> Result<Self> {
        let written = Map::from_value(written)?;
        if let Some(key) = written.keys().find(|key| !matches!(&*key.text(), "start" | "end" | "invert")) {
            bail!("it has '{key}', and takes only 'start', 'end' and 'invert'");
        }
        let moment = |key| Moment::parse(written.get(key).with_context(|| format!("it has no '{key}'"))?);
        let range = Range { start: moment("start")?, end: moment("end")? };
        let (start, end) = range.on(Local::now().date_naive());
        // On the day when the clocks skip both, they are equal.
        if start > end || written.get("start") == written.get("end") {
            bail!(
                "it does not end after it starts; for a range over midnight, swap the two and add 'invert: True'"
            );
        }
        Ok(if is_skipped != written.flag("invert") { Self::Outside(range) } else { Self::Within(range) })
    }

    /// No instant from `time` up to the one returned is allowed. With none returned, none ever is.
    fn opens(self, time: Time) -> Option<Time> {
        let today = time.date_naive();
        let (opening, is_fixed) = match self {
            Self::After(moment) => (Some(time.max(moment.on(today))), moment.is_fixed()),
            Self::Until(moment) => ((time < moment.on(today)).then_some(time), moment.is_fixed()),
            Self::Within(range) => {
                let (start, end) = range.on(today);
                ((time <= end).then(|| time.max(start)), range.is_fixed())
            }
            Self::Outside(range) => {
                let (start, end) = range.on(today);
                (Some(if (start..end).contains(&time) { end } else { time }), range.is_fixed())
            }
        };
        if is_fixed {
            return opening;
        }
        let tomorrow = local(today.succ_opt()?.and_time(NaiveTime::MIN));
        Some(opening.map_or(tomorrow, |opening| opening.min(tomorrow)))
    }
}

impl Range {
    fn is_fixed(self) -> bool {
        self.start.is_fixed() && self.end.is_fixed()
    }

    fn on(self, today: NaiveDate) -> (Time, Time) {
        let (start, end) = (self.start.on(today), self.end.on(today));
        // In the middle of "Monday to Friday", the next Monday is not the one that is meant.
        let has_begun = start > end && self.start.is_weekly() && self.end.is_weekly();
        (if has_begun { self.start.on(today - Days::new(7)) } else { start }, end)
    }
}
