//! What a state of a watched run says of itself: what it manages, and what it read of the tree and the pillar.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use lang::value::Value;
use serde::{Deserialize, Serialize};

use crate::os::stamp::{self, Aspect, Stamp};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Notes {
    pub claims: Vec<Claim>,
    /// It manages something of which no file tells.
    pub is_polled: bool,
    pub sources: Vec<(Source, Stamp)>,
    pub pillar: Vec<PillarRead>,
}

/// One aspect of a path without symlinks. All that is below a folder sorts right after it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "(OsString, Aspect)", into = "(OsString, Aspect)")]
pub struct Subject {
    pub path: PathBuf,
    pub aspect: Aspect,
}

impl Subject {
    /// The first in order of those that a path can have.
    pub fn first_of(path: &Path) -> Self {
        Self { path: path.to_owned(), aspect: Aspect::Presence }
    }

    pub fn stamp(&self) -> Stamp {
        stamp::of(&self.path, self.aspect)
    }
}

impl From<(OsString, Aspect)> for Subject {
    fn from((path, aspect): (OsString, Aspect)) -> Self {
        Self { path: path.into(), aspect }
    }
}

impl From<Subject> for (OsString, Aspect) {
    fn from(Subject { path, aspect }: Subject) -> Self {
        (path.into(), aspect)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub subject: Subject,
    /// From before the state looked at it.
    pub before: Stamp,
    /// That of the last draft that the state put in its place.
    pub drafted: Option<Stamp>,
    /// As the state left it, if it changed it. Another program may have been quicker than this look, so it does not
    /// prove that the state is right.
    pub after: Option<Stamp>,
}

/// A question to the file roots.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    pub saltenv: String,
    pub name: String,
    pub lookup: Lookup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lookup {
    File,
    Folder,
    /// Of all whose names begin so.
    Listing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PillarRead {
    pub keys: Vec<Value>,
    /// If not, the state saw only that there is a mapping.
    pub is_whole: bool,
}
