//! Where a worker finds its run's pillar.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use lang::error::Result;
use lang::value::{Map, Value};

use crate::job::Packed;
use crate::job::pillar::{Part, Query};
use crate::os::lock;

#[derive(Clone, Default)]
pub enum Pillar {
    #[default]
    Unrendered,
    /// This worker rendered it.
    Here(Map),
    /// This worker rendered it anew, and the supervisor has yet to hear of that.
    Replaced(Packed<Map>),
    Remote(Arc<Remote>),
}

/// One edition of the supervisor's pillar, and the answers about it so far.
pub struct Remote {
    edition: usize,
    known: Mutex<HashMap<Vec<Value>, Part>>,
}

impl Pillar {
    pub fn remote(edition: usize) -> Self {
        Self::Remote(Arc::new(Remote { edition, known: Mutex::default() }))
    }
}

impl Remote {
    pub fn part(&self, keys: &[Value], whole: bool, ask: impl FnOnce(Query) -> Result<Part>) -> Result<Part> {
        if let Some(part) = self.recall(keys).filter(|part| !(whole && matches!(part, Part::Large(_)))) {
            return Ok(part);
        }
        let part = ask(Query { edition: self.edition, keys: keys.to_vec(), whole })?;
        lock(&self.known).insert(keys.to_vec(), part.clone());
        Ok(part)
    }

    fn recall(&self, keys: &[Value]) -> Option<Part> {
        let known = lock(&self.known);
        let in_whole = |depth| match known.get(&keys[..depth])? {
            Part::Whole(value) => Some(Part::within(value, &keys[depth..])),
            _ => None,
        };
        (0..keys.len()).find_map(in_whole).or_else(|| known.get(keys).cloned())
    }
}
