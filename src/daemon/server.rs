//! Accepts clients and answers them, each on a thread of its own. The listener admits only our user and root.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use lang::error::{Context, Result};
use lang::json::Plain;
use lang::{bail, map};
use saltern_ipc::{Listener, Stream};

use super::Order;
use super::jobs::{ActiveJobs, Origin};
use super::protocol::{Envelope, MAX_REQUEST, Reply, Request, VERSION};
use super::subscribers::{Feed, encode};
use crate::supervise::JOB_STACK;

/// How long a client may take to state its request, and how many may be doing so.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_SILENT: usize = 256;

pub struct Server {
    pub jobs: Arc<ActiveJobs>,
    pub orders: Sender<Order>,
    pub started: Instant,
    /// Held by each connection that is being told of a job, so that the daemon can wait for them at its end.
    pub following: Weak<Sender<()>>,
}

/// A connection that has not stated its request. It lives as long as that is so.
struct Silent(Arc<Stream>);

impl Server {
    /// The thread ends when the listener is closed.
    pub fn start(self, listener: Arc<Listener>) -> io::Result<thread::JoinHandle<()>> {
        let (server, (watch, watched)) = (Arc::new(self), mpsc::channel());
        thread::Builder::new().name("silent clients".into()).spawn(|| drop_silent(watched))?;
        let accept = move || {
            loop {
                let welcome = |stream| {
                    let (server, silent) = (server.clone(), Arc::new(Silent(Arc::new(stream))));
                    let _ = watch.send((Instant::now() + PATIENCE, Arc::downgrade(&silent)));
                    thread::Builder::new().stack_size(JOB_STACK).spawn(move || server.serve(silent))
                };
                match listener.accept().and_then(welcome) {
                    Ok(_) => {}
                    Err(error) if error.kind() == io::ErrorKind::NotConnected => return,
                    Err(error) => {
                        tracing::warn!("cannot accept a client: {error}");
                        // Out of descriptors or threads: trying again at once would only spin.
                        thread::sleep(Duration::from_millis(100));
                    }
                }
            }
        };
        thread::Builder::new().name("listener".into()).spawn(accept)
    }

    fn serve(&self, silent: Arc<Silent>) {
        let stream = silent.0.clone();
        let Ok(Some(frame)) = saltern_ipc::read_frame(&*stream, MAX_REQUEST) else { return };
        drop(silent);
        let request = lang::json::parse_record(&frame).context("the daemon cannot read the request");
        drop(frame);
        if let Err(error) = request.and_then(|request| self.answer(request, &stream)) {
            send(&stream, &Reply::Refused { reason: error.to_string() });
        }
    }

    fn answer(&self, Envelope { protocol, request }: Envelope, stream: &Arc<Stream>) -> Result<()> {
        match request {
            Request::Status => {
                let uptime = self.started.elapsed().as_millis() as f64 / 1e3;
                let mut status = map! { "pid" => std::process::id(), "version" => env!("CARGO_PKG_VERSION"), "protocol" => VERSION, "uptime" => uptime };
                status.extend(self.jobs.status());
                send(stream, &Reply::Status { status: Plain(status.into()) });
            }
            Request::Reload => {
                let (answer, outcome) = mpsc::channel();
                let _ = self.orders.send(Order::Reload(Some(answer)));
                outcome.recv().ok().context("the daemon is stopping")??;
                send(stream, &Reply::Ok);
            }
            Request::Stop => {
                send(stream, &Reply::Ok);
                // The client takes the end of the connection for the end of this process.
                std::mem::forget(stream.clone());
                let _ = self.orders.send(Order::Stop { at_once: false });
            }
            _ if protocol > VERSION => bail!(
                "the daemon speaks protocol {VERSION}, and this client {protocol}; restart the daemon with the newer saltern"
            ),
            Request::Unknown => bail!("the daemon does not know this request"),
            Request::Submit { job, wait, progress } => {
                let _following = self.following.upgrade();
                let (jid, feed) =
                    self.jobs.submit(*job, if wait { Origin::Waiting } else { Origin::Async }, progress)?;
                send(stream, &Reply::Accepted { jid });
                if wait {
                    send_all(stream, feed);
                }
            }
            Request::Follow { jid, progress } => self.follow(stream, self.jobs.follow(&jid, progress)),
            Request::Cancel { jid, reason, at_once } => {
                self.follow(stream, self.jobs.cancel(&jid, reason, at_once))
            }
            Request::Events => {
                let feed = self.jobs.event_subscribers.add(true);
                send(stream, &Reply::Ok);
                self.follow(stream, Some(feed));
            }
        }
        Ok(())
    }

    fn follow(&self, stream: &Stream, feed: Option<Feed>) {
        let _following = self.following.upgrade();
        feed.map_or_else(|| send(stream, &Reply::Unknown), |feed| send_all(stream, feed));
    }
}

/// A client that has gone is no concern of the daemon's.
fn send(stream: &Stream, reply: &Reply) {
    let _ = saltern_ipc::write_frame(stream, &encode(reply));
}

fn send_all(stream: &Stream, mut feed: Feed) {
    let _ = feed.try_for_each(|frame| saltern_ipc::write_frame(stream, &frame));
}

/// Hangs up on connections that say nothing. Windows pipes have no timeouts to do that with.
fn drop_silent(arrivals: Receiver<(Instant, Weak<Silent>)>) {
    let mut watched: VecDeque<(Instant, Weak<Silent>)> = VecDeque::new();
    loop {
        watched.retain(|(_, silent)| silent.strong_count() > 0);
        let is_crowded = watched.len() > MAX_SILENT;
        if let Some((_, silent)) =
            watched.pop_front_if(|(deadline, _)| is_crowded || *deadline <= Instant::now())
        {
            silent.upgrade().inspect(|silent| silent.0.shutdown());
            continue;
        }
        let patience = watched
            .front()
            .map_or(Duration::MAX, |(deadline, _)| deadline.saturating_duration_since(Instant::now()));
        match arrivals.recv_timeout(patience) {
            Ok(arrival) => watched.push_back(arrival),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
