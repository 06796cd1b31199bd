//! `source_hash`: a digest, `type=digest`, or a file that lists digests.

use std::fmt::{self, Display};
use std::path::Path;

use lang::error::{Context, Error, Result};
use lang::{bail, digest};

use super::{Fetch, Location};
use crate::function::Cx;

#[derive(Clone, Debug, PartialEq)]
pub struct Checksum {
    pub algorithm: &'static str,
    pub hex: String,
}

impl Checksum {
    /// In a file of digests, the line for the first of `names` that has one counts, or else the first line.
    pub fn resolve(cx: &Cx, source_hash: &str, names: &[&str], verify_ssl: bool) -> Result<Self> {
        let Some(location) = Self::list_at(cx, source_hash)? else { return Self::parse(source_hash.trim()) };
        let list =
            Fetch { verify_ssl, ..Fetch::default() }.get(cx, &location).context("cannot get source_hash")?;
        Self::from_list(&list.path, &location, names)
    }

    /// The file of digests, if `source_hash` names one.
    pub(super) fn list_at(cx: &Cx, source_hash: &str) -> Result<Option<Location>> {
        let source_hash = source_hash.trim();
        let is_list = source_hash.contains("://") || Path::new(source_hash).is_absolute();
        is_list.then(|| Location::parse(source_hash, cx.saltenv())).transpose()
    }

    pub(super) fn from_list(path: &Path, location: &Location, names: &[&str]) -> Result<Self> {
        Self::pick(&lang::text::read(path)?, names)
            .with_context(|| format!("there is no digest in {location}"))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let (named, hex) =
            text.split_once('=').map_or((None, text), |(name, hex)| (Some(name.trim()), hex.trim()));
        Self::by_length(hex).filter(|it| named.is_none_or(|name| name == it.algorithm)).ok_or_else(|| {
            let kinds = digest::ALGORITHMS.map(|(name, digits)| format!("{name} ({digits} digits)")).join(", ");
            Error::usage(format!(
                "source_hash '{text}' is not a digest, TYPE=DIGEST, or the path or URL of a file of digests; the types are {kinds}"
            ))
        })
    }

    fn by_length(hex: &str) -> Option<Self> {
        let (algorithm, _) = digest::ALGORITHMS.into_iter().find(|(_, digits)| *digits == hex.len())?;
        hex.bytes()
            .all(|it| it.is_ascii_hexdigit())
            .then(|| Self { algorithm, hex: hex.to_ascii_lowercase() })
    }

    /// Knows `DIGEST  name`, `name DIGEST` and BSD's `SHA256 (name) = DIGEST`.
    fn pick(list: &str, names: &[&str]) -> Option<Self> {
        let on = |line: &str| line.split(|it: char| !it.is_ascii_alphanumeric()).find_map(Self::by_length);
        let is_for = |line: &str, name: &str| {
            line.strip_suffix(name).is_some_and(|before| before.ends_with([' ', '\t', '/', '\\', '*']))
                || line.strip_prefix(name).is_some_and(|after| after.starts_with([' ', '\t']))
                || line.contains(&format!("({name})"))
        };
        let named = |name| list.lines().filter(|line| is_for(line.trim(), name)).find_map(on);
        names
            .iter()
            .copied()
            .filter(|name| !name.is_empty())
            .find_map(named)
            .or_else(|| list.lines().find_map(on))
    }

    pub fn matches(&self, path: &Path) -> bool {
        digest::hex_of_file(self.algorithm, path).is_ok_and(|hex| hex == self.hex)
    }

    /// `path` holds what came from `source`.
    pub fn verify(&self, path: &Path, source: &Location) -> Result<()> {
        let actual = digest::hex_of_file(self.algorithm, path)?;
        if actual != self.hex {
            bail!("the given {self} for {source} does not match actual checksum {actual}");
        }
        Ok(())
    }
}

impl Display for Checksum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.algorithm, self.hex)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_for_the_name_wins_over_the_first() {
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|digit| digit.repeat(32));
        let list =
            format!("# sums\n{a}  my-app.tgz\n{b} *dist/app.tgz\nMD5 (bsd.tgz) = {c}\nfirst.tgz md5={d}\n");
        let picked = ["app.tgz", "bsd.tgz", "first.tgz", "other"]
            .map(|name| Checksum::pick(&list, &[name]).unwrap().hex);
        assert_eq!(picked, [b, c, d, a]);
    }

    #[test]
    fn a_digest_must_have_the_length_of_its_type() {
        assert_eq!(
            Checksum::parse(&"AB".repeat(20)).unwrap().to_string(),
            format!("sha1={}", "ab".repeat(20))
        );
        assert!(Checksum::parse(&format!("sha256={}", "ab".repeat(20))).is_err());
    }
}
