//! An ordered mapping that is free to clone and is copied on the first write.

use std::fmt;
use std::sync::Arc;

use indexmap::map::{Iter, Slice};
use indexmap::{Equivalent, IndexMap};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;

type Entries = IndexMap<Value, Value, foldhash::fast::RandomState>;

/// Lets a map be searched for a text without building a value.
impl Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        key == self
    }
}

/// Keys are values, as in YAML; the plain accessors take the common case, a string.
#[derive(Clone, Default)]
pub struct Map(Option<Arc<Entries>>);

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self(Some(Arc::new(Entries::with_capacity_and_hasher(capacity, Default::default()))))
    }

    fn reserve(&mut self, more: usize) {
        match (self.len(), more) {
            (_, 0) => {}
            // Room to spare in each of a tree's many small mappings would add half to its memory.
            (0, _) => *self = Self::with_capacity(more),
            _ => self.entries_mut().reserve(more),
        }
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.as_ref()?.get(key)
    }

    /// As `get`, for a key of any type.
    pub fn lookup(&self, key: &Value) -> Option<&Value> {
        self.0.as_ref()?.get(key)
    }

    #[inline]
    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn get_map(&self, key: &str) -> Option<&Map> {
        self.get(key)?.as_map()
    }

    /// Whether the entry is there and true in Python's sense.
    #[inline]
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(Value::is_truthy)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.place(key).map(|place| &mut self.entries_mut()[place])
    }

    /// A key that is there already keeps its place.
    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) -> Option<Value> {
        self.insert_values(key.into(), value.into())
    }

    /// Not generic, so that it is compiled once and not for each of a thousand callers.
    fn insert_values(&mut self, key: Value, value: Value) -> Option<Value> {
        self.entries_mut().insert(key, value)
    }

    /// For [`map!`](crate::map), which would otherwise be compiled for each length. It leaves nulls behind.
    pub fn from_pairs(pairs: &mut [(Value, Value)]) -> Self {
        Self((!pairs.is_empty()).then(|| Arc::new(pairs.iter_mut().map(std::mem::take).collect())))
    }

    /// The entry, which is added as null if it is missing.
    pub fn entry(&mut self, key: impl Into<Value>) -> &mut Value {
        self.entries_mut().entry(key.into()).or_default()
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.place(key).and_then(|place| Some(self.entries_mut().shift_remove_index(place)?.1))
    }

    /// As `remove`, for a key of any type.
    pub fn remove_key(&mut self, key: &Value) -> Option<Value> {
        self.entries_mut().shift_remove(key)
    }

    pub fn retain(&mut self, keep: impl FnMut(&Value, &mut Value) -> bool) {
        self.entries_mut().retain(keep);
    }

    pub fn iter(&self) -> Iter<'_, Value, Value> {
        self.entries().iter()
    }

    /// The entries by key: numbers by size, and then the rest by their text.
    pub fn sorted(&self) -> Vec<(&Value, &Value)> {
        let mut entries: Vec<_> = self.iter().collect();
        entries.sort_by(|(a, _), (b, _)| match (a.as_f64(), b.as_f64()) {
            (Some(a), Some(b)) => a.total_cmp(&b),
            (None, None) => a.text().cmp(&b.text()),
            (a, b) => a.is_none().cmp(&b.is_none()),
        });
        entries
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = &Value> + Clone {
        self.entries().keys()
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &Value> + Clone {
        self.entries().values()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.entries_mut().values_mut()
    }

    fn entries_mut(&mut self) -> &mut Entries {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    fn entries(&self) -> &Slice<Value, Value> {
        self.0.as_deref().map_or(Slice::new(), Entries::as_slice)
    }

    #[inline]
    fn place(&self, key: &str) -> Option<usize> {
        self.0.as_ref()?.get_index_of(key)
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<K: Into<Value>, V: Into<Value>> Extend<(K, V)> for Map {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        let entries = entries.into_iter();
        self.reserve(entries.size_hint().0);
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl IntoIterator for Map {
    type Item = (Value, Value);
    type IntoIter = indexmap::map::IntoIter<Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.map(Arc::unwrap_or_clone).unwrap_or_default().into_iter()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Value, &'a Value);
    type IntoIter = Iter<'a, Value, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::new())
    }
}

impl<'de> Visitor<'de> for Map {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut input: A) -> Result<Self, A::Error> {
        if input.size_hint() == Some(0) {
            return Ok(self);
        }
        // The count is only a claim, until the entries have been read.
        self.reserve(input.size_hint().unwrap_or_default().min(1024));
        let entries = self.entries_mut();
        while let Some((key, value)) = input.next_entry()? {
            entries.insert(key, value);
        }
        Ok(self)
    }
}

/// As in Python, the order does not count.
impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        matches!((&self.0, &other.0), (Some(own), Some(others)) if Arc::ptr_eq(own, others))
            || (self.len() == other.len() && self.iter().all(|(key, value)| other.lookup(key) == Some(value)))
    }
}

impl Eq for Map {}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self).finish()
    }
}
