//! Finds journals.

use std::path::{Path, PathBuf};

use lang::error::{Error, Result};

use super::Job;
use crate::config::{Config, Opts, Role};

/// Stands for the id of the job that [`last`] finds.
pub const LAST: &str = "last";

/// The job ids in a folder of journals.
pub(super) fn ids_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    folder.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
        let jid = entry.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned();
        super::time_of(&jid).map(|_| jid)
    })
}

pub(super) fn file(folder: &Path, jid: &str) -> PathBuf {
    folder.join(format!("{jid}.jsonl"))
}

/// Calls and runners have a cache folder each, and a user asks about both.
fn folders(opts: &Opts) -> Vec<PathBuf> {
    let of_role = |role| Config::read(&opts.config_dir, role)?.settle(&opts.flags);
    let others = [Role::Minion, Role::Master]
        .into_iter()
        .filter(|&role| role != opts.role)
        .filter_map(|role| of_role(role).ok());
    others.chain([opts.clone()]).map(|opts| super::folder(&opts)).collect()
}

/// Every job, oldest first, with its states only counted. Each is read when it is asked for, from either end, and
/// one that can't be read is a warning.
pub fn list(opts: &Opts) -> impl DoubleEndedIterator<Item = Job> + use<> {
    let folders = folders(opts);
    let ids = |(place, folder): (usize, &PathBuf)| ids_in(folder).map(move |jid| (jid, place));
    let mut all: Vec<(String, usize)> = folders.iter().enumerate().flat_map(ids).collect();
    all.sort_unstable();
    all.dedup_by(|a, b| a.0 == b.0);
    all.into_iter().filter_map(move |(jid, place)| {
        Job::counted(&jid, &file(&folders[place], &jid)).inspect_err(|error| tracing::warn!("{error}")).ok()
    })
}

/// The id of the newest job that is no part of another, and does not just look at others.
pub fn last(opts: &Opts) -> Option<String> {
    list(opts).rfind(|job| job.header.parent.is_none() && !job.is_onlooker()).map(|job| job.header.jid)
}

pub(super) fn locate(opts: &Opts, jid: &str) -> Option<PathBuf> {
    folders(opts).iter().map(|folder| file(folder, jid)).find(|path| path.exists())
}

/// The error is `Unavailable` if there is no such job.
pub fn find(opts: &Opts, jid: &str) -> Result<Job> {
    open(opts, jid, Job::whole)
}

/// As [`find`], with its states only counted.
pub fn outline(opts: &Opts, jid: &str) -> Result<Job> {
    open(opts, jid, Job::counted)
}

fn open(opts: &Opts, jid: &str, read: fn(&str, &Path) -> Result<Job>) -> Result<Job> {
    if jid == LAST {
        let last = last(opts).ok_or_else(|| Error::unavailable("there is no last job, as none is kept"))?;
        return open(opts, &last, read);
    }
    if super::time_of(jid).is_none() {
        return Err(Error::unavailable(format!(
            "'{jid}' is not a job id, which has 20 digits or is '{LAST}'"
        )));
    }
    match locate(opts, jid) {
        Some(path) => read(jid, &path),
        None => Err(Error::unavailable(format!(
            "there is no job {jid}; 'saltern jobs list' shows those that are kept"
        ))),
    }
}
