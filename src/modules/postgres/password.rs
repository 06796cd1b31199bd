//! Hashes a role's password as the server does, so that the password itself reaches no statement and no log.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lang::digest;

use crate::function::prelude::*;

const SCRAM: &str = "SCRAM-SHA-256$";
const USUAL_ROUNDS: u32 = 4096;
/// A role may store any number for itself, and must not be able to stall a run with it.
const MOST_ROUNDS: u32 = 1_000_000;

/// The argument `encrypted`.
#[derive(Clone, Copy)]
pub enum Method {
    Md5,
    Scram,
    Unencrypted,
}

impl FromValue for Method {
    fn from_value(value: Value) -> Result<Self> {
        match (value.as_bool(), value.as_str()) {
            (Some(true), _) | (_, Some("md5")) => Ok(Self::Md5),
            (_, Some("scram-sha-256")) => Ok(Self::Scram),
            (Some(false), _) => Ok(Self::Unencrypted),
            _ => Err(Error::usage(format!("expected md5 or scram-sha-256, found {value}"))),
        }
    }
}

impl Method {
    /// What the server is to store. A password that is a hash already stays as it is.
    pub fn hash(self, role: &str, password: &str) -> Result<String> {
        match self {
            _ if is_hash(password) => Ok(password.into()),
            Self::Md5 => md5(role, password),
            Self::Scram => {
                let mut salt = [0; 16];
                getrandom::fill(&mut salt).map_err(|error| Error::new(format!("no random salt: {error}")))?;
                scram(password, &salt, USUAL_ROUNDS)
            }
            Self::Unencrypted => {
                Err(Error::usage("PostgreSQL stores no unencrypted password; use 'encrypted: scram-sha-256'"))
            }
        }
    }

    /// Whether `stored` is this password, hashed by this method.
    pub fn matches(self, role: &str, password: &str, stored: &str) -> Result<bool> {
        Ok(match (self, scram_settings(stored)) {
            _ if is_hash(password) => password == stored,
            (Self::Md5, _) => md5(role, password)? == stored,
            (Self::Scram, Some((rounds @ ..=MOST_ROUNDS, salt))) => scram(password, &salt, rounds)? == stored,
            _ => false,
        })
    }
}

fn is_hash(password: &str) -> bool {
    let is_md5 = |hex: &str| hex.len() == 32 && hex.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    password.strip_prefix("md5").is_some_and(is_md5) || scram_settings(password).is_some()
}

fn md5(role: &str, password: &str) -> Result<String> {
    Ok(format!("md5{}", digest::hex("md5", format!("{password}{role}").as_bytes())?))
}

/// The rounds and the salt of a SCRAM hash.
fn scram_settings(hash: &str) -> Option<(u32, Vec<u8>)> {
    let (rounds, salt) = hash.strip_prefix(SCRAM)?.split_once('$')?.0.split_once(':')?;
    Some((rounds.parse().ok()?, STANDARD.decode(salt).ok()?))
}

/// RFC 5802's stored key and server key. Like the server, it takes a password that SASLprep refuses as it is.
fn scram(password: &str, salt: &[u8], rounds: u32) -> Result<String> {
    let password = stringprep::saslprep(password).unwrap_or(password.into());
    let hmac = |key: &[u8], message: &[u8]| digest::hmac("sha256", key, message);
    let (mut block, mut salted) = ([salt, &1u32.to_be_bytes()].concat(), [0; 32]);
    for _ in 0..rounds {
        block = hmac(password.as_bytes(), &block)?;
        salted.iter_mut().zip(&block).for_each(|(sum, byte)| *sum ^= byte);
    }
    let stored_key = STANDARD.encode(digest::of("sha256", &hmac(&salted, b"Client Key")?)?);
    let server_key = STANDARD.encode(hmac(&salted, b"Server Key")?);
    Ok(format!("{SCRAM}{rounds}:{}${stored_key}:{server_key}", STANDARD.encode(salt)))
}
