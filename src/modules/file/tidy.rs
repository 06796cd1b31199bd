//! `file.tidied`.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use chrono::{DateTime, Local, NaiveDate};
use lang::pattern::Regex;

use super::query::seconds;
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Found, Links, Stat, Tree};

pub fn register(module: &mut Module) {
    module.state("tidied", tidied, "Removes what is old or large below a folder.").lenient();
}

arguments! {
    struct Tidied {
        name: FilePath,
        /// The number of days from which a file is removed.
        age: Option<f64>,
        /// Regular expressions, of which one must match the start of the name.
        matches: Option<Vec<Expression>>,
        /// Remove folders too, each with all that is in it.
        rmdirs: bool = false,
        /// The size from which a file is removed, such as 2048, 10M or 1.5GB.
        size: Option<Size>,
        exclude: Option<Vec<Expression>>,
        /// Match the whole path in place of the name.
        full_path_match: bool = false,
        /// Go into the folders that symlinks lead to.
        followlinks: bool = false,
        /// atime, mtime or ctime.
        time_comparison: Clock = "atime",
        /// OR or AND, for when both `age` and `size` are given.
        age_size_logical_operator: Needed = "OR",
        /// age or size, to go by that alone.
        age_size_only: Option<Measure>,
        rmlinks: bool = true,
    }
}

struct Expression(Regex);

impl FromValue for Expression {
    fn from_value(value: Value) -> Result<Self> {
        Regex::new(&String::from_value(value)?).map(Self)
    }
}

/// In bytes. `K` and `KiB` are 1024, and `KB` is 1000.
struct Size(u64);

impl FromValue for Size {
    fn from_value(value: Value) -> Result<Self> {
        let text = value.text().trim().to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let power = unit.chars().next().map_or(Some(0), |letter| "bkmgtpe".find(letter));
        let base = match unit.get(1..).unwrap_or_default() {
            "" | "ib" => Some(1024_f64),
            "b" => Some(1000_f64),
            _ => None,
        };
        match (number.trim().parse::<f64>(), base, power) {
            (Ok(number @ 0.0..), Some(base), Some(power)) => {
                Ok(Self((number * base.powi(power as i32)) as u64))
            }
            _ => Err(Error::usage(format!("'{value}' is not a size"))),
        }
    }
}

/// Declares an argument that is one of some words, in any case.
macro_rules! one_of {
    ($name:ident { $($word:literal => $variant:ident),* }) => {
        #[derive(Clone, Copy, PartialEq)]
        enum $name { $($variant),* }

        impl FromValue for $name {
            fn from_value(value: Value) -> Result<Self> {
                match &*value.text().to_lowercase() {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(Error::usage(format!("'{value}' is not one of {}", [$($word),*].join(", ")))),
                }
            }
        }
    };
}

one_of!(Clock { "atime" => Read, "mtime" => Written, "ctime" => Changed });
one_of!(Needed { "or" => Either, "and" => Both });
one_of!(Measure { "age" => Age, "size" => Size });

/// The order of the folders that two paths lie in, with each folder after all those below it.
pub fn bottom_up(a: &Path, b: &Path) -> Ordering {
    let [a, b] = [a, b].map(|path| path.parent().unwrap_or(path));
    if a.starts_with(b) || b.starts_with(a) { b.cmp(a) } else { a.cmp(b) }
}

/// Something to remove, and the folder or followed symlink below which it was found.
struct Doomed {
    found: Found,
    top: Rc<Path>,
}

fn tidied(cx: &Cx, args: Tidied) -> Result<StateResult> {
    let (name, top) = (&args.name, args.name.absolute()?);
    if !top.is_dir() {
        bail!("{name} does not exist or is not a directory");
    }
    let _folder = files::lock(cx, top)?;
    let doomed = args.survey(top)?;
    if doomed.is_empty() {
        return Ok(StateResult::ok(format!("Nothing to remove from directory {name}")));
    }
    let listed =
        |doomed: &[Doomed]| map! { "removed" => Value::from_iter(doomed.iter().map(|it| &*it.found.path)) };
    if cx.test() {
        return Ok(StateResult::pending(format!("{name} is set for tidy")).with_changes(listed(&doomed)));
    }
    let _files = files::lock_found(cx, doomed.iter().map(|it| &it.found.path))?;
    let mut count = 0;
    let removal = doomed.chunk_by(|a, b| a.top == b.top).try_for_each(|neighbours| {
        let mut tree = Tree::open(&neighbours[0].top, Links::Follow)?;
        neighbours.iter().try_for_each(|it| tree.remove(cx, &it.found.path).map(|_| count += 1))
    });
    let result = match removal {
        Ok(()) => StateResult::ok(format!("Removed {count} files or directories from directory {name}")),
        Err(error) => StateResult::failed(error.to_string()),
    };
    Ok(result.with_changes(if count == 0 { Map::new() } else { listed(&doomed[..count]) }))
}

impl Tidied {
    fn survey(&self, top: &Path) -> Result<Vec<Doomed>> {
        let today = Local::now().date_naive();
        let (mut doomed, mut tops) = (Vec::new(), vec![Rc::<Path>::from(top)]);
        // The folders that have been walked, by their real paths, and those that hold something excluded.
        let (mut walked, mut spared) = (BTreeSet::<PathBuf>::new(), BTreeSet::<PathBuf>::new());
        while let Some(top) = tops.pop() {
            let real = files::real_path(&top);
            if real.ancestors().any(|it| walked.contains(it)) {
                continue;
            }
            for found in files::walk(&top, None)? {
                // A link may lead to a folder above one that has been walked.
                let really = real.join(found.path.strip_prefix(&top).unwrap_or(&found.path));
                if !walked.is_empty() && really.ancestors().any(|it| walked.contains(it)) {
                    continue;
                }
                if self.followlinks && found.stat.kind == "link" && found.path.is_dir() {
                    tops.push(found.path.as_path().into());
                }
                if self.any_matches(&self.exclude, &found.path)? {
                    spared.extend(found.path.ancestors().map(Path::to_owned));
                } else if self.is_due(&found.stat, today)
                    && (self.matches.is_none() || self.any_matches(&self.matches, &found.path)?)
                {
                    doomed.push(Doomed { found, top: top.clone() });
                }
            }
            walked.insert(real);
        }
        doomed.retain(|it| !spared.contains(&it.found.path));
        doomed.sort_by(|Doomed { found: a, .. }, Doomed { found: b, .. }| {
            bottom_up(&a.path, &b.path).then((a.stat.is_dir(), &a.path).cmp(&(b.stat.is_dir(), &b.path)))
        });
        Ok(doomed)
    }

    fn any_matches(&self, expressions: &Option<Vec<Expression>>, path: &Path) -> Result<bool> {
        let name = if self.full_path_match { path.as_os_str() } else { path.file_name().unwrap_or_default() };
        for Expression(regex) in expressions.iter().flatten() {
            if regex.at_start(&name.to_string_lossy())?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An age is the difference of two dates, whatever the hours.
    fn is_due(&self, stat: &Stat, today: NaiveDate) -> bool {
        let size = match stat.kind {
            "dir" if !self.rmdirs => return false,
            "link" if !self.rmlinks => return false,
            "dir" | "link" => 0,
            _ => stat.size,
        };
        let time = match self.time_comparison {
            Clock::Read => seconds(Ok(stat.times[0])),
            Clock::Written => seconds(Ok(stat.times[1])),
            Clock::Changed => stat.ctime,
        };
        let day = DateTime::from_timestamp(time as i64, 0).map(|it| it.with_timezone(&Local).date_naive());
        let days = day.map_or(0, |day| (today - day).num_days().abs());
        let is_old =
            self.age.filter(|_| self.age_size_only != Some(Measure::Size)).map(|age| days as f64 >= age);
        let is_large =
            self.size.as_ref().filter(|_| self.age_size_only != Some(Measure::Age)).map(|it| size >= it.0);
        match (is_old, is_large) {
            (Some(old), Some(large)) if self.age_size_logical_operator == Needed::Either => old || large,
            _ => is_old != Some(false) && is_large != Some(false),
        }
    }
}
