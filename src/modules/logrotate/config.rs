//! Finds the directives and blocks in the lines of a logrotate file.

use std::ops::Range;

use crate::function::prelude::*;
use crate::tools::system::one_line;

/// Their lines, up to `endscript`, are a shell's.
const SCRIPTS: [&str; 5] = ["firstaction", "lastaction", "prerotate", "postrotate", "preremove"];

pub struct Directive {
    pub name: String,
    pub value: Value,
    pub lines: Range<usize>,
}

/// The directives for some log files.
#[derive(Default)]
pub struct Block {
    pub logs: Vec<String>,
    pub directives: Vec<Directive>,
    /// The line of its closing brace.
    pub end: usize,
}

pub enum Item {
    Global(Directive),
    Block(Block),
}

pub fn number_or(value: Value) -> Value {
    value.as_str().and_then(|text| text.parse::<i64>().ok()).map_or(value, Value::from)
}

/// The value that a directive will be read as, once it is written.
pub fn as_read(name: &str, value: Value) -> Value {
    if SCRIPTS.contains(&name) && value.is_truthy() {
        let texts = crate::tools::system::texts(&value);
        return texts.iter().flat_map(|text| text.lines()).map(str::trim).collect();
    }
    number_or(
        value.as_str().map_or(value.clone(), |it| it.split_whitespace().collect::<Vec<_>>().join(" ").into()),
    )
}

/// The lines of a directive. False has none.
pub fn write(indent: &str, name: &str, value: &Value) -> Result<Vec<String>> {
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || name.contains(char::is_whitespace) {
        bail!("{name:?} is not a valid name for a directive");
    }
    Ok(match value {
        Value::Bool(false) | Value::Null => Vec::new(),
        Value::List(script) if SCRIPTS.contains(&name) => {
            let body = script.iter().map(|line| format!("{indent}    {line}"));
            [format!("{indent}{name}")]
                .into_iter()
                .chain(body)
                .chain([format!("{indent}endscript")])
                .collect()
        }
        Value::Bool(true) => vec![format!("{indent}{name}")],
        value => vec![format!("{indent}{name} {}", one_line(&String::from_value(value.clone())?)?)],
    })
}

/// Splits at spaces, but for those in quotes.
fn log_names(text: &str) -> impl Iterator<Item = String> {
    let mut quoted = false;
    let is_gap = move |letter: char| {
        quoted ^= matches!(letter, '"' | '\'');
        !quoted && letter.is_whitespace()
    };
    text.split(is_gap).filter(|name| !name.is_empty()).map(str::to_owned)
}

pub fn parse(lines: &[String]) -> Result<Vec<Item>> {
    let (mut items, mut logs, mut open) = (Vec::new(), Vec::new(), None::<Block>);
    let mut rest = lines.iter().map(|line| line.trim()).enumerate();
    while let Some((at, line)) = rest.next() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if line.starts_with('}') {
            let block = open.take().with_context(|| format!("line {}: this brace closes nothing", at + 1))?;
            items.push(Item::Block(Block { end: at, ..block }));
        } else if open.is_none() && (line.contains('{') || !line.starts_with(char::is_alphabetic)) {
            let (names, after) = line.split_once('{').unzip();
            logs.extend(log_names(names.unwrap_or(line)));
            match after.map(str::trim_start) {
                Some(after) if after.starts_with('}') => logs.clear(),
                Some(_) => open = Some(Block { logs: std::mem::take(&mut logs), ..Block::default() }),
                None => {}
            }
        } else {
            let (name, value) = line.split_once([' ', '\t', '=']).unwrap_or((line, ""));
            let (value, last) = match value.trim_start_matches([' ', '\t', '=']) {
                _ if SCRIPTS.contains(&name) => {
                    let end = rest.find(|(_, line)| *line == "endscript");
                    let (end, _) =
                        end.with_context(|| format!("line {}: {name} has no endscript", at + 1))?;
                    (lines[at + 1..end].iter().map(|line| line.trim()).collect(), end)
                }
                "" => (true.into(), at),
                value => (as_read(name, value.into()), at),
            };
            let directive = Directive { name: name.to_owned(), value, lines: at..last + 1 };
            match &mut open {
                Some(block) => block.directives.push(directive),
                None => items.push(Item::Global(directive)),
            }
        }
    }
    open.map_or(Ok(items), |block| {
        Err(Error::new(format!("the block of {} is not closed", block.logs.join(" "))))
    })
}
