//! Dates and times as people write them in a schedule: `5:00pm`, `Monday 17:00`, `2027-03-01T08:00:00`.
//!
//! As in Python's dateutil, what the text leaves out is taken from the day on which it is looked at.

use std::iter::successors;

use chrono::{DateTime, Datelike, Days, FixedOffset, Local, Month, NaiveDate, NaiveDateTime, NaiveTime};
use chrono::{TimeDelta, TimeZone, Weekday};
use croner::{Cron, JobType};
use lang::bail;
use lang::error::{Context, Result};
use lang::value::Value;

pub type Time = DateTime<Local>;

/// How far to look for a day that fits: past the longest gap between two leap days.
pub const HORIZON_DAYS: usize = 8 * 366;

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    day: Day,
    time: NaiveTime,
    /// Without one it is local time.
    zone: Option<FixedOffset>,
}

#[derive(Clone, Copy, Debug)]
enum Day {
    Any,
    Weekly(Weekday),
    Yearly { month: u32, day: u32 },
    Date(NaiveDate),
}

/// When the clocks show a time: never, once or twice. chrono's "earliest" of two may be the later.
fn instants(shown: NaiveDateTime) -> impl Iterator<Item = Time> {
    let found = Local.from_local_datetime(&shown);
    // At the very edge of a change, chrono offers offsets that do not hold at that instant.
    let is_real = move |time: &Time| time.with_timezone(&Local).naive_local() == shown;
    [found.earliest(), found.latest()].into_iter().flatten().filter(is_real)
}

/// A time that the clocks show twice is the first of the two, and one that they skip is the end of the gap.
pub fn local(shown: NaiveDateTime) -> Time {
    let minute = shown - TimeDelta::seconds(shown.and_utc().timestamp().rem_euclid(60));
    let later = (1..=48 * 60).map(|minutes| minute + TimeDelta::minutes(minutes));
    let first = [shown].into_iter().chain(later).find_map(|shown| instants(shown).min());
    first.unwrap_or_else(|| Local.from_utc_datetime(&shown))
}

/// As in cron, a fixed time of day comes once on each day, and a pattern whenever the clocks show it.
pub fn next_by_cron(cron: &Cron, time: Time) -> Option<Time> {
    let matches_after =
        |start| successors(Some(start), |shown| cron.find_next_occurrence(shown, false).ok()).skip(1);
    if cron.determine_job_type() == JobType::FixedTime {
        return matches_after(time.naive_local()).map(local).find(|next| *next > time);
    }
    let coming_again = instants(time.naive_local()).max()? - time;
    let mut next = None;
    for shown in matches_after(time.naive_local() - coming_again) {
        next = instants(shown).filter(|it| *it > time).chain(next).min();
        if instants(shown).min().is_some_and(|first| first > time) {
            break;
        }
    }
    next
}

impl Moment {
    pub fn parse(written: &Value) -> Result<Self> {
        let Some(text) = written.as_str() else {
            bail!(
                "expected a date or a time, found {}; YAML reads 17:00 as a number unless it is in quotes",
                written.repr()
            );
        };
        Parts::read(text).and_then(Parts::into_moment).with_context(|| {
            format!("'{text}' is no date or time, such as 5:00pm, Monday 17:00 or 2027-03-01 08:00")
        })
    }

    /// `format` is one of Python's `strptime`.
    pub fn parse_as(text: &str, format: &str) -> Result<Self> {
        let mut parts = chrono::format::Parsed::new();
        let mut read = || {
            let format = format.replace(".%f", "%.f");
            chrono::format::parse(&mut parts, text, chrono::format::StrftimeItems::new(&format)).ok()?;
            // These fail if the part is there already.
            let _ = (parts.set_minute(0), parts.hour_mod_12().is_none().then(|| parts.set_hour(0)));
            let (day, time) = (Day::Date(parts.to_naive_date().ok()?), parts.to_naive_time().ok()?);
            Some(Self { day, time, zone: parts.to_fixed_offset().ok() })
        };
        let is_sane = |it: &Self| matches!(it.day, Day::Date(date) if (1..=9999).contains(&date.year()));
        read().filter(is_sane).with_context(|| format!("'{text}' is no date of the form {format}"))
    }

    /// Whether it is one instant, and does not recur.
    pub fn is_fixed(self) -> bool {
        matches!(self.day, Day::Date(_))
    }

    pub fn is_weekly(self) -> bool {
        matches!(self.day, Day::Weekly(_))
    }

    /// What it means on a day. A weekday is the next of its name, which may be that day.
    pub fn on(self, today: NaiveDate) -> Time {
        let date = match self.day {
            Day::Any => today,
            Day::Weekly(weekday) => today + Days::new(weekday.days_since(today.weekday()).into()),
            Day::Yearly { month, day } => (today.year()..)
                .take(9)
                .find_map(|year| NaiveDate::from_ymd_opt(year, month, day))
                .unwrap_or(today),
            Day::Date(date) => date,
        };
        let shown = date.and_time(self.time);
        self.zone.map_or_else(|| local(shown), |zone| Local.from_utc_datetime(&(shown - zone)))
    }

    pub fn next_after(self, time: Time) -> Option<Time> {
        // In another zone it may still be yesterday.
        let days =
            time.date_naive().pred_opt()?.iter_days().take(if self.is_fixed() { 1 } else { HORIZON_DAYS });
        days.map(|day| self.on(day)).find(|next| *next > time)
    }
}

#[derive(Default)]
struct Parts {
    weekday: Option<Weekday>,
    month: Option<u32>,
    /// Those of the date, as they are written.
    numbers: Vec<String>,
    time: Option<NaiveTime>,
    zone: Option<FixedOffset>,
}

fn once<T>(place: &mut Option<T>, value: T) -> Option<()> {
    place.replace(value).is_none().then_some(())
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

impl Parts {
    fn read(text: &str) -> Option<Self> {
        let mut text =
            text.to_ascii_lowercase().replace("a.m.", "am").replace("p.m.", "pm").replace(',', " ");
        let between_digits =
            |three: &[u8]| three[0].is_ascii_digit() && three[1] == b't' && three[2].is_ascii_digit();
        if let Some(place) = text.as_bytes().windows(3).position(between_digits) {
            text.replace_range(place + 1..place + 2, " ");
        }
        let (mut parts, mut words) = (Self::default(), text.split_whitespace().peekable());
        while let Some(word) = words.next() {
            let half = words.next_if(|next| matches!(*next, "am" | "pm")).unwrap_or_default();
            parts.add(&[word, half].concat())?;
        }
        Some(parts)
    }

    fn add(&mut self, word: &str) -> Option<()> {
        if let Some(zone) = zone(word) {
            return once(&mut self.zone, zone);
        }
        if word.contains(':') || word.ends_with("am") || word.ends_with("pm") {
            let (clock, zone) = word.split_at(word.find(['+', '-', 'z']).unwrap_or(word.len()));
            once(&mut self.time, time_of_day(clock)?)?;
            return if zone.is_empty() { Some(()) } else { once(&mut self.zone, self::zone(zone)?) };
        }
        for piece in word.split(['-', '/', '.']).filter(|piece| !matches!(*piece, "" | "at" | "on" | "of")) {
            let number =
                ["st", "nd", "rd", "th"].iter().find_map(|end| piece.strip_suffix(end)).unwrap_or(piece);
            if is_number(number) {
                self.numbers.push(number.to_owned());
            } else if let Ok(weekday) = piece.parse() {
                once(&mut self.weekday, weekday)?;
            } else {
                let month: Month = if piece == "sept" { "sep" } else { piece }.parse().ok()?;
                once(&mut self.month, month.number_from_month())?;
            }
        }
        Some(())
    }

    fn into_moment(self) -> Option<Moment> {
        let number = |text: &str| text.parse::<u32>().ok();
        let date = |year: &str, month, day| {
            let year =
                number(year).filter(|year| *year <= 9999)? as i32 + if year.len() <= 2 { 2000 } else { 0 };
            NaiveDate::from_ymd_opt(year, month, day).map(Day::Date)
        };
        let yearly =
            |month, day| NaiveDate::from_ymd_opt(2000, month, day).map(|_| Day::Yearly { month, day });
        // The month comes first, unless it can't.
        let in_order = |first, second| {
            Some((number(first)?, number(second)?)).map(|(a, b)| if a > 12 { (b, a) } else { (a, b) })
        };
        let numbers: Vec<&str> = self.numbers.iter().map(String::as_str).collect();
        let day = match (self.month, &numbers[..]) {
            (None, []) => self.weekday.map(Day::Weekly).or(self.time.map(|_| Day::Any))?,
            (None, [all]) if all.len() == 8 => date(&all[..4], number(&all[4..6])?, number(&all[6..])?)?,
            (None, [year, month, day]) if year.len() == 4 => date(year, number(month)?, number(day)?)?,
            (None, [first, second, year]) => {
                in_order(first, second).and_then(|(month, day)| date(year, month, day))?
            }
            (None, [first, second]) => in_order(first, second).and_then(|(month, day)| yearly(month, day))?,
            (Some(month), [day]) => yearly(month, number(day)?)?,
            (Some(month), [year, day]) if year.len() == 4 => date(year, month, number(day)?)?,
            (Some(month), [day, year]) => date(year, month, number(day)?)?,
            _ => return None,
        };
        Some(Moment { day, time: self.time.unwrap_or(NaiveTime::MIN), zone: self.zone })
    }
}

fn zone(word: &str) -> Option<FixedOffset> {
    match word {
        "z" | "utc" | "gmt" => FixedOffset::east_opt(0),
        _ if word.starts_with(['+', '-']) && word.len() <= 6 => word.parse().ok(),
        _ => None,
    }
}

/// A fraction of a second is dropped.
fn time_of_day(word: &str) -> Option<NaiveTime> {
    let (clock, half) = word.split_at(word.find(['a', 'p']).unwrap_or(word.len()));
    let clock = clock
        .split_once('.')
        .filter(|(whole, part)| whole.contains(':') && is_number(part))
        .map_or(clock, |it| it.0);
    let mut fields = clock.split(':').map(|field| field.parse::<u32>().ok());
    let hour = match (fields.next()??, half) {
        (hour, "") => hour,
        (hour @ 0..=12, "am") => hour % 12,
        (hour @ 0..=12, "pm") => hour % 12 + 12,
        _ => return None,
    };
    let [minute, second] = [(); 2].map(|()| fields.next().unwrap_or(Some(0)));
    NaiveTime::from_hms_opt(hour, minute?, second?).filter(|_| fields.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is what dateutil makes of the text on Wednesday, 13 January 2027.
    #[test]
    fn a_text_means_what_it_does_to_dateutil() {
        let today = NaiveDate::from_ymd_opt(2027, 1, 13).unwrap();
        for (text, meant) in [
            ("5:00pm", "2027-01-13 17:00:00"),
            ("12 a.m.", "2027-01-13 00:00:00"),
            ("Monday 5pm", "2027-01-18 17:00:00"),
            ("wed at 08:15:30", "2027-01-13 08:15:30"),
            ("2027-03-01T08:00:00", "2027-03-01 08:00:00"),
            ("11/29/2027 4:00pm", "2027-11-29 16:00:00"),
            ("29.11.27", "2027-11-29 00:00:00"),
            ("August 1st, 2028", "2028-08-01 00:00:00"),
            ("3 Sept 12:30 PM", "2027-09-03 12:30:00"),
            ("20271231", "2027-12-31 00:00:00"),
        ] {
            assert_eq!(
                Moment::parse(&text.into()).unwrap().on(today).naive_local().to_string(),
                meant,
                "{text}"
            );
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in
            ["", "soon", "25:00", "13pm", "5pm 6pm", "2027-02-30", "1:2:3:4", "é5pm", "5", "1/1/99999999999"]
        {
            assert!(Moment::parse(&text.into()).is_err(), "{text}");
        }
    }
}
