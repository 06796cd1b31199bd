//! `file.comment` and `uncomment`.

use lang::pattern::{Regex, escape};

use super::backup_ending;
use crate::function::prelude::*;
use crate::tools::files::{self, Edit, Edited, FilePath, diff};

pub fn register(module: &mut Module) {
    module.state("comment", commented, "Comments out the lines that a regular expression matches.").previews(
        |_, args: Commented| Switch::new(&args.regex, &args.char, true).map(drop).context("argument 'regex'"),
    );
    module
        .state(
            "uncomment",
            uncommented,
            "Uncomments the lines that a regular expression matches without the sign.",
        )
        .previews(|_, args: Uncommented| {
            Switch::new(&args.regex, &args.char, false).map(drop).context("argument 'regex'")
        });
    module.function(
        "comment",
        |cx, args| switch_lines(cx, args, true),
        "Comments out lines, and returns their diff or false.",
    );
    module.function(
        "uncomment",
        |cx, args| switch_lines(cx, args, false),
        "Uncomments lines, and returns their diff or false.",
    );
    module.function(
        "comment_line",
        |cx, EitherWay { path, regex, char, cmnt, backup }| {
            switch_lines(cx, Lines { path, regex, char, backup }, cmnt)
        },
        "As `comment`, or without `cmnt` as `uncomment`.",
    );
}

arguments! {
    struct Commented {
        name: FilePath,
        regex: String,
        char: String = "#",
        /// The ending of the backup's name, or false.
        backup: Value = ".bak",
        /// Succeed if nothing matches.
        ignore_missing: bool = false,
    }

    struct Uncommented {
        name: FilePath,
        regex: String,
        char: String = "#",
        /// The ending of the backup's name, or false.
        backup: Value = ".bak",
    }

    struct EitherWay {
        path: FilePath,
        regex: String,
        char: String = "#",
        cmnt: bool = true,
        backup: Value = ".bak",
    }

    struct Lines {
        path: FilePath,
        regex: String,
        char: String = "#",
        backup: Value = ".bak",
    }
}

/// Puts the sign before lines, or takes it away.
struct Switch<'a> {
    lines: Regex,
    sign: &'a str,
    comment: bool,
}

impl<'a> Switch<'a> {
    fn new(regex: &str, sign: &'a str, comment: bool) -> Result<Self> {
        let lead = if comment { String::new() } else { format!("{}\\s*", escape(sign)) };
        let bare = regex.trim_start_matches('^');
        let (bare, end) = without_anchor(bare).map_or((bare, ""), |bare| (bare, "$"));
        Ok(Self { lines: Regex::new(&format!("^{lead}({bare}){end}"))?, sign, comment })
    }

    fn run(&self, cx: &Cx, path: &FilePath, backup: Option<String>) -> Result<Edited> {
        let switched = |line: &str| {
            Ok(match self.lines.at_start(line)? {
                None => line.to_owned(),
                Some(_) if self.comment => format!("{}{line}", self.sign),
                Some(_) => line.trim_start_matches(|it| self.sign.contains(it)).to_owned(),
            })
        };
        Edit { backup, ..Edit::default() }
            .run(cx, path, |text| text.split_inclusive('\n').map(switched).collect())
    }
}

/// The expression without its final `$`, if it has one that is not escaped.
fn without_anchor(regex: &str) -> Option<&str> {
    regex.strip_suffix('$').filter(|rest| !rest.ends_with('\\'))
}

fn occurs(pattern: &str, text: &str) -> Result<bool> {
    Ok(Regex::with_flags(pattern, "m")?.search(text)?.is_some())
}

/// `due` finds a line that is still to be switched, and `done` one that is as it should be.
struct Goal {
    due: String,
    done: String,
    backup: Option<String>,
    ignore_missing: bool,
}

fn commented(cx: &Cx, args: Commented) -> Result<StateResult> {
    let (flags, rest) = args.regex.strip_prefix("(?i)").map_or(("", &*args.regex), |rest| ("(?i)", rest));
    let bare = rest.strip_prefix('^').unwrap_or(rest);
    let (sign, open) = (escape(&args.char), without_anchor(bare).unwrap_or(bare));
    let goal = Goal {
        due: format!("{flags}^(?!\\s*{sign})\\s*{open}"),
        done: format!("{flags}{sign}{open}"),
        backup: backup_ending(cx, &args.backup),
        ignore_missing: args.ignore_missing,
    };
    goal.reach(cx, &args.name, &args.regex, &Switch::new(&args.regex, &args.char, true)?)
}

fn uncommented(cx: &Cx, args: Uncommented) -> Result<StateResult> {
    let bare = args.regex.trim_start_matches('^');
    let goal = Goal {
        due: format!("{}[ \t]*{bare}", escape(&args.char)),
        done: format!("^[ \t]*{bare}"),
        backup: backup_ending(cx, &args.backup),
        ignore_missing: false,
    };
    goal.reach(cx, &args.name, &args.regex, &Switch::new(&args.regex, &args.char, false)?)
}

impl Goal {
    fn reach(self, cx: &Cx, name: &FilePath, regex: &str, switch: &Switch) -> Result<StateResult> {
        let (path, verb) = (name.absolute()?, if switch.comment { "commented" } else { "uncommented" });
        let _file = files::lock(cx, path)?;
        let text = files::read_text(cx, path, Edit::default())?;
        if !occurs(&self.due, &text)? {
            return match occurs(&self.done, &text)? {
                true => Ok(StateResult::ok(format!("Pattern already {verb}"))),
                false if self.ignore_missing => {
                    Ok(StateResult::ok("Pattern not found and ignore_missing set to True"))
                }
                false => bail!("{regex}: Pattern not found"),
            };
        }
        if cx.test() {
            return Ok(StateResult::pending(format!("File {name} is set to be updated"))
                .with_changes(map! { path => "updated" }));
        }
        let edited = switch.run(cx, name, self.backup)?;
        let result = match occurs(&self.done, &edited.new.replace("\r\n", "\n"))? {
            true if switch.comment => StateResult::ok("Commented lines successfully"),
            true => StateResult::ok("Uncommented lines successfully"),
            false => StateResult::failed(format!(
                "No line could be {verb}: the pattern must match from the line's start"
            )),
        };
        Ok(result.with_changes(edited.changed().then(|| ("diff", edited.diff())).into_iter().collect()))
    }
}

fn switch_lines(cx: &Cx, args: Lines, comment: bool) -> Result<Value> {
    let backup = args.backup.is_truthy().then(|| args.backup.to_string());
    let edited = Switch::new(&args.regex, &args.char, comment)?.run(cx, &args.path, backup)?;
    let pairs = edited.old.split_inclusive('\n').zip(edited.new.split_inclusive('\n'));
    let (old, new): (Vec<_>, Vec<_>) = pairs.filter(|(old, new)| old != new).unzip();
    Ok(if edited.changed() { diff::of_lines(&old, &new, "").into() } else { false.into() })
}
