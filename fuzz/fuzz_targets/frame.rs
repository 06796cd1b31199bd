//! Any bytes at all, as a peer's stream of frames.

#![no_main]

use std::collections::BTreeMap;

use saltern_ipc::{Hello, receive, to_frame};
use serde::{Deserialize, Serialize};

/// Has each shape of serde's data model that messages use, and recurses through all that can.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Message {
    Unit,
    Scalars(bool, char, u8, i64, i128),
    Text(String),
    Bytes(std::ffi::CString),
    List(Vec<Message>),
    Map(BTreeMap<String, Message>),
    Record { id: u64, next: Option<Box<Message>> },
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Hello::read(bytes);
    let mut stream = bytes;
    while let Ok(Some(message)) = receive::<Message>(&mut stream) {
        let frame = to_frame(&message).expect("what was received can be sent");
        assert_eq!(receive(&frame[..]).expect("what was sent can be received"), Some(message));
    }
});
