//! The builds of this program that hosts are sent. Each is hashed and compressed once, and not once for each run.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use flate2::Compression;
use flate2::write::GzEncoder;
use lang::error::{Context, Result};
use lang::{bail, digest};

use crate::config::Opts;
use crate::fleet::host::short_digest;
use crate::os::{lock, private};

/// How long the cache keeps what it has made.
const KEPT_FOR: Duration = Duration::from_secs(30 * 86400);

pub struct Binaries {
    /// Where the user keeps the builds for other kinds of host.
    others: PathBuf,
    cache: PathBuf,
    by_kind: Mutex<HashMap<String, Arc<Binary>>>,
}

pub struct Binary {
    /// SHA-256, in hex.
    pub hash: String,
    path: PathBuf,
    /// Less its extension.
    cached: PathBuf,
    /// For hosts without `zstd`, and with it.
    packed: Mutex<[Option<Packed>; 2]>,
}

#[derive(Clone)]
pub struct Packed {
    /// The program that unpacks it with `-dc`.
    pub unpacker: &'static str,
    pub bytes: Arc<[u8]>,
}

/// As the files of a release are named.
pub fn own_kind() -> String {
    format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS)
}

/// The kind of a host whose `uname -sm` prints this. It becomes part of a path, so it is only letters and digits.
pub fn kind_of(uname: &str) -> String {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || *letter == '_';
    let mut words = uname.split_whitespace().map(|word| {
        match &*word.chars().filter(is_plain).take(32).collect::<String>().to_ascii_lowercase() {
            "darwin" => "macos".to_owned(),
            "arm64" => "aarch64".to_owned(),
            "amd64" => "x86_64".to_owned(),
            other => other.to_owned(),
        }
    });
    let mut next = || words.next().unwrap_or_else(|| "unknown".into());
    let (system, machine) = (next(), next());
    format!("{machine}-{system}")
}

impl Binaries {
    pub fn new(opts: &Opts) -> Self {
        Self {
            others: opts.config_dir.join(&opts.ssh_binaries),
            cache: opts.cachedir.join("saltern").join("ssh-binaries"),
            by_kind: Mutex::default(),
        }
    }

    /// One in the user's folder is preferred even to this very program, which may need newer libraries than hosts have.
    pub fn for_kind(&self, kind: &str) -> Result<Arc<Binary>> {
        let mut known = lock(&self.by_kind);
        if let Some(binary) = known.get(kind) {
            return Ok(binary.clone());
        }
        let given = self.others.join(format!("saltern-{kind}"));
        let (name, path) = if given.exists() {
            (given.clone(), given)
        } else if kind == own_kind() {
            let name = std::env::current_exe().context("cannot find this program's file")?;
            // That is this build even after an upgrade.
            let running = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
            (name.clone(), running.unwrap_or(name))
        } else {
            bail!(
                "The host is {kind}, and the controller is {}: put the binary of saltern {} for {kind} at {}",
                own_kind(),
                env!("CARGO_PKG_VERSION"),
                given.display()
            );
        };
        let hash = self.hash(&name, &path)?;
        let cached = self.cache.join(&hash);
        let binary = Arc::new(Binary { hash, path, cached, packed: Mutex::default() });
        known.insert(kind.to_owned(), binary.clone());
        Ok(binary)
    }

    fn hash(&self, name: &Path, path: &Path) -> Result<String> {
        let found = path.metadata().with_context(|| format!("cannot read {}", name.display()))?;
        let identity = (name, found.len(), found.modified().ok(), found.created().ok());
        let note = self.cache.join(short_digest(&format!("{identity:?}"))).with_extension("sha256");
        let is_hash = |text: &String| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        if let Some(hash) = fs::read_to_string(&note).ok().filter(is_hash) {
            return Ok(hash);
        }
        digest::hex_of_file("sha256", path).inspect(|hash| remember(&note, hash.as_bytes()))
    }
}

impl Binary {
    /// Where both machines have `zstd`, a host unpacks it six times as fast. Even BusyBox has `gzip`.
    pub fn packed(&self, host_has_zstd: bool) -> Result<Packed> {
        let mut known = lock(&self.packed);
        let slot = &mut known[usize::from(host_has_zstd)];
        if let Some(packed) = slot {
            return Ok(packed.clone());
        }
        let by_zstd = host_has_zstd.then(|| self.cached_or("zst", zstd).ok()).flatten();
        let packed = match by_zstd {
            Some(bytes) => Packed { unpacker: "zstd", bytes },
            None => {
                let bytes = self.cached_or("gz", gzip);
                Packed {
                    unpacker: "gzip",
                    bytes: bytes.with_context(|| format!("cannot read {}", self.path.display()))?,
                }
            }
        };
        Ok(slot.insert(packed).clone())
    }

    fn cached_or(&self, extension: &str, pack: fn(File) -> io::Result<Vec<u8>>) -> io::Result<Arc<[u8]>> {
        let cached = self.cached.with_extension(extension);
        let make = |_| pack(File::open(&self.path)?).inspect(|bytes| remember(&cached, bytes));
        fs::read(&cached).or_else(make).map(Arc::from)
    }

    /// Has the next run compress it anew, in case it is the cache that is damaged.
    pub fn distrust(&self) {
        ["zst", "gz"]
            .into_iter()
            .for_each(|extension| drop(fs::remove_file(self.cached.with_extension(extension))));
    }
}

fn gzip(mut binary: File) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    io::copy(&mut binary, &mut encoder)?;
    encoder.finish()
}

/// The crate that reads this format writes it only at a level that is larger than gzip.
fn zstd(binary: File) -> io::Result<Vec<u8>> {
    let output = Command::new("zstd").args(["-6", "-c"]).stdin(binary).output()?;
    if output.status.success() { Ok(output.stdout) } else { Err(io::Error::other("zstd failed")) }
}

/// Without the cache, the next run is only slower.
fn remember(path: &Path, bytes: &[u8]) {
    let Some(folder) = path.parent() else { return };
    let write = || -> io::Result<()> {
        folder.parent().into_iter().chain([folder]).try_for_each(private::folder)?;
        for entry in folder.read_dir()?.flatten() {
            let written = entry.metadata().and_then(|file| file.modified());
            if written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                fs::remove_file(entry.path())?;
            }
        }
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_data()?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().unwrap_or_else(|error| tracing::info!("cannot write {}: {error}", path.display()));
}
