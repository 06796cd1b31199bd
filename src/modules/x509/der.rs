//! As much of ASN.1's distinguished encoding as certificates use.

use chrono::{DateTime, Datelike, NaiveDateTime, Utc};

use crate::function::prelude::*;

pub const BOOLEAN: u8 = 0x01;
pub const INTEGER: u8 = 0x02;
pub const BITS: u8 = 0x03;
pub const OCTETS: u8 = 0x04;
pub const OID: u8 = 0x06;
pub const UTF8: u8 = 0x0c;
pub const PRINTABLE: u8 = 0x13;
pub const IA5: u8 = 0x16;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const BMP: u8 = 0x1e;
pub const SEQUENCE: u8 = 0x30;
pub const SET: u8 = 0x31;

pub const NULL: [u8; 2] = [0x05, 0];
pub const TRUE: [u8; 3] = [BOOLEAN, 1, 0xff];

/// The tag `[number]` of a plain value.
pub const fn plain(number: u8) -> u8 {
    0x80 | number
}

/// The tag `[number]` of a value that holds others.
pub const fn nested(number: u8) -> u8 {
    0xa0 | number
}

pub type Der = Vec<u8>;

pub fn tagged(tag: u8, body: impl AsRef<[u8]>) -> Der {
    let body = body.as_ref();
    let digits = body.len().to_be_bytes();
    let digits = significant(&digits);
    let long_form = (body.len() > 0x7f).then_some(0x80 | digits.len() as u8);
    [&[tag], long_form.as_slice(), digits, body].concat()
}

pub fn sequence(items: impl IntoIterator<Item = Der>) -> Der {
    tagged(SEQUENCE, items.into_iter().flatten().collect::<Der>())
}

/// Gives a value another tag, as ASN.1's `IMPLICIT` does.
pub fn retagged(tag: u8, mut value: Der) -> Der {
    value[0] = tag;
    value
}

/// A big-endian number without leading zeros, but for the one of zero.
pub fn significant(number: &[u8]) -> &[u8] {
    &number[number.iter().position(|byte| *byte != 0).unwrap_or(number.len().saturating_sub(1))..]
}

pub fn unsigned(number: &[u8]) -> Der {
    let number = significant(number);
    let sign: &[u8] = if number.first().is_none_or(|first| *first > 0x7f) { &[0] } else { &[] };
    tagged(INTEGER, [sign, number].concat())
}

pub fn integer(number: u64) -> Der {
    unsigned(&number.to_be_bytes())
}

/// A bit string in which these places are set. None may be above 15.
pub fn flags(places: impl IntoIterator<Item = usize>) -> Der {
    let word = places.into_iter().fold(0u16, |word, place| word | 0x8000 >> place);
    let length = (16 - word.trailing_zeros()).div_ceil(8) as usize;
    tagged(BITS, [&[(word.trailing_zeros() % 8) as u8], &word.to_be_bytes()[..length]].concat())
}

pub fn oid(dotted: &str) -> Result<Der> {
    let arcs: Option<Vec<u128>> = dotted.split('.').map(|arc| arc.parse().ok()).collect();
    let Some([first @ 0..=2, second @ 0..=0xffff_ffff, rest @ ..]) = arcs.as_deref() else {
        bail!("Invalid oid: {dotted}");
    };
    let mut body = Vec::new();
    for arc in std::iter::once(first * 40 + second).chain(rest.iter().copied()) {
        let higher = (1..19).rev().map(|place| arc >> (7 * place)).skip_while(|digits| *digits == 0);
        body.extend(higher.map(|digits| digits as u8 | 0x80).chain([arc as u8 & 0x7f]));
    }
    Ok(tagged(OID, body))
}

pub fn time(time: DateTime<Utc>) -> Result<Der> {
    match time.year() {
        1950..2050 => Ok(tagged(UTC_TIME, time.format("%y%m%d%H%M%SZ").to_string())),
        2050..=9999 => Ok(tagged(GENERALIZED_TIME, time.format("%Y%m%d%H%M%SZ").to_string())),
        year => bail!("a certificate can't name the year {year}"),
    }
}

/// One value that has been read.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub tag: u8,
    pub body: &'a [u8],
    /// With the tag and the length.
    pub whole: &'a [u8],
}

impl<'a> Node<'a> {
    fn first_of(bytes: &'a [u8]) -> Option<Self> {
        let (&[tag, length], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match length {
            0..=0x7f => (usize::from(length), rest),
            0x81..=0x84 => {
                let (digits, rest) = rest.split_at_checked(usize::from(length & 0x7f))?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let body = rest.get(..length)?;
        Some(Self { tag, body, whole: &bytes[..bytes.len() - rest.len() + length] })
    }

    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        Self::first_of(bytes).filter(|node| node.whole.len() == bytes.len())
    }

    /// The values in it. If it is malformed, it has none.
    pub fn items(self) -> Vec<Self> {
        let (mut items, mut rest) = (Vec::new(), self.body);
        while !rest.is_empty() {
            let Some(item) = Self::first_of(rest) else { return Vec::new() };
            rest = &rest[item.whole.len()..];
            items.push(item);
        }
        items
    }

    pub fn item(self, index: usize) -> Option<Self> {
        self.items().get(index).copied()
    }

    pub fn find(self, tag: u8) -> Option<Self> {
        self.items().into_iter().find(|item| item.tag == tag)
    }

    pub fn number(self) -> u64 {
        self.body.iter().fold(0, |number, digit| number << 8 | u64::from(*digit))
    }

    /// The bytes of a bit string.
    pub fn bits(self) -> &'a [u8] {
        self.body.get(1..).unwrap_or_default()
    }

    pub fn has_flag(self, place: usize) -> bool {
        self.bits().get(place / 8).is_some_and(|byte| byte & 0x80 >> (place % 8) != 0)
    }

    pub fn dotted(self) -> String {
        let arc = |digits: &[u8]| digits.iter().fold(0u128, |arc, digit| arc << 7 | u128::from(digit & 0x7f));
        let mut arcs = self.body.split_inclusive(|digit| *digit < 0x80).map(arc);
        let joined = arcs.next().unwrap_or_default();
        let first = (joined / 40).min(2);
        [first, joined - first * 40]
            .into_iter()
            .chain(arcs)
            .map(|arc| arc.to_string())
            .collect::<Vec<_>>()
            .join(".")
    }

    pub fn text(self) -> String {
        if self.tag != BMP {
            return String::from_utf8_lossy(self.body).into_owned();
        }
        let units: Vec<_> = self.body.as_chunks().0.iter().map(|pair| u16::from_be_bytes(*pair)).collect();
        String::from_utf16_lossy(&units)
    }

    pub fn time(self) -> Option<DateTime<Utc>> {
        let century = match (self.tag, self.body.first()?) {
            (UTC_TIME, b'0'..b'5') => "20",
            (UTC_TIME, _) => "19",
            _ => "",
        };
        Some(
            NaiveDateTime::parse_from_str(&format!("{century}{}", self.text()), "%Y%m%d%H%M%SZ")
                .ok()?
                .and_utc(),
        )
    }
}

/// `0A:1B`.
pub fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(":")
}

pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digits: Vec<_> =
        text.chars().filter(|it| *it != ':').map(|it| it.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, odd) = digits.as_chunks();
    (odd.is_empty() && !pairs.is_empty())
        .then(|| pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}
