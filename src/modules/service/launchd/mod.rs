//! launchd, through `launchctl`. To start a job is to load it, and to stop it is to unload it.

mod job;
pub mod queries;

use std::time::Duration;

use job::Job;

use super::Init;
use crate::function::prelude::*;
use crate::tools::command::Command;
use crate::tools::patience::Patience;
use crate::tools::system::{self, tool};

/// The exit statuses for a domain that is not there, a job that is not in it, and a user who is not logged in.
const NOT_LOADED: [i32; 3] = [112, 113, 125];
/// `EINPROGRESS`: the job was told to end, and has not yet.
const STILL_ENDING: i32 = 36;
/// How much longer than a job's `ExitTimeOut`, after which launchd kills it, to wait for its end.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Launchd;

pub fn is_in_charge(cx: &Cx) -> Result<bool> {
    match cx.opts().providers.get("service") {
        Some(provider) => Ok(provider == "mac_service"),
        None => system::is_macos(cx),
    }
}

/// The context in which `launchctl` runs as the user `runas`, as it does under a state's `runas`.
pub fn acting_as(cx: &Cx, runas: Option<&String>) -> Result<Cx> {
    let Some(user) = runas else { return Ok(cx.clone()) };
    if !is_in_charge(cx)? {
        return Err(Error::usage("only launchd's services take 'runas'"));
    }
    Ok(cx.with(|frame| drop(frame.low.get_or_insert_default().insert("runas", user))))
}

/// Whether a job that does not run is still loaded, as one is that crashes and is restarted over and over.
pub fn is_loaded(cx: &Cx, name: &str) -> Result<bool> {
    Job::find(cx, name)?.map_or(Ok(false), |job| Ok(standing(cx, &job)? != Standing::Unloaded))
}

impl Init for Launchd {
    fn is_available(&self, cx: &Cx, name: &str) -> Result<bool> {
        Ok(Job::find(cx, name)?.is_some())
    }

    fn is_running(&self, cx: &Cx, name: &str, sig: Option<&str>) -> Result<bool> {
        if let Some(pattern) = sig {
            return Ok(tool("pgrep").args(["-f", "--", pattern]).run(cx)?.succeeded());
        }
        let Some(job) = Job::find(cx, name)? else { return Ok(false) };
        Ok(match standing(cx, &job)? {
            Standing::Unloaded => false,
            Standing::Waiting => !job.is_kept_alive(),
            Standing::Running(_) => true,
        })
    }

    /// launchd has no way to have a job read its config again, so a reload is a restart.
    fn act(&self, cx: &Cx, name: &str, verb: &str, _: bool) -> Result<()> {
        let job = Job::expect(cx, name)?;
        if verb != "stop" && !queries::Overrides::read(cx, &job.domain)?.allow(&job) {
            bail!("cannot {verb} {name}: it is disabled, and launchd loads no disabled job");
        }
        match (verb, standing(cx, &job)?) {
            ("stop", Standing::Unloaded) => Ok(()),
            ("stop", _) => unload(cx, &job),
            (_, Standing::Unloaded) => load(cx, &job),
            ("start", _) => spur(cx, &job),
            // Unloading saltern's own job would leave nobody to load it again.
            (_, Standing::Running(pid)) if crate::os::process::descends_from(pid) => {
                launchctl("kickstart").args(["-k", &job.target()]).background(cx).map(drop)
            }
            _ => unload(cx, &job).and_then(|()| load(cx, &job)),
        }
    }

    fn is_enabled(&self, cx: &Cx, name: &str) -> Result<bool> {
        let job = Job::expect(cx, name)?;
        Ok(queries::Overrides::read(cx, &job.domain)?.allow(&job))
    }

    fn set_enabled(&self, cx: &Cx, name: &str, enabled: bool) -> Result<()> {
        let verb = if enabled { "enable" } else { "disable" };
        launchctl(verb).arg(Job::expect(cx, name)?.target()).read(cx).map(drop)
    }
}

#[derive(PartialEq)]
enum Standing {
    Unloaded,
    Waiting,
    Running(u32),
}

fn launchctl(verb: &str) -> Command {
    tool("launchctl").arg(verb)
}

/// Asks `print`, since `list` sees only the caller's own domain.
fn standing(cx: &Cx, job: &Job) -> Result<Standing> {
    let output = launchctl("print").arg(job.target()).run(cx)?;
    if NOT_LOADED.contains(&output.retcode) {
        return Ok(Standing::Unloaded);
    }
    if !output.succeeded() {
        bail!("cannot ask launchd about {}: {}", job.label, output.stderr.trim());
    }
    let pid = output.stdout.lines().find_map(|line| line.strip_prefix("\tpid = ")?.parse().ok());
    Ok(pid.map_or(Standing::Waiting, Standing::Running))
}

fn load(cx: &Cx, job: &Job) -> Result<()> {
    launchctl("bootstrap").arg(&job.domain).arg(&job.path).read(cx)?;
    spur(cx, job)
}

/// launchd starts a job that it keeps alive in its own time. This returns once it has.
fn spur(cx: &Cx, job: &Job) -> Result<()> {
    if job.is_kept_alive() { launchctl("kickstart").arg(job.target()).read(cx).map(drop) } else { Ok(()) }
}

/// Waits for the job's end, since it can't be loaded again before that.
fn unload(cx: &Cx, job: &Job) -> Result<()> {
    let output = launchctl("bootout").arg(job.target()).run(cx)?;
    if !output.succeeded() && output.retcode != STILL_ENDING {
        bail!("cannot unload {}: {}", job.label, output.stderr.trim());
    }
    let grace = job.plist.get("ExitTimeOut").and_then(|it| u32::from_value(it.clone()).ok()).unwrap_or(0);
    let patience = Patience::new(Duration::from_millis(100), Duration::from_secs(grace.into()) + PATIENCE);
    while standing(cx, job)? != Standing::Unloaded {
        if !patience.next_try(cx)? {
            bail!("{} was told to stop, and is still loaded", job.label);
        }
    }
    Ok(())
}
