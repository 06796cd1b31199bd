//! `archive.extracted`.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

use super::super::file::ownership::Ownership;
use super::Trim;
use super::listing::{Listing, listed_name};
use super::options::Options;
use super::reader::{Archive, Format, Kind};
use super::records::{LastDigest, Unfinished};
use super::unpack::{self, Placed, Unpacker};
use crate::function::prelude::*;
use crate::tools::files::{self, Access, Existing, FilePath, Found, Links, Tree};
use crate::tree::fileserver;
use crate::tree::fileserver::{Checksum, Fetch, Location, trust_of};

arguments! {
    pub(super) struct Extracted {
        name: FilePath,
        /// A salt://, http(s):// or local source, or a list of which the first that exists is taken.
        source: Value,
        /// A digest, TYPE=DIGEST, or the path or URL of a file of digests.
        source_hash: Option<String>,
        source_hash_name: String = "",
        /// Unpack again when `source_hash` changes.
        source_hash_update: bool = false,
        /// Don't even read the archive while `source_hash` is what it was last time.
        skip_files_list_verify: bool = false,
        skip_verify: bool = false,
        /// For a zip file.
        password: Option<String>,
        /// Of tar's: --strip-components, --exclude, --no-same-owner, --no-same-permissions and those for compression.
        options: Option<String>,
        /// Remove what has a member's name but another type.
        force: bool = false,
        /// Unpack on every run.
        overwrite: bool = false,
        /// Before unpacking, remove the archive's top-level files and folders.
        clean: bool = false,
        /// Before unpacking, remove the whole target.
        clean_parent: bool = false,
        user: Option<Value>,
        group: Option<Value>,
        /// Do nothing if this path exists.
        if_missing: Option<FilePath>,
        trim_output: Trim = false,
        /// Makes no difference: zip files are read without unzip.
        use_cmd_unzip: Option<Value>,
        /// Use the modes in a zip file.
        extract_perms: bool = true,
        /// Refuse an archive that has more at its top than one folder.
        enforce_toplevel: bool = true,
        /// The path that gets `user` and `group`, in place of the archive's top-level members.
        enforce_ownership_on: Option<FilePath>,
        /// tar or zip.
        archive_format: Option<String>,
        use_etag: bool = false,
        /// Leave a download in the cache.
        keep_source: Option<bool>,
        /// The old name of `keep_source`.
        keep: bool = true,
        /// This and those after it are as for `file.managed`.
        signature: Option<Value>,
        source_hash_sig: Option<Value>,
        signed_by_any: Option<Vec<String>>,
        signed_by_all: Option<Vec<String>>,
        keyring: Option<PathBuf>,
        gnupghome: Option<PathBuf>,
        sig_backend: Option<String>,
    }
}

pub(super) fn extracted(cx: &Cx, args: Extracted) -> Result<StateResult> {
    let top = args.name.absolute()?.components().as_path();
    args.validate(top)?;
    if top.is_file() {
        bail!("{} exists and is not a directory", top.display());
    }
    if !cx.test() {
        files::sweep(top);
    }
    // Several archives may go into one folder.
    let which = args.if_missing.as_ref().map_or_else(|| args.source.to_string(), FilePath::to_string);
    let unfinished = Unfinished::of(cx, &which, top)?;
    if let Some(path) = args.if_missing.as_ref().filter(|it| it.exists() && !unfinished.is_noted()) {
        return Ok(StateResult::ok(format!("Path {path} exists")));
    }
    let ownership = Ownership::new(cx, args.user.as_ref(), args.group.as_ref(), None)?;
    let (source, listed_hash) = fileserver::choose(cx, &args.source, cx.saltenv())?;
    let location = Location::parse(&source, cx.saltenv())?;
    let (format, options) = args.method(&location)?;
    let checksum = args.checksum(cx, &location, listed_hash)?;
    let record = LastDigest::of(cx, &location, top)?;
    let last = record.read();
    if args.skip_files_list_verify && checksum.is_some() && last == checksum && !unfinished.is_noted() {
        return Ok(StateResult::ok(format!("{location} has the digest that it had when it was unpacked")));
    }
    let is_local = matches!(location, Location::Local(_));
    // A watch must know the members, and it costs no download to look at what the file roots have.
    if cx.test() && !(is_local || (cx.is_watched() && location.is_served())) {
        return Ok(StateResult::pending(format!(
            "{location} would be fetched, and unpacked if anything of it is missing"
        )));
    }
    args.expect_verified(&location, checksum.as_ref())?;
    let fetch = Fetch {
        checksum: checksum.clone().filter(|_| !is_local),
        trust_cache: args.skip_verify,
        use_etag: args.use_etag,
        keep: args.keep_source.unwrap_or(args.keep),
        ..Fetch::default()
    };
    let mut fetched = fetch.get(cx, &location)?;
    if !cx.test() {
        trust_of!(args).verify_source(cx, &mut fetched, &location)?;
    }
    let path = fetched.path.clone();
    let archive = Archive { path: &path, format, password: args.password.as_deref() };
    // A damaged download that stayed in the cache would fail every later run too.
    let mut distrust = || {
        if checksum.is_none() {
            fetched.discard();
        }
    };
    let plan = unpack::plan(&archive, &options).context(&location).inspect_err(|_| distrust())?;
    if plan.is_empty() {
        distrust();
        bail!("there is nothing to unpack in {location}");
    }
    if args.enforce_toplevel
        && !Listing::new(plan.iter().map(|it| &it.member), format, options.strip_components).has_one_top()
    {
        bail!(
            "{location} does not have a single top-level directory; to unpack it all the same, set enforce_toplevel to false"
        );
    }

    if cx.is_watched() {
        plan.iter().for_each(|placed| cx.manages(&top.join(&placed.below), Aspect::Presence));
    }
    let _lock = files::lock(cx, top)?;
    let (missing, clashes) = args.compare(top, &plan)?;
    let outdated =
        args.source_hash_update && checksum.is_some() && last.as_ref().is_some_and(|it| !it.matches(&path));
    let mut result = StateResult::ok("All files in archive are already present");
    if args.overwrite || missing || outdated || !clashes.is_empty() || unfinished.is_noted() {
        checksum.iter().filter(|_| is_local).try_for_each(|it| it.verify(&path, &location))?;
        if cx.test() {
            return Ok(StateResult::pending(format!("{location} would be extracted to {}", top.display())));
        }
        result = StateResult::ok(format!("{location} extracted to {}", top.display()));
        let owner = Access { gid: None, ..ownership.access() };
        files::create_dirs(cx, top.parent().unwrap_or(top), owner)?;
        let existing = if args.clean_parent { Existing::Replace } else { Existing::Merge };
        let mut unpacker = Unpacker::new(cx, &options, top, existing, owner)?;
        result.changes = args.make_way(&mut unpacker, top, &plan, clashes)?;
        let staging = unpacker.stage(&archive).context(&location).inspect_err(|_| distrust())?;
        unfinished.note(cx);
        staging.commit()?;
        result.changes.insert("extracted_files", args.reported_names(format, &plan));
    }
    if args.enforce_ownership(cx, top, &plan, &ownership)? {
        result.changes.insert("updated ownership", true);
        result.result = (!cx.test()).then_some(true);
    }
    if cx.is_watched() && !cx.test() {
        // No trial could tell that all is well without a download.
        plan.iter()
            .map(|placed| top.join(&placed.below))
            .chain([top.into()])
            .for_each(|it| cx.note_made(&it));
    }
    let is_kept = (args.source_hash_update || args.skip_files_list_verify) && !cx.test();
    if let Some(checksum) = checksum.filter(|it| is_kept && Some(it) != last.as_ref() && it.matches(&path)) {
        record.write(cx, &checksum)?;
    }
    if !cx.test() {
        unfinished.clear()?;
    }
    Ok(result)
}

/// The path as Salt reports it, with a final slash if it is a folder.
fn reported(path: &Path, is_folder: bool) -> String {
    let mut text = path.display().to_string();
    text.extend(is_folder.then_some(MAIN_SEPARATOR));
    text
}

/// What the archive has directly in the target, and whether each is a folder.
fn top_level(plan: &[Placed]) -> BTreeMap<&Path, bool> {
    let mut found = BTreeMap::new();
    for Placed { member, below } in plan {
        let is_folder = member.kind == Kind::Folder || below.iter().count() > 1;
        found.extend(below.iter().next().map(|first| (Path::new(first), is_folder)));
    }
    found
}

pub(super) fn preview(cx: &Cx, args: Extracted) -> Result<()> {
    // Below the home of a user who is yet to be added, no path can be judged.
    if !args.name.to_string().starts_with('~') {
        cx.note(args.validate(args.name.components().as_path()));
    }
    let (source, listed_hash) = fileserver::choose(cx, &args.source, cx.saltenv())?;
    let location = Location::parse(&source, cx.saltenv())?;
    cx.note(args.method(&location));
    args.expect_verified(&location, args.checksum(cx, &location, listed_hash)?.as_ref())
}

impl Extracted {
    fn method(&self, location: &Location) -> Result<(Format, Options)> {
        let format = Format::of(self.archive_format.as_deref(), location.file_name())?;
        let mut options = Options::parse(self.options.as_deref().unwrap_or_default(), format)?;
        options.ignore_modes = format == Format::Zip && !self.extract_perms;
        // That path is taken on trust, so no link of the archive's may lead it out.
        options.outward_links &= self.enforce_ownership_on.is_none();
        if self.password.is_some() && format != Format::Zip {
            bail!("'password' is only for zip files");
        }
        Ok((format, options))
    }

    fn checksum(
        &self,
        cx: &Cx,
        location: &Location,
        listed_hash: Option<String>,
    ) -> Result<Option<Checksum>> {
        let source_hash =
            listed_hash.or(self.source_hash.clone()).filter(|it| !it.is_empty() && !self.skip_verify);
        let names = [&*self.source_hash_name, location.file_name()];
        source_hash.map(|it| trust_of!(@digests self).checksum(cx, &it, &names)).transpose()
    }

    fn expect_verified(&self, location: &Location, checksum: Option<&Checksum>) -> Result<()> {
        if matches!(location, Location::Web(_)) && checksum.is_none() && !self.skip_verify && !self.use_etag {
            bail!("Unable to verify upstream hash of {location}: give source_hash, or set skip_verify");
        }
        Ok(())
    }

    fn validate(&self, top: &Path) -> Result<()> {
        let _ = &self.use_cmd_unzip;
        if self.skip_files_list_verify && self.skip_verify {
            bail!("only one of skip_files_list_verify and skip_verify may be set");
        }
        if self.clean && self.clean_parent {
            bail!("only one of clean and clean_parent may be set");
        }
        if self.clean_parent && files::real_path(top).parent().is_none() {
            bail!("clean_parent would remove the root folder");
        }
        self.if_missing.iter().try_for_each(|path| path.absolute().map(drop))?;
        if self
            .enforce_ownership_on
            .as_ref()
            .is_some_and(|it| !files::normalize(it).starts_with(files::normalize(top)))
        {
            bail!("enforce_ownership_on must be within {}", top.display());
        }
        Ok(())
    }

    /// Whether any member is missing, and those that are there with another type.
    fn compare<'a>(&self, top: &Path, plan: &'a [Placed]) -> Result<(bool, Vec<&'a Placed>)> {
        let (mut missing, mut clashes) = (false, Vec::new());
        for placed in plan {
            let kind = &placed.member.kind;
            match top.join(&placed.below).symlink_metadata() {
                Err(_) => missing = true,
                Ok(found)
                    if found.is_dir() == (*kind == Kind::Folder)
                        && found.is_symlink() == matches!(kind, Kind::Symlink(_)) => {}
                Ok(_) => clashes.push(placed),
            }
        }
        if !(clashes.is_empty() || self.force || self.clean || self.clean_parent) {
            let names: String = clashes.iter().map(|it| format!("\n- {}", it.below.display())).collect();
            bail!(
                "these are in {} with another type than in the archive; set force to replace them:{names}",
                top.display()
            );
        }
        Ok((missing, clashes))
    }

    /// Marks what has to go once the archive has been read, and returns the changes that this makes.
    fn make_way(
        &self,
        unpacker: &mut Unpacker,
        top: &Path,
        plan: &[Placed],
        clashes: Vec<&Placed>,
    ) -> Result<Map> {
        let mut changes = Map::new();
        if !self.clean_parent {
            let mut doomed: Vec<_> = match self.clean {
                true => top_level(plan).into_iter().collect(),
                false => clashes.iter().map(|it| (&*it.below, it.member.kind == Kind::Folder)).collect(),
            };
            // The target itself may be a symlink to a folder.
            doomed.retain(|(below, _)| below.parent().is_some());
            doomed.sort_by_key(|&(below, is_folder)| (!is_folder, below));
            let mut removed = Vec::new();
            for (below, is_folder) in doomed {
                if unpacker.replace(below)? {
                    removed.push(reported(&top.join(below), is_folder));
                }
            }
            changes.extend((!removed.is_empty()).then_some(("removed", removed)));
        } else if top.symlink_metadata().is_ok() {
            let name = reported(top, true);
            changes.insert("removed", format!("Directory {name} was removed prior to the extraction"));
        }
        if self.clean_parent || !top.is_dir() {
            changes.insert("directories_created", vec![reported(top, true)]);
        }
        Ok(changes)
    }

    /// Salt has these from Python's tarfile, which drops a folder's slash, unless `options` makes it run tar.
    fn reported_names(&self, format: Format, plan: &[Placed]) -> Vec<String> {
        if format == Format::Zip {
            return self.trim_output.zip_names(plan);
        }
        let names = plan.iter().take(self.trim_output.0).map(|it| listed_name(&it.member));
        names
            .map(|name| if self.options.is_some() { name } else { name.trim_end_matches('/').to_owned() })
            .collect()
    }

    /// Tells whether any owner was wrong.
    fn enforce_ownership(&self, cx: &Cx, top: &Path, plan: &[Placed], ownership: &Ownership) -> Result<bool> {
        if ownership.user.is_none() && ownership.group.is_none() {
            return Ok(false);
        }
        // The folder that is taken on trust, and what in it gets the owner.
        let (folder, paths) = match &self.enforce_ownership_on {
            Some(path) => (path.parent().unwrap_or(path), vec![path.to_path_buf()]),
            None if plan.iter().any(|it| it.below.parent().is_none()) => (top, vec![top.to_owned()]),
            None => (top, top_level(plan).into_keys().map(|below| top.join(below)).collect()),
        };
        let (mut tree, mut wrong) = (Tree::open(folder, Links::Follow)?, false);
        for path in paths {
            let stat =
                tree.stat(&path).with_context(|| format!("cannot set the owner of {}", path.display()))?;
            // From the inside out, so that the new owner can change nothing that is yet to be done.
            let all = tree.walk(&path, None)?.into_iter().rev().chain([Found { path, stat }]);
            let others: Vec<_> = all.filter(|it| !ownership.differences(it.stat).is_empty()).collect();
            let _files = files::lock_found(cx, others.iter().map(|it| &it.path))?;
            for found in &others {
                wrong |= !ownership.enforce_in(cx, &mut tree, found)?.is_empty();
            }
        }
        Ok(wrong)
    }
}
