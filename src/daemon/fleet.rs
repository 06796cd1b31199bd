//! The daemon as a host of a fleet: it takes controllers' jobs among its own, and keeps its grains and its mine fresh.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::time::Duration;

use lang::error::{Context, Result};
use lang::json::Exact;
use lang::map;
use lang::value::Value;

use super::jobs::{ActiveJobs, Origin};
use super::protocol::Submission;
use super::{Errand, Order};
use crate::fleet::host::Uplink;
use crate::fleet::nats::{Member, Workshop};
use crate::fleet::wire::Assignment;
use crate::job::event::Unobserved;
use crate::job::protocol::Caller;
use crate::job::remote::Chore;
use crate::job::{Args, Call, Kind, journal};
use crate::os::random_fraction;
use crate::supervise::{Handle, JOB_STACK};

/// In seconds. Grains that hang must not keep the host out of the fleet, nor a mine function all later updates.
const GRAINS_DEADLINE: u32 = 20;
const MINE_DEADLINE: u32 = 300;

/// How long it may take to notice that a `serve` has come.
const LOOK_EVERY: Duration = Duration::from_secs(10);

/// How soon an update of the mine that failed is tried again, at the latest.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// A controller's job.
pub struct Commission {
    pub assignment: Assignment,
    pub uplink: Arc<dyn Uplink>,
}

struct Host {
    jobs: Weak<ActiveJobs>,
    /// What its jobs inherit.
    caller: Caller,
}

/// Returns at once, whether or not the broker is there.
pub(super) fn join(
    member: Arc<Member>,
    jobs: &Arc<ActiveJobs>,
    caller: Caller,
    orders: Sender<Order>,
) -> Result<()> {
    let host = Arc::new(Host { jobs: Arc::downgrade(jobs), caller });
    let work = move || {
        match host.do_own("grains", GRAINS_DEADLINE, Some(Chore::Grains)) {
            Ok(grains) => member.note_grains(&Exact(grains), false),
            Err(error) => tracing::warn!("targets will not see this host's grains: {error}"),
        }
        member.join(host.clone());
        wait_for_server(&member);
        let _ = orders.send(Order::Do(Errand::RefreshSchedule, None));
        while let Ok(pause) = host.update_mine() {
            std::thread::sleep(pause);
            wait_for_server(&member);
        }
    };
    let thread = std::thread::Builder::new().name("fleet".into()).stack_size(JOB_STACK);
    thread.spawn(work).map(drop).context("cannot start a thread")
}

fn wait_for_server(member: &Member) {
    let mut pause = Duration::from_millis(100);
    while !member.is_served() {
        std::thread::sleep(pause.mul_f64(0.5 + random_fraction() / 2.0));
        pause = (pause * 2).min(LOOK_EVERY);
    }
}

impl Host {
    fn jobs(&self) -> Result<Arc<ActiveJobs>> {
        self.jobs.upgrade().context("the daemon is stopping")
    }

    /// Does what is no job of anyone's, and has no journal.
    fn do_own(&self, function: &str, deadline: u32, chore: Option<Chore>) -> Result<Value> {
        let generation = self.jobs()?.generation()?;
        let call = Call { kind: Kind::Execution, function: function.into(), args: Args::default() };
        let job = Submission::new(&call, map! { "run_timeout" => deadline }, &self.caller);
        let mut order = generation.order(&journal::new_jid(), &job)?;
        if let (None, Some(member)) = (&chore, &generation.member) {
            member.tie(&mut order, Duration::ZERO)?;
        }
        order.chore = chore;
        let value = generation.supervisor.run(order, Handle::new().1, Arc::new(Unobserved)).returned.value;
        generation.supervisor.release_ended_jobs();
        value
    }

    /// Returns how long to wait for the next time. It fails once the daemon is stopping.
    fn update_mine(&self) -> Result<Duration> {
        let opts = self.jobs()?.generation()?.opts.clone();
        let minutes =
            opts.raw().get("mine_interval").and_then(Value::as_f64).filter(|minutes| *minutes > 0.0);
        let interval = Duration::try_from_secs_f64(minutes.unwrap_or(60.0) * 60.0).unwrap_or(Duration::MAX);
        if !opts.mine_enabled {
            return Ok(interval.min(RETRY_AFTER));
        }
        Ok(self.do_own("mine.update", MINE_DEADLINE, None).map_or_else(
            |error| {
                tracing::warn!("cannot update the mine: {error}");
                interval.min(RETRY_AFTER)
            },
            |_| interval,
        ))
    }
}

impl Workshop for Host {
    fn accept(&self, assignment: Assignment, uplink: Arc<dyn Uplink>) -> Result<()> {
        let (jid, job) = (assignment.jid.clone(), Submission::new(&assignment.call(), map! {}, &self.caller));
        let origin = Origin::Fleet(Arc::new(Commission { assignment, uplink }));
        self.jobs()?.submit_as(jid, job, origin, |_, _| true)
    }

    fn stop(&self, jid: &str, reason: String, at_once: bool) {
        self.jobs().iter().for_each(|jobs| jobs.cancel(jid, reason.clone(), at_once, None));
    }
}
