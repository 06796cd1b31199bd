//! Brings one file to given contents and ownership: what `managed`, `recurse` and `serialize` have in common.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::ownership::{Mode, Ownership};
use crate::function::prelude::*;
use crate::tools::files::{self, Access, Draft, FileLock, Links, Stat, diff, looks_binary};

/// The largest file whose changes are shown line by line.
const MAX_DIFFED: u64 = 8 << 20;

/// Salt makes a file with this mode, and reports any other as a change.
const PRIVATE: Mode = Mode(0o600);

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

    /// What `changes` shows for the step from this to `new`.
    pub fn diff(&self, new: &Self) -> Result<String> {
        let start = |content: &Self| {
            let mut bytes = Vec::new();
            content
                .open()
                .and_then(|(reader, _)| reader.take(MAX_DIFFED + 1).read_to_end(&mut bytes))
                .map(|_| bytes)
        };
        let (old, new) =
            start(self).and_then(|old| Ok((old, start(new)?))).context("cannot compare the files")?;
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
    pub links: Links,
    pub makedirs: bool,
    pub dir_mode: Option<Mode>,
    /// `minion` keeps the old contents in the cache.
    pub backup: &'a str,
    pub show_changes: bool,
    pub new_file_diff: bool,
    pub check: Check,
}

impl Placement<'_> {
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
        Ok(self.report(cx, self.ownership.enforce(cx, self.path, found, self.links)?))
    }

    /// Looks at the file only now, since it may have changed while the content was fetched or rendered.
    pub fn put(&self, cx: &Cx, content: &Content, origin: Origin) -> Result<StateResult> {
        let name = self.path.display();
        let is_right = |found: &Metadata| -> Result<bool> {
            Ok(found.is_file()
                && content.is_in(self.path, found).with_context(|| format!("cannot read {name}"))?)
        };
        // Most files are right already, and that takes no lock to see.
        if let Some(found) = self.look()?
            && is_right(&found)?
        {
            return self.keep(cx, &found);
        }
        let file = files::lock(cx, self.path)?;
        let changes = match &self.look()? {
            Some(found) if is_right(found)? => return self.keep(cx, found),
            Some(found) if found.is_file() => self.update(cx, &file, found, content)?,
            Some(found) if found.is_symlink() => self.replace_link(cx, &file, content)?,
            Some(_) => bail!("{name} is not a regular file"),
            None if cx.test() && !self.new_file_diff => map! { "newfile" => self.path },
            None => self.create(cx, &file, content, origin)?,
        };
        Ok(self.report(cx, changes))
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
            content.commit(Draft::with_links(file, self.links, self.ownership.access())?)?;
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
            content.commit(Draft::anew(file, access)?)?;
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
        content.commit(Draft::with_links(file, self.links, self.ownership.access())?)?;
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
        content.commit(Draft::anew(&files::lock(cx, &trial)?, access)?)?;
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
        if !matches!(mode, Some("minion" | "both")) {
            return Ok(());
        }
        let below = files::normalize(self.path).to_string_lossy().replace(':', "_");
        let stamp = if cfg!(windows) { "%a_%b_%d_%H-%M-%S_%6f_%Y" } else { "%a_%b_%d_%H:%M:%S_%6f_%Y" };
        let name = format!(
            "{}_{}",
            below.trim_start_matches(std::path::is_separator),
            chrono::Local::now().format(stamp)
        );
        let copy = cx.opts().cachedir.join("file_backup").join(name);
        // The original may have been guarded by its folder.
        files::create_dirs(cx, &cx.opts().cachedir, Access::default())?;
        files::create_dirs(cx, copy.parent().unwrap_or(&copy), Access::with_mode(0o700))?;
        files::copy(cx, self.path, &copy, Access::of(found).within_our_power())
    }
}
