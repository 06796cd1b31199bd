//! What `grains.filter_by` and `pillar.filter_by` do with their table.

use lang::pattern::glob;

use crate::function::prelude::*;

pub struct Choice {
    /// Its keys are globs.
    pub table: Map,
    /// Laid over the chosen entry.
    pub merge: Option<Value>,
    /// The key to fall back on.
    pub default: Value,
    /// The key of an entry to lay under the chosen one.
    pub base: Option<Value>,
}

impl Choice {
    /// The entry for a value, or for the first item of a list that has one.
    pub fn pick(self, value: Option<&Value>) -> Result<Value> {
        let candidates =
            value.map_or(&[][..], |value| value.as_list().unwrap_or(std::slice::from_ref(value)));
        let entry_for = |candidate: &Value| {
            let (_, entry) = self.table.iter().find(|(key, _)| glob(&key.text(), &candidate.text()))?;
            (!entry.is_null()).then_some(entry)
        };
        let chosen = candidates.iter().find_map(entry_for).or_else(|| self.table.lookup(&self.default));
        let mut chosen = chosen.cloned().unwrap_or_default();
        if let Some(base) = self.base.and_then(|key| self.table.lookup(&key))
            && (chosen.is_null() || base.as_map().is_some())
        {
            chosen = lay(base.clone(), chosen, false).context("the base entry")?;
        }
        match self.merge.filter(Value::is_truthy) {
            Some(merge) => lay(chosen, Map::from_value(merge).context("argument 'merge'")?.into(), false),
            None => Ok(chosen),
        }
    }
}

/// Merges two mappings, of which either may be null instead.
pub fn lay(under: Value, over: Value, merge_lists: bool) -> Result<Value> {
    match (under, over) {
        (only, Value::Null) | (Value::Null, only) => Ok(only),
        (Value::Map(mut under), Value::Map(over)) => {
            under.merge(over, merge_lists);
            Ok(under.into())
        }
        (under, over) => bail!("cannot merge {} over {}", over.kind(), under.kind()),
    }
}
