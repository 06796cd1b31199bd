//! Random choices. With a seed they are Python's, so a tree that spreads its cron jobs by id keeps its times.

use std::collections::HashSet;

use crate::error::{Context, Error, Result};
use crate::value::Value;

const WORDS: usize = 624;

pub enum Random {
    /// The system's generator, which is fit for passwords.
    System,
    /// The Mersenne Twister: its state, and the place of the next word in it.
    Seeded(Box<[u32; WORDS]>, usize),
}

impl Random {
    /// As Python's `random.Random(seed)`; with a null, the system's generator.
    pub fn new(seed: &Value) -> Result<Self> {
        let number = match seed {
            Value::Null => return Ok(Self::System),
            Value::Int(number) => number.unsigned_abs().to_be_bytes().to_vec(),
            Value::Str(text) => [text.as_bytes(), &crate::digest::of("sha512", text.as_bytes())?].concat(),
            other => {
                return Err(Error::usage(format!(
                    "a seed must be an integer or a string, not {}",
                    other.kind()
                )));
            }
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let mut key: Vec<u32> = number.rchunks(4).map(word).collect();
        while key.len() > 1 && key.last() == Some(&0) {
            key.pop();
        }
        Ok(Self::Seeded(initial_state(&key), 0))
    }

    /// As Salt seeds a sample or a shuffle.
    pub fn from_digest_of(seed: Option<&[u8]>) -> Result<Self> {
        Self::new(&seed.map(|seed| crate::digest::hex("sha512", seed)).transpose()?.into())
    }

    fn word(&mut self) -> Result<u32> {
        let Self::Seeded(state, place) = self else {
            return getrandom::u32().ok().context("the system has no random numbers");
        };
        let at = std::mem::replace(place, (*place + 1) % WORDS);
        let joined = state[at] & 0x8000_0000 | state[*place] & 0x7fff_ffff;
        state[at] = state[(at + 397) % WORDS] ^ joined >> 1 ^ if joined & 1 == 0 { 0 } else { 0x9908_b0df };
        let mut word = state[at] ^ state[at] >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        Ok(word ^ word >> 18)
    }

    /// A number from zero up to, but not including, `limit`.
    pub fn below(&mut self, limit: u64) -> Result<u64> {
        let bits = 1 + limit.checked_ilog2().context("there is nothing to choose from")?;
        loop {
            let low = u64::from(self.word()?);
            let drawn = if bits <= 32 {
                low >> (32 - bits)
            } else {
                low | u64::from(self.word()? >> (64 - bits)) << 32
            };
            if drawn < limit {
                return Ok(drawn);
            }
        }
    }

    /// `count` of the items, none twice. Python draws in one of two ways, by which needs less memory.
    pub fn sample<T: Clone>(&mut self, items: &[T], count: usize) -> Result<Vec<T>> {
        if count > items.len() {
            return Err(Error::usage(format!("cannot choose {count} of {} items", items.len())));
        }
        let table = if count > 5 { 4_usize.pow((count * 3 - 1).ilog(4) + 1) } else { 0 };
        if items.len() <= 21 + table {
            let mut pool = items.to_vec();
            return (0..count)
                .map(|_| Ok(pool.swap_remove(self.below(pool.len() as u64)? as usize)))
                .collect();
        }
        let (mut taken, mut chosen) = (HashSet::new(), Vec::new());
        while chosen.len() < count {
            let place = self.below(items.len() as u64)? as usize;
            chosen.extend(taken.insert(place).then(|| items[place].clone()));
        }
        Ok(chosen)
    }
}

/// MT19937's seeding from an array.
fn initial_state(key: &[u32]) -> Box<[u32; WORDS]> {
    let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
    let mut state = Box::new([19_650_218_u32; WORDS]);
    for at in 1..WORDS {
        state[at] = spread(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
    }
    let mut places = (1..WORDS).cycle();
    let mut stir = |factor, addend: &dyn Fn(usize) -> u32| {
        let at = places.next().unwrap_or(1);
        state[at] = (state[at] ^ spread(state[at - 1], factor)).wrapping_add(addend(at));
        state[0] = if at == WORDS - 1 { state[at] } else { state[0] };
    };
    for (index, word) in key.iter().enumerate().cycle().take(WORDS.max(key.len())) {
        stir(1_664_525, &|_| word.wrapping_add(index as u32));
    }
    for _ in 1..WORDS {
        stir(1_566_083_941, &|at| (at as u32).wrapping_neg());
    }
    state[0] = 0x8000_0000;
    state
}
