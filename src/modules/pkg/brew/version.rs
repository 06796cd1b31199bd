//! How Homebrew orders versions.

use std::cmp::Ordering;

/// The pieces of a version, from the one that sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    /// Alpha, beta, pre or rc, by its place among them.
    Preview(u8),
    End,
    Word(String),
    /// The count of digits, and the digits.
    Number(usize, String),
    /// A build from the newest source.
    Head,
}

const ZERO: Piece = Piece::Number(0, String::new());

/// `1.2_3` is the third revision of the formula for 1.2.
pub fn compare(left: &str, right: &str) -> Ordering {
    let key = |full: &str| {
        let revised =
            full.rsplit_once('_').and_then(|(version, it)| Some((version, it.parse::<u64>().ok()?)));
        let (version, revision) = revised.unwrap_or((full, 0));
        (pieces(version), revision)
    };
    key(left).cmp(&key(right))
}

fn pieces(version: &str) -> Vec<Piece> {
    if version.starts_with("HEAD") {
        return vec![Piece::Head];
    }
    let (version, mut pieces) = (version.to_ascii_lowercase(), Vec::new());
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let mut runs = version.as_bytes().chunk_by(|a, b| kind(a) == kind(b)).peekable();
    let mut push = |piece: Piece| {
        // Zeroes count only before a further number: 1.0 is 1, and 1.0rc1 is 1rc1.
        while !matches!(piece, Piece::Number(..)) && pieces.last() == Some(&ZERO) {
            pieces.pop();
        }
        pieces.push(piece);
    };
    while let Some(run) = runs.next() {
        let is_numbered = runs.peek().is_some_and(|next| next[0].is_ascii_digit());
        match (&*String::from_utf8_lossy(run), is_numbered) {
            ("alpha", _) | ("a", true) => push(Piece::Preview(0)),
            ("beta", _) | ("b", true) => push(Piece::Preview(1)),
            ("pre", _) => push(Piece::Preview(2)),
            ("rc", _) => push(Piece::Preview(3)),
            (word, _) if run[0].is_ascii_alphabetic() => push(Piece::Word(word.into())),
            (digits, _) if run[0].is_ascii_digit() => {
                let digits = digits.trim_start_matches('0');
                push(Piece::Number(digits.len(), digits.into()));
            }
            _ => {}
        }
    }
    push(Piece::End);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_in_homebrew() {
        let versions = "0.9 1.0a1 1.0beta 1.0b2 1.0pre1 1.0rc1 1.0rc2 1.0 1.0_1 1.0_10 1.0a 1.0p1 1.0.1 1.2 \
                        1.2,345 1.10 99999999999999999999999 HEAD-1a2b3c4";
        for (i, left) in versions.split(' ').enumerate() {
            for (j, right) in versions.split(' ').enumerate() {
                assert_eq!(compare(left, right), i.cmp(&j), "{left} and {right}");
            }
        }
        assert!(compare("1.0.0", "1").is_eq() && compare("2.1.0-p194", "2.1-p194").is_eq());
    }
}
