//! The daemon's small files, each one JSON object that names its format and version.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use lang::bail;
use lang::error::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::os::private;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: String,
    version: u32,
    #[serde(flatten)]
    contents: T,
}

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
        #[derive(Deserialize)]
        struct Any {}
        let failed = || format!("cannot read {}", self.path().display());
        let bytes = match fs::read(self.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.with_context(failed)?,
        };
        let Versioned::<Any> { version, .. } = serde_json::from_slice(&bytes).with_context(failed)?;
        if version > VERSION {
            bail!("{}: its format has version {version}, and needs a newer saltern", failed());
        }
        serde_json::from_slice(&bytes).map(Some).with_context(failed)
    }

    /// Returns once the file would survive a power cut.
    pub fn write(&self, contents: &impl Serialize) -> Result<()> {
        let write = || -> io::Result<()> {
            let draft = self.path().with_extension("draft");
            private::folder(&self.folder)?;
            let mut file = private::create(&draft)?;
            let format = format!("saltern-{}", self.name);
            file.write_all(&serde_json::to_vec(&Versioned { format, version: VERSION, contents })?)?;
            file.sync_all()?;
            drop(file);
            fs::rename(draft, self.path())?;
            private::sync_folder(&self.folder)
        };
        write().with_context(|| format!("cannot write {}", self.path().display()))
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
