//! Edits a settings file line by line. The lines that an edit leaves alone stay byte for byte.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use lang::bail;
use lang::error::Result;

use crate::function::Cx;
use crate::tools::files::{self, Access, Draft, Encoding, line_ends};

/// The lines without their ends, each [verbatim](files::verbatim).
#[derive(Clone, PartialEq)]
pub struct Lines {
    lines: Vec<String>,
    /// The text as it was read, which has the line ends.
    original: String,
    /// Keeps a byte order mark.
    encoding: Encoding,
}

impl Default for Lines {
    fn default() -> Self {
        Self { lines: Vec::new(), original: String::new(), encoding: Encoding::VERBATIM }
    }
}

impl Lines {
    /// A missing file has no lines.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match files::unless_missing(path.metadata()) {
            Ok(None) => Ok(Self::default()),
            _ => Self::parse(path, &files::read(path)?),
        }
    }

    /// From the contents of the file `path`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let (original, encoding) = files::decode(path, bytes, None)?;
        Ok(Self { lines: original.lines().map(str::to_owned).collect(), original, encoding })
    }

    /// Reads a file and writes it back if `change` changed it, all under its lock.
    pub fn edit<T>(cx: &Cx, path: impl AsRef<Path>, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let file = files::lock(cx, path.as_ref())?;
        let mut lines = Self::read(file.path())?;
        let outcome = change(&mut lines);
        if lines.changed() {
            file.path()
                .parent()
                .map_or(Ok(()), |folder| files::create_dirs(cx, folder, Access::default()))?;
            Draft::new(&file, Access::default())?.commit_bytes(&lines.bytes()?)?;
        }
        Ok(outcome)
    }

    /// Whether they differ from what was read.
    pub fn changed(&self) -> bool {
        !self.original.lines().eq(self.iter())
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        let mut text: String = self.iter().flat_map(|line| [line, "\n"]).collect();
        line_ends::keep_open_end(&self.original, &mut text);
        self.encoding.encode(&line_ends::restore(&self.original, text), "strict")
    }

    /// What a shell would read for `KEY=value` or `KEY="value"`.
    pub fn variable(&self, key: &str) -> Option<&str> {
        let value = self.iter().rev().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
        Some(value.trim().trim_matches(['"', '\'']))
    }

    /// Puts `KEY=value` in the place of every line that sets the key, or else at the end.
    pub fn set_variable(&mut self, key: &str, value: &str) {
        let prefix = format!("{key}=");
        if self.variable(key).is_none() {
            self.push(prefix.clone());
        }
        for line in self.iter_mut().filter(|line| line.starts_with(&prefix)) {
            *line = format!("{prefix}{value}");
        }
    }
}

impl Deref for Lines {
    type Target = Vec<String>;

    fn deref(&self) -> &Vec<String> {
        &self.lines
    }
}

impl DerefMut for Lines {
    fn deref_mut(&mut self) -> &mut Vec<String> {
        &mut self.lines
    }
}

/// Checks that a value from a tree can't add a line of its own to a settings file.
pub fn one_line(text: &str) -> Result<&str> {
    if text.contains(['\n', '\r', '\0']) {
        bail!("{text:?} must not have a line break");
    }
    Ok(text)
}
