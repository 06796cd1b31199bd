//! `schedule`: shows and changes what the daemon runs. A change is saved whether or not a daemon is running.

mod check;
mod edit;
mod item;
mod states;
mod store;

pub use check::problems;
use chrono::{DateTime, Local};
use lang::yaml;
use store::Store;

use crate::function::prelude::*;
use crate::tools::schedule::{self, FromPillar, TIME_FORMAT, daemon, is_setting};

pub fn register(module: &mut Module) {
    module.function("list", list, "Returns the entries, as YAML or as a mapping.");
    module.function(
        "is_enabled",
        is_enabled,
        "Returns an entry or, without a name, whether the schedule is on.",
    );
    module.function("build_schedule_item", build, "Returns the entry that `schedule.add` would make.");
    module.function("show_next_fire_time", next_fire_time, "Tells when an entry runs next.").lenient();
    module.function("job_status", job_status, "Returns an entry, with its last and its next run.");
    module.function("run_job", run_job, "Has the daemon run an entry now.");
    module.function("reload", reload, "Has the daemon read the schedule of the config and the pillar again.");
    module.function(
        "from_pillar",
        |cx, NoArgs| FromPillar::render(cx).map(FromPillar::into_map),
        "Returns the `schedule` and `whens` that the daemon takes from the pillar. Salt has no such function.",
    );
    edit::register(module);
    states::register(module);
}

arguments! {
    struct List {
        /// Include the entries whose names begin with two underscores.
        show_all: bool = false,
        show_disabled: bool = true,
        /// `opts` or `pillar`.
        r#where: Option<String>,
        return_yaml: bool = true,
        /// Only what is in `minion.d/_schedule.conf`.
        offline: bool = false,
    }

    struct IsEnabled {
        name: Option<String>,
    }

    struct Build {
        name: String,
        settings: Keywords,
    }

    struct Named {
        name: String,
    }

    struct JobStatus {
        name: String,
        time_fmt: String = "%Y-%m-%dT%H:%M:%S",
    }

    struct RunJob {
        name: String,
        /// Run it even if it is disabled.
        force: bool = false,
    }
}

fn list(cx: &Cx, args: List) -> Result<Value> {
    let store = Store::read(cx, args.offline)?;
    let mut schedule = match args.r#where.as_deref() {
        _ if args.offline => store.layers.saved.clone(),
        None => store.all(),
        Some("opts") => store.layers.merged(),
        Some("pillar") => store.pillar.schedule.clone(),
        Some(other) => {
            return Err(Error::usage(format!("'where' is '{other}'; the choices are opts and pillar")));
        }
    };
    schedule.retain(|name, entry| {
        if is_setting(name) {
            return true;
        }
        *entry = item::listed(entry);
        if let (Value::Map(entry), true) = (&mut *entry, args.return_yaml) {
            entry.insert("saved", store.layers.saved.lookup(name).is_some());
        }
        (args.show_all || !name.text().starts_with("__")) && (args.show_disabled || edit::is_enabled(entry))
    });
    if !args.return_yaml {
        return Ok(schedule.into());
    }
    yaml::dump(&map! { "schedule" => schedule }.into(), yaml::Style::default()).map(Value::from)
}

fn is_enabled(cx: &Cx, IsEnabled { name }: IsEnabled) -> Result<Value> {
    let all = Store::read(cx, false)?.all();
    Ok(match name.filter(|name| !name.is_empty()) {
        Some(name) => edit::find(&all, &name).map_or(Map::new().into(), |(_, entry)| item::listed(&entry)),
        None => all.get("enabled").cloned().unwrap_or(true.into()),
    })
}

fn outcome(result: bool, comment: impl Into<Value>) -> Map {
    map! { "comment" => comment.into(), "result" => result }
}

fn build(cx: &Cx, Build { name, settings }: Build) -> Result<Map> {
    let whens = FromPillar::render(cx)?.whens;
    let checked = |item: Map| match item::has_times(&item) {
        true => item::expect_to_run(&name, &item, &whens).map(|()| item),
        false => Ok(item),
    };
    Ok(item::build(&name, &settings.0)
        .and_then(checked)
        .unwrap_or_else(|error| outcome(false, error.to_string())))
}

fn formatted(time: schedule::Time, format: &str) -> Result<String> {
    let mut text = String::new();
    let written = std::fmt::write(&mut text, format_args!("{}", time.format(&format.replace("%f", "%6f"))));
    written.ok().with_context(|| format!("'{format}' is no date format")).map(|()| text)
}

/// The times of an entry's next and last run. Without a daemon, only the next of one that goes by the wall clock.
fn runs(store: &Store, name: &str) -> Result<[Option<schedule::Time>; 2]> {
    if let Some(status) = daemon::status(&store.opts, name)? {
        let time =
            |key| Some(DateTime::parse_from_rfc3339(status.get(key)?.as_str()?).ok()?.with_timezone(&Local));
        return Ok(["next_run", "last_run"].map(time));
    }
    let mut items = schedule::read(&store.opts, &store.layers.merged(), &store.pillar).into_iter();
    let entry = items.find(|item| item.name == name).and_then(|item| item.entry.ok());
    Ok([entry.filter(|entry| entry.is_enabled).and_then(|entry| entry.next_after(Local::now())), None])
}

fn next_fire_time(cx: &Cx, Named { name }: Named) -> Result<Map> {
    let [next, _] = runs(&Store::read(cx, false)?, &name)?;
    Ok(
        map! { "result" => true, "next_fire_time" => next.map(|time| formatted(time, TIME_FORMAT)).transpose()? },
    )
}

fn job_status(cx: &Cx, JobStatus { name, time_fmt }: JobStatus) -> Result<Map> {
    let store = Store::read(cx, false)?;
    let Some((_, Value::Map(mut status))) = edit::find(&store.all(), &name) else { return Ok(Map::new()) };
    let [next, last] =
        runs(&store, &name)?.map(|time| time.map(|time| formatted(time, &time_fmt)).transpose());
    status.insert("_next_fire_time", next?);
    status.extend(last?.map(|last| ("_last_run", last)));
    Ok(status)
}

fn run_job(cx: &Cx, RunJob { name, force }: RunJob) -> Result<Map> {
    let store = Store::read(cx, false)?;
    Ok(match edit::find(&store.all(), &name) {
        None => outcome(false, format!("Job {name} does not exist.")),
        Some((_, entry)) if !force && !edit::is_enabled(&entry) => {
            outcome(true, format!("Job {name} is disabled."))
        }
        Some(_) => match daemon::run(&store.opts, &name) {
            Ok(()) => outcome(true, format!("Scheduling Job {name} on minion.")),
            Err(error) => outcome(false, format!("Failed to run job {name} on minion: {error}")),
        },
    })
}

fn reload(cx: &Cx, _: NoArgs) -> Result<Map> {
    Ok(match daemon::refresh(&Store::read(cx, true)?.opts) {
        Ok(()) => outcome(true, vec!["Reloaded schedule on minion."]),
        Err(error) => outcome(false, vec![format!("Failed to reload schedule on minion: {error}")]),
    })
}
