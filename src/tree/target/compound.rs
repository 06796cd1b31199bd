//! Compound targets: other targets joined by `and`, `or`, `not` and brackets, and named as nodegroups.

use std::iter::Peekable;

use lang::bail;
use lang::error::Result;
use lang::value::{MAX_DEPTH, Value};

use super::Matcher;

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];
/// Nodegroups that each name another twice would grow without bound.
const MAX_WORDS: usize = 100_000;

/// A malformed expression matches nothing, as in Salt.
pub fn matches(matcher: Matcher, expression: &Value) -> Result<bool> {
    let mut words = Vec::new();
    expand(matcher, words_of(expression), &mut Vec::new(), &mut words)?;
    let mut parser = Parser { matcher, words: words.iter().map(String::as_str).peekable(), sound: true };
    let matched = parser.any(0)?;
    let sound = parser.sound && parser.words.next().is_none();
    if !sound {
        tracing::warn!("the target '{expression}' matches nothing: it is not a valid compound expression");
    }
    Ok(sound && matched)
}

fn words_of(expression: &Value) -> Vec<String> {
    match expression {
        Value::List(words) => words.iter().map(Value::to_string).collect(),
        other => other.text().split_whitespace().map(str::to_owned).collect(),
    }
}

/// Puts its definition in the place of each nodegroup. `open` holds the groups that are being expanded.
fn expand(matcher: Matcher, words: Vec<String>, open: &mut Vec<String>, out: &mut Vec<String>) -> Result<()> {
    for word in words {
        if out.len() > MAX_WORDS || open.len() > MAX_DEPTH {
            bail!("the nodegroups expand to more than saltern can match");
        }
        let Some(name) = word.strip_prefix("N@") else {
            out.push(word);
            continue;
        };
        let group = matcher.cx.opts().nodegroups.get(name);
        let Some(members) = group.filter(|_| !open.iter().any(|it| it == name)).map(words_of) else {
            tracing::warn!("the nodegroup '{name}' is not defined, or contains itself");
            continue;
        };
        if let Some(single) = as_one_target(&members) {
            out.push(single);
            continue;
        }
        // Salt leaves the brackets off a group that stands alone, and trees are written to fit.
        let bracketed = !open.is_empty() || members.iter().any(|member| member.starts_with("N@"));
        out.extend(bracketed.then(|| "(".to_owned()));
        open.push(name.to_owned());
        expand(matcher, members, open, out)?;
        open.pop();
        out.extend(bracketed.then(|| ")".to_owned()));
    }
    Ok(())
}

/// A group of bare words is a list of ids, or else a regular expression.
fn as_one_target(members: &[String]) -> Option<String> {
    let bare =
        |word: &String| !OPERATORS.contains(&&**word) && !word.contains('*') && word.find('@') != Some(1);
    let engine = if members.iter().any(|word| word.contains(['(', '[', '{', '\\', '?'])) { 'E' } else { 'L' };
    members.iter().all(bare).then(|| format!("{engine}@{}", members.join(",")))
}

struct Parser<'a, I: Iterator> {
    matcher: Matcher<'a>,
    words: Peekable<I>,
    sound: bool,
}

impl<'w, I: Iterator<Item = &'w str>> Parser<'_, I> {
    fn take(&mut self, word: &str) -> bool {
        self.words.next_if(|next| *next == word).is_some()
    }

    fn any(&mut self, depth: usize) -> Result<bool> {
        let mut matched = self.all(depth)?;
        while self.take("or") {
            matched |= self.all(depth)?;
        }
        Ok(matched)
    }

    /// `a not b` is short for `a and not b`.
    fn all(&mut self, depth: usize) -> Result<bool> {
        let mut matched = self.one(depth)?;
        while self.take("and") || self.words.peek() == Some(&"not") {
            matched &= self.one(depth)?;
        }
        Ok(matched)
    }

    fn one(&mut self, depth: usize) -> Result<bool> {
        if depth > MAX_DEPTH {
            bail!("the target is nested more than {MAX_DEPTH} deep");
        }
        match self.words.next() {
            Some("not") => Ok(!self.one(depth + 1)?),
            Some("(") => {
                let matched = self.any(depth + 1)?;
                self.sound &= self.take(")");
                Ok(matched)
            }
            Some(word) if !OPERATORS.contains(&word) => self.target(word),
            _ => {
                self.sound = false;
                Ok(false)
            }
        }
    }

    /// `G@os:Debian`, `G|@os|Debian` with another delimiter, or a glob.
    fn target(&self, word: &str) -> Result<bool> {
        let (prefix, pattern) =
            word.split_once('@').filter(|(_, pattern)| !pattern.is_empty()).unwrap_or_default();
        let (engine, delimiter) = prefix.split_at_checked(1).unwrap_or_default();
        let kind = match (engine, delimiter.chars().count()) {
            ("G", 0 | 1) => "grain",
            ("P", 0 | 1) => "grain_pcre",
            ("I", 0 | 1) => "pillar",
            ("J", 0 | 1) => "pillar_pcre",
            ("L", 0) => "list",
            ("S", 0) => "ipcidr",
            ("E", 0) => "pcre",
            ("R" | "T" | "M", 0) => bail!("saltern does not support the target '{word}'"),
            _ => return self.matcher.matches("glob", &word.into()),
        };
        let delimiter = if delimiter.is_empty() { ":" } else { delimiter };
        Matcher { delimiter, ..self.matcher }.matches(kind, &pattern.into())
    }
}
