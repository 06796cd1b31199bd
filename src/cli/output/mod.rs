//! Salt's outputters: from a result to the text on the screen.

mod highstate;
mod nested;
mod paint;
mod pprint;
mod table;
#[cfg(test)]
mod tests;

use std::fmt::Write;

use lang::error::{Error, Result};
use lang::text::printable;
use lang::value::Value;
use lang::{json, wrap, yaml};
use paint::{Colour, Painter};

use crate::config::Opts;

/// The names that `--out` takes.
pub const FORMATS: &[&str] = &[
    "highstate",
    "nested",
    "json",
    "yaml",
    "table",
    "txt",
    "text",
    "quiet",
    "raw",
    "pprint",
    "newline_values_only",
];

/// A wider `output_indent` would only cost memory.
const MAX_INDENT: i64 = 256;

/// Lays out `data`, such as `{"local": result}`, with its final line break. Reads `output_indent` and the
/// `state_*` keys from `opts`, and `retcode`, which turns `nested` red if it is not zero.
pub fn format(format: &str, data: &Value, opts: &Opts, colour: bool) -> Result<String> {
    let painter = Painter { enabled: colour };
    let indent = opts.output_indent.as_i64().map(|indent| indent.min(MAX_INDENT));
    let nested = || nested::format(data, 0, painter, opts.retcode.then_some(Colour::Red));
    let mut text = match format {
        "highstate" => highstate::format(data, opts, painter)?.unwrap_or_else(nested),
        "nested" => nested(),
        "json" => as_json(data, indent, opts.output_indent.as_str() == Some("pretty")),
        "yaml" => as_yaml(data, indent)?,
        "table" => table::format(data, opts.raw(), painter),
        "txt" | "text" => printable(&as_lines(data)).into_owned(),
        "raw" => printable(&data.text()).into_owned(),
        "pprint" => pprint::format(data, indent.and_then(|it| it.try_into().ok()).unwrap_or(1)),
        "newline_values_only" => printable(&values_only(data)).into_owned(),
        "quiet" => String::new(),
        _ => return Err(Error::usage(format!("no outputter '{format}'; there are {}", FORMATS.join(", ")))),
    };
    text.truncate(text.trim_end().len());
    if !text.is_empty() {
        text.push('\n');
    }
    Ok(text)
}

fn as_json(data: &Value, indent: Option<i64>, sort_keys: bool) -> String {
    let indent = indent.unwrap_or(4).try_into().ok();
    let text = json::dump(data, json::Style { indent, sort_keys, ascii: false });
    // JSON lets DEL and the C1 controls stand unescaped, and some terminals obey them.
    let acts = |letter| matches!(letter, '\u{7f}'..='\u{9f}');
    if !(text.as_bytes().contains(&0x7f) || text.as_bytes().contains(&0xc2)) {
        return text;
    }
    text.chars().map(|it| if acts(it) { format!("\\u{:04x}", u32::from(it)) } else { it.into() }).collect()
}

fn as_yaml(data: &Value, indent: Option<i64>) -> Result<String> {
    let style = match indent {
        Some(..0) => yaml::Style { flow: yaml::Flow::Always, ..Default::default() },
        Some(indent @ 2..10) => yaml::Style { indent: indent as i32, ..Default::default() },
        _ => yaml::Style::default(),
    };
    yaml::dump(data, style)
}

/// Every line starts with its key, for `grep`.
fn as_lines(data: &Value) -> String {
    let map = match data {
        Value::Map(map) => map,
        Value::Str(text) => return text.to_string(),
        other => return pprint::format(other, 1),
    };
    let mut out = String::new();
    for (key, value) in map {
        for line in wrap::lines(&value.text()) {
            let _ = writeln!(out, "{key}: {line}");
        }
    }
    out
}

fn values_only(data: &Value) -> String {
    let results = data.as_map().map_or_else(|| vec![data], |map| map.values().collect());
    let items = results.into_iter().flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it)));
    items.map(Value::text).collect::<Vec<_>>().join("\n")
}
