//! Salt's configuration: the `minion` and `master` files, and the flags that override them.

mod defaults;
mod files;
mod keys;
mod log_level;
mod opts;

use std::path::{Path, PathBuf};

pub use defaults::default_folder;
pub use keys::unused_keys;
use lang::error::{Context, Result};
use lang::value::{Map, Value};
pub use log_level::log_level;
pub use opts::Opts;
use serde::{Deserialize, Serialize};

/// Which config file applies: `minion` for `call` and `apply`, `master` for `run`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Minion,
    Master,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Minion => "minion",
            Self::Master => "master",
        }
    }
}

/// The config files of one role, read and checked.
#[derive(Clone, Debug)]
pub struct Config {
    folder: PathBuf,
    role: Role,
    written: Map,
}

impl Config {
    /// Missing files are no error: everything has a default.
    pub fn read(folder: &Path, role: Role) -> Result<Self> {
        let folder = std::path::absolute(folder).context("cannot find the config folder")?;
        Ok(Self { written: files::read(&folder, role)?, folder, role })
    }

    /// What can still be told of where a broken config keeps its sockets.
    pub fn salvage(folder: &Path, role: Role) -> Self {
        Self { written: files::salvage(folder, role), folder: folder.to_owned(), role }
    }

    /// The options of a job: the defaults, under the files, under `flags`.
    pub fn settle(&self, flags: &Map) -> Result<Opts> {
        flags.iter().try_for_each(|(key, value)| keys::check(&key.text(), value))?;
        let mut given = self.written.clone();
        given.extend(flags);
        let mut values = defaults::complete(given, self.role)?;
        values.extend(lang::map! {
            "config_dir" => self.folder.as_path(),
            "conf_file" => self.folder.join(self.role.name()),
            "__role" => self.role.name(),
            "__flags" => flags.clone(),
        });
        Ok(Opts { values })
    }

    /// Refuses a config that asks for a master, since results would silently differ without one.
    pub fn expect_masterless(&self, flags: &Map) -> Result<()> {
        let client = flags.get("file_client").or(self.written.get("file_client"));
        match self.written.get("master").filter(|_| !self.written.flag("local")) {
            Some(master) if self.role == Role::Minion && client.is_none_or(|client| client != "local") => {
                lang::bail!(
                    "the config in {} names the master '{master}', and saltern talks to none: pass --local or set 'file_client: local'",
                    self.folder.display()
                )
            }
            _ => Ok(()),
        }
    }
}

impl Opts {
    pub fn role(&self) -> Role {
        if self.text("__role") == Some("master") { Role::Master } else { Role::Minion }
    }

    /// What the command line set.
    pub fn flags(&self) -> Map {
        self.values.get_map("__flags").cloned().unwrap_or_default()
    }

    /// The options for a job of `role` that this job starts: from that role's file, or else from the same one.
    pub fn for_role(&self, role: Role) -> Result<Self> {
        let folder = Path::new(self.text("config_dir").unwrap_or_default());
        if role != self.role() && folder.join(role.name()).exists() {
            return Config::read(folder, role)?.settle(&self.flags());
        }
        let mut opts = self.clone();
        // What the arguments of one run chose is not for the next.
        if let Some(Value::Map(configured)) = opts.values.remove("__configured") {
            opts.values.extend(configured);
        }
        Ok(opts)
    }

    /// These options with some replaced for one run.
    pub fn with(&self, changes: Map) -> Self {
        let mut values = self.values.clone();
        for (key, value) in changes {
            let before = values.insert(key.clone(), value);
            let configured = values.child("__configured");
            if configured.lookup(&key).is_none() {
                configured.insert(key, before);
            }
        }
        Self { values }
    }
}
