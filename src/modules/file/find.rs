//! `file.find`.

use std::fs::Metadata;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lang::digest;
use lang::pattern::{self, Regex};

use super::ownership::{group_name, user_name};
use super::query::{inspect, seconds};
use crate::function::prelude::*;
use crate::os::accounts;
use crate::tools::files::{self, Edit, FilePath, Stat};

pub fn register(module: &mut Module) {
    module
        .function(
            "find",
            find,
            "Lists the paths below a folder, or a glob of folders, that pass all the tests.",
        )
        .unsupported(&["exec"]);
}

arguments! {
    struct Find {
        path: FilePath,
        /// `delete` removes the regular files found.
        args: Rest,
        /// A glob for the last part of the path.
        name: Option<String>,
        iname: Option<String>,
        /// A regular expression for the last part of the path.
        regex: Option<String>,
        iregex: Option<String>,
        /// Any of the letters f, d, l, b, c, p and s.
        r#type: Option<String>,
        owner: Option<String>,
        group: Option<String>,
        /// Such as +10m (at least), -1k (at most) or 512.
        size: Option<String>,
        /// An age such as 1w3d (at least) or -2h (at most).
        mtime: Option<String>,
        /// A regular expression for the contents.
        grep: Option<String>,
        mindepth: usize = 0,
        maxdepth: Option<usize>,
        /// What to return of each: path, name, size, type, mode, mtime, user, group or md5.
        print: String = "path",
        /// Remove what is found, if it has one of these types.
        delete: Option<String>,
    }
}

type Test<'a> = Box<dyn Fn(&Path, &Metadata) -> Result<bool> + 'a>;

/// The paths that a glob matches. As in a shell, a star does not match a leading dot.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let text = pattern.to_string_lossy();
    match glob::glob_with(&text, options) {
        Ok(paths) if pattern::is_glob(&text) => paths.flatten().collect(),
        _ => pattern.symlink_metadata().map(|_| pattern.to_owned()).into_iter().collect(),
    }
}

fn find(cx: &Cx, args: Find) -> Result<Vec<Value>> {
    let tests = args.tests(cx)?;
    let delete = args.delete.as_deref().or(args.args.0.contains(&"delete".into()).then_some("f"));
    let mut found = Vec::new();
    for top in expand(&args.path) {
        let mut tree = top.is_dir().then(|| files::Tree::open(&top, files::Links::Follow)).transpose()?;
        let below = tree.as_mut().map_or(Ok(Vec::new()), |tree| tree.walk(&top, args.maxdepth))?;
        let at_risk = below.iter().map(|it| &it.path).chain([&top]);
        let _files = delete.map(|_| files::lock_found(cx, at_risk)).transpose()?;
        let below = below.into_iter().map(|it| it.path);
        let depth = |path: &PathBuf| path.strip_prefix(&top).map_or(0, |it| it.components().count());
        'paths: for path in std::iter::once(top.clone()).chain(below).filter(|it| depth(it) >= args.mindepth)
        {
            let Ok(metadata) = inspect(&path, true) else { continue };
            for test in &tests {
                if !test(&path, &metadata)? {
                    continue 'paths;
                }
            }
            match delete {
                None => found.push(describe(&args.print, &path, &metadata)?),
                Some(types) if types.contains(['a', type_letter(&metadata)]) => {
                    match tree.as_mut().filter(|_| path != top) {
                        Some(tree) => tree.remove(cx, &path)?,
                        None => files::remove(cx, &path)?,
                    };
                    found.push(path.into());
                }
                Some(_) => {}
            }
        }
    }
    let first = |value: &Value| value.as_items().first().cloned().unwrap_or_default();
    found.sort_by_cached_key(|value| (first(value).as_i64(), first(value).to_string(), value.to_string()));
    Ok(found)
}

impl Find {
    fn tests<'a>(&'a self, cx: &'a Cx) -> Result<Vec<Test<'a>>> {
        let mut tests: Vec<Test> = Vec::new();
        if let Some(glob) = &self.name {
            tests.push(Box::new(|path, _| Ok(pattern::glob(glob, &leaf(path)))));
        }
        if let Some(glob) = &self.iname {
            tests.push(Box::new(|path, _| {
                Ok(pattern::glob(&glob.to_lowercase(), &leaf(path).to_lowercase()))
            }));
        }
        for (regex, flags) in [(&self.regex, ""), (&self.iregex, "i")] {
            if let Some(regex) = regex.as_ref().map(|it| Regex::with_flags(it, flags)).transpose()? {
                tests.push(Box::new(move |path, _| Ok(regex.at_start(&leaf(path))?.is_some())));
            }
        }
        if let Some(types) = &self.r#type {
            tests.push(Box::new(|path, it| {
                Ok(types.contains(type_letter(it)) || (types.contains('l') && path.is_symlink()))
            }));
        }
        if let Some(uids) = self.owner.as_ref().map(|it| ids(it, accounts::uid_of)).transpose()? {
            tests.push(Box::new(move |_, it| Ok(uids.contains(&Stat::of(it).uid))));
        }
        if let Some(gids) = self.group.as_ref().map(|it| ids(it, accounts::gid_of)).transpose()? {
            tests.push(Box::new(move |_, it| Ok(gids.contains(&Stat::of(it).gid))));
        }
        if let Some(text) = &self.size {
            let sizes = sizes(text).with_context(|| format!("'{text}' is not a size"))?;
            tests.push(Box::new(move |_, it| Ok(sizes.contains(&it.len()))));
        }
        if let Some(text) = &self.mtime {
            let edge = seconds(Ok(SystemTime::now()))
                - age(text).with_context(|| format!("'{text}' is not an age"))?;
            tests.push(Box::new(move |_, it| Ok((seconds(it.modified()) > edge) == text.starts_with('-'))));
        }
        if let Some(regex) = self.grep.as_ref().map(|it| Regex::with_flags(it, "m")).transpose()? {
            tests.push(Box::new(move |path, _| match files::read_text(cx, path, Edit::default()) {
                Ok(text) => Ok(regex.search(&text)?.is_some()),
                Err(_) => Ok(false),
            }));
        }
        Ok(tests)
    }
}

fn leaf(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

fn type_letter(metadata: &Metadata) -> char {
    Stat::of(metadata).kind.chars().next().unwrap_or('?')
}

fn ids(list: &str, id_of: fn(&str) -> Option<u32>) -> Result<Vec<u32>> {
    words(list).map(|name| id_of(name).with_context(|| format!("there is no account '{name}'"))).collect()
}

fn sizes(text: &str) -> Option<RangeInclusive<u64>> {
    let text = text.trim().to_lowercase();
    let unit =
        text.chars().last().and_then(|unit| "bkmgt".find(unit)).map_or(1, |power| 1_u64 << (10 * power));
    let number: f64 =
        text.trim_start_matches(['+', '-']).trim_end_matches(char::is_alphabetic).trim().parse().ok()?;
    let size = (number * unit as f64) as u64;
    Some(match text.chars().next()? {
        '+' => size..=u64::MAX,
        '-' => 0..=size,
        _ => size..=size.saturating_add(unit - 1),
    })
}

/// In seconds. A bare number is days.
fn age(text: &str) -> Option<f64> {
    const UNITS: [(char, f64); 5] =
        [('w', 604_800.0), ('d', 86_400.0), ('h', 3600.0), ('m', 60.0), ('s', 1.0)];
    let text = text.trim_start_matches(['+', '-']).replace(' ', "").to_lowercase();
    let part = |part: &str| {
        let unit = UNITS.iter().find_map(|&(unit, seconds)| Some((part.strip_suffix(unit)?, seconds)));
        let (number, seconds) = unit.unwrap_or((part, 86_400.0));
        Some(number.parse::<f64>().ok()? * seconds)
    };
    text.split_inclusive(char::is_alphabetic).map(part).sum()
}

fn describe(fields: &str, path: &Path, metadata: &Metadata) -> Result<Value> {
    let stat = Stat::of(metadata);
    let field = |name| {
        Ok(match name {
            "path" => path.into(),
            "name" => leaf(path).into(),
            "size" => metadata.len().into(),
            "type" => type_letter(metadata).to_string().into(),
            "mode" => (stat.mode & 0o777).into(),
            "mtime" => (seconds(metadata.modified()) as i64).into(),
            "user" => user_name(stat.uid),
            "group" => group_name(stat.gid),
            "md5" if metadata.is_file() => digest::hex_of_file("md5", path)?.into(),
            "md5" => "".into(),
            other => bail!("file.find can't print '{other}'"),
        })
    };
    let mut values = words(fields).map(field).collect::<Result<Vec<Value>>>()?;
    Ok(if values.len() == 1 { values.remove(0) } else { values.into() })
}
