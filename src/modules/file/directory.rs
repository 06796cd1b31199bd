//! `file.directory`.

use std::path::{Path, PathBuf};

use super::clean::{self, Kept, Patterns};
use super::ownership::{Mode, Ownership};
use crate::function::prelude::*;
use crate::modules::win_file::{Permissions, Rules, Wishes, wishes_of};
use crate::tools::files::{self, FilePath, Found, Links, Stat, Tree};

pub fn register(module: &mut Module) {
    module
        .state(
            "directory",
            directory,
            "Makes a folder, and sets the owner and mode of it and of what is in it.",
        )
        .validates(validate)
        .validates(Wishes::validate)
        .lenient();
}

arguments! {
    struct Directory {
        name: FilePath,
        user: Option<Value>,
        group: Option<Value>,
        /// What to set below the folder too: user, group and mode, with ignore_files, ignore_dirs or silent.
        recurse: Option<Recursion>,
        max_depth: Option<usize>,
        dir_mode: Option<Mode>,
        file_mode: Option<Mode>,
        makedirs: bool = false,
        /// Remove whatever no required file state manages.
        clean: bool = false,
        /// What `clean` leaves: globs, or regular expressions after `E@`.
        exclude_pat: Option<Patterns>,
        follow_symlinks: bool = false,
        /// Replace a file or symlink of this name.
        force: bool = false,
        /// Where to move a file or symlink of this name.
        backupname: Option<FilePath>,
        allow_symlink: bool = true,
        children_only: bool = false,
        /// Another name for `dir_mode`.
        mode: Option<Mode>,
        /// Another name for `user`.
        owner: Option<Value>,
        /// Windows: the owner, in place of `user`.
        win_owner: Option<Value>,
        /// Windows: accounts, each with the `perms` that it is granted and where that `applies_to`.
        win_perms: Option<Rules>,
        /// Windows: as `win_perms`, for what is denied.
        win_deny_perms: Option<Rules>,
        /// Windows: whether it has its folder's permissions too. True if any are given.
        win_inheritance: Option<bool>,
        /// Windows: remove its other permissions.
        win_perms_reset: bool = false,
    }
}

#[derive(Default)]
struct Recursion(Vec<String>);

impl FromValue for Recursion {
    fn from_value(value: Value) -> Result<Self> {
        const WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];
        let recursion = match value {
            nothing if !nothing.is_truthy() => Self::default(),
            list @ Value::List(_) => Self(Vec::from_value(list)?),
            other => bail!("expected a list, found {}", other.kind()),
        };
        if let Some(word) = recursion.0.iter().find(|word| !WORDS.contains(&word.as_str())) {
            bail!("'{word}' is not one of {}", WORDS.join(", "));
        }
        if recursion.has("ignore_files") && recursion.has("ignore_dirs") {
            bail!("ignore_files and ignore_dirs together leave nothing");
        }
        Ok(recursion)
    }
}

impl Recursion {
    fn has(&self, word: &str) -> bool {
        self.0.iter().any(|it| it == word)
    }

    /// On Windows any word has the owner and all permissions hold below the top, as in Salt.
    fn enforce(
        &self,
        cx: &Cx,
        permissions: &Permissions,
        top: &Path,
        max_depth: Option<usize>,
        links: Links,
    ) -> Result<Map> {
        let mut changes = Map::new();
        for found in if self.0.is_empty() { Vec::new() } else { files::walk(top, max_depth)? } {
            if !self.has(if found.stat.is_dir() { "ignore_dirs" } else { "ignore_files" }) {
                let changed = permissions.enforce(cx, &found.path, links)?;
                changes.extend((!changed.is_empty()).then_some((found.path, changed)));
            }
        }
        let is_silenced = self.has("silent") && !changes.is_empty();
        Ok(if is_silenced {
            map! { "recursion" => "Changes silenced" }
        } else {
            changes
        })
    }

    /// The part of `ownership` that holds below the top.
    fn narrow(&self, ownership: &Ownership, mode: Option<Mode>) -> Ownership {
        Ownership {
            user: ownership.user.clone().filter(|_| self.has("user")),
            group: ownership.group.clone().filter(|_| self.has("group")),
            mode: mode.filter(|_| self.has("mode")),
        }
    }
}

/// A folder that exists, with all that a state wants of it.
struct Existing<'a> {
    path: &'a Path,
    /// Open only if there is something to do below the top.
    tree: Option<Tree>,
    /// Nothing under `children_only`.
    own: Option<&'a Ownership>,
    recursion: Recursion,
    folders: Ownership,
    files: Ownership,
    max_depth: Option<usize>,
    links: Links,
    strays: Vec<PathBuf>,
}

/// Something below the folder that has another owner or mode than it should.
struct Wrong<'a> {
    found: Found,
    wanted: &'a Ownership,
    /// Under `follow_symlinks`, the status is that of a link's target.
    is_behind_link: bool,
}

fn validate(_: &Cx, args: Directory) -> Result<()> {
    if args.max_depth.is_some() && args.clean {
        bail!("max_depth and clean can't be given together");
    }
    Ok(())
}

fn directory(cx: &Cx, mut args: Directory) -> Result<StateResult> {
    let is_recursive = args.recurse.as_ref().is_some_and(|recursion| !recursion.0.is_empty());
    if is_recursive || args.clean {
        clean::manage_below(cx, &args.name, args.max_depth, is_recursive);
    }
    let permissions = wishes_of!(args).permissions(cx)?;
    if permissions.is_empty() {
        return make(cx, args);
    }
    let (path, recursion) = (args.name.to_path_buf(), args.recurse.take().unwrap_or_default());
    let (has_top, max_depth, links) =
        (!args.children_only, args.max_depth, Links::followed_if(args.follow_symlinks));
    let made = make(cx, args)?;
    let mut changes = Map::new();
    if has_top && path.is_dir() {
        changes.extend(permissions.enforce(cx, &path, Links::Follow)?);
    }
    changes.extend(recursion.enforce(cx, &permissions, &path, max_depth, links)?);
    let mut result = if made.changes.is_empty() { report(cx, &path, changes.clone()) } else { made };
    result.changes.extend(changes);
    Ok(result)
}

/// All but the permissions of Windows.
fn make(cx: &Cx, mut args: Directory) -> Result<StateResult> {
    let path = args.name.absolute()?.components().as_path();
    let mode = args.dir_mode.or(args.mode);
    let ownership =
        Ownership::new(cx, args.user.as_ref().or(args.owner.as_ref()), args.group.as_ref(), mode)?;
    let may_be_link = args.allow_symlink && !args.force;
    let obstructed = path.is_file() || (path.is_symlink() && !may_be_link);
    let mut changes = if obstructed { clear_the_way(cx, path, &args)? } else { Map::new() };
    if obstructed || !path.is_dir() {
        changes.extend(create(cx, path, &ownership, args.makedirs)?);
        let mut result = report(cx, path, changes);
        if obstructed && cx.test() {
            let how = if args.backupname.is_some() { "backed up and replaced" } else { "replaced" };
            result.comment = format!("{} would be {how} with a new directory", path.display());
        }
        return Ok(result);
    }
    let recursion = args.recurse.take().unwrap_or_default();
    let looks_below = args.clean || !recursion.0.is_empty();
    let mut tree = looks_below.then(|| Tree::open(path, Links::followed_if(may_be_link))).transpose()?;
    let strays = match tree.as_mut().filter(|_| args.clean) {
        Some(tree) => Kept::required(cx, path)?.strays(tree, &args.exclude_pat.unwrap_or_default())?,
        None => Vec::new(),
    };
    let doomed: String = strays
        .iter()
        .filter(|_| cx.test())
        .map(|it| format!("\n{} would be removed", it.display()))
        .collect();
    let existing = Existing {
        path,
        tree,
        own: (!args.children_only).then_some(&ownership),
        folders: recursion.narrow(&ownership, mode),
        files: recursion.narrow(&ownership, args.file_mode.or(mode)),
        recursion,
        max_depth: args.max_depth,
        links: Links::followed_if(args.follow_symlinks),
        strays,
    };
    let unnamed = [("user", &ownership.user), ("group", &ownership.group)]
        .into_iter()
        .find(|(word, account)| existing.recursion.has(word) && account.is_none());
    let mut result = report(cx, path, existing.settle(cx)?);
    result.comment += &doomed;
    if let Some((word, _)) = unnamed.filter(|_| !result.changes.is_empty() && !cx.test()) {
        result.result = Some(false);
        result.comment = format!("'recurse' lists {word}, but no {word} is given");
    }
    Ok(result)
}

/// The state with only an owner and a mode, and its parents made as needed.
pub fn ensure(cx: &Cx, path: &Path, ownership: &Ownership) -> Result<StateResult> {
    if path.is_file() {
        bail!("Specified location {} exists and is a file", path.display());
    }
    if !path.is_dir() {
        return Ok(report(cx, path, create(cx, path, ownership, true)?));
    }
    let existing = Existing {
        path,
        tree: None,
        own: Some(ownership),
        recursion: Recursion::default(),
        folders: Ownership::default(),
        files: Ownership::default(),
        max_depth: None,
        links: Links::Keep,
        strays: Vec::new(),
    };
    Ok(report(cx, path, existing.settle(cx)?))
}

fn report(cx: &Cx, path: &Path, changes: Map) -> StateResult {
    let name = path.display();
    let result = match (changes.is_empty(), cx.test()) {
        (true, _) => StateResult::ok(format!("The directory {name} is in the correct state")),
        (false, true) => StateResult::pending(format!("The directory {name} is set to be changed")),
        (false, false) => StateResult::ok(format!("Directory {name} updated")),
    };
    result.with_changes(changes)
}

fn clear_the_way(cx: &Cx, path: &Path, args: &Directory) -> Result<Map> {
    let (name, kind) = (path.display(), if path.is_file() { "File" } else { "Symlink" });
    let mut changes = Map::new();
    match &args.backupname {
        Some(backup) => {
            let taken = backup.symlink_metadata().is_ok();
            if taken && !args.force {
                bail!("the backup's name {backup} is taken, and force is not set");
            }
            if cx.test() {
                changes.extend(
                    taken.then(|| {
                        ("forced", format!("Existing file at backup path {backup} would be removed"))
                    }),
                );
                changes.insert("backup", format!("{name} would be renamed to {backup}"));
            } else {
                files::remove(cx, backup)?;
                files::relocate(cx, path, backup, true)?;
            }
        }
        None if !args.force => bail!("Specified location {name} exists and is a {}", kind.to_lowercase()),
        None if cx.test() => changes = map! { "forced" => format!("{kind} would be forcibly replaced") },
        None => {
            files::remove(cx, path)?;
            changes = map! { "forced" => format!("{kind} was forcibly replaced") };
        }
    }
    Ok(changes)
}

fn create(cx: &Cx, path: &Path, ownership: &Ownership, makedirs: bool) -> Result<Map> {
    if !cx.test() {
        if !makedirs && !path.parent().is_some_and(Path::is_dir) {
            bail!("No directory to create {} in", path.display());
        }
        files::create_dirs(cx, path, ownership.access())?;
    }
    Ok(map! { path => map! { "directory" => "new" } })
}

impl Existing<'_> {
    /// The changes are listed by path. What was really set is listed once more at the top level, as in Salt.
    fn settle(mut self, cx: &Cx) -> Result<Map> {
        let top =
            self.links.metadata(self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
        let mut tree = self.tree.take();
        let wrong = tree.as_mut().map_or(Ok(Vec::new()), |tree| self.wrong_below(tree))?;
        let mut changes: Map =
            wrong.iter().map(|it| (it.found.path.as_path(), it.wanted.differences(it.found.stat))).collect();
        if let Some(own) = self.own {
            // With `recurse`, Salt lists for the top only what recurses.
            let listed = if self.recursion.0.is_empty() { own } else { &self.folders };
            let mut differences = listed.differences(Stat::of(&top));
            if differences.is_empty() && changes.is_empty() && self.strays.is_empty() {
                differences = own.differences(Stat::of(&top));
            }
            changes.extend((!differences.is_empty()).then_some((self.path, differences)));
        }
        changes.extend(
            self.strays.iter().map(|path| (path.as_path(), map! { "removed" => "Removed due to clean" })),
        );
        if cx.test() || changes.is_empty() {
            return Ok(changes);
        }
        if let Some(own) = self.own {
            changes.extend(own.enforce(cx, self.path, &top, self.links)?);
        }
        if self.recursion.has("silent") {
            changes = map! { "recursion" => "Changes silenced" };
        }
        let Some(mut tree) = tree else { return Ok(changes) };
        let real = |it: &Wrong| {
            if it.is_behind_link { files::real_path(&it.found.path) } else { it.found.path.clone() }
        };
        let locks = files::lock_found(cx, &wrong.iter().map(real).collect::<Vec<_>>())?;
        for Wrong { found, wanted, is_behind_link } in wrong {
            if !is_behind_link {
                changes.extend(wanted.enforce_in(cx, &mut tree, &found)?);
            } else if let Ok(behind) = found.path.metadata() {
                changes.extend(wanted.enforce(cx, &found.path, &behind, Links::Follow)?);
            }
        }
        drop(locks);
        if !self.strays.is_empty() {
            changes.insert("removed", clean::remove_all(cx, &mut tree, self.strays)?);
        }
        Ok(changes)
    }

    /// In the order of a walk that takes each folder's files before its folders.
    fn wrong_below(&self, tree: &mut Tree) -> Result<Vec<Wrong<'_>>> {
        let mut wrong = Vec::new();
        if self.recursion.0.is_empty() {
            return Ok(wrong);
        }
        for mut found in tree.walk(self.path, self.max_depth)? {
            let is_link = found.stat.kind == "link";
            let is_folder = found.stat.is_dir() || (is_link && found.path.is_dir());
            let (wanted, ignored) =
                if is_folder { (&self.folders, "ignore_dirs") } else { (&self.files, "ignore_files") };
            let is_behind_link = is_link && self.links == Links::Follow;
            if is_behind_link {
                let Ok(behind) = found.path.metadata() else { continue };
                found.stat = Stat::of(&behind);
            }
            if !self.recursion.has(ignored) && !wanted.differences(found.stat).is_empty() {
                wrong.push(Wrong { found, wanted, is_behind_link });
            }
        }
        wrong.sort_by(|Wrong { found: a, .. }, Wrong { found: b, .. }| {
            (a.path.parent(), a.stat.is_dir()).cmp(&(b.path.parent(), b.stat.is_dir()))
        });
        Ok(wrong)
    }
}
