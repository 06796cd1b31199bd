//! One request to the daemon, and its replies.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;

use lang::bail;
use lang::error::{Context, Error, Result};
use saltern_ipc::Stream;

use super::protocol::{Envelope, LENGTH, MAX_REQUEST, Reply, Request, VERSION};
use crate::config::Opts;
use crate::tools::schedule::daemon::address;

/// How long the daemon may take to show a first sign of life, and a later one.
const FIRST_SIGN: Duration = Duration::from_secs(4);
const LATER_SIGN: Duration = Duration::from_secs(15);

/// Silence is counted in these and not timed, so that a pause of this process can't be blamed on the daemon.
const TICK: Duration = Duration::from_millis(500);

pub struct Connection {
    stream: Stream,
    /// None towards a daemon that has answered and sends no heartbeats.
    patience: Option<Duration>,
    has_heartbeat: bool,
    /// The silence after which we hung up.
    gave_up_after: Option<Duration>,
    /// What [`wait`](Self::wait) has read.
    ahead: Option<Result<Option<Reply>>>,
}

impl Connection {
    /// The error is `Unavailable` if no daemon is running.
    pub fn open(opts: &Opts, request: Request) -> Result<Self> {
        // A health check must not be kept waiting by a daemon that can only say that it lives.
        let heartbeat = !matches!(request, Request::Status);
        let envelope = Envelope { protocol: VERSION, heartbeat, largest_reply: Some(u32::MAX), request };
        let request = serde_json::to_vec(&envelope).context("cannot write the request")?;
        if request.len() > MAX_REQUEST {
            bail!("the request is larger than the daemon's limit of {} MiB", MAX_REQUEST >> 20);
        }
        // Connecting and sending can both block, and neither has a timeout on every system.
        let ((sender, sent), opts) = (mpsc::channel(), opts.clone());
        let sending = move || drop(sender.send(send(&opts, &request)));
        std::thread::Builder::new().spawn(sending).context("cannot start a thread")?;
        let stream = ticks(FIRST_SIGN).find_map(|_| sent.recv_timeout(TICK).ok());
        let stream = stream.ok_or_else(|| no_answer(FIRST_SIGN))??;
        Ok(Self {
            stream,
            patience: Some(FIRST_SIGN),
            has_heartbeat: false,
            gave_up_after: None,
            ahead: None,
        })
    }

    /// Returns once [`next`](Self::next) would. Calls `meanwhile` now and then, and after each signal.
    pub fn wait(&mut self, meanwhile: &mut dyn FnMut()) {
        if self.ahead.is_none() {
            self.ahead = Some(self.receive(meanwhile));
        }
    }

    /// The next reply, or nothing once the daemon has hung up. A refusal is an error, and so is silence.
    pub fn next(&mut self) -> Result<Option<Reply>> {
        self.ahead.take().unwrap_or_else(|| self.receive(&mut || {}))
    }

    pub fn reply(&mut self) -> Result<Reply> {
        self.next()?.context("the daemon hung up")
    }

    pub fn has_given_up(&self) -> bool {
        self.gave_up_after.is_some()
    }

    fn receive(&mut self, meanwhile: &mut dyn FnMut()) -> Result<Option<Reply>> {
        while let Some(frame) = self.read_frame(meanwhile) {
            let reply = lang::json::parse_record(&frame).context("cannot read the daemon's reply")?;
            self.has_heartbeat |= matches!(reply, Reply::Alive);
            self.patience = self.has_heartbeat.then_some(LATER_SIGN);
            match reply {
                Reply::Alive => {}
                Reply::Refused { reason } => bail!("{reason}"),
                reply => return Ok(Some(reply)),
            }
        }
        self.gave_up_after.map_or(Ok(None), |silence| Err(no_answer(silence)))
    }

    /// A result may be larger than the frames of `saltern_ipc`.
    fn read_frame(&mut self, meanwhile: &mut dyn FnMut()) -> Option<Vec<u8>> {
        let (mut reader, mut length, mut frame) = (Watchful(self, meanwhile), [0; LENGTH], Vec::new());
        reader.read_exact(&mut length).ok()?;
        let length = u32::from_le_bytes(length);
        (reader.take(length.into()).read_to_end(&mut frame).ok()? == length as usize).then_some(frame)
    }
}

/// Reads from a connection, and hangs up when its patience runs out.
struct Watchful<'a>(&'a mut Connection, &'a mut dyn FnMut());

impl Read for Watchful<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(connection, meanwhile) = self;
        let has_input = ticks(connection.patience.unwrap_or(Duration::MAX)).any(|_| {
            meanwhile();
            connection.stream.wait_for_input(TICK)
        });
        if !has_input {
            // What was sent until now is still read, and after this the daemon can accept no job from us.
            connection.stream.shutdown();
            connection.gave_up_after = connection.patience;
        }
        connection.stream.read(buffer)
    }
}

fn ticks(span: Duration) -> Range<u128> {
    0..span.as_millis() / TICK.as_millis()
}

fn no_answer(silence: Duration) -> Error {
    Error::new(format!("the daemon has not answered for {} seconds; it may be frozen", silence.as_secs()))
}

fn send(opts: &Opts, request: &[u8]) -> Result<Stream> {
    let address = address(opts);
    let stream = Stream::connect(&address).map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
            let folder = opts.config_dir.display();
            Error::unavailable(format!(
                "no daemon is running for {folder}; start one with 'saltern daemon start -c {folder}'"
            ))
        }
        _ => Error::new(format!("cannot reach the daemon at {}: {error}", address.path().display())),
    })?;
    saltern_ipc::write_frame(&stream, request).context("cannot send the request to the daemon")?;
    Ok(stream)
}
