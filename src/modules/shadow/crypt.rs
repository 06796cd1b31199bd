//! The `$5$` and `$6$` password hashes, as "Unix crypt using SHA-256 and SHA-512" defines them.

use lang::random::Random;
use sha_crypt::{Params, sha256_crypt, sha512_crypt};

use crate::function::prelude::*;

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const MAX_SALT: usize = 16;
/// As in libxcrypt. The work grows with the square of the length.
const MAX_PASSWORD: usize = 512;

pub fn random_salt() -> Result<String> {
    (0..MAX_SALT).map(|_| Ok(letter(Random::System.below(64)? as usize))).collect()
}

pub fn hash(algorithm: &str, password: &str, salt: &str) -> Result<String> {
    if !salt.is_ascii() || salt.contains(['$', ':', '\n']) {
        bail!("{salt:?} is not a valid salt");
    }
    if password.len() > MAX_PASSWORD {
        bail!("a password may have at most {MAX_PASSWORD} bytes");
    }
    let salt = &salt[..salt.len().min(MAX_SALT)];
    let (key, rounds) = (password.as_bytes(), Params::default());
    // The crate's own formatter would encode the salt and name the rounds, and so give other hashes than Salt.
    Ok(match algorithm {
        "sha256" => format!("$5${salt}${}", encode(&sha256_crypt(key, salt.as_bytes(), rounds))),
        "sha512" => format!("$6${salt}${}", encode(&sha512_crypt(key, salt.as_bytes(), rounds))),
        other => bail!("saltern hashes passwords with sha256 or sha512, not with {other}"),
    })
}

/// Takes a byte from each third of the digest at a time, and turns each such triple one place further.
fn encode(digest: &[u8]) -> String {
    let third = digest.len() / 3;
    let mut groups: Vec<Vec<u8>> =
        (0..third).map(|at| (0..3).map(|part| digest[at + part * third]).collect()).collect();
    for (at, triple) in groups.iter_mut().enumerate() {
        if digest.len() == 64 { triple.rotate_left(at % 3) } else { triple.rotate_right(at % 3) }
    }
    groups.push(digest[3 * third..].iter().rev().copied().collect());
    let letters = |group: &Vec<u8>| {
        let bits = group.iter().fold(0, |bits, &byte| bits << 8 | usize::from(byte));
        (0..=group.len()).map(move |place| letter(bits >> (6 * place)))
    };
    groups.iter().flat_map(letters).collect()
}

fn letter(bits: usize) -> char {
    ALPHABET[bits % 64].into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn hashes_match_those_of_openssl() {
        let hash = |algorithm| super::hash(algorithm, "Hello world!", "saltstring").unwrap();
        assert_eq!(hash("sha256"), "$5$saltstring$5B8vYYiY.CVt1RlTTf8KbXBH3hsxY/GNooZaBBGWEc5");
        assert_eq!(
            hash("sha512"),
            "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1"
        );
    }
}
