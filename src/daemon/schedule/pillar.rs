//! Has a worker render the pillar's schedule, while the daemon goes on.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use lang::error::{Context, Result};
use lang::map;

use crate::daemon::Order;
use crate::daemon::generation::Generation;
use crate::daemon::protocol::Submission;
use crate::job::event::Unobserved;
use crate::job::protocol::Caller;
use crate::job::{Args, Call, Kind, journal};
use crate::supervise::{Handle, JOB_STACK, Secrets};
use crate::tools::schedule::FromPillar;

/// In seconds. A pillar that hangs must not keep all later ones from being rendered.
const DEADLINE: u32 = 300;

/// How soon a render that failed is tried again, at the latest.
const RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Rendered {
    pub pillar: FromPillar,
    /// An entry's job may never render the pillar, and so can't find these out for itself.
    pub secrets: Arc<Secrets>,
}

pub struct Renderer {
    /// Is woken when a render has ended.
    orders: Sender<Order>,
    caller: Caller,
    running: Option<(Handle, Receiver<Result<Rendered>>)>,
    next: Option<Instant>,
}

impl Renderer {
    pub fn new(orders: Sender<Order>, caller: Caller) -> Self {
        Self { orders, caller, running: None, next: None }
    }

    /// One that is under way may have read the old files, so another follows it.
    pub fn request(&mut self) {
        self.next = Some(Instant::now());
    }

    pub fn patience(&self) -> Option<Duration> {
        self.next
            .filter(|_| self.running.is_none())
            .map(|next| next.saturating_duration_since(Instant::now()))
    }

    /// Begins a render if one is due, and returns one that ends within `patience`.
    pub fn poll(&mut self, generation: &Arc<Generation>, patience: Duration) -> Option<Result<Rendered>> {
        let mut outcome = None;
        if self.patience() == Some(Duration::ZERO) {
            self.next = None;
            outcome = self.begin(generation.clone()).err().map(Err);
        }
        let outcome = outcome.or_else(|| self.running.as_ref()?.1.recv_timeout(patience).ok())?;
        self.running = None;
        let waits =
            generation.opts.daemon_pillar_interval.into_iter().chain(outcome.is_err().then_some(RETRY_AFTER));
        self.next = self.next.or(waits.min().map(|wait| Instant::now() + wait));
        Some(outcome)
    }

    /// Returns once the render that is under way has let go of its workers.
    pub fn abandon(&mut self) {
        if let Some((handle, outcome)) = self.running.take() {
            handle.stop("is no longer wanted", true);
            let _ = outcome.recv();
        }
    }

    fn begin(&mut self, generation: Arc<Generation>) -> Result<()> {
        let call =
            Call { kind: Kind::Execution, function: "schedule.from_pillar".into(), args: Args::default() };
        let job = Submission::new(&call, map! { "run_timeout" => DEADLINE }, &self.caller);
        let (mut order, orders) = (generation.order(&journal::new_jid(), &job)?, self.orders.clone());
        generation.tie(&mut order, Duration::ZERO)?;
        let ((handle, inbox), (sender, outcome)) = (Handle::new(), mpsc::channel());
        let render = move || {
            let secrets = order.secrets.clone();
            let value = generation.supervisor.run(order, inbox, Arc::new(Unobserved)).returned.value;
            generation.supervisor.release_ended_jobs();
            drop(generation);
            let pillar = value.map(|value| value.as_map().map(FromPillar::from_map).unwrap_or_default());
            let _ = sender.send(pillar.map(|pillar| Rendered { pillar, secrets }));
            let _ = orders.send(Order::Wake);
        };
        std::thread::Builder::new().stack_size(JOB_STACK).spawn(render).context("cannot start a thread")?;
        self.running = Some((handle, outcome));
        Ok(())
    }
}
