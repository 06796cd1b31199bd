//! A large mapping in its wire form, of which a reader unpacks only the entries that it needs.

use std::hash::BuildHasher;

use lang::error::Result;
use lang::value::{Map, Value};
use serde::{Deserialize, Serialize};

use super::Packed;

const ENTRIES_IN_A_PART: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackedMap {
    parts: Vec<(Filter, Part)>,
}

type Part = Packed<Vec<(Value, Value)>>;

/// Has bits set for each key of a part, so that most parts can be ruled out unread.
type Filter = [u64; 4];

/// Two bits of a part's filter, as a word and a mask. They are the same in every process of one build.
fn bits(key: &Value) -> (usize, u64) {
    let hash = foldhash::quality::FixedState::default().hash_one(key);
    (hash as usize % 4, 1 << (hash >> 8 & 63) | 1 << (hash >> 16 & 63))
}

impl PackedMap {
    pub fn new(map: &Map) -> Result<Self> {
        let pack = |pairs: &[(Value, Value)]| {
            let mut filter = [0; 4];
            pairs.iter().map(|(key, _)| bits(key)).for_each(|(word, mask)| filter[word] |= mask);
            Ok((filter, Packed::new(&pairs.to_vec())?))
        };
        Ok(Self { parts: map.pairs().chunks(ENTRIES_IN_A_PART).map(pack).collect::<Result<_>>()? })
    }

    pub fn unpack(&self) -> Result<Map> {
        self.unpack_where(|_| true)
    }

    /// Some of the entries, and surely those with these keys.
    pub fn unpack_around(&self, keys: &[Value]) -> Result<Map> {
        let wanted: Vec<_> = keys.iter().map(bits).collect();
        self.unpack_where(|filter| wanted.iter().any(|&(word, mask)| filter[word] & mask == mask))
    }

    fn unpack_where(&self, may_be_wanted: impl Fn(&Filter) -> bool) -> Result<Map> {
        let mut map = Map::new();
        for (_, part) in self.parts.iter().filter(|(filter, _)| may_be_wanted(filter)) {
            map.extend(part.unpack()?);
        }
        Ok(map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_found_without_unpacking_all() {
        let key = |n: i32| if n % 2 == 0 { Value::from(n) } else { format!("key{n}").into() };
        let map: Map = (0..1000).map(|n| (key(n), n)).collect();
        let packed = PackedMap::new(&map).unwrap();
        assert!(packed.unpack().unwrap().iter().eq(&map));
        for (key, value) in &map {
            let around = packed.unpack_around(std::slice::from_ref(key)).unwrap();
            assert_eq!(around.lookup(key), Some(value));
            assert!(around.len() < 200);
        }
    }
}
