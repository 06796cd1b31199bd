//! Finds many chunks in a text, each as it is or as a regular expression.

use aho_corasick::AhoCorasick;
use lang::pattern::Regex;

use crate::function::prelude::*;

/// What has a meaning in a pattern, besides the dot.
const SPECIAL: [char; 11] = ['^', '$', '*', '+', '?', '{', '[', '\\', '|', '(', ')'];

/// Tells for each chunk whether the text has it. One pass settles all but those that are real patterns.
pub fn found_in(text: &str, chunks: &[String]) -> Result<Vec<bool>> {
    let needles = chunks.iter().flat_map(|chunk| [&**chunk, needed_piece(chunk)]);
    let mut needles: Vec<_> = needles.filter(|it| !it.is_empty()).collect();
    needles.sort_unstable();
    needles.dedup();
    let mut seen = vec![false; needles.len()];
    for found in AhoCorasick::new(&needles).context("there is too much text")?.find_overlapping_iter(text) {
        seen[found.pattern().as_usize()] = true;
    }
    let has = |needle: &str| needles.binary_search(&needle).ok().is_none_or(|at| seen[at]);
    let matches =
        |chunk| Regex::with_flags(chunk, "m").and_then(|it| it.search(text)).is_ok_and(|it| it.is_some());
    Ok(chunks.iter().map(|chunk| has(chunk) || (has(needed_piece(chunk)) && matches(chunk))).collect())
}

/// Some text that every match of the pattern has in it.
fn needed_piece(pattern: &str) -> &str {
    if pattern.contains(SPECIAL) {
        ""
    } else {
        pattern.split('.').max_by_key(|it| it.len()).unwrap_or_default()
    }
}
