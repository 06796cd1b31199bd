//! Reads the plain YAML that nearly all trees are written in, several times as fast as the full parser.
//!
//! It knows block collections, literal blocks, and scalars and flow collections of one line. At anything else,
//! and at any mistake, it gives up and leaves the whole document to the full parser. So it never reports an
//! error, and it is right as long as what it does read comes out the same.

use super::typing;
use crate::value::{MAX_DEPTH, Map, Value};

/// YAML looks only 1,024 characters ahead for the colon of a key.
const LONGEST_KEY: usize = 1000;

pub fn read(text: &str) -> Option<Value> {
    let mut reader = Reader { text, at: 0, line_start: 0, depth: 0 };
    is_ordinary(text).then(|| reader.document())?
}

/// Whether spaces are its only blanks and line feeds its only breaks, and YAML allows all the rest.
fn is_ordinary(text: &str) -> bool {
    let is_odd = |letter: char| {
        matches!(letter, '\u{80}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    // A fold has no early exit, and so takes many bytes at a time.
    let has_control =
        text.bytes().fold(false, |seen, byte| seen | (byte.is_ascii_control() & (byte != b'\n')));
    !has_control && (text.is_ascii() || !text.contains(is_odd))
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Block,
    Flow,
}

/// What reads a block node leaves the reader at the first character of the next line that has content.
struct Reader<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    depth: usize,
}

impl Reader<'_> {
    fn document(&mut self) -> Option<Value> {
        self.skip_empty_lines();
        if self.column() == Some(0) && self.text[self.at..].starts_with("---\n") {
            self.at += 3;
            self.end_line()?;
        }
        let value = if self.is_done() { Value::Null } else { self.block_node(None)? };
        self.is_done().then_some(value)
    }

    /// A node that starts a line, or follows a dash. `parent` is the column of the collection that holds it.
    fn block_node(&mut self, parent: Option<usize>) -> Option<Value> {
        let (start, column) = (self.at, self.column()?);
        if self.is_at_indicator(b'-') {
            return self.nested(|reader| reader.block_sequence(column));
        } else if self.peek() == b'|' {
            return self.literal(parent?);
        }
        let first = self.inline_node(Within::Block)?;
        if self.is_at_indicator(b':') {
            return self.nested(|reader| reader.block_mapping(column, first, start));
        }
        self.end_line().map(|()| first)
    }

    fn block_sequence(&mut self, column: usize) -> Option<Value> {
        let mut items = Vec::new();
        while self.column() == Some(column) && self.is_at_indicator(b'-') {
            self.step();
            items.push(match self.end_line() {
                Some(()) if self.column() <= Some(column) => Value::Null,
                _ => self.block_node(Some(column))?,
            });
        }
        (self.column() <= Some(column)).then_some(Value::List(items))
    }

    /// Its first key has been read, from `start` on.
    fn block_mapping(&mut self, column: usize, mut key: Value, mut start: usize) -> Option<Value> {
        let mut map = Map::new();
        loop {
            self.end_key(&key, start)?;
            let value = match self.end_line() {
                Some(()) if self.column() > Some(column) => self.block_node(Some(column))?,
                Some(()) if self.column() == Some(column) && self.is_at_indicator(b'-') => {
                    self.block_node(Some(column))?
                }
                Some(()) => Value::Null,
                None if self.peek() == b'|' => self.literal(column)?,
                None => self.inline_node(Within::Block).filter(|_| self.end_line().is_some())?,
            };
            if map.insert(key, value).is_some() {
                return None;
            } else if self.column() != Some(column) {
                return (self.column() < Some(column)).then_some(map.into());
            }
            start = self.at;
            key = self.inline_node(Within::Block)?;
        }
    }

    /// `|` or `|-`, whose first line is not empty.
    fn literal(&mut self, parent: usize) -> Option<Value> {
        let rest = &self.text[self.at..];
        let (header, body) = rest.split_once('\n').filter(|(header, _)| matches!(*header, "|" | "|-"))?;
        let indentation = |line: &str| line.bytes().take_while(|&byte| byte == b' ').count();
        let margin = indentation(body);
        if margin <= parent || body[margin..].starts_with('\n') {
            return None;
        }
        self.at += header.len() + 1;
        let mut text = String::new();
        for line in body.split_inclusive('\n') {
            let content = &line[indentation(line).min(margin)..];
            if line.len() - content.len() < margin && content != "\n" {
                break;
            }
            text.push_str(content.ends_with('\n').then_some(content)?);
            self.at += line.len();
        }
        text.truncate(text.trim_end_matches('\n').len() + usize::from(header == "|"));
        self.skip_empty_lines();
        Some(text.into())
    }

    /// A scalar or a flow collection, and the spaces after it.
    fn inline_node(&mut self, within: Within) -> Option<Value> {
        crate::meter::check().ok()?;
        let value = match self.peek() {
            b'[' => self.nested(Self::flow_sequence)?,
            b'{' => self.nested(Self::flow_mapping)?,
            quote @ (b'\'' | b'"') => self.quoted(quote)?,
            _ => self.plain(within)?,
        };
        self.skip_spaces();
        Some(value)
    }

    fn flow_sequence(&mut self) -> Option<Value> {
        let mut items = Vec::new();
        self.flow_entries(b']', |reader| reader.inline_node(Within::Flow).map(|item| items.push(item)))?;
        Some(Value::List(items))
    }

    fn flow_mapping(&mut self) -> Option<Value> {
        let mut map = Map::new();
        self.flow_entries(b'}', |reader| {
            let (start, key) = (reader.at, reader.inline_node(Within::Flow)?);
            reader.end_key(&key, start)?;
            map.insert(key, reader.inline_node(Within::Flow)?).is_none().then_some(())
        })?;
        Some(map.into())
    }

    fn flow_entries(&mut self, closer: u8, mut entry: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.step();
        while self.peek() != closer {
            entry(self)?;
            match self.peek() {
                b',' => self.step(),
                other => (other == closer).then_some(())?,
            }
        }
        self.at += 1;
        Some(())
    }

    /// One that has no escapes.
    fn quoted(&mut self, quote: u8) -> Option<Value> {
        let rest = &self.text[self.at + 1..];
        let end =
            rest.bytes().position(|byte| byte == quote || byte == b'\n' || (byte, quote) == (b'\\', b'"'))?;
        self.at += end + 2;
        (rest.as_bytes()[end] == quote).then(|| rest[..end].into())
    }

    fn plain(&mut self, within: Within) -> Option<Value> {
        let (start, rest) = (self.at, &self.text[self.at..]);
        let may_be_marker = start == self.line_start && (rest.starts_with("---") || rest.starts_with("..."));
        if b"?:,[]{}#&*!|>%@`\n".contains(&self.peek()) || self.is_at_indicator(b'-') || may_be_marker {
            return None;
        }
        loop {
            match (self.peek(), within) {
                (b'\n', _) | (b',' | b'[' | b']' | b'{' | b'}' | b'?', Within::Flow) => break,
                (b':', _) if self.is_at_indicator(b':') => break,
                // What follows a colon here decides whether it is text, and the full parser knows how.
                (b':', Within::Flow) if b",[]{}?".contains(&self.byte(self.at + 1)) => return None,
                (b'#', _) if self.byte(self.at - 1) == b' ' => break,
                _ => self.at += 1,
            }
        }
        Some(typing::scalar(self.text[start..self.at].trim_ascii_end()))
    }

    /// Passes the colon after a key, unless the key is one that the full parser must judge.
    fn end_key(&mut self, key: &Value, start: usize) -> Option<()> {
        let is_simple = !matches!(key, Value::List(_) | Value::Map(_)) && key != "<<";
        (is_simple && self.at - start < LONGEST_KEY && self.is_at_indicator(b':')).then(|| self.step())
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        self.depth += 1;
        let value = (self.depth < MAX_DEPTH).then(|| read(self))?;
        self.depth -= 1;
        value
    }

    /// Goes on to the next content, if no more than a comment is left of this line.
    fn end_line(&mut self) -> Option<()> {
        let is_comment = self.peek() == b'#' && self.byte(self.at - 1) == b' ';
        (is_comment || self.peek() == b'\n').then(|| self.skip_empty_lines())
    }

    /// The reader is at the start of a line, or past the content of one.
    fn skip_empty_lines(&mut self) {
        while !self.is_done() {
            self.line_start = self.at;
            self.skip_spaces();
            if !matches!(self.peek(), b'\n' | b'#') {
                return;
            }
            self.at = self.text[self.at..].find('\n').map_or(self.text.len(), |end| self.at + end + 1);
        }
    }

    /// Passes an indicator and the spaces after it.
    fn step(&mut self) {
        self.at += 1;
        self.skip_spaces();
    }

    fn skip_spaces(&mut self) {
        while self.peek() == b' ' {
            self.at += 1;
        }
    }

    fn is_at_indicator(&self, indicator: u8) -> bool {
        self.peek() == indicator && matches!(self.byte(self.at + 1), b' ' | b'\n')
    }

    /// The end of the text has none, which counts as less than any.
    fn column(&self) -> Option<usize> {
        (!self.is_done()).then(|| self.at - self.line_start)
    }

    fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    fn peek(&self) -> u8 {
        self.byte(self.at)
    }

    /// The text reads as if it ended in line breaks.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }
}

#[cfg(test)]
mod tests;
