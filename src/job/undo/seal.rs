//! Encrypts contents with their own digest for a key, so that equal ones are still stored once, and a secret among
//! them is in no file as plain text. Only the log has the digest.

use std::io::{self, Read, Write};

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use sha2::{Digest, Sha256};

const CHUNK: u64 = 128 << 10;
const TAG: u64 = 16;

fn hex(hasher: Sha256) -> String {
    let digits = hasher.finalize().into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// Reads up to `most` bytes in chunks, of which only the last is short.
fn each_chunk(
    source: impl Read,
    (most, length): (u64, u64),
    mut take: impl FnMut(u64, &mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let (mut rest, mut chunk) = (source.take(most), Vec::with_capacity((most.min(length) + TAG) as usize));
    for number in 0.. {
        chunk.clear();
        if rest.by_ref().take(length).read_to_end(&mut chunk)? == 0 {
            break;
        }
        take(number, &mut chunk)?;
    }
    Ok(())
}

/// The SHA-256 of up to `most` bytes, and their number.
pub fn digest_of(source: impl Read, most: u64) -> io::Result<(String, u64)> {
    let (mut hasher, mut size) = (Sha256::new(), 0);
    each_chunk(source, (most, CHUNK), |_, chunk| {
        hasher.update(&chunk);
        size += chunk.len() as u64;
        Ok(())
    })?;
    Ok((hex(hasher), size))
}

/// What sealed contents are called, which does not give their key away.
pub fn name(digest: &str) -> String {
    hex(Sha256::new_with_prefix("name ").chain_update(digest))
}

pub fn sealed_size(size: u64) -> u64 {
    size.saturating_add(size.div_ceil(CHUNK) * TAG)
}

fn key(digest: &str) -> io::Result<LessSafeKey> {
    let bytes = Sha256::new_with_prefix("key ").chain_update(digest).finalize();
    UnboundKey::new(&CHACHA20_POLY1305, &bytes).map(LessSafeKey::new).map_err(|_| not_recorded())
}

/// A key is that of one text, so a chunk's number will do.
fn nonce(number: u64) -> Nonce {
    let mut bytes = [0; 12];
    bytes[4..].copy_from_slice(&number.to_be_bytes());
    Nonce::assume_unique_for_key(bytes)
}

fn not_recorded() -> io::Error {
    io::Error::other("the contents are not those that were recorded")
}

/// Fails unless the first `size` bytes have the digest. What follows them, as in a log that grows, is left out.
pub fn seal(plain: impl Read, size: u64, digest: &str, mut sealed: impl Write) -> io::Result<()> {
    let (key, mut hasher) = (key(digest)?, Sha256::new());
    each_chunk(plain, (size, CHUNK), |number, chunk| {
        hasher.update(&chunk);
        key.seal_in_place_append_tag(nonce(number), Aad::empty(), chunk).map_err(|_| not_recorded())?;
        sealed.write_all(chunk)
    })?;
    if hex(hasher) == digest { Ok(()) } else { Err(not_recorded()) }
}

/// Fails unless the contents have the digest, perhaps after it has written some.
pub fn open(sealed: impl Read, digest: &str, mut plain: impl Write) -> io::Result<()> {
    let (key, mut hasher) = (key(digest)?, Sha256::new());
    each_chunk(sealed, (u64::MAX, CHUNK + TAG), |number, chunk| {
        let opened = key.open_in_place(nonce(number), Aad::empty(), chunk).map_err(|_| not_recorded())?;
        hasher.update(&opened);
        plain.write_all(opened)
    })?;
    if hex(hasher) == digest { Ok(()) } else { Err(not_recorded()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contents_of_any_length_come_back_unless_they_are_cut_short() {
        for size in [0, 1, CHUNK, CHUNK + 1] {
            let (plain, mut sealed, mut opened) = (vec![b'x'; size as usize], Vec::new(), Vec::new());
            let (digest, _) = digest_of(&plain[..], size).unwrap();
            seal(&plain[..], size, &digest, &mut sealed).unwrap();
            open(&sealed[..], &digest, &mut opened).unwrap();
            assert!(opened == plain && sealed.len() as u64 == sealed_size(size));
            let cut = &sealed[..sealed.len().saturating_sub(1 + TAG as usize)];
            assert_eq!(open(cut, &digest, io::sink()).is_ok(), size == 0);
        }
    }
}
