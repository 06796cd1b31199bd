//! Edits a text file so that its encoding and line ends stay, and no parallel edit of it is lost.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::{Context, Result};

use super::{Access, Draft, Encoding, diff, looks_binary, real_path, replace, replace_link, unless_missing};
use crate::function::{Cx, Lock};

/// The largest file that is held in memory to be edited or searched.
const MAX_TEXT: u64 = 256 << 20;

#[derive(Default)]
pub struct Edit {
    /// Work out the change, but don't make it.
    pub dry_run: bool,
    /// A missing file counts as an empty one.
    pub create: bool,
    /// Keep the old contents under the file's name with this ending.
    pub backup: Option<String>,
    /// For a file with no byte order mark. Otherwise it is UTF-8, and any other bytes are left as they are.
    pub encoding: Option<Encoding>,
    /// Show the editor the line ends as they are. Otherwise it sees a file of CRLF lines as one of LF lines.
    pub raw_line_ends: bool,
}

/// The text before and after, with the file's own line ends.
pub struct Edited {
    pub old: String,
    pub new: String,
}

impl Edited {
    pub fn changed(&self) -> bool {
        self.old != self.new
    }

    pub fn diff(&self) -> String {
        diff::of_text(&self.old, &self.new)
    }
}

impl Edit {
    /// `editor` is called again if another state has changed the file meanwhile.
    pub fn run(
        &self,
        cx: &Cx,
        path: &Path,
        mut editor: impl FnMut(&str) -> Result<String>,
    ) -> Result<Edited> {
        let early = super::os::READERS_BLOCK_RENAMES.then(|| lock(cx, path)).transpose()?;
        let seen = self.read(path)?;
        let (mut edited, mut encoding) = self.plan(path, seen.as_deref(), &mut editor)?;
        if self.dry_run || !edited.changed() {
            return Ok(edited);
        }
        let _lock = early.map_or_else(|| lock(cx, path), Ok)?;
        let now = self.read(path)?;
        if now != seen {
            (edited, encoding) = self.plan(path, now.as_deref(), &mut editor)?;
        }
        if edited.changed() {
            let bytes = encoding
                .encode(&edited.new, "strict")
                .with_context(|| format!("cannot edit {}", path.display()))?;
            if let Some((ending, old)) = self.backup.as_ref().zip(now) {
                back_up(cx, path, ending, &old)?;
            }
            replace(cx, path, &bytes)?;
        }
        Ok(edited)
    }

    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match unless_missing(fs::metadata(path)).with_context(|| format!("cannot read {}", path.display()))? {
            None if self.create => Ok(None),
            None => bail!("{}: file not found", path.display()),
            Some(found) if !found.is_file() => bail!("{} is not a regular file", path.display()),
            Some(_) => read(path).map(Some),
        }
    }

    fn plan(
        &self,
        path: &Path,
        bytes: Option<&[u8]>,
        editor: &mut impl FnMut(&str) -> Result<String>,
    ) -> Result<(Edited, Encoding)> {
        let bytes = bytes.unwrap_or_default();
        let encoding = match Encoding::by_mark(bytes).or(self.encoding) {
            None if looks_binary(bytes) && bytes.contains(&0) => bail!("{} is a binary file", path.display()),
            known => known.unwrap_or(Encoding::UTF8),
        };
        let old = encoding.decode(bytes).with_context(|| format!("cannot read {}", path.display()))?;
        let new = if has_crlf_lines(&old) && !self.raw_line_ends {
            let plain = old.replace("\r\n", "\n");
            let new = editor(&plain)?;
            if new == plain { old.clone() } else { new.replace("\r\n", "\n").replace('\n', "\r\n") }
        } else {
            editor(&old)?
        };
        Ok((Edited { old, new }, encoding))
    }
}

/// A whole file, unless it is too large to hold.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_TEXT + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    if bytes.len() as u64 > MAX_TEXT {
        bail!("{} is larger than the limit of {} MiB", path.display(), MAX_TEXT >> 20);
    }
    Ok(bytes)
}

/// Keeps other states from editing a file, by whatever name they know it.
pub fn lock<'a>(cx: &'a Cx, path: &Path) -> Result<Lock<'a>> {
    cx.lock(&format!("file {}", real_path(path).display()))
}

/// Whether every line ends in CRLF. A text with no line end has those of the system.
fn has_crlf_lines(text: &str) -> bool {
    match text.matches('\n').count() {
        0 => cfg!(windows),
        lines => text.matches("\r\n").count() == lines,
    }
}

/// The backup of a symlink's target lies beside that target, with a link to it beside the link.
fn back_up(cx: &Cx, path: &Path, ending: &str, old: &[u8]) -> Result<()> {
    let named = |path: &Path| PathBuf::from(OsString::from_iter([path.as_os_str(), ending.as_ref()]));
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    Draft::anew(cx, &named(&real_path(path)), Access::of(&metadata).within_our_power())?.commit_bytes(old)?;
    fs::read_link(path).map_or(Ok(()), |target| replace_link(&named(&target), &named(path)))
}

/// A file's text as an editor would see it.
pub fn read_text(cx: &Cx, path: &Path, how: Edit) -> Result<String> {
    let mut seen = String::new();
    Edit { dry_run: true, ..how }.run(cx, path, |text| {
        text.clone_into(&mut seen);
        Ok(text.to_owned())
    })?;
    Ok(seen)
}

/// Python's `splitlines`, which knows more line ends than LF and CRLF.
pub fn split_lines(text: &str) -> Vec<&str> {
    let is_end = |it| matches!(it, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let (mut lines, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (line, end) = rest.split_at(rest.find(is_end).unwrap_or(rest.len()));
        lines.push(line);
        rest = end.strip_prefix("\r\n").or(end.strip_prefix(is_end)).unwrap_or(end);
    }
    lines
}
