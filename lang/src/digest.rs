//! Message digests by the names that Salt uses, of bytes or of a stream.

use std::fmt::Write as _;
use std::fs::File;
use std::io;
use std::path::Path;

use hmac::{EagerHash, Hmac, KeyInit, Mac};
use sha2::digest::DynDigest;

use crate::error::{Context, Error, Result};

/// Each algorithm with the number of hex digits in its digest.
pub const ALGORITHMS: [(&str, usize); 6] =
    [("md5", 32), ("sha1", 40), ("sha224", 56), ("sha256", 64), ("sha384", 96), ("sha512", 128)];

/// A digest in the making. Write to it, then finish it.
pub struct Hasher(Box<dyn DynDigest>);

impl Hasher {
    pub fn new(algorithm: &str) -> Result<Self> {
        Ok(Self(match algorithm {
            "md5" => Box::new(md5::Md5::default()),
            "sha1" => Box::new(sha1::Sha1::default()),
            "sha224" => Box::new(sha2::Sha224::default()),
            "sha256" => Box::new(sha2::Sha256::default()),
            "sha384" => Box::new(sha2::Sha384::default()),
            "sha512" => Box::new(sha2::Sha512::default()),
            _ => return Err(unknown(algorithm)),
        }))
    }

    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut digest = vec![0; self.0.output_size()];
        self.0.finalize_into_reset(&mut digest).expect("the buffer has the digest's size");
        digest
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The raw digest.
pub fn of(algorithm: &str, bytes: &[u8]) -> Result<Vec<u8>> {
    let mut hasher = Hasher::new(algorithm)?;
    hasher.update(bytes);
    Ok(hasher.finish())
}

pub fn hex(algorithm: &str, bytes: &[u8]) -> Result<String> {
    of(algorithm, bytes).map(|digest| to_hex(&digest))
}

pub fn hex_of_file(algorithm: &str, path: &Path) -> Result<String> {
    let mut hasher = Hasher::new(algorithm)?;
    let feed = |file: File| io::copy(&mut io::BufReader::with_capacity(1 << 16, file), &mut hasher);
    File::open(path).and_then(feed).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(to_hex(&hasher.finish()))
}

pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::with_capacity(bytes.len() * 2), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

pub fn hmac(algorithm: &str, key: &[u8], message: &[u8]) -> Result<Vec<u8>> {
    fn with<D: EagerHash>(key: &[u8], message: &[u8]) -> Vec<u8> {
        let mac = Hmac::<D>::new_from_slice(key).expect("HMAC takes a key of any length");
        mac.chain_update(message).finalize().into_bytes().to_vec()
    }
    Ok(match algorithm {
        "md5" => with::<md5::Md5>(key, message),
        "sha1" => with::<sha1::Sha1>(key, message),
        "sha224" => with::<sha2::Sha224>(key, message),
        "sha256" => with::<sha2::Sha256>(key, message),
        "sha384" => with::<sha2::Sha384>(key, message),
        "sha512" => with::<sha2::Sha512>(key, message),
        _ => return Err(unknown(algorithm)),
    })
}

fn unknown(algorithm: &str) -> Error {
    let known = ALGORITHMS.map(|(name, _)| name).join(", ");
    Error::usage(format!("unknown hash type '{algorithm}'; use one of {known}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_match_the_published_vectors() {
        assert_eq!(hex("md5", b"abc").unwrap(), "900150983cd24fb0d6963f7d28e17f72");
        assert_eq!(
            to_hex(&hmac("sha256", b"Jefe", b"what do ya want for nothing?").unwrap()),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
        );
        for (name, digits) in ALGORITHMS {
            assert_eq!(hex(name, b"").unwrap().len(), digits);
        }
    }
}
