//! Finds many chunks in a text, each as it is or as a regular expression.

use lang::pattern::Regex;

/// What has a meaning in a pattern, besides the dot.
const SPECIAL: [char; 11] = ['^', '$', '*', '+', '?', '{', '[', '\\', '|', '(', ')'];

/// Up to so many needles, a search for each is quicker than one for all.
const FEW: usize = 100;

/// Tells for each chunk whether the text has it. One pass settles all but those that are real patterns.
pub fn found_in(text: &str, chunks: &[String]) -> Vec<bool> {
    let needles = chunks.iter().flat_map(|chunk| [&**chunk, needed_piece(chunk)]);
    let mut needles: Vec<_> = needles.filter(|it| !it.is_empty()).collect();
    needles.sort_unstable();
    needles.dedup();
    let seen = match needles.len() {
        ..=FEW => needles.iter().map(|needle| text.contains(needle)).collect(),
        _ => occurring(text.as_bytes(), &needles),
    };
    let has = |needle: &str| needles.binary_search(&needle).ok().is_none_or(|at| seen[at]);
    let matches =
        |chunk| Regex::with_flags(chunk, "m").and_then(|it| it.search(text)).is_ok_and(|it| it.is_some());
    chunks.iter().map(|chunk| has(chunk) || (has(needed_piece(chunk)) && matches(chunk))).collect()
}

/// From each place in the text, narrows the sorted needles down to those that go on as it does.
fn occurring(text: &[u8], needles: &[&str]) -> Vec<bool> {
    let mut seen = vec![false; needles.len()];
    for start in 0..text.len() {
        let (mut first, mut end) = (0, needles.len());
        for (depth, byte) in text[start..].iter().enumerate() {
            let left = &needles[first..end];
            end = first + left.partition_point(|it| it.as_bytes().get(depth) <= Some(byte));
            first += left.partition_point(|it| it.as_bytes().get(depth) < Some(byte));
            if first == end {
                break;
            }
            seen[first] |= needles[first].len() == depth + 1;
        }
    }
    seen
}

/// Some text that every match of the pattern has in it.
fn needed_piece(pattern: &str) -> &str {
    if pattern.contains(SPECIAL) {
        return "";
    }
    pattern.split('.').max_by_key(|it| it.len()).unwrap_or_default()
}
