//! Values to and from JSON, written as Python's `json` writes them.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use compact_str::ToCompactString;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use crate::error::{Error, Result};
use crate::value::{Map, Value, float_repr};

/// Parses `text`, the contents of `file`.
pub fn load(text: &str, file: &str) -> Result<Value> {
    serde_json::from_str(text).map(|Plain(value)| value).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let refusal = crate::meter::check().err();
        refusal.unwrap_or_else(|| Error::new(format!("bad JSON: {cause}"))).at(file, error.line(), text)
    })
}

/// Parses one of saltern's own records, which may nest deeper than the parser's usual limit allows.
pub fn parse_record<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    let (mut depth, mut in_text, mut escaped) = (0_usize, false, false);
    for &byte in bytes {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_text = !in_text,
            b'[' | b'{' if !in_text => depth += 1,
            b']' | b'}' if !in_text => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > 2 * crate::value::MAX_DEPTH {
            return Err(serde::de::Error::custom("the record nests too deeply"));
        }
    }
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).and_then(|record| parser.end().map(|()| record))
}

/// The options of `json.dumps`.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    /// Escape everything outside ASCII.
    pub ascii: bool,
}

pub fn dump(value: &Value, style: Style) -> String {
    let mut out = String::new();
    write_value(&mut out, value, style, 0);
    out
}

fn write_value(out: &mut String, value: &Value, style: Style, depth: usize) {
    let separate = |out: &mut String, comma: bool, depth: usize| match style.indent {
        Some(indent) => {
            out.push_str(if comma { ",\n" } else { "\n" });
            const SPACES: &str = "                ";
            let width = indent.min(256) * depth;
            (0..width / SPACES.len()).for_each(|_| out.push_str(SPACES));
            out.push_str(&SPACES[..width % SPACES.len()]);
        }
        None => out.push_str(if comma { ", " } else { "" }),
    };
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(flag) => out.push_str(if *flag { "true" } else { "false" }),
        Value::Int(number) => out.push_str(&number.to_compact_string()),
        Value::Float(number) if number.is_finite() => out.push_str(&float_repr(*number)),
        Value::Float(number) => {
            out.push_str(&float_repr(*number).replace("nan", "NaN").replace("inf", "Infinity"))
        }
        Value::Str(text) => write_string(out, text, style.ascii),
        Value::Bytes(bytes) => write_string(out, &String::from_utf8_lossy(bytes), style.ascii),
        Value::List(items) if items.is_empty() => out.push_str("[]"),
        Value::Map(map) if map.is_empty() => out.push_str("{}"),
        Value::List(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                separate(out, index > 0, depth + 1);
                write_value(out, item, style, depth + 1);
            }
            separate(out, false, depth);
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            let write_entry = |(index, (key, item))| {
                separate(out, index > 0, depth + 1);
                write_string(out, &key_text(key), style.ascii);
                out.push_str(": ");
                write_value(out, item, style, depth + 1);
            };
            if style.sort_keys {
                map.sorted().into_iter().enumerate().for_each(write_entry);
            } else {
                map.iter().enumerate().for_each(write_entry);
            }
            separate(out, false, depth);
            out.push('}');
        }
    }
}

fn key_text(key: &Value) -> std::borrow::Cow<'_, str> {
    key.as_str().map_or_else(|| dump(key, Style::default()).into(), Into::into)
}

fn write_string(out: &mut String, text: &str, ascii: bool) {
    out.push('"');
    let is_special = |byte: u8| byte < b' ' || byte == b'"' || byte == b'\\' || (ascii && byte > b'~');
    let (plain, rest) = text.split_at(text.bytes().position(is_special).unwrap_or(text.len()));
    out.push_str(plain);
    for letter in rest.chars() {
        match letter {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            _ if letter < ' ' || (ascii && letter > '~') => {
                for unit in letter.encode_utf16(&mut [0; 2]) {
                    let _ = write!(out, "\\u{unit:04x}");
                }
            }
            _ => out.push(letter),
        }
    }
    out.push('"');
}

/// A value in serde's self-describing form, as a field of a record that is stored or sent as JSON.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plain<T = Value>(pub T);

impl Serialize for Plain {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Plain(&self.0).serialize(out)
    }
}

impl Serialize for Plain<&Value> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => out.serialize_i128(*number),
            Value::Float(number) => out.serialize_f64(*number),
            Value::Str(text) => out.serialize_str(text),
            Value::Bytes(bytes) => out.serialize_str(&String::from_utf8_lossy(bytes)),
            Value::List(items) => out.collect_seq(items.iter().map(Plain)),
            Value::Map(map) => out.collect_map(map.iter().map(|(key, item)| (key_text(key), Plain(item)))),
        }
    }
}

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        crate::meter::check().map_err(serde::de::Error::custom)?;
        input.deserialize_any(Reader).map(Plain)
    }
}

/// As [`Plain`], but it reads back the same whatever it holds. What JSON lacks becomes an object of one key:
/// `$bytes` in base64, `$number` as text, or `$entries`, a list of keys and values by turns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exact(pub Value);

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Plain(escape(&self.0)).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Plain::deserialize(input).map(|Plain(value)| Self(unescape(value)))
    }
}

impl Exact {
    /// Empty unless it is a mapping.
    pub fn map(&self) -> Map {
        self.0.as_map().cloned().unwrap_or_default()
    }
}

fn escape(value: &Value) -> Value {
    let marked = |mark: &str, value: Value| crate::map! { mark => value }.into();
    match value {
        Value::Bytes(bytes) => marked("$bytes", BASE64.encode(bytes).into()),
        Value::Int(number) if i64::try_from(*number).is_err() => marked("$number", value.to_string().into()),
        Value::Float(number) if !number.is_finite() => marked("$number", value.to_string().into()),
        Value::List(items) => items.iter().map(escape).collect(),
        Value::Map(map) if map.keys().all(|key| key.as_str().is_some_and(|key| !key.starts_with('$'))) => {
            Value::Map(map.iter().map(|(key, item)| (key, escape(item))).collect())
        }
        Value::Map(map) => {
            marked("$entries", map.iter().flat_map(|(key, item)| [escape(key), escape(item)]).collect())
        }
        plain => plain.clone(),
    }
}

fn unescape(value: Value) -> Value {
    let mut map = match value {
        Value::List(items) => return items.into_iter().map(unescape).collect(),
        Value::Map(map) => map,
        plain => return plain,
    };
    if let Some(Value::List(entries)) = map.remove("$entries") {
        let mut entries = entries.into_iter().map(unescape);
        return Value::Map(std::iter::from_fn(|| entries.next().zip(entries.next())).collect());
    }
    let bytes = map.get_str("$bytes").and_then(|text| BASE64.decode(text).ok()).map(Value::Bytes);
    let number = map
        .get_str("$number")
        .and_then(|text| text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Float)).ok());
    bytes
        .or(number)
        .unwrap_or_else(|| Value::Map(map.into_iter().map(|(key, item)| (key, unescape(item))).collect()))
}

struct Reader;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("any value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| input.next_element().transpose())
            .map(|item| item.map(|Plain(it)| it))
            .collect::<Result<Vec<Value>, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some((key, Plain(item))) = input.next_entry::<String, Plain>()? {
            map.insert(key, item);
        }
        Ok(map.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_value_reads_back_the_same() {
        let odd = vec![
            Value::Bytes(vec![255]),
            f64::NAN.into(),
            i128::MAX.into(),
            crate::map! { "$bytes" => "AA==" }.into(),
        ];
        let value = Exact(crate::map! { 80 => odd, "80" => 1.0 }.into());
        assert_eq!(parse_record::<Exact>(&serde_json::to_vec(&value).unwrap()).unwrap(), value);
    }

    #[test]
    fn text_is_laid_out_as_python_does() {
        let value = load(r#"{"b":[1,2.0,{}],"a":"é\n"}"#, "test").unwrap();
        assert_eq!(dump(&value, Style::default()), r#"{"b": [1, 2.0, {}], "a": "é\n"}"#);
        let style = Style { indent: Some(1), sort_keys: true, ascii: true };
        assert_eq!(dump(&value, style), "{\n \"a\": \"\\u00e9\\n\",\n \"b\": [\n  1,\n  2.0,\n  {}\n ]\n}");
    }
}
