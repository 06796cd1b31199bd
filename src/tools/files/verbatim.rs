//! Any bytes as a string and back again, so that patterns can search a file whose encoding nobody has named.
//!
//! What is UTF-8 stands for itself, and each other byte has a private-use letter standing for it.

use std::borrow::Cow;

/// A byte that is not UTF-8 is held as this code plus its value.
const STAND_INS: u32 = 0x10_FE00;

fn stand_in(byte: u8) -> Option<char> {
    char::from_u32(STAND_INS + u32::from(byte))
}

fn byte_behind(letter: char) -> Option<u8> {
    u8::try_from(u32::from(letter).checked_sub(STAND_INS)?).ok()
}

fn has_stand_ins(text: &str) -> bool {
    // Each begins with this byte, and to look for a byte is far quicker.
    text.as_bytes().contains(&0xf4) && text.contains(|letter| byte_behind(letter).is_some())
}

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !has_stand_ins(text)
    {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            // One of our own letters that really is in the file must not come back as a single byte.
            if byte_behind(letter).is_some() {
                text.extend(letter.encode_utf8(&mut [0; 4]).bytes().filter_map(stand_in));
            } else {
                text.push(letter);
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(stand_in));
    }
    text.into()
}

pub fn bytes(text: &str) -> Cow<'_, [u8]> {
    if !has_stand_ins(text) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for letter in text.chars() {
        match byte_behind(letter) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
}

/// For a result, which is never written back: what is not UTF-8 shows as U+FFFD.
pub fn shown(text: &str) -> String {
    String::from_utf8_lossy(&bytes(text)).into_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_bytes_survive_being_text() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces: [&[u8]; 6] = [b"a", b"\xff", b"\xc3", "é".as_bytes(), "\u{10fe41}".as_bytes(), b"\x81"];
        for _ in 0..600 {
            let bytes: Vec<u8> = (0..8).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
            assert_eq!(super::bytes(&super::text(&bytes)), bytes);
        }
    }
}
