//! Remotes as a run sees them. The first worker to need one fetches it, and all others get the refs that it found.

mod mirror;
mod transport;

use std::collections::BTreeMap;
use std::path::PathBuf;

use lang::error::{Context, Error, Result};
use lang::value::Value;
use lang::{bail, digest, map};
use mirror::Mirror;
pub use mirror::mirrors;
use transport::Source;

use crate::config::Remote;
use crate::function::Cx;

const BRANCHES: &str = "refs/remotes/origin/";
const TAGS: &str = "refs/tags/";

/// A remote as it was at this run's fetch.
pub struct Snapshot {
    pub remote: Remote,
    /// The URL without credentials.
    pub name: String,
    mirror: Mirror,
    /// The commit of each ref.
    refs: BTreeMap<String, String>,
}

/// Whether a name could be that of a commit.
pub fn is_hex(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Snapshot {
    pub fn of(cx: &Cx, remote: Remote) -> Result<Self> {
        // The first to need a tree may be a state with `runas`.
        let cx = &cx.with(|frame| frame.low = None);
        let source = Source::new(&remote)?;
        let identity = format!("{} {:?} {:?}", source.url, remote.transport.refspecs, remote.transport.depth);
        let key = &digest::hex("sha256", identity.as_bytes())?[..16];
        let mut shared = cx.lock(&format!("git remote {key}"))?;
        if shared.value.is_null() {
            let mirror = Mirror::new(cx.opts(), key);
            shared.value = match refresh(cx, &mirror, &source) {
                Ok(refs) => map! { "folder" => mirror.0, "refs" => refs }.into(),
                // Whoever comes next may have more time.
                Err(error) if cx.runtime.control().stopping() => return Err(error),
                Err(error) => {
                    tracing::error!("{error}");
                    map! { "error" => error.to_string() }.into()
                }
            };
        }
        let found = shared.value.clone();
        drop(shared);
        let field = |name| found.get(name).and_then(Value::as_str);
        let (Some(folder), Some(refs)) = (field("folder"), field("refs")) else {
            return Err(Error::new(field("error").unwrap_or_default()));
        };
        let refs = refs.lines().map(mirror::parse_ref).collect::<Option<_>>();
        let refs = refs.with_context(|| format!("cannot read the list of refs in {folder}"))?;
        Ok(Self { name: source.url, mirror: Mirror(folder.into()), refs, remote })
    }

    /// The branches and tags that the remote's `ref_types` admit.
    pub fn ref_names(&self) -> impl Iterator<Item = &str> {
        let prefixes = self.remote.ref_types.iter().filter_map(|kind| prefix(kind));
        prefixes.flat_map(|prefix| self.refs.keys().filter_map(move |name| name.strip_prefix(prefix)))
    }

    /// The files of a branch, a tag or a commit, or else of the remote's `fallback`. They never change.
    pub fn checkout(&self, cx: &Cx, name: &str) -> Result<Option<PathBuf>> {
        let cx = &cx.with(|frame| frame.low = None);
        let mut names = [name].into_iter().chain(self.remote.fallback.as_deref());
        let Some(commit) = names.find_map(|name| self.commit(cx, name)) else { return Ok(None) };
        tracing::debug!("'{name}' of {} is the commit {commit}", self.name);
        let folder = self.mirror.checkout(cx, &commit);
        folder.map(Some).with_context(|| format!("cannot check out '{name}' of {}", self.name))
    }

    fn commit(&self, cx: &Cx, name: &str) -> Option<String> {
        self.remote.ref_types.iter().find_map(|kind| match prefix(kind) {
            Some(prefix) => self.refs.get(&format!("{prefix}{name}")).cloned(),
            None => is_hex(name).then(|| self.mirror.commit(cx, name)).flatten(),
        })
    }
}

fn prefix(ref_type: &str) -> Option<&'static str> {
    [("branch", BRANCHES), ("tag", TAGS)].into_iter().find(|(kind, _)| *kind == ref_type).map(|it| it.1)
}

/// The refs of a new fetch, or else of the last that was completed.
fn refresh(cx: &Cx, mirror: &Mirror, source: &Source) -> Result<String> {
    cx.keep_secret(&source.secrets())?;
    tracing::debug!("fetching {}", source.url);
    let cause = match mirror.fetch(cx, source) {
        Ok(refs) => return Ok(refs),
        Err(cause) => cause,
    };
    let Some((refs, time)) = mirror.last_fetch().filter(|_| !cx.runtime.control().stopping()) else {
        bail!("cannot fetch {}, and there is no earlier fetch to use: {cause}", source.url);
    };
    let time = chrono::DateTime::<chrono::Local>::from(time).format("%Y-%m-%d %H:%M:%S");
    tracing::warn!("cannot fetch {}, so the last fetch, of {time}, is used: {cause}", source.url);
    Ok(refs)
}
