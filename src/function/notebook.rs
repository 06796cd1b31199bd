//! Gathers the [`Notes`] of one state. Only a watched run has a notebook, so any other pays for one branch.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use lang::value::Value;

use super::Cx;
use crate::job::notes::{Claim, Notes, PillarRead, Source, Subject};
use crate::job::pillar::Part;
use crate::os::lock;
use crate::os::stamp::{self, Aspect, Stamp};

#[derive(Clone, Debug)]
pub struct Notebook(Arc<Mutex<Pages>>);

#[derive(Debug, Default)]
struct Pages {
    /// False for a state that acts, and keeps nothing: what its functions lock is not its to repair.
    takes_claims: bool,
    claims: IndexMap<Subject, (Claim, Basis)>,
    is_polled: bool,
    sources: HashMap<Source, Stamp>,
    /// Whether each was read whole.
    pillar: HashMap<Vec<Value>, bool>,
}

/// Why a state is taken to depend on a path, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Basis {
    Locked,
    Copied,
    Stated,
}

impl Cx {
    /// Whether it is worth any work to find out what the running state manages.
    pub fn is_watched(&self) -> bool {
        self.frame.notebook.is_some()
    }

    /// Has a watch run this state again when that aspect of the path changes. Call it before looking at the path,
    /// whether or not anything is to change, and in test mode too.
    pub fn manages(&self, path: &Path, aspect: Aspect) {
        self.claim(path, aspect, Basis::Stated);
    }

    /// Has a watch try this state in test mode now and then.
    pub fn manages_unseen(&self) {
        self.frame.notebook.iter().for_each(|notebook| lock(&notebook.0).is_polled = true);
    }

    /// Counts as [`Self::manages`] for a state that calls that for nothing.
    pub fn note_locked(&self, path: &Path) {
        self.claim(path, Aspect::Content, Basis::Locked);
    }

    /// For a source outside the file roots.
    pub fn note_copied(&self, path: &Path) {
        self.claim(path, Aspect::Content, Basis::Copied);
    }

    /// Call it just before the rename.
    pub fn note_draft(&self, draft: &Path, target: &Path) {
        let Some(notebook) = &self.frame.notebook else { return };
        let mut subject = Subject::first_of(&stamp::trace(target, false).1);
        for aspect in [Aspect::Presence, Aspect::Access, Aspect::Content, Aspect::Database] {
            subject.aspect = aspect;
            if let Some((claim, _)) = lock(&notebook.0).claims.get_mut(&subject) {
                claim.drafted = Some(stamp::of(draft, aspect));
            }
        }
    }

    /// For a path that the state has made without a draft, and that is right if it is there at all.
    pub fn note_made(&self, path: &Path) {
        if path.symlink_metadata().is_ok() {
            self.note_draft(path, path);
        }
    }

    fn claim(&self, path: &Path, aspect: Aspect, basis: Basis) {
        let Some(notebook) = &self.frame.notebook else { return };
        let mut pages = lock(&notebook.0);
        let is_ours = basis != Basis::Stated && path.starts_with(&self.opts().cachedir);
        if !pages.takes_claims || is_ours || !path.is_absolute() {
            return;
        }
        let (links, end) = stamp::trace(path, aspect.follows_link());
        for (path, aspect) in links.into_iter().map(|link| (link, Aspect::Link)).chain([(end, aspect)]) {
            let (_, known) = pages.claims.entry(Subject { path, aspect }).or_insert_with_key(|subject| {
                (
                    Claim { subject: subject.clone(), before: subject.stamp(), drafted: None, after: None },
                    basis,
                )
            });
            *known = basis.max(*known);
        }
    }

    /// Notes a read of the pillar. A mapping is given out key by key, so that only what is used counts.
    pub fn note_pillar(&self, keys: &[Value], whole: bool, part: Part) -> Part {
        let Some(notebook) = &self.frame.notebook else { return part };
        let part = match &part {
            Part::Whole(value) if !whole => value.as_map().map(|map| Part::Large(map.len())).unwrap_or(part),
            _ => part,
        };
        *lock(&notebook.0).pillar.entry(keys.to_vec()).or_default() |= !matches!(part, Part::Large(_));
        part
    }
}

impl Notebook {
    pub fn new(takes_claims: bool) -> Self {
        Self(Arc::new(Mutex::new(Pages { takes_claims, ..Pages::default() })))
    }

    /// The first answer counts, as the state may have acted on it.
    pub fn note_source(&self, source: Source, stamp: impl FnOnce() -> Stamp) {
        lock(&self.0).sources.entry(source).or_insert_with(stamp);
    }

    pub fn close(&self, has_changed: bool) -> Notes {
        let Pages { claims, is_polled, sources, pillar, .. } = std::mem::take(&mut *lock(&self.0));
        let has_stated = claims.values().any(|(_, basis)| *basis == Basis::Stated);
        // What a state only locked or copied, and has removed since, was a temporary file.
        let counts = |(claim, basis): &(Claim, Basis)| match basis {
            Basis::Stated => true,
            Basis::Locked if has_stated => false,
            _ => claim.subject.path.symlink_metadata().is_ok(),
        };
        let conclude = |(claim, _): (Claim, Basis)| {
            let after = has_changed.then(|| claim.drafted.unwrap_or_else(|| claim.subject.stamp()));
            Claim { after: after.filter(|&after| after != claim.before), ..claim }
        };
        Notes {
            claims: claims.into_values().filter(counts).map(conclude).collect(),
            is_polled,
            sources: sources.into_iter().collect(),
            pillar: pillar.into_iter().map(|(keys, is_whole)| PillarRead { keys, is_whole }).collect(),
        }
    }
}
