//! What only the system can tell of a file. Windows tells little of it.

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::Stat;

/// Whether we have these rights: 4 to read, 2 to write and 1 to run. As in Python, ACLs do not count.
pub fn allows(path: &Path, rights: u8) -> bool {
    path.metadata().is_ok_and(|it| rights & 2 == 0 || it.is_dir() || !it.permissions().readonly())
}

/// The mode with the bits of the file's type.
pub fn whole_mode(metadata: &Metadata) -> u32 {
    let stat = Stat::of(metadata);
    stat.mode
        | match stat.kind {
            "dir" => 0o040_000,
            "link" => 0o120_000,
            _ => 0o100_000,
        }
}

/// The standard library does not tell of other hard links here.
pub fn name_count(_: &Metadata) -> u64 {
    1
}

pub fn device_numbers(_: &Metadata) -> [u32; 2] {
    [0, 0]
}

pub fn file_system(_: &Path) -> io::Result<Vec<(&'static str, u64)>> {
    Err(ErrorKind::Unsupported.into())
}
