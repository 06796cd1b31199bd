#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod bounded;
mod codec;
mod error;
mod frame;
mod handshake;
#[cfg_attr(unix, path = "os/unix.rs")]
#[cfg_attr(windows, path = "os/windows.rs")]
mod os;
mod socket;

pub use bounded::{MAX_DECODED, MAX_DEPTH};
pub use codec::{decode, encode};
pub use error::Error;
pub use frame::{MAX_FRAME, read_frame, receive, receive_capped, send, to_frame, write_frame};
pub use handshake::{Hello, Token};
pub use socket::{Address, Listener, Stream};
