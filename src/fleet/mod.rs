//! Runs one job on many machines. Each has a whole supervisor of its own, and the controller is its client.
//!
//! A [`Way`] only carries a job to a host and its events back. Targets, batches, the journal, the pillar and the
//! files are the same for every way: `run` and `office` are the controller's end of them, and `host` the other.

mod gateway;
mod library;
mod mine;
mod office;
mod record;
mod rollout;
mod run;
mod way;

pub mod host;
pub mod nats;
pub mod ssh;
pub mod wire;

use std::sync::Arc;

pub use gateway::Gateway;
use lang::error::Result;
use lang::pattern::{Regex, glob};
use lang::value::{Map, Value};
pub use office::Office;
pub use run::{Ending, Errand};
pub use way::{News, Visit, Way};

use crate::job::remote::{Chore, Route, Target};

/// A controller with the way to its hosts.
pub struct Fleet {
    pub office: Arc<Office>,
    pub way: Box<dyn Way>,
    pub route: Route,
    /// The id that the hosts know this run by.
    session: String,
    gathered: mine::Gathered,
}

impl Fleet {
    pub fn open(office: Office, route: Route, session: &str) -> Result<Arc<Self>> {
        let office = Arc::new(office);
        let way: Box<dyn Way> = match route {
            Route::Ssh => Box::new(ssh::Ssh::open(&office, session)?),
            Route::Broker => Box::new(nats::Broker::open(&office.opts)?),
        };
        Ok(Self::new(office, way, route, session))
    }

    fn new(office: Arc<Office>, way: Box<dyn Way>, route: Route, session: &str) -> Arc<Self> {
        Arc::new(Self { office, way, route, session: session.to_owned(), gathered: Default::default() })
    }

    /// The hosts that a target means, in the way's order.
    pub fn select(&self, target: &Target) -> Result<Vec<String>> {
        self.select_among(self.way.hosts()?, target)
    }

    fn select_among(&self, mut hosts: Vec<String>, target: &Target) -> Result<Vec<String>> {
        let expression = target.expression.as_str();
        match target.kind.as_str() {
            "glob" => hosts.retain(|id| glob(expression, id)),
            "list" => {
                let listed: std::collections::HashSet<&str> = expression.split(',').map(str::trim).collect();
                hosts.retain(|id| listed.contains(id.as_str()));
            }
            "nodegroup" if let Some(group) = self.way.group(expression) => {
                let members: std::collections::HashSet<String> = group.into_iter().collect();
                hosts.retain(|id| members.contains(id));
            }
            "pcre" => {
                let regex = Regex::new(expression)?;
                hosts.retain(|id| regex.at_start(id).is_ok_and(|found| found.is_some()));
            }
            _ => return self.select_by_grains(hosts, target),
        }
        Ok(hosts)
    }

    /// It takes a worker, as a target may be about the pillar.
    fn select_by_grains(&self, hosts: Vec<String>, target: &Target) -> Result<Vec<String>> {
        let grains = self.way.grains(&hosts)?;
        let unseen: Vec<&str> =
            hosts.iter().zip(&grains).filter(|(_, grains)| grains.is_none()).map(|(id, _)| &**id).collect();
        let goes_by_ids =
            target.kind == "nodegroup" || target.kind == "compound" && !target.expression.contains('@');
        if !unseen.is_empty() && !goes_by_ids {
            tracing::warn!(
                "no grains are known of {}; any job, such as test.ping, learns them",
                some_of(&unseen)
            );
        }
        let with_id = |(id, grains): (String, Option<Map>)| {
            let mut grains = grains.unwrap_or_default();
            grains.insert("id", &id);
            (id, grains)
        };
        let hosts = hosts.into_iter().zip(grains).map(with_id).collect();
        let meant = self.office.do_chore(Chore::Match { target: target.clone(), hosts })?;
        Ok(meant.as_items().iter().map(Value::to_string).collect())
    }

    /// Ends the connections. A job that still runs on a host goes on.
    pub fn close(&self) {
        self.way.close();
    }
}

/// Leaves so many of the hosts, chosen at random.
pub fn keep_subset(hosts: &mut Vec<String>, count: usize) {
    hosts.sort_by_cached_key(|_| getrandom::u64().unwrap_or_default());
    hosts.truncate(count);
    hosts.sort();
}

/// `a, b, c and 197 more`.
pub fn some_of(hosts: &[&str]) -> String {
    const NAMED: usize = 5;
    match hosts.len().saturating_sub(NAMED) {
        0 | 1 => hosts.join(", "),
        more => format!("{} and {more} more", hosts[..NAMED].join(", ")),
    }
}
