//! A run's pillar as its supervisor keeps it. Workers ask for the parts that they read, so that a large pillar
//! is not copied into each of them.

use std::sync::Arc;

use lang::error::{Context, Result};
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::{Effect, Packed};

/// About the bytes of a mapping that cost as much to send as one more question would.
const SMALL: usize = 8 << 10;

/// What there is below some keys, each of which is in the mapping that the one before it gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    Missing,
    Whole(Arc<Value>),
    /// A mapping with this many entries, which is better asked about key by key.
    Large(usize),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Query {
    /// How often the pillar had been replaced when the asking state began.
    pub edition: usize,
    pub keys: Vec<Value>,
    /// Asks for even a large mapping.
    pub whole: bool,
}

impl Part {
    pub fn within(value: &Value, keys: &[Value]) -> Self {
        below(value, keys).map_or(Self::Missing, |value| Self::Whole(value.clone().into()))
    }
}

pub fn below<'a>(value: &'a Value, keys: &[Value]) -> Option<&'a Value> {
    keys.iter().try_fold(value, |value, key| value.as_map()?.lookup(key))
}

/// The room that a value leaves, if it fits.
fn fit(room: usize, value: &Value) -> Option<usize> {
    let room = room.checked_sub(size_of::<Value>())?;
    match value {
        Value::Str(text) => room.checked_sub(text.len()),
        Value::Bytes(bytes) => room.checked_sub(bytes.len()),
        Value::List(items) => items.iter().try_fold(room, fit),
        Value::Map(map) => map.values().try_fold(room, fit),
        _ => Some(room),
    }
}

/// The pillar that a run began with, and each that has replaced it. A parallel state may outlast its own.
pub struct Editions(Vec<Edition>);

struct Edition {
    packed: Packed<Map>,
    /// Most runs never ask, as the worker that rendered the pillar has it still.
    unpacked: Option<Value>,
}

impl Editions {
    pub fn new(packed: Packed<Map>) -> Self {
        Self(vec![Edition { packed, unpacked: None }])
    }

    pub fn unpacked(packed: Packed<Map>, pillar: Value) -> Self {
        Self(vec![Edition { packed, unpacked: Some(pillar) }])
    }

    /// Keeps the pillar that an effect brings, and returns the effect as workers are to get it.
    pub fn absorb(&mut self, effect: Effect) -> Effect {
        let Effect::Pillar(packed) = effect else { return effect };
        self.0.iter_mut().for_each(|older| older.unpacked = None);
        self.0.push(Edition { packed, unpacked: None });
        Effect::PillarEdition(self.0.len() - 1)
    }

    pub fn answer(&mut self, Query { edition, keys, whole }: &Query) -> Result<Part> {
        let Edition { packed, unpacked } = self.0.get_mut(*edition).context("there is no such pillar")?;
        let pillar = match unpacked {
            Some(pillar) => pillar,
            None => unpacked.insert(packed.unpack()?.into()),
        };
        Ok(match below(pillar, keys) {
            Some(large @ Value::Map(map)) if !whole && fit(SMALL, large).is_none() => Part::Large(map.len()),
            _ => Part::within(pillar, keys),
        })
    }
}

#[cfg(test)]
mod tests {
    use lang::map;

    use super::*;

    #[test]
    fn a_large_mapping_is_sent_only_if_it_is_asked_for_and_old_editions_stay() {
        let users: Map = (0..1000).map(|uid| (uid, map! { "uid" => uid })).collect();
        let mut editions = Editions::new(Packed::new(&map! { "users" => users.clone() }).unwrap());
        let replaced = editions.absorb(Effect::Pillar(Packed::new(&Map::new()).unwrap()));
        assert!(matches!(replaced, Effect::PillarEdition(1)));
        let mut ask = |edition, keys: &[Value], whole| {
            editions.answer(&Query { edition, keys: keys.into(), whole }).unwrap()
        };
        let whole = |map: Map| Part::Whole(Arc::new(map.into()));
        assert_eq!(ask(0, &["users".into()], false), Part::Large(1000));
        assert_eq!(ask(0, &["users".into()], true), whole(users));
        assert_eq!(ask(0, &["users".into(), 7.into()], false), whole(map! { "uid" => 7 }));
        assert_eq!(ask(1, &["users".into()], false), Part::Missing);
    }
}
