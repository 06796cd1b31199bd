//! Answers clients' requests. The listener admits only our user and root.

mod client;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod connections;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

pub use client::{Client, Frame};
use connections::Connection;
pub use connections::Connections;
use lang::error::{Context, Result};
use lang::json::Plain;
use lang::{bail, map};
use saltern_ipc::Listener;

use super::jobs::{ActiveJobs, Origin};
use super::protocol::{Envelope, Reply, Request, Submission, VERSION};
use super::subscribers::Subscribers;
use super::{Errand, Order};
use crate::supervise::JOB_STACK;

/// How long a client may take to state its request.
const PATIENCE: Duration = Duration::from_secs(5);

/// How long the daemon's end waits for clients to read their last replies.
const LAST_REPLIES: Duration = Duration::from_secs(2);

struct Server {
    jobs: Arc<ActiveJobs>,
    orders: Sender<Order>,
    submissions: Sender<Submitted>,
    started: Instant,
}

struct Submitted {
    client: Client,
    job: Box<Submission>,
    wait: bool,
    progress: bool,
}

pub fn start(listener: Listener, jobs: Arc<ActiveJobs>, orders: Sender<Order>) -> io::Result<Connections> {
    // Storing a job waits for the disk, which must hold up no other kind of request.
    let ((submissions, submitted), accepting) = (mpsc::channel(), jobs.clone());
    let accept_all = move || {
        for submitted @ Submitted { .. } in submitted {
            submitted.client.clone().refuse_on_failure(|| submitted.accept(&accepting));
        }
    };
    thread::Builder::new().name("submissions".into()).stack_size(JOB_STACK).spawn(accept_all)?;
    Connections::start(listener, Server { jobs, orders, submissions, started: Instant::now() })
}

impl Server {
    /// Waits for no client and no job. With `is_crowded`, there is room only for requests that are soon over.
    fn serve(&self, request: &[u8], connection: Connection, is_crowded: bool) {
        let mut client = Client::new(connection);
        client.clone().refuse_on_failure(|| {
            let envelope = lang::json::parse_record(request).context("the daemon cannot read the request")?;
            client.adopt_terms(&envelope);
            self.answer(envelope, client, is_crowded)
        });
    }

    fn answer(&self, envelope: Envelope, client: Client, is_crowded: bool) -> Result<()> {
        let Envelope { protocol, request, .. } = envelope;
        match request {
            Request::Status => {
                let uptime = self.started.elapsed().as_millis() as f64 / 1e3;
                let mut status = map! { "pid" => std::process::id(), "version" => env!("CARGO_PKG_VERSION"), "protocol" => VERSION, "uptime" => uptime };
                status.extend(self.jobs.status());
                status.extend(self.jobs.board.status());
                crate::os::lock(&self.jobs.watch).add_to(&mut status);
                client.reply(&Reply::Status { status: Plain(status.into()) });
            }
            Request::Reload => self.order(Errand::Reload, client)?,
            Request::Stop => {
                client.reply(&Reply::Ok);
                // The client takes the end of the connection for the end of this process.
                std::mem::forget(client);
                let _ = self.orders.send(Order::Stop { at_once: false });
            }
            _ if protocol > VERSION => bail!(
                "the daemon speaks protocol {VERSION}, and this client {protocol}; restart the daemon with the newer saltern"
            ),
            Request::Unknown => bail!("the daemon does not know this request"),
            Request::Submit { wait: true, .. } | Request::Follow { .. } | Request::Events if is_crowded => {
                bail!(
                    "too many clients are waiting for the daemon's limit on open files; try again later, or use --async"
                )
            }
            Request::Submit { job, wait, progress } => {
                let submitted = Submitted { client, job, wait, progress };
                self.submissions.send(submitted).ok().context("the daemon is stopping")?;
            }
            Request::Follow { jid, progress } => self.jobs.follow(&jid, client, progress),
            Request::Cancel { jid, reason, at_once } => self.jobs.cancel(&jid, reason, at_once, Some(client)),
            Request::Events => self.jobs.event_subscribers.greet_and_add(client, &Reply::Ok),
            Request::Pause(pause) => self.order(Errand::Pause(Some(pause)), client)?,
            Request::Resume => self.order(Errand::Pause(None), client)?,
            Request::RefreshSchedule => self.order(Errand::RefreshSchedule, client)?,
            Request::RunScheduled { entry } => self.order(Errand::RunScheduled(entry), client)?,
        }
        Ok(())
    }

    fn order(&self, errand: Errand, client: Client) -> Result<()> {
        self.orders.send(Order::Do(errand, Some(client))).ok().context("the daemon is stopping")
    }
}

impl Submitted {
    /// A client that can't be told of its job has given up on it, and may well submit it again.
    fn accept(self, jobs: &Arc<ActiveJobs>) -> Result<()> {
        let Self { client, job, wait, progress } = self;
        if client.is_gone() {
            return Ok(());
        }
        let confirm = |jid: &str, subscribers: &Subscribers| {
            let is_told = client.reply(&Reply::Accepted { jid: jid.to_owned() });
            if wait {
                subscribers.add(client, progress);
            }
            is_told
        };
        jobs.submit(*job, if wait { Origin::Waiting } else { Origin::Async }, confirm)
    }
}

impl Client {
    /// The thread serves other clients too, and so has to outlive a panic.
    fn refuse_on_failure(self, work: impl FnOnce() -> Result<()>) {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => self.refuse(error),
            Err(_) => self.refuse("the request met a bug in saltern; the daemon's log has the details"),
        }
    }
}
