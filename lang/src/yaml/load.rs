//! From the parser's events to a value.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use base64::Engine;
use libyaml_safer::{ErrorKind, Event, EventData, Parser, ScalarStyle};

use super::{invisible, quick, typing};
use crate::error::{Context, Error, Result};
use crate::meter;
use crate::text::is_no_break_space;
use crate::value::{MAX_DEPTH, Map, Value};

/// How much aliases may add to a document, in nodes; 64 bytes of text count as one more.
const MAX_ALIASED: usize = 2_000_000;

/// Parses `text`, the contents of `file`. An empty document is null.
pub fn load(text: &str, file: &str) -> Result<Value> {
    let suspects = invisible::lines_with_false_spaces(text);
    if suspects.is_empty()
        && let Some(value) = quick::read(text)
    {
        return Ok(value);
    }
    // The quick reader also gives up at a render's limit, and knows no lines.
    meter::check().context(file)?;
    parse(text, &suspects).map_err(|(line, error)| {
        // The parser stumbles only some lines after a false space. It was the cause if a real one mends that.
        let is_mended =
            || parse(&text.replace(is_no_break_space, " "), &[]).err().is_none_or(|it| it.0 > line);
        match suspects.iter().rfind(|&&suspect| suspect <= line) {
            Some(&suspect) if is_mended() => invisible::false_space().at(file, suspect, text),
            _ => error.at(file, line, text),
        }
    })
}

/// A failure comes with its line. `suspects` are the lines that may have a false space.
pub(super) fn parse(text: &str, suspects: &[usize]) -> Result<Value, (usize, Error)> {
    // The parser panics on a block scalar that ends the input without a line break.
    let padded = (!text.ends_with('\n')).then(|| format!("{text}\n"));
    let mut input = padded.as_deref().unwrap_or(text).as_bytes();
    let mut parser = Parser::new();
    parser.set_input_string(&mut input);
    let mut loader =
        Loader { parser, text, suspects, line: 1, anchors: HashMap::new(), size: 0, aliased: 0, deepest: 0 };
    without_parser_panics(|| loader.document()).map_err(|error| (loader.line, error))
}

/// The parser also panics on a tag right before a comma, which only parsing can tell from text.
fn without_parser_panics(parse: impl FnOnce() -> Result<Value>) -> Result<Value> {
    static QUIETENED: Once = Once::new();
    QUIETENED.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !panic.location().is_some_and(|place| place.file().contains("libyaml-safer")) {
                report(panic);
            }
        }));
    });
    panic::catch_unwind(AssertUnwindSafe(parse))
        .unwrap_or_else(|_| Err(Error::new("bad YAML: a tag has no value")))
}

struct Anchored {
    value: Value,
    size: usize,
    height: usize,
}

struct Loader<'a, R> {
    parser: Parser<R>,
    text: &'a str,
    suspects: &'a [usize],
    line: usize,
    anchors: HashMap<String, Anchored>,
    size: usize,
    aliased: usize,
    deepest: usize,
}

impl<R: std::io::BufRead> Loader<'_, R> {
    fn next(&mut self) -> Result<Event> {
        meter::check()?;
        let event = self.parser.parse().map_err(|error| {
            if error.kind() == ErrorKind::Reader
                && let Some((line, error)) = invisible::control_character(self.text)
            {
                self.line = line;
                return error;
            }
            let line = |mark: libyaml_safer::Mark| mark.line as usize + 1;
            let last = self.text.lines().count().max(1);
            self.line = error.problem_mark().map_or(self.line, line).min(last);
            let began = error.context_mark().map(line).filter(|&began| began != self.line);
            let began = began.map(|line| format!(" from line {line}")).unwrap_or_default();
            let context = error.context().map(|doing| format!(" {doing}{began}")).unwrap_or_default();
            Error::new(format!("bad YAML: {}{context}", error.problem()))
        })?;
        self.line = event.start_mark.line as usize + 1;
        Ok(event)
    }

    fn document(&mut self) -> Result<Value> {
        let mut document = None;
        loop {
            match self.next()?.data {
                EventData::DocumentStart { .. } if document.is_some() => {
                    return Err(Error::new("bad YAML: expected one document, and found another"));
                }
                EventData::DocumentStart { .. } => {
                    let first = self.next()?;
                    document = Some(self.node(first, 0)?);
                }
                EventData::StreamEnd => return Ok(document.unwrap_or_default()),
                _ => {}
            }
        }
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Value> {
        let (size_before, deepest_before) = (self.size, std::mem::take(&mut self.deepest));
        self.descend(depth)?;
        self.size += 1;
        let (anchor, value) = match event.data {
            EventData::Alias { anchor } => (None, self.alias(&anchor, depth)?),
            EventData::Scalar { value, style: ScalarStyle::Plain, .. }
                if self.suspects.binary_search(&self.line).is_ok() && value.contains(is_no_break_space) =>
            {
                return Err(invisible::false_space());
            }
            EventData::Scalar { anchor, tag, mut value, style, .. } => {
                let block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
                let took_padding = event.end_mark.index as usize > self.text.len();
                let last_line = || self.text.rsplit('\n').next().unwrap_or_default();
                if block && took_padding && value.ends_with('\n') && !last_line().trim().is_empty() {
                    value.pop();
                }
                self.size += value.len() / 64;
                (anchor, scalar(value, tag.as_deref(), style == ScalarStyle::Plain)?)
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                expect_tag(tag, &["seq", "omap", "pairs"])?;
                (anchor, self.sequence(depth)?)
            }
            EventData::MappingStart { anchor, tag, .. } => {
                expect_tag(tag, &["map", "omap"])?;
                (anchor, self.mapping(depth)?.into())
            }
            _ => return Err(Error::new("bad YAML: expected a value")),
        };
        if let Some(anchor) = anchor {
            let (size, height) = (self.size - size_before, self.deepest - depth);
            self.anchors.insert(anchor, Anchored { value: value.clone(), size, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn descend(&mut self, depth: usize) -> Result<()> {
        self.deepest = depth;
        if depth > MAX_DEPTH {
            return Err(Error::new(format!("the YAML is nested deeper than the limit of {MAX_DEPTH}")));
        }
        Ok(())
    }

    fn alias(&mut self, name: &str, depth: usize) -> Result<Value> {
        let Some(Anchored { value, size, height }) = self.anchors.get(name) else {
            return Err(Error::new(format!("bad YAML: the alias '{name}' has no finished anchor before it")));
        };
        self.size += size;
        self.aliased += size;
        if self.aliased > MAX_ALIASED {
            return Err(Error::new(format!("YAML aliases expand beyond the limit of {MAX_ALIASED} nodes")));
        }
        let value = value.clone();
        self.descend(depth + height).map(|()| value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event.data, EventData::SequenceEnd) {
                return Ok(Value::List(items));
            }
            items.push(self.node(event, depth + 1)?);
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Map> {
        let (mut own, mut merged) = (Map::new(), Map::new());
        loop {
            let event = self.next()?;
            let merges = match &event.data {
                EventData::MappingEnd => break,
                EventData::Scalar { value, style: ScalarStyle::Plain, .. } => value == "<<",
                _ => false,
            };
            let key = self.node(event, depth + 1)?;
            if matches!(key, Value::List(_) | Value::Map(_)) {
                return Err(Error::new(format!("bad YAML: {} can't be a key: {key}", key.kind())));
            }
            if own.lookup(&key).is_some() {
                return Err(Error::new(format!("found conflicting ID '{key}': the key appears twice")));
            }
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            if !merges {
                own.insert(key, value);
                continue;
            }
            for source in value.as_items().iter().rev() {
                let source =
                    source.as_map().ok_or_else(|| Error::new("bad YAML: '<<' merges only mappings"))?;
                merged.extend(source);
            }
        }
        if merged.is_empty() {
            return Ok(own);
        }
        merged.extend(own);
        Ok(merged)
    }
}

fn short(tag: &str) -> &str {
    tag.strip_prefix("tag:yaml.org,2002:").unwrap_or(tag)
}

fn expect_tag(tag: Option<String>, known: &[&str]) -> Result<()> {
    match tag.as_deref().map(short) {
        Some(tag) if tag != "!" && !known.contains(&tag) => {
            Err(Error::new(format!("bad YAML: unknown tag '{tag}'")))
        }
        _ => Ok(()),
    }
}

fn scalar(text: String, tag: Option<&str>, plain: bool) -> Result<Value> {
    let tag = match tag.map(short) {
        None | Some("!") if plain => return Ok(typing::typed(&text).unwrap_or_else(|| text.into())),
        None | Some("!" | "str" | "python/unicode" | "timestamp") => return Ok(text.into()),
        Some(tag) => tag,
    };
    let value = match tag {
        "null" => Some(Value::Null),
        "bool" => typing::typed(&text.to_lowercase()).filter(|value| value.as_bool().is_some()),
        "int" => typing::integer(&text).or_else(|| text.parse().ok()).map(Value::Int),
        "float" => typing::float(&text).or_else(|| text.parse().ok()).map(Value::Float),
        "binary" => {
            let packed: String = text.split_whitespace().collect();
            base64::engine::general_purpose::STANDARD.decode(packed).ok().map(Value::Bytes)
        }
        _ => return Err(Error::new(format!("bad YAML: unknown tag '{tag}'"))),
    };
    value.ok_or_else(|| Error::new(format!("bad YAML: the value does not fit its tag '{tag}'")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        load(text, "a.sls").map_or_else(|error| error.to_string(), |value| value.to_string())
    }

    #[test]
    fn a_block_scalar_may_end_the_input() {
        assert_eq!(shown("é: |\n  x\n  y"), r"{'é': 'x\ny'}");
        assert_eq!(shown("a: |\n  x\nb: 1"), r"{'a': 'x\n', 'b': 1}");
        assert_eq!(shown("a: |\n  x\n  "), r"{'a': 'x\n'}");
    }

    #[test]
    fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
        assert_eq!(shown("{<<: [{a: 1}, {a: 2, b: 2}], b: 3}"), "{'a': 1, 'b': 3}");
    }

    #[test]
    fn bad_input_names_the_file_and_the_line() {
        assert!(shown("a: 1\na: 2\n").starts_with("a.sls, line 2: found conflicting ID 'a'"));
        assert!(shown("[!!str, b]").starts_with("a.sls, line 1: bad YAML"));
        assert!(shown(&"[".repeat(1000)).contains("nested deeper"));
        let laughs = (1..12).map(|n| format!("k{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
        assert!(shown(&format!("k0: &a0 x\n{}", laughs.collect::<String>())).contains("aliases expand"));
    }
}
