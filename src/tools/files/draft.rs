//! The next contents of a file, written beside it and then put in its place.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use lang::error::{Context, Result};
use tempfile::NamedTempFile;

use super::{Access, FileLock, Links, Reach, Stat, leftovers, link_end, os, record, unless_missing};
use crate::function::{Cx, Effect};

const PRIVATE: u32 = 0o600;
const ORDINARY: u32 = 0o666;

/// Write to it, then commit it. One that is dropped leaves nothing behind.
pub struct Draft<'a> {
    file: NamedTempFile,
    target: PathBuf,
    old: Option<Metadata>,
    access: Access,
    /// Whether the draft can be renamed over the target, as far as is known before trying.
    beside: bool,
    syncs_new: bool,
    /// Borrowed from the lock, so that the file stays locked until the draft is in place.
    cx: &'a Cx,
}

impl<'a> Draft<'a> {
    pub fn new(file: &'a FileLock, access: Access) -> Result<Self> {
        Self::with_links(file, Links::Follow, access)
    }

    /// A symlink that is not to be followed is replaced.
    pub fn with_links(file: &'a FileLock, links: Links, access: Access) -> Result<Self> {
        let path = file.path();
        let target = if links == Links::Follow { link_end(path) } else { path.to_owned() };
        // The system follows the links too, so that its rules on whose links to trust hold.
        unless_missing(links.metadata(path))
            .and_then(|old| Self::begin(target, old.filter(|it| !it.is_symlink()), access, file.cx))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// A file that takes the place of whatever has this name, even a symlink, and keeps nothing of it.
    pub fn anew(file: &'a FileLock, access: Access) -> Result<Self> {
        let path = file.path();
        Self::begin(path.to_owned(), None, access, file.cx)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn begin(target: PathBuf, old: Option<Metadata>, mut access: Access, cx: &'a Cx) -> io::Result<Self> {
        let folder = target.parent().unwrap_or(&target);
        record::drafting(cx, &target, false);
        let (file, beside) = match &old {
            None => {
                access.mode = access.mode.or(cx.frame.umask.map(|mask| ORDINARY & !mask));
                if access.mode.is_none() && access.names_owner() {
                    // Only the system knows what the mask and the folder's default ACL leave.
                    access.mode = Some(Stat::of(&scratch(folder, ORDINARY)?.as_file().metadata()?).mode);
                }
                (scratch_for(&target, if access.mode.is_some() { PRIVATE } else { ORDINARY })?, true)
            }
            Some(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Some(old) if !old.is_file() => (NamedTempFile::new()?, false),
            Some(_) => match scratch_for(&target, PRIVATE) {
                Err(error) if takes_no_new_file(&error) => (NamedTempFile::new()?, false),
                file => (file?, true),
            },
        };
        Ok(Self { file, target, old, access, beside, syncs_new: true, cx })
    }

    /// Where it is until it is committed.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Spares a new file the wait for the disk. For one that the next run mends, or that no later run reads.
    pub fn unsynced(self) -> Self {
        Self { syncs_new: false, ..self }
    }

    pub fn commit_bytes(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).with_context(|| format!("cannot write {}", self.target.display()))?;
        self.commit()
    }

    pub fn commit_copy(mut self, source: &Path) -> Result<()> {
        File::open(source)
            .and_then(|mut source| io::copy(&mut source, self.file.as_file_mut()))
            .with_context(|| format!("cannot copy {} to {}", source.display(), self.target.display()))?;
        self.commit()
    }

    pub fn commit(self) -> Result<()> {
        let (cx, target) = (self.cx, self.target.display().to_string());
        self.finish().with_context(|| format!("cannot write {target}"))?;
        cx.runtime.apply(Effect::Wrote(target));
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        let Some(old) = self.old.as_ref().map(Access::of) else {
            os::set_open(self.file.as_file(), self.access)?;
            // Or a power cut could leave an empty file, which would pass for the whole.
            if self.syncs_new && self.file.as_file().metadata()?.len() > 0 {
                self.file.as_file().sync_data()?;
            }
            self.cx.note_draft(self.file.path(), &self.target);
            return put_in_place(self.cx, self.file, &self.target).map_err(|(error, _)| error);
        };
        if self.beside {
            match os::take_over(&self.file, &self.target, self.access.or(old)) {
                Err(error) if has_no_like(&error) => return self.overwrite(old),
                result => result?,
            }
            // Or a power cut could leave neither the old contents nor the new.
            self.file.as_file().sync_data()?;
            self.cx.note_draft(self.file.path(), &self.target);
            match put_in_place(self.cx, self.file, &self.target) {
                Err((error, file)) if is_mount_point(&error) => self.file = file,
                result => return result.map_err(|(error, _)| error),
            }
        }
        self.overwrite(old)
    }

    /// For a file that nothing can be renamed over: a bind mount, a device, or one of the kernel's.
    fn overwrite(self, old: Access) -> io::Result<()> {
        if self.old.as_ref().is_some_and(|it| !it.is_file()) {
            crate::tools::undo::note_gap(self.cx, format!("{} is no regular file", self.target.display()));
        }
        let target = self.target.clone();
        record::around(self.cx, &[target], Reach::Contents, || self.copy_over(old))
    }

    fn copy_over(mut self, old: Access) -> io::Result<()> {
        let mut target = File::options().write(true).open(&self.target)?;
        let access = self.access.or(old);
        if access != old {
            os::set_open(&target, access)?;
        }
        if target.metadata()?.is_file() {
            target.set_len(0)?;
        }
        self.file.rewind()?;
        io::copy(&mut self.file, &mut target)?;
        // Writing clears the set-id bits.
        if Access::of(&target.metadata()?) != access {
            os::set_open(&target, access)?;
        }
        Ok(())
    }
}

impl Write for Draft<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Draft<'_> {
    fn seek(&mut self, place: io::SeekFrom) -> io::Result<u64> {
        self.file.as_file_mut().seek(place)
    }
}

/// A dot in front and a tilde behind, which programs that read a whole folder pass over.
pub(super) fn scratch_names() -> tempfile::Builder<'static, 'static> {
    let mut names = tempfile::Builder::new();
    names.prefix(".saltern-").suffix("~");
    names
}

fn scratch(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    scratch_names().make_in(folder, |path| os::create_file(path, mode))
}

/// Under the target's own name for a draft, where the next finds one that was left, or else under any.
fn scratch_for(target: &Path, mode: u32) -> io::Result<NamedTempFile> {
    leftovers::claim_draft(target, mode).or_else(|_| scratch(target.parent().unwrap_or(target), mode))
}

fn put_in_place(cx: &Cx, file: NamedTempFile, target: &Path) -> Result<(), (io::Error, NamedTempFile)> {
    let records = record::placing(cx, target, file.as_file());
    rename(file, target).inspect_err(|_| records.into_iter().for_each(record::Batch::has_failed))
}

fn rename(file: NamedTempFile, target: &Path) -> Result<(), (io::Error, NamedTempFile)> {
    let mut renamed = fs::rename(file.path(), target);
    // Most who have a file open have it only for a moment: another state's look at it, or a virus scanner.
    for pause in (0..10).map(|step| std::time::Duration::from_millis(2 << step)) {
        if !renamed.as_ref().is_err_and(os::is_held_open) {
            break;
        }
        std::thread::sleep(pause);
        renamed = fs::rename(file.path(), target);
    }
    match renamed {
        Ok(()) => {
            file.into_temp_path().disable_cleanup(true);
            Ok(())
        }
        Err(error) => Err((error, file)),
    }
}

pub(super) fn takes_no_new_file(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::NotFound)
}

/// We may write a file and yet be unable to make one like it: it is another user's, its owner has no id in
/// this namespace, or it is mounted from a file system with attributes that its folder's lacks.
fn has_no_like(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput | ErrorKind::Unsupported)
}

pub(super) fn is_mount_point(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ResourceBusy | ErrorKind::CrossesDevices)
}
