//! One request to the daemon, and its replies.

use std::io::ErrorKind;

use lang::bail;
use lang::error::{Context, Error, Result};
use saltern_ipc::{Address, Stream};

use super::protocol::{Envelope, Reply, Request, VERSION};
use crate::config::Opts;

/// Where the daemon of a minion config listens.
pub fn address(opts: &Opts) -> Address {
    Address::new(&opts.sock_dir, "saltern")
}

pub struct Connection(Stream);

impl Connection {
    /// The error is `Unavailable` if no daemon is running.
    pub fn open(opts: &Opts, request: Request) -> Result<Self> {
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
        let request = serde_json::to_vec(&Envelope { protocol: VERSION, request })
            .context("cannot write the request")?;
        if request.len() > super::protocol::MAX_REQUEST {
            bail!(
                "the request is larger than the daemon's limit of {} MiB",
                super::protocol::MAX_REQUEST >> 20
            );
        }
        saltern_ipc::write_frame(&stream, &request).context("cannot send the request to the daemon")?;
        Ok(Self(stream))
    }

    /// The next reply, or nothing once the daemon has hung up. A refusal is an error.
    pub fn next(&mut self) -> Result<Option<Reply>> {
        let Ok(Some(frame)) = saltern_ipc::read_frame(&self.0, u32::MAX as usize) else { return Ok(None) };
        match lang::json::parse_record(&frame).context("cannot read the daemon's reply")? {
            Reply::Refused { reason } => bail!("{reason}"),
            reply => Ok(Some(reply)),
        }
    }

    pub fn reply(&mut self) -> Result<Reply> {
        self.next()?.context("the daemon hung up")
    }
}
