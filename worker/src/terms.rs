//! What a job may use and touch, and what it did use.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The most that a job may use, together with its worker, its processes and its nested jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// In bytes.
    pub memory: Option<u64>,
    /// In percent of one core, and at least 1. A job that wants more is slowed down, and does not fail.
    pub cpu: Option<f64>,
    /// How many at once. A cgroup counts each thread as one.
    pub processes: Option<u32>,
}

impl Limits {
    pub(crate) fn terms(&self) -> impl Iterator<Item = Term> + use<> {
        let Self { memory, cpu, processes } = self;
        let set = [memory.map(|_| Term::Memory), cpu.map(|_| Term::Cpu), processes.map(|_| Term::Processes)];
        set.into_iter().flatten()
    }
}

/// What a job may touch. The default forbids nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    /// The only files and folders that it may change, beside [a temporary one](crate::Control::scratch). They
    /// must exist.
    pub write: Option<Vec<PathBuf>>,
    /// Exceptions to `write`. Of the two lists, the longest path that leads to a file decides.
    pub read_only: Vec<PathBuf>,
    /// Whether it may use the network.
    pub network: bool,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { write: None, read_only: Vec::new(), network: true }
    }
}

/// One of the [`Limits`], or one rule of a [`Sandbox`]. It prints as the name of its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields say it")]
pub enum Term {
    Memory,
    Cpu,
    Processes,
    Write,
    Network,
}

impl Term {
    /// How this process would enforce the term, or why it can't. It changes nothing, so the system may still
    /// refuse a sandbox that is found possible here: only a job can tell.
    pub fn means(self) -> Result<Means, String> {
        match self {
            Self::Write | Self::Network => crate::os::sandbox::means(self),
            _ => crate::os::Gauge::means(self),
        }
    }

    pub(crate) fn refused(self, reason: impl fmt::Display) -> Refusal {
        Refusal { term: self, reason: reason.to_string() }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Memory => "memory",
            Self::Cpu => "cpu",
            Self::Processes => "processes",
            Self::Write => "write",
            Self::Network => "network",
        })
    }
}

/// How a [`Term`] is enforced, in words.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Means {
    /// Such as "cgroup v2".
    pub name: &'static str,
    /// What gets past it on this system, and would not on the best.
    pub gaps: Vec<&'static str>,
}

impl Means {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, gaps: Vec::new() }
    }
}

/// Why a term can't be enforced.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("cannot enforce '{term}': {reason}")]
#[non_exhaustive]
pub struct Refusal {
    /// Which one.
    pub term: Term,
    /// What the system lacks, or said.
    pub reason: String,
}

/// A limit that was hit, with its value. It prints as `memory: 512M`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Limit {
    /// In bytes.
    Memory(u64),
    /// At once.
    Processes(u32),
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Processes(count) => write!(out, "processes: {count}"),
            Self::Memory(bytes) => {
                let units = [(30, "G"), (20, "M"), (10, "K")];
                let unit = units.into_iter().find(|(shift, _)| bytes.trailing_zeros() >= *shift);
                let (shift, unit) = unit.unwrap_or((0, ""));
                write!(out, "memory: {}{unit}", bytes >> shift)
            }
        }
    }
}

/// What a job cost. Its nested jobs are not included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// In user and kernel mode: that of the worker, its residents, and the processes that were waited for.
    pub cpu: Duration,
    /// The most resident bytes that any one of those had.
    pub peak_memory: u64,
}
