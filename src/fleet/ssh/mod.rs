//! The way to the hosts of a roster, through the system's `ssh`.
//!
//! A `link` is the controller's end of one host. Its `login` talks to the host's shell, in the words of `script`, until
//! this program runs there as a `station`. From then on the two exchange the messages of `talk`.

mod binaries;
mod command;
mod grains;
mod keeper;
mod link;
mod login;
mod raw;
mod roster;
mod script;
mod station;
mod talk;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use binaries::Binaries;
use grains::SeenGrains;
use indexmap::IndexMap;
use lang::error::Result;
use lang::value::Map;
use link::{Link, Order};
use login::Access;
pub use raw::{FUNCTION as RAW_FUNCTION, result as raw_result};
pub use roster::Roster;

use super::wire::Assignment;
use super::{News, Office, Visit, Way};
use crate::config::Opts;
use crate::job::event::Failure;
use crate::job::remote::Shared;
use crate::os::lock;

/// Takes over the process if it was started for `ssh` to ask a password of, or on a host for a controller.
pub fn enter_helper() {
    command::enter_askpass();
    station::enter();
}

pub struct Ssh {
    opts: Opts,
    session: String,
    roster: Roster,
    binaries: Arc<Binaries>,
    seen: SeenGrains,
    links: Mutex<Links>,
    /// By host and job.
    raw_commands: Mutex<HashMap<(String, String), raw::Running>>,
    /// By host and name.
    mine: Mutex<HashMap<String, HashMap<String, Shared>>>,
}

#[derive(Default)]
struct Links {
    /// By host, the oldest first.
    open: IndexMap<String, Link>,
    closing: Vec<Link>,
}

impl Ssh {
    pub fn open(office: &Office, session: &str) -> Result<Self> {
        Ok(Self {
            opts: office.opts.clone(),
            session: session.to_owned(),
            roster: Roster::read(office)?,
            binaries: Arc::new(Binaries::new(&office.opts)),
            seen: SeenGrains::new(&office.opts),
            links: Mutex::default(),
            raw_commands: Mutex::default(),
            mine: Mutex::default(),
        })
    }

    /// Gives a visit to its host's link, which is opened if there is none.
    fn entrust(&self, visit: &Visit, order: Order) -> Result<()> {
        let Links { open, closing } = &mut *lock(&self.links);
        if !open.contains_key(&*visit.host) {
            closing.retain(|link| !link.has_ended());
            while open.len() >= self.opts.ssh_max_procs
                && let Some((_, idle)) =
                    open.values().position(Link::is_idle).and_then(|place| open.shift_remove_index(place))
            {
                idle.send(Order::Close);
                closing.push(idle);
            }
            let host = self.roster.host(&visit.host)?;
            let access = Access::new(&self.opts, host, &self.session, self.binaries.clone());
            open.insert(visit.host.to_string(), Link::open(access)?);
        }
        open[&*visit.host].entrust(&visit.jid, order);
        Ok(())
    }

    fn start_raw(&self, visit: &Visit, assignment: &Assignment) -> Result<()> {
        let running = raw::start(&self.opts, &self.roster.host(&visit.host)?, visit.clone(), assignment)?;
        let mut all = lock(&self.raw_commands);
        all.retain(|_, running| !running.has_ended());
        all.insert((visit.host.to_string(), visit.jid.to_string()), running);
        Ok(())
    }
}

/// `ssh` has this status for its own failures.
const UNREACHED: i32 = 255;

fn failure(cause: impl ToString, may_go_on: bool) -> News {
    let cause = lang::text::printable(&cause.to_string()).into_owned();
    News::Failed(Failure { cause, retcode: UNREACHED, may_go_on })
}

impl Way for Ssh {
    fn hosts(&self) -> Result<Vec<String>> {
        Ok(self.roster.addresses().map(|(id, _)| id.to_owned()).collect())
    }

    fn group(&self, name: &str) -> Option<Vec<String>> {
        self.roster.group(name)
    }

    fn most_at_once(&self) -> Option<usize> {
        Some(self.opts.ssh_max_procs)
    }

    fn start(&self, visit: Visit, mut assignment: Assignment) {
        let outcome = if assignment.function == RAW_FUNCTION {
            self.start_raw(&visit, &assignment)
        } else {
            assignment.wants_grains = self.opts.refresh_cache || !self.seen.are_fresh(&visit.host);
            self.entrust(&visit, Order::Start(visit.clone(), assignment.into()))
        };
        outcome.unwrap_or_else(|error| visit.tell(failure(error, false)));
    }

    fn follow(&self, visit: Visit, waits: bool) {
        let outcome = self.entrust(&visit, Order::Follow { visit: visit.clone(), waits });
        outcome.unwrap_or_else(|error| visit.tell(failure(error, true)));
    }

    fn cancel(&self, host: &str, jid: &str, reason: &str, at_once: bool) {
        if let Some(running) = lock(&self.raw_commands).get(&(host.to_owned(), jid.to_owned())) {
            running.abandon(reason);
        } else if let Some(link) = lock(&self.links).open.get(host) {
            link.send(Order::Cancel { jid: jid.to_owned(), reason: reason.to_owned(), at_once });
        }
    }

    fn settle(&self, host: &str, jid: &str) {
        lock(&self.links).open.get(host).into_iter().for_each(|link| link.settle(jid));
    }

    fn close(&self) {
        let Links { open, closing } = std::mem::take(&mut *lock(&self.links));
        open.values().for_each(|link| link.send(Order::Close));
        open.into_values().chain(closing).for_each(Link::wait);
    }

    /// Those of the roster count at once, even of a host that has never been reached.
    fn grains(&self, hosts: &[String]) -> Result<Vec<Option<Map>>> {
        let of_host = |host: &String| {
            let given = self.roster.host(host).map(|host| host.grains).unwrap_or_default();
            let mut grains = self.seen.read(host).or_else(|| (!given.is_empty()).then(Map::new))?;
            grains.extend(given);
            Some(grains)
        };
        Ok(hosts.iter().map(of_host).collect())
    }

    fn keep_grains(&self, host: &str, grains: Map) -> Result<()> {
        self.seen.write(host, grains)
    }

    fn has_lasting_mine(&self) -> bool {
        false
    }

    fn shared(&self, hosts: &[String], name: &str) -> Result<Vec<Option<Shared>>> {
        let mine = lock(&self.mine);
        Ok(hosts.iter().map(|host| mine.get(host)?.get(name).cloned()).collect())
    }

    fn share(&self, host: &str, entries: Vec<(String, Option<Shared>)>, is_all: bool) -> Result<()> {
        let mut mine = lock(&self.mine);
        let own = mine.entry(host.to_owned()).or_default();
        if is_all {
            own.clear();
        }
        for (name, entry) in entries {
            match entry {
                Some(entry) => own.insert(name, entry),
                None => own.remove(&name),
            };
        }
        Ok(())
    }
}
