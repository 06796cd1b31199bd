//! Salt's configuration: the `minion` and `master` files, and the flags that override them.

#[macro_use]
mod declare;

mod check;
mod confinement;
mod defaults;
mod files;
mod keys;
mod opts;
mod remote;
mod schedule;
mod setting;
#[cfg(test)]
mod tests;
mod watch;

use std::path::{Path, PathBuf};

pub use check::{SDB_SCHEME, has_sdb_address, unused_keys};
pub use confinement::Terms;
pub use defaults::{default_folder, system_folder};
pub use keys::RootFolders;
use lang::error::{Context, Result};
use lang::value::Map;
pub use opts::Opts;
pub use remote::{Place, Remote, Transport};
pub use schedule::Layers as ScheduleLayers;
use serde::{Deserialize, Serialize};
pub use setting::Size;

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

    /// With settings that are as if written after the files, and unlike flags are in no journal.
    pub fn overlaid(mut self, settings: &Map) -> Result<Self> {
        settings.iter().try_for_each(|(key, value)| check::check(&key.text(), value))?;
        self.written.extend(settings);
        Ok(self)
    }

    /// The options of a job: the defaults, under the files, under `flags`.
    pub fn settle(&self, flags: &Map) -> Result<Opts> {
        flags.iter().try_for_each(|(key, value)| check::check(&key.text(), value))?;
        let mut values = defaults::complete(self.written.clone(), flags, self.role)?;
        schedule::flatten(&mut values);
        values.extend(lang::map! {
            "config_dir" => self.folder.as_path(),
            "conf_file" => self.folder.join(self.role.name()),
            "__role" => self.role.name(),
            "__flags" => flags.clone(),
        });
        Opts::new(values)
    }

    pub fn schedule(&self) -> ScheduleLayers {
        ScheduleLayers::of(&self.written)
    }

    pub fn saved_schedule_path(&self) -> PathBuf {
        let drop_ins = self.written.get_str("default_include").unwrap_or("minion.d/*.conf");
        self.folder.join(drop_ins).with_file_name(schedule::FILE)
    }

    /// Whether a job with these options is to have the files and the pillar of a fleet's controller.
    pub fn has_fleets_tree(&self, opts: &Opts) -> bool {
        let client = opts.flags.get("file_client").or(self.written.get("file_client"));
        opts.fleet_enabled
            && opts.role == Role::Minion
            && !opts.has_own_tree()
            && client.is_none_or(|it| it != "local")
    }

    /// Refuses a config that asks for a master, since results would silently differ without one.
    pub fn expect_masterless(&self, flags: &Map) -> Result<()> {
        let client = flags.get("file_client").or(self.written.get("file_client"));
        let place = || {
            if flags.contains("master") {
                "--master".into()
            } else {
                format!("the config in {}", self.folder.display())
            }
        };
        let is_exempt = self.written.flag("local") || self.written.flag("fleet_enabled");
        match flags.get("master").or(self.written.get("master")).filter(|_| !is_exempt) {
            Some(master) if self.role == Role::Minion && client.is_none_or(|client| client != "local") => {
                lang::bail!(
                    "{} names the master '{master}', and saltern talks to none: pass --local or set 'file_client: local'",
                    place()
                )
            }
            _ => Ok(()),
        }
    }
}
