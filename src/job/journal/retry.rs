//! The arguments of a state run with their inline pillar, which no event has. They lie beside the journal until
//! the run has succeeded or `keep_jobs_seconds` have passed, so that a retry need not ask for them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::job::event::Arguments;
use crate::os::private;

const FORMAT: &str = "saltern-retry";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    format: String,
    version: u32,
    arguments: Arguments,
}

fn beside(journal: &Path) -> PathBuf {
    journal.with_extension("retry")
}

pub fn keep(journal: &Path, arguments: Arguments) -> io::Result<()> {
    let text = serde_json::to_vec(&Stored { format: FORMAT.into(), version: VERSION, arguments })?;
    io::Write::write_all(&mut private::create_new(&beside(journal))?, &text)
}

pub fn discard(journal: &Path) {
    let _ = fs::remove_file(beside(journal));
}

/// Nothing for a file that is missing or was cut short: the retry then asks.
pub fn read(journal: &Path) -> Option<Arguments> {
    let stored: Stored = lang::json::parse_record(&fs::read(beside(journal)).ok()?).ok()?;
    (stored.format == FORMAT && stored.version <= VERSION).then_some(stored.arguments)
}
