//! Gets a source as a local file. Only what comes from the web is copied, into the cache.

use std::path::{Path, PathBuf};
use std::{fs, io};

use lang::error::{Context, Result};
use lang::{bail, digest};

use super::{Checksum, Location};
use crate::function::{Cx, Lock};
use crate::tools::download;
use crate::tools::files::{self, Access, Attributes, Existing, Staging};

/// With no checksum and no other setting, a URL is downloaded once in each run.
pub struct Fetch {
    /// A cached copy that matches is used. A file that does not is an error, except in test mode.
    pub checksum: Option<Checksum>,
    /// Use a copy from an earlier run without asking the server.
    pub trust_cache: bool,
    /// Ask the server whether the cached copy is still current.
    pub use_etag: bool,
    pub verify_ssl: bool,
    /// Leave the download in the cache after its use.
    pub keep: bool,
}

impl Default for Fetch {
    fn default() -> Self {
        Self { checksum: None, trust_cache: false, use_etag: false, verify_ssl: true, keep: true }
    }
}

/// While this lives, no parallel state replaces or removes the download.
pub struct Fetched<'a> {
    pub path: PathBuf,
    discard: bool,
    /// Only a download has one.
    lock: Option<Lock<'a>>,
}

impl Fetched<'_> {
    /// Has a download removed from the cache after its use.
    pub fn discard(&mut self) {
        self.discard = self.lock.is_some();
    }
}

impl Drop for Fetched<'_> {
    fn drop(&mut self) {
        if let Some(folder) = self.path.parent().filter(|_| self.discard) {
            let _ = files::discard(folder);
        }
    }
}

impl Fetch {
    pub fn get<'a>(&self, cx: &'a Cx, location: &Location) -> Result<Fetched<'a>> {
        if let Some(review) = &cx.frame.review {
            return location.foresee(cx, review).map(|path| Fetched { path, discard: false, lock: None });
        }
        let verify = |path: &Path| match &self.checksum {
            Some(checksum) if !cx.test() => checksum.verify(path, location),
            _ => Ok(()),
        };
        let Location::Web(url) = location else {
            let path = location.find(cx).ok_or_else(|| location.not_found())?;
            return verify(&path).map(|()| Fetched { path, discard: false, lock: None });
        };
        let path = cache_path(cx, url)?;
        let mut lock = lock_download(cx, &path)?;
        let usable = match &self.checksum {
            Some(checksum) => checksum.matches(&path),
            None => (lock.value.is_truthy() || (self.trust_cache && !self.use_etag)) && path.is_file(),
        };
        if !usable {
            self.download(cx, url, &path).with_context(|| format!("cannot download {location}"))?;
            verify(&path).inspect_err(|_| drop(files::discard(&path)))?;
            lock.value = true.into();
        }
        Ok(Fetched { path, discard: !self.keep, lock: Some(lock) })
    }

    fn download(&self, cx: &Cx, url: &str, path: &Path) -> Result<()> {
        let etag_path = path.with_added_extension("etag");
        let mut request = download::Request::new("GET", url);
        request.verify_ssl = self.verify_ssl;
        let etag = fs::read_to_string(&etag_path).ok().filter(|_| self.use_etag && path.is_file());
        request.headers.extend(etag.clone().map(|etag| ("If-None-Match".to_owned(), etag)));
        let mut response = request.send(cx)?;
        match response.status() {
            status if status == 304 && etag.is_some() => return Ok(()),
            status if !status.is_success() => bail!("HTTP {status}"),
            _ => {}
        }
        // What a URL serves may be secret.
        let folder = path.parent().unwrap_or(path);
        files::create_dirs(cx, folder.parent().unwrap_or(folder), Access::default())?;
        files::create_dirs(cx, folder, Access::with_mode(0o700))?;
        let mut staging = Staging::new(cx, path, Existing::Replace)?;
        let limit = cx.opts().http_max_body.map_or(u64::MAX, |size| size.bytes());
        let mut body = response.body_mut().with_config().limit(limit).reader();
        staging
            .file(Path::new(""), Attributes::default(), |file| io::copy(&mut body, file).map(drop))
            .context("the transfer failed")?;
        drop(body);
        files::discard(&etag_path)?;
        staging.commit()?;
        response.headers().get("etag").map_or(Ok(()), |etag| files::replace(cx, &etag_path, etag.as_bytes()))
    }
}

/// Its value tells whether this run has made the download.
pub fn lock_download<'a>(cx: &'a Cx, cached: &Path) -> Result<Lock<'a>> {
    cx.lock(&format!("download {}", cached.display()))
}

/// A folder for each URL, so that no URL chooses a path, and in it a file with the URL's own ending.
pub fn cache_path(cx: &Cx, url: &str) -> Result<PathBuf> {
    let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || "._+-~".contains(*letter);
    let name: String = Location::Web(url.to_owned()).file_name().chars().filter(is_plain).collect();
    let name = name[name.len().saturating_sub(200)..].trim_matches('.');
    let folder = cx.opts().cachedir.join("extrn_files").join(&digest::hex("sha256", url.as_bytes())?[..32]);
    Ok(folder.join(if name.is_empty() { "index.html" } else { name }))
}
