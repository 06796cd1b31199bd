//! What launchd tells of its jobs.

use std::collections::{BTreeMap, BTreeSet};

use super::job::Job;
use super::{acting_as, is_in_charge, is_loaded, launchctl};
use crate::function::prelude::*;
use crate::tools::command::operand;
use crate::tools::system::texts;

pub fn register(module: &mut Module) {
    module.function("loaded", loaded, "launchd: whether a job is loaded.");
    module.function("list", list, "launchd: returns what `launchctl list` says of all jobs, or of one.");
    module.function("launchctl", run, "launchd: runs a subcommand of `launchctl`.");
}

arguments! {
    struct Loaded {
        name: String,
        runas: Option<String>,
    }

    struct List {
        name: Option<String>,
        runas: Option<String>,
    }

    struct Run {
        sub_cmd: String,
        args: Rest,
        /// Return its output, and not `True`.
        return_stdout: bool = false,
        runas: Option<String>,
    }
}

/// What `launchctl enable` and `disable` have said in a domain: for each label, whether it is enabled.
pub(super) struct Overrides(BTreeMap<String, bool>);

impl Overrides {
    pub fn read(cx: &Cx, domain: &str) -> Result<Self> {
        // A user's `gui` domain has the overrides of their `user` domain, but exists only during a login.
        let listing = launchctl("print-disabled").arg(domain.replace("gui/", "user/")).read(cx)?;
        let entry = |line: &str| match line.trim().strip_prefix('"')?.rsplit_once("\" => ")? {
            // Older releases say whether it is disabled.
            (label, "enabled" | "false") => Some((label.to_owned(), true)),
            (label, "disabled" | "true") => Some((label.to_owned(), false)),
            _ => None,
        };
        Ok(Self(listing.lines().filter_map(entry).collect()))
    }

    /// A `Disabled` that is a dictionary names conditions, which only launchd can judge.
    pub fn allow(&self, job: &Job) -> bool {
        let by_list = || job.plist.get("Disabled").and_then(Value::as_bool) != Some(true);
        self.0.get(&job.label).copied().unwrap_or_else(by_list)
    }
}

fn context(cx: &Cx, runas: Option<&String>) -> Result<Cx> {
    if !is_in_charge(cx)? {
        return Err(Error::unavailable("this function needs launchd, which only macOS has"));
    }
    acting_as(cx, runas)
}

fn loaded(cx: &Cx, Loaded { name, runas }: Loaded) -> Result<bool> {
    is_loaded(&context(cx, runas.as_ref())?, &name)
}

fn list(cx: &Cx, List { name, runas }: List) -> Result<String> {
    let cx = context(cx, runas.as_ref())?;
    let job = name.map(|name| Job::expect(&cx, &name)).transpose()?;
    let mut list = launchctl("list").args(job.as_ref().map(|job| operand(&job.label)).transpose()?);
    // It sees only the domain of whoever runs it.
    list.user = job.and_then(|job| job.domain.strip_prefix("gui/").map(str::to_owned));
    Ok(list.read(&cx)?.trim_end().to_owned())
}

fn run(cx: &Cx, Run { sub_cmd, args, return_stdout, runas }: Run) -> Result<Value> {
    let said = launchctl(&sub_cmd).args(texts(&args.0.into())).read(&context(cx, runas.as_ref())?)?;
    Ok(if return_stdout { said.trim_end().into() } else { true.into() })
}

pub fn show(cx: &Cx, name: &str) -> Result<Map> {
    let Job { path, plist, .. } = Job::expect(cx, name)?;
    Ok(
        map! { "file_name" => path.file_name().map(|it| it.display().to_string()), "file_path" => &*path, "plist" => plist },
    )
}

/// The labels in the caller's domain, each with whether it has a process.
fn listed(cx: &Cx) -> Result<BTreeMap<String, bool>> {
    let row = |line: &str| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
        [pid, _, label] if pid != "PID" => Some((label.to_owned(), pid != "-")),
        _ => None,
    };
    Ok(launchctl("list").read(cx)?.lines().filter_map(row).collect())
}

pub fn all(cx: &Cx) -> Result<Vec<String>> {
    let labels = Job::all(cx)?.into_iter().map(|job| job.label).chain(listed(cx)?.into_keys());
    Ok(labels.collect::<BTreeSet<_>>().into_iter().collect())
}

pub fn running(cx: &Cx) -> Result<Vec<String>> {
    Ok(listed(cx)?.into_iter().filter_map(|(label, runs)| runs.then_some(label)).collect())
}

/// As in Salt, the enabled jobs are those that are loaded. The disabled ones are the daemons that can't be.
pub fn having(cx: &Cx, enabled: bool) -> Result<Vec<String>> {
    if enabled {
        return Ok(listed(cx)?.into_keys().collect());
    }
    let overrides = Overrides::read(cx, "system")?;
    let disabled = Job::all(cx)?.into_iter().filter(|job| job.domain == "system" && !overrides.allow(job));
    Ok(disabled.map(|job| job.label).collect::<BTreeSet<_>>().into_iter().collect())
}
