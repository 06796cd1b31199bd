//! Frames, values and greetings, whole and damaged.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};

use fastrand::Rng;
use saltern_ipc::{Error, Hello, MAX_DEPTH, MAX_FRAME, Token, decode, encode, read_frame, receive, to_frame};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    List(Vec<Tree>),
    Number(i128),
    Text(String),
    Map(BTreeMap<String, Tree>),
    Record { flag: bool, next: Option<Box<Tree>> },
}

fn tree(rng: &mut Rng, depth: u32) -> Tree {
    let text = |rng: &mut Rng| (0..rng.usize(..12)).map(|_| rng.char(..)).collect();
    match rng.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => Tree::Leaf,
        1 => Tree::Number(rng.i128(..) >> rng.u8(..128)),
        2 => Tree::Text(text(rng)),
        3 => Tree::List((0..rng.usize(..5)).map(|_| tree(rng, depth - 1)).collect()),
        4 => Tree::Map((0..rng.usize(..5)).map(|_| (text(rng), tree(rng, depth - 1))).collect()),
        _ => Tree::Record { flag: rng.bool(), next: rng.bool().then(|| tree(rng, depth - 1).into()) },
    }
}

/// Gives a few bytes at a time, and is sometimes interrupted.
struct Trickle<'a>(&'a [u8], Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.1.u64(..6) {
            0 => Err(ErrorKind::Interrupted.into()),
            most => self.0.by_ref().take(most).read(buffer),
        }
    }
}

#[test]
fn messages_survive_however_the_stream_is_cut_up() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let sent: Vec<_> = (0..5).map(|_| tree(&mut rng, 4)).collect();
        let bytes: Vec<u8> = sent.iter().flat_map(|tree| to_frame(tree).unwrap()).collect();
        let mut stream = Trickle(&bytes, rng);
        let received: Vec<Tree> = std::iter::from_fn(|| receive(&mut stream).unwrap()).collect();
        assert_eq!(received, sent, "seed {seed}");
    }
}

#[test]
fn a_frame_that_is_cut_short_is_never_taken_for_the_end() {
    for seed in 0..200 {
        let frame = to_frame(&tree(&mut Rng::with_seed(seed), 3)).unwrap();
        for length in 1..frame.len() {
            let result = receive::<Tree>(&frame[..length]);
            assert!(
                matches!(result, Err(Error::Io(it)) if it.kind() == ErrorKind::UnexpectedEof),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_damaged_frame_is_refused_or_is_some_other_sound_value() {
    let (mut refused, mut accepted) = (0, 0);
    for seed in 0..20_000 {
        let mut rng = Rng::with_seed(seed);
        let mut frame = to_frame(&tree(&mut rng, 3)).unwrap();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..frame.len());
            match rng.u8(..4) {
                0 => frame[at] ^= 1 << rng.u8(..8),
                // These announce a wide integer, and so a huge length.
                1 => frame[at] = rng.u8(251..),
                2 => frame.insert(at, rng.u8(..)),
                _ => _ = frame.remove(at),
            }
        }
        // Most damage would otherwise stop at the header.
        if frame.len() >= 4 && rng.bool() {
            let length = frame.len() as u32 - 4;
            frame[..4].copy_from_slice(&length.to_le_bytes());
        }
        match receive::<Tree>(&frame[..]) {
            Ok(value) => {
                assert_eq!(decode::<Option<Tree>>(&encode(&value).unwrap()).unwrap(), value, "seed {seed}");
                accepted += 1;
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 1000 && accepted > 100, "{refused} refused, {accepted} accepted");
}

#[test]
fn a_claimed_length_is_not_believed() {
    let too_large =
        |result, expected| matches!(result, Err(Error::TooLarge { limit, .. }) if limit == expected);
    assert!(too_large(read_frame(&[0xff; 4][..], usize::MAX), MAX_FRAME));
    assert!(too_large(read_frame(&[11, 0, 0, 0][..], 10), 10));
    let huge = encode(&(u64::MAX >> 1)).unwrap();
    assert!(decode::<String>(&huge).is_err());
    assert!(decode::<Vec<u64>>(&huge).is_err());
    assert!(decode::<BTreeMap<u8, u8>>(&huge).is_err());
    assert!(decode::<Vec<()>>(&huge).unwrap_err().to_string().contains("holds over"));
}

#[test]
fn depth_is_limited_within_the_stack_of_an_ordinary_thread() {
    // Each list is two levels: the enum and the sequence.
    let lists = |count: usize| decode::<Tree>(&[[1, 1].repeat(count), vec![0]].concat());
    assert!(lists(MAX_DEPTH / 2 - 1).is_ok());
    assert!(lists(100_000).unwrap_err().to_string().contains("levels deep"));
}

#[test]
fn bytes_after_the_value_are_refused() {
    assert_eq!(
        decode::<u8>(&[1, 2]).unwrap_err().to_string(),
        "cannot decode a message: 1 bytes follow the value"
    );
}

#[test]
fn a_greeting_has_a_fixed_layout_and_each_field_is_checked() {
    let (hello, mut bytes) = (Hello { version: 1, build: 2, token: Token([3; 16]) }, Vec::new());
    hello.write(&mut bytes).unwrap();
    assert_eq!(bytes, [&b"saltern\0\x01\0\0\0\x02\0\0\0\0\0\0\0"[..], &[3; 16]].concat());
    hello.expect(&bytes[..]).unwrap();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x40;
        let error = hello.expect(&damaged[..]).unwrap_err();
        let named = (at, &error);
        assert!(
            matches!(
                named,
                (..8, Error::Magic)
                    | (8..12, Error::Version { .. })
                    | (12..20, Error::Build)
                    | (20.., Error::Token)
            ),
            "{named:?}"
        );
    }
}
