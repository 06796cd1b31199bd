//! Salt's serializers: data to text and back, with the options of the Python library behind each.

mod configparser;
mod toml;

use lang::error::{Error, Result};
use lang::value::{Map, Value};
use lang::{json, yaml};

use crate::arguments;
use crate::function::{Arguments, FromValue, NoArgs, ParameterInfo, bind_keywords};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Yaml,
    Json,
    Toml,
    ConfigParser,
}

const NAMES: [(&str, Format); 4] = [
    ("yaml", Format::Yaml),
    ("json", Format::Json),
    ("toml", Format::Toml),
    ("configparser", Format::ConfigParser),
];

/// Why a text is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Use,
    /// What plain data can't hold stays in a form that [`Format::dump`] writes back as it was.
    Rewrite,
}

arguments! {
    struct Json {
        ensure_ascii: bool = false,
        sort_keys: bool = false,
        indent: Option<u16>,
        separators: Option<Vec<String>>,
    }

    struct Yaml {
        default_flow_style: Option<bool>,
        allow_unicode: bool = false,
        sort_keys: bool = true,
        indent: u16 = 2,
        width: i32 = 80,
        explicit_start: bool = false,
    }
}

impl FromValue for Format {
    fn from_value(value: Value) -> Result<Self> {
        let found = NAMES.iter().find(|(name, _)| value.text().eq_ignore_ascii_case(name));
        found.map(|(_, format)| *format).ok_or_else(|| {
            let known = NAMES.map(|(name, _)| name).join(", ");
            Error::usage(format!("saltern does not support the serializer '{value}'; it has {known}"))
        })
    }
}

impl Format {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }

    pub fn dump(self, data: &Value, options: Map) -> Result<String> {
        match self {
            Self::Yaml => self.bind::<Yaml>(options)?.dump(data),
            Self::Json => self.bind::<Json>(options)?.dump(data),
            Self::Toml => self.bind::<NoArgs>(options).and_then(|_| toml::dump(data)),
            Self::ConfigParser => self.bind::<configparser::Dialect>(options)?.dump(data),
        }
    }

    /// `text` is the contents of `file`.
    pub fn load(self, text: &str, file: &str, options: Map, purpose: Purpose) -> Result<Value> {
        match self {
            Self::Yaml => self.bind::<NoArgs>(options).and_then(|_| yaml::load(text, file)),
            Self::Json => self.bind::<NoArgs>(options).and_then(|_| json::load(text, file)),
            Self::Toml => self.bind::<NoArgs>(options).and_then(|_| toml::load(text, file, purpose)),
            Self::ConfigParser => self.bind::<configparser::Dialect>(options)?.load(text, file, purpose),
        }
    }

    fn bind<A: Arguments>(self, options: Map) -> Result<A> {
        let is_known = |key: &str| key.starts_with("__") || A::PARAMETERS.iter().any(|it| it.is_named(key));
        if let Some(key) = options.keys().map(Value::text).find(|key| !is_known(key)) {
            let hint = lang::suggest::hint(&key, A::PARAMETERS.iter().map(ParameterInfo::name));
            let name = self.name();
            return Err(Error::usage(format!("saltern does not support the option '{key}' of {name}{hint}")));
        }
        bind_keywords(self.name(), options, &[])
    }
}

impl Json {
    fn dump(&self, data: &Value) -> Result<String> {
        let indent = self.indent.map(usize::from);
        let text =
            json::dump(data, json::Style { indent, sort_keys: self.sort_keys, ascii: self.ensure_ascii });
        match self.separators.as_deref() {
            None => Ok(text),
            Some([comma, colon]) if comma == "," && colon == ": " && indent.is_some() => Ok(text),
            Some([comma, colon]) => Ok(with_separators(&text, comma, colon)),
            Some(_) => Err(Error::usage("'separators' must be a list of two strings")),
        }
    }
}

/// Replaces each comma and colon outside of strings, and the space after it.
fn with_separators(text: &str, comma: &str, colon: &str) -> String {
    let (mut new, mut letters, mut in_string) = (String::new(), text.chars().peekable(), false);
    while let Some(letter) = letters.next() {
        match letter {
            ',' | ':' if !in_string => {
                new += if letter == ',' { comma } else { colon };
                letters.next_if_eq(&' ');
            }
            '\\' => new.extend([letter].into_iter().chain(letters.next())),
            _ => {
                in_string ^= letter == '"';
                new.push(letter);
            }
        }
    }
    new
}

impl Yaml {
    fn dump(&self, data: &Value) -> Result<String> {
        let style = yaml::Style {
            flow: match self.default_flow_style {
                None => yaml::Flow::Innermost,
                Some(true) => yaml::Flow::Always,
                Some(false) => yaml::Flow::Never,
            },
            sort_keys: self.sort_keys,
            indent: self.indent.into(),
            width: self.width,
            unicode: self.allow_unicode,
        };
        let text = yaml::dump(data, style)?;
        let text = text.strip_suffix('\n').unwrap_or(&text);
        let is_block = style.flow != yaml::Flow::Always
            && !text.starts_with(['{', '['])
            && matches!(data, Value::Map(_) | Value::List(_));
        let start = match (self.explicit_start, is_block) {
            (false, _) => "",
            (true, true) => "---\n",
            (true, false) => "--- ",
        };
        Ok(format!("{start}{text}"))
    }
}
