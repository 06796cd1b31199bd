//! `file.blockreplace`.

use lang::pattern::Regex;

use super::super::accumulated;
use super::{backup_ending, diff_or_flag, report, sources_of};
use crate::function::prelude::*;
use crate::tools::files::{Edit, FilePath};

pub fn register(module: &mut Module) {
    module
        .state("blockreplace", managed_block, "Manages the lines between two markers in a file.")
        .previews(preview);
    module.function(
        "blockreplace",
        blockreplace,
        "Replaces the lines between two markers, and returns the diff.",
    );
}

arguments! {
    struct ManagedBlock {
        name: FilePath,
        marker_start: String = "#-- start managed zone --",
        marker_end: String = "#-- end managed zone --",
        source: Option<String>,
        source_hash: Option<String>,
        template: Value = "jinja",
        sources: Option<Vec<String>>,
        source_hashes: Option<Vec<String>>,
        defaults: Option<Value>,
        context: Option<Value>,
        content: String = "",
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        /// The ending of the backup's name, or false.
        backup: Value = ".bak",
        show_changes: bool = true,
        /// Whether a line break goes before the end marker. By default, if the content does not end in one.
        append_newline: Option<bool>,
        /// A regular expression for the line before which a missing block is put.
        insert_before_match: Option<String>,
        insert_after_match: Option<String>,
    }

    struct Block {
        path: FilePath,
        marker_start: String = "#-- start managed zone --",
        marker_end: String = "#-- end managed zone --",
        content: String = "",
        append_if_not_found: bool = false,
        prepend_if_not_found: bool = false,
        backup: Value = ".bak",
        dry_run: bool = false,
        show_changes: bool = true,
        append_newline: bool = false,
        insert_before_match: String = "",
        insert_after_match: String = "",
    }
}

fn managed_block(cx: &Cx, args: ManagedBlock) -> Result<StateResult> {
    let mut content = args.content.clone();
    for line in accumulated::lines(cx, &args.name.to_string_lossy()) {
        content.extend([if content.is_empty() { "" } else { "\n" }, &line]);
    }
    content.extend(sources_of!(args).texts(cx)?);
    let arguments = args![
        args.name.absolute()?, args.marker_start, args.marker_end;
        "append_newline" => args.append_newline.unwrap_or(!content.ends_with('\n')),
        "content" => content,
        "append_if_not_found" => args.append_if_not_found,
        "prepend_if_not_found" => args.prepend_if_not_found,
        "insert_before_match" => args.insert_before_match,
        "insert_after_match" => args.insert_after_match,
        "backup" => backup_ending(cx, &args.backup).map_or(false.into(), Value::from),
        "dry_run" => cx.test(),
        "show_changes" => args.show_changes,
    ];
    Ok(report(cx, cx.call("file.blockreplace", arguments)?))
}

fn preview(cx: &Cx, args: ManagedBlock) -> Result<()> {
    let anchors =
        [&args.insert_before_match, &args.insert_after_match].map(|it| it.as_deref().unwrap_or_default());
    cx.note(expect_one_place([args.append_if_not_found, args.prepend_if_not_found], anchors));
    anchors.iter().filter(|it| !it.is_empty()).for_each(|pattern| cx.note(Regex::new(pattern)));
    sources_of!(args).preview(cx).map(drop)
}

fn expect_one_place(at_ends: [bool; 2], anchors: [&str; 2]) -> Result<()> {
    if at_ends.iter().chain(&anchors.map(|it| !it.is_empty())).filter(|&&it| it).count() > 1 {
        bail!(
            "only one of append_if_not_found, prepend_if_not_found, insert_before_match and insert_after_match may be given"
        );
    }
    Ok(())
}

fn blockreplace(cx: &Cx, args: Block) -> Result<Value> {
    expect_one_place(
        [args.append_if_not_found, args.prepend_if_not_found],
        [&args.insert_before_match, &args.insert_after_match],
    )?;
    let backup = args.backup.is_truthy().then(|| args.backup.to_string());
    let edit =
        Edit { dry_run: args.dry_run, backup, raw_line_ends: true, obeys_mark: true, ..Edit::default() };
    Ok(diff_or_flag(&edit.run(cx, &args.path, |text| args.apply(text))?, args.show_changes))
}

impl Block {
    fn apply(&self, text: &str) -> Result<String> {
        let is_crlf = text.find('\n').map_or(cfg!(windows), |at| text[..at].ends_with('\r'));
        let end = if is_crlf { "\r\n" } else { "\n" };
        let body = self.content.replace("\r\n", "\n").replace('\n', end)
            + if self.append_newline { end } else { "" };
        let (mut new, mut inside, mut found) = (String::new(), false, false);
        for line in text.split_inclusive('\n') {
            if line.contains(&self.marker_start) {
                inside = true;
                new += line;
            } else if !inside {
                new += line;
            } else if let Some(at) = line.find(&self.marker_end) {
                (inside, found) = (false, true);
                new.extend([&body, line[at..].trim_end_matches(['\r', '\n']), end]);
            }
        }
        if inside {
            bail!("Unterminated marked block: {} ends before '{}'", self.path, self.marker_end);
        }
        if !found {
            let (before, after) = text.split_at(self.place(text)?);
            let gap = if before.is_empty() || before.ends_with('\n') { "" } else { end };
            let marker_end = self.marker_end.trim_end_matches(['\r', '\n']);
            new = [before, gap, &self.marker_start, end, &body, marker_end, end, after].concat();
        }
        Ok(new)
    }

    /// Where a missing block goes.
    fn place(&self, text: &str) -> Result<usize> {
        if self.append_if_not_found || self.prepend_if_not_found {
            return Ok(if self.append_if_not_found { text.len() } else { 0 });
        }
        let anchors = [(&self.insert_before_match, false), (&self.insert_after_match, true)];
        if let Some((pattern, after)) = anchors.into_iter().find(|(pattern, _)| !pattern.is_empty()) {
            let (regex, mut start) = (Regex::new(pattern)?, 0);
            for line in text.split_inclusive('\n') {
                if regex.search(line)?.is_some() {
                    return Ok(if after { start + line.len() } else { start });
                }
                start += line.len();
            }
        }
        bail!("Markers were not found in {}", self.path)
    }
}
