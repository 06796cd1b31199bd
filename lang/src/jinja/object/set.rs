//! Finds a value among many at once. Unlike Python's set it takes lists and dicts, as Salt's filters do.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use super::{Obj, Part};
use crate::error::Result;
use crate::meter;

/// How far into a value its fingerprint looks. A value may contain itself.
const DEPTH: usize = 12;

/// Its members must not be changed while it lives.
#[derive(Default)]
pub struct Set {
    by_fingerprint: HashMap<u64, Vec<Obj>>,
    hasher: RandomState,
}

impl Set {
    pub fn of(items: Vec<Obj>) -> Result<Self> {
        let mut set = Self::default();
        items.iter().try_for_each(|item| set.insert(item).map(drop))?;
        Ok(set)
    }

    /// Returns whether the item is new.
    pub fn insert(&mut self, item: &Obj) -> Result<bool> {
        let fingerprint = self.fingerprint(item.defined()?, DEPTH)?;
        let alike = self.by_fingerprint.entry(fingerprint).or_insert_with(|| Vec::with_capacity(1));
        let is_new = item.position_in(alike)?.is_none();
        alike.extend(is_new.then(|| item.clone()));
        Ok(is_new)
    }

    pub fn contains(&self, item: &Obj) -> Result<bool> {
        let alike = self.by_fingerprint.get(&self.fingerprint(item.defined()?, DEPTH)?);
        Ok(item.position_in(alike.map_or(&[], Vec::as_slice))?.is_some())
    }

    /// Equal values have the same.
    fn fingerprint(&self, value: &Obj, depth: usize) -> Result<u64> {
        meter::check()?;
        let within = |part: &Obj| self.fingerprint(part, depth - 1);
        match value {
            _ if depth == 0 => Ok(0),
            Obj::Str(text) | Obj::Markup(text) => Ok(self.hasher.hash_one(text)),
            Obj::Bytes(bytes) => Ok(self.hasher.hash_one(bytes)),
            Obj::Seq(seq) => seq
                .items
                .borrow()
                .iter()
                .try_fold(1, |all, item| Ok(self.hasher.hash_one((all, within(item)?)))),
            // A sum, as the order of the entries does not count.
            Obj::Dict(dict) | Obj::View(Part::Items, dict) => {
                dict.pairs().iter().try_fold(2, |sum: u64, (key, value)| {
                    Ok(sum.wrapping_add(self.hasher.hash_one((within(key)?, within(value)?))))
                })
            }
            other => Ok(self.hasher.hash_one(other.number_to_hash())),
        }
    }
}

impl Obj {
    /// The same for `1`, `1.0` and `True`, and zero for what is no number.
    pub(super) fn number_to_hash(&self) -> i128 {
        match self {
            Self::Float(number) if number.fract() == 0.0 => *number as i128,
            Self::Float(number) => number.to_bits().into(),
            other => other.as_int().unwrap_or_default(),
        }
    }
}
