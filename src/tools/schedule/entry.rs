//! One entry of a schedule: its call, and the times at which that is due.

use std::time::Duration;

use chrono::{SubsecRound, TimeDelta};

use super::moment::{Moment, Time, next_by_cron};
use super::window::{Limit, Window};
use crate::function::prelude::*;
use crate::function::{Arguments, ParameterInfo, bind_keywords};
use crate::job::Call;

pub const INTERVAL_KEYS: [&str; 4] = ["seconds", "minutes", "hours", "days"];

/// The form of `once`, and of the other exact times.
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S";

const UNSUPPORTED: &[&str] =
    &["returner", "return_config", "return_kwargs", "dry_run", "run_explicit", "skip_explicit"];

/// How a job is named and labelled for a master, and what Salt's minion leaves in a saved entry.
const WITHOUT_EFFECT: &[&str] = &["name", "jid_include", "metadata", "run"];

/// How many of an entry's times may lie outside its window, one opening after another, before it is given up.
const MOST_MISSES: usize = 10_000;

arguments! {
    struct Written {
        function: Option<String>,
        func: Option<String>,
        fun: Option<String>,
        args: Option<Vec<Value>>,
        job_args: Option<Vec<Value>>,
        kwargs: Option<Map>,
        job_kwargs: Option<Map>,
        seconds: Duration = 0,
        minutes: Duration = 0,
        hours: Duration = 0,
        days: Duration = 0,
        cron: Option<String>,
        when: Option<Vec<Value>>,
        once: Option<String>,
        once_fmt: Option<String>,
        after: Option<Value>,
        until: Option<Value>,
        range: Option<Value>,
        skip_during_range: Option<Value>,
        run_after_skip_range: bool = false,
        splay: Option<Value>,
        maxrunning: usize = 1,
        run_on_start: Option<bool>,
        enabled: bool = true,
        return_job: Value = true,
    }
}

#[derive(Clone)]
pub struct Entry {
    pub call: Call,
    pub rhythm: Rhythm,
    pub window: Window,
    /// The least and the most that a run is put off by.
    pub splay: (Duration, Duration),
    pub max_running: usize,
    pub run_on_start: bool,
    pub is_enabled: bool,
    pub publicity: Publicity,
    /// About keys that mean nothing.
    pub warnings: Vec<String>,
}

/// What a fleet learns of an entry's jobs: its `return_job`.
#[derive(Clone, Copy, PartialEq)]
pub enum Publicity {
    None,
    /// An event tells of each.
    Passing,
    /// The broker keeps them, too.
    Kept,
}

#[derive(Clone)]
pub enum Rhythm {
    /// Only when the daemon starts.
    Start,
    Every(Duration),
    Cron(Box<croner::Cron>),
    /// `when` and `once`.
    At(Vec<Moment>),
}

impl Entry {
    /// `whens` has times by name.
    pub fn parse(written: &Value, whens: &Map) -> Result<Self> {
        let (mut keywords, mut warnings) = (Map::from_value(written.clone())?, Vec::new());
        let known = || Written::PARAMETERS.iter().map(ParameterInfo::name).chain(UNSUPPORTED.iter().copied());
        keywords.retain(|key, _| {
            let key = key.text();
            let is_known = known().any(|name| name == key);
            if !(is_known || key.starts_with('_') || WITHOUT_EFFECT.contains(&&*key)) {
                warnings.push(format!(
                    "'{key}' means nothing in a schedule{}",
                    lang::suggest::hint(&key, known())
                ));
            }
            is_known
        });
        // A misspelt key is the likeliest reason for a missing one.
        let explain = |error: Error| Error::new([&[error.message], &warnings[..]].concat().join("; "));
        let entry = bind_keywords("a schedule", keywords, UNSUPPORTED).and_then(|it| Self::new(it, whens));
        Ok(Self { warnings: warnings.clone(), ..entry.map_err(explain)? })
    }

    fn new(it: Written, whens: &Map) -> Result<Self> {
        let (rhythm, window) = (it.rhythm(whens)?, it.window()?);
        let is_interval = matches!(rhythm, Rhythm::Every(_));
        if it.run_after_skip_range && !is_interval {
            bail!("saltern supports 'run_after_skip_range' only with an interval");
        }
        if it.maxrunning == 0 {
            bail!("its 'maxrunning' is 0, so it would never run");
        }
        let function = it.function.or(it.func).or(it.fun).context("it has no 'function'")?;
        let args = Args {
            positional: it.args.or(it.job_args).unwrap_or_default(),
            keywords: it.kwargs.or(it.job_kwargs).unwrap_or_default(),
        };
        Ok(Self {
            call: Call { kind: Kind::Execution, function, args },
            rhythm,
            window,
            splay: splay(it.splay.as_ref()).context("bad 'splay'")?,
            max_running: it.maxrunning,
            // Otherwise a machine that restarts daily would never run a weekly job.
            run_on_start: it.run_on_start.unwrap_or(is_interval),
            is_enabled: it.enabled,
            publicity: match it.return_job {
                off if !off.is_truthy() => Publicity::None,
                word if word.as_str() == Some("nocache") => Publicity::Passing,
                _ => Publicity::Kept,
            },
            warnings: Vec::new(),
        })
    }

    /// The first of its times on the wall clock that is later than `time` and in its window.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        let mut time = time.trunc_subsecs(0);
        for _ in 0..MOST_MISSES {
            let next = match &self.rhythm {
                Rhythm::Start | Rhythm::Every(_) => None,
                Rhythm::Cron(cron) => next_by_cron(cron, time),
                Rhythm::At(moments) => moments.iter().filter_map(|moment| moment.next_after(time)).min(),
            }?;
            match self.window.opens(next)? {
                opening if opening == next => return Some(next),
                opening => time = opening - TimeDelta::seconds(1),
            }
        }
        None
    }
}

impl Written {
    fn rhythm(&self, whens: &Map) -> Result<Rhythm> {
        let sum = self.seconds + self.minutes * 60 + self.hours * 3600 + self.days * 86400;
        let interval = Some(Duration::from_value(sum.as_secs_f64().into())?).filter(|span| !span.is_zero());
        Ok(match (interval, &self.cron, &self.when, &self.once) {
            (Some(interval), None, None, None) => Rhythm::Every(interval),
            (None, Some(cron), None, None) => Rhythm::Cron(Box::new(
                cron.parse::<croner::Cron>().with_context(|| format!("bad cron expression '{cron}'"))?,
            )),
            (None, None, Some(when), None) if when.is_empty() => bail!("its 'when' is empty"),
            (None, None, Some(when), None) => {
                let moments = when.iter().map(|time| Moment::parse(whens.lookup(time).unwrap_or(time)));
                Rhythm::At(moments.collect::<Result<_>>().context("bad 'when'")?)
            }
            (None, None, None, Some(once)) => {
                let format = self.once_fmt.as_deref().unwrap_or(TIME_FORMAT);
                Rhythm::At(vec![Moment::parse_as(once, format).context("bad 'once'")?])
            }
            (None, None, None, None) if self.run_on_start == Some(true) => Rhythm::Start,
            (None, None, None, None) => {
                bail!("it has none of 'seconds', 'minutes', 'hours', 'days', 'cron', 'when' and 'once'")
            }
            _ => bail!("it has more than one of an interval, 'cron', 'when' and 'once'"),
        })
    }

    fn window(&self) -> Result<Window> {
        let limit = |key: &str, written: &Option<Value>, read: fn(&Value) -> Result<Limit>| {
            written.as_ref().map(|written| read(written).with_context(|| format!("bad '{key}'")))
        };
        let limits = [
            limit("after", &self.after, |it| Moment::parse(it).map(Limit::After)),
            limit("until", &self.until, |it| Moment::parse(it).map(Limit::Until)),
            limit("range", &self.range, |it| Limit::range(it.clone(), false)),
            limit("skip_during_range", &self.skip_during_range, |it| Limit::range(it.clone(), true)),
        ];
        limits.into_iter().flatten().collect::<Result<_>>().map(Window)
    }
}

fn splay(written: Option<&Value>) -> Result<(Duration, Duration)> {
    let seconds = |value: Option<&Value>| Duration::from_value(value.cloned().unwrap_or(0.into()));
    let (least, most) = match written {
        Some(range @ Value::Map(_)) => (seconds(range.get("start"))?, seconds(range.get("end"))?),
        most => (Duration::ZERO, seconds(most)?),
    };
    if least > most {
        bail!("it starts after it ends");
    }
    Ok((least, most))
}
