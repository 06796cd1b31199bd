//! The file roots as a controller serves them. What it has once listed stays so; a file is read when it is asked for.

use std::collections::HashMap;
use std::fs::File;
use std::hash::Hash;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use lang::error::{Context, Result};
use lang::value::Value;
use lang::{bail, digest, map};

use super::Office;
use super::wire::{Bytes, MOST_WANTED, Offer, PIECE, Stamp};
use crate::config::Opts;
use crate::job::remote::{Chore, Environments, Item, Listed, Listing};
use crate::os::lock;
use crate::tools::files::Stat;
use crate::tree::fileserver::ahead::{MODULE_FOLDERS, is_module_file};
use crate::tree::fileserver::{Layer, Roots};

/// A host may name any environment, and each takes a worker to look up.
const MOST_ENVIRONMENTS: usize = 1000;

#[derive(Default)]
pub struct Library {
    environments: OnceLock<Result<(Environments, Arc<[u8]>)>>,
    shelves: Once<String, Result<Option<Arc<Shelf>>>>,
    digests: Arc<Once<Version, Result<String>>>,
}

/// A file's path, size and time of change.
type Version = (PathBuf, u64, Option<SystemTime>);

/// An environment that has roots.
struct Shelf {
    roots: Roots,
    /// What lies in the roots and is no host's to read.
    private: Vec<PathBuf>,
    module_files: Vec<String>,
    listing: Arc<[u8]>,
}

enum Content {
    Made(Arc<[u8]>),
    File(PathBuf),
}

/// Works each value out once, while others who want that one wait.
struct Once<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Once<K, V> {
    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        cell.get_or_init(make).clone()
    }
}

impl Library {
    /// One that has listed nothing, and need not read a large file again to know its digest.
    pub fn renewed(&self) -> Self {
        let is_kept = |(_, size, _): &Version, digest: &OnceLock<Result<String>>| {
            *size > PIECE && digest.get().is_none_or(Result::is_ok)
        };
        lock(&self.digests.0).retain(|version, digest| is_kept(version, digest));
        Self { digests: self.digests.clone(), ..Self::default() }
    }

    /// The stamps of what every job needs: see [`Assignment::current`](super::wire::Assignment::current).
    pub fn current(&self, office: &Office) -> Result<Vec<(Item, Option<Stamp>)>> {
        let mut items = vec![Item::Environments];
        let mut searched = self.environments(office)?.0.with_modules.clone();
        searched.extend(["base".to_owned()].into_iter().chain(office.opts.saltenv.clone()));
        searched.sort();
        searched.dedup();
        for saltenv in searched {
            let files =
                self.shelf(office, &saltenv)?.map(|shelf| shelf.module_files.clone()).unwrap_or_default();
            items.extend(files.into_iter().map(|name| Item::File { saltenv: saltenv.clone(), name }));
            items.push(Item::Listing(saltenv));
        }
        let stamp = |item: &Item| self.content(office, item)?.map(|content| self.stamp(&content)).transpose();
        items.into_iter().map(|item| stamp(&item).map(|stamp| (item, stamp))).collect()
    }

    pub fn offers(&self, office: &Office, wanted: &[(Item, Option<String>)]) -> Result<Vec<Option<Offer>>> {
        if wanted.len() > MOST_WANTED {
            bail!("a host may ask for {MOST_WANTED} files at once, and not {}", wanted.len());
        }
        let mut room = PIECE;
        let offer = |(item, held): &(Item, Option<String>)| {
            let Some(content) = self.content(office, item)? else { return Ok(None) };
            let stamp = self.stamp(&content)?;
            let is_sent = held.as_ref() != Some(&stamp.digest) && stamp.size <= room;
            room -= if is_sent { stamp.size } else { 0 };
            Ok(Some(Offer { content: is_sent.then(|| content.piece(0)).transpose()?, stamp }))
        };
        wanted.iter().map(offer).collect()
    }

    pub fn piece(&self, office: &Office, item: &Item, digest: &str, offset: u64) -> Result<Bytes> {
        match self.content(office, item)? {
            Some(content) if self.stamp(&content)?.digest == digest => content.piece(offset),
            _ => bail!("it changed on the controller while it was being sent"),
        }
    }

    fn content(&self, office: &Office, item: &Item) -> Result<Option<Content>> {
        Ok(match item {
            Item::Environments => Some(Content::Made(self.environments(office)?.1.clone())),
            Item::Listing(saltenv) => {
                self.shelf(office, saltenv)?.map(|it| Content::Made(it.listing.clone()))
            }
            Item::File { saltenv, name } => {
                self.shelf(office, saltenv)?.and_then(|it| it.find(name)).map(Content::File)
            }
        })
    }

    fn stamp(&self, content: &Content) -> Result<Stamp> {
        let path = match content {
            Content::File(path) => path,
            Content::Made(bytes) => {
                return Ok(Stamp {
                    digest: digest::hex("sha256", bytes)?,
                    size: bytes.len() as u64,
                    mode: 0o600,
                });
            }
        };
        let found = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        let key = (path.clone(), found.len(), found.modified().ok());
        let digest = self.digests.get(key, || digest::hex_of_file("sha256", path))?;
        Ok(Stamp { digest, size: found.len(), mode: Stat::of(&found).mode & 0o7777 })
    }

    fn environments(&self, office: &Office) -> Result<&(Environments, Arc<[u8]>)> {
        let list = || {
            let lists = office.do_chore(Chore::Environments)?;
            let mut lists =
                lists.as_items().iter().map(|list| list.as_items().iter().map(Value::to_string).collect());
            let found = Environments {
                all: lists.next().unwrap_or_default(),
                with_modules: lists.next().unwrap_or_default(),
            };
            as_json(&found).map(|json| (found, json))
        };
        self.environments.get_or_init(list).as_ref().map_err(Clone::clone)
    }

    fn shelf(&self, office: &Office, saltenv: &str) -> Result<Option<Arc<Shelf>>> {
        let known = lock(&self.shelves.0);
        if known.len() >= MOST_ENVIRONMENTS && !known.contains_key(saltenv) {
            bail!("the hosts have asked for more than {MOST_ENVIRONMENTS} environments");
        }
        drop(known);
        self.shelves.get(saltenv.to_owned(), || {
            let described = office.do_chore(Chore::Layers(saltenv.to_owned()))?;
            let layers = described.as_items().iter().map(|layer| Layer::described(&office.opts, layer));
            let layers = layers.collect::<Result<Vec<_>>>()?;
            (!layers.is_empty()).then(|| Shelf::new(&office.opts, saltenv, layers).map(Arc::new)).transpose()
        })
    }
}

impl Shelf {
    fn new(opts: &Opts, saltenv: &str, layers: Vec<Layer>) -> Result<Self> {
        let private = private_paths(opts, &layers);
        // A host leaves symlinks out of its own listings, if the config says so, and can still find them.
        let roots =
            Roots::of_layers(&opts.with(map! { "fileserver_ignoresymlinks" => false })?, saltenv, layers);
        let mut listing = Listing::new();
        for (name, entry) in roots.entries("") {
            if !private.iter().any(|path| entry.path.starts_with(path)) {
                listing.insert(name, Listed { is_dir: entry.is_dir, link: entry.link });
            }
        }
        let is_module =
            |name: &str| name.split_once('/').is_some_and(|(top, _)| MODULE_FOLDERS.contains(&top));
        let files = listing.iter().filter(|(name, it)| !it.is_dir && is_module(name) && is_module_file(name));
        let module_files = files.map(|(name, _)| name.clone()).collect();
        Ok(Self { roots, private, module_files, listing: as_json(&listing)? })
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        let path = self.roots.find(name)?;
        let real = path.canonicalize().ok()?;
        (!self.private.iter().any(|private| path.starts_with(private) || real.starts_with(private)))
            .then_some(path)
    }
}

/// A project's folder is often its file root, with its pillar, its config and its history inside. Each is given both
/// as it is written and with its links resolved. One that is itself a root, or holds one, is meant to be served.
fn private_paths(opts: &Opts, layers: &[Layer]) -> Vec<PathBuf> {
    let both = |path: PathBuf| path.canonicalize().ok().into_iter().chain([path]);
    let roots: Vec<PathBuf> = layers.iter().map(|layer| layer.folder.clone()).flat_map(both).collect();
    let own = [opts.config_dir.clone(), opts.cachedir.join("saltern"), opts.pki_dir.clone().into()];
    let in_config =
        ["master", "master.d", "roster", "roster.d", "Saltfile", "fleet"].map(|it| opts.config_dir.join(it));
    let named =
        ["roster_file", "ssh_priv"].into_iter().filter_map(|key| opts.raw().get_str(key).map(PathBuf::from));
    let pillars = opts.pillar_roots.values().flatten().map(|root| before_env(root));
    let histories = roots.iter().map(|root| root.join(".git"));
    let all = own.into_iter().chain(in_config).chain(named).chain(pillars).chain(histories).flat_map(both);
    all.filter(|path| !roots.iter().any(|root| root.starts_with(path))).collect()
}

/// The folder that holds a root for each environment, if it has `__env__` in its path.
fn before_env(root: &Path) -> PathBuf {
    root.iter().take_while(|part| !part.to_string_lossy().contains("__env__")).collect()
}

impl Content {
    fn piece(&self, offset: u64) -> Result<Bytes> {
        let mut bytes = Vec::new();
        match self {
            Self::Made(all) => bytes.extend(all.iter().skip(offset as usize).take(PIECE as usize)),
            Self::File(path) => {
                let mut read = |mut file: File| {
                    file.seek(SeekFrom::Start(offset))?;
                    file.take(PIECE).read_to_end(&mut bytes)
                };
                File::open(path)
                    .and_then(&mut read)
                    .with_context(|| format!("cannot read {}", path.display()))?;
            }
        }
        Ok(Bytes(bytes))
    }
}

fn as_json(value: &impl serde::Serialize) -> Result<Arc<[u8]>> {
    Ok(serde_json::to_vec(value).context("cannot list the file roots")?.into())
}
