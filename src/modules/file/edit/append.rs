//! `file.append`, `prepend` and `write`.

use std::path::Path;

use super::super::content::HIDDEN_DIFF;
use super::super::presence::create_if_missing;
use super::words::WordIndex;
use super::{Sources, end_line, literal, sources_of};
use crate::function::prelude::*;
use crate::tools::files::{self, Access, Edit, Edited, FilePath, diff, split_lines};

pub fn register(module: &mut Module) {
    module
        .state("append", appended, "Adds text to the end of a file, unless it is somewhere in it.")
        .previews(|cx, args: Append| preview(cx, &args.text, &sources_of!(args)));
    module
        .state("prepend", prepended, "Adds text to the start of a file, unless it is somewhere in it.")
        .previews(|cx, args: Prepend| preview(cx, &args.text, &sources_of!(args)));
    module.function("append", append, "Adds lines to the end of a file.");
    module.function("prepend", prepend, "Adds lines to the start of a file.");
    module.function("write", write, "Replaces the contents of a file with lines.");
}

arguments! {
    struct Append {
        name: FilePath,
        /// A text, or a list of texts of which each is looked for by itself.
        text: Option<Value>,
        makedirs: bool = false,
        source: Option<String>,
        source_hash: Option<String>,
        template: Value = "jinja",
        sources: Option<Vec<String>>,
        source_hashes: Option<Vec<String>>,
        defaults: Option<Value>,
        context: Option<Value>,
        /// If false, the text is looked for as it is, and as a regular expression.
        ignore_whitespace: bool = true,
        show_changes: bool = true,
    }

    struct Prepend {
        name: FilePath,
        /// A text, or a list of texts of which each is looked for by itself.
        text: Option<Value>,
        makedirs: bool = false,
        source: Option<String>,
        source_hash: Option<String>,
        template: Value = "jinja",
        sources: Option<Vec<String>>,
        source_hashes: Option<Vec<String>>,
        defaults: Option<Value>,
        context: Option<Value>,
        /// The text counts only if it is at the very start.
        header: bool = false,
        show_changes: bool = true,
    }

    struct Lines {
        path: FilePath,
        lines: Rest,
        /// The lines, where one could be taken for a keyword.
        args: Option<Value>,
    }
}

fn appended(cx: &Cx, args: Append) -> Result<StateResult> {
    let chunks = chunks(cx, &args.text, &sources_of!(args))?;
    let diff = |edited: &Edited| diff::of_lines(&split_lines(&edited.old), &split_lines(&edited.new), "\n");
    add(cx, &args.name, "Appended", args.makedirs, args.show_changes.then_some(&diff), |text| {
        let found = if args.ignore_whitespace {
            let index = WordIndex::new(text);
            chunks.iter().map(|chunk| index.has(chunk)).collect()
        } else {
            literal::found_in(text, &chunks)
        };
        let added = as_lines(chunks.iter().zip(found).filter(|(_, found)| !found).map(|(chunk, _)| chunk));
        let mut new = text.to_owned();
        if !added.is_empty() {
            end_line(&mut new);
        }
        Ok(new + &added)
    })
}

fn prepended(cx: &Cx, args: Prepend) -> Result<StateResult> {
    let chunks = chunks(cx, &args.text, &sources_of!(args))?;
    add(cx, &args.name, "Prepended", args.makedirs, args.show_changes.then_some(&Edited::diff), |text| {
        let index = WordIndex::new(text);
        let added = as_lines(chunks.iter().filter(|chunk| args.header || !index.has(chunk)));
        if args.header && split_lines(text).starts_with(&split_lines(&added)) {
            Ok(text.to_owned())
        } else {
            Ok(added + text)
        }
    })
}

fn preview(cx: &Cx, text: &Option<Value>, sources: &Sources) -> Result<()> {
    if sources.preview(cx)? { Ok(()) } else { chunks(cx, text, sources).map(drop) }
}

fn chunks(cx: &Cx, text: &Option<Value>, sources: &Sources) -> Result<Vec<String>> {
    match (sources.texts(cx)?, text) {
        (texts, _) if !texts.is_empty() => Ok(texts),
        (_, Some(text)) => Ok(text.as_items().iter().map(Value::to_string).collect()),
        (_, None) => bail!("give 'text', 'source' or 'sources'"),
    }
}

fn as_lines<'a>(chunks: impl Iterator<Item = &'a String>) -> String {
    chunks.flat_map(|chunk| split_lines(chunk)).flat_map(|line| [line, "\n"]).collect()
}

fn add(
    cx: &Cx,
    name: &FilePath,
    verb: &str,
    makedirs: bool,
    diff: Option<&dyn Fn(&Edited) -> String>,
    editor: impl Fn(&str) -> Result<String>,
) -> Result<StateResult> {
    let path = name.absolute()?;
    if cx.test() && !path.exists() {
        return Ok(StateResult::pending(format!("File {name} is set to be created"))
            .with_changes(map! { "new" => path }));
    }
    if makedirs {
        files::create_dirs(cx, path.parent().unwrap_or(path), Access::default())?;
    }
    let _file = files::lock(cx, path)?;
    create_if_missing(cx, path, Access::default())?;
    let edited = Edit { dry_run: cx.test(), ..Edit::default() }.run(cx, path, editor)?;
    let shown = || diff.map_or_else(|| HIDDEN_DIFF.to_owned(), |diff| diff(&edited));
    let mut result = super::report(cx, edited.changed().then(shown).into());
    if edited.changed() && !cx.test() {
        let count = edited.new.lines().count().saturating_sub(edited.old.lines().count());
        result.comment = format!("{verb} {count} lines");
    }
    Ok(result)
}

impl Lines {
    /// How many there are, and their text.
    fn text(&self) -> (usize, String) {
        let lines = self.args.as_ref().map_or(&self.lines.0[..], Value::as_items);
        (lines.len(), lines.iter().map(|line| format!("{line}\n")).collect())
    }
}

fn edit(cx: &Cx, path: &Path, create: bool, editor: impl Fn(String) -> String) -> Result<Edited> {
    Edit { create, ..Edit::default() }.run(cx, path, |text| Ok(editor(text.to_owned())))
}

fn append(cx: &Cx, args: Lines) -> Result<String> {
    let (count, lines) = args.text();
    edit(cx, &args.path, false, |mut text| {
        end_line(&mut text);
        text + &lines
    })?;
    Ok(format!("Wrote {count} lines to \"{}\"", args.path))
}

fn prepend(cx: &Cx, args: Lines) -> Result<String> {
    let (count, lines) = args.text();
    edit(cx, &args.path, true, |text| lines.clone() + &text)?;
    Ok(format!("Prepended {count} lines to \"{}\"", args.path))
}

fn write(cx: &Cx, args: Lines) -> Result<String> {
    let (count, lines) = args.text();
    files::replace(cx, &args.path, lines.as_bytes())?;
    Ok(format!("Wrote {count} lines to \"{}\"", args.path))
}
