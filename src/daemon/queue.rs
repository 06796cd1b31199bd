//! Accepted jobs on disk, in `saltern/queue` below the cache folder, so that they outlive the daemon.
//!
//! A job is `<jid>.queued` until it begins, and `<jid>.begun` until it ends. One that can't be read becomes
//! `<jid>.damaged`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lang::error::{Context, Result};
use serde::{Deserialize, Serialize};

use super::protocol::Submission;
use crate::config::Opts;
use crate::job::event::Arguments;
use crate::modules::built_in::state_run;
use crate::os::private;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Entry {
    /// Always `saltern-queue`.
    format: String,
    version: u32,
    job: Submission,
}

/// What every version of an entry has.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

pub struct Stored {
    pub jid: String,
    pub has_begun: bool,
    pub job: Submission,
}

pub struct Queue(PathBuf);

impl Queue {
    pub fn new(opts: &Opts) -> Self {
        Self(opts.cachedir.join("saltern").join("queue"))
    }

    fn path(&self, jid: &str, stage: &str) -> PathBuf {
        self.0.join(format!("{jid}.{stage}"))
    }

    pub fn add(&self, jid: &str, job: &Submission) -> Result<()> {
        self.write(jid, "queued", job.clone())
            .inspect_err(|_| self.remove(jid))
            .with_context(|| format!("cannot store the job in {}", self.0.display()))
    }

    fn write(&self, jid: &str, stage: &str, job: Submission) -> io::Result<()> {
        let draft = self.path(jid, "draft");
        private::folder(&self.0)?;
        let mut file = private::create(&draft)?;
        file.write_all(&serde_json::to_vec(&Entry {
            format: "saltern-queue".into(),
            version: VERSION,
            job,
        })?)?;
        file.sync_all()?;
        drop(file);
        fs::rename(&draft, self.path(jid, stage))?;
        private::sync_folder(&self.0)
    }

    /// A job that has begun is never run again, so what may be secret in it need not outlast a crash.
    pub fn mark_begun(&self, jid: &str, job: &Submission) {
        let (call, flags) = (job.call(), job.arguments.flags.map());
        let arguments = Arguments::without_secrets(&call, flags, state_run(call.kind, &call.function));
        let marked = fs::rename(self.path(jid, "queued"), self.path(jid, "begun")).and_then(|()| {
            if arguments.withheld.is_empty() {
                private::sync_folder(&self.0)
            } else {
                self.write(jid, "begun", Submission { arguments, ..job.clone() })
            }
        });
        if let Err(error) = marked {
            tracing::warn!("cannot note that job {jid} has begun: {error}");
            // Better forgotten than run twice.
            self.remove(jid);
        }
    }

    pub fn remove(&self, jid: &str) {
        let _ = fs::remove_file(self.path(jid, "begun")).or_else(|_| {
            let _ = ["draft", "damaged"].map(|stage| fs::remove_file(self.path(jid, stage)));
            // A cancelled job must not come back after a power cut.
            fs::remove_file(self.path(jid, "queued")).and_then(|()| private::sync_folder(&self.0))
        });
    }

    /// Removes a job that can't be read, and returns whether there was one.
    pub fn remove_damaged(&self, jid: &str) -> bool {
        let own = || self.files().filter(|(own, ..)| own == jid);
        own().for_each(|(jid, stage, path)| drop(self.read(jid, &stage, &path)));
        own().any(|(_, stage, path)| stage == "damaged" && fs::remove_file(path).is_ok())
    }

    /// Removes what a daemon was writing when it died. No client was told of those jobs.
    pub fn remove_drafts(&self) {
        self.files()
            .filter(|(_, stage, _)| stage == "draft")
            .for_each(|(.., path)| drop(fs::remove_file(path)));
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<Stored> {
        let mut stored: Vec<Stored> =
            self.files().filter_map(|(jid, stage, path)| self.read(jid, &stage, &path)).collect();
        stored.sort_by(|a, b| a.jid.cmp(&b.jid));
        stored
    }

    /// Each with its job's id and its stage.
    fn files(&self) -> impl Iterator<Item = (String, String, PathBuf)> {
        self.0.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
            let name = entry.file_name();
            let (jid, stage) = name.to_str()?.split_once('.')?;
            Some((jid.to_owned(), stage.to_owned(), entry.path()))
        })
    }

    /// A damaged entry is set aside, so that it is reported once. One of a newer format is left as it is.
    fn read(&self, jid: String, stage: &str, path: &Path) -> Option<Stored> {
        let bytes = matches!(stage, "queued" | "begun").then(|| fs::read(path).ok())??;
        if let Ok(Versioned { version }) = lang::json::parse_record(&bytes)
            && version > VERSION
        {
            let path = path.display();
            tracing::warn!("cannot read {path}: its format has version {version}, and needs a newer saltern");
            return None;
        }
        match lang::json::parse_record(&bytes) {
            Ok(Entry { job, .. }) => Some(Stored { jid, has_begun: stage == "begun", job }),
            Err(error) => {
                let _ = fs::rename(path, self.path(&jid, "damaged"));
                tracing::warn!(
                    "cannot read {}: {error}; it is set aside, and 'saltern jobs cancel {jid}' removes it",
                    path.display()
                );
                None
            }
        }
    }
}
