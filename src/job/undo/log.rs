//! The undo log: JSON Lines in `<jid>.undo`, which the first change of a run makes.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lang::bail;
use lang::error::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Change, Record, Secrecy, seal};
use crate::os::private;

const FORMAT: &str = "saltern-undo";
const VERSION: u32 = 1;
pub const EXTENSION: &str = "undo";

#[derive(Serialize, Deserialize)]
struct Heading {
    format: String,
    version: u32,
}

/// A record that no search through the cache is to bring to a screen. Whoever can read the log can open it.
#[derive(Serialize, Deserialize)]
struct Sealed {
    digest: String,
    /// In Base64.
    sealed: String,
}

fn parse(line: &[u8]) -> serde_json::Result<Record> {
    let Ok(Sealed { digest, sealed }) = serde_json::from_slice(line) else {
        return serde_json::from_slice(line);
    };
    let (sealed, mut text) = (STANDARD.decode(sealed).unwrap_or_default(), Vec::new());
    seal::open(&sealed[..], &digest, &mut text).map_err(serde_json::Error::io)?;
    serde_json::from_slice(&text)
}

pub fn beside(journal: &Path) -> PathBuf {
    journal.with_extension(EXTENSION)
}

/// Any number of workers may have one for the same file.
pub struct Writer(File);

impl Writer {
    pub fn open(path: &Path) -> io::Result<Self> {
        let writer = Self(private::append(path)?);
        if writer.0.metadata()?.len() == 0 {
            writer.line(&Heading { format: FORMAT.into(), version: VERSION })?;
        }
        Ok(writer)
    }

    pub fn append(&self, record: &Record<&Change>) -> io::Result<()> {
        let may_hold_secrets = record.secrecy == Secrecy::NoLog
            || matches!(record.change, Change::Command { .. } | Change::Account { .. });
        if !may_hold_secrets {
            return self.line(record);
        }
        let (text, mut sealed) = (serde_json::to_vec(record)?, Vec::new());
        let (digest, size) = seal::digest_of(&text[..], text.len() as u64)?;
        seal::seal(&text[..], size, &digest, &mut sealed)?;
        self.line(&Sealed { digest, sealed: STANDARD.encode(sealed) })
    }

    /// One write, so that records never mingle. Its line end comes first, and so ends any that was torn.
    fn line(&self, record: &impl Serialize) -> io::Result<()> {
        let mut line = Vec::with_capacity(1024);
        line.push(b'\n');
        serde_json::to_writer(&mut line, record)?;
        (&self.0).write_all(&line)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }
}

/// Nothing, if there is no log. A torn record tells of a change that was never made, and is left out.
pub fn read(path: &Path) -> Result<Vec<Record>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        file => file.with_context(cannot_read)?,
    };
    let mut records = Vec::new();
    for (index, line) in BufReader::new(file).split(b'\n').enumerate() {
        let line = line.with_context(cannot_read)?;
        match (parse(&line), serde_json::from_slice(&line)) {
            (Ok(record), _) => records.push(record),
            (_, Ok(Heading { version, .. })) if version > VERSION => {
                bail!("{}: its format has version {version}, and needs a newer saltern", cannot_read())
            }
            (Err(error), Err(_)) if !error.is_eof() => {
                tracing::warn!("{}:{}: a damaged record is skipped", path.display(), index + 1)
            }
            _ => {}
        }
    }
    Ok(records)
}

/// For a run in which no state changed anything: removes a log that only provided for the case that one would.
pub fn discard_if_idle(path: &Path) {
    let is_provision = |it: &Record| matches!(it.change, Change::Command { .. } | Change::Drafts { .. });
    if path.exists() && read(path).is_ok_and(|records| records.iter().all(is_provision)) {
        let _ = fs::remove_file(path);
    }
}
