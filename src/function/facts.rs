//! What a module tells the engine about its states, so that the engine needs to know none by name.

use lang::value::Map;

use super::Aspect;

/// The lists of strings name arguments, and the functions get the state's low chunk.
///
/// The default goes by what Salt's states usually call their arguments. It holds for any state whose module is
/// not built in.
#[derive(Clone, Copy)]
pub struct StateFacts {
    /// Paths that it changes.
    pub changes: &'static [&'static str],
    /// Paths that it only reads.
    pub reads: &'static [&'static str],
    /// Command lines, which are taken to read each absolute path in them.
    pub commands: &'static [&'static str],
    /// Users and groups that it looks up.
    pub accounts: &'static [&'static str],
    /// What it acts on. If one of these is a slot, that is not known in time, and the state is a barrier.
    pub subjects: &'static [&'static str],
    /// What it changes that no argument gives the path of.
    pub alters: &'static [Resource],
    /// What it only reads of that kind.
    pub consults: &'static [Resource],
    /// It may change what any later state sees, so it keeps its place among all of them.
    pub is_barrier: bool,
    /// Whether a change may have added a Python module, or what one imports.
    pub brings_code: fn(&Map) -> bool,
    /// Files that it fetches, which `check` looks for in the file roots.
    pub sources: &'static [&'static str],
    /// The execution functions that it calls by a name that the user gave.
    pub calls: fn(&Map) -> Vec<String>,
    /// What a watch looks after in the paths that it changes. Nothing, if the state acts and keeps nothing as it is.
    pub keeps: fn(&Map) -> Option<Aspect>,
    /// The files and folders in which it keeps an entry among many. When one changes, a watch tries the state.
    pub databases: &'static [&'static str],
    /// No file tells of a change to what it manages, so a watch tries it now and then.
    pub is_polled: bool,
}

impl StateFacts {
    pub const USUAL: Self = Self {
        changes: &["name", "target", "file"],
        reads: &["source", "sources", "cwd", "bin_env", "requirements"],
        commands: &[],
        accounts: &["user", "group"],
        subjects: &["name", "source", "target"],
        alters: &[],
        consults: &[],
        is_barrier: false,
        brings_code: |_| false,
        sources: &["source", "source_hash", "requirements", "key_url"],
        calls: |_| Vec::new(),
        keeps: |_| Some(Aspect::Content),
        databases: &[],
        is_polled: false,
    };

    pub const BARRIER: Self = Self { is_barrier: true, keeps: |_| None, ..Self::USUAL };

    /// For a state whose `name` is no path, but an entry in one of these.
    pub const fn altering(resources: &'static [Resource]) -> Self {
        Self { changes: &[], alters: resources, ..Self::USUAL }
    }

    /// For what is kept in these files on Linux, and elsewhere in none that could be watched.
    pub const fn kept_in(self, databases: &'static [&'static str]) -> Self {
        if cfg!(target_os = "linux") { Self { databases, ..self } } else { self.polled() }
    }

    pub const fn polled(self) -> Self {
        Self { is_polled: true, ..self }
    }
}

impl Default for StateFacts {
    fn default() -> Self {
        Self::USUAL
    }
}

/// Something that states share, other than a path that they name.
#[derive(Clone, Copy)]
pub enum Resource {
    /// One file, setting or database, the same for all states that give this label.
    Whole(&'static str),
    /// The one thing of this kind that has the state's `name`.
    Named(&'static str),
    /// Files that may be anywhere.
    AnyFile,
}

impl Resource {
    pub const PACKAGES: Self = Self::Whole("packages");
    pub const ACCOUNTS: Self = Self::Whole("accounts");
}
