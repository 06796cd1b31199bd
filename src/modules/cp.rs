//! `cp`: files from the file roots and the web. A file of the roots is read where it lies, or where a host has it cached.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use lang::{digest, text};

use super::file::template::{self, Rendered};
use crate::function::prelude::*;
use crate::tools::files::{self, Access, Attributes, Existing, FilePath, Staging, Stat};
use crate::tools::system;
use crate::tree::fileserver;
use crate::tree::fileserver::{Checksum, Fetch, Location, Roots};

pub fn register(module: &mut Module) {
    module.function(
        "cache_file",
        cache_file,
        "Returns a local path for a salt://, http(s) or local source, or false.",
    );
    module.function(
        "is_cached",
        is_cached,
        "Returns the local path of a source if it needs no download, or ''.",
    );
    module.function("cache_files", cache_files, "As `cp.cache_file`, for each of several sources.");
    module
        .function("cache_dir", cache_dir, "Lists the local paths of the files in a salt:// folder.")
        .unsupported(&["include_empty", "include_pat", "exclude_pat"]);
    module.function("get_file_str", get_file_str, "Returns the text of a source, or false.");
    module
        .function("get_file", get_file, "Copies a salt:// file to `dest`, and returns that or ''.")
        .unsupported(&["template"])
        .lenient();
    module
        .function("get_dir", get_dir, "Copies a salt:// folder into `dest`, and lists the copies.")
        .unsupported(&["template"])
        .lenient();
    module.function("get_url", get_url, "Copies a source to `dest`; with `dest=None`, returns its text.");
    module.function(
        "get_template",
        get_template,
        "Renders a source into `dest`, with the other keywords as variables.",
    );
    module.function("hash_file", hash_file, "Returns the digest of a salt:// or local file.");
    module.function("stat_file", stat_file, "Returns the mode of a salt:// or local file.");
    module.function("envs", |cx, NoArgs| fileserver::file_environments(cx), "Lists the environments.");
    module.function(
        "list_states",
        |cx, args: Environment| Ok(roots(cx, &args.saltenv).list_sls()),
        "Lists the SLS files.",
    );
    module.function(
        "list_master",
        |cx, args: Listing| Ok(roots(cx, &args.saltenv).list(&args.prefix)),
        "Lists the files in the file roots.",
    );
    module.function("list_master_dirs", list_master_dirs, "Lists the folders in the file roots.");
    module.function(
        "list_master_symlinks",
        list_master_symlinks,
        "Returns the symlinks in the file roots, with their targets.",
    );
}

arguments! {
    struct Environment {
        saltenv: Option<String>,
    }

    struct Listing {
        saltenv: Option<String>,
        prefix: String = "",
    }

    struct Source {
        path: String,
        saltenv: Option<String>,
    }

    struct CacheFile {
        path: String,
        saltenv: Option<String>,
        /// What a download must match: a digest, TYPE=DIGEST, or a file of digests.
        source_hash: Option<String>,
        verify_ssl: bool = true,
        use_etag: bool = false,
    }

    struct Sources {
        /// A list, or a string with commas.
        paths: Value,
        saltenv: Option<String>,
    }

    struct GetFile {
        path: String,
        dest: FilePath,
        saltenv: Option<String>,
        makedirs: bool = false,
    }

    struct GetDir {
        path: String,
        dest: FilePath,
        saltenv: Option<String>,
    }

    struct GetUrl {
        path: String,
        /// `dest`, `saltenv`, `makedirs` and `source_hash`.
        rest: Rest,
        named: Keywords,
    }

    struct GetTemplate {
        path: String,
        dest: FilePath,
        template: String = "jinja",
        saltenv: Option<String>,
        makedirs: bool = false,
        kwargs: Keywords,
    }
}

fn roots(cx: &Cx, saltenv: &Option<String>) -> Roots {
    Roots::files(cx, saltenv.as_deref().unwrap_or(cx.saltenv()))
}

fn locate(cx: &Cx, path: &str, saltenv: &Option<String>) -> Result<Location> {
    match Location::parse(path, saltenv.as_deref().filter(|it| !it.is_empty()).unwrap_or(cx.saltenv()))? {
        Location::Local(path) if !path.is_absolute() => bail!("'{}' is not an absolute path", path.display()),
        location => Ok(location),
    }
}

/// Nothing for a file that should be on this machine and is not. A failed download is an error.
fn local_path(
    cx: &Cx,
    location: &Location,
    source_hash: Option<&str>,
    mut fetch: Fetch,
) -> Result<Option<PathBuf>> {
    if !matches!(location, Location::Web(_)) {
        return Ok(location.find(cx));
    }
    if let Some(source_hash) = source_hash.filter(|it| !it.is_empty()) {
        fetch.checksum = Some(Checksum::resolve(cx, source_hash, &[location.file_name()], fetch.verify_ssl)?);
    }
    // The caller may use the file whatever the mode, so it is always verified.
    let cx = cx.with(|frame| frame.test = false);
    Ok(Some(fetch.get(&cx, location)?.path.clone()))
}

fn cache_file(cx: &Cx, args: CacheFile) -> Result<Value> {
    let fetch = Fetch { verify_ssl: args.verify_ssl, use_etag: args.use_etag, ..Fetch::default() };
    let path = local_path(cx, &locate(cx, &args.path, &args.saltenv)?, args.source_hash.as_deref(), fetch)?;
    Ok(path.map_or(false.into(), Value::from))
}

fn cache_files(cx: &Cx, Sources { paths, saltenv }: Sources) -> Result<Vec<Value>> {
    let paths = if paths.as_str().is_some() { system::comma_list(&paths) } else { system::texts(&paths) };
    paths.iter().map(|path| cx.call("cp.cache_file", args![path, saltenv.clone()])).collect()
}

fn cache_dir(cx: &Cx, args: Source) -> Result<Value> {
    let location = locate(cx, args.path.trim_end_matches('/'), &args.saltenv)?;
    let Location::Served { name, saltenv } = &location else { bail!("{location} is not a salt:// URL") };
    let entries = Roots::files(cx, saltenv).readable_entries(&format!("{name}/"))?;
    Ok(entries.into_iter().filter(|(_, entry)| !entry.is_dir).map(|(_, entry)| entry.path).collect())
}

fn is_cached(cx: &Cx, args: Source) -> Result<PathBuf> {
    let path = match locate(cx, &args.path, &args.saltenv)? {
        Location::Web(url) => Some(fileserver::cache_path(cx, &url)?).filter(|it| it.is_file()),
        location => location.find(cx),
    };
    Ok(path.unwrap_or_default())
}

fn get_file_str(cx: &Cx, args: Source) -> Result<Value> {
    let path = local_path(cx, &locate(cx, &args.path, &args.saltenv)?, None, Fetch::default())?;
    path.map_or(Ok(false.into()), |path| text::read(&path).map(Value::from))
}

/// Where a copy goes: `dest`, or a file in it. Nothing if its folder is missing and may not be made.
fn destination(cx: &Cx, dest: &Path, location: &Location, makedirs: bool) -> Result<Option<PathBuf>> {
    let is_folder = dest.is_dir() || dest.to_string_lossy().ends_with(std::path::is_separator);
    let name = Path::new(location.file_name()).file_name().unwrap_or("index.html".as_ref());
    let path = if is_folder { dest.join(name) } else { dest.to_owned() };
    let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    if makedirs {
        files::create_dirs(cx, folder, Access::default())?;
    }
    Ok(folder.is_dir().then_some(path))
}

fn deliver(cx: &Cx, local: PathBuf, dest: &Path, location: &Location, makedirs: bool) -> Result<Value> {
    if dest == Path::new("") {
        return Ok(local.into());
    }
    match destination(cx, dest, location, makedirs)? {
        Some(path) => files::copy(cx, &local, &path, Access::default()).map(|()| path.into()),
        None if matches!(location, Location::Web(_)) => Ok("".into()),
        None => Ok(false.into()),
    }
}

fn get_file(cx: &Cx, args: GetFile) -> Result<Value> {
    let location = locate(cx, &args.path, &args.saltenv)?;
    location.find(cx).map_or(Ok("".into()), |local| deliver(cx, local, &args.dest, &location, args.makedirs))
}

fn get_dir(cx: &Cx, args: GetDir) -> Result<Vec<Value>> {
    let location = locate(cx, args.path.trim_end_matches('/'), &args.saltenv)?;
    let Location::Served { name, saltenv } = &location else { bail!("{location} is not a salt:// URL") };
    let parent = name.rfind('/').map_or(0, |slash| slash + 1);
    let (top, prefix) = (args.dest.join(&name[parent..]), format!("{name}/"));
    let entries = Roots::files(cx, saltenv).readable_entries(&prefix)?;
    // A new folder appears whole. In one that exists, each file keeps its owner and mode.
    let mut staging = None;
    if !entries.is_empty() && top.symlink_metadata().is_err() {
        files::create_dirs(cx, &args.dest, Access::default())?;
        staging = Some(Staging::new(cx, &top, Existing::Merge)?);
    }
    let mut copies = Vec::new();
    for (name, entry) in entries {
        let (below, copy) = (Path::new(&name[prefix.len()..]), args.dest.join(&name[parent..]));
        match &mut staging {
            Some(staging) if entry.is_dir => staging.folder(below, Attributes::default())?,
            Some(staging) => {
                let mut file = File::open(&entry.path)
                    .with_context(|| format!("cannot read {}", entry.path.display()))?;
                staging.file(below, Attributes::default(), |draft| io::copy(&mut file, draft).map(drop))?;
                copies.push(copy.into());
            }
            None if entry.is_dir => files::create_dirs(cx, &copy, Access::default())?,
            None => copies.push(deliver(cx, entry.path, &copy, &location, true)?),
        }
    }
    staging.map_or(Ok(()), Staging::commit).map(|()| copies)
}

/// Here alone a null differs from an argument that is not given, so they are bound by hand.
fn get_url(cx: &Cx, args: GetUrl) -> Result<Value> {
    const NAMES: [&str; 4] = ["dest", "saltenv", "makedirs", "source_hash"];
    let mut given = args.named.0;
    if let Some(key) =
        given.keys().find(|key| !NAMES.contains(&&*key.text()) && !key.text().starts_with("__"))
    {
        return Err(Error::usage(format!("cp.get_url has no argument '{key}'")));
    }
    given.extend(NAMES.into_iter().zip(args.rest.0));
    let location = locate(cx, &args.path, &given.get_str("saltenv").map(str::to_owned))?;
    let Some(local) = local_path(cx, &location, given.get_str("source_hash"), Fetch::default())? else {
        return Ok(false.into());
    };
    match given.get("dest") {
        None => Ok(local.into()),
        Some(Value::Null) => text::read(&local).map(Value::from),
        Some(dest) => {
            deliver(cx, local, &FilePath::from_value(dest.clone())?, &location, given.flag("makedirs"))
        }
    }
}

fn get_template(cx: &Cx, args: GetTemplate) -> Result<PathBuf> {
    let location = locate(cx, &args.path, &args.saltenv)?;
    let Some(local) = local_path(cx, &location, None, Fetch::default())? else { return Ok(PathBuf::new()) };
    let mut variables = args.kwargs.0;
    variables.extend(variables.get_map("context").cloned().unwrap_or_default());
    let Rendered::Text(text) = template::render_file(cx, &args.template, &location, &local, variables)?
    else {
        bail!("{location} is a binary file, not a template");
    };
    let dest = if *args.dest == *Path::new("") {
        let name = digest::hex("sha256", format!("{location}\0{text}").as_bytes())?;
        destination(cx, &cx.opts().cachedir.join("rendered").join(name), &location, true)?
    } else {
        destination(cx, &args.dest, &location, args.makedirs)?
    };
    let Some(dest) = dest else { return Ok(PathBuf::new()) };
    // A template may hold secrets from the pillar.
    files::replace_as(cx, &dest, text.as_bytes(), Access::with_mode(0o600)).map(|()| dest)
}

fn hash_file(cx: &Cx, args: Source) -> Result<Value> {
    let location = locate(cx, &args.path, &args.saltenv)?;
    let algorithm = cx.opts().hash_type.as_str();
    Ok(match location.find(cx) {
        Some(path) => {
            map! { "hash_type" => algorithm, "hsum" => digest::hex_of_file(algorithm, &path)? }.into()
        }
        None if matches!(location, Location::Served { .. }) => "".into(),
        None => Map::new().into(),
    })
}

fn stat_file(cx: &Cx, args: Source) -> Result<Option<String>> {
    let metadata = locate(cx, &args.path, &args.saltenv)?.find(cx).and_then(|path| path.metadata().ok());
    Ok(metadata.map(|it| format!("{:04o}", Stat::of(&it).mode)))
}

fn list_master_dirs(cx: &Cx, args: Listing) -> Result<Vec<String>> {
    Ok(roots(cx, &args.saltenv).list_dirs(&args.prefix))
}

fn list_master_symlinks(cx: &Cx, args: Listing) -> Result<Map> {
    let entries = roots(cx, &args.saltenv).entries(&args.prefix);
    Ok(entries.into_iter().filter_map(|(name, entry)| Some((name, entry.link?))).collect())
}
