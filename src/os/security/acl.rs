//! Security identifiers and access lists in their binary form, which [MS-DTYP] 2.4 gives.
#![cfg_attr(all(unix, not(test)), allow(dead_code))]

use std::fmt::{self, Display};

/// An account.
#[derive(Clone, Debug, PartialEq)]
pub struct Sid(pub(super) Vec<u8>);

impl Sid {
    /// Reads the form `S-1-5-32-544`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.strip_prefix("S-1-")?.split('-');
        let authority: u32 = numbers.next()?.parse().ok()?;
        let parts: Vec<u32> = numbers.map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let count = u8::try_from(parts.len()).ok().filter(|&count| count <= 15)?;
        let head = [1, count, 0, 0].into_iter().chain(authority.to_be_bytes());
        Some(Self(head.chain(parts.into_iter().flat_map(u32::to_le_bytes)).collect()))
    }

    fn at_start_of(bytes: &[u8]) -> Option<Self> {
        Some(Self(bytes.get(..8 + 4 * usize::from(*bytes.get(1)?))?.to_vec()))
    }
}

impl Display for Sid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let authority = self.0.iter().take(8).skip(2).fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        write!(out, "S-1-{authority}")?;
        let mut parts = self.0.as_chunks().0.iter().skip(2);
        parts.try_for_each(|&part| write!(out, "-{}", u32::from_le_bytes(part)))
    }
}

/// One entry of an access list.
#[derive(Clone, Debug, PartialEq)]
pub struct Ace {
    pub kind: u8,
    pub flags: u8,
    pub rights: u32,
    /// The account. In entries of the rarer kinds there is more, such as a condition, which is kept as it is.
    body: Vec<u8>,
}

impl Ace {
    pub const GRANT: u8 = 0;
    pub const DENY: u8 = 1;
    pub const INHERITED: u8 = 0x10;
    pub const FULL_CONTROL: u32 = 0x1f_01ff;
    pub const READ_AND_EXECUTE: u32 = 0x12_00a9;

    pub fn new(kind: u8, flags: u8, rights: u32, account: &Sid) -> Self {
        Self { kind, flags, rights, body: account.0.clone() }
    }

    /// That of a plain grant or denial.
    pub fn account(&self) -> Option<Sid> {
        Sid::at_start_of(&self.body).filter(|_| matches!(self.kind, Self::GRANT | Self::DENY))
    }

    pub fn is_inherited(&self) -> bool {
        self.flags & Self::INHERITED != 0
    }

    /// Of any kind: plain, for an object, with a condition, or both.
    pub fn denies(&self) -> bool {
        matches!(self.kind, Self::DENY | 6 | 10 | 12)
    }
}

pub(super) fn decode(acl: &[u8]) -> Option<Vec<Ace>> {
    let (&[_, _, _, _, low, high, _, _], mut rest) = acl.split_first_chunk()?;
    let next = |_| {
        let &[kind, flags, low, high, a, b, c, d] = rest.first_chunk()?;
        let entry;
        (entry, rest) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
        Some(Ace { kind, flags, rights: u32::from_le_bytes([a, b, c, d]), body: entry.get(8..)?.to_vec() })
    };
    (0..u16::from_le_bytes([low, high])).map(next).collect()
}

/// Nothing if there are more entries than a list can hold.
pub(super) fn encode(entries: &[Ace]) -> Option<Vec<u8>> {
    let short = |number: usize| u16::try_from(number).ok().map(u16::to_le_bytes);
    let mut body = Vec::new();
    for Ace { kind, flags, rights, body: rest } in entries {
        body.extend([&[*kind, *flags], &short(8 + rest.len())?, &rights.to_le_bytes()[..], rest].concat());
    }
    // Entries for objects need the later revision.
    let revision = if entries.iter().all(|entry| entry.kind <= Ace::DENY) { 2 } else { 4 };
    Some([&[revision, 0], &short(8 + body.len())?, &short(entries.len())?, &[0, 0], &body[..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADMINISTRATORS: [u8; 16] = [1, 2, 0, 0, 0, 0, 0, 5, 32, 0, 0, 0, 0x20, 2, 0, 0];

    #[test]
    fn an_identifier_is_read_and_written() {
        let sid = Sid::parse("S-1-5-32-544").unwrap();
        assert_eq!((&sid.0[..], &*sid.to_string()), (&ADMINISTRATORS[..], "S-1-5-32-544"));
        for text in ["Users", "S-1-", "S-1-5-x", "S-1-5-4294967296", &format!("S-1-5{}", "-1".repeat(16))] {
            assert_eq!(Sid::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_list_is_read_and_written_and_one_cut_short_is_refused() {
        let bytes = [&[2, 0, 32, 0, 1, 0, 0, 0, 1, 3, 24, 0, 0xff, 1, 0x1f, 0][..], &ADMINISTRATORS].concat();
        let entries = [Ace::new(Ace::DENY, 3, Ace::FULL_CONTROL, &Sid(ADMINISTRATORS.into()))];
        assert_eq!(decode(&bytes).unwrap(), entries);
        assert_eq!(encode(&entries).unwrap(), bytes);
        assert!((0..bytes.len()).all(|length| decode(&bytes[..length]).is_none()));
        assert_eq!(encode(&vec![entries[0].clone(); 3000]), None);
    }
}
