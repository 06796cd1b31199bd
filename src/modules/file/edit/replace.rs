//! `file.replace` and `search`.

use lang::pattern::{self, Regex};

use super::{backup_ending, diff_or_flag, end_line, report};
use crate::function::prelude::*;
use crate::tools::files::{self, Edit, Encoding, FilePath};

pub fn register(module: &mut Module) {
    module
        .state("replace", replaced, "Replaces what a regular expression matches in a file.")
        .previews(preview);
    module.function(
        "replace",
        replace,
        "Replaces what a regular expression matches in a file, and returns the diff.",
    );
    module.function("search", search, "Tells whether a regular expression matches anywhere in a file.");
}

arguments! {
    struct Replaced {
        name: FilePath,
        pattern: String,
        repl: Value,
        /// The most matches to replace; 0 is all.
        count: usize = 0,
        /// Python's flags, by number or as a list of names. The default is MULTILINE.
        flags: Value = 8,
        /// Makes no difference: the file is read whole.
        bufsize: Option<Value>,
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        /// What to add in place of `repl`.
        not_found_content: Option<Value>,
        /// The ending of the backup's name, or false.
        backup: Value = ".bak",
        show_changes: bool = true,
        ignore_if_missing: bool = false,
        backslash_literal: bool = false,
        encoding: Option<String>,
    }

    struct Replace {
        path: FilePath,
        pattern: String,
        repl: Value,
        count: usize = 0,
        flags: Flags = 8,
        /// Makes no difference: the file is read whole.
        bufsize: Option<Value>,
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        not_found_content: Option<Value>,
        backup: Value = ".bak",
        dry_run: bool = false,
        search_only: bool = false,
        show_changes: bool = true,
        ignore_if_missing: bool = false,
        /// Makes no difference: the file is always replaced in one step.
        preserve_inode: Option<Value>,
        backslash_literal: bool = false,
        encoding: Option<Encoding>,
    }

    struct Search {
        path: FilePath,
        pattern: String,
        flags: Flags = 8,
        /// Makes no difference: the file is read whole.
        bufsize: Option<Value>,
        ignore_if_missing: bool = false,
        multiline: bool = false,
    }
}

/// The letters of Python's inline flags.
struct Flags(String);

impl FromValue for Flags {
    fn from_value(value: Value) -> Result<Self> {
        const FLAGS: [(i64, &str, &str); 6] = [
            (2, "i", "ignorecase"),
            (8, "m", "multiline"),
            (16, "s", "dotall"),
            (32, "u", "unicode"),
            (64, "x", "verbose"),
            (256, "a", "ascii"),
        ];
        let mut bits = 0;
        for item in value.as_items() {
            let name = item.text().to_lowercase();
            let named =
                FLAGS.iter().find(|(_, short, long)| name == *short || name == *long).map(|(bit, ..)| *bit);
            bits |= item
                .as_i64()
                .or(named)
                .with_context(|| format!("'{item}' is not a flag of regular expressions"))?;
        }
        Ok(Self(FLAGS.iter().filter(|(bit, ..)| bits & bit != 0).map(|(_, letter, _)| *letter).collect()))
    }
}

fn replaced(cx: &Cx, args: Replaced) -> Result<StateResult> {
    let arguments = args![
        args.name.absolute()?, args.pattern, args.repl;
        "count" => args.count,
        "flags" => args.flags,
        "bufsize" => args.bufsize.unwrap_or(1.into()),
        "append_if_not_found" => args.append_if_not_found,
        "prepend_if_not_found" => args.prepend_if_not_found,
        "not_found_content" => args.not_found_content,
        "backup" => backup_ending(cx, &args.backup).map_or(false.into(), Value::from),
        "dry_run" => cx.test(),
        "show_changes" => args.show_changes,
        "ignore_if_missing" => args.ignore_if_missing,
        "backslash_literal" => args.backslash_literal,
        "encoding" => args.encoding,
    ];
    Ok(report(cx, cx.call("file.replace", arguments)?))
}

fn preview(cx: &Cx, args: Replaced) -> Result<()> {
    cx.note(expect_one_purpose([false, args.append_if_not_found, args.prepend_if_not_found]));
    cx.note(Option::<Encoding>::from_value(args.encoding.into()).context("argument 'encoding'"));
    let Flags(flags) = Flags::from_value(args.flags).context("argument 'flags'")?;
    Regex::with_flags(&args.pattern, &flags).context("argument 'pattern'")?;
    if args.backslash_literal {
        return Ok(());
    }
    // With an empty alternative it has the same groups, and matches without a file.
    let matching = Regex::with_flags(&format!("{}|", args.pattern), &flags)?;
    matching.replace("", &args.repl.text(), 1).map(drop).context("argument 'repl'")
}

fn expect_one_purpose(purposes: [bool; 3]) -> Result<()> {
    if purposes.iter().filter(|&&it| it).count() > 1 {
        bail!("only one of append_if_not_found, prepend_if_not_found and search_only may be set");
    }
    Ok(())
}

/// A pattern that speaks of carriage returns must get to see them.
fn names_line_ends(pattern: &str) -> bool {
    ["\r", "\\r", "\\x0d", "\\x0D", "\\015"].iter().any(|spelling| pattern.contains(spelling))
}

fn replace(cx: &Cx, args: Replace) -> Result<Value> {
    let _ = (&args.bufsize, &args.preserve_inode);
    if args.ignore_if_missing && !args.path.exists() {
        return Ok(false.into());
    }
    expect_one_purpose([args.search_only, args.append_if_not_found, args.prepend_if_not_found])?;
    let regex = Regex::with_flags(&args.pattern, &args.flags.0)?;
    let edit = Edit {
        dry_run: args.dry_run,
        backup: args.backup.is_truthy().then(|| args.backup.to_string()),
        encoding: args.encoding,
        raw_line_ends: names_line_ends(&args.pattern),
        ..Edit::default()
    };
    if args.search_only {
        return Ok(regex.search(&files::read_text(cx, &args.path, edit)?)?.is_some().into());
    }
    let repl = args.repl.text();
    let template = if args.backslash_literal { repl.replace('\\', "\\\\").into() } else { repl.clone() };
    let edited = edit.run(cx, &args.path, |text| match regex.replace(text, &template, args.count)? {
        (_, 0) if args.append_if_not_found || args.prepend_if_not_found => args.add_line(text),
        (new, _) => Ok(new),
    })?;
    Ok(diff_or_flag(&edited, args.show_changes))
}

impl Replace {
    fn add_line(&self, text: &str) -> Result<String> {
        let line = self.not_found_content.as_ref().unwrap_or(&self.repl).text();
        let sought = if line.is_empty() { self.repl.text() } else { line.clone() };
        if Regex::with_flags(&format!("^{}\\r?$", pattern::escape(&sought)), &self.flags.0)?
            .search(text)?
            .is_some()
        {
            return Ok(text.to_owned());
        }
        if self.prepend_if_not_found {
            return Ok(format!("{line}\n{text}"));
        }
        let mut text = text.to_owned();
        end_line(&mut text);
        Ok(text + &line + "\n")
    }
}

fn search(cx: &Cx, args: Search) -> Result<bool> {
    let _ = args.bufsize;
    if args.ignore_if_missing && !args.path.exists() {
        return Ok(false);
    }
    let mut flags = args.flags.0;
    flags.extend((args.multiline && !flags.contains('m')).then_some('m'));
    let text = files::read_text(
        cx,
        &args.path,
        Edit { raw_line_ends: names_line_ends(&args.pattern), ..Edit::default() },
    )?;
    Ok(Regex::with_flags(&args.pattern, &flags)?.search(&text)?.is_some())
}
