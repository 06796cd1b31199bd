//! The functions that stand for `grep`, `test`, `du`, `stat` and `df`.

use std::collections::BTreeSet;

use super::query::seconds;
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Stat, probe};

pub fn register(module: &mut Module) {
    module.function(
        "grep",
        grep,
        "Runs `grep` on a file or a glob of files, and returns its status and output.",
    );
    module.function("access", access, "Tells whether a path exists, or may be read, written or run.");
    module.function("diskusage", diskusage, "Returns the bytes in a file, or in all those below a folder.");
    module.function(
        "lstat",
        lstat,
        "Returns the status of a file or of a symlink itself, or an empty mapping.",
    );
    module.function("statvfs", statvfs, "Returns the sizes and counts of the file system that holds a path.");
}

arguments! {
    struct Named { path: FilePath }

    struct Grep {
        path: FilePath,
        pattern: String,
        /// Options of grep, each a word of its own.
        opts: Rest,
    }

    struct Rights {
        path: FilePath,
        /// f, r, w or x.
        mode: String,
    }
}

fn grep(cx: &Cx, Grep { path, pattern, opts }: Grep) -> Result<Value> {
    let mut words = vec![Value::from("grep")];
    for option in opts.0 {
        match &crate::tools::command::split(&option.text())?[..] {
            [] => {}
            [word] => words.push(word.into()),
            _ => return Err(Error::usage(format!("give each word of '{option}' as an argument of its own"))),
        }
    }
    let mut paths = super::find::expand(&path);
    paths.extend(paths.is_empty().then(|| path.to_path_buf()));
    words.extend(["--".into(), pattern.into()].into_iter().chain(paths.into_iter().map(Value::from)));
    cx.call("cmd.run_all", args![words; "python_shell" => false])
}

fn access(_: &Cx, Rights { path, mode }: Rights) -> Result<bool> {
    let rights = match &*mode {
        "f" | "0" => 0,
        "x" | "1" => 1,
        "w" | "2" => 2,
        "r" | "4" => 4,
        _ => return Err(Error::usage(format!("Invalid mode '{mode}': it must be f, r, w or x"))),
    };
    Ok(probe::allows(path.absolute()?, rights))
}

/// A file with several names, or with symlinks to it, counts once.
fn diskusage(_: &Cx, Named { path }: Named) -> Result<u64> {
    if let Some(file) = path.metadata().ok().filter(|it| it.is_file()) {
        return Ok(file.len());
    }
    let mut seen = BTreeSet::new();
    let stats = files::walk(&path, None)?.into_iter().filter_map(|it| match it.stat.kind {
        "link" => it.path.metadata().ok().map(|behind| Stat::of(&behind)),
        _ => Some(it.stat),
    });
    let counts = |it: &Stat| !it.is_dir() && (cfg!(windows) || seen.insert((it.device, it.inode)));
    Ok(stats.filter(counts).fold(0, |total: u64, it| total.saturating_add(it.size)))
}

fn lstat(_: &Cx, Named { path }: Named) -> Result<Map> {
    let Ok(metadata) = path.absolute()?.symlink_metadata() else { return Ok(Map::new()) };
    let stat = Stat::of(&metadata);
    Ok(map! {
        "st_atime" => seconds(metadata.accessed()),
        "st_ctime" => stat.ctime,
        "st_gid" => stat.gid,
        "st_mode" => probe::whole_mode(&metadata),
        "st_mtime" => seconds(metadata.modified()),
        "st_nlink" => probe::name_count(&metadata),
        "st_size" => stat.size,
        "st_uid" => stat.uid,
    })
}

fn statvfs(_: &Cx, Named { path }: Named) -> Result<Map> {
    probe::file_system(path.absolute()?).map(Map::from_iter).with_context(|| format!("cannot read {path}"))
}
