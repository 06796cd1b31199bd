//! Salt's `schedule` and `startup_states`: which calls are due, and when.

use std::time::{Duration, Instant};

use chrono::{DateTime, Local};

use crate::config::Opts;
use crate::function::bind_keywords;
use crate::function::prelude::*;
use crate::job::{Call, Kind};

/// The wall clock may be set, or the machine may sleep, so a wait for a cron time is checked this often.
const CLOCK_CHECK: Duration = Duration::from_secs(60);

const UNSUPPORTED: &[&str] = &[
    "when",
    "once",
    "range",
    "after",
    "until",
    "returner",
    "skip_during_range",
    "run_explicit",
    "skip_explicit",
];

arguments! {
    struct Written {
        function: String,
        args: Option<Vec<Value>>,
        job_args: Option<Vec<Value>>,
        kwargs: Option<Map>,
        job_kwargs: Option<Map>,
        seconds: Duration = 0,
        minutes: Duration = 0,
        hours: Duration = 0,
        days: Duration = 0,
        cron: Option<String>,
        splay: Option<Value>,
        maxrunning: usize = 1,
        run_on_start: Option<bool>,
        enabled: bool = true,
    }
}

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub call: Call,
    pub max_running: usize,
    rhythm: Rhythm,
    splay: (Duration, Duration),
    run_on_start: bool,
    written: Value,
}

#[derive(Clone)]
enum Rhythm {
    Once,
    Every(Duration),
    Cron(Box<croner::Cron>),
}

pub fn read(opts: &Opts) -> Result<Vec<Entry>> {
    let mut schedule = opts.schedule.clone();
    if schedule.remove("enabled").is_some_and(|enabled| !enabled.is_truthy()) {
        schedule = Map::new();
    }
    let splay = schedule.remove("splay");
    let scheduled = schedule.iter().map(|(name, written)| {
        entry(name, written, splay.as_ref()).with_context(|| format!("the schedule entry '{name}'"))
    });
    [startup(opts)].into_iter().chain(scheduled).filter_map(Result::transpose).collect()
}

fn startup(opts: &Opts) -> Result<Option<Entry>> {
    let (function, args) = match opts.startup_states.as_deref().unwrap_or_default() {
        "" => return Ok(None),
        "highstate" => ("state.highstate", args![]),
        "sls" => (
            "state.sls",
            args![
                Some(&opts.sls_list)
                    .filter(|list| !list.is_null())
                    .context("'startup_states: sls' needs an 'sls_list'")?
            ],
        ),
        "top" => (
            "state.top",
            args![opts.top_file.as_deref().context("'startup_states: top' needs a 'top_file'")?],
        ),
        other => bail!("'startup_states' is '{other}'; the choices are highstate, sls and top"),
    };
    let (name, call) =
        ("startup_states".into(), Call { kind: Kind::Execution, function: function.into(), args });
    Ok(Some(Entry {
        name,
        call,
        max_running: 1,
        rhythm: Rhythm::Once,
        splay: Default::default(),
        run_on_start: true,
        written: Value::Null,
    }))
}

fn entry(name: &Value, written: &Value, usual_splay: Option<&Value>) -> Result<Option<Entry>> {
    let mut keywords = Map::from_value(written.clone())?;
    if let Some(splay) = usual_splay.filter(|_| !keywords.contains("splay")) {
        keywords.insert("splay", splay);
    }
    let written = keywords.clone().into();
    // These say how a job is named and reported to a master.
    keywords.retain(|key, _| !matches!(&*key.text(), "name" | "jid_include" | "return_job" | "metadata"));
    let it: Written = bind_keywords("a schedule", keywords, UNSUPPORTED)?;
    let interval = Duration::from_value(
        (it.seconds + it.minutes * 60 + it.hours * 3600 + it.days * 86400).as_secs_f64().into(),
    )?;
    // Otherwise a machine that restarts daily would never run a weekly job.
    let run_on_start = it.run_on_start.unwrap_or(!interval.is_zero());
    let rhythm = match (it.cron, interval.is_zero()) {
        (Some(cron), true) => Rhythm::Cron(Box::new(
            cron.parse::<croner::Cron>().with_context(|| format!("bad cron expression '{cron}'"))?,
        )),
        (Some(_), false) => bail!("it has both 'cron' and an interval"),
        (None, false) => Rhythm::Every(interval),
        (None, true) if run_on_start => Rhythm::Once,
        (None, true) => bail!("it has none of 'seconds', 'minutes', 'hours', 'days' and 'cron'"),
    };
    let seconds = |value: Option<&Value>| {
        Duration::from_value(value.cloned().unwrap_or(0.into())).context("bad 'splay'")
    };
    let splay = match &it.splay {
        Some(range @ Value::Map(_)) => (seconds(range.get("start"))?, seconds(range.get("end"))?),
        most => (Duration::ZERO, seconds(most.as_ref())?),
    };
    if splay.0 > splay.1 {
        bail!("its 'splay' starts after it ends");
    }
    let args = Args {
        positional: it.args.or(it.job_args).unwrap_or_default(),
        keywords: it.kwargs.or(it.job_kwargs).unwrap_or_default(),
    };
    let call = Call { kind: Kind::Execution, function: it.function, args };
    let entry = Entry {
        name: name.to_string(),
        call,
        max_running: it.maxrunning,
        rhythm,
        splay,
        run_on_start,
        written,
    };
    Ok(it.enabled.then_some(entry))
}

/// Intervals go by a clock that is never set; cron goes by the wall.
#[derive(Clone, Copy)]
enum Due {
    After(Instant),
    At(DateTime<Local>),
    Never,
}

impl Due {
    fn remaining(self) -> Option<Duration> {
        match self {
            Self::After(instant) => Some(instant.saturating_duration_since(Instant::now())),
            Self::At(time) => Some((time - Local::now()).to_std().unwrap_or_default().min(CLOCK_CHECK)),
            Self::Never => None,
        }
    }
}

impl Entry {
    fn random_splay(&self) -> Duration {
        self.splay.0 + (self.splay.1 - self.splay.0).mul_f64(crate::os::random_fraction())
    }

    fn next(&self) -> Due {
        match &self.rhythm {
            Rhythm::Once => Due::Never,
            Rhythm::Every(interval) => Due::After(Instant::now() + *interval + self.random_splay()),
            Rhythm::Cron(cron) => cron
                .find_next_occurrence(&Local::now(), false)
                .map_or(Due::Never, |time| Due::At(time + self.random_splay())),
        }
    }
}

pub struct Timetable(Vec<(Entry, Due)>);

impl Timetable {
    pub fn new(entries: &[Entry]) -> Self {
        let first = |entry: &Entry| {
            if entry.run_on_start { Due::After(Instant::now() + entry.random_splay()) } else { entry.next() }
        };
        Self(entries.iter().map(|entry| (entry.clone(), first(entry))).collect())
    }

    /// An entry that has not changed keeps its time, and none runs as it would on start.
    pub fn reload(&mut self, entries: &[Entry]) {
        let kept = |new: &Entry| {
            self.0
                .iter()
                .find(|(old, _)| old.name == new.name && old.written == new.written)
                .map(|(_, due)| *due)
        };
        self.0 = entries
            .iter()
            .map(|entry| (entry.clone(), kept(entry).unwrap_or_else(|| entry.next())))
            .collect();
    }

    /// How long nothing is due for.
    pub fn patience(&self) -> Option<Duration> {
        self.0.iter().filter_map(|(_, due)| due.remaining()).min()
    }

    pub fn take_due(&mut self) -> impl Iterator<Item = &Entry> {
        self.0.iter_mut().filter(|(_, due)| due.remaining() == Some(Duration::ZERO)).map(|(entry, due)| {
            *due = entry.next();
            &*entry
        })
    }
}
