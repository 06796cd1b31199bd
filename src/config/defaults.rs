//! What holds where the config is silent, and where its paths lead.

use std::path::{Component, Path, PathBuf};

use lang::error::{Context, Result};
use lang::map;
use lang::value::{Map, Value};

use super::Role;
use super::keys::Keys;

/// Where Salt keeps its config, and below which its other folders lie.
const SYSTEM_FOLDERS: (&str, &str) = if cfg!(windows) {
    (r"C:\ProgramData\Salt Project\Salt\conf", r"C:\ProgramData\Salt Project\Salt")
} else {
    ("/etc/salt", "/")
};

pub fn system_folder() -> PathBuf {
    SYSTEM_FOLDERS.0.into()
}

pub fn default_folder() -> PathBuf {
    std::env::var_os("SALT_CONFIG_DIR").map_or_else(system_folder, PathBuf::from)
}

pub fn complete(mut given: Map, flags: &Map, role: Role) -> Result<Map> {
    // As in Salt, `-l` is for the console alone. A log file that is named with it follows it too.
    if flags.contains("log_level") && !flags.contains("log_file") && !given.flag("log_level_logfile") {
        let written = given.get("log_level").filter(|level| level.is_truthy()).cloned();
        given.insert("log_level_logfile", written.unwrap_or("warning".into()));
    }
    given.extend(flags);
    given.retain(|_, value| !value.is_null());
    let mut values = Keys::listed_defaults();
    values.extend(given.get("environment").map(|old_name| ("saltenv", old_name)));
    values.extend(
        given.get("keep_jobs").and_then(Value::as_f64).map(|hours| ("keep_jobs_seconds", hours * 3600.0)),
    );
    values.extend(&given);
    // Whoever has set one limit for all journals means it.
    if (given.contains("keep_jobs") || given.contains("keep_jobs_seconds"))
        && !given.contains("keep_changed_jobs_seconds")
    {
        values.insert("keep_changed_jobs_seconds", values.get("keep_jobs_seconds").cloned());
    }
    values.insert("file_client", "local");

    let id = given.get("id").map_or_else(
        || crate::os::net::default_id() + if role == Role::Master { "_master" } else { "" },
        Value::to_string,
    );
    values.insert("id", id);

    let root = given.get("root_dir").map(|root| absolute(&root.text())).transpose()?;
    let own = if root.is_none() { own_folder() } else { None };
    let root = root.unwrap_or_else(|| SYSTEM_FOLDERS.1.into());
    // A path on the command line means what it does to the shell, but Salt puts even `--cachedir` below the root.
    let placed = |key| {
        let path = PathBuf::from(&*given.get(key)?.text());
        Some(if flags.contains(key) && key != "cachedir" { path } else { below(&root, &path) })
    };
    let instance = given.get_str("fleet_instance").filter(|_| !given.contains("root_dir"));
    let of_role: PathBuf = [role.name()].into_iter().chain(instance).collect();
    for (key, usual) in [("cachedir", "var/cache/salt"), ("sock_dir", "var/run/salt")] {
        let folder = match (placed(key), &own) {
            (Some(folder), _) => folder,
            (None, Some(own)) => own.join(&of_role),
            (None, None) => root.join(usual).join(&of_role),
        };
        values.insert(key, folder);
    }
    values
        .insert("pki_dir", placed("pki_dir").unwrap_or_else(|| root.join("etc/salt/pki").join(role.name())));
    let log_file = match (given.get_str("log_file").filter(|file| !file.is_empty()), placed("log_dir")) {
        (Some(url), _) if url.contains("://") => Some(url.into()),
        (Some(file), Some(folder)) if Path::new(file).is_relative() => Some(folder.join(file)),
        (Some(_), _) => placed("log_file"),
        (None, Some(folder)) => Some(folder.join(role.name())),
        (None, None) => own.is_none().then(|| root.join("var/log/salt").join(role.name())),
    };
    values.insert("log_file", log_file);
    for (key, usual) in
        [("file_roots", ["srv/salt", "srv/spm/salt"]), ("pillar_roots", ["srv/pillar", "srv/spm/pillar"])]
    {
        let usual = map! { "base" => usual.map(|folder| Path::new(SYSTEM_FOLDERS.1).join(folder)).to_vec() };
        let roots = given
            .get_map(key)
            .unwrap_or(&usual)
            .iter()
            .map(|(env, folders)| Ok((env.to_string(), expand(folders)?)));
        values.insert(key, roots.collect::<Result<Map>>()?);
    }
    values.insert("root_dir", root);
    Ok(values)
}

/// Where a user who may not write to the system's folders keeps their cache and sockets.
fn own_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
    if cfg!(windows) {
        return variable("LOCALAPPDATA").map(|folder| folder.join("saltern"));
    }
    let uid = Some(crate::os::accounts::current_uid()).filter(|&uid| uid != 0)?;
    let home = variable("HOME").filter(|home| home.is_dir());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(home?.join(".cache")));
    Some(cache.map_or_else(
        || std::env::temp_dir().join(format!("saltern-cache-{uid}")),
        |cache| cache.join("saltern"),
    ))
}

/// Salt puts even an absolute path below `root_dir`, unless it is there already or on a drive of its own.
fn below(root: &Path, path: &Path) -> PathBuf {
    if path.starts_with(root) || matches!(path.components().next(), Some(Component::Prefix(_))) {
        return path.to_owned();
    }
    root.join(path.components().filter(|part| *part != Component::RootDir).collect::<PathBuf>())
}

fn absolute(path: &str) -> Result<PathBuf> {
    std::path::absolute(path).with_context(|| format!("bad path '{path}'"))
}

/// Makes roots absolute, and expands the globs among them.
fn expand(folders: &Value) -> Result<Vec<PathBuf>> {
    let mut expanded = Vec::new();
    for folder in folders.as_items() {
        let path = absolute(&folder.text())?;
        match glob::glob(&path.to_string_lossy()) {
            Ok(matches) if lang::pattern::is_glob(&folder.text()) && !path.exists() => {
                expanded.extend(matches.flatten())
            }
            _ => expanded.push(path),
        }
    }
    Ok(expanded)
}
