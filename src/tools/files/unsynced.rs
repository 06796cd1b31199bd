//! Gets new files onto the disk before they have their names. Or a power cut could leave them empty, and the
//! next run would take them for whole.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use super::{Stat, os};

/// So many are synced one by one. For more it is quicker to sync their file system, with all that others wrote.
const FEW: usize = 64;

#[derive(Default)]
pub struct Unsynced {
    count: usize,
    /// One of the later files on each device.
    by_device: BTreeMap<u64, File>,
}

impl Unsynced {
    /// Takes a file that is written.
    pub fn add(&mut self, file: File) -> io::Result<()> {
        self.count += 1;
        if self.count <= FEW || !cfg!(target_os = "linux") {
            return os::write_out(&file);
        }
        self.by_device.entry(Stat::of(&file.metadata()?).device).or_insert(file);
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        std::mem::take(&mut self.by_device).values().try_for_each(os::sync_file_system)
    }
}
