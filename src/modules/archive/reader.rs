//! Reads the members of a tar or zip file, one after another.
//!
//! Damage may show only at the very end, so nothing that is read holds until all has been.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::compression::decompressed;
use super::sparse::Sparse;
use crate::function::prelude::*;

/// What may lie between two members' contents. The tar crate holds long names in memory, whatever their size.
const MAX_HEADERS: u64 = 4 << 20;
const MAX_LINK: u64 = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Tar,
    Zip,
}

impl Format {
    /// `named` is `archive_format`; without it, the ending of the file's name tells.
    pub fn of(named: Option<&str>, file_name: &str) -> Result<Self> {
        let file_name = file_name.to_lowercase();
        let (stem, ending) = file_name.rsplit_once('.').unwrap_or_default();
        let guessed = match ending {
            "tgz" | "tbz" | "tbz2" | "txz" | "tzst" => "tar",
            "gz" | "bz2" | "xz" | "zst" if stem.ends_with(".tar") => "tar",
            other => other,
        };
        match (&*named.unwrap_or(guessed).to_lowercase(), named) {
            ("tar", _) => Ok(Self::Tar),
            ("zip", _) => Ok(Self::Zip),
            (_, Some(named)) => {
                bail!("saltern does not support the archive_format '{named}'; it reads tar and zip")
            }
            (_, None) => bail!(
                "the name '{file_name}' does not tell the kind of archive: set archive_format to tar or zip"
            ),
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Symlink(PathBuf),
    /// Another name for an earlier member.
    HardLink(PathBuf),
    /// A device or a pipe.
    Special,
}

#[derive(Clone)]
pub struct Member {
    /// As the archive has it, and so not to be trusted.
    pub name: PathBuf,
    pub kind: Kind,
    pub mode: Option<u32>,
    /// The name and id of the user, and of the group.
    pub owner: Option<[(String, u64); 2]>,
    pub modified: Option<SystemTime>,
    /// Whether the file had holes, which read as zeros.
    pub is_sparse: bool,
}

pub struct Archive<'a> {
    pub path: &'a Path,
    pub format: Format,
    pub password: Option<&'a str>,
}

type Visit<'a> = &'a mut dyn FnMut(Member, &mut dyn Read) -> Result<()>;

impl Archive<'_> {
    pub fn each(&self, visit: Visit) -> Result<()> {
        let file =
            BufReader::with_capacity(1 << 16, File::open(self.path).context("cannot open the archive")?);
        match self.format {
            Format::Tar => each_in_tar(decompressed(file).context(UNREADABLE)?, visit),
            Format::Zip => each_in_zip(file, self.password, visit),
        }
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        const MAX_NAMES: usize = 256 << 20;
        let (mut members, mut size) = (Vec::new(), 0);
        self.each(&mut |member, _| {
            size += size_of::<Member>() + member.name.as_os_str().len();
            if let Kind::Symlink(target) | Kind::HardLink(target) = &member.kind {
                size += target.as_os_str().len();
            }
            if size > MAX_NAMES {
                bail!("the archive has too many members");
            }
            members.push(member);
            Ok(())
        })?;
        Ok(members)
    }
}

const UNREADABLE: &str = "cannot read the archive";

/// A reader that fails once it has given more than it is allowed to, or if it comes to its end: a whole tar
/// file has a block of zeros before that.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        if count == 0 && !buffer.is_empty() {
            return Err(io::Error::other("it is cut short"));
        }
        let left = self.1.get().checked_sub(count as u64);
        self.1.set(left.ok_or_else(|| io::Error::other("a header is too large"))?);
        Ok(count)
    }
}

fn each_in_tar(mut stream: Box<dyn Read>, visit: Visit) -> Result<()> {
    let ration = Cell::new(MAX_HEADERS);
    let mut archive = tar::Archive::new(Rationed(&mut stream, &ration));
    for entry in archive.entries().context(UNREADABLE)? {
        let mut entry = entry.context(UNREADABLE)?;
        ration.set(u64::MAX);
        if !entry.header().entry_type().is_pax_global_extensions() {
            let member = tar_member(&entry).context(UNREADABLE)?;
            match Sparse::of(&mut entry).context(UNREADABLE)? {
                Some(sparse) => {
                    let name = sparse.name.clone().unwrap_or(member.name);
                    visit(Member { name, is_sparse: true, ..member }, &mut sparse.expand(&mut entry))?
                }
                None => visit(member, &mut entry)?,
            }
        }
        // The holes of a sparse file are not in the stream, and reading them could take for ever.
        let unread = match entry.header().entry_type().is_gnu_sparse() {
            true => entry.header().entry_size(),
            false => io::copy(&mut entry, &mut io::sink()).map(|_| 0),
        };
        ration.set(unread.context(UNREADABLE)?.saturating_add(MAX_HEADERS));
    }
    finish_tar(stream).context(UNREADABLE)
}

/// Reads on from the first block of zeros, since a compressed stream has its checksum at its end.
fn finish_tar(mut rest: impl Read) -> io::Result<()> {
    let mut block = Vec::new();
    rest.by_ref().take(512).read_to_end(&mut block)?;
    if block.len() == 512 && block.iter().any(|&byte| byte != 0) {
        return Err(io::Error::other("a header is blank"));
    }
    io::copy(&mut rest, &mut io::sink()).map(drop)
}

fn tar_member(entry: &tar::Entry<impl Read>) -> io::Result<Member> {
    let header = entry.header();
    let target = || Ok::<_, io::Error>(entry.link_name()?.unwrap_or_default().into_owned());
    let kind = match header.entry_type() {
        tar::EntryType::Directory => Kind::Folder,
        tar::EntryType::Symlink => Kind::Symlink(target()?),
        tar::EntryType::Link => Kind::HardLink(target()?),
        tar::EntryType::Char | tar::EntryType::Block | tar::EntryType::Fifo => Kind::Special,
        _ if entry.path_bytes().ends_with(b"/") => Kind::Folder,
        _ => Kind::File,
    };
    let name = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned();
    let (uid, gid) = (header.uid().unwrap_or(0), header.gid().unwrap_or(0));
    Ok(Member {
        name: entry.path()?.into_owned(),
        kind,
        mode: header.mode().ok().map(|mode| mode & 0o7777),
        owner: Some([(name(header.username_bytes()), uid), (name(header.groupname_bytes()), gid)]),
        modified: header
            .mtime()
            .ok()
            .and_then(|seconds| UNIX_EPOCH.checked_add(Duration::from_secs(seconds))),
        is_sparse: header.entry_type().is_gnu_sparse(),
    })
}

pub fn is_encrypted_zip(path: &Path) -> Result<bool> {
    let file = BufReader::new(File::open(path).context("cannot open the archive")?);
    let mut archive = zip::ZipArchive::new(file).context("it is not a ZIP file")?;
    for index in 0..archive.len() {
        if archive.by_index_raw(index).context(UNREADABLE)?.encrypted() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn each_in_zip(file: BufReader<File>, password: Option<&str>, visit: Visit) -> Result<()> {
    let mut archive = zip::ZipArchive::new(file).context(UNREADABLE)?;
    for index in 0..archive.len() {
        let listed = archive.by_index_data(index).context(UNREADABLE)?;
        let mut name = listed.name().context(UNREADABLE)?.into_owned();
        // Some programs on Windows write its own separator, which on Unix may be part of a name.
        if listed.system() != zip::System::Unix {
            name = name.replace('\\', "/");
        }
        // The crate's own `unix_mode` makes up a group-writable mode for an archive from Windows.
        let mode =
            Some(listed.external_attributes() >> 16).filter(|&mode| mode != 0).map(|mode| mode & 0o7777);
        let is_symlink = listed.is_symlink();
        let is_bzip2 = listed.compression() == zip::CompressionMethod::BZIP2 && !listed.encrypted();
        let mut entry: Box<dyn Read> = match password {
            _ if is_bzip2 => {
                let packed = archive.by_index_raw(index).context(UNREADABLE)?;
                // The stream has checksums of its own.
                match packed.size() {
                    0 => Box::new(io::empty()),
                    _ => Box::new(bzip2::read::BzDecoder::new(packed)),
                }
            }
            Some(password) => {
                Box::new(archive.by_index_decrypt(index, password.as_bytes()).context(UNREADABLE)?)
            }
            None => Box::new(archive.by_index(index).context(UNREADABLE)?),
        };
        let kind = if is_symlink {
            let mut target = String::new();
            entry.by_ref().take(MAX_LINK).read_to_string(&mut target).context(UNREADABLE)?;
            Kind::Symlink(target.into())
        } else if name.ends_with('/') {
            Kind::Folder
        } else {
            Kind::File
        };
        let name = name.into();
        visit(Member { name, kind, mode, owner: None, modified: None, is_sparse: false }, &mut entry)?;
    }
    Ok(())
}
