//! `file.cached` and `not_cached`.

use std::path::{Component, Path, PathBuf};

use lang::digest;

use crate::function::prelude::*;
use crate::tools::files::{self, Access};
use crate::tree::fileserver::{self, Checksum, Fetch, Location, trust_of};

pub fn register(module: &mut Module) {
    let facts = StateFacts { sources: &["name", "source_hash"], ..StateFacts::BARRIER };
    module
        .state("cached", cached, "Keeps a copy of a source in the cache.")
        .facts(facts)
        .previews(|cx, args: Cached| args.source(cx).map(drop));
    module
        .state("not_cached", not_cached, "Removes the copy of a source from the cache.")
        .facts(StateFacts::BARRIER);
}

arguments! {
    struct Cached {
        /// A salt://, http(s):// or local source.
        name: String,
        source_hash: String = "",
        source_hash_name: String = "",
        skip_verify: bool = false,
        saltenv: Option<String>,
        use_etag: bool = false,
        /// This and those after it are as for `file.managed`.
        source_hash_sig: Option<Value>,
        signed_by_any: Option<Vec<String>>,
        signed_by_all: Option<Vec<String>>,
        keyring: Option<PathBuf>,
        gnupghome: Option<PathBuf>,
        sig_backend: Option<String>,
    }

    struct NotCached {
        name: String,
        saltenv: Option<String>,
    }
}

/// A local file has none. That of a served file is where Salt has it, since commands name it by that path.
fn place_of_copy(cx: &Cx, location: &Location) -> Result<Option<PathBuf>> {
    match location {
        Location::Local(_) => Ok(None),
        Location::Web(url) => fileserver::cache_path(cx, url).map(Some),
        Location::Served { name, saltenv } => {
            let below = files::normalize(&Path::new(saltenv).join(name));
            if !below.components().all(|part| matches!(part, Component::Normal(_))) {
                bail!("{location} leads out of the file roots");
            }
            Ok(Some(cx.opts().cachedir.join("files").join(below)))
        }
    }
}

impl Cached {
    fn source(&self, cx: &Cx) -> Result<(Location, Option<Checksum>)> {
        let location = Location::parse(&self.name, self.saltenv.as_deref().unwrap_or(cx.saltenv()))?;
        let checksum = match &*self.source_hash {
            _ if self.skip_verify => None,
            "" if matches!(location, Location::Web(_)) && !self.use_etag => {
                bail!("Unable to verify upstream hash of {location}: give source_hash, or set skip_verify")
            }
            "" => None,
            source_hash => {
                let names = [&*self.source_hash_name, location.file_name()];
                Some(trust_of!(@digests self).checksum(cx, source_hash, &names)?)
            }
        };
        Ok((location, checksum))
    }
}

fn cached(cx: &Cx, args: Cached) -> Result<StateResult> {
    let (location, checksum) = args.source(cx)?;
    let copy = place_of_copy(cx, &location)?;
    if cx.test() {
        let is_current = checksum.zip(copy).is_some_and(|(checksum, copy)| checksum.matches(&copy));
        let how = if is_current { "already" } else { "will be" };
        return Ok(StateResult::pending(format!("File {how} cached: {location}")));
    }
    let algorithm = checksum.as_ref().map_or(&*cx.opts().hash_type, |it| it.algorithm);
    let old = copy.as_ref().and_then(|copy| digest::hex_of_file(algorithm, copy).ok());
    let fetched = Fetch { checksum, use_etag: args.use_etag, ..Fetch::default() }.get(cx, &location)?;
    let Some(copy) = copy else { return Ok(StateResult::ok(format!("File {location} is present"))) };
    let new = digest::hex_of_file(algorithm, &fetched.path)?;
    if old.as_ref() == Some(&new) {
        return Ok(StateResult::ok(format!("File is already cached to {}", copy.display())));
    }
    if location.is_served() {
        // The file roots may be closed to others.
        files::create_dirs(cx, &cx.opts().cachedir, Access::default())?;
        files::create_dirs(cx, copy.parent().unwrap_or(&copy), Access::with_mode(0o700))?;
        files::copy(cx, &fetched.path, &copy, Access::default())?;
    }
    Ok(StateResult::ok(format!("File is cached to {}", copy.display()))
        .with_changes(map! { "hash" => map! { "old" => old, "new" => new } }))
}

fn not_cached(cx: &Cx, NotCached { name, saltenv }: NotCached) -> Result<StateResult> {
    let location = Location::parse(&name, saltenv.as_deref().unwrap_or(cx.saltenv()))?;
    let Some(copy) = place_of_copy(cx, &location)?.filter(|copy| copy.is_file()) else {
        return Ok(StateResult::ok(format!("{location} is not cached")));
    };
    let result = if cx.test() {
        StateResult::pending(format!("{} is set for removal", copy.display()))
    } else {
        let _download = fileserver::lock_download(cx, &copy)?;
        files::discard(&copy)?;
        StateResult::ok(format!("{} was deleted", copy.display()))
    };
    Ok(result.with_changes(map! { "deleted" => true }))
}
