//! Targets such as `site:rack:r1*`, where it is not marked where the path ends and the pattern begins.

use lang::pattern::{Regex, glob};
use lang::value::{Map, Value};

/// How a pattern is held against a value. Case never matters.
#[derive(Clone, Copy)]
pub enum Comparison {
    Glob,
    Regex,
    Exact,
}

impl Comparison {
    /// Tries each place at which the expression can be cut in two.
    pub fn finds(self, data: &Map, expression: &str, delimiter: &str) -> bool {
        expression.rmatch_indices(delimiter).any(|(place, _)| {
            let (path, pattern) = (&expression[..place], &expression[place + delimiter.len()..]);
            if path == "*" {
                return self.in_mapping(data, pattern, true);
            }
            match data.traverse(path, delimiter) {
                None => false,
                Some(Value::Map(inner)) => !inner.is_empty() && self.below(inner, pattern),
                Some(value) => self.in_items(value, pattern) || self.in_embedded(value, pattern),
            }
        })
    }

    fn below(self, data: &Map, pattern: &str) -> bool {
        let rest = pattern.strip_prefix("*:");
        self.in_mapping(data, rest.unwrap_or(pattern), rest.is_some())
    }

    fn in_embedded(self, list: &Value, pattern: &str) -> bool {
        list.as_items().iter().filter_map(Value::as_map).any(|inner| self.below(inner, pattern))
    }

    /// The pattern may name a key, or be a further expression. `any_key` also tries it on every value.
    fn in_mapping(self, data: &Map, pattern: &str, any_key: bool) -> bool {
        let in_value = |value: &Value| match value {
            Value::Map(inner) => self.below(inner, pattern),
            other => self.in_items(other, pattern),
        };
        pattern == "*"
            || data.contains(pattern)
            || data.keys().any(self.test(pattern))
            || (any_key && data.values().any(in_value))
            || (!pattern.starts_with("*:") && self.finds(data, pattern, ":"))
    }

    fn in_items(self, value: &Value, pattern: &str) -> bool {
        value.as_list().unwrap_or(std::slice::from_ref(value)).iter().any(self.test(pattern))
    }

    /// A regular expression that does not compile matches nothing: it may be only a piece of the one meant.
    fn test(self, pattern: &str) -> impl Fn(&Value) -> bool {
        let pattern = pattern.to_lowercase();
        let regex = matches!(self, Self::Regex).then(|| Regex::new(&pattern).ok()).flatten();
        move |value| {
            let text = value.text().to_lowercase();
            match self {
                Self::Glob => glob(&pattern, &text),
                Self::Regex => regex.as_ref().is_some_and(|it| matches!(it.at_start(&text), Ok(Some(_)))),
                Self::Exact => pattern == text,
            }
        }
    }
}
