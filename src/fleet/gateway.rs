//! How an orchestration reaches other machines. Nothing is read or connected before a state asks.

use std::sync::{Arc, Mutex};

use lang::error::Result;
use lang::value::{Map, Value};
use lang::{bail, map};

use super::{Errand, Fleet, Office};
use crate::config::Opts;
use crate::job::event::Starter;
use crate::job::protocol::Caller;
use crate::job::remote::{Dispatch, Need, Route};
use crate::os::lock;
use crate::supervise::{Asker, Outside};

/// One for a job and its descendants, whose states then share one login on each host.
pub struct Gateway {
    caller: Caller,
    open: Mutex<Vec<Arc<Fleet>>>,
}

impl Gateway {
    pub fn new(caller: &Caller) -> Arc<Self> {
        Arc::new(Self { caller: caller.clone(), open: Mutex::default() })
    }

    fn fleet(&self, opts: &Opts, route: Route, asker: &Asker) -> Result<Arc<Fleet>> {
        let (mut open, roster) = (lock(&self.open), opts.raw().get("roster"));
        if let Some(fleet) =
            open.iter().find(|it| it.route == route && it.office.opts.raw().get("roster") == roster)
        {
            // An earlier state may have changed the tree.
            fleet.office.renew_library();
            return Ok(fleet.clone());
        }
        let office = Office::new(opts.clone(), asker.supervisor.clone(), self.caller.clone());
        let fleet = Fleet::open(office, route, &crate::job::journal::new_jid())?;
        Ok(open.push_mut(fleet).clone())
    }
}

impl Outside for Gateway {
    fn meet(&self, need: Need, asker: &Asker) -> Result<Value> {
        let dispatch = match need {
            Need::Dispatch(dispatch) => dispatch,
            Need::Gather(it) => {
                return self
                    .fleet(&it.opts, it.route, asker)?
                    .mine(None, &it.target, &it.name)
                    .map(Value::from);
            }
            _ => bail!("this job has no controller"),
        };
        let fleet = self.fleet(&dispatch.opts, dispatch.route, asker)?;
        let Dispatch { target, subset, call, pace, .. } = *dispatch;
        let mut hosts = fleet.select(&target)?;
        subset.into_iter().for_each(|count| super::keep_subset(&mut hosts, count));
        let errand = Errand {
            parent: Some(asker.jid.clone()),
            started_by: Some(Starter::job(&asker.jid)),
            pace,
            is_kept: !hosts.is_empty(),
            is_secret: asker.is_secret,
            secrets: asker.secrets.clone(),
            observer: Some(asker.observer.clone()),
            brake: asker.brake.clone(),
            ..Errand::new(call, &target.expression, hosts)
        };
        let (jid, mut hosts) = (errand.jid.clone(), Map::new());
        fleet.run(errand, &mut |ending| {
            hosts.insert(ending.host, map! { "return" => ending.value, "retcode" => ending.retcode });
        });
        Ok(map! { "jid" => jid, "hosts" => hosts.sorted().into_iter().collect::<Map>() }.into())
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        lock(&self.open).iter().for_each(|fleet| fleet.close());
    }
}
