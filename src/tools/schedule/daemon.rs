//! What a function asks of a running daemon's schedule. These are requests of the daemon's protocol.

use std::io::ErrorKind;
use std::sync::mpsc;
use std::time::Duration;

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::json::Plain;
use lang::value::Value;
use saltern_ipc::{Address, MAX_FRAME, Stream};
use serde::Deserialize;
use serde_json::json;

use crate::config::Opts;

/// None of these requests waits for a job or a worker.
const PATIENCE: Duration = Duration::from_secs(15);

/// Where the daemon of a minion config listens.
pub fn address(opts: &Opts) -> Address {
    Address::new(&opts.sock_dir, "saltern")
}

/// Has it read the config's schedule, and begin to render the pillar's. Without a daemon there is nothing to do.
pub fn refresh(opts: &Opts) -> Result<()> {
    ask(opts, json!({"protocol": 1, "request": "refresh_schedule"})).map(drop)
}

/// Returns once the entry's job is accepted.
pub fn run(opts: &Opts, entry: &str) -> Result<()> {
    ask(opts, json!({"protocol": 1, "request": "run_scheduled", "entry": entry}))?
        .map(drop)
        .context("no daemon is running")
}

/// What `daemon status` has about an entry.
pub fn status(opts: &Opts, entry: &str) -> Result<Option<Value>> {
    let status = ask(opts, json!({"protocol": 1, "request": "status"}))?.unwrap_or_default();
    let entries = status.get("schedule").map(Value::as_items).unwrap_or_default();
    Ok(entries.iter().find(|it| it.get("name").is_some_and(|name| name == entry)).cloned())
}

#[derive(Deserialize)]
struct Reply {
    /// Of a refusal.
    reason: Option<String>,
    status: Option<Plain>,
}

/// Nothing if no daemon is running.
fn ask(opts: &Opts, request: serde_json::Value) -> Result<Option<Value>> {
    let (address, (sender, outcome)) = (address(opts), mpsc::channel());
    // No step of the exchange has a timeout on every system.
    let exchange = move || drop(sender.send(exchange(&address, request.to_string().as_bytes())));
    std::thread::Builder::new().spawn(exchange).context("cannot start a thread")?;
    outcome.recv_timeout(PATIENCE).ok().context("the daemon does not answer; it may be frozen")?
}

fn exchange(address: &Address, request: &[u8]) -> Result<Option<Value>> {
    let stream = match Stream::connect(address) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
            return Ok(None);
        }
        other => other.with_context(|| format!("cannot reach the daemon at {}", address.path().display()))?,
    };
    saltern_ipc::write_frame(&stream, request).context("cannot send the request to the daemon")?;
    let Ok(Some(frame)) = saltern_ipc::read_frame(&stream, MAX_FRAME) else { bail!("the daemon hung up") };
    let Reply { reason, status } =
        lang::json::parse_record(&frame).context("cannot read the daemon's reply")?;
    reason.map_or(Ok(Some(status.map(|it| it.0).unwrap_or_default())), |reason| Err(Error::new(reason)))
}
