//! When a cron job runs.

use std::fmt;
use std::ops::RangeInclusive;

use lang::random::Random;

use crate::function::prelude::*;

pub const FIELDS: [&str; 5] = ["minute", "hour", "daymonth", "month", "dayweek"];
/// What `random` chooses from. Every month has these days.
const RANGES: [RangeInclusive<u32>; 5] = [0..=59, 0..=23, 1..=28, 1..=12, 0..=6];
/// What cron takes. Sunday is both 0 and 7.
const LIMITS: [RangeInclusive<u32>; 5] = [0..=59, 0..=23, 1..=31, 1..=12, 0..=7];
const NAMES: [&str; 5] =
    ["", "", "", "jan feb mar apr may jun jul aug sep oct nov dec", "sun mon tue wed thu fri sat"];
/// The last two are FreeBSD's, as is a number of seconds.
const SPECIALS: &str =
    "reboot yearly annually monthly weekly daily midnight hourly every_minute every_second";

#[derive(Clone, PartialEq)]
pub enum Schedule {
    Timed([String; 5]),
    /// Such as `@reboot`.
    Special(String),
}

impl Schedule {
    pub fn is_timed(&self) -> bool {
        matches!(self, Self::Timed(_))
    }

    /// Whether it is this special time, or any if none is given.
    pub fn is_special(&self, wanted: Option<&str>) -> bool {
        matches!(self, Self::Special(special) if wanted.is_none_or(|wanted| wanted == special))
    }

    /// Checks the fields, and puts numbers for `random` and `LOW:HIGH`: those of `old`, if they will do.
    pub fn settle(self, old: Option<&Self>) -> Result<Self> {
        let mut fields = match self {
            Self::Special(special) if special.strip_prefix('@').is_some_and(is_special) => {
                return Ok(Self::Special(special));
            }
            Self::Special(special) => bail!("{special:?} is no special time, such as '@daily'"),
            Self::Timed(fields) => fields.map(|field| field.trim().to_lowercase()),
        };
        for (at, field) in fields.iter_mut().enumerate() {
            if field.is_empty() || field.contains(char::is_whitespace) {
                bail!("the {} of a cron job must be one word, not {field:?}", FIELDS[at]);
            }
            if field != "random" && !field.split(',').all(|item| is_item(at, item)) {
                let (low, high) = (LIMITS[at].start(), LIMITS[at].end());
                bail!(
                    "the {} of a cron job takes {low} to {high}, with lists, ranges and steps, not {field:?}",
                    FIELDS[at]
                );
            }
            let old = if let Some(Self::Timed(old)) = old { old[at].as_str() } else { "*" };
            let span = field.split_once(':').and_then(|(a, b)| a.parse::<u32>().ok().zip(b.parse().ok()));
            *field = match span.map(|(a, b)| a.min(b)..=a.max(b)) {
                Some(span) if old.parse().is_ok_and(|old| span.contains(&old)) => old.to_owned(),
                Some(span) => pick(&span)?,
                None if field == "random" && old != "*" => old.to_owned(),
                None if field == "random" => pick(&RANGES[at])?,
                None => continue,
            };
        }
        Ok(Self::Timed(fields))
    }

    pub fn describe(&self) -> Map {
        match self {
            Self::Timed(fields) => FIELDS.into_iter().zip(fields).collect(),
            Self::Special(special) => map! { "spec" => special },
        }
    }
}

fn is_special(word: &str) -> bool {
    SPECIALS.split(' ').any(|it| it.eq_ignore_ascii_case(word)) || word.parse::<u32>().is_ok()
}

/// One item of the list in the field `at`. With `~`, cronie and OpenBSD choose a value at random.
fn is_item(at: usize, item: &str) -> bool {
    let (range, step) = item.split_once('/').unwrap_or((item, "1"));
    let is_value = |word: &str| match word.parse() {
        Ok(number) => LIMITS[at].contains(&number),
        Err(_) if word.is_empty() => range.contains('~'),
        Err(_) => NAMES[at].split_whitespace().any(|name| word.starts_with(name)),
    };
    step.parse::<u32>().is_ok_and(|step| step > 0)
        && (range == "*" || range.splitn(2, ['-', '~', ':']).all(is_value))
}

fn pick(range: &RangeInclusive<u32>) -> Result<String> {
    let (low, high) = (u64::from(*range.start()), u64::from(*range.end()));
    Ok((low + Random::System.below(high - low + 1)?).to_string())
}

impl fmt::Display for Schedule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timed(fields) => out.write_str(&fields.join(" ")),
            Self::Special(special) => out.write_str(special),
        }
    }
}
