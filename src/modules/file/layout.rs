//! `ignore_ordering`, `ignore_whitespace` and `ignore_comment_characters`: changes that set nothing off.

use crate::tools::files::{looks_binary, verbatim};

/// What does not matter in a file, besides the order of its lines, which each of the arguments implies.
pub struct Layout<'a> {
    pub whitespace: bool,
    pub comment_signs: &'a [String],
}

impl Layout<'_> {
    pub fn is_all_that_differs(&self, old: &[u8], new: &[u8]) -> bool {
        !(looks_binary(old) || looks_binary(new))
            && self.essence(&verbatim::text(old)) == self.essence(&verbatim::text(new))
    }

    fn essence<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let bare = |line: &'t str| {
            let signs = self.comment_signs.iter().filter(|sign| !sign.is_empty());
            let line = &line[..signs.filter_map(|sign| line.find(sign)).min().unwrap_or(line.len())];
            if self.whitespace { line.trim() } else { line }
        };
        let mut lines: Vec<_> = text.split_inclusive('\n').map(bare).filter(|it| !it.is_empty()).collect();
        lines.sort_unstable();
        lines
    }
}
