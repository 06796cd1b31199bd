//! Keeps the head and the tail of a stream, however long it is.

use std::collections::VecDeque;

pub struct Capture {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: u64,
}

impl Capture {
    pub fn new(limit: u64) -> Self {
        let half = usize::try_from(limit / 2).unwrap_or(usize::MAX);
        Self { half, head: Vec::new(), tail: VecDeque::new(), cut: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.cut += excess as u64;
    }

    pub fn into_text(mut self, verbatim: bool) -> String {
        if self.cut > 0 {
            self.head.extend(format!("\n[... {} bytes cut ...]\n", self.cut).bytes());
        }
        self.head.extend(self.tail);
        if verbatim {
            return crate::tools::files::verbatim::text(&self.head).into_owned();
        }
        String::from_utf8(self.head)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}
