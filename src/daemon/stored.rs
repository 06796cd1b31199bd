//! The daemon's small files.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use lang::error::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config::Opts;
use crate::job::versioned;
use crate::os::private;

const VERSION: u32 = 1;

/// `saltern/NAME.json` below the cache folder, of the format `saltern-NAME`.
pub struct StoredFile {
    folder: PathBuf,
    name: &'static str,
}

impl StoredFile {
    pub fn new(opts: &Opts, name: &'static str) -> Self {
        Self { folder: opts.cachedir.join("saltern"), name }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(self.name).with_extension("json")
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        versioned::read(&self.path(), VERSION)
    }

    /// Returns once the file would survive a power cut.
    pub fn write(&self, contents: &impl Serialize) -> Result<()> {
        private::folder(&self.folder).with_context(|| format!("cannot write {}", self.path().display()))?;
        versioned::write(&self.path(), format!("saltern-{}", self.name), VERSION, contents)
    }

    pub fn remove(&self) -> Result<()> {
        match fs::remove_file(self.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other
                .and_then(|()| private::sync_folder(&self.folder))
                .with_context(|| format!("cannot remove {}", self.path().display())),
        }
    }
}
