//! The pillar as one render of a template sees it: a large mapping that another process holds is read by key.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use lang::error::{Error, Result};
use lang::jinja::{Data, Distant};
use lang::value::{Map, Value};

use crate::function::Cx;
use crate::job::pillar::Part;

pub struct Pillar {
    cx: Cx,
    /// The template takes what could not be read as missing, so nothing that it does after that may count.
    failure: OnceCell<Error>,
}

struct Mapping {
    pillar: Rc<Pillar>,
    keys: Vec<Value>,
    count: usize,
}

impl Pillar {
    pub fn new(cx: &Cx) -> Rc<Self> {
        Rc::new(Self { cx: cx.clone(), failure: OnceCell::new() })
    }

    pub fn at(self: &Rc<Self>, path: Option<&str>) -> Result<Option<Data>> {
        let (keys, part) = match path {
            Some(path) => self.cx.follow_pillar(path, ":")?,
            None => (Vec::new(), self.cx.pillar_part(&[], false)?),
        };
        Ok(self.data(keys, part))
    }

    pub fn expect_sound(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn data(self: &Rc<Self>, keys: Vec<Value>, part: Part) -> Option<Data> {
        match part {
            Part::Missing => None,
            Part::Whole(value) => Some(Data::Value(Arc::unwrap_or_clone(value))),
            Part::Large(count) => Some(Data::Distant(Rc::new(Mapping { pillar: self.clone(), keys, count }))),
        }
    }

    fn attempt<T>(&self, read: impl FnOnce(&Cx) -> Result<T>) -> Option<T> {
        read(&self.cx).map_err(|error| self.failure.set(error)).ok()
    }
}

impl Distant for Mapping {
    fn count(&self) -> usize {
        // A watch must know that the state depends on all of the keys.
        self.pillar.cx.note_pillar(&self.keys, true, Part::Missing);
        self.count
    }

    fn get(&self, key: &Value) -> Option<Data> {
        let keys = [&self.keys[..], std::slice::from_ref(key)].concat();
        let part = self.pillar.attempt(|cx| cx.pillar_part(&keys, false))?;
        self.pillar.data(keys, part)
    }

    fn all(&self) -> Map {
        let whole = self.pillar.attempt(|cx| cx.pillar_below(&self.keys)).flatten();
        whole.and_then(|whole| whole.as_map().cloned()).unwrap_or_default()
    }
}
