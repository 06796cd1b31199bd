//! What is wrong with a tree, and where.

use std::collections::HashMap;
use std::path::PathBuf;

use lang::error::Error;
use lang::value::{Map, Value};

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
        let Some((path, text)) = file.and_then(|path| Some((path, lang::text::read(path).ok()?))) else {
            return error;
        };
        let declares = |line: &str| {
            let rest = line.trim_start_matches([' ', '"', '\'']).strip_prefix(&origin.id);
            rest.is_some_and(|rest| rest.trim_start_matches([' ', '"', '\'']).starts_with(':'))
        };
        let start = text.lines().position(declares).or_else(|| templated_declaration(&text, &origin.id));
        let mentions =
            |line: &str| !near.is_empty() && line.contains(near) && !line.trim_start().starts_with('#');
        let exact = text.lines().enumerate().skip(start.unwrap_or(0)).find(|(_, line)| mentions(line));
        error.at(path.display(), exact.map(|(index, _)| index).or(start).unwrap_or(0) + 1, &text)
    }
}

/// Of the lines such as `user-{{ name }}:` that could render to the id, the one that spells out most of it.
fn templated_declaration(text: &str, id: &str) -> Option<usize> {
    let spelt_out = |line: &str| {
        let key = line.trim_end().strip_suffix(':').filter(|key| !key.starts_with([' ', '#']))?;
        let mut pieces = key.trim_matches(['"', '\'']).split("{{");
        let first = pieces.next()?;
        let pieces: Vec<&str> = pieces.map(|piece| Some(piece.split_once("}}")?.1)).collect::<Option<_>>()?;
        let (last, middle) = pieces.split_last()?;
        let inner = id.strip_prefix(first)?.strip_suffix(last)?;
        middle.iter().try_fold(inner, |rest, piece| Some(rest.split_once(piece)?.1))?;
        Some(first.len() + pieces.concat().len())
    };
    let candidates = text.lines().enumerate().filter_map(|(index, line)| Some((spelt_out(line)?, index)));
    candidates.min_by_key(|&(length, index)| (std::cmp::Reverse(length), index)).map(|(_, index)| index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templated_id_is_placed_at_the_line_that_fits_it_best() {
        let text = "{{ any }}:\n  test.nop\nuser-{{ n }}:\n'user-{{ n }}-key-{{ k }}.pub':\nplain:";
        let lines = ["other", "user-ann", "user-ann-key-1.pub"].map(|id| templated_declaration(text, id));
        assert_eq!(lines, [Some(0), Some(2), Some(3)]);
        assert_eq!(templated_declaration("user-{{ n }}:", "group-ann"), None);
    }
}
