//! The files in `fleet/` of a config folder, by which a controller or a host belongs to a fleet.

use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::seal::Key;
use super::subject::Address;
use crate::config::Opts;
use crate::job::versioned;
use crate::os::private;

const VERSION: u32 = 1;

/// The certificates to trust, if not the system's.
pub const CA: &str = "ca.pem";

pub fn folder(config: &Path) -> PathBuf {
    config.join("fleet")
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Servers {
    pub urls: Vec<String>,
    /// The name that their certificates have, if not that of each URL.
    pub tls_name: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Controller {
    pub servers: Servers,
    /// On how many servers JetStream keeps each message.
    pub replicas: usize,
    pub secret: Key,
}

#[derive(Serialize, Deserialize)]
pub struct Host {
    pub servers: Servers,
    pub address: Address,
    pub key: Key,
}

/// What only `enroll` and `revoke` need.
#[derive(Serialize, Deserialize)]
pub struct Authority {
    /// The seed of the operator's key, or of one of its signing keys.
    pub operator: String,
    /// The seed of the fleet's account.
    pub account: String,
    /// In seconds since 1970.
    pub created: u64,
}

/// Lies in `NAME.json`.
pub trait Paper: Serialize + DeserializeOwned {
    const NAME: &str;
    /// What to do if there is none.
    const ADVICE: &str;

    fn path(config: &Path) -> PathBuf {
        folder(config).join(Self::NAME).with_extension("json")
    }

    fn read(config: &Path) -> Result<Self> {
        let path = Self::path(config);
        read(&path)?.with_context(|| format!("there is no {}; {}", path.display(), Self::ADVICE))
    }

    fn write(&self, config: &Path) -> Result<()> {
        write_json(&Self::path(config), Self::NAME, self)
    }
}

impl Paper for Controller {
    const NAME: &str = "controller";
    const ADVICE: &str = "'saltern fleet init' sets a fleet up";
}

impl Paper for Host {
    const NAME: &str = "host";
    const ADVICE: &str = "'saltern fleet enroll' on the controller writes a host's config folder";
}

impl Paper for Authority {
    const NAME: &str = "authority";
    const ADVICE: &str = "hosts are enrolled and revoked where 'saltern fleet init' was run";
}

impl Host {
    pub fn of(opts: &Opts) -> Result<Self> {
        let host = Self::read(&opts.config_dir)?;
        if host.address.id() != opts.id {
            let path = Self::path(&opts.config_dir);
            bail!("the id is '{}', but {} is for '{}'", opts.id, path.display(), host.address.id());
        }
        Ok(host)
    }
}

/// In the format `saltern-fleet-NAME`.
pub fn write_json(path: &Path, name: &str, contents: &impl Serialize) -> Result<()> {
    make_folder_of(path)?;
    versioned::write(path, format!("saltern-fleet-{name}"), VERSION, contents)
}

/// Reads what [`write_json`] made, if the file is there.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    versioned::read(path, VERSION)
}

/// Returns once the file, which is for this user alone, would survive a power cut.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    make_folder_of(path)?;
    private::replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn make_folder_of(path: &Path) -> Result<()> {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.with_context(|| format!("cannot write {}", path.display()))
}
