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

/// Without its layout, a shorter text could be found by chance across the words of another.
const SHORTEST_FOLDED: usize = 16;

#[derive(Clone, Default)]
pub struct Texts {
    /// The values that the rest are spellings of.
    pub originals: Vec<String>,
    whole: Pieces,
    /// Without layout, so that they are found where YAML or `base64` has folded them over several lines.
    bare: Pieces,
}

/// What a fold may put into a text: a line end, an indent, an escape for these, and a diff's mark.
fn is_layout(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'\\' | b'+' | b'-')
}

fn bare(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| !is_layout(byte)).collect()
}

impl Texts {
    pub fn add(&mut self, text: &str) {
        self.whole.add(text.as_bytes());
        let bare = bare(text);
        if bare.len() >= SHORTEST_FOLDED {
            self.bare.add(&bare);
        }
    }

    /// Nothing, if the text has none of them.
    pub fn masked(&self, text: &str) -> Option<String> {
        let mut places = self.whole.find(text.as_bytes());
        places.extend(self.find_folded(text));
        places.sort_unstable_by_key(|place| place.start);
        let letters =
            |place: Range<usize>| text.floor_char_boundary(place.start)..text.ceil_char_boundary(place.end);
        let found = Some(joined(places.into_iter().map(letters))).filter(|found| !found.is_empty())?;
        let (mut masked, mut copied) = (String::new(), 0);
        for place in found {
            masked.extend([&text[copied..place.start], MASK]);
            copied = place.end;
        }
        Some(masked + &text[copied..])
    }

    /// Has a place for each line of a text, so that a diff keeps its lines.
    fn find_folded(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        if self.bare.all.is_empty() || !text.contains('\n') {
            return found;
        }
        let mut offsets = (0..text.len()).filter(|&offset| !is_layout(text.as_bytes()[offset]));
        let mut passed = 0;
        for place in self.bare.find(&bare(text)) {
            let first = found.len();
            for offset in offsets.by_ref().skip(place.start - passed).take(place.len()) {
                match found[first..].last_mut() {
                    Some(last) if !text.as_bytes()[last.end..offset].contains(&b'\n') => {
                        last.end = offset + 1
                    }
                    _ => found.push(offset..offset + 1),
                }
            }
            passed = place.end;
            // What lies in one line is not folded.
            if found.len() == first + 1 {
                found.pop();
            }
        }
        found
    }
}

/// Joins the places that overlap or touch. They come in the order of their starts.
fn joined(places: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for place in places {
        match joined.last_mut().filter(|last| last.end >= place.start) {
            Some(last) => last.end = last.end.max(place.end),
            None => joined.push(place),
        }
    }
    joined
}

#[derive(Clone, Default)]
struct Pieces {
    all: HashSet<Box<[u8]>>,
    /// The lengths of those that begin alike.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
}

impl Pieces {
    fn add(&mut self, bytes: &[u8]) {
        let length = bytes.len().min(LONGEST);
        let last = bytes.len() - length;
        for start in (0..last).step_by(STRIDE).chain([last]) {
            let piece = &bytes[start..start + length];
            if let Some(&head) = piece.first_chunk() {
                self.lengths.entry(head).or_default().insert(length);
                self.all.insert(piece.into());
            }
        }
    }

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        joined((0..bytes.len()).filter_map(|start| Some(start..start + self.longest_at(&bytes[start..])?)))
    }

    fn longest_at(&self, bytes: &[u8]) -> Option<usize> {
        let lengths = self.lengths.get(bytes.first_chunk::<SHORTEST>()?)?;
        lengths.range(..=bytes.len()).rev().copied().find(|&length| self.all.contains(&bytes[..length]))
    }
}
