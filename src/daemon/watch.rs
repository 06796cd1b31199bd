//! The watch that the config asks for. It has a thread, and its jobs take their turns in the queue.

use std::sync::{Arc, mpsc};

use lang::error::{Context, Result};
use lang::value::Map;

use super::jobs::{ActiveJobs, Origin};
use super::protocol::Submission;
use super::tags;
use crate::job::protocol::Caller;
use crate::job::{Args, Call, Kind, Returned, journal};
use crate::os::lock;
use crate::supervise::{JOB_STACK, Upkeep};
use crate::watch::{Control, Host, Status, Unobserved, Watch};

pub struct Watcher {
    jobs: Arc<ActiveJobs>,
    /// What its jobs inherit.
    caller: Caller,
    /// With the keywords of its run, and whether the config has test mode.
    running: Option<(Control, (Map, bool))>,
}

impl Watcher {
    pub fn new(jobs: Arc<ActiveJobs>, caller: Caller) -> Self {
        Self { jobs, caller, running: None }
    }

    /// Takes up the daemon's present config. A watch that is still the same goes on, and applies what differs.
    pub fn load(&mut self) -> Result<()> {
        let opts = self.jobs.generation()?.opts.clone();
        let wanted = opts.watch.clone().map(|watched| (watched.0, opts.test));
        if let Some((control, _)) = self.running.as_ref().filter(|(_, terms)| Some(terms) == wanted.as_ref())
        {
            control.reload(opts);
            return Ok(());
        }
        self.stop();
        let mut shown = lock(&self.jobs.watch);
        // A counter must never fall.
        let status = Status::after(&lock(&shown.status));
        (shown.status, shown.is_on) = (Arc::new(status.into()), wanted.is_some());
        let Some(terms) = wanted else { return Ok(()) };
        let args = Args { positional: Vec::new(), keywords: terms.0.clone() };
        let call = Call { kind: Kind::Execution, function: "state.apply".into(), args };
        let (job, (control, messages)) = (Submission::new(&call, Map::new(), &self.caller), Control::new());
        let host = Queue { jobs: self.jobs.clone(), job, control: control.clone() };
        let mut watch = Watch::new(host, opts, control.clone(), shown.status.clone());
        let thread = std::thread::Builder::new().stack_size(JOB_STACK);
        thread.spawn(move || watch.attend(&messages)).context("cannot start the watch")?;
        self.running = Some((control, terms));
        Ok(())
    }

    /// A job that is in the queue already is left to end as any other.
    pub fn stop(&mut self) {
        self.running.take().iter().for_each(|(control, _)| control.stop("is no longer wanted".into(), false));
    }
}

/// What `daemon status` has of the watch.
#[derive(Default)]
pub struct Shown {
    is_on: bool,
    status: Arc<std::sync::Mutex<Status>>,
}

impl Shown {
    pub fn add_to(&self, whole: &mut Map) {
        let status = lock(&self.status);
        whole.insert("watch", self.is_on.then(|| status.describe()));
        if self.is_on {
            whole.child("counters").extend(status.describe_counters());
        }
    }
}

struct Queue {
    jobs: Arc<ActiveJobs>,
    job: Submission,
    control: Control,
}

impl Host for Queue {
    fn run(&self, upkeep: &Upkeep) -> Result<Returned> {
        if upkeep.is_trial() {
            let generation = self.jobs.generation()?;
            let order = upkeep.order(generation.order(&journal::new_jid(), &self.job)?)?;
            let end = generation.supervisor.run(order, self.control.inbox(), Arc::new(Unobserved));
            generation.supervisor.release_ended_jobs();
            return Ok(end.returned);
        }
        let (done, returned) = mpsc::channel();
        self.jobs.submit(self.job.clone(), Origin::Watch { upkeep: upkeep.clone(), done }, |_, _| true)?;
        returned.recv().context("the daemon is stopping")
    }

    fn show(&self, _: Returned) {}

    fn tell(&self, event: &str, data: Map) {
        self.jobs.event_subscribers.publish(false, || tags::watch(event, data));
    }

    fn is_paused(&self) -> bool {
        self.jobs.board.pause.current().is_some()
    }
}
