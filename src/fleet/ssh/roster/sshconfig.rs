//! The `Host` names of the user's config for `ssh`. What they stand for is left to `ssh` itself.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use lang::error::{Context, Error, Result};
use lang::pattern::glob;
use lang::value::{Map, Value};

use crate::config::Opts;

/// As in OpenSSH.
const DEEPEST_INCLUDE: usize = 16;

pub fn file(opts: &Opts) -> Result<PathBuf> {
    in_ssh_folder(opts.ssh_config_file.as_deref().unwrap_or(Path::new("~/.ssh/config")), false)
}

/// An `Include` is relative to `~/.ssh`.
fn in_ssh_folder(path: &Path, is_included: bool) -> Result<PathBuf> {
    let home = || std::env::home_dir().context("cannot find the home folder");
    match path.strip_prefix("~") {
        Ok(rest) => Ok(home()?.join(rest)),
        Err(_) if is_included && path.is_relative() => Ok(home()?.join(".ssh").join(path)),
        Err(_) => std::path::absolute(path).context("cannot find the config for ssh"),
    }
}

#[derive(Default)]
struct Reading {
    names: Vec<String>,
    /// The patterns of the present block. There are none outside of a `Host` block, where any host may be meant.
    patterns: Vec<String>,
    /// The patterns of each block that sets one of the roster's fields.
    setters: Vec<(&'static str, Vec<String>)>,
}

pub fn read(opts: &Opts, file: &Path) -> Result<IndexMap<String, Value>> {
    let mut reading = Reading::default();
    reading.read(file, 0)?;
    let entry = |name: &String| {
        let applies = |patterns: &[String]| {
            let matches = |negated: bool| {
                let mut own = patterns.iter().filter(|pattern| pattern.starts_with('!') == negated);
                own.any(|pattern| glob(pattern.trim_start_matches('!'), name))
            };
            patterns.is_empty() || matches(false) && !matches(true)
        };
        // A null keeps a default from overriding what the file says.
        let set = reading.setters.iter().filter(|(_, patterns)| applies(patterns));
        let mut fields: Map = set.map(|(field, _)| (*field, Value::Null)).collect();
        fields.retain(|field, _| field != "priv" || !opts.flags.contains("ssh_priv"));
        (name.clone(), fields.into())
    };
    Ok(reading.names.iter().map(entry).collect())
}

impl Reading {
    fn read(&mut self, file: &Path, depth: usize) -> Result<()> {
        let text = lang::text::read(file)?;
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            let is_gap = |letter: char| letter.is_whitespace() || letter == '=';
            let Some((keyword, rest)) = line.split_once(is_gap) else { continue };
            let bad = |why: &str| Error::new(why).at(file.display(), number, &text);
            let words =
                || shlex::split(rest.trim_start_matches(is_gap)).ok_or_else(|| bad("a quote is not closed"));
            match &*keyword.to_ascii_lowercase() {
                "host" => {
                    self.patterns = words()?;
                    let names = self.patterns.iter().filter(|name| !name.contains(['*', '?', '!']));
                    self.names.extend(names.cloned());
                }
                "match" => self.patterns.clear(),
                "user" => self.setters.push(("user", self.patterns.clone())),
                "port" => self.setters.push(("port", self.patterns.clone())),
                "identityfile" => self.setters.push(("priv", self.patterns.clone())),
                "include" if depth == DEEPEST_INCLUDE => return Err(bad("the includes nest too deeply")),
                "include" => {
                    for pattern in words()? {
                        let pattern = in_ssh_folder(Path::new(&pattern), true)?;
                        for path in ::glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten() {
                            let outer = self.patterns.clone();
                            self.read(&path, depth + 1)?;
                            self.patterns = outer;
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
