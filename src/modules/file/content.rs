//! What a file is to hold, and how that differs from what it holds.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::layout::Layout;
use crate::function::prelude::*;
use crate::tools::files::{Draft, diff, looks_binary};

/// The largest file whose changes are shown line by line.
pub const MAX_DIFFED: u64 = 8 << 20;

/// The largest new file that test mode shows.
const MAX_PREVIEWED: u64 = 64 << 10;

pub const HIDDEN_DIFF: &str = "<show_changes=False>";

pub enum Content {
    Bytes(Vec<u8>),
    /// Never held in memory as a whole.
    File(PathBuf),
}

impl Content {
    fn open(&self) -> io::Result<(Box<dyn Read + '_>, u64)> {
        match self {
            Self::Bytes(bytes) => Ok((Box::new(&bytes[..]), bytes.len() as u64)),
            Self::File(path) => File::open(path).and_then(|file| {
                let size = file.metadata()?.len();
                Ok((Box::new(file) as _, size))
            }),
        }
    }

    pub fn is_in(&self, path: &Path, metadata: &Metadata) -> io::Result<bool> {
        const CHUNK: u64 = 128 << 10;
        let (mut ours, size) = self.open()?;
        // The kernel's files claim to be empty.
        if size != metadata.len() && size > 0 && metadata.len() > 0 {
            return Ok(false);
        }
        // Where the sizes agree, no further read has to find the end.
        let mut theirs =
            File::open(path)?.take(if size > 0 && size == metadata.len() { size } else { u64::MAX });
        let mut chunks = [(); 2].map(|()| Vec::with_capacity(size.min(CHUNK) as usize + 1));
        loop {
            for (reader, chunk) in [&mut ours as &mut dyn Read, &mut theirs].into_iter().zip(&mut chunks) {
                chunk.clear();
                reader.take(CHUNK).read_to_end(chunk)?;
            }
            if chunks[0] != chunks[1] || (chunks[0].len() as u64) < CHUNK {
                return Ok(chunks[0] == chunks[1]);
            }
        }
    }

    /// Up to one byte more than `limit`.
    fn start(&self, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.open().and_then(|(reader, _)| reader.take(limit + 1).read_to_end(&mut bytes));
        read.map(|_| bytes).context("cannot compare the files")
    }

    /// The diff from no file to this, or the reason why there is none.
    pub fn preview(&self) -> Result<String> {
        Ok(match self.start(MAX_PREVIEWED)? {
            bytes if bytes.is_empty() => "The new file is empty".into(),
            bytes if looks_binary(&bytes) => "The new file is binary".into(),
            bytes if bytes.len() as u64 > MAX_PREVIEWED => "The new file is too large to show".into(),
            bytes => diff::of_bytes(b"", &bytes),
        })
    }

    /// Files too large to compare differ in more.
    pub fn differs_only_in(&self, layout: &Layout, new: &Self) -> Result<bool> {
        let (old, new) = (self.start(MAX_DIFFED)?, new.start(MAX_DIFFED)?);
        Ok(old.len().max(new.len()) as u64 <= MAX_DIFFED && layout.is_all_that_differs(&old, &new))
    }

    /// What `changes` shows for the step from this to `new`.
    pub fn diff(&self, new: &Self) -> Result<String> {
        let (old, new) = (self.start(MAX_DIFFED)?, new.start(MAX_DIFFED)?);
        Ok(match (looks_binary(&old), looks_binary(&new)) {
            (true, true) => "Replace binary file".into(),
            (true, false) => "Replace binary file with text file".into(),
            (false, true) => "Replace text file with binary file".into(),
            _ if old.len().max(new.len()) as u64 > MAX_DIFFED => "Replace large file".into(),
            _ => diff::of_bytes(&old, &new),
        })
    }

    pub fn commit(&self, draft: Draft) -> Result<()> {
        match self {
            Self::Bytes(bytes) => draft.commit_bytes(bytes),
            Self::File(path) => draft.commit_copy(path),
        }
    }
}
