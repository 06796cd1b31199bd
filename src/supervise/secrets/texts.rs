//! Finds any of a growing set of texts, in a time that does not depend on how many there are.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::job::secret::MASK;

/// To mask a shorter text would garble the output, and show what the text is by where the masks are.
pub const SHORTEST: usize = 4;

/// A longer text is looked for in overlapping pieces, so that it is found where a message cuts it short.
const LONGEST: usize = 64;
const STRIDE: usize = 16;

#[derive(Default)]
pub struct Texts {
    all: HashSet<Box<[u8]>>,
    /// The lengths of those that begin alike.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Texts {
    pub fn add(&mut self, text: &str) {
        let (bytes, length) = (text.as_bytes(), text.len().min(LONGEST));
        let last = bytes.len() - length;
        for start in (0..last).step_by(STRIDE).chain([last]) {
            let piece = &bytes[start..start + length];
            if let Some(&head) = piece.first_chunk() {
                self.lengths.entry(head).or_default().insert(length);
                self.all.insert(piece.into());
            }
        }
    }

    /// Nothing, if the text has none of them.
    pub fn masked(&self, text: &str) -> Option<String> {
        let found = Some(self.find(text)).filter(|found| !found.is_empty())?;
        let (mut masked, mut copied) = (String::new(), 0);
        for place in found {
            masked.extend([&text[copied..place.start], MASK]);
            copied = place.end;
        }
        Some(masked + &text[copied..])
    }

    /// Places that overlap or touch are joined.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for start in 0..text.len() {
            let Some(length) = self.longest_at(&text.as_bytes()[start..]) else { continue };
            let place = text.floor_char_boundary(start)..text.ceil_char_boundary(start + length);
            match found.last_mut().filter(|last| last.end >= place.start) {
                Some(last) => last.end = last.end.max(place.end),
                None => found.push(place),
            }
        }
        found
    }

    fn longest_at(&self, bytes: &[u8]) -> Option<usize> {
        let lengths = self.lengths.get(bytes.first_chunk::<SHORTEST>()?)?;
        lengths.range(..=bytes.len()).rev().copied().find(|&length| self.all.contains(&bytes[..length]))
    }
}
