//! Python's `re`, on `fancy_regex`.

use fancy_regex::{Captures, Error as Failure, RuntimeError};

use crate::bail;
use crate::error::{Context, Result};

/// The default is spent by merely scanning a file of a megabyte.
const MAX_STEPS_BACK: usize = 1_000_000_000;

#[derive(Clone, Debug)]
pub struct Regex(fancy_regex::Regex);

/// One match: where it is, and the text of each group. Group 0 is the whole.
#[derive(Debug)]
pub struct Match<'t> {
    pub span: std::ops::Range<usize>,
    pub groups: Vec<Option<&'t str>>,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self> {
        Self::with_flags(pattern, "")
    }

    /// `flags` holds the letters of Python's inline flags, such as `im`.
    pub fn with_flags(pattern: &str, flags: &str) -> Result<Self> {
        fancy_regex::RegexBuilder::new(&super::dialect::translate(pattern, flags))
            .backtrack_limit(MAX_STEPS_BACK)
            .build()
            .map(Self)
            .with_context(|| format!("bad regular expression '{pattern}'"))
    }

    /// `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        self.search_from(text, 0)
    }

    /// `re.match`.
    pub fn at_start<'t>(&self, text: &'t str) -> Result<Option<Match<'t>>> {
        Ok(self.search(text)?.filter(|found| found.span.start == 0))
    }

    /// `re.finditer`. As in Python, an empty match may directly follow another.
    pub fn all<'t>(&self, text: &'t str) -> Result<Vec<Match<'t>>> {
        let (mut matches, mut from) = (Vec::new(), 0);
        while let Some(found) = self.search_from(text, from)? {
            let span = found.span.clone();
            crate::meter::check()?;
            matches.push(found);
            if span.start == text.len() {
                break;
            }
            from = if span.is_empty() { text.ceil_char_boundary(span.end + 1) } else { span.end };
        }
        Ok(matches)
    }

    /// `re.subn`: the new text and the number of replacements. A `limit` of 0 means all.
    pub fn replace(&self, text: &str, template: &str, limit: usize) -> Result<(String, usize)> {
        let mut matches = self.all(text)?;
        matches.truncate(if limit == 0 { usize::MAX } else { limit });
        let (mut out, mut copied) = (String::new(), 0);
        for found in &matches {
            out.push_str(&text[copied..found.span.start]);
            out.push_str(&self.expand(found, template)?);
            copied = found.span.end;
        }
        Ok((out + &text[copied..], matches.len()))
    }

    /// Fills in `\1`, `\g<name>` and the escapes of a replacement string.
    pub fn expand(&self, found: &Match, template: &str) -> Result<String> {
        let (mut out, mut letters) = (String::new(), template.chars().peekable());
        while let Some(letter) = letters.next() {
            if letter != '\\' {
                out.push(letter);
                continue;
            }
            crate::meter::check()?;
            match letters.next() {
                Some('g') if letters.next_if_eq(&'<').is_some() => {
                    out.push_str(
                        self.group(found, &letters.by_ref().take_while(|&it| it != '>').collect::<String>())?,
                    );
                }
                Some('0') => {
                    let digits =
                        std::iter::from_fn(|| letters.next_if(|it| it.is_digit(8))?.to_digit(8)).take(2);
                    out.extend(char::from_u32(digits.fold(0, |code, digit| code * 8 + digit)));
                }
                Some(digit @ '1'..='9') => {
                    let number: String =
                        std::iter::once(digit).chain(letters.next_if(char::is_ascii_digit)).collect();
                    out.push_str(self.group(found, &number)?);
                }
                Some(letter) => match "abfnrtv\\".find(letter) {
                    Some(place) => out.push(b"\x07\x08\x0c\n\r\t\x0b\\"[place].into()),
                    None if letter.is_ascii_alphabetic() => bail!("bad escape \\{letter} in the replacement"),
                    None => out.extend(['\\', letter]),
                },
                None => bail!("the replacement ends in a backslash"),
            }
        }
        Ok(out)
    }

    fn group<'t>(&self, found: &Match<'t>, name: &str) -> Result<&'t str> {
        let place =
            name.parse().ok().or_else(|| self.0.capture_names().position(|known| known == Some(name)));
        let group = place.and_then(|place: usize| found.groups.get(place));
        Ok(group.with_context(|| format!("the pattern has no group '{name}'"))?.unwrap_or_default())
    }

    fn search_from<'t>(&self, text: &'t str, from: usize) -> Result<Option<Match<'t>>> {
        let describe = |captures: Captures<'t, str>| Match {
            span: captures.get(0).map_or(0..0, |whole| whole.range()),
            groups: captures.iter().map(|group| group.map(|group| group.as_str())).collect(),
        };
        match self.0.captures_from_pos(text, from) {
            Err(Failure::RuntimeError(RuntimeError::StackOverflow)) => bail!(
                "the regular expression repeats more than the limit of 1,000,000 times in one match, which \
                 holds for a pattern with a look-around or a back reference; a lazy repeat such as .*? has no limit"
            ),
            Err(Failure::RuntimeError(RuntimeError::BacktrackLimitExceeded)) => {
                bail!("the regular expression backtracks more than the limit of {MAX_STEPS_BACK} times")
            }
            found => Ok(found.context("the regular expression gave up")?.map(describe)),
        }
    }
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let special = |letter| "()[]{}?*+-|^$\\.&~# \t\n\r\u{b}\u{c}".contains(letter);
    text.chars().flat_map(|letter| special(letter).then_some('\\').into_iter().chain([letter])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_up_to_a_marker_matches_or_names_the_limit() {
        let text = format!("a BEGIN{}END b END", "123456789\n".repeat(110_000));
        let replace = |pattern| Regex::new(pattern).unwrap().replace(&text, "_", 0);
        assert_eq!(replace("(?s)BEGIN(?:(?!END).)*END").unwrap().0, "a _ b END");
        let refusal = replace("(?s)BEGIN(?:(?!END|STOP).)*END").unwrap_err();
        assert!(refusal.to_string().contains("limit of 1,000,000"), "{refusal}");
    }

    #[test]
    fn replacements_agree_with_python() {
        for (pattern, template, text, expected) in [
            ("a$", "b", "a\n", "b\n"),
            (r"a\Z", "b", "a\n", "a\n"),
            (r"\<(?P<x>\w+)\>", r"\g<x>\1\n", "<é>", "éé\n"),
            (r"(?a)\w", "_", "aé", "_é"),
            ("[[&&]", "_", "[&a", "__a"),
            ("x*", "-", "axb", "-a--b-"),
            ("{a}|b{,2}c", "_", "{a}bbc", "__"),
            (r"\ \0", "$1", " \0", "$1"),
            (r"<(?:(?!\.>).)*\.>!", "_", "<a.>b.>! <c\n.>! <d.>!", "<a.>b.>! <c\n.>! _"),
            ("(?i)<(?:(?!ab).)*ab?", "_", "<xAB", "_"),
        ] {
            assert_eq!(
                Regex::new(pattern).unwrap().replace(text, template, 0).unwrap().0,
                expected,
                "{pattern}"
            );
        }
    }
}
