//! Finds lines in a text by their words, whatever the space between those.

use crate::tools::files::split_lines;

/// A text in which any number of chunks can be looked up, each without reading all of it.
pub struct WordIndex<'a> {
    text: &'a str,
    /// The hash of each line and where the line starts, in order.
    lines: Vec<(u64, usize)>,
}

impl<'a> WordIndex<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut next = 0;
        let entry = |line: &str| {
            let start = next;
            next += line.len() + 1;
            (hash_on(0, line), start)
        };
        let mut lines: Vec<_> = text.split('\n').map(entry).collect();
        lines.sort_unstable();
        Self { text, lines }
    }

    /// Whether some whole lines of the text are `chunk`, give or take the space between its words.
    pub fn has(&self, chunk: &str) -> bool {
        let words: Vec<&str> = split_lines(chunk).into_iter().flat_map(words).collect();
        if words.is_empty() {
            return self.starts(0).any(|start| self.has_at(start, &[]));
        }
        // The first of those lines may end after any of the words.
        let mut hash = 0;
        words.iter().any(|word| {
            hash = hash_on(hash, word);
            self.starts(hash).any(|start| self.has_at(start, &words))
        })
    }

    fn starts(&self, hash: u64) -> impl Iterator<Item = usize> {
        let from = &self.lines[self.lines.partition_point(|line| line.0 < hash)..];
        from.iter().take_while(move |line| line.0 == hash).map(|line| line.1)
    }

    fn has_at(&self, start: usize, words: &[&str]) -> bool {
        let rest = words
            .iter()
            .try_fold(&self.text[start..], |rest, word| rest.trim_ascii_start().strip_prefix(word));
        rest.is_some_and(|rest| rest.split('\n').next().unwrap_or_default().trim_ascii().is_empty())
    }
}

/// Continues a hash over all but the space, so that a line's is the same as that of its words in turn.
fn hash_on(hash: u64, text: &str) -> u64 {
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    let bytes = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    bytes.fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME))
}

/// A word that begins with a double quote runs to the next one, if the line has a single quote: so in Salt.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), line.trim_ascii_start());
    while !rest.is_empty() {
        let quoted = rest.strip_prefix('"').filter(|_| line.contains('\'')).and_then(|inner| inner.find('"'));
        let end =
            quoted.map(|at| at + 2).or(rest.find(|it: char| it.is_ascii_whitespace())).unwrap_or(rest.len());
        words.push(&rest[..end]);
        rest = rest[end..].trim_ascii_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_a_look_at_every_line_does() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces = ["a", "b", " ", "\n", "\n", "\"a b\"", "'"];
        let mut some =
            |most| (0..random.usize(..most)).map(|_| pieces[random.usize(..7)]).collect::<String>();
        for _ in 0..5000 {
            let (text, chunk) = (some(14), some(5));
            let index = WordIndex::new(&text);
            let words: Vec<_> = chunk.lines().flat_map(words).collect();
            let expected = index.lines.iter().any(|&(_, start)| index.has_at(start, &words));
            assert_eq!(index.has(&chunk), expected, "{chunk:?} in {text:?}");
        }
    }
}
