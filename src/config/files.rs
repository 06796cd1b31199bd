//! Reads a config file with its `.d` folder and its includes.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::value::{Map, Value};

use super::{Role, check, schedule};

pub fn read(folder: &Path, role: Role) -> Result<Map> {
    let main = folder.join(role.name());
    let exists = main.try_exists().with_context(|| format!("cannot read {}", main.display()))?;
    let mut config = if exists { read_file(&main)? } else { Map::new() };
    let drop_ins =
        config.get("default_include").cloned().unwrap_or_else(|| format!("{}.d/*.conf", role.name()).into());
    let includes = config.get("include").cloned().unwrap_or_default();
    let mut included = Map::new();
    for patterns in [drop_ins, includes] {
        include(folder, &patterns, &mut included, &mut vec![main.clone()])?;
    }
    config.extend(included);
    Ok(config)
}

fn include(folder: &Path, patterns: &Value, config: &mut Map, chain: &mut Vec<PathBuf>) -> Result<()> {
    for pattern in patterns.as_items() {
        let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(&*pattern.text());
        let paths = glob::glob(&pattern.to_string_lossy())
            .with_context(|| format!("bad include '{}'", pattern.display()))?;
        for path in paths {
            let path = path.context("cannot list the config files")?;
            if chain.contains(&path) || chain.len() > 32 {
                bail!("{} includes itself", path.display());
            }
            let is_saved_schedule = path.ends_with(schedule::FILE);
            // It is private, and of no concern to another user.
            if is_saved_schedule
                && File::open(&path).is_err_and(|it| it.kind() == ErrorKind::PermissionDenied)
            {
                continue;
            }
            let mut own = read_file(&path)?;
            if is_saved_schedule {
                schedule::set_aside(&mut own);
            }
            let nested = own.remove("include").unwrap_or_default();
            chain.push(path.clone());
            include(path.parent().unwrap_or(folder), &nested, &mut own, chain)?;
            chain.pop();
            config.merge(own, true);
        }
    }
    Ok(())
}

/// An error does not quote a line that may have a password.
fn read_file(path: &Path) -> Result<Map> {
    let is_delicate = |line: &str| {
        (line.contains("://") && line.contains('@')) || line.contains("passw") || line.contains("passphrase")
    };
    parse_file(path).map_err(|mut error| {
        error.location.iter_mut().for_each(|location| drop(location.text.take_if(|line| is_delicate(line))));
        error
    })
}

fn parse_file(path: &Path) -> Result<Map> {
    let text = lang::text::read(path)?;
    let config = match lang::yaml::load(&text, &path.display().to_string())? {
        Value::Map(config) => config,
        Value::Null => Map::new(),
        other => {
            return Err(Error::new(format!("expected a mapping of options, found {}", other.kind())).at(
                path.display(),
                1,
                &text,
            ));
        }
    };
    for (key, value) in &config {
        let key = key.text();
        check::check(&key, value).map_err(|error| {
            let sets_it = |line: &str| {
                line.split(':').next().unwrap_or(line).trim_end().trim_matches(['"', '\'']) == key
            };
            let line = text.lines().position(sets_it);
            error.at(path.display(), line.unwrap_or(0) + 1, &text)
        })?;
    }
    Ok(config)
}

/// Reads only the lines that place the sockets, each by itself.
pub fn salvage(folder: &Path, role: Role) -> Map {
    let drop_ins = folder
        .join(format!("{}.d", role.name()))
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let drop_ins: std::collections::BTreeSet<PathBuf> =
        drop_ins.filter(|path| path.extension().is_some_and(|it| it == "conf")).collect();
    let text = [folder.join(role.name())]
        .iter()
        .chain(&drop_ins)
        .filter_map(|path| lang::text::read(path).ok())
        .collect::<Vec<_>>()
        .join("\n");
    let lines = text.lines().filter(|line| line.starts_with("root_dir") || line.starts_with("sock_dir"));
    lines.filter_map(|line| lang::yaml::load(line, "").ok()?.as_map().cloned()).flatten().collect()
}
