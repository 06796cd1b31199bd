//! The encodings that an `encoding` argument can name. Without one, a file is edited as the bytes that it is.

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::value::Value;

use super::verbatim;
use crate::function::FromValue;

const MARK: char = '\u{feff}';

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    /// UTF-8 where it is that, and any other bytes as they are.
    Verbatim,
    /// UTF-16 or UTF-32, by the bytes in a unit.
    Wide {
        width: usize,
        big_endian: bool,
    },
    /// ASCII or Latin-1: a byte for each code up to this one.
    UpTo(u8),
    CodePage(&'static encoding_rs::Encoding),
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
        let name = value.text().to_lowercase().replace(['_', ' '], "-");
        let (form, marked) = match &*name.replace('-', "") {
            "utf8" => (Form::Verbatim, false),
            "utf8sig" => (Form::Verbatim, true),
            "utf16" => (wide(2, false), true),
            "utf16le" => (wide(2, false), false),
            "utf16be" => (wide(2, true), false),
            "utf32" => (wide(4, false), true),
            "utf32le" => (wide(4, false), false),
            "utf32be" => (wide(4, true), false),
            "ascii" | "usascii" => (Form::UpTo(0x7f), false),
            "latin1" | "latin" | "iso88591" => (Form::UpTo(0xff), false),
            "cp1252" | "windows1252" => (Form::CodePage(encoding_rs::WINDOWS_1252), false),
            _ => match code_page(&name) {
                Some(page) => (Form::CodePage(page), false),
                None => return Err(Error::usage(format!("saltern does not support the encoding '{value}'"))),
            },
        };
        Ok(Self { form, marked })
    }
}

/// The web's names for several ISO encodings lead to a Windows page, which is not what Python means by them.
fn code_page(name: &str) -> Option<&'static encoding_rs::Encoding> {
    let page = encoding_rs::Encoding::for_label(name.as_bytes()).filter(|page| page.is_single_byte())?;
    page.name().strip_prefix("windows-").is_none_or(|number| name.ends_with(number)).then_some(page)
}

impl Encoding {
    pub const VERBATIM: Self = Self { form: Form::Verbatim, marked: false };

    /// UTF-16 or UTF-32, if the bytes begin with the mark of one.
    pub(super) fn declared_by(bytes: &[u8]) -> Option<Self> {
        let (width, big_endian) = match bytes {
            [0xff, 0xfe, 0, 0, ..] => (4, false),
            [0, 0, 0xfe, 0xff, ..] => (4, true),
            [0xff, 0xfe, ..] => (2, false),
            [0xfe, 0xff, ..] => (2, true),
            _ => return None,
        };
        Some(Self { form: Form::Wide { width, big_endian }, marked: true })
    }

    /// The bits in a unit.
    pub(super) fn bits(self) -> usize {
        if let Form::Wide { width, .. } = self.form { width * 8 } else { 8 }
    }

    /// The text without its byte order mark, and the encoding that writes it back as it was.
    pub(super) fn decode(mut self, bytes: &[u8]) -> Result<(String, Self)> {
        // As in Python, `utf-16` and `utf-32` leave the order of the bytes to the mark.
        self = Self::declared_by(bytes).filter(|it| self.marked && it.bits() == self.bits()).unwrap_or(self);
        let text = match self.form {
            Form::Verbatim => Some(verbatim::text(bytes).into_owned()),
            Form::UpTo(last) => {
                bytes.iter().map(|&byte| (byte <= last).then_some(char::from(byte))).collect()
            }
            Form::CodePage(page) => {
                page.decode_without_bom_handling_and_without_replacement(bytes).map(String::from)
            }
            Form::Wide { width, .. } if !bytes.len().is_multiple_of(width) => None,
            Form::Wide { width, big_endian } => {
                let join = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
                let units = bytes
                    .chunks(width)
                    .map(|it| if big_endian { it.iter().fold(0, join) } else { it.iter().rfold(0, join) });
                match width {
                    2 => char::decode_utf16(units.map(|unit| unit as u16)).map(Result::ok).collect(),
                    _ => units.map(char::from_u32).collect(),
                }
            }
        };
        let mut text = text.context("it has bytes that are not in the given encoding")?;
        if text.starts_with(MARK) {
            text.remove(0);
            self.marked = true;
        }
        Ok((text, self))
    }

    /// `errors` is Python's name for what to do with a letter that the encoding lacks.
    pub fn encode(self, text: &str, errors: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(text.len());
        if self.marked {
            self.push(MARK.encode_utf8(&mut [0; 4]), &mut bytes);
        }
        if self.push(text, &mut bytes) {
            return Ok(bytes);
        }
        for letter in text.chars() {
            if self.push(letter.encode_utf8(&mut [0; 4]), &mut bytes) {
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

    /// Adds nothing, and says so, unless the encoding has every letter.
    fn push(self, text: &str, bytes: &mut Vec<u8>) -> bool {
        match self.form {
            Form::Verbatim => bytes.extend_from_slice(&verbatim::bytes(text)),
            Form::Wide { width: 2, big_endian } => {
                let order = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                bytes.extend(text.encode_utf16().flat_map(order));
            }
            Form::Wide { big_endian, .. } => {
                let order = if big_endian { u32::to_be_bytes } else { u32::to_le_bytes };
                bytes.extend(text.chars().map(u32::from).flat_map(order));
            }
            Form::UpTo(last) if text.contains(|letter| letter > char::from(last)) => return false,
            Form::UpTo(_) => bytes.extend(text.chars().map(|letter| letter as u8)),
            Form::CodePage(page) => match page.encode(text) {
                (encoded, _, false) => bytes.extend_from_slice(&encoded),
                _ => return false,
            },
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Result<Encoding> {
        Encoding::from_value(name.into())
    }

    #[test]
    fn text_is_encoded_as_python_does() {
        for (name, bytes) in [
            ("utf-8-sig", &b"\xef\xbb\xbf\xc3\xa9\xe2\x82\xac"[..]),
            ("UTF-16", b"\xff\xfe\xe9\x00\xac\x20"),
            ("utf_32_be", b"\0\0\0\xe9\0\0\x20\xac"),
            ("cp1252", b"\xe9\x80"),
            ("iso8859_15", b"\xe9\xa4"),
        ] {
            let encoding = named(name).unwrap();
            assert_eq!(encoding.encode("é€", "strict").unwrap(), bytes, "{name}");
            assert_eq!(encoding.decode(bytes).unwrap(), ("é€".into(), encoding), "{name}");
        }
        for (name, bytes) in [("latin-1", &b"\xe9?"[..]), ("ascii", b"??"), ("cp1251", b"?\x88")] {
            assert_eq!(named(name).unwrap().encode("é€", "replace").unwrap(), bytes, "{name}");
        }
    }

    #[test]
    fn a_name_that_the_web_gives_another_meaning_is_refused() {
        assert!(["iso-8859-9", "l1", "shift_jis"].iter().all(|name| named(name).is_err()));
    }
}
