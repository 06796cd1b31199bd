//! The names on the broker. A host may publish only below its [`Address::up`], and listen only below its
//! [`Address::down`].
//!
//! | Subject | What | Kept |
//! | --- | --- | --- |
//! | `down.HOST.order` | An order from a controller | |
//! | `down.HOST.waiting` | One that has waited in `job` | |
//! | `down.HOST.answer.TOKEN` | The replies to one question | |
//! | `down.HOST.stored` | The broker's receipt for what it keeps of the host's | |
//! | `up.HOST.tell.SESSION` | Tidings for one controller | |
//! | `up.HOST.ask.SESSION` | A question for it, or with `any` for whichever serves | |
//! | `up.HOST.event`, `event` | For `saltern events` | |
//! | `up.HOST.done.JID` | The job need wait no longer | |
//! | `up.HOST.hello`, `.grains`, `.return`, `.scheduled` | What the host says of itself, its results, and its own jobs | Yes |
//! | `roll.host.HOST`, `roll.left.HOST`, `roll.revoked.KEY` | Who belongs to the fleet, and who no longer does | Yes |
//! | `job.HOST.JID.PART`, `mine.HOST`, `file.DIGEST.OFFSET.PART` | What controllers store | Yes |

use std::fmt;

use lang::bail;
use lang::error::Result;
use serde::{Deserialize, Serialize};

/// Stands for a session where any `serve` will do.
pub const ANY: &str = "any";

/// A longer one would not leave room for the credentials in the line that opens a connection.
const LONGEST_ID: usize = 253;

/// One enrolment of a host, as one token of a subject: `web1~example~com=5f0c2a…`. A host that is enrolled again has
/// another address, and so nothing that was meant for the earlier one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Address(String);

impl Address {
    pub fn new(id: &str) -> Result<Self> {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
        if id.len() > LONGEST_ID || !id.starts_with(char::is_alphanumeric) || !id.chars().all(is_allowed) {
            bail!(
                "'{id}' can't be a host's id: that is a letter or digit, and then up to {} of A-Z, a-z, 0-9, '.', '_' and '-'",
                LONGEST_ID - 1
            );
        }
        Ok(Self(format!("{}={}", id.replace('.', "~"), token()?)))
    }

    /// The address that is this token of a subject, counted from zero.
    pub fn at(subject: &str, place: usize) -> Option<Self> {
        subject.split('.').nth(place).filter(|token| token.contains('=')).map(|token| Self(token.into()))
    }

    /// Whose credentials allowed a message below `up`.
    pub fn of_sender(subject: &str) -> Option<Self> {
        Self::at(subject, 2)
    }

    pub fn id(&self) -> String {
        self.0.split('=').next().unwrap_or_default().replace('~', ".")
    }

    /// What is random of it.
    pub fn tag(&self) -> &str {
        self.0.rsplit('=').next().unwrap_or_default()
    }

    pub fn up(&self, rest: &str) -> String {
        format!("saltern.up.{self}.{rest}")
    }

    pub fn down(&self, rest: &str) -> String {
        format!("saltern.down.{self}.{rest}")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// What all hosts publish under this name.
pub fn from_all(rest: &str) -> String {
    format!("saltern.up.*.{rest}")
}

/// A name that nobody can guess.
pub fn token() -> Result<String> {
    super::seal::random::<8>().map(|bytes| lang::digest::to_hex(&bytes))
}

/// Whether a host's text may go into a subject.
pub fn is_token(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_one_token_and_comes_back() {
        let address = Address::new("web-1.example.com").unwrap();
        assert_eq!(Address::of_sender(&address.up("ask.any")).unwrap().id(), "web-1.example.com");
        assert_ne!(address, Address::new("web-1.example.com").unwrap());
        for id in ["", "*", "a.>", "a b", "a~b", "a=b", "-a", "é", &"a".repeat(254)] {
            assert!(Address::new(id).is_err(), "{id}");
        }
    }
}
