//! Filters that draw lots. With an integer seed they draw the same as Python.

use base64::Engine as _;

use super::prelude::*;
use crate::digest;
use crate::error::Error;

pub const FILTERS: Table = &[
    ("random", Full(choice)),
    ("random_sample", With(sample)),
    (
        "random_shuffle",
        With(|items, args| Twister::new(args.optional("seed")?.given())?.sample(items.items()?, None)),
    ),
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
    Twister::new(seed.given())?
        .sample(items.items()?, Some(size.needed()?.int()?.try_into().unwrap_or(usize::MAX)))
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

const WORDS: usize = 624;

/// MT19937. A tree that shuffles with a seed, to spread servers over hosts, keeps its order under saltern.
struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    fn new(seed: Option<Obj>) -> Result<Self> {
        let seed = match seed {
            None => number_of(&entropy(8)?),
            // Salt seeds with Python's hash of the value.
            Some(Obj::Int(-1)) => 2,
            Some(Obj::Int(number)) => number.unsigned_abs() % ((1 << 61) - 1),
            Some(other) => number_of(&digest::of("sha256", other.text()?.as_bytes())?[..8]),
        };
        let key = &[seed as u32, (seed >> 32) as u32][..1 + usize::from(seed >> 32 != 0)];
        let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        let mut state = [19_650_218; WORDS];
        for place in 1..WORDS {
            state[place] = spread(state[place - 1], 1_812_433_253).wrapping_add(place as u32);
        }
        for (round, place) in (1..WORDS).cycle().take(2 * WORDS - 1).enumerate() {
            state[place] = if round < WORDS {
                let part = round % key.len();
                (state[place] ^ spread(state[place - 1], 1_664_525))
                    .wrapping_add(key[part])
                    .wrapping_add(part as u32)
            } else {
                (state[place] ^ spread(state[place - 1], 1_566_083_941)).wrapping_sub(place as u32)
            };
            state[0] = if place == WORDS - 1 { state[place] } else { state[0] };
        }
        state[0] = 1 << 31;
        Ok(Self { state, next: 0 })
    }

    fn word(&mut self) -> u32 {
        let ahead = |distance: usize| self.state[(self.next + distance) % WORDS];
        let joined = ahead(0) & 0x8000_0000 | ahead(1) & 0x7fff_ffff;
        let mut word = ahead(397) ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        self.state[self.next] = word;
        self.next = (self.next + 1) % WORDS;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        word ^ word >> 18
    }

    fn below(&mut self, bound: usize) -> usize {
        loop {
            let drawn = (self.word() >> (bound as u32).leading_zeros()) as usize;
            if drawn < bound {
                return drawn;
            }
        }
    }

    /// Python strikes drawn items from a pool, unless they are few out of many; then it draws until one is new.
    fn sample(&mut self, mut pool: Vec<Obj>, size: Option<usize>) -> Result<Obj> {
        let size = Some(size.unwrap_or(pool.len())).filter(|&size| size <= pool.len());
        let size = size.context("the sample is negative, or larger than the list")?;
        let table = std::iter::successors(Some(1), |power| Some(power * 4)).find(|&power| power >= size * 3);
        if pool.len() <= 21 + table.filter(|_| size > 5).unwrap_or(0) {
            return Ok((0..size).map(|_| pool.swap_remove(self.below(pool.len()))).collect());
        }
        let mut places = indexmap::IndexSet::new();
        while places.len() < size {
            places.insert(self.below(pool.len()));
        }
        Ok(places.into_iter().map(|place| pool[place].clone()).collect())
    }
}
