//! A set of names that is searched many times, by glob or for what a misspelt name meant.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;

use crate::pattern;

/// Building the index costs about as much as this many globs that each try every name.
const SCANS_BEFORE_INDEX: usize = 32;

/// Text is indexed by this many bytes, so that long names which are alike still sort quickly.
const KEY_LENGTH: usize = 32;

/// Each suggestion compares every name, and whoever has more mistakes than this has made one in a loop.
const MOST_HINTS: usize = 20;

pub struct Names<T> {
    /// Sorted, and without repeats.
    names: Vec<T>,
    scans: Cell<usize>,
    /// Every suffix of every name, in the order of their keys.
    suffixes: OnceCell<Vec<Suffix>>,
    hints: RefCell<HashMap<String, String>>,
}

#[derive(Clone, Copy)]
struct Suffix {
    name: usize,
    start: usize,
}

impl<T: AsRef<str> + Ord> FromIterator<T> for Names<T> {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        names.dedup();
        Self { names, scans: Cell::new(0), suffixes: OnceCell::new(), hints: RefCell::default() }
    }
}

impl<T: AsRef<str>> Names<T> {
    /// The names that a glob matches, sorted.
    pub fn matching(&self, glob: &str) -> Vec<&T> {
        if !pattern::is_glob(glob) {
            let place = self.names.binary_search_by(|name| name.as_ref().cmp(glob));
            return place.iter().map(|&place| &self.names[place]).collect();
        }
        let matches = |name: &&T| pattern::glob(glob, name.as_ref());
        match self.candidates(glob) {
            Some(places) => places.into_iter().map(|place| &self.names[place]).filter(matches).collect(),
            None => self.names.iter().filter(matches).collect(),
        }
    }

    /// As [`crate::suggest::hint`], for the first few names that are asked about.
    pub fn hint(&self, name: &str) -> String {
        let mut hints = self.hints.borrow_mut();
        if hints.len() < MOST_HINTS && !hints.contains_key(name) {
            hints.insert(name.to_owned(), crate::suggest::hint(name, &self.names));
        }
        hints.get(name).cloned().unwrap_or_default()
    }

    /// The places of the names that hold the glob's rarest piece of plain text.
    fn candidates(&self, glob: &str) -> Option<Vec<usize>> {
        if self.scans.replace(self.scans.get() + 1) < SCANS_BEFORE_INDEX {
            return None;
        }
        let pieces = literals(glob).flat_map(|literal| literal.as_bytes().chunks(KEY_LENGTH));
        let rarest = pieces.map(|piece| self.beginning_with(piece)).min_by_key(|found| found.len())?;
        let mut places: Vec<usize> = rarest.iter().map(|suffix| suffix.name).collect();
        places.sort_unstable();
        places.dedup();
        Some(places)
    }

    fn beginning_with(&self, piece: &[u8]) -> &[Suffix] {
        let suffixes = self.suffixes.get_or_init(|| {
            let of_name =
                |(name, text): (usize, &T)| (0..text.as_ref().len()).map(move |start| Suffix { name, start });
            let mut suffixes: Vec<Suffix> = self.names.iter().enumerate().flat_map(of_name).collect();
            suffixes.sort_unstable_by_key(|&suffix| self.key(suffix));
            suffixes
        });
        let rest = &suffixes[suffixes.partition_point(|&suffix| self.key(suffix) < piece)..];
        &rest[..rest.partition_point(|&suffix| self.key(suffix).starts_with(piece))]
    }

    fn key(&self, Suffix { name, start }: Suffix) -> &[u8] {
        let rest = &self.names[name].as_ref().as_bytes()[start..];
        &rest[..rest.len().min(KEY_LENGTH)]
    }
}

/// Text that every match of a glob holds. All between the outermost brackets is left out.
fn literals(glob: &str) -> impl Iterator<Item = &str> {
    let (before, rest) = glob.split_once('[').unwrap_or((glob, ""));
    let after = rest.rsplit_once(']').map_or("", |(_, after)| after);
    [before, after].into_iter().flat_map(|text| text.split(['*', '?']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_trying_every_name_does() {
        let mut random = fastrand::Rng::with_seed(3);
        let long = "x".repeat(KEY_LENGTH + 3);
        let mut text = |pieces: &[&str]| -> String {
            (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect()
        };
        let names: Names<String> = (0..200).map(|_| text(&["a", "b", "é", "[", "]", &long])).collect();
        for _ in 0..1000 {
            let glob = text(&["a", "b", "é", "[", "]", "!", "*", "*", "?", &long]);
            let expected: Vec<_> = names.names.iter().filter(|name| pattern::glob(&glob, name)).collect();
            assert_eq!(names.matching(&glob), expected, "{glob}");
        }
        assert!(names.suffixes.get().is_some());
    }

    #[test]
    fn a_repeated_mistake_keeps_its_hint_and_endless_ones_get_none() {
        let names: Names<String> = (0..100).map(|n| format!("common{n}")).collect();
        let hinted = (0..100).filter(|n| !names.hint(&format!("commn{n}")).is_empty());
        assert_eq!(hinted.count(), MOST_HINTS);
        assert_eq!(names.hint("commn7"), "; did you mean 'common7'?");
    }
}
