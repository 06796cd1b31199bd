//! The supervisor as a long-lived service: its start, its clock, its reloads and its end.

pub mod client;
mod fleet;
mod generation;
mod jobs;
#[cfg_attr(unix, path = "manager/unix.rs")]
#[cfg_attr(windows, path = "manager/windows.rs")]
mod manager;
pub mod pause;
pub mod protocol;
pub mod queue;
mod schedule;
mod server;
mod stored;
mod subscribers;
mod tags;
mod watch;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use generation::Generation;
use jobs::ActiveJobs;
use lang::bail;
use lang::error::{Context, Result};
use lang::value::Map;
use manager::Manager;
use pause::Pause;
use protocol::Reply;
use saltern_ipc::Listener;
use schedule::Scheduler;
use server::Client;
use watch::Watcher;

use crate::config::Opts;
use crate::fleet::nats::Member;
use crate::job::protocol::Caller;
use crate::os::private;
use crate::os::process::{self, Signal, Signals};

/// How often a job that found no thread is tried again.
const RETRY_EVERY: Duration = Duration::from_millis(200);

enum Order {
    /// With whom to tell how it went.
    Do(Errand, Option<Client>),
    /// A job has found no thread, or the pillar is rendered.
    Wake,
    Stop {
        at_once: bool,
    },
}

/// What reads or writes files, and so is not for the thread that answers clients.
enum Errand {
    Reload,
    /// Without one, it resumes.
    Pause(Option<Pause>),
    RefreshSchedule,
    RunScheduled(String),
}

/// What a service manager is told.
#[derive(Clone, Copy)]
enum Phase {
    Ready,
    Reloading,
    Stopping,
    /// Nothing has changed, and the daemon still answers.
    Alive,
}

/// Runs the daemon until it is stopped. `as_service` hands it to the Windows service manager.
pub fn run(opts: &Opts, as_service: bool) -> Result<()> {
    let (opts, (orders, inbox)) = (opts.clone(), mpsc::channel());
    let (on_signal, mut is_stopping) = (orders.clone(), false);
    let handle = move |signal| match signal {
        Signal::Hangup => drop(on_signal.send(Order::Do(Errand::Reload, None))),
        Signal::Suspend => process::stop_self(),
        _ => drop(on_signal.send(Order::Stop { at_once: std::mem::replace(&mut is_stopping, true) })),
    };
    Signals::catch(handle).and_then(Signals::handle_in_background).context("cannot catch signals")?;
    Manager::run(as_service, orders.clone(), Box::new(move |manager| serve(&opts, manager, orders, inbox)))
}

fn serve(opts: &Opts, manager: Manager, orders: Sender<Order>, inbox: Receiver<Order>) -> Result<()> {
    saltern_worker::raise_descriptor_limit();
    let mut caller = Caller::this_process();
    caller.environment.retain(|name, _| !manager::VARIABLES.iter().any(|own| name == own));
    let _claim = claim(opts)?;
    let address = crate::tools::schedule::daemon::address(opts);
    let listener =
        Listener::bind(&address).with_context(|| format!("cannot listen at {}", address.path().display()))?;

    let member = opts.fleet_enabled.then(|| Member::connect(opts, true)).transpose()?;
    member.iter().for_each(|member| member.return_owed(opts));
    let (folder, flags) = (opts.config_dir.clone(), opts.flags.clone());
    let source = Source { folder, flags, jobs: Arc::default(), member: member.clone() };
    let generation = source.load(None)?;
    let jobs = ActiveJobs::new(generation, orders.clone());
    source.jobs.get_or_init(|| Arc::downgrade(&jobs));
    // Before the stored jobs, which may take every worker.
    let scheduler = Scheduler::start(jobs.clone(), caller.clone(), orders.clone())?;
    jobs.recover()?;
    if let Some(member) = &member {
        fleet::join(member.clone(), &jobs, caller.clone(), orders.clone())?;
    }
    let mut watcher = Watcher::new(jobs.clone(), caller);
    watcher.load()?;

    let connections =
        server::start(listener, jobs.clone(), orders).context("cannot start the daemon's threads")?;
    tracing::info!("the daemon listens at {}", address.path().display());
    manager.tell(Phase::Ready);

    let mut daemon = Daemon { jobs, source, scheduler, watcher, manager, inbox };
    daemon.attend();
    member.iter().for_each(|member| member.take_no_more());
    daemon.scheduler.stop();
    daemon.watcher.stop();
    daemon.drain();
    member.iter().for_each(|member| member.leave());
    daemon.jobs.event_subscribers.end_with(&Reply::Ok);
    connections.close();
    Ok(())
}

/// Two daemons on one queue would run its jobs twice.
fn claim(opts: &Opts) -> Result<File> {
    let folder = opts.cachedir.join("saltern");
    let path = folder.join("daemon.lock");
    let file = private::folder(&folder)
        .and_then(|()| private::append(&path))
        .with_context(|| format!("cannot open {}", path.display()))?;
    if file.try_lock().is_err() {
        bail!("a daemon is already running for this config: it holds {}", path.display());
    }
    Ok(file)
}

/// Where each generation comes from.
struct Source {
    folder: PathBuf,
    flags: Map,
    jobs: Arc<OnceLock<Weak<ActiveJobs>>>,
    member: Option<Arc<Member>>,
}

impl Source {
    fn load(&self, old: Option<&Opts>) -> Result<Generation> {
        Generation::load(Path::new(&self.folder), &self.flags, self.member.clone(), |opts| {
            if opts.fleet_enabled != self.member.is_some() {
                bail!("a change of 'fleet_enabled' needs a restart");
            }
            if old.is_some_and(|old| old.cachedir != opts.cachedir) {
                bail!("a change of 'cachedir' needs a restart");
            }
            if old.is_some_and(|old| old.sock_dir != opts.sock_dir) {
                bail!("a change of 'sock_dir' needs a restart");
            }
            let jobs = self.jobs.clone();
            let sink = move |entry: &crate::supervise::log::Entry| {
                let line = entry.line();
                let _ = std::io::stderr().write_all(line.as_bytes());
                if let Some((jid, jobs)) = entry.jid().zip(jobs.get().and_then(Weak::upgrade)) {
                    jobs.log(jid, &line);
                }
            };
            crate::supervise::log::start(opts, Box::new(sink))
        })
    }
}

struct Daemon {
    jobs: Arc<ActiveJobs>,
    source: Source,
    scheduler: Scheduler,
    watcher: Watcher,
    manager: Manager,
    inbox: Receiver<Order>,
}

impl Daemon {
    /// Sleeps until something is due or ordered, and returns on the order to stop.
    fn attend(&mut self) {
        loop {
            let next_turn = self.scheduler.attend();
            self.manager.tell(Phase::Alive);
            let retry = self.jobs.retry_stalled().then_some(RETRY_EVERY);
            let patience = [next_turn, self.manager.patience(), retry].into_iter().flatten().min();
            match self.inbox.recv_timeout(patience.unwrap_or(Duration::MAX)) {
                Ok(Order::Stop { .. }) => return,
                Ok(Order::Do(errand, client)) => report(client, self.carry_out(errand)),
                Ok(Order::Wake) | Err(_) => {}
            }
        }
    }

    fn carry_out(&mut self, errand: Errand) -> Result<()> {
        match errand {
            Errand::Reload => {
                self.manager.tell(Phase::Reloading);
                let outcome = self.reload().context("the config is refused, and the old one stays");
                self.manager.tell(Phase::Ready);
                outcome.inspect_err(|error| tracing::error!("{error}"))
            }
            Errand::Pause(pause) => self.pause(pause.as_ref()),
            Errand::RefreshSchedule => self.scheduler.refresh(),
            Errand::RunScheduled(entry) => self.scheduler.run(&entry),
        }
    }

    fn reload(&mut self) -> Result<()> {
        let generation = self.source.load(Some(&self.jobs.generation()?.opts))?;
        self.jobs.replace_generation(generation);
        self.scheduler.load(false)?;
        self.watcher.load()?;
        tracing::info!("the config is reloaded");
        Ok(())
    }

    fn pause(&self, pause: Option<&Pause>) -> Result<()> {
        self.jobs.board.pause.set(pause)?;
        match pause {
            Some(Pause { user, reason, .. }) => {
                self.jobs.cancel_scheduled();
                tracing::warn!("the schedule is paused by {user}: {reason}");
            }
            None => tracing::warn!("the schedule is resumed"),
        }
        Ok(())
    }

    /// Lets running jobs end by themselves until the deadline or a second signal, and then ends them.
    fn drain(&self) {
        /// How often orders are read and the manager is reassured meanwhile.
        const TICK: Duration = Duration::from_millis(100);
        let allowed = self.jobs.generation().ok().and_then(|generation| generation.opts.daemon_stop_timeout);
        let mut deadline = Some(Instant::now() + allowed.unwrap_or_default());
        self.manager.tell(Phase::Stopping);
        self.jobs.close();
        while !self.jobs.wait_until_empty(TICK) {
            self.manager.tell(Phase::Stopping);
            let mut at_once = false;
            for order in self.inbox.try_iter() {
                match order {
                    Order::Stop { at_once: true } => at_once = true,
                    Order::Do(Errand::Pause(pause), client) => report(client, self.pause(pause.as_ref())),
                    Order::Do(_, Some(client)) => client.refuse("the daemon is stopping"),
                    _ => {}
                }
            }
            if at_once || deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
                self.jobs.stop_all(at_once);
            }
        }
    }
}

fn report(client: Option<Client>, outcome: Result<()>) {
    match (client, outcome) {
        (Some(client), Ok(())) => _ = client.reply(&Reply::Ok),
        (Some(client), Err(error)) => client.refuse(error),
        (None, _) => {}
    }
}
