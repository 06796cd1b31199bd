//! Edits a file under its lock, so that no parallel edit is lost and what the editor leaves alone stays byte
//! for byte.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::{Context, Result};

use super::{
    Access, Draft, Encoding, diff, line_ends, lock, looks_binary, real_path, replace_link, unless_missing,
};
use crate::function::Cx;

/// The largest file that is held in memory to be edited or searched.
pub const MAX_TEXT: u64 = 256 << 20;

#[derive(Default)]
pub struct Edit {
    /// Work out the change, but don't make it.
    pub dry_run: bool,
    /// A missing file counts as an empty one.
    pub create: bool,
    /// Keep the old contents under the file's name with this ending.
    pub backup: Option<String>,
    /// Without one, the editor sees the bytes [verbatim](super::verbatim).
    pub encoding: Option<Encoding>,
    /// Take a byte order mark of UTF-16 or UTF-32 for the encoding.
    pub obeys_mark: bool,
    /// Show the editor the line ends as they are. Otherwise it sees each as LF.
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
    pub fn run(&self, cx: &Cx, path: &Path, editor: impl FnOnce(&str) -> Result<String>) -> Result<Edited> {
        let needs_lock = !self.dry_run || super::os::READERS_BLOCK_RENAMES;
        let file = needs_lock.then(|| lock(cx, path)).transpose()?;
        let found = self.read(path)?;
        let bytes = found.as_deref().unwrap_or_default();
        let encoding = self.encoding.or(Encoding::declared_by(bytes).filter(|_| self.obeys_mark));
        let (old, encoding) = decode(path, bytes, encoding)?;
        let edited = Edited { new: self.apply(&old, editor)?, old };
        if let Some(file) = file.filter(|_| !self.dry_run && edited.changed()) {
            let new = encoding
                .encode(&edited.new, "strict")
                .with_context(|| format!("cannot edit {}", path.display()))?;
            if let Some((ending, old)) = self.backup.as_ref().zip(found) {
                back_up(cx, path, ending, &old)?;
            }
            Draft::new(&file, Access::default())?.commit_bytes(&new)?;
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

    fn apply(&self, old: &str, editor: impl FnOnce(&str) -> Result<String>) -> Result<String> {
        if self.raw_line_ends {
            return editor(old);
        }
        let plain = line_ends::plain(old);
        Ok(match editor(&plain)? {
            new if new == plain => old.to_owned(),
            // A text with no line end yet gets those of the system.
            new if cfg!(windows) && !old.contains('\n') => line_ends::plain(&new).replace('\n', "\r\n"),
            new => line_ends::restore(old, new),
        })
    }
}

/// The text of the file `path`, and the encoding that gives back its bytes.
pub fn decode(path: &Path, bytes: &[u8], encoding: Option<Encoding>) -> Result<(String, Encoding)> {
    let (name, encoding) = (path.display(), encoding.unwrap_or(Encoding::VERBATIM));
    match Encoding::declared_by(bytes).map(Encoding::bits) {
        Some(bits) if encoding.bits() == 8 => bail!(
            "{name} has the byte order mark of UTF-{bits}, so its lines are not lines of bytes; \
             file.replace and the ini states can edit it with 'encoding: utf-{bits}'"
        ),
        _ if encoding == Encoding::VERBATIM && looks_binary(bytes) && bytes.contains(&0) => {
            bail!("{name} is a binary file, or text in UTF-16 or UTF-32: it has zero bytes")
        }
        _ => encoding.decode(bytes).with_context(|| format!("cannot read {name}")),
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

/// The backup of a symlink's target lies beside that target, with a link to it beside the link.
fn back_up(cx: &Cx, path: &Path, ending: &str, old: &[u8]) -> Result<()> {
    let named = |path: &Path| PathBuf::from(OsString::from_iter([path.as_os_str(), ending.as_ref()]));
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    let backup = lock(cx, &named(&real_path(path)))?;
    Draft::anew(&backup, Access::of(&metadata).within_our_power())?.commit_bytes(old)?;
    fs::read_link(path).map_or(Ok(()), |target| replace_link(&lock(cx, &named(path))?, &named(&target)))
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
