//! Paths such as `a:b:0` into nested data.

use super::{Map, Value};

impl Value {
    /// One step of a path. In a list, a key of an embedded mapping goes before an index.
    pub fn step(&self, key: &str) -> Option<&Value> {
        match self {
            Self::Map(map) => map.step(key),
            Self::List(items) => items.iter().find_map(|item| item.as_map()?.step(key)).or_else(|| {
                let index: isize = key.parse().ok()?;
                items.get(if index < 0 { items.len().checked_add_signed(index)? } else { index as usize })
            }),
            _ => None,
        }
    }

    pub fn traverse(&self, path: &str, delimiter: &str) -> Option<&Value> {
        path.split(delimiter).try_fold(self, Self::step)
    }
}

impl Map {
    /// A path is text, so `80` and `True` also find keys that YAML made a number or a boolean.
    fn step(&self, key: &str) -> Option<&Value> {
        self.get(key).or_else(|| self.lookup(&crate::yaml::scalar(key)))
    }

    pub fn traverse(&self, path: &str, delimiter: &str) -> Option<&Value> {
        let mut keys = path.split(delimiter);
        let first = self.step(keys.next()?)?;
        keys.try_fold(first, Value::step)
    }

    /// The mapping under `key`, which takes the place of anything else there.
    pub fn child(&mut self, key: impl Into<Value>) -> &mut Map {
        let entry = self.entry(key);
        if entry.as_map().is_none() {
            *entry = Map::new().into();
        }
        let Value::Map(map) = entry else { unreachable!("it was just made a mapping") };
        map
    }

    /// The entry at the end of a path, which is made as far as it is missing.
    pub fn reach(&mut self, path: &str, delimiter: &str) -> &mut Value {
        let mut keys: Vec<&str> = path.splitn(super::MAX_DEPTH, delimiter).collect();
        let last = keys.pop().unwrap_or_default();
        keys.into_iter().fold(self, |map, key| map.child(key)).entry(last)
    }
}
