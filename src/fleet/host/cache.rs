//! A host's copies of the controller's files. A copy counts only once its digest is found to be the controller's, in
//! each job anew, so the cache needs no index and no harm comes of losing or damaging it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lang::bail;
use lang::digest::{self, Hasher};
use lang::error::{Context, Result};
use lang::value::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Uplink, short_digest};
use crate::config::Opts;
use crate::fleet::wire::{Answer, Assignment, Bytes, MOST_WANTED, Offer, PIECE, Question, Stamp};
use crate::job::Kind;
use crate::job::remote::{Item, Listing};
use crate::os::{lock, private};
use crate::tools::files::{self, Stat, unless_missing};

const UNSAFE_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Cache {
    folder: PathBuf,
    /// The list of what the last job like this one used.
    usage: PathBuf,
    current: HashMap<Item, Option<Stamp>>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// What has been compared with the controller's, and whether there is such a thing.
    settled: HashMap<Item, bool>,
    used: BTreeSet<Item>,
    /// What the last job used, once the first question has included it.
    used_before: Option<BTreeSet<Item>>,
}

/// A file that is yet to be compared with the controller's.
struct Due {
    /// The size above which it is left where it is.
    at_most: u64,
    /// The digest of the copy. It is kept, as a file may be asked for in many rounds before an answer has room for it.
    held: Option<String>,
}

impl Cache {
    pub fn new(opts: &Opts, Assignment { tree, function, args, current, .. }: &Assignment) -> Self {
        let folder = trees(opts).join(encoded(tree));
        let picks_states =
            crate::modules::built_in::state_run(Kind::Execution, function).is_some_and(|it| !it.is_inline);
        let kind = format!("{function} {}", if picks_states { &args.0 } else { &Value::Null });
        let usage = folder.join(short_digest(&kind)).with_extension("used");
        Self { folder, usage, current: current.iter().cloned().collect(), progress: Mutex::default() }
    }

    fn path(&self, item: &Item) -> PathBuf {
        match item {
            Item::Environments => self.folder.join("environments.json"),
            Item::Listing(saltenv) => self.folder.join(encoded(saltenv)).with_extension("listing"),
            Item::File { saltenv, name } => self.folder.join(encoded(saltenv)).join(name),
        }
    }

    /// As [`Need::Files`](crate::job::remote::Need::Files).
    pub fn fetch(
        &self,
        items: &[Item],
        at_most: Option<u64>,
        uplink: &dyn Uplink,
    ) -> Result<Vec<Option<PathBuf>>> {
        let progress = &mut *lock(&self.progress);
        let mut due = BTreeMap::new();
        for item in items {
            if !self.is_settled(item, progress) {
                due.insert(
                    item.clone(),
                    Due { at_most: at_most.unwrap_or(u64::MAX), held: self.digest(item) },
                );
            }
        }
        if !due.is_empty() && progress.used_before.is_none() {
            let stored = fs::read(&self.usage).ok().and_then(|json| serde_json::from_slice(&json).ok());
            let before: BTreeSet<Item> = stored.unwrap_or_default();
            for item in &before {
                if !due.contains_key(item) && !self.is_settled(item, progress) {
                    due.insert(item.clone(), Due { at_most: PIECE, held: self.digest(item) });
                }
            }
            progress.used_before = Some(before);
        }
        while !due.is_empty() {
            self.ask(&mut due, progress, uplink)?;
        }
        let found = |item: &Item| progress.settled.get(item).is_some_and(|exists| *exists);
        progress.used.extend(items.iter().filter(|item| found(item)).cloned());
        Ok(items.iter().map(|item| found(item).then(|| self.path(item))).collect())
    }

    /// What came with the job may settle it without a question.
    fn is_settled(&self, item: &Item, progress: &mut Progress) -> bool {
        let is_current = |stamp: &Option<Stamp>| {
            stamp.as_ref().is_none_or(|stamp| {
                self.digest(item).as_ref() == Some(&stamp.digest) && set_mode(&self.path(item), stamp).is_ok()
            })
        };
        if !progress.settled.contains_key(item)
            && let Some(stamp) = self.current.get(item).filter(|stamp| is_current(stamp))
        {
            progress.settled.insert(item.clone(), stamp.is_some());
        }
        progress.settled.contains_key(item)
    }

    fn digest(&self, item: &Item) -> Option<String> {
        digest::hex_of_file("sha256", &self.path(item)).ok()
    }

    /// One round trip. What the answer had no room for stays due.
    fn ask(&self, due: &mut BTreeMap<Item, Due>, progress: &mut Progress, uplink: &dyn Uplink) -> Result<()> {
        let wanted: Vec<_> =
            due.iter().take(MOST_WANTED).map(|(item, due)| (item.clone(), due.held.clone())).collect();
        let failed = |item: &Item| match item {
            Item::File { name, .. } => format!("cannot fetch salt://{name}"),
            _ => "cannot fetch the list of the controller's files".into(),
        };
        let offers =
            match uplink.ask(Question::Files(wanted.clone())).with_context(|| failed(&wanted[0].0))? {
                Answer::Files(offers) if offers.len() == wanted.len() => offers,
                _ => bail!("the controller did not answer the question for files"),
            };
        for ((item, held), offer) in wanted.into_iter().zip(offers) {
            let path = self.path(&item);
            let exists = offer.is_some();
            let outcome = match offer {
                None => Ok(()),
                Some(Offer { stamp, .. }) if held.as_ref() == Some(&stamp.digest) => set_mode(&path, &stamp),
                Some(Offer { stamp, content: None }) if stamp.size <= PIECE => continue,
                Some(Offer { stamp, content: None }) if stamp.size > due[&item].at_most => {
                    due.remove(&item);
                    continue;
                }
                Some(offer) => self.store(&item, offer, uplink),
            };
            outcome.with_context(|| failed(&item))?;
            due.remove(&item);
            progress.settled.insert(item, exists);
        }
        Ok(())
    }

    fn store(&self, item: &Item, Offer { stamp, mut content }: Offer, uplink: &dyn Uplink) -> Result<()> {
        let path = self.path(item);
        let cannot_write = || format!("cannot write to {}", self.folder.display());
        let own_folders: Vec<&Path> = self.folder.ancestors().take(3).collect();
        own_folders.into_iter().rev().try_for_each(private::folder).with_context(cannot_write)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder).with_context(cannot_write)?;
        let (mut hasher, mut offset) = (Hasher::new("sha256")?, 0);
        while offset < stamp.size {
            let piece =
                || uplink.ask(Question::Piece { item: item.clone(), digest: stamp.digest.clone(), offset });
            let bytes = match content.take().map_or_else(piece, |whole| Ok(Answer::Piece(whole)))? {
                Answer::Piece(Bytes(bytes)) if !bytes.is_empty() => bytes,
                _ => break,
            };
            hasher.update(&bytes);
            draft.write_all(&bytes).with_context(cannot_write)?;
            offset += bytes.len() as u64;
        }
        if digest::to_hex(&hasher.finish()) != stamp.digest {
            bail!("it changed on the controller while it was being sent");
        }
        if let Item::Listing(_) = item {
            // First, since a listing that is current is not looked at again.
            let json = fs::read(draft.path()).with_context(cannot_write)?;
            let listing = serde_json::from_slice(&json).context("the listing is damaged")?;
            sweep(&path.with_extension(""), "", &listing).with_context(cannot_write)?;
        }
        set_mode(draft.path(), &stamp)?;
        path.parent().map_or(Ok(()), fs::create_dir_all).with_context(cannot_write)?;
        draft.persist(&path).map(drop).map_err(|failure| failure.error).with_context(cannot_write)
    }

    /// Has the next job like this one ask for all that this one used, at once. Without that it is only slower.
    pub fn remember_use(&self) {
        let Progress { used, used_before, .. } = &*lock(&self.progress);
        if used_before.as_ref().is_some_and(|before| before != used) {
            let _ = serde_json::to_vec(used).map(|json| private::create(&self.usage)?.write_all(&json));
        }
    }
}

/// It has a folder for each controller's tree, and that one for each environment.
pub fn trees(opts: &Opts) -> PathBuf {
    opts.cachedir.join("saltern").join("trees")
}

fn encoded(name: &str) -> String {
    if name.is_empty() { "%".into() } else { utf8_percent_encode(name, UNSAFE_IN_NAMES).to_string() }
}

/// A state may copy its source's mode.
fn set_mode(path: &Path, stamp: &Stamp) -> Result<()> {
    let set = |found: fs::Metadata| {
        let is_right = Stat::of(&found).mode & 0o7777 == stamp.mode;
        if is_right { Ok(()) } else { files::set_mode(path, stamp.mode) }
    };
    path.metadata().and_then(set).with_context(|| format!("cannot set the mode of {}", path.display()))
}

/// Removes the copies of what the controller no longer has: Python would import a module that is left.
fn sweep(folder: &Path, base: &str, listing: &Listing) -> io::Result<()> {
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let (name, is_dir) =
            (format!("{base}{}", entry.file_name().to_string_lossy()), entry.file_type()?.is_dir());
        match (is_dir, listing.get(&name).is_some_and(|listed| listed.is_dir == is_dir)) {
            (true, true) => sweep(&entry.path(), &format!("{name}/"), listing)?,
            (true, false) => fs::remove_dir_all(entry.path())?,
            (false, true) => {}
            (false, false) => fs::remove_file(entry.path())?,
        }
    }
    Ok(())
}
