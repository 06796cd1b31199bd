//! Random choices. With a seed they are Python's, so a tree that spreads its cron jobs by id keeps its times.

use std::collections::HashSet;

use mt19937::MT19937;
use rand_core::Rng;

use crate::error::{Context, Error, Result};
use crate::value::Value;

pub enum Random {
    /// The system's generator, which is fit for passwords.
    System,
    Seeded(Box<MT19937>),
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
        Ok(Self::Seeded(MT19937::new_with_slice_seed(&key).into()))
    }

    /// As Salt seeds a sample or a shuffle.
    pub fn from_digest_of(seed: Option<&[u8]>) -> Result<Self> {
        Self::new(&seed.map(|seed| crate::digest::hex("sha512", seed)).transpose()?.into())
    }

    fn word(&mut self) -> Result<u32> {
        match self {
            Self::System => getrandom::u32().ok().context("the system has no random numbers"),
            Self::Seeded(twister) => Ok(twister.next_u32()),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_numbers_that_python_gives() {
        let first = |seed: Value| Random::new(&seed).unwrap().below(1_000_000_000_000).unwrap();
        assert_eq!(first(Value::Int(0)), 424_533_559_245);
        assert_eq!(first(Value::Int(-1 << 70)), 538_653_608_399);
        assert_eq!(first("web1".into()), 360_006_109_426);
        // This one is longer than the generator's state.
        assert_eq!(first("web1".repeat(1000).into()), 540_394_309_578);
    }
}
