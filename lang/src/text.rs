//! Text as editors leave it, and text on its way to a terminal.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::bail;
use crate::error::{Context, Error, Result};

/// The largest SLS, template or config file.
pub const MAX_SOURCE: u64 = 64 << 20;

/// Windows refuses a file for the moment in which another is renamed over it.
fn open(path: &Path) -> io::Result<File> {
    const SHARING_VIOLATION: Option<i32> = Some(32);
    for pause in (0..8).map(|turn| Duration::from_millis(4 << turn)) {
        match File::open(path) {
            Err(error) if cfg!(windows) && error.raw_os_error() == SHARING_VIOLATION => thread::sleep(pause),
            opened => return opened,
        }
    }
    File::open(path)
}

/// Reads a UTF-8 source file, without its byte order mark.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    open(path)
        .and_then(|file| {
            bytes.reserve(file.metadata()?.len().min(MAX_SOURCE) as usize + 1);
            file.take(MAX_SOURCE + 1).read_to_end(&mut bytes)
        })
        .with_context(|| format!("cannot read {}", path.display()))?;
    if bytes.len() as u64 > MAX_SOURCE {
        bail!("{} is larger than the limit of {} MiB", path.display(), MAX_SOURCE >> 20);
    }
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        Error::new("the text is not UTF-8").at(path.display(), line, "")
    })?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// These look like a space, and to YAML or a shell they are letters.
pub fn is_no_break_space(letter: char) -> bool {
    matches!(letter, '\u{a0}' | '\u{2007}' | '\u{202f}')
}

/// Spells out control characters, other than line feeds and tabs, so that a terminal does not act on them.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |letter: char| letter.is_control() && letter != '\n' && letter != '\t';
    if !text.contains(acts) {
        return text.into();
    }
    let spelt = |it: char| if acts(it) { format!("\\x{:02x}", u32::from(it)) } else { it.to_string() };
    text.replace("\r\n", "\n").chars().map(spelt).collect()
}

/// Salt's guess from the start of a file: a zero byte, or more than 30% that text would not have.
pub fn looks_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(512)];
    let is_utf8 = str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    let is_odd = |byte: &&u8| match byte {
        b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => false,
        0x80.. => !is_utf8,
        _ => true,
    };
    start.contains(&0) || start.iter().filter(is_odd).count() * 10 > start.len() * 3
}
