//! Reads a part of the pillar, which may cost far less than all of it.

use std::sync::Arc;

use lang::error::Result;
use lang::value::{Map, Value};

use super::Cx;
use crate::job::pillar::Part;

impl Cx {
    pub fn pillar(&self) -> Result<Map> {
        Ok(self.pillar_below(&[])?.as_ref().and_then(Value::as_map).cloned().unwrap_or_default())
    }

    /// The value at a path such as `app:db:port`.
    pub fn pillar_at(&self, path: &str, delimiter: &str) -> Result<Option<Value>> {
        match self.follow_pillar(path, delimiter)? {
            (_, Part::Missing) => Ok(None),
            (_, Part::Whole(value)) => Ok(Some(Arc::unwrap_or_clone(value))),
            (keys, Part::Large(_)) => self.pillar_below(&keys),
        }
    }

    /// The value below keys that are taken as they are.
    pub fn pillar_below(&self, keys: &[Value]) -> Result<Option<Value>> {
        let Part::Whole(value) = self.pillar_part(keys, true)? else { return Ok(None) };
        Ok(Some(Arc::unwrap_or_clone(value)))
    }

    /// Without `whole`, a large mapping that is not at hand is only described.
    pub fn pillar_part(&self, keys: &[Value], whole: bool) -> Result<Part> {
        match &self.frame.pillar {
            Some(pillar) => Ok(Part::within(&pillar.clone().into(), keys)),
            None => Ok(self.note_pillar(keys, whole, self.runtime.pillar_part(self, keys, whole)?)),
        }
    }

    /// What a path leads to, and the keys that it took through large mappings.
    pub fn follow_pillar(&self, path: &str, delimiter: &str) -> Result<(Vec<Value>, Part)> {
        let (mut keys, mut steps) = (Vec::new(), path.split(delimiter));
        let mut part = self.pillar_part(&keys, false)?;
        while let Part::Large(_) = part
            && let Some(step) = steps.next()
        {
            keys.push(step.into());
            part = self.pillar_part(&keys, false)?;
            if part == Part::Missing {
                // As in `Value::step`, text also finds a key that YAML made a number or a boolean.
                keys.pop();
                keys.push(lang::yaml::scalar(step));
                part = self.pillar_part(&keys, false)?;
            }
        }
        if let Part::Whole(value) = &part {
            let found = steps.try_fold(&**value, Value::step);
            part = found.map_or(Part::Missing, |found| Part::Whole(found.clone().into()));
        }
        Ok((keys, part))
    }
}
