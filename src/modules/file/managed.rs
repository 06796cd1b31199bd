//! `file.managed`.

use std::path::{Path, PathBuf};

use super::attributes::Attributes;
use super::content::Content;
use super::layout::Layout;
use super::ownership::{FileMode, Mode, Ownership};
use super::placement::{Check, Origin, Placement};
use super::template::{self, Rendered};
use crate::function::prelude::*;
use crate::function::{Arguments, Parameters, is_global};
use crate::modules::win_file::{Rules, Wishes, wishes_of};
use crate::tools::files::{self, Access, Encoding, FilePath, Links};
use crate::tree::fileserver;
use crate::tree::fileserver::{Checksum, Fetch, Location, Trust, trust_of};

/// What scripts look for where a source can't be had.
pub const UNABLE: &str = "Unable to manage file";

pub fn register(module: &mut Module) {
    module
        .state(
            "managed",
            managed,
            "Gives a file its contents, from a source, a template or the state itself.",
        )
        .facts(StateFacts { keeps, ..super::FACTS })
        .validates(Wishes::validate)
        .previews(preview)
        .lenient()
        .unsupported(&["selinux"]);
}

arguments! {
    pub(super) struct Managed {
        name: FilePath,
        /// A salt://, http(s):// or local source, or a list of which the first that exists is taken.
        source: Option<Value>,
        /// A digest, TYPE=DIGEST, or the path or URL of a file of digests.
        source_hash: Option<String>,
        /// The name to look for in a file of digests.
        source_hash_name: String = "",
        /// Leave a download in the cache.
        keep_source: bool = true,
        user: Option<Value>,
        group: Option<Value>,
        /// Octal, or `keep` for the mode of the source.
        mode: Option<FileMode>,
        template: Option<Value>,
        makedirs: bool = false,
        dir_mode: Option<Mode>,
        context: Option<Value>,
        /// If false, a file that exists keeps its contents.
        replace: bool = true,
        defaults: Option<Value>,
        /// `minion` keeps the old contents in the cache.
        backup: String = "",
        show_changes: bool = true,
        create: bool = true,
        contents: Option<Value>,
        tmp_dir: Option<PathBuf>,
        tmp_ext: String = "",
        contents_pillar: Option<Value>,
        contents_grains: Option<Value>,
        contents_newline: bool = true,
        contents_delimiter: String = ":",
        encoding: Option<Encoding>,
        encoding_errors: String = "strict",
        allow_empty: bool = true,
        follow_symlinks: bool = true,
        /// Gets the path of a trial copy, and must succeed before the file is changed.
        check_cmd: Option<Vec<String>>,
        /// Take a download without `source_hash`.
        skip_verify: bool = false,
        verify_ssl: bool = true,
        use_etag: bool = false,
        new_file_diff: bool = false,
        /// Another name for `user`.
        owner: Option<Value>,
        /// All the attributes that the file is to have, in the letters of `chattr`.
        attrs: Option<Attributes>,
        /// True if the source has a signature in it, or else the source of a detached one.
        signature: Option<Value>,
        /// As `signature`, for the file of digests.
        source_hash_sig: Option<Value>,
        /// Fingerprints of keys, of which one must have signed. By default, any key in the keyring.
        signed_by_any: Option<Vec<String>>,
        signed_by_all: Option<Vec<String>>,
        keyring: Option<PathBuf>,
        gnupghome: Option<PathBuf>,
        /// In place of gpg, a module with a `verify`, such as `asymmetric`.
        sig_backend: Option<String>,
        /// If only the order of lines changes, set off no requisite. The file is written all the same.
        ignore_ordering: bool = false,
        /// The same for blank lines and the space around a line. Implies `ignore_ordering`.
        ignore_whitespace: bool = false,
        /// The same for comments that begin with one of these. Implies `ignore_ordering`.
        ignore_comment_characters: Option<Vec<String>>,
        /// Windows: the owner, in place of `user`.
        win_owner: Option<Value>,
        /// Windows: accounts, each with the `perms` that it is granted.
        win_perms: Option<Rules>,
        /// Windows: as `win_perms`, for what is denied.
        win_deny_perms: Option<Rules>,
        /// Windows: whether it has its folder's permissions too. True if any are given.
        win_inheritance: Option<bool>,
        /// Windows: remove its other permissions.
        win_perms_reset: bool = false,
    }
}

/// A file that is only made, such as a log, is for others to write.
fn keeps(low: &Map) -> Option<Aspect> {
    let is_given = |key: &&str| low.get(key).is_some_and(|value| !value.is_null());
    let has_contents = ["source", "contents", "contents_pillar", "contents_grains"].iter().any(is_given);
    Some(if has_contents && low.get("replace").is_none_or(Value::is_truthy) {
        Aspect::Content
    } else {
        Aspect::Access
    })
}

fn managed(cx: &Cx, mut args: Managed) -> Result<StateResult> {
    let check = Check {
        commands: args.check_cmd.take().into_iter().flatten().filter(|it| !it.is_empty()).collect(),
        tmp_dir: args.tmp_dir.take(),
        tmp_ext: std::mem::take(&mut args.tmp_ext),
    };
    let wishes = wishes_of!(args);
    let source = args.source.as_ref().filter(|it| it.is_truthy());
    let inline = args.inline(cx, source.is_some())?;
    if !args.create && !args.name.is_file() {
        return Ok(StateResult::ok(format!("File {} is not present and is not set for creation", args.name)));
    }
    let user = args.user.as_ref().or(args.owner.as_ref());
    let ownership = Ownership::new(cx, user, args.group.as_ref(), args.mode.and_then(FileMode::given))?;
    let mut placement = Placement {
        links: Links::followed_if(args.follow_symlinks),
        makedirs: args.makedirs,
        dir_mode: args.dir_mode,
        backup: &args.backup,
        show_changes: args.show_changes,
        new_file_diff: args.new_file_diff,
        layout: args.layout(),
        check,
        is_written_once: !args.replace,
        permissions: wishes.permissions(cx)?,
        ..Placement::new(args.name.absolute()?, ownership)
    };
    let keeps_contents = !args.replace || (inline.is_none() && source.is_none());
    let kept = if keeps_contents { placement.look()? } else { None };
    let mut result = match (kept, inline, source) {
        (Some(found), ..) => placement.keep(cx, &found)?,
        (_, None, None) if matches!(args.source, Some(Value::List(_))) => {
            bail!("the list of sources is empty")
        }
        (_, None, None) => args.put(cx, &placement, &Content::Bytes(Vec::new()), Origin::Nothing)?,
        (_, Some(bytes), _) => args.put(cx, &placement, &Content::Bytes(bytes), Origin::Inline)?,
        (_, None, Some(source)) => args.put_source(cx, &mut placement, source)?,
    };
    if let Some(attributes) = args.attrs.as_ref().filter(|_| args.name.is_file()) {
        attributes.settle(cx, &args.name, &mut result, keeps_contents);
    }
    if keeps_contents && result.changes.is_empty() && !result.has_failed() {
        result.comment = format!("File {} exists with proper permissions. No changes made.", args.name);
    }
    Ok(result)
}

fn preview(cx: &Cx, mut args: Managed) -> Result<()> {
    wishes_of!(args).permissions(cx)?;
    let ownership = Ownership::new(
        cx,
        args.user.as_ref().or(args.owner.as_ref()),
        args.group.as_ref(),
        args.mode.and_then(FileMode::given),
    )?;
    let sources = args.source.as_ref().filter(|it| it.is_truthy());
    match (args.inline(cx, sources.is_some())?, sources) {
        (None, Some(sources)) => {
            let (source, listed_hash) = fileserver::choose(cx, sources, cx.saltenv())?;
            let location = Location::parse(&source, cx.saltenv())?;
            cx.note(args.checksum(cx, &location, listed_hash, &Trust::default()));
            args.engine().as_deref().map(crate::tree::render::expect_engine).transpose()?;
            let fetched = Fetch::default().get(cx, &location)?;
            let is_trusted = location.is_served() || !args.signature.as_ref().is_some_and(Value::is_truthy);
            let Some(engine) = args.engine().filter(|_| is_trusted) else { return Ok(()) };
            let mut variables = source_variables(cx, &args.name, &ownership, &source, Managed::PARAMETERS);
            variables.extend(args.variables(cx)?);
            rendered(cx, &engine, &location, &fetched.path, variables).map(drop)
        }
        (None, None) if matches!(args.source, Some(Value::List(_))) => bail!("the list of sources is empty"),
        _ => Ok(()),
    }
}

impl Managed {
    pub(super) fn engine(&self) -> Option<String> {
        self.template.as_ref().filter(|it| it.is_truthy()).map(Value::to_string)
    }

    pub(super) fn variables(&self, cx: &Cx) -> Result<Map> {
        let mut variables = template::variables(self.defaults.as_ref(), self.context.as_ref())?;
        let accumulated = cx.runtime.accumulated(&self.name.to_string_lossy());
        if !accumulated.is_empty() {
            variables.insert("accumulator", accumulated);
        }
        Ok(variables)
    }

    fn layout(&self) -> Option<Layout<'_>> {
        let comment_signs = self.ignore_comment_characters.as_deref().unwrap_or_default();
        (self.ignore_ordering || self.ignore_whitespace || comment_signs.iter().any(|it| !it.is_empty()))
            .then_some(Layout { whitespace: self.ignore_whitespace, comment_signs })
    }

    fn put_source(&self, cx: &Cx, placement: &mut Placement, sources: &Value) -> Result<StateResult> {
        let (source, listed_hash) = fileserver::choose_verifying(cx, sources, cx.saltenv(), self.verify_ssl)?;
        let location = Location::parse(&source, cx.saltenv())?;
        let is_remote = matches!(location, Location::Web(_));
        let trust = Trust { skip_tls_check: !self.verify_ssl, ..trust_of!(self) };
        let checksum = self.checksum(cx, &location, listed_hash, &trust).context(UNABLE)?;
        if is_remote
            && let Some((found, checksum)) = placement.look()?.zip(checksum.as_ref())
            && (found.is_file() && self.engine().is_none())
            && checksum.matches(placement.path)
        {
            return placement.keep(cx, &found);
        }
        let fetch = Fetch {
            checksum,
            trust_cache: self.skip_verify,
            use_etag: self.use_etag,
            verify_ssl: self.verify_ssl,
            keep: self.keep_source,
        };
        let mut fetched = fetch.get(cx, &location).context(UNABLE)?;
        if matches!(self.mode, Some(FileMode::Keep)) && !is_remote {
            placement.ownership.mode = Some(match location {
                Location::Local(_) => mode_for_copy(&fetched.path, placement)?,
                _ => mode_of(&fetched.path)?,
            });
        }
        let mut content = Content::File(fetched.path.clone());
        // A template can run commands, so it is checked even where it would change nothing.
        let is_in_place =
            || placement.path.metadata().is_ok_and(|it| content.is_in(placement.path, &it).unwrap_or(false));
        if trust.signature.is_some() && (self.engine().is_some() || !(cx.test() || is_in_place())) {
            trust.verify_source(cx, &mut fetched, &location)?;
        }
        if let Some(engine) = self.engine() {
            if location == Location::Local(placement.path.to_owned()) {
                bail!("Source file cannot be the same as destination: the template would be lost");
            }
            let mut variables =
                source_variables(cx, placement.path, &placement.ownership, &source, Self::PARAMETERS);
            variables.extend(self.variables(cx)?);
            content = rendered(cx, &engine, &location, &fetched.path, variables)?;
        }
        self.put(cx, placement, &content, Origin::Source)
    }

    /// Contents that are only for a missing file must not replace one that a parallel state has just made.
    fn put(&self, cx: &Cx, placement: &Placement, content: &Content, origin: Origin) -> Result<StateResult> {
        if self.replace && origin != Origin::Nothing {
            return placement.put(cx, content, origin);
        }
        let _file = files::lock(cx, placement.path)?;
        match placement.look()? {
            Some(found) => placement.keep(cx, &found),
            None => placement.put(cx, content, origin),
        }
    }

    fn checksum(
        &self,
        cx: &Cx,
        location: &Location,
        listed: Option<String>,
        trust: &Trust,
    ) -> Result<Option<Checksum>> {
        let source_hash = listed.or(self.source_hash.clone());
        if self.skip_verify || (self.use_etag && source_hash.as_ref().is_none_or(String::is_empty)) {
            return Ok(None);
        }
        let target = self.name.file_name().unwrap_or_default().to_string_lossy();
        let names = [&*self.source_hash_name, &target, location.file_name()];
        checksum_of(cx, location, source_hash, &names, trust)
    }
}

/// The file roots are trusted, a local file may have a checksum, and a download must.
pub fn checksum_of(
    cx: &Cx,
    location: &Location,
    source_hash: Option<String>,
    names: &[&str],
    trust: &Trust,
) -> Result<Option<Checksum>> {
    match (location, source_hash.filter(|it| !it.is_empty())) {
        (Location::Web(_), None) => {
            bail!("Unable to verify upstream hash of {location}: give source_hash, or set skip_verify")
        }
        (Location::Served { .. }, _) | (_, None) => Ok(None),
        (_, Some(source_hash)) => trust.checksum(cx, &source_hash, names).map(Some),
    }
}

pub fn mode_of(path: &Path) -> Result<Mode> {
    path.metadata().map(|it| Mode::of(&it)).with_context(|| format!("cannot read {}", path.display()))
}

/// Outside the file roots a source may be any user's, so its set-id bits pass to no other owner or group.
fn mode_for_copy(source: &Path, placement: &Placement) -> Result<Mode> {
    let original = source.metadata().with_context(|| format!("cannot read {}", source.display()))?;
    let now = placement.look()?.map_or_else(Access::ours, |found| Access::of(&found));
    let owner = Access { mode: None, ..placement.ownership.access().or(now) };
    Ok(owner.or(Access::of(&original)).mode.map_or(Mode::of(&original), Mode))
}

pub fn rendered(cx: &Cx, engine: &str, location: &Location, path: &Path, variables: Map) -> Result<Content> {
    Ok(match template::render_file(cx, engine, location, path, variables)? {
        Rendered::Text(text) => Content::Bytes(text.into_bytes()),
        Rendered::Binary => Content::File(path.to_owned()),
    })
}

/// What a source's template sees of its state. An argument that is none of the `known` is a variable too.
pub fn source_variables(cx: &Cx, path: &Path, ownership: &Ownership, source: &str, known: Parameters) -> Map {
    let Ownership { user, group, mode } = ownership;
    let mut variables = map! {
        "name" => path,
        "source" => source,
        "user" => user.as_ref().map(|it| &it.given),
        "group" => group.as_ref().map(|it| &it.given),
        "mode" => *mode,
        "attrs" => cx.frame.low.as_ref().and_then(|low| low.get("attrs")),
    };
    let is_extra = |key: &str| !is_global(key) && !known.iter().any(|it| it.is_named(key));
    variables.extend(cx.frame.low.iter().flatten().filter(|(key, _)| key.as_str().is_some_and(is_extra)));
    variables
}
