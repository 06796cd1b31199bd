//! Brings one file to given contents and ownership: what `managed`, `recurse` and `serialize` have in common.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::backups;
use super::content::{Content, HIDDEN_DIFF};
use super::layout::Layout;
use super::ownership::{Mode, Ownership};
use crate::function::prelude::*;
use crate::modules::win_file::Permissions;
use crate::tools::files::{self, Access, Draft, FileLock, Links, Stat};

/// Salt makes a file with this mode, and reports any other as a change.
const PRIVATE: Mode = Mode(0o600);

/// Where contents came from, which shows in what is reported for a new file.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Source,
    Inline,
    /// None were given, so the file only has to exist.
    Nothing,
}

/// `check_cmd`: commands that get the path of a trial copy, and must accept it before the file is changed.
#[derive(Default)]
pub struct Check {
    pub commands: Vec<String>,
    pub tmp_dir: Option<PathBuf>,
    pub tmp_ext: String,
}

pub struct Placement<'a> {
    pub path: &'a Path,
    pub ownership: Ownership,
    /// What Windows has in place of the ownership.
    pub permissions: Permissions,
    pub links: Links,
    pub makedirs: bool,
    pub dir_mode: Option<Mode>,
    /// `minion` keeps the old contents in the cache.
    pub backup: &'a str,
    pub show_changes: bool,
    pub new_file_diff: bool,
    /// In test mode, show a new file in the comment. In `changes`, scripts expect only `newfile`.
    pub preview: bool,
    /// With this, only a change of the contents in other respects sets off the states that depend on the file.
    pub layout: Option<Layout<'a>>,
    pub check: Check,
    /// No later run looks at the contents of a file that exists.
    pub is_written_once: bool,
}

impl<'a> Placement<'a> {
    pub fn new(path: &'a Path, ownership: Ownership) -> Self {
        Self {
            path,
            ownership,
            permissions: Permissions::default(),
            links: Links::Follow,
            makedirs: false,
            dir_mode: None,
            backup: "",
            show_changes: true,
            new_file_diff: false,
            preview: true,
            layout: None,
            check: Check::default(),
            is_written_once: false,
        }
    }

    /// What is at the path now: a regular file, a symlink that is not to be followed, or nothing.
    pub fn look(&self) -> Result<Option<Metadata>> {
        let name = self.path.display();
        match files::unless_missing(self.links.metadata(self.path))
            .with_context(|| format!("cannot read {name}"))?
        {
            Some(found) if found.is_dir() => bail!("Specified target {name} is a directory"),
            found => Ok(found),
        }
    }

    /// Leaves the contents of a file as they are.
    pub fn keep(&self, cx: &Cx, found: &Metadata) -> Result<StateResult> {
        // An edit that is under way would put the old owner and mode back.
        let differs = !self.ownership.differences(Stat::of(found)).is_empty();
        let _file = differs.then(|| files::lock(cx, self.path)).transpose()?;
        let mut changes = self.ownership.enforce(cx, self.path, found, self.links)?;
        changes.extend(self.enforce_permissions(cx)?);
        Ok(self.report(cx, changes))
    }

    /// Looks at the file only now, since it may have changed while the content was fetched or rendered.
    pub fn put(&self, cx: &Cx, content: &Content, origin: Origin) -> Result<StateResult> {
        let name = self.path.display();
        let is_right = |found: &Metadata| -> Result<bool> {
            Ok(found.is_file()
                && content.is_in(self.path, found).with_context(|| format!("cannot read {name}"))?)
        };
        let keep = |found| self.keep(cx, found).map(|result| quiet_if(self.layout.is_some(), result));
        // Most files are right already, and that takes no lock to see.
        let at_first = self.look()?;
        if let Some(found) = &at_first
            && is_right(found)?
        {
            return keep(found);
        }
        let file = files::lock(cx, self.path)?;
        match &self.look()? {
            Some(found) if is_right(found)? => keep(found),
            Some(found) if found.is_file() => {
                let old = Content::File(self.path.to_owned());
                let is_quiet =
                    self.layout.as_ref().map_or(Ok(false), |it| old.differs_only_in(it, content))?;
                Ok(quiet_if(is_quiet, self.report(cx, self.update(cx, &file, found, content)?)))
            }
            Some(found) if found.is_symlink() => Ok(self.report(cx, self.replace_link(cx, &file, content)?)),
            Some(_) => bail!("{name} is not a regular file"),
            None if cx.test() && !self.new_file_diff => self.predict_new(cx, content),
            None => {
                let mut result = self.report(cx, self.create(cx, &file, content, origin)?);
                if origin == Origin::Nothing && !cx.test() {
                    result.comment = "Empty file".into();
                }
                Ok(result)
            }
        }
    }

    fn enforce_permissions(&self, cx: &Cx) -> Result<Map> {
        self.permissions.enforce(cx, self.path, self.links)
    }

    fn predict_new(&self, cx: &Cx, content: &Content) -> Result<StateResult> {
        let mut result = self.report(cx, map! { "newfile" => self.path });
        if self.preview && self.show_changes && !cx.opts().obfuscate_templates {
            result.note(content.preview()?.trim_end_matches('\n'));
        }
        Ok(result)
    }

    fn report(&self, cx: &Cx, changes: Map) -> StateResult {
        let name = self.path.display();
        let result = match (changes.is_empty(), cx.test()) {
            (true, _) => StateResult::ok(format!("File {name} is in the correct state")),
            (false, true) => StateResult::pending(format!("The file {name} is set to be changed")),
            (false, false) => StateResult::ok(format!("File {name} updated")),
        };
        result.with_changes(changes)
    }

    fn diff(&self, cx: &Cx, old: &Content, new: &Content) -> Result<String> {
        match self.show_changes {
            _ if cx.opts().obfuscate_templates => Ok("<Obfuscated Template>".into()),
            false => Ok(HIDDEN_DIFF.into()),
            true => old.diff(new),
        }
    }

    fn update(&self, cx: &Cx, file: &FileLock, found: &Metadata, content: &Content) -> Result<Map> {
        let mut changes = map! { "diff" => self.diff(cx, &Content::File(self.path.to_owned()), content)? };
        changes.extend(self.ownership.differences(Stat::of(found)));
        if !cx.test() {
            self.try_out(cx, content)?;
            self.back_up(cx, found)?;
        }
        // First, so that the new contents never have the old permissions.
        changes.extend(self.enforce_permissions(cx)?);
        if !cx.test() {
            content.commit(Draft::with_links(file, self.links, self.ownership.access())?)?;
            // A draft may be unable to take the owner over.
            self.enforce_permissions(cx)?;
        }
        Ok(changes)
    }

    fn replace_link(&self, cx: &Cx, file: &FileLock, content: &Content) -> Result<Map> {
        let behind = fs::metadata(self.path).ok().filter(Metadata::is_file);
        let mut changes = match behind.as_ref().map(|behind| content.is_in(self.path, behind)) {
            Some(Ok(false)) => {
                map! { "diff" => self.diff(cx, &Content::File(self.path.to_owned()), content)? }
            }
            _ => map! { "diff" => "Replace symbolic link with regular file" },
        };
        changes.extend(match &behind {
            Some(behind) => self.ownership.differences(Stat::of(behind)),
            None => self.ownership.differences_of_new(self.path, PRIVATE),
        });
        if !cx.test() {
            self.try_out(cx, content)?;
            let wanted = self.ownership.access();
            let access = behind.map_or(wanted, |it| wanted.for_copy_of(&Stat::of(&it)));
            let draft = Draft::anew(file, access)?;
            changes.extend(self.permissions.enforce(cx, draft.path(), Links::Keep)?);
            content.commit(draft)?;
        }
        Ok(changes)
    }

    fn create(&self, cx: &Cx, file: &FileLock, content: &Content, origin: Origin) -> Result<Map> {
        let mut changes = match origin {
            Origin::Nothing => map! { "new" => format!("file {} created", self.path.display()) },
            _ if self.new_file_diff => {
                map! { "diff" => self.diff(cx, &Content::Bytes(Vec::new()), content)? }
            }
            _ => map! { "diff" => "New file" },
        };
        if cx.test() {
            return Ok(changes);
        }
        let missing_folder = self.path.parent().filter(|folder| !folder.is_dir());
        if let Some(folder) = missing_folder.filter(|_| !self.makedirs) {
            bail!("Parent directory not present: {}", folder.display());
        }
        self.try_out(cx, content)?;
        if let Some(folder) = missing_folder {
            let mode = self.dir_mode.or(self.ownership.mode.map(Mode::for_folder));
            files::create_dirs(cx, folder, self.ownership.with_mode(mode).access())?;
        }
        let draft = Draft::with_links(file, self.links, self.ownership.access())?;
        changes.extend(self.permissions.enforce(cx, draft.path(), Links::Keep)?);
        content.commit(if !self.is_written_once && runs_every_time(cx) {
            draft.unsynced()
        } else {
            draft
        })?;
        let unasked = || self.path.metadata().ok().filter(|_| origin == Origin::Source && cfg!(unix));
        let mode = self.ownership.mode.or_else(|| unasked().map(|it| Mode::of(&it)));
        changes.extend(self.ownership.with_mode(mode).differences_of_new(self.path, PRIVATE));
        Ok(changes)
    }

    fn try_out(&self, cx: &Cx, content: &Content) -> Result<()> {
        let Check { commands, tmp_dir, tmp_ext } = &self.check;
        if commands.is_empty() {
            return Ok(());
        }
        let folder = tmp_dir.clone().unwrap_or_else(std::env::temp_dir);
        let trial = tempfile::Builder::new().prefix("saltern-").suffix(tmp_ext).tempfile_in(&folder);
        let trial = trial.context("cannot make a copy for check_cmd")?.into_temp_path();
        let access = self.ownership.access().or(Access::with_mode(PRIVATE.0));
        content.commit(Draft::anew(&files::lock(&cx.unrecorded(), &trial)?, access)?.unsynced())?;
        let path = trial.to_string_lossy();
        let quoted = if cfg!(windows) {
            format!("\"{path}\"").into()
        } else {
            shlex::try_quote(&path).context("bad tmp_dir")?
        };
        for command in commands {
            let output = cx.call("cmd.run_all", args![format!("{} {quoted}", command.trim_end())])?;
            if output.get("retcode") != Some(&0.into()) {
                let said =
                    ["stdout", "stderr"].iter().filter_map(|key| output.get(key)).filter(|it| it.is_truthy());
                bail!(
                    "check_cmd execution failed{}",
                    said.map(|text| format!("\n{text}")).collect::<String>()
                );
            }
        }
        Ok(())
    }

    fn back_up(&self, cx: &Cx, found: &Metadata) -> Result<()> {
        let mode = Some(self.backup).filter(|it| !it.is_empty()).or(cx.opts().backup_mode.as_deref());
        if matches!(mode, Some("minion" | "both")) { backups::make(cx, self.path, found) } else { Ok(()) }
    }
}

/// Whether the running state is a `file` state without a condition. Another, as for a private key, may well take
/// any file that it finds for its own.
fn runs_every_time(cx: &Cx) -> bool {
    cx.frame.low.as_ref().is_some_and(|low| {
        low.get_str("state") == Some("file")
            && !["creates", "unless", "onlyif"].iter().any(|it| low.contains(it))
    })
}

fn quiet_if(is_quiet: bool, mut result: StateResult) -> StateResult {
    result.extra.extend((is_quiet && !result.changes.is_empty()).then_some(("skip_req", true)));
    result
}
