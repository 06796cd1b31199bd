//! Values as Python prints them, which is how they appear in Salt's files and messages.

use std::fmt::{self, Display, Formatter, Write};

use super::Value;

impl Value {
    /// Python's `repr()`.
    pub fn repr(&self) -> impl Display {
        fmt::from_fn(move |out| match self {
            Self::Str(text) => write_quoted(text, out),
            other => other.fmt(out),
        })
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::Null => out.pad("None"),
            Self::Bool(flag) => out.pad(if *flag { "True" } else { "False" }),
            Self::Int(number) => number.fmt(out),
            Self::Float(number) => out.pad(&float_repr(*number)),
            Self::Str(text) => out.pad(text),
            Self::Bytes(bytes) => write_bytes(bytes, out),
            Self::List(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{}", separator(index), item.repr())?;
                }
                out.write_char(']')
            }
            Self::Map(map) => {
                out.write_char('{')?;
                for (index, (key, item)) in map.iter().enumerate() {
                    write!(out, "{}{}: {}", separator(index), key.repr(), item.repr())?;
                }
                out.write_char('}')
            }
        }
    }
}

/// The shortest text that reads back as the same float, with an exponent where Python uses one.
pub fn float_repr(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    let shortest = format!("{number:?}");
    match shortest.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(exponent) => format!("{digits}e-{exponent:0>2}"),
            None => format!("{digits}e+{exponent:0>2}"),
        },
        None => shortest,
    }
}

fn quote_for(text: &[u8]) -> char {
    if text.contains(&b'\'') && !text.contains(&b'"') { '"' } else { '\'' }
}

fn write_quoted(text: &str, out: &mut Formatter<'_>) -> fmt::Result {
    let quote = quote_for(text.as_bytes());
    out.write_char(quote)?;
    for letter in text.chars() {
        let invisible = matches!(letter, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}');
        let printable = letter == ' ' || !(letter.is_control() || letter.is_whitespace() || invisible);
        write_escaped(letter, printable, quote, out)?;
    }
    out.write_char(quote)
}

fn write_bytes(bytes: &[u8], out: &mut Formatter<'_>) -> fmt::Result {
    let quote = quote_for(bytes);
    write!(out, "b{quote}")?;
    for &byte in bytes {
        write_escaped(byte.into(), (b' '..=b'~').contains(&byte), quote, out)?;
    }
    out.write_char(quote)
}

fn write_escaped(letter: char, printable: bool, quote: char, out: &mut Formatter<'_>) -> fmt::Result {
    match letter {
        '\n' => out.write_str("\\n"),
        '\r' => out.write_str("\\r"),
        '\t' => out.write_str("\\t"),
        _ if letter == '\\' || letter == quote => write!(out, "\\{letter}"),
        _ if printable => out.write_char(letter),
        '\0'..='\u{ff}' => write!(out, "\\x{:02x}", u32::from(letter)),
        _ => write!(out, "\\u{:04x}", u32::from(letter)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn values_print_as_in_python() {
        let items = vec![Value::Null, true.into(), 1.0.into(), "it's".into(), "a\n\u{a0}é".into()];
        let value = Value::from(map! { "items" => items, 7 => Value::Bytes(b"\xff'\"".to_vec()) });
        assert_eq!(value.to_string(), r#"{'items': [None, True, 1.0, "it's", 'a\n\xa0é'], 7: b'\xff\'"'}"#);
    }

    #[test]
    fn floats_take_an_exponent_where_python_does() {
        let printed = [1e15, 1e16, 0.0001, 0.000015, -1.5e300, f64::NAN].map(float_repr);
        assert_eq!(printed, ["1000000000000000.0", "1e+16", "0.0001", "1.5e-05", "-1.5e+300", "nan"]);
    }
}
