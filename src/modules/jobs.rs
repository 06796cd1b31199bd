//! The `jobs` runners, which read the journal.

use lang::error::ErrorKind;
use lang::pattern;

use crate::function::prelude::*;
use crate::job::journal::{self, Job, Part, Status};

pub fn register(module: &mut Module) {
    module.runner("list_jobs", list_jobs, "Describes the jobs that are kept, by job id.").unsupported(&[
        "ext_source",
        "search_metadata",
        "start_time",
        "end_time",
    ]);
    module
        .runner("lookup_jid", lookup_jid, "Returns a job's result, by minion.")
        .unsupported(&["ext_source"]);
    module.runner("list_job", list_job, "Describes a job, with its result.").unsupported(&["ext_source"]);
    module.runner("active", active, "Describes the jobs that are running.");
}

arguments! {
    struct Search {
        /// Globs, of which a job's function must match one.
        search_function: Option<Vec<String>>,
        search_target: Option<Vec<String>>,
    }

    struct Lookup {
        /// A job id, or `last`.
        jid: String,
    }
}

fn describe(job: &Job) -> Map {
    let header = &job.header;
    map! {
        "Function" => format!("{}{}", if header.runner { "runner." } else { "" }, header.function),
        "Arguments" => job.argument_list(),
        "Target" => header.fleet.as_ref().map_or(&header.minion, |spread| &spread.target),
        "Target-type" => "list",
        "User" => &header.user,
        "StartTime" => journal::start_time(&header.jid),
    }
}

/// Leaves out the runners of this module, which would otherwise find themselves.
fn others(cx: &Cx) -> impl Iterator<Item = Job> {
    journal::list(cx.opts()).filter(|job| !job.is_onlooker())
}

fn list_jobs(cx: &Cx, Search { search_function, search_target }: Search) -> Result<Map> {
    let fits = |globs: &Option<Vec<String>>, text: Option<&str>| {
        globs.as_ref().is_none_or(|globs| {
            globs
                .iter()
                .flat_map(|globs| globs.split(','))
                .any(|glob| pattern::glob(glob, text.unwrap_or_default()))
        })
    };
    let all = others(cx).map(|job| (job.header.jid.clone(), describe(&job)));
    Ok(all
        .filter(|(_, job)| {
            fits(&search_function, job.get_str("Function")) && fits(&search_target, job.get_str("Target"))
        })
        .collect())
}

/// The hosts on which a fleet's job has begun and is over.
fn returned(job: &Job) -> impl Iterator<Item = (&String, &Part)> {
    let is_over = |part: &Part| !part.is_awaited() && (part.job.end.is_some() || !part.job.states.is_empty());
    job.hosts.iter().filter(move |(_, part)| is_over(part))
}

fn lookup_jid(cx: &Cx, Lookup { jid }: Lookup) -> Result<Map> {
    // Callers poll until a minion has returned, so a job that is unknown or has not ended gives nothing.
    let job = match journal::find(cx.opts(), &jid) {
        Err(error) if error.kind == ErrorKind::Unavailable => return Ok(Map::new()),
        found => found?,
    };
    Ok(if job.header.fleet.is_some() {
        returned(&job).map(|(host, part)| (host, part.value())).collect()
    } else if job.status() == Status::Running {
        Map::new()
    } else {
        map! { &job.header.minion => job.value() }
    })
}

fn list_job(cx: &Cx, Lookup { jid }: Lookup) -> Result<Map> {
    let job = journal::find(cx.opts(), &jid)?;
    let (minions, results): (Vec<&String>, Map) = if job.header.fleet.is_some() {
        let result = |part: &Part| {
            map! { "return" => part.value(), "retcode" => part.retcode(), "success" => part.retcode() == 0 }
        };
        (job.hosts.keys().collect(), returned(&job).map(|(host, part)| (host, result(part))).collect())
    } else {
        let result = map! { "return" => job.value(), "retcode" => job.end.as_ref().map(|end| end.retcode), "success" => job.status() == Status::Succeeded };
        (vec![&job.header.minion], map! { &job.header.minion => result })
    };
    let mut described = describe(&job);
    described.extend(map! { "jid" => &job.header.jid, "Minions" => minions, "Result" => results });
    Ok(described)
}

fn active(cx: &Cx, _: NoArgs) -> Result<Map> {
    let describe = |job: Job| {
        let mut described = describe(&job);
        described.extend(map! { "Running" => vec![map! { &job.header.minion => job.header.pid }], "Returned" => Value::List(Vec::new()) });
        (job.header.jid, described)
    };
    Ok(others(cx).filter(|job| job.status() == Status::Running).map(describe).collect())
}
