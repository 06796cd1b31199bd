//! The machines that `salt.state` and `salt.function` reach: those of a fleet, or else this one.

use std::time::Duration;

use super::runner::value_of;
use crate::config::Role;
use crate::function::Call;
use crate::function::prelude::*;
use crate::job::remote::{Dispatch, Need, Pace, Portion, Route, Target};

/// The arguments that the two states have in common.
pub struct Reach {
    pub target: Target,
    pub ssh: bool,
    pub roster: Option<String>,
    pub batch: Option<Value>,
    pub subset: Option<u32>,
    pub failhard: bool,
    pub timeout: Option<Duration>,
}

/// What came of a call.
#[derive(Default)]
pub struct Returns {
    pub jid: String,
    pub hosts: Vec<Return>,
    /// Whether only this machine could have been meant.
    pub is_local: bool,
}

pub struct Return {
    pub id: String,
    pub value: Value,
    pub has_failed: bool,
}

impl Reach {
    pub fn call(self, cx: &Cx, function: &str, args: Args) -> Result<Returns> {
        let call = Call { kind: Kind::Execution, function: function.to_owned(), args };
        if self.ssh {
            return self.call_on_hosts(cx, Route::Ssh, call);
        }
        if self.roster.is_some() {
            bail!("'roster' needs 'ssh: True'");
        }
        // A host's own config may enrol it, which makes it no controller.
        let master = cx.opts().for_role(Role::Master)?;
        let has_fleet = master.fleet_enabled && master.role == Role::Master;
        if has_fleet { self.call_on_hosts(cx, Route::Broker, call) } else { self.call_here(cx, call) }
    }

    fn call_on_hosts(self, cx: &Cx, route: Route, call: Call) -> Result<Returns> {
        let mut opts = cx.opts().for_role(Role::Master)?;
        if let Some(roster) = self.roster {
            opts = opts.with(map! { "roster" => roster })?;
        }
        let pace = Pace {
            batch: self
                .batch
                .map(|batch| batch.text().parse().map_err(Error::usage))
                .transpose()
                .context("argument 'batch'")?,
            max_failures: (self.failhard || opts.failhard).then_some(Portion::Count(1)),
            patience: self.timeout,
            ..Pace::default()
        };
        // The call says whether it is a test.
        let (opts, target, subset) =
            (opts.with_test(false)?, self.target, self.subset.map(|count| count as usize));
        let done =
            cx.runtime.need(Need::Dispatch(Dispatch { opts, route, target, subset, call, pace }.into()))?;
        let of_host = |(id, end): (&Value, &Value)| Return {
            id: id.to_string(),
            value: end.get("return").into(),
            has_failed: end.get("retcode").is_some_and(Value::is_truthy),
        };
        Ok(Returns {
            jid: done.get("jid").map(Value::to_string).unwrap_or_default(),
            hosts: done.get("hosts").and_then(Value::as_map).into_iter().flatten().map(of_host).collect(),
            is_local: false,
        })
    }

    fn call_here(self, cx: &Cx, call: Call) -> Result<Returns> {
        let options = cx.opts().for_role(Role::Minion)?.into();
        let mut minion = cx.runtime.derive(cx, options, Map::new())?;
        minion.frame.test = cx.test();
        if !crate::tree::target::matches(&minion, &self.target.kind, &self.target.expression.into())? {
            return Ok(Returns { is_local: true, ..Returns::default() });
        }
        let returned =
            minion.runtime.run_children(&minion, vec![call])?.pop().context("the job gave no result")?;
        let own = Return {
            id: minion.opts().id.clone(),
            value: value_of(&returned),
            has_failed: returned.retcode != 0,
        };
        Ok(Returns { jid: returned.jid, hosts: vec![own], is_local: true })
    }
}
