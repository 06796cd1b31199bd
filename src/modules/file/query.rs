//! The functions that only look at files, or at their names.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use lang::digest;
use lang::pattern::Regex;

use super::content::{Content, HIDDEN_DIFF};
use super::ownership::{Mode, group_name, user_name};
use super::template;
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::files::{self, Edit, FilePath, Links, Stat};
use crate::tree::fileserver;
use crate::tree::fileserver::{Checksum, Fetch, Location};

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
    module.function(
        "is_link",
        |_, Named { path }| Ok(path.is_symlink()),
        "Tells whether the path is a symlink.",
    );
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
    module
        .function(
            "get_hash",
            |_, it: Digest| digest::hex_of_file(&it.form, &it.path),
            "Returns the digest of a file.",
        )
        .lenient();
    module.function("get_sum", get_sum, "Returns the digest of a file, or 'File not found'.");
    module.function(
        "check_hash",
        check_hash,
        "Tells whether a file has a digest, given alone or as TYPE=DIGEST.",
    );
    module.function("get_source_sum", get_source_sum, "Returns the digest that a source_hash stands for.");
    module.function(
        "source_list",
        source_list,
        "Returns the first of the sources that exists, and its hash.",
    );
    module.function("get_diff", get_diff, "Returns the diff of two sources.");
    module.function("apply_template_on_contents", apply_template, "Renders a text as a template.");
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
    struct Digest { path: FilePath, form: String = "sha256" }
    struct CheckHash { path: FilePath, file_hash: String }
    struct Stats { path: FilePath, hash_type: Option<String>, follow_symlinks: bool = true }
    struct SourceList { source: Value, source_hash: Option<Value>, saltenv: Option<String> }

    struct ContainsRegex {
        path: FilePath,
        regex: String,
        /// Characters to pass over at the start of each line.
        lchar: String = "",
    }

    struct SourceSum {
        file_name: String = "",
        source: String = "",
        source_hash: String,
        source_hash_name: String = "",
        saltenv: Option<String>,
        verify_ssl: bool = true,
    }

    struct Diff {
        file1: String,
        file2: String,
        saltenv: Option<String>,
        show_filenames: bool = true,
        show_changes: bool = true,
    }

    struct ApplyTemplate {
        contents: String,
        template: String,
        context: Option<Value>,
        defaults: Option<Value>,
        saltenv: Option<String>,
    }
}

fn in_environment(cx: &Cx, saltenv: Option<String>) -> Cx {
    cx.with(|frame| frame.saltenv = saltenv.or(frame.saltenv.take()))
}

/// Python's `os.path.split`, to which a final slash matters.
fn split(path: &str) -> (&str, &str) {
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

fn readlink(_: &Cx, ReadLink { path, canonicalize }: ReadLink) -> Result<PathBuf> {
    let target = fs::read_link(path.absolute()?).context(format!("{path} is not a symlink"))?;
    Ok(if canonicalize { files::real_path(&path) } else { target })
}

fn contains(cx: &Cx, Contains { path, text }: Contains) -> Result<bool> {
    Ok(path.is_file() && files::read_text(cx, &path, Edit::default())?.contains(text.trim()))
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

fn get_sum(_: &Cx, Digest { path, form }: Digest) -> Result<String> {
    if path.is_file() { digest::hex_of_file(&form, &path) } else { Ok("File not found".to_owned()) }
}

fn check_hash(_: &Cx, CheckHash { path, file_hash }: CheckHash) -> Result<bool> {
    let checksum = Checksum::parse(&file_hash.replacen(':', "=", 1))?;
    Ok(digest::hex_of_file(checksum.algorithm, &path)? == checksum.hex)
}

fn get_source_sum(cx: &Cx, args: SourceSum) -> Result<Map> {
    let cx = in_environment(cx, args.saltenv);
    let source = Location::parse(&args.source, cx.saltenv())?;
    let names = [&*args.source_hash_name, split(&args.file_name).1, source.file_name()];
    let Checksum { algorithm, hex } = Checksum::resolve(&cx, &args.source_hash, &names, args.verify_ssl)?;
    Ok(map! { "hash_type" => algorithm, "hsum" => hex })
}

fn source_list(cx: &Cx, args: SourceList) -> Result<Vec<Value>> {
    let (source, hash) =
        fileserver::choose(cx, &args.source, args.saltenv.as_deref().unwrap_or(cx.saltenv()))?;
    Ok(vec![source.into(), hash.map(Value::from).or(args.source_hash).into()])
}

fn get_diff(cx: &Cx, args: Diff) -> Result<String> {
    let saltenv = args.saltenv.as_deref().unwrap_or(cx.saltenv());
    let local = |source| Ok(Fetch::default().get(cx, &Location::parse(source, saltenv)?)?.path.clone());
    let (old, new): (Result<PathBuf>, _) = (local(&args.file1), local(&args.file2));
    let (old, new) = (old?, new?);
    let names = format!("--- {}\n+++ {}\n", old.display(), new.display());
    let new = Content::File(new);
    if new.is_in(&old, &inspect(&old, true)?).context("cannot compare the files")? {
        return Ok(String::new());
    }
    let diff = if args.show_changes { Content::File(old).diff(&new)? } else { HIDDEN_DIFF.to_owned() };
    Ok(diff
        .strip_prefix("--- \n+++ \n")
        .filter(|_| args.show_filenames)
        .map_or(diff.clone(), |hunks| names + hunks))
}

fn apply_template(cx: &Cx, args: ApplyTemplate) -> Result<String> {
    let variables = template::variables(args.defaults.as_ref(), args.context.as_ref())?;
    template::render_text(&in_environment(cx, args.saltenv), &args.template, args.contents, &variables)
}
