//! What one render leaves for the next in the same run. Entries are found by their text, so none is stale.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::syntax::{Dialect, Template};
use crate::error::Result;
use crate::pattern::Regex;
use crate::value::Value;

#[derive(Default)]
pub struct Cache {
    templates: Shelf<PathBuf, (Dialect, Arc<Template>)>,
    documents: Shelf<String, Value>,
    patterns: Shelf<(String, String), Arc<Regex>>,
}

impl Cache {
    /// `header` is the number of a line that holds options and is no part of the template.
    pub fn template(
        &self,
        name: Option<&str>,
        path: &Path,
        text: &str,
        dialect: &Dialect,
        header: Option<usize>,
    ) -> Result<Arc<Template>> {
        if let Some((parsed_as, known)) = self.templates.lock().entries.get(path)
            && (known.name.as_deref(), &*known.text, known.header, parsed_as) == (name, text, header, dialect)
        {
            return Ok(known.clone());
        }
        let template = Arc::new(Template::parse(name, path, text, dialect, header)?);
        self.templates.put(path.to_owned(), (dialect.clone(), template.clone()), text.len());
        Ok(template)
    }

    /// Every SLS of a formula imports the same few YAML files.
    pub fn yaml(&self, text: &str, label: &str) -> Result<Value> {
        if let Some(known) = self.documents.lock().entries.get(text) {
            return Ok(known.clone());
        }
        let document = crate::yaml::load(text, label)?;
        self.documents.put(text.to_owned(), document.clone(), text.len());
        Ok(document)
    }

    pub fn regex(&self, pattern: &str, flags: &str) -> Result<Arc<Regex>> {
        let key = (pattern.to_owned(), flags.to_owned());
        if let Some(known) = self.patterns.lock().entries.get(&key) {
            return Ok(known.clone());
        }
        let regex = Arc::new(Regex::with_flags(pattern, flags)?);
        // A compiled pattern is far larger than its text.
        self.patterns.put(key, regex.clone(), CAPACITY / 256);
        Ok(regex)
    }
}

/// The bytes of source behind a shelf's entries at which it starts afresh.
const CAPACITY: usize = 8 << 20;

struct Shelf<K, V>(Mutex<Contents<K, V>>);

struct Contents<K, V> {
    entries: HashMap<K, V, foldhash::fast::RandomState>,
    weight: usize,
}

impl<K, V> Default for Shelf<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Contents { entries: HashMap::default(), weight: 0 }))
    }
}

impl<K: Eq + std::hash::Hash, V> Shelf<K, V> {
    fn lock(&self) -> MutexGuard<'_, Contents<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn put(&self, key: K, value: V, weight: usize) {
        let mut contents = self.lock();
        if contents.weight > CAPACITY {
            contents.entries.clear();
            contents.weight = 0;
        }
        contents.weight += weight;
        contents.entries.insert(key, value);
    }
}
