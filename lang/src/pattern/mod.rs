//! Python's two kinds of pattern: `fnmatch` globs, and `re` regular expressions.

mod dialect;
mod regex;

pub use regex::{Regex, escape};

/// Whether the text has a meaning as a glob beyond itself.
pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// Python's `fnmatchcase`: a star crosses slashes, and an unclosed bracket stands for itself.
pub fn glob(pattern: &str, text: &str) -> bool {
    if !is_glob(pattern) {
        return pattern == text;
    }
    let (mut pattern, mut text) = (pattern, text);
    let mut after_star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            after_star = Some((pattern, text));
            continue;
        }
        let Some(letter) = text.chars().next() else { return pattern.is_empty() };
        if let Some(rest) = consume(pattern, letter) {
            (pattern, text) = (rest, &text[letter.len_utf8()..]);
            continue;
        }
        let Some((retry, swallowed)) = after_star else { return false };
        (pattern, text) = (retry, &swallowed[swallowed.ceil_char_boundary(1)..]);
        after_star = Some((pattern, text));
    }
}

/// The rest of the pattern, if its first element matches the letter.
fn consume(pattern: &str, letter: char) -> Option<&str> {
    if let Some(body) = pattern.strip_prefix('[') {
        let set = body.strip_prefix('!').unwrap_or(body);
        if let Some((end, _)) = set.char_indices().skip(1).find(|&(_, it)| it == ']') {
            return (in_set(&set[..end], letter) != body.starts_with('!')).then(|| &set[end + 1..]);
        }
    }
    pattern.strip_prefix('?').or_else(|| pattern.strip_prefix(letter))
}

fn in_set(set: &str, letter: char) -> bool {
    let members: Vec<char> = set.chars().collect();
    let mut rest = &members[..];
    loop {
        rest = match rest {
            [] => return false,
            [low, '-', high, ..] if (*low..=*high).contains(&letter) => return true,
            [_, '-', _, rest @ ..] => rest,
            [single, ..] if *single == letter => return true,
            [_, rest @ ..] => rest,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_as_fnmatch_does() {
        for (pattern, text) in
            [("*", ""), ("a*c", "a/b/c"), ("**é?", "xéé"), ("[!a-c]", "d"), ("[]]", "]"), ("[a", "[a")]
        {
            assert!(glob(pattern, text), "{pattern}");
        }
        for (pattern, text) in [("a*c", "ab"), ("?", ""), ("[a-c]", "-"), ("A*", "a")] {
            assert!(!glob(pattern, text), "{pattern}");
        }
    }
}
