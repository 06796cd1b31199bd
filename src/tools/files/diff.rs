//! Unified diffs exactly as Python's difflib makes them, since they are part of a state's `changes`.
//!
//! Its method is Ratcliff and Obershelp's: take the longest run of common lines, and go on to either side
//! of it. The usual diff crates look for the shortest script, and so choose other hunks.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::verbatim;

/// The unchanged lines shown on each side of a change.
const CONTEXT: usize = 3;

/// From this many lines on, one that makes up more than 1% of the new text starts no run.
const MANY_LINES: usize = 200;

/// Lines that differ, between two runs of common lines.
struct Change {
    old: Range<usize>,
    new: Range<usize>,
}

pub fn of_bytes(old: &[u8], new: &[u8]) -> String {
    of_text(&verbatim::text(old), &verbatim::text(new))
}

pub fn of_text(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    of_lines(&old, &new, "")
}

/// `joiner` goes between the lines of the diff. A line that has no end is not given one.
pub fn of_lines(old: &[&str], new: &[&str], joiner: &str) -> String {
    let changes = Matcher::new(old, new).changes();
    if changes.is_empty() {
        return String::new();
    }
    let mut out = format!("--- \n{joiner}+++ \n");
    for hunk in changes.chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (before, after) = (first.old.start.min(CONTEXT), (old.len() - last.old.end).min(CONTEXT));
        let span = |start: usize, end: usize| match (start - before, end + after) {
            (start, end) if end == start => format!("{start},0"),
            (start, end) if end == start + 1 => format!("{end}"),
            (start, end) => format!("{},{}", start + 1, end - start),
        };
        let (from, to) = (span(first.old.start, last.old.end), span(first.new.start, last.new.end));
        let _ = writeln!(out, "{joiner}@@ -{from} +{to} @@");
        let mut show = |sign: &str, lines: &[&str]| {
            lines.iter().for_each(|line| out.extend([joiner, sign, &readable(line)]));
        };
        let mut shown = first.old.start - before;
        for change in hunk {
            show(" ", &old[shown..change.old.start]);
            show("-", &old[change.old.clone()]);
            show("+", &new[change.new.clone()]);
            shown = change.old.end;
        }
        show(" ", &old[shown..shown + after]);
    }
    out
}

/// Salt's diffs show a line that is not UTF-8 with a letter for each byte.
fn readable(line: &str) -> Cow<'_, str> {
    match verbatim::bytes(line) {
        Cow::Borrowed(_) => line.into(),
        Cow::Owned(bytes) => bytes.into_iter().map(char::from).collect(),
    }
}

/// Both texts with a number for each distinct line.
struct Matcher {
    old: Vec<usize>,
    new: Vec<usize>,
    /// Where each line is in the new text, in order.
    places: Vec<Vec<usize>>,
    /// For each new line, the row of the search that last reached it and the length of the run ending there.
    runs: Vec<(usize, usize)>,
    row: usize,
}

impl Matcher {
    fn new(old: &[&str], new: &[&str]) -> Self {
        let mut numbers = HashMap::new();
        let [old, new] = [old, new].map(|lines| {
            let number = |line| {
                let next = numbers.len();
                *numbers.entry(line).or_insert(next)
            };
            lines.iter().copied().map(number).collect::<Vec<_>>()
        });
        let mut places = vec![Vec::new(); numbers.len()];
        new.iter().enumerate().for_each(|(place, &line)| places[line].push(place));
        if new.len() >= MANY_LINES {
            places.iter_mut().filter(|places| places.len() > new.len() / 100 + 1).for_each(Vec::clear);
        }
        Self { runs: vec![(0, 0); new.len() + 1], old, new, places, row: 0 }
    }

    fn changes(mut self) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut open = vec![Change { old: 0..self.old.len(), new: 0..self.new.len() }];
        while let Some(Change { old, new }) = open.pop() {
            match self.longest_run(&old, &new) {
                (.., 0) if old.is_empty() && new.is_empty() => {}
                (.., 0) => changes.push(Change { old, new }),
                (i, j, length) => open.extend([
                    Change { old: i + length..old.end, new: j + length..new.end },
                    Change { old: old.start..i, new: new.start..j },
                ]),
            }
        }
        changes
    }

    /// Where it starts in each text, and its length. Of equally long runs, the earliest.
    fn longest_run(&mut self, old: &Range<usize>, new: &Range<usize>) -> (usize, usize, usize) {
        let (mut i, mut j, mut length) = (old.start, new.start, 0);
        // The gap keeps the runs of the last search from being continued.
        self.row += 2;
        for at in old.clone() {
            self.row += 1;
            let places = &self.places[self.old[at]];
            let [first, end] = [new.start, new.end].map(|edge| places.partition_point(|&it| it < edge));
            // Backwards, so that the last row's entries are read before they are written over.
            for &place in places[first..end].iter().rev() {
                let (row, before) = self.runs[place];
                let run = if row == self.row - 1 { before + 1 } else { 1 };
                self.runs[place + 1] = (self.row, run);
                if run > length || (run == length && at + 1 - run == i) {
                    (i, j, length) = (at + 1 - run, place + 1 - run, run);
                }
            }
        }
        while i > old.start && j > new.start && self.old[i - 1] == self.new[j - 1] {
            (i, j, length) = (i - 1, j - 1, length + 1);
        }
        while i + length < old.end && j + length < new.end && self.old[i + length] == self.new[j + length] {
            length += 1;
        }
        (i, j, length)
    }
}
