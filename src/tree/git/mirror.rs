//! What the cache has of one remote. Each part appears whole or not at all, whenever a run is killed.
//!
//! | `repository` | A bare repository |
//! | --- | --- |
//! | `refs` | Its refs after the last fetch that was completed. A fetch that is cut short may move only some |
//! | `trees/COMMIT` | The files of a commit, and beside them `COMMIT.used`, with the time of their last use |

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lang::bail;
use lang::error::{Context, Result};

use super::transport::{Source, git};
use crate::config::Opts;
use crate::function::Cx;
use crate::os::private;
use crate::tools::files;

/// With the version of the layout.
const FOLDER: &str = "git-1";

/// A file is served as it was committed, whatever `.gitattributes` and the user's config say.
const ATTRIBUTES: &str = "* -text -eol -ident -filter -working-tree-encoding\n";

/// How long the files of a commit that no ref leads to are kept after their last use, for runs that still go on.
const GRACE: Duration = Duration::from_secs(24 * 3600);

const DRAFT: &str = "draft-";
const LOCK_POLL: Duration = Duration::from_millis(20);

pub struct Mirror(pub PathBuf);

/// The name and the commit in a line of `refs`.
pub fn parse_ref(line: &str) -> Option<(String, String)> {
    let (name, objects) = line.split_once(' ')?;
    // An annotated tag has its own object first.
    let commit = objects.split_whitespace().next_back().filter(|commit| super::is_hex(commit))?;
    Some((name.to_owned(), commit.to_owned()))
}

/// The folder that holds them all.
pub fn mirrors(opts: &Opts) -> PathBuf {
    opts.cachedir.join("saltern").join(FOLDER)
}

impl Mirror {
    pub fn new(opts: &Opts, key: &str) -> Self {
        Self(mirrors(opts).join(key))
    }

    fn repository(&self) -> PathBuf {
        self.0.join("repository")
    }

    fn trees(&self) -> PathBuf {
        self.0.join("trees")
    }

    /// Returns the refs.
    pub fn fetch(&self, cx: &Cx, source: &Source) -> Result<String> {
        let (trees, repository) = (self.trees(), self.repository());
        let folders = Vec::from_iter(trees.ancestors().take(4));
        folders.into_iter().rev().try_for_each(private::folder).with_context(|| cannot_write(&self.0))?;
        let _turn = take_turn(cx, &self.0)?;
        if repository.exists() {
            remove_leftovers(&repository)?;
        } else {
            publish(&repository, |draft| {
                git(cx, draft).args(["init", "--quiet", "--bare", "--template="]).read(cx)?;
                let info = draft.join("info");
                let written =
                    fs::create_dir_all(&info).and_then(|()| fs::write(info.join("attributes"), ATTRIBUTES));
                written.with_context(|| cannot_write(&info))
            })?;
        }
        source.fetch(cx, &repository)?;
        let format = "--format=%(refname) %(objectname) %(*objectname)";
        let refs = git(cx, &repository).args(["for-each-ref", format]).read(cx)?;
        publish(&self.0.join("refs"), |draft| {
            let written = private::create(draft).and_then(|mut file| file.write_all(refs.as_bytes()));
            written.with_context(|| cannot_write(draft))
        })?;
        self.prune(cx, &refs)?;
        Ok(refs)
    }

    /// The refs, and when they were fetched.
    pub fn last_fetch(&self) -> Option<(String, SystemTime)> {
        let path = self.0.join("refs");
        Some((fs::read_to_string(&path).ok()?, path.metadata().ok()?.modified().ok()?))
    }

    /// The commit whose name begins with these digits.
    pub fn commit(&self, cx: &Cx, digits: &str) -> Option<String> {
        let git =
            git(cx, &self.repository()).args(["rev-parse", "--verify", &format!("{digits}^{{commit}}")]);
        Some(git.read(cx).ok()?.trim().to_owned())
    }

    pub fn checkout(&self, cx: &Cx, commit: &str) -> Result<PathBuf> {
        let _turn = take_turn(cx, &self.trees())?;
        let tree = self.trees().join(commit);
        let stamp = tree.with_extension("used");
        let stamped = private::create(&stamp).and_then(|stamp| stamp.set_modified(SystemTime::now()));
        stamped.with_context(|| cannot_write(&stamp))?;
        if !tree.exists() {
            publish(&tree, |draft| {
                fs::create_dir(draft).with_context(|| cannot_write(draft))?;
                let git = git(cx, &self.repository()).env("GIT_INDEX_FILE", draft.with_file_name("index"));
                git.arg("--work-tree")
                    .arg(draft)
                    .args(["read-tree", "--reset", "-u", commit])
                    .read(cx)
                    .map(drop)
            })?;
        }
        Ok(tree)
    }

    fn prune(&self, cx: &Cx, refs: &str) -> Result<()> {
        let _turn = take_turn(cx, &self.trees())?;
        let age = |stamp: &Path| stamp.metadata().ok()?.modified().ok()?.elapsed().ok();
        let current: foldhash::HashSet<String> = refs.lines().filter_map(parse_ref).map(|it| it.1).collect();
        for (name, stamp) in entries(&self.trees()) {
            if name.strip_suffix(".used").is_some_and(|commit| !current.contains(commit))
                && age(&stamp).is_some_and(|age| age > GRACE)
            {
                // As a draft, what is left of a tree after a kill is not taken for all of it.
                let doomed = stamp.with_file_name(format!("{DRAFT}{name}"));
                let _ = fs::rename(stamp.with_extension(""), &doomed);
                let _ = (files::discard(&doomed), files::discard(&stamp));
            }
        }
        Ok(())
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

/// Waits until no other process writes in a folder. The turn ends with the file, or with this process.
fn take_turn(cx: &Cx, folder: &Path) -> Result<File> {
    let path = folder.join("lock");
    let file = private::append(&path).with_context(|| cannot_write(&path))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if cx.runtime.control().sleep(LOCK_POLL) => {}
            Err(error) => bail!("cannot lock {}: {error}", path.display()),
        }
    }
}

/// Has `make` write a file or a folder, which then takes the place of `path`. It needs the turn in that folder.
fn publish(path: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    for (_, abandoned) in entries(folder).filter(|(name, _)| name.starts_with(DRAFT)) {
        let _ = files::discard(&abandoned);
    }
    let scratch =
        tempfile::Builder::new().prefix(DRAFT).tempdir_in(folder).with_context(|| cannot_write(folder))?;
    let draft = scratch.path().join("new");
    make(&draft)?;
    // After a power cut, a tree of empty files would be served for as long as its commit lasts.
    for found in files::walk(scratch.path(), None)?.iter().filter(|found| found.stat.kind == "file") {
        let file = File::options().read(true).write(cfg!(windows)).open(&found.path);
        file.and_then(|file| file.sync_data()).with_context(|| cannot_write(&found.path))?;
    }
    fs::rename(&draft, path).with_context(|| cannot_write(path))
}

/// A git that was killed leaves its lock files, which would stop every later fetch, and half a pack.
fn remove_leftovers(repository: &Path) -> Result<()> {
    let packs = repository.join("objects").join("pack");
    for found in files::walk(repository, None)? {
        let name = found.path.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".lock") || (name.starts_with("tmp_") && found.path.starts_with(&packs)) {
            files::discard(&found.path)?;
        }
    }
    Ok(())
}
