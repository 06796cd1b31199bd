//! Which package a requirement names, and whether a version meets it (PEP 440 and PEP 508).

use crate::function::prelude::*;

const OPERATORS: [&str; 8] = ["===", "==", "!=", "<=", ">=", "~=", "<", ">"];

#[derive(Debug, Default)]
pub struct Requirement {
    /// Normalised. It is empty for a URL or a folder that does not give it.
    pub name: String,
    /// Whether it asks for optional parts, as `name[extra]` does.
    pub has_extras: bool,
    limits: Vec<(&'static str, String)>,
}

/// The form in which names are compared.
pub fn normalize(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

impl Requirement {
    pub fn parse(text: &str) -> Result<Self> {
        let plain = text.split(';').next().unwrap_or_default().trim();
        let in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let (name, rest) = plain.split_at(plain.find(|letter| !in_name(letter)).unwrap_or(plain.len()));
        let rest = rest.trim_start();
        let has_extras = rest.starts_with('[');
        let rest = rest
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'))
            .map_or(rest, |(_, rest)| rest)
            .trim();
        if rest.starts_with('@') {
            return Ok(Self { name: normalize(name), has_extras, limits: Vec::new() });
        }
        if plain.contains(['/', '\\']) || [".whl", ".tar.gz", ".zip"].iter().any(|end| plain.ends_with(end)) {
            return Ok(Self::of_location(plain));
        }
        let limit = |clause: &str| {
            let found = OPERATORS
                .iter()
                .find_map(|&it| Some((it, clause.trim().strip_prefix(it)?.trim().to_owned())));
            found.with_context(|| {
                format!("'{text}' is not a valid requirement; a version is written as name==1.0")
            })
        };
        let limits = rest.trim_matches(['(', ')']).split_terminator(',').map(limit).collect::<Result<_>>()?;
        Ok(Self { name: normalize(name), has_extras, limits })
    }

    fn of_location(location: &str) -> Self {
        if let Some((_, egg)) = location.split_once("egg=") {
            return Self::parse(egg.split('&').next().unwrap_or_default()).unwrap_or_default();
        }
        let file = location.rsplit(['/', '\\']).next().unwrap_or_default();
        match file.split('-').collect::<Vec<_>>()[..] {
            [name, version, ..] if file.ends_with(".whl") => {
                Self { name: normalize(name), has_extras: false, limits: vec![("==", version.into())] }
            }
            _ => Self::default(),
        }
    }

    pub fn accepts(&self, installed: &str) -> bool {
        self.limits.iter().all(|(operator, limit)| {
            let Some((have, want)) =
                Version::parse(installed).zip(Version::parse(limit.trim_end_matches(".*")))
            else {
                return (installed == limit) != (*operator == "!=");
            };
            let equal = match limit.ends_with(".*") {
                true => have.begins_with(&want.release),
                false => have.key() == want.key() && (want.local.is_empty() || have.local == want.local),
            };
            match *operator {
                "===" => installed == limit,
                "==" => equal,
                "!=" => !equal,
                "<=" => have.key() <= want.key(),
                ">=" => have.key() >= want.key(),
                "<" => have.key() < want.key(),
                ">" => have.key() > want.key(),
                _ => have.key() >= want.key() && have.begins_with(&want.release[..want.release.len() - 1]),
            }
        })
    }
}

#[derive(Default)]
struct Version {
    epoch: u64,
    release: Vec<u64>,
    /// 1, 2 or 3 for alpha, beta or candidate, with its number.
    pre: Option<(u8, u64)>,
    post: Option<u64>,
    dev: Option<u64>,
    local: String,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let (public, local) = text.split_once('+').unwrap_or((&text, ""));
        let (epoch, rest) =
            public.trim_start_matches('v').split_once('!').unwrap_or(("0", public.trim_start_matches('v')));
        let (release, mut rest) = span(rest, |letter| letter.is_ascii_digit() || letter == '.');
        let release =
            release.trim_end_matches('.').split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let mut version =
            Self { epoch: epoch.parse().ok()?, release, local: local.into(), ..Self::default() };
        while !rest.is_empty() {
            let (word, after) =
                span(rest.trim_start_matches(['.', '-', '_']), |letter| letter.is_ascii_lowercase());
            let (digits, after) =
                span(after.trim_start_matches(['.', '-', '_']), |letter| letter.is_ascii_digit());
            let number = if digits.is_empty() && !word.is_empty() { 0 } else { digits.parse().ok()? };
            match word {
                "a" | "alpha" => version.pre = Some((1, number)),
                "b" | "beta" => version.pre = Some((2, number)),
                "c" | "rc" | "pre" | "preview" => version.pre = Some((3, number)),
                "" | "post" | "rev" | "r" => version.post = Some(number),
                "dev" => version.dev = Some(number),
                _ => return None,
            }
            rest = after;
        }
        Some(version)
    }

    fn key(&self) -> impl Ord {
        let significant = self.release.iter().rposition(|&part| part != 0).map_or(0, |last| last + 1);
        let before_alpha = self.dev.is_some() && self.post.is_none();
        let stage = self.pre.unwrap_or(if before_alpha { (0, 0) } else { (4, 0) });
        (self.epoch, &self.release[..significant], stage, self.post, self.dev.unwrap_or(u64::MAX))
    }

    fn begins_with(&self, parts: &[u64]) -> bool {
        parts.iter().enumerate().all(|(place, part)| self.release.get(place).unwrap_or(&0) == part)
    }
}

fn span(text: &str, within: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !within(letter)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_found_in_every_form() {
        for text in [
            "Sea_Salt[fine] >= 1.0, < 2; python_version > '3'",
            "sea.salt @ https://example.org/a.zip",
            "git+https://example.org/a.git@v1#egg=sea-salt&subdirectory=x",
            "/wheels/sea_salt-1.0-py3-none-any.whl",
        ] {
            assert_eq!(Requirement::parse(text).unwrap().name, "sea-salt", "{text}");
        }
        assert_eq!(Requirement::parse("git+ssh://git@example.org/a.git").unwrap().name, "");
        assert!(Requirement::parse("salt=1.0").is_err());
    }

    #[test]
    fn versions_are_ordered_as_pep_440_orders_them() {
        let order = [
            "1.0.dev1",
            "1.0a1",
            "1.0b2.dev3",
            "1.0b2",
            "1.0rc1",
            "1.0",
            "1.0.post1",
            "1.2",
            "1.10",
            "1!0.1",
        ];
        for pair in order.windows(2) {
            let [older, newer] = [pair[0], pair[1]].map(|text| Version::parse(text).unwrap());
            assert!(older.key() < newer.key(), "{pair:?}");
        }
    }

    #[test]
    fn limits_are_met_or_not() {
        let accepts =
            |limits: &str| Requirement::parse(&format!("x{limits}")).unwrap().accepts("1.4.0+local");
        assert!(["", "==1.4", "==1.*", "~=1.2", ">=1,<2", "!=1.5.*"].map(accepts).iter().all(|met| *met));
        assert!(["==1.4.1", "~=1.2.0", ">1.4", "!=1.4", "==1.4+other"].map(accepts).iter().all(|met| !met));
    }
}
