//! The `grains` file, which workers change one at a time.

use lang::yaml;

use crate::function::Effect;
use crate::function::prelude::*;
use crate::grains;
use crate::tools::files::{self, Access, Draft, FileLock};

/// The file as it is now, and the sole right to change it.
pub struct Store<'a> {
    cx: &'a Cx,
    file: FileLock<'a>,
    contents: Map,
}

impl<'a> Store<'a> {
    pub fn open(cx: &'a Cx) -> Result<Self> {
        let path = grains::file(cx.opts());
        // A change applies to grains that are loaded. Loaded afterwards, those of the config would hide it.
        cx.grains()?;
        let file = files::lock(cx, &path)?;
        Ok(Self { cx, contents: grains::read_file(&path)?, file })
    }

    /// Opens the file to change the grain at a path. What a state running beside this one has stored under
    /// the same top-level key is taken over first, since its effect arrives only when it ends.
    pub fn open_at(cx: &'a Cx, path: &str, delimiter: &str) -> Result<Self> {
        let store = Self::open(cx)?;
        let key = path.split(delimiter).next().unwrap_or_default();
        let now = store.contents.get(key);
        if now != cx.grains()?.stored(key) {
            cx.runtime.apply(Effect::Grain { key: key.to_owned(), value: now.cloned() });
        }
        Ok(store)
    }

    /// Sets top-level grains, in the file and for the rest of the run. With `destructive`, a null deletes.
    pub fn write(mut self, grains: &Map, destructive: bool) -> Result<()> {
        let changes = || {
            grains.iter().map(|(key, value)| (key, Some(value).filter(|it| !(destructive && it.is_null()))))
        };
        for (key, value) in changes() {
            match value {
                Some(value) => self.contents.insert(key, value),
                None => self.contents.remove_key(key),
            };
        }
        let text = yaml::dump(&self.contents.into(), yaml::Style::default())?;
        if let Some(folder) = self.file.path().parent().filter(|folder| !folder.exists()) {
            files::create_dirs(self.cx, folder, Access::default())?;
        }
        Draft::new(&self.file, Access::default())?.commit_bytes(text.as_bytes())?;
        for (key, value) in changes() {
            self.cx.runtime.apply(Effect::Grain { key: key.to_string(), value: value.cloned() });
        }
        Ok(())
    }
}
