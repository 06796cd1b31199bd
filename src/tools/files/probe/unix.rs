//! What only the system can tell of a file.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::AccessFlags;

/// Whether we have these rights: 4 to read, 2 to write and 1 to run.
pub fn allows(path: &Path, rights: u8) -> bool {
    nix::unistd::access(path, AccessFlags::from_bits_truncate(rights.into())).is_ok()
}

/// The mode with the bits of the file's type.
pub fn whole_mode(metadata: &Metadata) -> u32 {
    metadata.mode()
}

/// How many hard links it has.
pub fn name_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// The major and the minor number.
pub fn device_numbers(metadata: &Metadata) -> [u32; 2] {
    [libc::major(metadata.rdev() as _) as _, libc::minor(metadata.rdev() as _) as _]
}

/// The fields of `statvfs`, by name.
pub fn file_system(path: &Path) -> io::Result<Vec<(&'static str, u64)>> {
    let it = nix::sys::statvfs::statvfs(path)?;
    Ok(vec![
        ("f_bavail", it.blocks_available() as _),
        ("f_bfree", it.blocks_free() as _),
        ("f_blocks", it.blocks() as _),
        ("f_bsize", it.block_size() as _),
        ("f_favail", it.files_available() as _),
        ("f_ffree", it.files_free() as _),
        ("f_files", it.files() as _),
        ("f_flag", it.flags().bits() as _),
        ("f_frsize", it.fragment_size() as _),
        ("f_namemax", it.name_max() as _),
    ])
}
