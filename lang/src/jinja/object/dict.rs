//! Python's dict. One made from outside data converts only the entries that are read.

use std::cell::{RefCell, RefMut};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use indexmap::IndexMap;

use super::convert::Export;
use super::{Kind, Obj};
use crate::error::Result;
use crate::jinja::limits::{self, Budget};
use crate::jinja::{Data, Distant, Grains};
use crate::value::{Map, Value};

type Entries = IndexMap<Key, Obj, foldhash::fast::RandomState>;

#[derive(Default)]
pub struct Dict {
    /// While there is an origin, only those of its entries that have been read.
    entries: RefCell<Entries>,
    origin: RefCell<Option<Origin>>,
    pub class: Class,
}

/// Which Python type a dict has in Salt. It shows in YAML, where only a plain dict's keys are sorted.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Class {
    #[default]
    Plain,
    /// What the `yaml` renderer makes: all that comes from pillar and SLS files.
    Ordered,
}

enum Origin {
    /// With the class of the dicts within it.
    Map(Map, Class),
    Grains(Rc<dyn Grains>),
    Distant(Rc<dyn Distant>),
}

impl Origin {
    fn get(&self, key: &Obj) -> Option<Obj> {
        match (self, key.as_str()) {
            (Self::Map(map, _), Some(name)) => map.get(name).map(|value| self.import(key, value)),
            (Self::Map(map, _), None) => {
                map.lookup(&key.to_value().ok()?).map(|value| self.import(key, value))
            }
            (Self::Distant(map), _) => map.get(&key.to_value().ok()?).map(Obj::from),
            (Self::Grains(grains), name) => grains.get(name?).map(|value| self.import(key, &value)),
        }
    }

    fn import(&self, key: &Obj, value: &Value) -> Obj {
        match self {
            Self::Map(_, class) => Obj::import(value, *class),
            Self::Distant(_) => Obj::import(value, Class::Ordered),
            Self::Grains(_) => Obj::grain(key.as_str().unwrap_or_default(), value),
        }
    }

    fn all(&self) -> Map {
        match self {
            Self::Map(map, _) => map.clone(),
            Self::Grains(grains) => grains.all(),
            Self::Distant(map) => map.all(),
        }
    }

    fn len(&self) -> usize {
        if let Self::Distant(map) = self { map.count() } else { self.all().len() }
    }
}

/// A part of the pillar.
impl From<Data> for Obj {
    fn from(data: Data) -> Self {
        match data {
            Data::Value(value) => Self::import(&value, Class::Ordered),
            Data::Distant(_) => Dict::of_pillar(data).of_class(Class::Ordered).into(),
        }
    }
}

impl From<Box<dyn Grains>> for Dict {
    fn from(grains: Box<dyn Grains>) -> Self {
        Self {
            entries: RefCell::default(),
            origin: Some(Origin::Grains(grains.into())).into(),
            class: Class::Plain,
        }
    }
}

impl<K: Into<Key>> FromIterator<(K, Obj)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, Obj)>>(pairs: I) -> Self {
        let entries = pairs.into_iter().map(|(key, value)| (key.into(), value)).collect();
        Self { entries: RefCell::new(entries), origin: RefCell::default(), class: Class::Plain }
    }
}

impl Drop for Dict {
    fn drop(&mut self) {
        limits::dispose(self.entries.take());
    }
}

impl Dict {
    /// `within` is the class of the dicts in the map.
    pub fn over(map: Map, within: Class) -> Self {
        Self {
            entries: RefCell::default(),
            origin: Some(Origin::Map(map, within)).into(),
            class: Class::Plain,
        }
    }

    pub fn of_pillar(pillar: Data) -> Self {
        let origin = match pillar {
            Data::Value(value) => Origin::Map(value.as_map().cloned().unwrap_or_default(), Class::Ordered),
            Data::Distant(map) => Origin::Distant(map),
        };
        Self { entries: RefCell::default(), origin: Some(origin).into(), class: Class::Plain }
    }

    pub fn of_class(mut self, class: Class) -> Self {
        self.class = class;
        self
    }
    pub fn get(&self, key: &Key) -> Option<Obj> {
        if let Some(value) = self.entries.borrow().get(key) {
            return Some(value.clone());
        }
        let value = self.origin.borrow().as_ref()?.get(&key.0)?;
        self.entries.borrow_mut().insert(key.clone(), value.clone());
        Some(value)
    }

    pub fn insert(&self, key: impl Into<Key>, value: Obj) -> Result<()> {
        let mut entries = self.whole();
        entries.insert(key.into(), value);
        limits::items(entries.len())
    }

    pub fn remove(&self, key: &Key) -> Option<Obj> {
        self.whole().shift_remove(key)
    }

    pub fn pop(&self) -> Option<(Obj, Obj)> {
        self.whole().pop().map(|(key, value)| (key.0, value))
    }

    pub fn clear(&self) {
        self.origin.take();
        self.entries.take();
    }

    pub fn len(&self) -> usize {
        self.origin.borrow().as_ref().map_or_else(|| self.entries.borrow().len(), Origin::len)
    }

    pub fn is_empty(&self) -> bool {
        !matches!(*self.origin.borrow(), Some(Origin::Grains(_))) && self.len() == 0
    }

    pub fn keys(&self) -> Vec<Obj> {
        self.whole().keys().map(|key| key.0.clone()).collect()
    }

    pub fn pairs(&self) -> Vec<(Obj, Obj)> {
        self.whole().iter().map(|(key, value)| (key.0.clone(), value.clone())).collect()
    }

    pub fn copy(&self) -> Self {
        Self::from_iter(self.whole().clone()).of_class(self.class)
    }

    /// Python's `update`, from a dict or from pairs.
    pub fn update(&self, from: &Obj) -> Result<()> {
        if let Obj::Dict(other) = from {
            return other.pairs().into_iter().try_for_each(|(key, value)| self.insert(Key(key), value));
        }
        from.items()?.iter().try_for_each(|pair| {
            let [key, value] = pair.items()?.try_into().map_err(|_| pair.is_not("a key and a value"))?;
            self.insert(Key::new(key)?, value)
        })
    }

    /// Shares the origin, except where something that was read from it has been changed.
    pub(super) fn to_map(&self, depth: usize, export: &mut Export) -> Result<Map> {
        if export.in_yaml_order {
            drop(self.whole());
        }
        let mut map = self.origin.borrow().as_ref().map(Origin::all).unwrap_or_default();
        // A copy, because an entry may lead back to this dict.
        let entries =
            Vec::from_iter(self.entries.borrow().iter().map(|(key, value)| (key.clone(), value.clone())));
        for (key, value) in &entries {
            let (key, value) = (export.value(&key.0, depth)?, export.value(value, depth)?);
            if map.lookup(&key) != Some(&value) {
                map.insert(key, value);
            }
        }
        // PyYAML gives up sorting when the keys can't be compared.
        let sortable =
            || map.keys().all(|key| key.as_str().is_some()) || map.keys().all(|key| key.as_f64().is_some());
        if export.in_yaml_order && self.class == Class::Plain && sortable() {
            return Ok(map.sorted().into_iter().collect());
        }
        Ok(map)
    }

    /// All the entries, with those that were handed out before still in place.
    fn whole(&self) -> RefMut<'_, Entries> {
        let mut entries = self.entries.borrow_mut();
        if let Some(origin) = self.origin.take() {
            let mut read = std::mem::take(&mut *entries);
            entries.extend(origin.all().iter().map(|(key, value)| {
                let key = Key::from(key);
                let value = read.swap_remove(&key).unwrap_or_else(|| origin.import(&key.0, value));
                (key, value)
            }));
        }
        entries
    }
}

/// A value that can't change, and so can be hashed.
#[derive(Clone)]
pub struct Key(Obj);

impl Key {
    pub fn new(value: Obj) -> Result<Self> {
        fn check(value: &Obj, depth: usize, budget: &mut Budget) -> Result<()> {
            budget.spend(0)?;
            match value {
                Obj::Seq(seq) if seq.kind != Kind::List => {
                    seq.items.borrow().iter().try_for_each(|item| check(item, limits::deeper(depth)?, budget))
                }
                Obj::Undefined(_) | Obj::Seq(_) | Obj::Dict(_) | Obj::View(..) => {
                    Err(value.is_not("something that can be a dict's key"))
                }
                _ => Ok(()),
            }
        }
        check(&value, 0, &mut Budget::default()).map(|()| Self(value))
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl From<std::sync::Arc<str>> for Key {
    fn from(name: std::sync::Arc<str>) -> Self {
        Self(Obj::Str(name))
    }
}

impl From<&Value> for Key {
    fn from(key: &Value) -> Self {
        Self(match key {
            Value::List(items) => Obj::tuple(items.iter().map(|item| Self::from(item).0).collect::<Vec<_>>()),
            Value::Map(_) => key.to_string().into(),
            scalar => scalar.into(),
        })
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(&other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Obj::Str(text) | Obj::Markup(text) => text.hash(state),
            Obj::Bytes(bytes) => bytes.hash(state),
            Obj::Seq(seq) => seq.items.borrow().iter().for_each(|item| Self(item.clone()).hash(state)),
            other => other.number_to_hash().hash(state),
        }
    }
}
