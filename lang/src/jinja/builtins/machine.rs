//! Salt's filters that look at this machine: its files, programs and users.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::prelude::*;
use crate::digest;
use crate::path::normalize;
use crate::text::looks_binary;

pub const FILTERS: Table = &[
    ("path_join", With(path_join)),
    ("which", Full(which)),
    ("is_empty", Plain(|path| Ok(std::fs::metadata(path.str()?).is_ok_and(|file| file.len() == 0).into()))),
    ("is_text_file", With(is_text)),
    ("is_bin_file", Plain(|path| Ok((starts_binary(path.str()?, 2048) == Some(true)).into()))),
    ("list_files", Full(list_files)),
    ("file_hashsum", With(hash_file)),
    ("get_uid", Full(uid)),
    ("http_query", Full(http_query)),
];

fn text_of(path: &Path) -> Obj {
    (*path.to_string_lossy()).into()
}

/// Unlike Python's, this join does not start afresh at a part with a leading slash.
fn path_join(first: Obj, mut args: Args) -> Result<Obj> {
    let posix = args.take("use_posixpath").map_or(Ok(false), |flag| flag.truth())?;
    let mut joined = PathBuf::from(first.str()?);
    for part in args.only_positional()? {
        joined.push(
            normalize(part.str()?.as_ref()).to_string_lossy().trim_start_matches(std::path::is_separator),
        );
    }
    let joined = normalize(&joined);
    Ok(if posix {
        joined.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/").into()
    } else {
        text_of(&joined)
    })
}

fn which(engine: &Engine, program: Obj, args: Args) -> Result<Obj> {
    args.none()?;
    Ok(if program.truth()? { engine.host.which(program.str()?).as_deref().map(text_of) } else { None }.into())
}

/// Nothing if it is no file that can be read.
fn starts_binary(path: &str, length: usize) -> Option<bool> {
    let mut start = Vec::new();
    let file = Path::new(path).is_file().then(|| File::open(path).ok())??;
    file.take(length.min(1 << 20) as u64).read_to_end(&mut start).ok()?;
    Some(looks_binary(&start))
}

fn is_text(path: Obj, args: Args) -> Result<Obj> {
    Ok((starts_binary(path.str()?, args.optional("blocksize")?.size(512)?) == Some(false)).into())
}

fn list_files(engine: &Engine, folder: Obj, args: Args) -> Result<Obj> {
    args.none()?;
    let top = Path::new(folder.str()?);
    let below = if top.is_dir() { engine.host.walk(top)? } else { Vec::new() };
    Ok([top].into_iter().chain(below.iter().map(PathBuf::as_path)).map(text_of).collect())
}

fn hash_file(path: Obj, args: Args) -> Result<Obj> {
    digest::hex_of_file(&args.optional("form")?.str("sha256")?, path.str()?.as_ref()).map(Obj::from)
}

fn uid(engine: &Engine, user: Obj, args: Args) -> Result<Obj> {
    args.none()?;
    let name = (!user.is_none()).then(|| user.str()).transpose()?;
    Ok(engine.host.uid(name).map(i128::from).into())
}

fn http_query(engine: &Engine, url: Obj, mut args: Args) -> Result<Obj> {
    if let Some(method) = args.shift() {
        args.add_keyword("method".into(), method)?;
    }
    args.positional.insert(0, url);
    engine.execute_function("http.query", &args).map(Obj::from)
}
