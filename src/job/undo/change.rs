//! The records of the undo log. They are a stored format: add fields with a default, and change none.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use lang::json::Exact;
use serde::{Deserialize, Serialize};

use super::Origin;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record<C = Change> {
    pub by: Vec<Origin>,
    pub secrecy: Secrecy,
    pub change: C,
}

/// How much of a change an undo may show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Secrecy {
    #[default]
    Open,
    NoDiff,
    NoLog,
}

/// Each is written before the change that it tells of, unless it says what came of one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// One step gives a path another entry, or none.
    Replaced { path: Name, before: Option<Entry>, after: Option<Entry> },
    /// A path is to change in a way that can't be foreseen.
    Opened { path: Name, before: Option<Entry>, reach: Reach },
    /// What came of that, or of a replacement that failed.
    Settled { path: Name, after: Option<Entry> },
    /// Drafts are made beside this path, and a kill may leave them.
    Drafts { beside: Name },
    /// The versions of a package. There is no `after` until the package manager has ended.
    Package { name: String, before: Vec<String>, after: Option<Installed> },
    /// A line of a file such as `/etc/passwd`, with its place there. Unless it `is_settled`, `after` is not known.
    Account {
        file: String,
        name: String,
        place: usize,
        before: Option<String>,
        after: Option<String>,
        is_settled: bool,
    },
    /// A service or a package is switched on or off.
    Switched { name: String, setting: Setting, on: bool, sig: Option<String> },
    /// A running service is restarted or reloaded for what it watches.
    Refreshed { name: String, verb: String, sig: Option<String> },
    /// A `state_undo`, with the keywords of `cmd.run_all`, and its state's limits and sandbox.
    Command {
        command: String,
        options: Exact,
        #[serde(default)]
        terms: Exact,
    },
    /// Something that can't be undone, in a state whose other changes can.
    Gap { what: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Installed {
    pub versions: Vec<String>,
    /// Whether its config files came with it, and so are to go with it.
    pub brought_config: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    Running,
    Enabled,
    Masked,
    MaskedUntilBoot,
    Held,
}

/// How much of a path a change may touch. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// The owner, the mode, extended attributes and times.
    Attributes,
    /// The bytes of the very file, under all of its names.
    Contents,
    Whole,
}

/// What is at a path. A symlink stands for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// In nanoseconds since 1970.
    pub modified: i64,
    /// With its device.
    pub inode: (u64, u64),
    /// How many hard links a file has.
    pub names: u64,
    /// Sorted, with their values in Base64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub xattrs: Vec<(Name, String)>,
    /// The SHA-256 of a file, if it was read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Folder,
    Symlink(Name),
    Pipe,
    Socket,
    /// With the major and the minor number.
    Char([u32; 2]),
    Block([u32; 2]),
}

impl Entry {
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// A file that was not read is known by its size and its time.
    pub fn has_contents_of(&self, other: &Self) -> bool {
        match (&self.digest, &other.digest) {
            _ if self.kind != other.kind => false,
            _ if !self.is_file() => true,
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => (self.size, self.modified) == (other.size, other.modified),
        }
    }

    pub fn has_attributes_of(&self, other: &Self) -> bool {
        (self.mode, self.uid, self.gid, &self.xattrs) == (other.mode, other.uid, other.gid, &other.xattrs)
    }

    pub fn take_attributes_of(&mut self, other: &Self) {
        (self.mode, self.uid, self.gid, self.modified) = (other.mode, other.uid, other.gid, other.modified);
        self.xattrs.clone_from(&other.xattrs);
    }
}

/// A path or a name, which need not be text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Name {
    Text(String),
    Raw(OsString),
}

impl Name {
    pub fn of(name: impl AsRef<OsStr>) -> Self {
        let name = name.as_ref();
        name.to_str().map_or_else(|| Self::Raw(name.to_owned()), |text| Self::Text(text.to_owned()))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Raw(raw) => raw.as_ref(),
        }
    }
}
