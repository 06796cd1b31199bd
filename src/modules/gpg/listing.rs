//! Reads gpg's listings of keys, in the format of `--with-colons`.

use chrono::{DateTime, Local, Utc};

use super::keyring::{Input, Keyring, nothing};
use crate::function::prelude::*;

/// The levels of trust in a key's owner: a state's name for each, gpg's letter, and a listing's words.
pub const TRUST: [(&str, &str, &str); 6] = [
    ("expired", "e", "Expired"),
    ("unknown", "q", "Unknown"),
    ("not_trusted", "n", "Not Trusted"),
    ("marginally", "m", "Marginally Trusted"),
    ("fully", "f", "Fully Trusted"),
    ("ultimately", "u", "Ultimately Trusted"),
];

pub fn trust_level(name: &str) -> Result<usize> {
    TRUST.iter().position(|(known, ..)| *known == name).ok_or_else(|| {
        Error::usage(format!(
            "Invalid trust level {name}; the levels are {}",
            TRUST.map(|it| it.0).join(", ")
        ))
    })
}

fn trust_in_words(letter: &str) -> &'static str {
    let known = TRUST.iter().find(|(_, known, _)| *known == letter).map(|(.., words)| *words);
    known.unwrap_or(if letter == "r" { "Revoked" } else { "Unknown" })
}

#[derive(Default)]
pub struct Key {
    pub id: String,
    pub fingerprint: String,
    pub expires: Option<DateTime<Utc>>,
    pub subkeys: Vec<Key>,
    created: Option<DateTime<Utc>>,
    length: String,
    validity: String,
    owner_trust: String,
    user_ids: Option<Vec<String>>,
}

/// Undoes `\x3a`.
fn unescape(field: &str) -> String {
    let mut parts = field.split("\\x");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => text.extend(std::iter::once(char::from(code)).chain(part[2..].chars())),
            None => text.extend(["\\x", part]),
        }
    }
    text
}

fn parse(listing: &[u8]) -> Vec<Key> {
    let mut keys: Vec<Key> = Vec::new();
    for line in String::from_utf8_lossy(listing).lines() {
        let fields: Vec<_> = line.split(':').collect();
        let field = |number: usize| fields.get(number - 1).copied().unwrap_or_default();
        let time = |number| DateTime::from_timestamp(field(number).parse().ok()?, 0);
        let key = || Key {
            validity: field(2).into(),
            length: field(3).into(),
            id: field(5).into(),
            created: time(6),
            expires: time(7),
            owner_trust: field(9).into(),
            ..Key::default()
        };
        match (field(1), keys.last_mut()) {
            ("pub" | "sec", _) => keys.push(Key { user_ids: Some(Vec::new()), ..key() }),
            ("sub" | "ssb", Some(primary)) => primary.subkeys.push(key()),
            ("uid", Some(primary)) => primary.user_ids.get_or_insert_default().push(unescape(field(10))),
            ("fpr", Some(primary)) if primary.subkeys.is_empty() => primary.fingerprint = field(10).into(),
            ("fpr", Some(primary)) => {
                primary
                    .subkeys
                    .last_mut()
                    .into_iter()
                    .for_each(|subkey| subkey.fingerprint = field(10).into());
            }
            _ => {}
        }
    }
    keys
}

impl Key {
    /// By its fingerprint, or by its long or short id.
    pub fn is(&self, name: &str) -> bool {
        let name = name.trim_start_matches("0x").replace(' ', "").to_uppercase();
        name == self.fingerprint || (matches!(name.len(), 8 | 16) && self.id.ends_with(&name))
    }

    pub fn is_expired(&self) -> bool {
        self.expires.is_some_and(|time| time <= Utc::now())
    }

    pub fn has_trust(&self, level: usize) -> bool {
        trust_in_words(&self.owner_trust) == TRUST[level].2
    }

    pub fn describe(&self) -> Map {
        let day = |time: DateTime<Utc>| time.with_timezone(&Local).format("%Y-%m-%d").to_string();
        let mut shown = map! { "keyid" => &self.id };
        shown.extend(self.user_ids.clone().map(|ids| ("uids", ids)));
        shown.insert("fingerprint", &self.fingerprint);
        if let Some(time) = self.expires {
            shown.extend(map! { "expires" => day(time), "expired" => self.is_expired() });
        }
        shown.extend(self.created.map(|time| ("created", day(time))));
        shown.insert("keyLength", &self.length);
        let letters = [("ownerTrust", &self.owner_trust), ("trust", &self.validity)];
        shown
            .extend(letters.iter().filter(|it| !it.1.is_empty()).map(|(key, it)| (*key, trust_in_words(it))));
        if !self.subkeys.is_empty() {
            shown.insert("subkeys", self.subkeys.iter().map(Self::describe).collect::<Value>());
        }
        shown
    }
}

impl Keyring<'_> {
    pub fn keys(&self, secret: bool) -> Result<Vec<Key>> {
        let action = if secret { "--list-secret-keys" } else { "--list-keys" };
        let (listing, outcome) = self.run(&["--with-colons", action], nothing())?;
        outcome.checked().map(|_| parse(&listing))
    }

    pub fn key(&self, name: &str, secret: bool) -> Result<Option<Key>> {
        Ok(self.keys(secret)?.into_iter().find(|key| key.is(name)))
    }

    /// The keys in a file or text, of which none is imported.
    pub fn keys_in(&self, data: Input) -> Result<Vec<Key>> {
        Ok(parse(&self.run(&["--with-colons", "--import-options=show-only", "--import"], data)?.0))
    }
}
