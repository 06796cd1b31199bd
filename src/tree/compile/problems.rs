//! What is wrong with a tree, and where.

use std::collections::HashMap;

use lang::error::Error;
use lang::value::{Map, Value};

use super::locate::File;

/// Where a state was declared.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub id: String,
    /// Its `__sls__`, `__env__` and `__sls_included_from__`.
    pub marks: Map,
}

impl Origin {
    pub fn sls(&self) -> Option<&str> {
        self.marks.get_str("__sls__")
    }

    pub fn env(&self) -> &str {
        self.marks.get_str("__env__").unwrap_or("base")
    }

    pub fn included_from(&self) -> &[Value] {
        self.marks.get("__sls_included_from__").map(Value::as_items).unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Problems {
    pub errors: Vec<Error>,
    /// The file of each environment and SLS.
    pub(super) files: HashMap<(String, String), File>,
    /// Whether states may be missing because their file did not render.
    pub(super) incomplete: bool,
}

impl Problems {
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// Notes a problem of a state. `near` is text to look for below its id, to find the very line.
    pub fn note(&mut self, origin: &Origin, near: &str, message: impl std::fmt::Display) {
        let error = self.place(origin, near, message);
        if self.errors.last() != Some(&error) {
            self.errors.push(error);
        }
    }

    /// Lines are those of the file as written, so a templated id is placed as well as its text allows.
    pub fn place(&self, origin: &Origin, near: &str, message: impl std::fmt::Display) -> Error {
        let error = Error::new(message.to_string());
        let file = origin.sls().and_then(|sls| self.files.get(&(origin.env().to_owned(), sls.to_owned())));
        Error { location: file.and_then(|file| file.locate(&origin.id, near)).map(Box::new), ..error }
    }
}
