//! What is wrong with a tree, and where.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::error::Error;
use crate::value::{Map, Value};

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
    pub(super) files: HashMap<(String, String), PathBuf>,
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
        let Some((path, text)) = file.and_then(|path| Some((path, crate::text::read(path).ok()?))) else {
            return error;
        };
        let declares = |line: &str| {
            let rest = line.trim_start_matches([' ', '"', '\'']).strip_prefix(&origin.id);
            rest.is_some_and(|rest| rest.trim_start_matches([' ', '"', '\'']).starts_with(':'))
        };
        let start = text.lines().position(declares);
        let mentions =
            |line: &str| !near.is_empty() && line.contains(near) && !line.trim_start().starts_with('#');
        let exact = text.lines().enumerate().skip(start.unwrap_or(0)).find(|(_, line)| mentions(line));
        error.at(path.display(), exact.map(|(index, _)| index).or(start).unwrap_or(0) + 1, &text)
    }
}
