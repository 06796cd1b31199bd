//! `aliases`: the execution functions for the mail aliases file. Its states are in `alias`.

use std::ops::Range;
use std::path::PathBuf;

use crate::function::prelude::*;
use crate::tools::command::Command;
use crate::tools::files::verbatim::shown;
use crate::tools::files::{self, FileLock};
use crate::tools::system::{self, Lines, one_line};

pub fn register(module: &mut Module) {
    module.function("list_aliases", |cx, NoArgs| list(cx), "Returns each alias with its target.");
    module.function("get_target", get_target, "Returns the target of an alias, or ''.");
    module.function("has_target", has_target, "Whether an alias has just this target.");
    module.function("set_target", set_target, "Adds an alias or replaces its target, and runs newaliases.");
    module.function("rm_alias", rm_alias, "Removes an alias, and runs newaliases.");
}

arguments! {
    struct Alias {
        alias: String,
    }

    struct Pair {
        alias: String,
        /// An address, a file or a command, or a list of them.
        target: Vec<String>,
    }
}

impl Pair {
    /// The target as the file has it.
    fn joined(&self) -> Result<String> {
        let target = self.target.join(", ");
        if one_line(&target)?.trim().is_empty() {
            return Err(Error::usage("target can not be an empty string"));
        }
        if !split_comment(&format!(" {target}")).1.is_empty() {
            return Err(Error::usage(format!("the '#' in the target {target:?} would begin a comment")));
        }
        Ok(target.trim().to_owned())
    }
}

/// The `aliases.file` option.
fn path(cx: &Cx) -> Result<PathBuf> {
    PathBuf::from_value(cx.call("config.option", args!["aliases.file"])?).context("the option 'aliases.file'")
}

/// For a state, so that what it has read still holds when it acts on it.
pub fn lock(cx: &Cx) -> Result<FileLock<'_>> {
    let path = path(cx)?;
    cx.manages(&path, Aspect::Content);
    files::lock(cx, &path)
}

struct Entry {
    alias: String,
    target: String,
    /// That of its first line, with the blanks before it.
    comment: String,
    lines: Range<usize>,
}

/// The first of these letters that is not in double quotes, given the letter before it.
fn find_unquoted(text: &str, is_wanted: impl Fn(char, char) -> bool) -> Option<usize> {
    let (mut quoted, mut previous) = (false, '\0');
    let found = text.char_indices().find(|&(_, letter)| {
        quoted ^= letter == '"' && previous != '\\';
        is_wanted(std::mem::replace(&mut previous, letter), letter) && !quoted
    });
    found.map(|(place, _)| place)
}

fn split_comment(line: &str) -> (&str, &str) {
    find_unquoted(line, |previous, letter| letter == '#' && previous.is_whitespace())
        .map_or((line, ""), |place| line.split_at(line[..place].trim_end().len()))
}

/// As in aliases(5), a line that begins with a blank goes on with the entry before it.
fn entries(lines: &[String]) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for (place, line) in lines.iter().enumerate() {
        if matches!(line.trim_start().chars().next(), None | Some('#')) {
            continue;
        }
        let (text, comment) = split_comment(line);
        if let Some(entry) = entries.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            entry.target.extend([if entry.target.is_empty() { "" } else { " " }, text.trim()]);
            entry.lines.end = place + 1;
        } else if let Some(colon) = find_unquoted(text, |_, letter| letter == ':') {
            let [alias, target] = [&text[..colon], &text[colon + 1..]].map(|it| it.trim().to_owned());
            entries.push(Entry { alias, target, comment: comment.to_owned(), lines: place..place + 1 });
        }
    }
    entries
}

fn list(cx: &Cx) -> Result<Map> {
    Ok(entries(&Lines::read(path(cx)?)?).iter().map(|it| (shown(&it.alias), shown(&it.target))).collect())
}

fn get_target(cx: &Cx, Alias { alias }: Alias) -> Result<Value> {
    Ok(list(cx)?.remove(&alias).unwrap_or_else(|| "".into()))
}

fn has_target(cx: &Cx, pair: Pair) -> Result<bool> {
    let target = pair.joined()?;
    Ok(list(cx)?.get_str(&pair.alias) == Some(&*target))
}

fn set_target(cx: &Cx, pair: Pair) -> Result<bool> {
    let (alias, target) = (one_line(&pair.alias)?, pair.joined()?);
    if alias.is_empty() {
        return Err(Error::usage("alias can not be an empty string"));
    }
    if entries(&[format!("{alias}: {target}")]).first().is_none_or(|read| read.alias != alias) {
        return Err(Error::usage(format!("{alias:?} can't be the name of an alias without double quotes")));
    }
    rewrite(cx, alias, Some(&target))
}

fn rm_alias(cx: &Cx, Alias { alias }: Alias) -> Result<bool> {
    rewrite(cx, &alias, None)
}

/// Leaves one entry for the alias, where its first one was, or none.
fn rewrite(cx: &Cx, alias: &str, target: Option<&str>) -> Result<bool> {
    let file = lock(cx)?;
    let changed = Lines::edit(cx, file.path(), |lines| {
        let old: Vec<Entry> = entries(lines).into_iter().filter(|entry| entry.alias == alias).collect();
        if old.last().map(|entry| &*entry.target) == target {
            return false;
        }
        for entry in old.iter().rev() {
            lines.drain(entry.lines.clone());
        }
        if let Some(target) = target {
            let (place, comment) = old.first().map_or((lines.len(), ""), |it| (it.lines.start, &*it.comment));
            lines.insert(place, format!("{alias}: {target}{comment}"));
        }
        true
    })?;
    // As in Salt, a mail server that is not set up yet does not fail the change.
    if changed
        && system::has_tool(cx, "newaliases")
        && let Err(error) = Command::new("newaliases").read(cx)
    {
        tracing::warn!("the mail server does not see the change to the alias '{alias}' yet: {error}");
    }
    Ok(true)
}
