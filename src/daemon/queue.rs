//! Accepted jobs on disk, in `saltern/queue` below the cache folder, so that they outlive the daemon.
//!
//! A job is `<jid>.queued` until it begins, and `<jid>.begun` until it ends.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use lang::error::{Context, Result};
use serde::{Deserialize, Serialize};

use super::protocol::Submission;
use crate::config::Opts;
use crate::os::private;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Entry {
    /// Always `saltern-queue`.
    format: String,
    version: u32,
    job: Submission,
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
        let draft = self.path(jid, "draft");
        let write = || -> io::Result<()> {
            private::folder(&self.0)?;
            let mut file = private::create(&draft)?;
            file.write_all(&serde_json::to_vec(&Entry {
                format: "saltern-queue".into(),
                version: VERSION,
                job: job.clone(),
            })?)?;
            file.sync_all()?;
            drop(file);
            fs::rename(&draft, self.path(jid, "queued"))?;
            private::sync_folder(&self.0)
        };
        write()
            .inspect_err(|_| self.remove(jid))
            .with_context(|| format!("cannot store the job in {}", self.0.display()))
    }

    pub fn mark_begun(&self, jid: &str) {
        let marked = fs::rename(self.path(jid, "queued"), self.path(jid, "begun"))
            .and_then(|()| private::sync_folder(&self.0));
        if let Err(error) = marked {
            tracing::warn!("cannot note that job {jid} has begun: {error}");
            // Better forgotten than run twice.
            self.remove(jid);
        }
    }

    pub fn remove(&self, jid: &str) {
        let _ = fs::remove_file(self.path(jid, "begun")).or_else(|_| {
            let _ = fs::remove_file(self.path(jid, "draft"));
            // A cancelled job must not come back after a power cut.
            fs::remove_file(self.path(jid, "queued")).and_then(|()| private::sync_folder(&self.0))
        });
    }

    /// Oldest first. An entry that can't be read is a warning, and is left as it is.
    pub fn list(&self) -> Vec<Stored> {
        let read = |path: PathBuf| {
            let (jid, stage) = path
                .file_name()?
                .to_str()?
                .split_once('.')
                .filter(|(_, stage)| matches!(*stage, "queued" | "begun"))?;
            let problem = match lang::json::parse_record(&fs::read(&path).ok()?) {
                Ok(Entry { version: ..=VERSION, job, .. }) => {
                    return Some(Stored { jid: jid.to_owned(), has_begun: stage == "begun", job });
                }
                Ok(Entry { version, .. }) => {
                    format!("its format has version {version}, and needs a newer saltern")
                }
                Err(error) => error.to_string(),
            };
            tracing::warn!("cannot read {}: {problem}", path.display());
            None
        };
        let mut stored: Vec<Stored> = self
            .0
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| read(entry.path()))
            .collect();
        stored.sort_by(|a, b| a.jid.cmp(&b.jid));
        stored
    }
}
