//! What can go wrong with a message.

use std::io;

/// Why a message could not be sent, received or believed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The link failed, or ended in the middle of a message.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A message is larger than its cap.
    #[error("a message of {size} bytes is over the limit of {limit} bytes{}", in_mebibytes(*limit))]
    TooLarge {
        /// The length of the message, or the length that it claims.
        size: usize,
        /// The cap.
        limit: usize,
    },
    /// The value has no encoding.
    #[error("cannot encode a message: {0}")]
    Encode(String),
    /// The bytes are not a value of the expected type, or not one within the limits.
    #[error("cannot decode a message: {0}")]
    Decode(String),
    /// The peer did not open with a handshake.
    #[error("the peer does not speak this protocol")]
    Magic,
    /// The peer speaks another version of the protocol.
    #[error("the peer speaks version {theirs} of the protocol, not version {ours}")]
    Version {
        /// The version expected.
        ours: u32,
        /// The version offered.
        theirs: u32,
    },
    /// The peer is another build of the program.
    #[error("the peer is another build of this program")]
    Build,
    /// The peer does not know the token.
    #[error("the peer gave the wrong token")]
    Token,
}

fn in_mebibytes(bytes: usize) -> String {
    if bytes < 1 << 20 { String::new() } else { format!(" ({:.0} MiB)", bytes as f64 / 1048576.0) }
}
