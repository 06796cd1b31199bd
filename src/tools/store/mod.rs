//! A mapping that outlasts the run, in a file of the cache. The file is Salt's, so each reads what the other wrote.

mod msgpack;

use std::path::PathBuf;

use lang::error::{Context, Result};
use lang::value::{FromValue, Map};

use crate::function::Cx;
use crate::tools::files::{self, Access, Draft};

pub struct Store<'a> {
    cx: &'a Cx,
    path: PathBuf,
}

impl<'a> Store<'a> {
    pub fn named(cx: &'a Cx, name: &str) -> Self {
        Self { cx, path: cx.opts().cachedir.join(name) }
    }

    pub fn read(&self) -> Result<Map> {
        if !self.path.exists() {
            return Ok(Map::new());
        }
        let stored = msgpack::decode(&files::read(&self.path)?).and_then(Map::from_value);
        stored.with_context(|| format!("{} is damaged", self.path.display()))
    }

    /// Reads the mapping and writes it back if `change` changed it, all under its lock.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Map) -> T) -> Result<T> {
        let _file = files::lock(self.cx, &self.path)?;
        let old = self.read()?;
        let mut new = old.clone();
        let outcome = change(&mut new);
        if new != old {
            self.write(new)?;
        }
        Ok(outcome)
    }

    /// What users keep may be secret, so only the file's owner can read it.
    pub fn write(&self, contents: Map) -> Result<()> {
        let bytes = msgpack::encode(&contents.into())?;
        files::create_dirs(self.cx, &self.cx.opts().cachedir, Access::default())?;
        Draft::new(&files::lock(self.cx, &self.path)?, Access::with_mode(0o600))?.commit_bytes(&bytes)
    }

    pub fn clear(&self) -> Result<()> {
        let _file = files::lock(self.cx, &self.path)?;
        files::discard(&self.path).map(drop)
    }
}
