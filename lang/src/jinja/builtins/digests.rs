//! Salt's filters for digests and base64.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::prelude::*;
use crate::digest;

pub const FILTERS: Table = &[
    ("md5", Plain(|value| digest::hex("md5", value.bytes()?).map(Obj::from))),
    ("sha1", Plain(|value| digest::hex("sha1", value.bytes()?).map(Obj::from))),
    ("sha256", Plain(|value| digest::hex("sha256", value.bytes()?).map(Obj::from))),
    ("sha512", Plain(|value| digest::hex("sha512", value.bytes()?).map(Obj::from))),
    ("base64_encode", Plain(|value| Obj::checked_text(STANDARD.encode(value.bytes()?)))),
    ("base64_decode", Plain(decode)),
    ("hmac", With(has_signature)),
    ("hmac_compute", Pair(|message, key| Ok(digest::to_hex(&sign(&message, &key)?).into()))),
    ("uuid", Plain(uuid)),
];

/// The namespace of the UUIDs that Salt makes from names.
const NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

/// As in Python, line breaks and anything else outside the alphabet are passed over.
fn decode(value: Obj) -> Result<Obj> {
    let digits = value.bytes()?.iter().filter(|it| it.is_ascii_alphanumeric() || b"+/=".contains(it));
    let tolerant = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
    let decoded =
        GeneralPurpose::new(&base64::alphabet::STANDARD, tolerant).decode(Vec::from_iter(digits.copied()));
    let text = String::from_utf8(decoded.context("bad base64")?);
    Ok(text.map_or_else(|binary| Obj::Bytes(binary.as_bytes().into()), Obj::from))
}

fn sign(message: &Obj, key: &Obj) -> Result<Vec<u8>> {
    digest::hmac("sha256", key.bytes()?, message.bytes()?)
}

fn has_signature(message: Obj, args: Args) -> Result<Obj> {
    let [key, signature] = args.bind(["shared_secret", "challenge_hmac"])?;
    Ok((STANDARD.encode(sign(&message, &key.needed()?)?).as_bytes() == signature.needed()?.bytes()?).into())
}

/// Version 5 of RFC 4122.
fn uuid(name: Obj) -> Result<Obj> {
    let mut bytes = digest::of("sha1", &[&NAMESPACE.to_be_bytes(), name.bytes()?].concat())?;
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| digest::to_hex(&bytes[part])).join("-").into())
}
