//! The config as it was at one reading, with the workers that serve it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lang::error::Result;
use lang::value::Map;

use super::protocol::Submission;
use crate::config::{Config, Opts, Role};
use crate::fleet::Gateway;
use crate::fleet::host::Tether;
use crate::fleet::nats::Member;
use crate::job::protocol::Context;
use crate::supervise::{Order, Supervisor};

/// Its workers end when the daemon and the last job that began on it have let go of it.
pub struct Generation {
    pub minion: Config,
    master: Config,
    pub opts: Opts,
    pub supervisor: Arc<Supervisor>,
    /// On a host of a fleet. It is the same in every generation.
    pub member: Option<Arc<Member>>,
}

impl Generation {
    /// `start_log` is called once the config is known to be good, since workers take their level from it.
    pub fn load(
        folder: &Path,
        flags: &Map,
        member: Option<Arc<Member>>,
        start_log: impl FnOnce(&Opts) -> Result<()>,
    ) -> Result<Self> {
        let (minion, master) = (Config::read(folder, Role::Minion)?, Config::read(folder, Role::Master)?);
        minion.expect_masterless(flags)?;
        let opts = minion.settle(flags)?;
        start_log(&opts)?;
        crate::config::unused_keys(&opts)
            .for_each(|key| tracing::warn!("saltern does not support the option '{key}'"));
        Ok(Self { supervisor: Supervisor::start(&opts, true, None)?, minion, master, opts, member })
    }

    pub fn opts_for(&self, job: &Submission) -> Result<Opts> {
        let mut flags = self.opts.flags.clone();
        flags.extend(job.arguments.flags.map());
        if job.runner { &self.master } else { &self.minion }.settle(&flags)
    }

    /// Gives a job the fleet's files and pillar, if it is to have them. It waits so long for a `serve`.
    pub fn tie(&self, order: &mut Order, patience: Duration) -> Result<Option<Arc<Tether>>> {
        let member = self.member.as_ref().filter(|_| self.minion.has_fleets_tree(&order.context.opts));
        member.map(|member| member.tie(order, patience)).transpose()
    }

    pub fn order(&self, jid: &str, job: &Submission) -> Result<Order> {
        let context = Context {
            jid: jid.to_owned(),
            opts: self.opts_for(job)?,
            caller: job.caller(),
            compiled: None,
            trail: None,
        };
        let outside = Some(Gateway::new(&context.caller) as _);
        Ok(Order { queue: true, outside, ..Order::new(job.call(), context) })
    }
}
