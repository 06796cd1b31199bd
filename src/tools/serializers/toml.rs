//! TOML, laid out as by Python's `toml` package, so that a file which Salt wrote is right already.

use std::collections::VecDeque;

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::value::{Map, Value, float_repr};

use super::Purpose;

pub fn load(text: &str, file: &str, purpose: Purpose) -> Result<Value> {
    let table = text.parse::<toml::Table>().map_err(|error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        Error::new(format!("bad TOML: {}", error.message())).at(file, line, text)
    })?;
    Ok(plain(table.into(), purpose))
}

fn plain(value: toml::Value, purpose: Purpose) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        // TOML has no bytes, so they are free to stand for what must not come back in quotes.
        toml::Value::Datetime(time) if purpose == Purpose::Rewrite => Value::Bytes(time.to_string().into()),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(|item| plain(item, purpose)).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, item)| (key, plain(item, purpose))).collect::<Map>().into()
        }
    }
}

/// The tables that are yet to be written, with their dotted names. They go out level by level.
type Queue<'a> = VecDeque<(String, &'a Map)>;

pub fn dump(data: &Value) -> Result<String> {
    let top = data.as_map().with_context(|| format!("TOML needs a mapping, not {}", data.kind()))?;
    let mut queue = Queue::new();
    let mut out = body(top, "", &mut queue)?;
    while let Some((name, table)) = queue.pop_front() {
        if let Some(section) = section(&name, table, &mut queue)? {
            out += if out.is_empty() || out.ends_with("\n\n") { "" } else { "\n" };
            out += &section;
        }
    }
    Ok(out)
}

/// Nothing for a table that only holds others, since their names imply it.
fn section<'a>(name: &str, table: &'a Map, queue: &mut Queue<'a>) -> Result<Option<String>> {
    let waiting = queue.len();
    let body = body(table, &format!("{name}."), queue)?;
    Ok((!body.is_empty() || queue.len() == waiting).then(|| format!("[{name}]\n{body}")))
}

/// A table's own pairs, and then its arrays of tables. A null is left out.
fn body<'a>(table: &'a Map, prefix: &str, queue: &mut Queue<'a>) -> Result<String> {
    let (mut pairs, mut arrays) = (String::new(), String::new());
    for (key, value) in table {
        let key = key_text(key);
        match value {
            Value::Null => {}
            Value::Map(inner) => queue.push_back((format!("{prefix}{key}"), inner)),
            Value::List(items) if !items.is_empty() && items.iter().all(|it| it.as_map().is_some()) => {
                for item in items.iter().filter_map(Value::as_map) {
                    arrays += &element(&format!("{prefix}{key}"), item)?;
                }
            }
            _ => pairs += &format!("{key} = {}\n", inline(value).context(format!("{prefix}{key}"))?),
        }
    }
    Ok(pairs + &arrays)
}

/// One table of an array, with all that is below it.
fn element(name: &str, table: &Map) -> Result<String> {
    let mut queue = Queue::new();
    let own = body(table, &format!("{name}."), &mut queue)?;
    let mut out = match own.starts_with('[') {
        true => format!("[[{name}]]\n\n{own}"),
        false => format!("[[{name}]]\n{own}\n"),
    };
    while let Some((name, table)) = queue.pop_front() {
        out.extend(section(&name, table, &mut queue)?);
    }
    Ok(out)
}

fn inline(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Null => bail!("TOML has no null"),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => i64::try_from(*number).context("TOML has 64-bit numbers")?.to_string(),
        Value::Float(number) => float_repr(*number).replace("e+0", "e+").replace("e-0", "e-"),
        Value::Str(text) => quoted(text),
        Value::Bytes(bytes) => match str::from_utf8(bytes).context("TOML has no bytes")? {
            time if time.parse::<toml::value::Datetime>().is_ok() => time.to_owned(),
            text => quoted(text),
        },
        Value::List(items) => {
            let items: Result<String> = items.iter().map(|it| Ok(format!(" {},", inline(it)?))).collect();
            format!("[{}]", items?)
        }
        Value::Map(table) => {
            let pairs = table.iter().filter(|(_, value)| !value.is_null());
            let pairs = pairs.map(|(key, value)| Ok(format!("{} = {}", key_text(key), inline(value)?)));
            format!("{{ {} }}", pairs.collect::<Result<Vec<_>>>()?.join(", "))
        }
    })
}

fn key_text(key: &Value) -> String {
    let key = key.text();
    let is_bare = !key.is_empty() && key.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it));
    if is_bare { key.into() } else { quoted(&key) }
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(letter.escape_default()),
            _ if letter.is_control() => out += &format!("\\u{:04x}", u32::from(letter)),
            _ => out.push(letter),
        }
    }
    out + "\""
}
