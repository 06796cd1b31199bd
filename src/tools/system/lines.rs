//! Edits a settings file line by line, keeping its encoding and line ends.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use lang::error::{Context, Result};
use lang::{bail, text};

use crate::function::Cx;
use crate::tools::files::{self, Access};

#[derive(Clone, Default, PartialEq)]
pub struct Lines {
    lines: Vec<String>,
    crlf: bool,
    /// The file is not UTF-8, so each of its bytes stands as one character.
    latin1: bool,
}

impl Lines {
    /// A missing file has no lines.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.metadata().is_ok_and(|found| found.len() > text::MAX_SOURCE) {
            bail!("{} is larger than the limit of {} MiB", path.display(), text::MAX_SOURCE >> 20);
        }
        let bytes = files::unless_missing(std::fs::read(path))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let (text, latin1) = match String::from_utf8(bytes.unwrap_or_default()) {
            Ok(text) => (text, false),
            Err(error) => (error.as_bytes().iter().copied().map(char::from).collect(), true),
        };
        Ok(Self { lines: text.lines().map(str::to_owned).collect(), crlf: text.contains("\r\n"), latin1 })
    }

    /// Reads a file and writes it back if `change` changed it, while no other state does the same.
    pub fn edit<T>(cx: &Cx, path: impl AsRef<Path>, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let path = path.as_ref();
        let _lock = cx.lock(&format!("system:file:{}", path.display()))?;
        let before = Self::read(path)?;
        let mut after = before.clone();
        let outcome = change(&mut after);
        if after != before {
            path.parent().map_or(Ok(()), |folder| files::create_dirs(cx, folder, Access::default()))?;
            files::replace(cx, path, &after.bytes())?;
        }
        Ok(outcome)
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

    fn bytes(&self) -> Vec<u8> {
        let end = if self.crlf { "\r\n" } else { "\n" };
        let mut bytes = Vec::new();
        for letter in self.iter().flat_map(|line| line.chars().chain(end.chars())) {
            match u8::try_from(letter) {
                Ok(byte) if self.latin1 => bytes.push(byte),
                _ => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes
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
