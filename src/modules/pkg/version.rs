//! How dpkg and rpm order versions, and what a state may ask of one.

use std::cmp::Ordering;

use lang::pattern;

use crate::function::prelude::*;

/// Splits `epoch:version-release`. The epoch is 0 if it is missing.
fn parts(full: &str) -> (&str, &str, Option<&str>) {
    let epoch = full.split_once(':').filter(|(epoch, _)| epoch.bytes().all(|byte| byte.is_ascii_digit()));
    let (epoch, rest) = epoch.unwrap_or(("0", full));
    rest.rsplit_once('-').map_or((epoch, rest, None), |(version, release)| (epoch, version, Some(release)))
}

pub fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

/// Takes the longest prefix whose characters pass the test.
fn take<'a>(text: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let prefix;
    (prefix, *text) = text.split_at(text.find(|letter| !test(letter)).unwrap_or(text.len()));
    prefix
}

fn take_digits<'a>(text: &mut &'a str) -> &'a str {
    take(text, |letter| letter.is_ascii_digit())
}

/// Compares runs of digits of any length.
fn numerically(left: &str, right: &str) -> Ordering {
    let [left, right] = [left, right].map(|digits| digits.trim_start_matches('0'));
    (left.len(), left).cmp(&(right.len(), right))
}

/// By the rules of deb-version(7).
pub fn debian(left: &str, right: &str) -> Ordering {
    fn weights(text: &str) -> impl Iterator<Item = i32> {
        let weight = |byte: u8| match byte {
            b'~' => -1,
            letter if letter.is_ascii_alphabetic() => i32::from(letter),
            other => i32::from(other) + 256,
        };
        text.bytes().map(weight).chain([0])
    }
    fn part(mut left: &str, mut right: &str) -> Ordering {
        let mut order = Ordering::Equal;
        while order.is_eq() && !(left.is_empty() && right.is_empty()) {
            let no_digit = |letter: char| !letter.is_ascii_digit();
            let (a, b) = (take(&mut left, no_digit), take(&mut right, no_digit));
            order =
                weights(a).cmp(weights(b)).then(numerically(take_digits(&mut left), take_digits(&mut right)));
        }
        order
    }
    if left.is_empty() || right.is_empty() {
        return left.len().cmp(&right.len());
    }
    let (left, right) = (parts(left), parts(right));
    numerically(left.0, right.0)
        .then_with(|| part(left.1, right.1))
        .then_with(|| part(left.2.unwrap_or(""), right.2.unwrap_or("")))
}

/// By the rules of rpm-version(7). A version without a release equals that version with any.
pub fn rpm(left: &str, right: &str) -> Ordering {
    let (left, right) = (parts(left), parts(right));
    let releases = left.2.zip(right.2).map_or(Ordering::Equal, |(a, b)| segments(a).cmp(&segments(b)));
    numerically(left.0, right.0).then_with(|| segments(left.1).cmp(&segments(right.1))).then(releases)
}

/// The pieces of an rpm version, from the one that sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    /// The count of digits, and the digits.
    Number(usize, &'a str),
}

fn segments(mut text: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while let Some(first) = text.chars().next() {
        if first.is_ascii_digit() {
            let digits = take_digits(&mut text).trim_start_matches('0');
            segments.push(Segment::Number(digits.len(), digits));
        } else if first.is_ascii_alphabetic() {
            segments.push(Segment::Letters(take(&mut text, |letter| letter.is_ascii_alphabetic())));
        } else {
            text = &text[first.len_utf8()..];
            match first {
                '~' => segments.push(Segment::Tilde),
                '^' => segments.push(Segment::Caret),
                _ => {}
            }
        }
    }
    segments.push(Segment::End);
    segments
}

/// What a state asks of a version: `1.2`, `1.*`, `>=1.2` or `>=1.2, <2`.
pub struct Requirement(Vec<(&'static [Ordering], String)>);

const EXACTLY: &[Ordering] = &[Ordering::Equal];
const AT_LEAST: &[Ordering] = &[Ordering::Greater, Ordering::Equal];

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        use Ordering::{Equal, Greater, Less};
        let condition = |condition: &str| {
            let mut version = condition.trim();
            let allowed: &[Ordering] = match take(&mut version, |letter| "<=>!".contains(letter)) {
                "" | "=" | "==" => EXACTLY,
                ">=" => AT_LEAST,
                "<=" => &[Less, Equal],
                ">" | ">>" => &[Greater],
                "<" | "<<" => &[Less],
                "!=" | "<>" => &[Less, Greater],
                other => bail!("the version '{text}' has the unknown comparison '{other}'"),
            };
            if version.is_empty() {
                bail!("the version '{text}' has a comparison with nothing");
            }
            Ok((allowed, version.trim().to_owned()))
        };
        // The version of a cask may be `1.2,345`.
        let is_list = text.contains(['<', '=', '>', '*']);
        text.split(|letter| is_list && letter == ',').map(condition).collect::<Result<_>>().map(Self)
    }

    /// The version or glob, if it is no range.
    pub fn exact(&self) -> Option<&str> {
        if let [(EXACTLY, version)] = self.0.as_slice() { Some(version) } else { None }
    }

    /// Lets any later version stand for an exact one.
    pub fn or_later(self) -> Self {
        self.exact().map(|version| Self(vec![(AT_LEAST, version.to_owned())])).unwrap_or(self)
    }

    /// Unless told, an epoch counts in a range, or if the wanted version has one.
    pub fn allows(&self, cx: &Cx, version: &str, ignore_epoch: Option<bool>) -> Result<bool> {
        for (allowed, wanted) in &self.0 {
            if *allowed == EXACTLY && pattern::glob(wanted, version) {
                continue;
            }
            let is_range = allowed.contains(&Ordering::Less) != allowed.contains(&Ordering::Greater);
            let ignore_epoch = ignore_epoch.unwrap_or(!is_range && !wanted.contains(':'));
            let order = cx.call("pkg.version_cmp", args![version, wanted; "ignore_epoch" => ignore_epoch])?;
            if !order.as_i64().is_some_and(|order| allowed.contains(&order.cmp(&0))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The first of the versions that is allowed.
    pub fn choose<'a>(
        &self,
        cx: &Cx,
        versions: &'a [String],
        ignore_epoch: Option<bool>,
    ) -> Result<Option<&'a String>> {
        for version in versions {
            if self.allows(cx, version, ignore_epoch)? {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(compare: fn(&str, &str) -> Ordering, versions: &str) {
        let versions: Vec<_> = versions.split(' ').enumerate().collect();
        for (i, left) in &versions {
            for (j, right) in &versions {
                assert_eq!(compare(left, right), i.cmp(j), "{left} and {right}");
            }
        }
    }

    #[test]
    fn debian_versions_sort_as_in_dpkg() {
        assert_ascending(
            debian,
            "0.9 1.0~~ 1.0~rc1 1.0 1.0-1~bpo1 1.0-1 1.0-1+b1 1.0-10 1.0a 1.0+git 1.0.1 1.2 1.10 \
             99999999999999999999999 1:0.1 10:0",
        );
        assert!(debian("0:1.01-0", "1.1").is_eq());
    }

    #[test]
    fn rpm_versions_sort_as_in_rpm() {
        assert_ascending(rpm, "1.0~rc1-1 1.0-1 1.0-1.el9 1.0-10 1.0^git1-1 1.0a-1 1.0.1-1 1.10-1 1:0.1-1");
        assert!(rpm("1_0", "1.00-3.el9").is_eq());
    }
}
