//! An environment of the controller's file roots, as a job on a host sees it: all of its names, and each file once
//! it is asked for.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use lang::error::{Context, Result};
use lang::value::Value;
use serde::de::DeserializeOwned;

use super::roots::Entry;
use crate::function::{Cx, Runtime};
use crate::job::remote::{Environments, Item, Listing, Need};
use crate::os::lock;

#[derive(Debug)]
pub struct Mirror {
    /// Weak, as the runtime keeps this among its memos.
    runtime: Weak<dyn Runtime>,
    saltenv: String,
    pub folder: PathBuf,
    listing: Listing,
    /// Whether the controller had each file that this worker has asked for.
    fetched: Mutex<HashMap<String, bool>>,
}

/// The controller's environments.
pub fn environments(cx: &Cx) -> Result<Environments> {
    #[derive(Default)]
    struct Known(OnceLock<Result<Environments>>);
    let fetch = || Ok(read(cx, Item::Environments)?.map(|(_, it)| it).unwrap_or_default());
    cx.memo::<Known>().0.get_or_init(fetch).clone()
}

fn read<T: DeserializeOwned>(cx: &Cx, item: Item) -> Result<Option<(PathBuf, T)>> {
    let paths = cx.runtime.need(Need::Files { items: vec![item], at_most: None })?;
    let Some(path) = paths.as_items().first().and_then(Value::as_str) else { return Ok(None) };
    let cannot_read = || format!("cannot read {path}");
    let bytes = std::fs::read(path).with_context(cannot_read)?;
    Ok(Some((path.into(), serde_json::from_slice(&bytes).with_context(cannot_read)?)))
}

impl Mirror {
    /// Nothing, if the environment has no roots.
    pub fn open(cx: &Cx, saltenv: &str) -> Result<Option<Self>> {
        Ok(read(cx, Item::Listing(saltenv.to_owned()))?.map(|(path, listing)| Self {
            runtime: Arc::downgrade(&cx.runtime),
            saltenv: saltenv.to_owned(),
            folder: path.with_extension(""),
            listing,
            fetched: Mutex::default(),
        }))
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.listing.get(name).is_some_and(|it| !it.is_dir)
    }

    /// A file that could not be had must not pass for one that is missing, nor for an older copy. So it gets a path
    /// that leads nowhere, and the runtime fails the job with the cause.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.has_file(name).then_some(())?;
        match self.fetch([name.to_owned()], None) {
            Ok(()) => lock(&self.fetched).get(name).is_some_and(|it| *it).then(|| self.folder.join(name)),
            Err(_) => Some(self.folder.with_extension("unfetched").join(name)),
        }
    }

    pub fn find_dir(&self, name: &str) -> Option<PathBuf> {
        (name.is_empty() || self.listing.get(name)?.is_dir).then(|| self.folder.join(name))
    }

    pub fn entries(&self, prefix: &str) -> BTreeMap<String, Entry> {
        let from_prefix = self.listing.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        let below = from_prefix.take_while(|(name, _)| name.starts_with(prefix));
        let path = |name| self.folder.join(Path::new(name));
        below
            .map(|(name, it)| {
                (name.clone(), Entry { path: path(name), is_dir: it.is_dir, link: it.link.clone() })
            })
            .collect()
    }

    /// The names of the files in a folder and below it.
    pub fn files_in(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        let entries = self.entries(&format!("{}/", folder.trim_end_matches('/')));
        entries.into_iter().filter(|(_, entry)| !entry.is_dir).map(|(name, _)| name)
    }

    /// Brings files here in one request. With `at_most`, those of more bytes wait until they are read.
    pub fn fetch(&self, names: impl IntoIterator<Item = String>, at_most: Option<u64>) -> Result<()> {
        let mut fetched = lock(&self.fetched);
        let names: Vec<String> = names.into_iter().filter(|name| !fetched.contains_key(name)).collect();
        if names.is_empty() {
            return Ok(());
        }
        let item = |name: &String| Item::File { saltenv: self.saltenv.clone(), name: name.clone() };
        let need = Need::Files { items: names.iter().map(item).collect(), at_most };
        let paths = self.runtime.upgrade().context("the job has ended")?.need(need)?;
        let found = names.into_iter().zip(paths.as_items().iter().map(Value::is_truthy));
        fetched.extend(found.filter(|(_, is_here)| *is_here || at_most.is_none()));
        Ok(())
    }
}
