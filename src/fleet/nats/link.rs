//! One connection to the broker, with the thread that keeps it up.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, Message, StatusCode, Subscriber};
use lang::error::{Context, Result};
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;
use tokio::time::timeout;

use super::papers::{self, Servers};
use super::parcel::{self, MARGIN, PART};
use crate::config::Opts;
use crate::os::{lock, random_fraction};
use crate::supervise::JOB_STACK;

/// How long a message may wait for room on the connection.
const SEND_TIME: Duration = Duration::from_secs(20);

/// A connection that is silent for three of these is given up.
const PING_EVERY: Duration = Duration::from_secs(20);

/// It is cheap to clone, and lasts as long as the process.
#[derive(Clone)]
pub struct Link {
    pub client: Client,
    runtime: Handle,
    /// Counts the connections that it has made.
    pub connections: watch::Receiver<u64>,
}

/// What to do while no server can be reached at the start.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    Fail,
    KeepTrying,
}

impl Link {
    /// Logs in with `fleet/ROLE.creds` of the config folder.
    pub fn open(opts: &Opts, servers: &Servers, role: &str, absence: Absence) -> Result<Self> {
        let (folder, (counter, connections)) = (papers::folder(&opts.config_dir), watch::channel(0));
        let mut options = log_in(&folder.join(role).with_extension("creds"))?
            .name(format!("saltern {role} {}", opts.id))
            .require_tls(true)
            .ping_interval(PING_EVERY)
            .connection_timeout(Duration::from_secs(if absence == Absence::Fail { 5 } else { 20 }))
            .reconnect_delay_callback(delays(opts.fleet_reconnect_max, absence, connections.clone()))
            .event_callback(observer(counter, absence));
        if folder.join(papers::CA).exists() {
            options = options.add_root_certificates(folder.join(papers::CA));
        }
        if let Some(name) = &servers.tls_name {
            options = options.tls_server_name(name);
        }
        if absence == Absence::KeepTrying {
            options = options.retry_on_initial_connect();
        }
        let runtime = runtime()?;
        let client = runtime.block_on(options.connect(servers.urls.clone()));
        let client =
            client.with_context(|| format!("cannot reach the broker at {}", servers.urls.join(", ")))?;
        Ok(Self { client, runtime, connections })
    }

    /// It must not be called by a task.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(task);
    }

    pub fn is_up(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }

    pub async fn until_up(&self) {
        let mut connections = self.connections.clone();
        while !self.is_up() {
            // The news of a connection is dropped if too much else has happened.
            let _ = timeout(Duration::from_secs(1), connections.changed()).await;
        }
    }

    pub async fn listen(&self, subject: String) -> Result<Subscriber> {
        self.client.subscribe(subject).await.context("cannot listen to the broker")
    }

    pub fn part_size(&self) -> usize {
        PART.min(self.client.max_payload().saturating_sub(MARGIN)).max(1)
    }

    /// It may be lost on the way. If nobody listens, `bounce` gets a message for which [`is_bounce`] holds.
    pub async fn send(&self, subject: &str, message: &[u8], mut bounce: Option<&str>) -> Result<()> {
        for part in parcel::split(message, self.part_size())? {
            if !self.is_up() {
                lang::bail!("the broker can't be reached");
            }
            let (subject, bounce) = (subject.to_owned(), bounce.take().map(str::to_owned));
            let publish = async {
                match bounce {
                    Some(bounce) => self.client.publish_with_reply(subject, bounce, part.into()).await,
                    None => self.client.publish(subject, part.into()).await,
                }
            };
            timeout(SEND_TIME, publish).await.context("the broker is stuck")?.context("cannot send")?;
        }
        Ok(())
    }

    /// Returns once what tasks have had ready to send has left, or soon if it can't.
    pub fn flush(&self) {
        let (done, flushed) = std::sync::mpsc::channel();
        let client = self.client.clone();
        if self.is_up() {
            // As a task, it comes after those that were spawned before.
            self.spawn(async move { _ = done.send(client.flush().await.is_ok()) });
            let _ = flushed.recv_timeout(Duration::from_secs(2));
        }
    }
}

pub fn is_bounce(message: &Message) -> bool {
    message.status == Some(StatusCode::NO_RESPONDERS)
}

fn log_in(credentials: &Path) -> Result<ConnectOptions> {
    ConnectOptions::with_credentials(&lang::text::read(credentials)?)
        .with_context(|| format!("cannot read {}", credentials.display()))
}

/// The process's one runtime. Its threads print and drop values of any depth.
fn runtime() -> Result<Handle> {
    static RUNNING: std::sync::Mutex<Option<Handle>> = std::sync::Mutex::new(None);
    let running = &mut *lock(&RUNNING);
    if let Some(handle) = running {
        return Ok(handle.clone());
    }
    let runtime = Builder::new_current_thread().enable_all().thread_stack_size(JOB_STACK).build();
    let runtime = runtime.context("cannot start the broker's client")?;
    let (handle, thread) = (runtime.handle().clone(), std::thread::Builder::new().name("broker".into()));
    let drive = move || runtime.block_on(std::future::pending::<()>());
    thread.stack_size(JOB_STACK).spawn(drive).context("cannot start a thread")?;
    Ok(running.insert(handle).clone())
}

/// Each wait is a random part of a span that doubles, so that hosts which lost a broker together return one by one.
fn delays(
    most: Duration,
    absence: Absence,
    connections: watch::Receiver<u64>,
) -> impl Fn(usize) -> Duration + Send + Sync {
    let is_first = AtomicBool::new(true);
    move |attempt| {
        let is_in_haste = absence == Absence::Fail && *connections.borrow() == 0;
        if is_first.swap(false, Ordering::Relaxed) || is_in_haste {
            return Duration::ZERO;
        }
        (most / 8 * (1 << attempt.min(3))).max(Duration::from_millis(50)).mul_f64(random_fraction())
    }
}

/// Counts connections, and logs each kind of trouble once for as long as it lasts.
fn observer(
    counter: watch::Sender<u64>,
    absence: Absence,
) -> impl Fn(Event) -> std::future::Ready<()> + Send + Sync {
    let last = Arc::new(std::sync::Mutex::new(String::new()));
    move |event| {
        let trouble = match event {
            Event::Connected => {
                counter.send_modify(|count| *count += 1);
                if absence == Absence::KeepTrying {
                    tracing::info!("connected to the broker");
                }
                lock(&last).clear();
                None
            }
            Event::Disconnected => Some("the connection to the broker is lost".to_owned()),
            Event::ClientError(error) => {
                Some(format!("cannot reach the broker, and will try again: {error}"))
            }
            Event::ServerError(error) => Some(format!("the broker objects: {error}")),
            _ => None,
        };
        if let Some(trouble) = trouble.filter(|it| std::mem::replace(&mut *lock(&last), it.clone()) != *it) {
            tracing::warn!("{trouble}");
        }
        std::future::ready(())
    }
}
