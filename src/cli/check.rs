//! `saltern check`: a tree's problems, or its graph.

use std::fmt::Write;

use lang::error::Result;
use lang::text::printable;
use lang::value::Value;

use super::arguments::GraphFormat;
use super::present::Screen;
use super::{Setup, console, invoke};
use crate::job::{Call, Returned};

pub fn check(setup: &Setup, mut call: Call, graph: Option<GraphFormat>) -> Result<i32> {
    let screen = Screen::open(setup, &[])?;
    setup.config.expect_masterless(&setup.opts.flags)?;
    if graph.is_none() && screen.format().is_none() {
        call.args.keywords.insert("requisites", false);
    }
    let show = |returned, is_stopped| if is_stopped { Ok(1) } else { show(&screen, returned, graph) };
    invoke::run_here(setup, invoke::order(setup, call), show)
}

fn show(screen: &Screen, returned: Returned, graph: Option<GraphFormat>) -> Result<i32> {
    let found = returned.value?;
    let [errors, warnings, states] = ["errors", "warnings", "states"].map(|key| items(&found, key));
    let mut report: String = errors
        .iter()
        .map(|it| problem("error", it))
        .chain(warnings.iter().map(|it| problem("warning", it)))
        .collect();
    let _ = write!(
        report,
        "{}, {}, {}",
        counted(states.len(), "state"),
        counted(errors.len(), "error"),
        counted(warnings.len(), "warning")
    );
    match (graph, screen.format()) {
        (Some(format), _) => {
            screen.text(&printable(&draw(states, format)))?;
            console::complain(&report);
        }
        (None, Some(format)) => screen.data(format, &found)?,
        (None, None) => screen.text(&printable(&(report + "\n")))?,
    }
    Ok((!errors.is_empty()).into())
}

fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value.get(key).map(Value::as_items).unwrap_or_default()
}

pub fn field(value: &Value, key: &str) -> String {
    value.get(key).filter(|it| !it.is_null()).map(Value::to_string).unwrap_or_default()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn problem(severity: &str, problem: &Value) -> String {
    let [message, file, line, text] = ["message", "file", "line", "text"].map(|key| field(problem, key));
    let place = if file.is_empty() { file } else { format!("{file}:{line}: ") };
    let quoted = if text.is_empty() { text } else { format!("{line:>5} | {text}\n") };
    format!("{place}{severity}: {message}\n{quoted}")
}

/// Arrows lead from a state to those that need it.
fn draw(states: &[Value], format: GraphFormat) -> String {
    let mut out = String::from(match format {
        GraphFormat::Dot => "digraph requisites {\n  rankdir=LR;\n  node [shape=box];\n",
        GraphFormat::Mermaid => "flowchart LR\n",
    });
    for (place, state) in states.iter().enumerate() {
        let label = [field(state, "id"), format!("{} in {}", field(state, "function"), field(state, "sls"))];
        let _ = match format {
            GraphFormat::Dot => {
                writeln!(out, "  s{place} [label=\"{}\"];", label.map(|line| dot_text(&line)).join("\\n"))
            }
            GraphFormat::Mermaid => {
                writeln!(out, "  s{place}[\"{}\"]", label.map(|line| mermaid_text(&line)).join("<br>"))
            }
        };
        for requisite in items(state, "requisites") {
            let (kind, need) = (field(requisite, "kind"), field(requisite, "state"));
            let _ = match format {
                GraphFormat::Dot => writeln!(out, "  s{need} -> s{place} [label=\"{kind}\"];"),
                GraphFormat::Mermaid => writeln!(out, "  s{need} -->|{kind}| s{place}"),
            };
        }
    }
    out + if matches!(format, GraphFormat::Dot) { "}\n" } else { "" }
}

fn dot_text(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n")
}

fn mermaid_text(text: &str) -> String {
    let is_safe = |letter: char| letter.is_alphanumeric() || " ./-_".contains(letter);
    text.chars()
        .map(|letter| if is_safe(letter) { letter.to_string() } else { format!("#{};", u32::from(letter)) })
        .collect()
}
