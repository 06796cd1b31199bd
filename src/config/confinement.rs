//! `state_limits` and `state_sandbox`, which the config and a state write alike.

use std::path::{Component, PathBuf};

use lang::bail;
use lang::error::{Context, Result};
use lang::value::{Map, Value};
use saltern_worker::{Limits, Sandbox};

use super::setting::{Setting, Size, at_least_one, expected, true_or_false};

/// A mapping of terms, whose keys take the place of the defaults' one by one.
pub trait Terms: Clone + Default {
    const KEYS: &[&str];

    fn set(&mut self, key: &str, value: &Value) -> Result<()>;

    /// The keys of these defaults that `other` lifts or widens.
    fn loosened_by(&self, other: &Self) -> Vec<&'static str>;

    /// `False` lifts them all.
    fn overlaid(&self, written: &Value) -> Result<Self> {
        let mut terms = self.clone();
        match written {
            Value::Null => {}
            Value::Map(keys) => terms.set_all(keys)?,
            _ if lifts(written) => terms = Self::default(),
            _ => return expected(&format!("a mapping with any of {}", Self::KEYS.join(", ")), written),
        }
        Ok(terms)
    }

    fn set_all(&mut self, keys: &Map) -> Result<()> {
        for (key, value) in keys {
            let key = key.text();
            if !Self::KEYS.contains(&&*key) {
                bail!("there is no key '{key}'; the choices are {}", Self::KEYS.join(", "));
            }
            self.set(&key, value).with_context(|| format!("'{key}'"))?;
        }
        Ok(())
    }
}

fn lifts(value: &Value) -> bool {
    value.as_bool() == Some(false) || value.as_i64() == Some(0)
}

impl Terms for Limits {
    const KEYS: &[&str] = &["memory", "cpu", "processes"];

    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        let limit = (!lifts(value)).then_some(value);
        match key {
            _ if value.is_null() => {}
            "memory" => {
                self.memory = limit.map(Size::read).transpose()?.map(Size::bytes).filter(|&it| it > 0)
            }
            "cpu" => self.cpu = limit.map(percent).transpose()?,
            _ => self.processes = limit.map(count).transpose()?,
        }
        Ok(())
    }

    fn loosened_by(&self, other: &Self) -> Vec<&'static str> {
        fn loosens<T: PartialOrd>(default: Option<T>, own: Option<T>) -> bool {
            default.is_some_and(|default| own.is_none_or(|own| own > default))
        }
        let verdicts = [
            loosens(self.memory, other.memory),
            loosens(self.cpu, other.cpu),
            loosens(self.processes, other.processes),
        ];
        Self::KEYS.iter().zip(verdicts).filter_map(|(key, is_looser)| is_looser.then_some(*key)).collect()
    }
}

/// A bare number is refused, since 2 could mean percent or cores.
fn percent(value: &Value) -> Result<f64> {
    match value.as_str().and_then(|text| text.strip_suffix('%')?.trim().parse().ok()) {
        Some(percent @ 1.0..=1e6) => Ok(percent),
        _ => expected("a share of one core, such as 50% or 200%, and at least 1%", value),
    }
}

fn count(value: &Value) -> Result<u32> {
    at_least_one(value)?;
    Ok(usize::read(value)?.try_into().unwrap_or(u32::MAX))
}

impl Terms for Sandbox {
    const KEYS: &[&str] = &["write", "network"];

    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        match key {
            "network" if value.is_null() => {}
            "network" => self.network = true_or_false(value).map(|()| value.is_truthy())?,
            _ if value.as_bool() == Some(true) => self.write = None,
            // A list that a template has left empty is null, and must not allow more than a short one.
            _ => self.write = Some(Vec::<Value>::read(value)?.iter().map(absolute).collect::<Result<_>>()?),
        }
        Ok(())
    }

    fn loosened_by(&self, other: &Self) -> Vec<&'static str> {
        let is_within = |allowed: &[PathBuf], path: &PathBuf| {
            allowed.iter().any(|above| path.starts_with(above))
                && !path.components().any(|part| part == Component::ParentDir)
        };
        let writes_more = self.write.as_ref().is_some_and(|allowed| {
            other.write.as_ref().is_none_or(|own| !own.iter().all(|path| is_within(allowed, path)))
        });
        let verdicts = [writes_more, other.network && !self.network];
        Self::KEYS.iter().zip(verdicts).filter_map(|(key, is_looser)| is_looser.then_some(*key)).collect()
    }
}

fn absolute(value: &Value) -> Result<PathBuf> {
    match value.as_str().map(PathBuf::from) {
        Some(path) if path.has_root() => Ok(path),
        _ => expected("an absolute path", value),
    }
}

impl Setting for Limits {
    fn read(value: &Value) -> Result<Self> {
        Self::default().overlaid(value)
    }
}

impl Setting for Sandbox {
    fn read(value: &Value) -> Result<Self> {
        Self::default().overlaid(value)
    }
}
