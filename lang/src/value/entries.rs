//! The entries of a mapping, in order. Nearly all mappings in a tree have a handful, for which a search is
//! quicker than the table that an `IndexMap` would build. So only large ones get a table.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use hashbrown::HashTable;

use super::Value;

const MOST_WITHOUT_TABLE: usize = 16;

#[derive(Clone, Default)]
pub struct Entries {
    pairs: Vec<(Value, Value)>,
    /// Empty, or else the place of every pair by its key.
    table: HashTable<usize>,
    /// The bit of each text key that there has been. Most searches are for a key that is not there.
    seen: u64,
}

fn hash<K: Hash + ?Sized>(key: &K) -> u64 {
    static HASHER: LazyLock<foldhash::fast::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(key)
}

/// Inlined, it is a constant for most callers.
#[inline(always)]
fn bit_of(key: &str) -> u64 {
    let byte = |byte: Option<&u8>| usize::from(*byte.unwrap_or(&0));
    1 << ((7 * key.len() + 3 * byte(key.as_bytes().first()) + byte(key.as_bytes().last())) % 64)
}

impl Entries {
    pub fn pairs(&self) -> &[(Value, Value)] {
        &self.pairs
    }

    pub fn into_pairs(self) -> Vec<(Value, Value)> {
        self.pairs
    }

    #[inline(never)]
    fn place<K: Hash + ?Sized>(&self, key: &K) -> Option<usize>
    where
        Value: PartialEq<K>,
    {
        if self.table.is_empty() {
            return self.pairs.iter().position(|(known, _)| known == key);
        }
        self.table.find(hash(key), |&place| self.pairs[place].0 == *key).copied()
    }

    #[inline]
    pub fn place_of_text(&self, key: &str) -> Option<usize> {
        (self.seen & bit_of(key) != 0).then(|| self.place(key))?
    }

    pub fn place_of(&self, key: &Value) -> Option<usize> {
        key.as_str().map_or_else(|| self.place(key), |text| self.place_of_text(text))
    }

    pub fn value_mut(&mut self, place: usize) -> &mut Value {
        &mut self.pairs[place].1
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.pairs.iter_mut().map(|(_, value)| value)
    }

    pub fn reserve(&mut self, more: usize) {
        // Room to spare in each of a tree's many small mappings would double its memory.
        if self.pairs.len() < MOST_WITHOUT_TABLE && (more > 1 || self.pairs.is_empty()) {
            self.pairs.reserve_exact(more);
        } else {
            self.pairs.reserve(more);
        }
    }

    #[inline]
    pub fn insert(&mut self, key: Value, value: Value) -> Option<Value> {
        let Some(place) = self.place_of(&key) else {
            self.push(key, value);
            return None;
        };
        Some(std::mem::replace(self.value_mut(place), value))
    }

    /// Adds a key that is not there, and returns its place.
    #[inline]
    pub fn push(&mut self, key: Value, value: Value) -> usize {
        if self.pairs.len() == self.pairs.capacity() {
            self.reserve(1);
        }
        self.seen |= key.as_str().map_or(0, bit_of);
        self.pairs.push((key, value));
        self.complete_table();
        self.pairs.len() - 1
    }

    pub fn remove(&mut self, place: usize) -> Value {
        self.table.retain(|known| {
            let is_kept = *known != place;
            *known -= usize::from(*known > place);
            is_kept
        });
        self.pairs.remove(place).1
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.pairs.retain_mut(|(key, value)| keep(key, value));
        if self.pairs.len() < self.table.len() {
            self.table.clear();
            self.complete_table();
        }
    }

    fn complete_table(&mut self) {
        if self.pairs.len() > MOST_WITHOUT_TABLE || !self.table.is_empty() {
            self.add_to_table();
        }
    }

    #[inline(never)]
    fn add_to_table(&mut self) {
        let Self { pairs, table, .. } = self;
        let hash_at = |&place: &usize| hash(&pairs[place].0);
        table.reserve(pairs.capacity() - table.len(), hash_at);
        for place in table.len()..pairs.len() {
            table.insert_unique(hash_at(&place), place, hash_at);
        }
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;

    use crate::value::{Map, Value};

    #[test]
    fn a_map_behaves_as_an_index_map_on_both_sides_of_having_a_table() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut map, mut model) = (Map::new(), IndexMap::<Value, Value>::new());
        for step in 0..20_000 {
            let number = random.i32(0..20);
            let key = if random.bool() { Value::from(number) } else { number.to_string().into() };
            match random.u8(..20) {
                0 => {
                    let keep = |_: &Value, value: &mut Value| value.as_i64().unwrap() % 3 > 0;
                    map.retain(keep);
                    model.retain(keep);
                }
                1..7 => assert_eq!(map.remove_key(&key), model.shift_remove(&key)),
                _ => assert_eq!(map.insert(&key, step), model.insert(key, step.into())),
            }
            assert!(map.iter().eq(&model));
            assert!(model.iter().all(|(key, value)| map.lookup(key) == Some(value)));
            assert_eq!(map.get(&number.to_string()), model.get(&Value::from(number.to_string())));
        }
    }
}
