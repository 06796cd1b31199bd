//! Who belongs to the fleet. The roll is in JetStream, where every controller sees it: a subject for each host, whose
//! message is the public key of its user, one for each that has left, and one for each user that is revoked.

use std::path::Path;

use async_nats::HeaderMap;
use lang::bail;
use lang::error::{Context, Result};
use nkeys::KeyPair;

use super::jwt::Issuer;
use super::{announce_account, write_config};
use crate::config::{Opts, Role};
use crate::fleet::nats::link::{Absence, Link};
use crate::fleet::nats::papers::{self, Authority, Controller, Host, Paper};
use crate::fleet::nats::streams::{self, ROLL, Streams};
use crate::fleet::nats::subject::Address;
use crate::os::private;

const REVOKED: &str = "saltern.roll.revoked.";

struct Registrar {
    controller: Controller,
    operator: KeyPair,
    account: KeyPair,
    created: u64,
    streams: Streams,
}

impl Registrar {
    fn open(opts: &Opts) -> Result<Self> {
        let controller = Controller::read(&opts.config_dir)?;
        let Authority { operator, account, created } = Authority::read(&opts.config_dir)?;
        let damaged = || format!("{} has a damaged key", Authority::path(&opts.config_dir).display());
        let [operator, account] =
            [operator, account].map(|seed| KeyPair::from_seed(&seed).ok().with_context(damaged));
        let streams = Streams(Link::open(opts, &controller.servers, "controller", Absence::Fail)?);
        let version = streams.0.client.server_info().version;
        let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
        if matches!(numbers[..], [2, 11, ..15] | [2, 12, ..6]) {
            tracing::warn!(
                "nats-server {version} lets a host send traces to any subject; 2.11.15 and 2.12.6 do not"
            );
        }
        Ok(Self { controller, operator: operator?, account: account?, created, streams })
    }

    fn enrolments(&self, id: &str) -> Result<Vec<Address>> {
        let mut all = self.streams.0.wait(self.streams.roll())?;
        all.retain(|address| address.id() == id);
        Ok(all)
    }

    fn revoked(&self) -> Result<Vec<String>> {
        let subjects = self.streams.0.wait(self.streams.subjects(ROLL, &format!("{REVOKED}*")))?;
        Ok(subjects.iter().map(|subject| subject.trim_start_matches(REVOKED).to_owned()).collect())
    }
}

fn entry(address: &Address) -> String {
    format!("saltern.roll.host.{address}")
}

/// Writes a config folder for a new host, or adds to one.
pub fn enroll(opts: &Opts, id: &str, config: &Path) -> Result<()> {
    let (address, user, registrar) = (Address::new(id)?, KeyPair::new_user(), Registrar::open(opts)?);
    let Registrar { controller, account, created, streams, .. } = &registrar;
    let link = &streams.0;
    let taken = || format!("{id} is enrolled already; 'saltern fleet revoke {id}' lets it be enrolled anew");
    link.wait(streams.create(controller.replicas))?;
    if !registrar.enrolments(id)?.is_empty() {
        bail!("{}", taken());
    }
    if let Some(other) = papers::read::<Host>(&Host::path(config))?.filter(|it| it.address.id() != id) {
        bail!("{} is the config folder of {}", config.display(), other.address.id());
    }
    let (folder, ca) = (papers::folder(config), papers::folder(&opts.config_dir).join(papers::CA));
    private::folder(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    if ca.exists() {
        papers::write(&folder.join(papers::CA), lang::text::read(&ca)?.as_bytes())?;
    }
    // Before there are credentials, so that none are beyond revoking.
    link.wait(streams.put(&entry(&address), HeaderMap::new(), user.public_key().as_bytes()))?;
    let write = || {
        if registrar.enrolments(id)?.len() > 1 {
            bail!("{}", taken());
        }
        let credentials = Issuer { key: account, time: *created }.host(&user, &address)?;
        papers::write(&folder.join("host.creds"), credentials.as_bytes())?;
        write_config(config, Role::Minion, &format!("id: '{id}'\nfleet_instance: '{}'\n", address.tag()))?;
        let (servers, key) = (controller.servers.clone(), controller.secret.for_host(&address));
        Host { servers, key, address: address.clone() }.write(config)
    };
    write().inspect_err(|_| drop(link.wait(strike_off(streams, &address))))
}

/// Has the servers drop a host and refuse it from now on, and forgets all about it.
pub fn revoke(opts: &Opts, id: &str) -> Result<()> {
    let registrar = Registrar::open(opts)?;
    let Registrar { controller, operator, account, created, streams } = &registrar;
    let (link, addresses) = (&streams.0, registrar.enrolments(id)?);
    if addresses.is_empty() {
        bail!("no host '{id}' is enrolled; 'saltern fleet hosts' lists those that are");
    }
    for address in &addresses {
        let user =
            link.wait(streams.last(ROLL, &entry(address)))?.context("the roll is changing; try again")?;
        let subject = format!("{REVOKED}{}", String::from_utf8_lossy(&user.payload));
        link.wait(streams.put(&subject, HeaderMap::new(), id.as_bytes()))?;
    }
    // Another revocation may have overtaken this one, whose token must not be the last word then.
    let (system, mut announced) =
        (Link::open(opts, &controller.servers, "system", Absence::Fail)?, Vec::new());
    while let Some(revoked) = Some(registrar.revoked()?).filter(|revoked| *revoked != announced) {
        let issuer = Issuer { key: operator, time: created + revoked.len() as u64 };
        announce_account(&system, issuer.fleet_account(account, &revoked)?)?;
        announced = revoked;
    }
    addresses.iter().try_for_each(|address| link.wait(forget(streams, address)))
}

/// Its results stay until they expire. It leaves the roll last, so that a revocation that fails can be repeated.
async fn forget(streams: &Streams, address: &Address) -> Result<()> {
    let consumer = format!("CONSUMER.DELETE.{}.{}", streams::JOBS, address.tag());
    streams.call(&consumer, serde_json::Value::Null).await?;
    streams.remove(streams::JOBS, &format!("saltern.job.{address}.>")).await?;
    streams.remove(streams::MINE, &format!("saltern.mine.{address}")).await?;
    streams.remove(streams::GRAINS, &address.up("grains")).await?;
    streams.remove(streams::HELLOS, &address.up("hello")).await?;
    strike_off(streams, address).await
}

/// By a further message, since a server that is killed may forget a removal.
async fn strike_off(streams: &Streams, address: &Address) -> Result<()> {
    streams.put(&format!("saltern.roll.left.{address}"), HeaderMap::new(), b"").await.map(drop)
}
