//! The functions that only look at files, or at their names.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use lang::digest;
use lang::pattern::Regex;

use super::ownership::{Mode, group_name, user_name};
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::files::{self, Edit, FilePath, Links, Stat};

pub fn register(module: &mut Module) {
    module.function(
        "file_exists",
        |_, Named { path }| Ok(path.is_file()),
        "Tells whether the path is a file.",
    );
    module.function(
        "directory_exists",
        |_, Named { path }| Ok(path.is_dir()),
        "Tells whether the path is a folder.",
    );
    module.function("is_link", is_link, "Tells whether the path is a symlink.");
    module.function(
        "path_exists_glob",
        |_, Named { path }| Ok(!super::find::expand(&path).is_empty()),
        "Tells whether a glob matches any path.",
    );
    module.function(
        "basename",
        |_, Text { path }| Ok(split(&path).1.to_owned()),
        "Returns what follows the last slash.",
    );
    module.function(
        "dirname",
        |_, Text { path }| Ok(split(&path).0.to_owned()),
        "Returns what goes before the last slash.",
    );
    module.function(
        "normpath",
        |_, Text { path }| Ok(files::normalize(path.as_ref())),
        "Takes `.`, `..` and doubled slashes out of a path.",
    );
    module.function("join", join, "Joins the parts of a path. An absolute part starts it afresh.");
    module.function("read", read, "Returns the text of a file, or its bytes.");
    module.function("readdir", readdir, "Lists the names in a folder, after `.` and `..`.");
    module.function("readlink", readlink, "Returns the target of a symlink.");
    module.function("contains", contains, "Tells whether a file has the text.");
    module.function(
        "contains_regex",
        contains_regex,
        "Tells whether a regular expression matches in a line of a file.",
    );
    module.function("contains_glob", contains_glob, "Tells whether a glob matches the whole text of a file.");
    module.function("pardir", |_, NoArgs| Ok(".."), "Returns the name of a folder's parent.");
    module.function("stats", stats, "Returns the type, owner, mode, size and times of a file.");
    module.function("get_mode", |_, it: Inspect| Ok(Mode(it.stat()?.mode)), "Returns the mode of a file.");
    module.function("get_uid", |_, it: Inspect| Ok(it.stat()?.uid), "Returns the id of a file's owner.");
    module.function("get_gid", |_, it: Inspect| Ok(it.stat()?.gid), "Returns the id of a file's group.");
    module.function(
        "get_user",
        |_, it: Inspect| Ok(user_name(it.stat()?.uid)),
        "Returns the name of a file's owner.",
    );
    module.function(
        "get_group",
        |_, it: Inspect| Ok(group_name(it.stat()?.gid)),
        "Returns the name of a file's group.",
    );
    module.function("uid_to_user", |_, Uid { uid }| Ok(user_name(uid)), "Returns the name of a user.");
    module.function("gid_to_group", |_, Gid { gid }| Ok(group_name(gid)), "Returns the name of a group.");
    module.function("user_to_uid", user_to_uid, "Returns the id of a user, or ''.");
    module.function("group_to_gid", group_to_gid, "Returns the id of a group, or ''.");
}

arguments! {
    struct Named { path: FilePath }
    struct Text { path: String }
    struct Parts { args: Rest }
    struct Uid { uid: u32 }
    struct Gid { gid: u32 }
    struct User { user: Option<String> }
    struct Group { group: Option<String> }
    struct Read { path: FilePath, binary: bool = false }
    struct ReadLink { path: FilePath, canonicalize: bool = false }
    struct Contains { path: FilePath, text: String }
    struct Inspect { path: FilePath, follow_symlinks: bool = true }
    struct Stats { path: FilePath, hash_type: Option<String>, follow_symlinks: bool = true }
    struct ContainsGlob { path: FilePath, glob_expr: String }

    struct IsLink {
        path: FilePath,
        /// Go by the listing of its folder, which does not wait for a stale mount at the path.
        nostat: bool = false,
    }

    struct ContainsRegex {
        path: FilePath,
        regex: String,
        /// Characters to pass over at the start of each line.
        lchar: String = "",
    }
}

/// Python's `os.path.split`, to which a final slash matters.
pub fn split(path: &str) -> (&str, &str) {
    let (head, tail) = path.split_at(path.rfind(std::path::is_separator).map_or(0, |at| at + 1));
    let trimmed = head.trim_end_matches(std::path::is_separator);
    (if trimmed.is_empty() { head } else { trimmed }, tail)
}

fn join(_: &Cx, Parts { args }: Parts) -> Result<PathBuf> {
    args.0.into_iter().map(PathBuf::from_value).collect()
}

fn read(_: &Cx, Read { path, binary }: Read) -> Result<Value> {
    let bytes = files::read(&path)?;
    if binary {
        Ok(Value::Bytes(bytes))
    } else {
        String::from_utf8(bytes).map(Value::from).context(format!("{path} is not UTF-8"))
    }
}

fn readdir(_: &Cx, Named { path }: Named) -> Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let names: io::Result<Vec<_>> =
        fs::read_dir(path.absolute()?).and_then(|entries| entries.map(name).collect());
    Ok([vec![".".to_owned(), "..".to_owned()], names.context(format!("cannot list {path}"))?].concat())
}

fn is_link(_: &Cx, IsLink { path, nostat }: IsLink) -> Result<bool> {
    let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| nostat) else {
        return Ok(path.is_symlink());
    };
    let entries =
        fs::read_dir(Path::new(".").join(folder)).context(format!("cannot list {}", folder.display()))?;
    Ok(entries.flatten().any(|it| it.file_name() == name && it.file_type().is_ok_and(|it| it.is_symlink())))
}

fn readlink(_: &Cx, ReadLink { path, canonicalize }: ReadLink) -> Result<PathBuf> {
    let link = path.absolute().context("Path to link must be absolute")?;
    let target = fs::read_link(link).context(format!("A valid link was not specified: {path}"))?;
    Ok(if canonicalize { files::real_path(&path) } else { target })
}

fn contains(cx: &Cx, Contains { path, text }: Contains) -> Result<bool> {
    Ok(path.is_file() && files::read_text(cx, &path, Edit::default())?.contains(text.trim()))
}

fn contains_glob(cx: &Cx, ContainsGlob { path, glob_expr }: ContainsGlob) -> Result<bool> {
    Ok(path.is_file() && lang::pattern::glob(&glob_expr, &files::read_text(cx, &path, Edit::default())?))
}

fn contains_regex(cx: &Cx, ContainsRegex { path, regex, lchar }: ContainsRegex) -> Result<bool> {
    let regex = Regex::new(&regex)?;
    let text = if path.is_file() { files::read_text(cx, &path, Edit::default())? } else { String::new() };
    for line in text.split_inclusive('\n') {
        if regex.search(line.trim_start_matches(|it| lchar.contains(it)))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A symlink that leads nowhere stands for itself.
pub fn inspect(path: &Path, follow_symlinks: bool) -> Result<Metadata> {
    let found = Links::followed_if(follow_symlinks).metadata(path).or_else(|_| path.symlink_metadata());
    found.ok().with_context(|| format!("Path not found: {}", path.display()))
}

impl Inspect {
    fn stat(&self) -> Result<Stat> {
        inspect(&self.path, self.follow_symlinks).map(|it| Stat::of(&it))
    }
}

/// Since 1970.
pub fn seconds(time: io::Result<SystemTime>) -> f64 {
    let since = time.unwrap_or(UNIX_EPOCH).duration_since(UNIX_EPOCH);
    since.map_or_else(|before| -before.duration().as_secs_f64(), |after| after.as_secs_f64())
}

fn stats(_: &Cx, Stats { path, hash_type, follow_symlinks }: Stats) -> Result<Map> {
    let metadata = inspect(&path, follow_symlinks)?;
    let stat = Stat::of(&metadata);
    let mut stats = map! {
        "inode" => stat.inode,
        "uid" => stat.uid,
        "gid" => stat.gid,
        "group" => group_name(stat.gid),
        "user" => user_name(stat.uid),
        "atime" => seconds(metadata.accessed()),
        "mtime" => seconds(metadata.modified()),
        "ctime" => stat.ctime,
        "size" => metadata.len(),
        "mode" => Mode(stat.mode),
    };
    if let Some(algorithm) = hash_type.filter(|it| !it.is_empty()) {
        stats.insert("sum", digest::hex_of_file(&algorithm, &path)?);
    }
    stats.insert("type", stat.kind);
    stats.insert("target", if follow_symlinks { files::real_path(&path) } else { files::normalize(&path) });
    Ok(stats)
}

fn user_to_uid(_: &Cx, User { user }: User) -> Result<Value> {
    Ok(user.map_or(Some(accounts::current_uid()), |it| accounts::uid_of(&it)).map_or("".into(), Value::from))
}

fn group_to_gid(_: &Cx, Group { group }: Group) -> Result<Value> {
    Ok(group.and_then(|it| accounts::gid_of(&it)).map_or("".into(), Value::from))
}
