//! What `check` learns of one state without running it.
//!
//! A state's previews call the code that its body calls, with a [`Review`] in the frame. The fileserver then
//! downloads nothing, and the renderer notes a template's faults here and carries on.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use lang::error::{Error, Result};
use lang::value::Map;

const UNKNOWABLE: &str = "only a run can tell";

#[derive(Clone, Default)]
pub struct Review(Arc<Mutex<Notes>>);

#[derive(Default)]
pub struct Notes {
    pub errors: Vec<Error>,
    pub warnings: Vec<String>,
    pub faults: Vec<TemplateFault>,
    /// The `salt://` URLs that lead to nothing.
    pub missing: Vec<String>,
    /// Words by which a later state's error shows that it lacks what this one brings, such as a grain.
    pub provides: Vec<String>,
    /// With this, one template is rendered to be shown, and no other.
    pub sought: Option<Sought>,
}

pub struct TemplateFault {
    pub error: Error,
    /// The file that the state names, where the error may be in one that it imports.
    pub template: PathBuf,
    pub cause: Cause,
}

pub enum Cause {
    /// The text is wrong, whatever it is given.
    Text,
    /// It lacks a variable, or a key of the pillar or the grains.
    Data,
    /// This function found nothing on the machine, where an earlier state may put it.
    Machine(String),
}

#[derive(Clone)]
pub struct Sought {
    pub path: PathBuf,
    /// These go over the state's.
    pub variables: Map,
    pub rendered: Option<Result<String>>,
}

impl Review {
    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        crate::os::lock(&self.0)
    }

    pub fn take(&self) -> Notes {
        std::mem::take(&mut self.notes())
    }

    /// Ends a preview that would need the network, or a file that a run may bring. It is not reported.
    pub fn unknowable() -> Error {
        Error::new(UNKNOWABLE)
    }

    pub fn note<T>(&self, outcome: Result<T>) {
        let error = outcome.err().filter(|error| !error.message.ends_with(UNKNOWABLE));
        self.notes().errors.extend(error);
    }
}
