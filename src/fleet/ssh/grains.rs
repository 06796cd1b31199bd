//! The grains that each host last told of, in a file for each below the cache folder.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use lang::error::{Context, Result};
use lang::json::Exact;
use lang::value::Map;
use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::fleet::host::short_digest;
use crate::os::private;

const VERSION: u32 = 1;

/// Older ones are asked for with the next job.
const FRESH_FOR: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    host: String,
    grains: Exact,
}

pub struct SeenGrains {
    folder: PathBuf,
}

impl SeenGrains {
    pub fn new(opts: &Opts) -> Self {
        Self { folder: opts.cachedir.join("saltern").join("ssh-grains") }
    }

    fn path(&self, host: &str) -> PathBuf {
        self.folder.join(short_digest(host)).with_extension("json")
    }

    pub fn are_fresh(&self, host: &str) -> bool {
        let written = self.path(host).metadata().and_then(|file| file.modified());
        written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < FRESH_FOR))
    }

    /// A file that can't be used is removed, so that the next job replaces it.
    pub fn read(&self, host: &str) -> Option<Map> {
        let path = self.path(host);
        let stored = lang::json::parse_record::<Stored>(&std::fs::read(&path).ok()?).ok();
        let stored = stored.filter(|stored| stored.version == VERSION && stored.host == host);
        if stored.is_none() {
            let _ = std::fs::remove_file(path);
        }
        stored.map(|stored| stored.grains.map())
    }

    pub fn write(&self, host: &str, grains: Map) -> Result<()> {
        let stored = Stored { version: VERSION, host: host.to_owned(), grains: Exact(grains.into()) };
        let path = self.path(host);
        let write = || -> std::io::Result<()> {
            self.folder.parent().into_iter().chain([&*self.folder]).try_for_each(private::folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
            draft.write_all(&serde_json::to_vec(&stored)?)?;
            draft.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
