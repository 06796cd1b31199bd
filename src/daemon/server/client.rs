//! The means to reply to one client, which never waits for it.

use std::fmt::Display;
use std::sync::Arc;

use saltern_ipc::MAX_FRAME;

use super::connections::Connection;
use crate::daemon::protocol::{Envelope, LENGTH, Reply};

/// A reply as it is sent, after its length. It is encoded once however many clients get it.
#[derive(Clone)]
pub struct Frame(pub(super) Arc<Vec<u8>>);

impl Frame {
    pub fn new(reply: &Reply) -> Self {
        let mut bytes = vec![0; LENGTH];
        let _ = serde_json::to_writer(&mut bytes, reply);
        // A longer one is over every client's limit, and is never sent.
        let length = u32::try_from(bytes.len() - LENGTH).unwrap_or(u32::MAX);
        bytes[..LENGTH].copy_from_slice(&length.to_le_bytes());
        Self(Arc::new(bytes))
    }

    fn size(&self) -> usize {
        self.0.len() - LENGTH
    }
}

/// The connection closes once every clone is dropped and all is sent.
#[derive(Clone)]
pub struct Client {
    connection: Arc<Connection>,
    largest_reply: usize,
}

impl Client {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection: Arc::new(connection), largest_reply: MAX_FRAME }
    }

    pub(super) fn adopt_terms(&mut self, envelope: &Envelope) {
        self.largest_reply = envelope.largest_reply.map_or(MAX_FRAME, |bytes| bytes as usize);
        if envelope.heartbeat {
            self.reply(&Reply::Alive);
            self.connection.start_heartbeat();
        }
    }

    /// Returns whether the client is still there.
    pub fn reply(&self, reply: &Reply) -> bool {
        self.send(&Frame::new(reply))
    }

    pub fn refuse(&self, reason: impl Display) {
        self.reply(&Reply::Refused { reason: reason.to_string() });
    }

    /// Returns whether the client is still there.
    pub fn send(&self, frame: &Frame) -> bool {
        self.connection.send(frame)
    }

    /// Why the client can't take a frame, if it can't.
    pub fn objection(&self, frame: &Frame) -> Option<String> {
        let mebibytes = |bytes: usize| bytes.div_ceil(1 << 20);
        let (size, limit) = (frame.size(), self.largest_reply);
        (size > limit).then(|| {
            format!("it takes {} MiB, over this client's limit of {} MiB", mebibytes(size), mebibytes(limit))
        })
    }

    /// The bytes that wait to be sent.
    pub fn backlog(&self) -> usize {
        self.connection.backlog()
    }

    pub fn is_gone(&self) -> bool {
        self.connection.is_gone()
    }
}
