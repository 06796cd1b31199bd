//! Makes a fleet, and lets hosts in and out of it.

mod jwt;
mod roll;
mod server;

use std::path::{Path, PathBuf};

use jwt::Issuer;
use lang::bail;
use lang::error::{Context, Result};
use nkeys::{KeyPair, KeyPairType};
pub use roll::{enroll, revoke};
pub use server::{Endpoint, Site};

use super::link::{Absence, Link};
use super::papers::{self, Authority, Controller, Paper, Servers};
use super::seal::Key;
use super::streams::Streams;
use crate::config::{Opts, Role};
use crate::job::event::now;
use crate::os::private;

/// The servers that a fleet is to use.
pub enum Cluster {
    /// Ones that it has to itself.
    New(Site),
    /// Ones that run already, in operator mode and with a resolver that takes accounts.
    Existing {
        urls: Vec<String>,
        /// A file with the seed of the operator's key, or of one of its signing keys.
        operator_key: PathBuf,
        /// Those of a user of the system account.
        system_creds: PathBuf,
        ca: Option<PathBuf>,
        replicas: usize,
    },
}

/// Makes the config folder a controller's. Returns the config files of any servers to start.
pub fn init(opts: &Opts, cluster: Cluster) -> Result<Vec<PathBuf>> {
    let (config, folder) = (&opts.config_dir, papers::folder(&opts.config_dir));
    if Controller::path(config).exists() {
        bail!("{} has a fleet already, and another would cut its hosts off", config.display());
    }
    private::folder(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    // Early enough for the clock of any server.
    let (account, created) = (KeyPair::new_account(), now() as u64 - 86400);
    let credentials = Issuer { key: &account, time: created }.trusted_user("controller")?;
    papers::write(&folder.join("controller.creds"), credentials.as_bytes())?;
    let (operator, servers, replicas, files) = match cluster {
        Cluster::New(site) => {
            let operator = KeyPair::new_operator();
            let files = site.write(config, &Issuer { key: &operator, time: created }, &account)?;
            (operator, site.servers(), site.listen.len().min(3), files)
        }
        Cluster::Existing { urls, operator_key, system_creds, ca, replicas } => {
            let (operator, servers) = (read_operator(&operator_key)?, Servers { urls, tls_name: None });
            let copy =
                |from: &Path, name| papers::write(&folder.join(name), lang::text::read(from)?.as_bytes());
            copy(&system_creds, "system.creds")?;
            ca.map_or(Ok(()), |ca| copy(&ca, papers::CA))?;
            let token = Issuer { key: &operator, time: created }.fleet_account(&account, &[])?;
            announce_account(&Link::open(opts, &servers, "system", Absence::Fail)?, token)?;
            let link = Link::open(opts, &servers, "controller", Absence::Fail)
                .context("the servers do not accept the new account; is that their operator's key?")?;
            link.wait(Streams(link.clone()).create(replicas))?;
            (operator, servers, replicas, Vec::new())
        }
    };
    Authority { operator: jwt::seed(&operator)?, account: jwt::seed(&account)?, created }.write(config)?;
    write_config(config, Role::Master, "")?;
    Controller { servers, replicas, secret: Key::new()? }.write(config).map(|()| files)
}

fn read_operator(path: &Path) -> Result<KeyPair> {
    let text = lang::text::read(path)?;
    let mut keys = text.split_whitespace().filter_map(|word| KeyPair::from_seed(word).ok());
    keys.find(|key| key.key_pair_type() == KeyPairType::Operator)
        .with_context(|| format!("{} has no seed of an operator's key, which begins with SO", path.display()))
}

/// Has the servers take an account's token in place of any that they have.
fn announce_account(system: &Link, token: String) -> Result<()> {
    let reply = system.wait(system.client.request("$SYS.REQ.CLAIMS.UPDATE", token.into()));
    let reply = reply.context("the servers take no account; they need a resolver of the type 'full'")?;
    let response: serde_json::Value =
        serde_json::from_slice(&reply.payload).context("cannot read the response")?;
    match response["error"]["description"].as_str() {
        Some(objection) => bail!("the servers refuse the account: {objection}"),
        None => Ok(()),
    }
}

/// The role's main file stays the user's.
fn write_config(config: &Path, role: Role, further: &str) -> Result<()> {
    let (main, drop_ins) = (config.join(role.name()), config.join(format!("{}.d", role.name())));
    papers::write(&drop_ins.join("fleet.conf"), format!("fleet_enabled: True\n{further}").as_bytes())?;
    if main.exists() { Ok(()) } else { papers::write(&main, b"") }
}
