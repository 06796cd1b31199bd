//! Salt's `strftime` filter.

use std::fmt::Write;

use chrono::{DateTime, Days, Local, NaiveDate, NaiveDateTime, NaiveTime};

use super::prelude::*;

pub const FILTERS: Table = &[("strftime", With(format)), ("date_format", With(format))];

fn format(date: Obj, args: Args) -> Result<Obj> {
    let pattern = args.optional("format")?.str("%Y-%m-%d")?;
    let Some(moment) = moment(date.defined()?) else {
        bail!("{} is no date; give None, a timestamp, or the year, month and day", date.repr()?);
    };
    // Python's `%f` has six digits, and a time without a zone has nothing for `%z`.
    let adapt = |part: &str| part.replace("%f", "%6f").replace("%z", "").replace("%Z", "");
    let adapted = pattern.split("%%").map(adapt).collect::<Vec<_>>().join("%%");
    let mut out = String::new();
    let written = match moment.and_local_timezone(Local).earliest() {
        Some(local) => write!(out, "{}", local.format(&adapted)),
        None => write!(out, "{}", moment.format(&adapted)),
    };
    written.ok().with_context(|| format!("'{pattern}' is no date format")).map(|()| out.into())
}

fn moment(date: &Obj) -> Option<NaiveDateTime> {
    if let Some(seconds) = super::numbers::to_float(date) {
        let moment = DateTime::from_timestamp_micros((seconds * 1e6).round() as i64)?;
        return Some(moment.with_timezone(&Local).naive_local());
    }
    let now = Local::now().naive_local();
    let today = now.date().and_time(NaiveTime::MIN);
    match if date.is_none() { "now" } else { date.as_str()?.trim() } {
        "now" => Some(now),
        "today" => Some(today),
        "tomorrow" => today.checked_add_days(Days::new(1)),
        "yesterday" => today.checked_sub_days(Days::new(1)),
        text => written(&text.replace('/', "-").replacen('T', " ", 1)),
    }
}

fn written(text: &str) -> Option<NaiveDateTime> {
    let (date, time) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
    let time = if time.is_empty() { "00:00" } else { time.trim().trim_end_matches('Z') };
    ["%H:%M:%S%.f", "%H:%M"]
        .iter()
        .find_map(|form| NaiveTime::parse_from_str(time, form).ok())
        .map(|it| date.and_time(it))
}
