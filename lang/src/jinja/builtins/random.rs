//! Filters that draw lots. With a seed they draw the same as Python.

use base64::Engine as _;

use super::prelude::*;
use crate::digest;
use crate::error::Error;
use crate::random::Random;

pub const FILTERS: Table = &[
    ("random", Full(choice)),
    ("random_sample", With(sample)),
    ("random_shuffle", With(|items, args| draw(items.items()?, None, args.optional("seed")?.given()))),
    ("random_str", Plain(text)),
    ("random_hash", With(hash)),
    ("rand_str", With(hash)),
    ("gen_mac", Plain(mac_address)),
];

fn entropy(count: usize) -> Result<Vec<u8>> {
    limits::text(count)?;
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map_err(|cause| Error::new(format!("no random numbers: {cause}")))?;
    Ok(bytes)
}

fn number_of(bytes: &[u8]) -> u128 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

fn choice(engine: &Engine, items: Obj, args: Args) -> Result<Obj> {
    args.none()?;
    let mut items = items.items()?;
    Ok(match number_of(&entropy(16)?).checked_rem(items.len() as u128) {
        Some(place) => items.swap_remove(place as usize),
        None => engine.missing("an empty sequence has no item to choose".into()),
    })
}

fn sample(items: Obj, args: Args) -> Result<Obj> {
    let [size, seed] = args.bind(["size", "seed"])?;
    draw(
        items.items()?,
        Some(size.needed()?.int()?.try_into().ok().context("the size is negative")?),
        seed.given(),
    )
}

fn draw(items: Vec<Obj>, size: Option<usize>, seed: Option<Obj>) -> Result<Obj> {
    let seed = seed.map(|seed| seed.text().map(|text| text.as_bytes().to_vec())).transpose()?;
    Random::from_digest_of(seed.as_deref())?.sample(&items, size.unwrap_or(items.len())).map(Obj::from)
}

fn text(length: Obj) -> Result<Obj> {
    let length = length.int()?.try_into().ok().context("the length is negative")?;
    Ok(base64::engine::general_purpose::STANDARD.encode(entropy(length)?)[..length].into())
}

fn hash(highest: Obj, args: Args) -> Result<Obj> {
    let number = number_of(&entropy(16)?) % (highest.int()?.unsigned_abs() + 1);
    digest::hex(&args.optional("hash_type")?.str("md5")?, number.to_string().as_bytes()).map(Obj::from)
}

fn mac_address(prefix: Obj) -> Result<Obj> {
    Ok(entropy(3)?.iter().fold(prefix.text()?.into_owned(), |mac, byte| format!("{mac}:{byte:02X}")).into())
}
