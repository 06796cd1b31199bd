//! `file.line`.

use lang::pattern::Regex;

use super::super::ownership::{Mode, Ownership};
use super::super::presence::create_if_missing;
use super::report;
use crate::function::prelude::*;
use crate::tools::files::{self, Edit, FilePath, Links};

const NO_PLACE: &str = "so the line has no place";

pub fn register(module: &mut Module) {
    module
        .state("line", managed_line, "Inserts, ensures, replaces or deletes one line of a file.")
        .previews(preview);
    module.function(
        "line",
        line,
        "Inserts, ensures, replaces or deletes one line, and returns the diff or false.",
    );
}

arguments! {
    struct ManagedLine {
        name: FilePath,
        content: Option<String>,
        /// A regular expression or a piece of the line to replace or delete. The default is `content`.
        r#match: Option<String>,
        /// insert, ensure, replace or delete.
        mode: String,
        /// start or end, for `insert`.
        location: Option<Value>,
        before: Option<String>,
        after: Option<String>,
        show_changes: bool = true,
        /// Keep the old file, with the time in its name.
        backup: bool = false,
        quiet: bool = false,
        /// Indent the line like its neighbour.
        indent: bool = true,
        create: bool = false,
        user: Option<Value>,
        group: Option<Value>,
        file_mode: Option<Mode>,
    }

    struct Line {
        path: FilePath,
        content: Option<String>,
        r#match: Option<String>,
        mode: String,
        location: Option<Value>,
        before: Option<String>,
        after: Option<String>,
        show_changes: bool = true,
        backup: bool = false,
        /// A missing file is no error.
        quiet: bool = false,
        indent: bool = true,
    }
}

fn managed_line(cx: &Cx, args: ManagedLine) -> Result<StateResult> {
    let path = args.name.absolute()?;
    let ownership = Ownership::new(cx, args.user.as_ref(), args.group.as_ref(), args.file_mode)?;
    if args.create && cx.test() && !path.exists() {
        return Ok(StateResult::pending(format!("File {} is set to be created", args.name)));
    }
    let _file = files::lock(cx, path)?;
    if args.create {
        create_if_missing(cx, path, ownership.access())?;
    }
    let found = path.metadata().ok().with_context(|| format!("{}: file not found", args.name))?;
    ownership.enforce(cx, path, &found, Links::Follow)?;
    let arguments = args![
        path, args.content;
        "match" => args.r#match,
        "mode" => args.mode,
        "location" => args.location,
        "before" => args.before,
        "after" => args.after,
        "show_changes" => args.show_changes,
        "backup" => args.backup,
        "quiet" => args.quiet,
        "indent" => args.indent,
    ];
    Ok(report(cx, cx.call("file.line", arguments)?))
}

/// Places the line in a text in which it has no neighbours, which leaves the faults of the arguments alone.
fn preview(_: &Cx, args: ManagedLine) -> Result<()> {
    let ManagedLine { name, content, r#match, mode, location, before, after, indent, .. } = args;
    let has_anchor = before.is_some() || after.is_some();
    let (show_changes, backup, quiet) = Default::default();
    let line = Line {
        path: name,
        content,
        r#match,
        mode,
        location,
        before,
        after,
        show_changes,
        backup,
        quiet,
        indent,
    };
    match line.apply("") {
        Err(error) if has_anchor && error.message.ends_with(NO_PLACE) => Ok(()),
        outcome => outcome.map(drop),
    }
}

fn line(cx: &Cx, args: Line) -> Result<Value> {
    if args.quiet && !args.path.is_file() {
        return Ok(false.into());
    }
    let backup = args.backup.then(|| chrono::Local::now().format(".%Y-%m-%d-%H-%M-%S").to_string());
    let edited = Edit { dry_run: cx.test(), backup, ..Edit::default() }
        .run(cx, &args.path, |text| args.apply(text))?;
    Ok(if args.show_changes && edited.changed() { edited.diff().into() } else { edited.changed().into() })
}

/// A file's lines, each with its end, and the line that is being placed among them.
struct Body<'a> {
    lines: Vec<String>,
    content: &'a str,
    indent: bool,
}

impl Line {
    fn apply(&self, text: &str) -> Result<String> {
        let mode = self.mode.to_lowercase();
        let content =
            self.content.as_deref().or((mode == "delete").then_some("")).context("'content' is missing")?;
        let mut body = Body {
            lines: text.split_inclusive('\n').map(str::to_owned).collect(),
            content,
            indent: self.indent,
        };
        let unanchored = self.before.is_none() && self.after.is_none();
        let sought = self.r#match.as_deref().filter(|it| !it.is_empty()).or(unanchored.then_some(content));
        let location = self.location.as_ref().filter(|it| it.is_truthy()).map(Value::text);
        match (&*mode, location.as_deref()) {
            ("delete", _) => {
                if let Some(doomed) = body.matching(sought)?.first().map(|&at| body.lines[at].clone()) {
                    body.lines.retain(|line| *line != doomed);
                }
            }
            ("replace", _) => {
                if let Some(&at) = body.matching(sought)?.first() {
                    body.lines[at] = body.indented_like(Some(at));
                }
            }
            ("insert", Some("start")) if body.holds_from(0) => {}
            ("insert", Some("start")) => body.lines.insert(0, format!("{}\n", content.trim_end())),
            ("insert", Some("end")) if text.is_empty() => return Ok(content.to_owned()),
            ("insert", Some("end")) => {
                let count = body.lines.len();
                body.put_before(count, (!text.ends_with('\n')).then(|| count - 1));
            }
            ("insert", Some(other)) => bail!("the location must be start or end, not '{other}'"),
            ("insert" | "ensure", _) => self.place_by_neighbours(&mut body, mode == "ensure")?,
            _ => bail!("the mode must be insert, ensure, replace or delete, not '{mode}'"),
        }
        Ok(body.join(text.ends_with('\n')))
    }

    fn place_by_neighbours(&self, body: &mut Body, ensure: bool) -> Result<()> {
        match (body.only("after", &self.after)?, body.only("before", &self.before)?) {
            (Some(after), Some(before)) if ensure => match before.checked_sub(after) {
                Some(1) => body.lines.insert(before, body.indented_like(Some(after))),
                Some(2) => body.lines[after + 1] = body.indented_like(Some(after)),
                _ if (after + 1..before).any(|at| body.holds_from(at)) => {}
                _ => bail!("there must be at most one line from the 'after' line down to the 'before' line"),
            },
            (_, Some(before)) => {
                body.put_before(before, if ensure { before.checked_sub(1) } else { Some(before) })
            }
            (Some(after), None) if body.holds_from(after + 1) => {}
            (Some(after), None) => body.lines.insert(after + 1, body.indented_like(Some(after))),
            (None, None) => {
                bail!("no line of {} matches 'before' or 'after', {NO_PLACE}", self.path)
            }
        }
        Ok(())
    }
}

impl Body<'_> {
    /// The lines that match `sought` or contain it.
    fn matching(&self, sought: Option<&str>) -> Result<Vec<usize>> {
        let Some(sought) = sought.filter(|it| !it.is_empty()) else { return Ok(Vec::new()) };
        let (regex, mut found) = (Regex::with_flags(sought, "s")?, Vec::new());
        for (at, line) in self.lines.iter().enumerate() {
            if line.contains(sought) || regex.search(line)?.is_some() {
                found.push(at);
            }
        }
        Ok(found)
    }

    fn only(&self, argument: &str, sought: &Option<String>) -> Result<Option<usize>> {
        match self.matching(sought.as_deref())?[..] {
            [] => Ok(None),
            [at] => Ok(Some(at)),
            ref many => bail!("'{argument}' must match one line, and matches {}", many.len()),
        }
    }

    fn height(&self) -> usize {
        self.content.lines().count().max(1)
    }

    /// Whether the content is there already, however it is indented.
    fn holds_from(&self, start: usize) -> bool {
        self.lines
            .get(start..start + self.height())
            .is_some_and(|lines| lines.concat().trim() == self.content.trim())
    }

    fn put_before(&mut self, at: usize, model: Option<usize>) {
        if !at.checked_sub(self.height()).is_some_and(|start| self.holds_from(start)) {
            self.lines.insert(at, self.indented_like(model));
        }
    }

    fn indented_like(&self, model: Option<usize>) -> String {
        if !self.indent {
            return self.content.to_owned();
        }
        let model = model.map_or("", |at| &self.lines[at]);
        format!(
            "{}{}",
            &model[..model.len() - model.trim_start_matches([' ', '\t']).len()],
            self.content.trim_start()
        )
    }

    /// The last line gets an end only if the file's last line had one.
    fn join(self, end_last: bool) -> String {
        let count = self.lines.len();
        let ended = |(at, line): (usize, String)| match line.ends_with('\n') || (at + 1 == count && !end_last)
        {
            true => line,
            false => format!("{}\n", line.trim_end()),
        };
        self.lines.into_iter().enumerate().map(ended).collect()
    }
}
