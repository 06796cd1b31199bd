//! Between a file's bytes and text, with nothing lost on the way there and back.

use std::borrow::Cow;

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::value::Value;

use crate::function::FromValue;

/// A byte that is not UTF-8 is held as this private-use code plus its value.
const ESCAPES: u32 = 0x10_FE00;

/// What Windows-1252 has in place of Latin-1's control codes from 0x80 on.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Utf8,
    /// UTF-16 or UTF-32, by the bytes in a unit.
    Wide {
        width: usize,
        big_endian: bool,
    },
    Ascii,
    Latin1,
    Windows1252,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    form: Form,
    /// Whether the bytes begin with a byte order mark.
    marked: bool,
}

/// By one of Python's names.
impl FromValue for Encoding {
    fn from_value(value: Value) -> Result<Self> {
        let wide = |width, big_endian| Form::Wide { width, big_endian };
        let (form, marked) = match &*value.text().to_lowercase().replace(['-', '_', ' '], "") {
            "utf8" => (Form::Utf8, false),
            "utf8sig" => (Form::Utf8, true),
            "utf16" => (wide(2, false), true),
            "utf16le" => (wide(2, false), false),
            "utf16be" => (wide(2, true), false),
            "utf32" => (wide(4, false), true),
            "utf32le" => (wide(4, false), false),
            "utf32be" => (wide(4, true), false),
            "ascii" | "usascii" => (Form::Ascii, false),
            "latin1" | "latin" | "iso88591" => (Form::Latin1, false),
            "cp1252" | "windows1252" => (Form::Windows1252, false),
            _ => return Err(Error::usage(format!("saltern does not support the encoding '{value}'"))),
        };
        Ok(Self { form, marked })
    }
}

impl Encoding {
    pub const UTF8: Self = Self { form: Form::Utf8, marked: false };

    /// What the byte order mark says, if there is one.
    pub(super) fn by_mark(bytes: &[u8]) -> Option<Self> {
        let form = match bytes {
            [0xef, 0xbb, 0xbf, ..] => Form::Utf8,
            [0xff, 0xfe, 0, 0, ..] => Form::Wide { width: 4, big_endian: false },
            [0, 0, 0xfe, 0xff, ..] => Form::Wide { width: 4, big_endian: true },
            [0xff, 0xfe, ..] => Form::Wide { width: 2, big_endian: false },
            [0xfe, 0xff, ..] => Form::Wide { width: 2, big_endian: true },
            _ => return None,
        };
        Some(Self { form, marked: true })
    }

    pub(super) fn decode(self, bytes: &[u8]) -> Result<String> {
        let mut text = match self.form {
            Form::Utf8 | Form::Ascii => escape_invalid(bytes).into_owned(),
            Form::Latin1 | Form::Windows1252 => bytes.iter().map(|&byte| self.letter(byte)).collect(),
            Form::Wide { width, big_endian } => {
                let join = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
                let units = bytes
                    .chunks(width)
                    .map(|it| if big_endian { it.iter().fold(0, join) } else { it.iter().rfold(0, join) });
                let text: Option<String> = match width {
                    2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect(),
                    _ => units.map(char::from_u32).collect(),
                };
                text.filter(|_| bytes.len().is_multiple_of(width))
                    .with_context(|| format!("it is not UTF-{}", width * 8))?
            }
        };
        if self.marked && text.starts_with('\u{feff}') {
            text.remove(0);
        }
        Ok(text)
    }

    fn letter(self, byte: u8) -> char {
        let special = byte.checked_sub(0x80).filter(|_| self.form == Form::Windows1252);
        special.and_then(|place| WINDOWS_1252.chars().nth(place.into())).unwrap_or(byte.into())
    }

    /// `errors` is Python's name for what to do with a letter that the encoding lacks.
    pub fn encode(self, text: &str, errors: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        for letter in self.marked.then_some('\u{feff}').into_iter().chain(text.chars()) {
            if self.push(letter, &mut bytes) {
                continue;
            }
            let code = u32::from(letter);
            let stand_in = match errors {
                "ignore" => String::new(),
                "replace" => "?".to_owned(),
                "xmlcharrefreplace" => format!("&#{code};"),
                "backslashreplace" if code < 0x100 => format!("\\x{code:02x}"),
                "backslashreplace" if code < 0x1_0000 => format!("\\u{code:04x}"),
                "backslashreplace" => format!("\\U{code:08x}"),
                _ => bail!("the encoding has no '{letter}', and encoding_errors is '{errors}'"),
            };
            bytes.extend(stand_in.bytes());
        }
        Ok(bytes)
    }

    fn push(self, letter: char, bytes: &mut Vec<u8>) -> bool {
        match (self.form, escaped_byte(letter)) {
            (Form::Wide { width: 2, big_endian }, _) => {
                let order = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                bytes.extend(letter.encode_utf16(&mut [0; 2]).iter().flat_map(|&unit| order(unit)));
            }
            (Form::Wide { big_endian: true, .. }, _) => bytes.extend(u32::from(letter).to_be_bytes()),
            (Form::Wide { .. }, _) => bytes.extend(u32::from(letter).to_le_bytes()),
            (_, Some(byte)) => bytes.push(byte),
            (Form::Utf8, _) => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
            _ if letter.is_ascii() => bytes.push(letter as u8),
            (Form::Ascii, _) => return false,
            _ => match (0x80..=0xff).find(|&byte| self.letter(byte) == letter) {
                Some(byte) => bytes.push(byte),
                None => return false,
            },
        }
        true
    }
}

fn escaped_byte(letter: char) -> Option<u8> {
    u8::try_from(u32::from(letter).checked_sub(ESCAPES)?).ok()
}

/// Text in which each byte that is not UTF-8 has a letter standing for it.
pub(super) fn escape_invalid(bytes: &[u8]) -> Cow<'_, str> {
    let is_escape = |letter| escaped_byte(letter).is_some();
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains(is_escape)
    {
        return text.into();
    }
    let escape = |byte: u8| char::from_u32(ESCAPES + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            // One of our own letters that really is in the file must not come back as a single byte.
            if is_escape(letter) {
                text.extend(letter.encode_utf8(&mut [0; 4]).bytes().filter_map(escape));
            } else {
                text.push(letter);
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(escape));
    }
    text.into()
}

/// A line to show. One that was not UTF-8 is taken for Latin-1.
pub(super) fn readable(line: &str) -> Cow<'_, str> {
    if !line.contains(|letter| escaped_byte(letter).is_some()) {
        return line.into();
    }
    Encoding::UTF8.encode(line, "strict").unwrap_or_default().into_iter().map(char::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_survive_being_text() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces: [&[u8]; 6] = [b"a", b"\xff", b"\xc3", "é".as_bytes(), "\u{10fe41}".as_bytes(), b"\x81"];
        for name in ["utf-8", "latin-1", "cp1252"].iter().cycle().take(600) {
            let encoding = Encoding::from_value((*name).into()).unwrap();
            let bytes: Vec<u8> = (0..8).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect();
            assert_eq!(
                encoding.encode(&encoding.decode(&bytes).unwrap(), "strict").unwrap(),
                bytes,
                "{name}"
            );
        }
    }
}
