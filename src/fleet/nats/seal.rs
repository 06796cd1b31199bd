//! Keys, and messages that only a key's holders can read or make.
//!
//! Controllers share one secret, from which each host's key is derived. A sealed message is the format's version, a
//! nonce, and JSON under ChaCha20-Poly1305. Its purpose is authenticated too, so that none passes for another kind.

use lang::error::{Context, Error, Result};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::subject::Address;
use crate::fleet::wire::{self, Bytes};

const VERSION: u8 = wire::VERSION as u8;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Bytes", into = "Bytes")]
pub struct Key([u8; 32]);

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::new(format!("cannot get random bytes: {error}")))?;
    Ok(bytes)
}

impl Key {
    pub fn new() -> Result<Self> {
        random().map(Self)
    }

    pub fn for_host(&self, host: &Address) -> Self {
        self.derive(&format!("host {host}"))
    }

    /// A host has it only while the job runs, so it can't read the results that it keeps.
    pub fn for_results(&self, host: &Address, jid: &str) -> Self {
        self.derive(&format!("results {host} {jid}"))
    }

    pub fn for_file(&self, digest: &str) -> Self {
        self.derive(&format!("file {digest}"))
    }

    fn derive(&self, name: &str) -> Self {
        let mut key = [0; 32];
        key.copy_from_slice(
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), name.as_bytes()).as_ref(),
        );
        Self(key)
    }

    fn cipher(&self) -> LessSafeKey {
        LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &self.0).expect("a key has the right length"))
    }

    pub fn seal(&self, purpose: &str, message: &impl Serialize) -> Result<Vec<u8>> {
        self.seal_bytes(purpose, &serde_json::to_vec(message).context("cannot write a message")?)
    }

    pub fn seal_bytes(&self, purpose: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce = random::<NONCE_LEN>()?;
        let mut sealed = [&[VERSION][..], &nonce, plain].concat();
        let (nonce, body) = (Nonce::assume_unique_for_key(nonce), &mut sealed[1 + NONCE_LEN..]);
        let tag = self.cipher().seal_in_place_separate_tag(nonce, Aad::from(purpose), body);
        sealed.extend(tag.ok().context("cannot seal a message")?.as_ref());
        Ok(sealed)
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: &str, sealed: &[u8]) -> Result<T> {
        // The parser's own words might quote a secret.
        lang::json::parse_record(&self.open_bytes(purpose, sealed)?).ok().context("the message is malformed")
    }

    pub fn open_bytes(&self, purpose: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let (&version, rest) = sealed.split_first().context("the message is empty")?;
        if version != VERSION {
            lang::bail!("the message has version {version}, and this saltern reads version {VERSION}");
        }
        let (nonce, body) = rest.split_first_chunk().context("the message is cut short")?;
        let (nonce, mut body) = (Nonce::assume_unique_for_key(*nonce), body.to_vec());
        let plain = self.cipher().open_in_place(nonce, Aad::from(purpose), &mut body);
        let length = plain.ok().context("the message is not sealed with the right key")?.len();
        body.truncate(length);
        Ok(body)
    }
}

impl TryFrom<Bytes> for Key {
    type Error = &'static str;

    fn try_from(Bytes(bytes): Bytes) -> Result<Self, Self::Error> {
        bytes.try_into().map(Self).map_err(|_| "a key has 32 bytes")
    }
}

impl From<Key> for Bytes {
    fn from(Key(bytes): Key) -> Self {
        Self(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_and_purpose_open_a_message() {
        let (secret, [one, other]) = (Key::new().unwrap(), ["a", "a"].map(|id| Address::new(id).unwrap()));
        let (key, mut sealed) =
            (secret.for_host(&one), secret.for_host(&one).seal("order", &"brine").unwrap());
        assert_eq!(key.open::<String>("order", &sealed).unwrap(), "brine");
        assert!(key.open::<String>("tell", &sealed).is_err());
        assert!(secret.for_host(&other).open::<String>("order", &sealed).is_err());
        assert!((0..sealed.len()).all(|length| key.open_bytes("order", &sealed[..length]).is_err()));
        sealed[15] ^= 1;
        assert!(key.open_bytes("order", &sealed).is_err());
    }
}
