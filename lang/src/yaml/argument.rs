//! Command-line arguments, typed as Salt types them.

use crate::value::{Map, Value};

/// Reads one argument as YAML, unless that would lose or reshape what was plainly meant as text.
fn argument(text: &str) -> Value {
    let grouped_digits = text.contains('_') && text.trim().chars().all(|it| it == '_' || it.is_ascii_digit());
    let spaced = text.contains(['\t', '\r', '\n']) && !text.starts_with(['{', '[']);
    if matches!(text.trim(), "" | "---" | "..." | "|" | "!") || grouped_digits || spaced {
        return text.into();
    }
    match super::load(text, "argument") {
        Ok(Value::Str(_) | Value::Null) if text.contains('#') => text.into(),
        Ok(Value::Map(_)) if !text.starts_with('{') => text.into(),
        Ok(Value::List(_)) if !text.starts_with('[') => text.into(),
        Ok(Value::Str(word)) if word == "None" => Value::Null,
        Ok(value) => value,
        Err(_) => text.into(),
    }
}

/// Sorts words into positional arguments and `key=value` ones, and types each.
pub fn split_arguments<T: AsRef<str>>(words: impl IntoIterator<Item = T>) -> (Vec<Value>, Map) {
    let (mut positional, mut keywords) = (Vec::new(), Map::new());
    for word in words {
        match keyword(word.as_ref()) {
            Some((key, text)) => drop(keywords.insert(key, argument(text))),
            None => positional.push(argument(word.as_ref())),
        }
    }
    (positional, keywords)
}

fn keyword(word: &str) -> Option<(&str, &str)> {
    let (key, text) = word.split_once('=')?;
    let is_name = key.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && key.chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter));
    (is_name && !text.starts_with('=')).then_some((key, text))
}
