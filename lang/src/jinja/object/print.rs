//! Values as text: Python's `str` and `repr`, and Salt's variant for `{{ }}`.

use std::borrow::Cow;
use std::fmt::Write;

use compact_str::ToCompactString;

use super::{Dict, Kind, Obj, Part};
use crate::error::Result;
use crate::jinja::eval::Native;
use crate::jinja::limits;
use crate::value::{Value, float_repr};

struct Printer<'o> {
    out: &'o mut String,
    /// Salt writes a dict's strings so that YAML reads their line breaks and tabs back.
    for_yaml: bool,
}

impl Obj {
    /// Appends the value as `{{ }}` does.
    pub fn print(&self, out: &mut String) -> Result<()> {
        Printer { out, for_yaml: true }.str(self)
    }

    /// Appends Python's `str()`.
    pub fn write(&self, out: &mut String) -> Result<()> {
        Printer { out, for_yaml: false }.str(self)
    }

    /// Python's `str()`.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        if let Some(text) = self.as_str() {
            return Ok(text.into());
        }
        let mut out = String::new();
        self.write(&mut out)?;
        Ok(out.into())
    }

    pub fn repr(&self) -> Result<String> {
        let mut out = String::new();
        Printer { out: &mut out, for_yaml: false }.repr(self, 0)?;
        Ok(out)
    }

    /// The value as HTML.
    pub fn escaped(&self) -> Result<Self> {
        if let Self::Markup(_) = self {
            return Ok(self.clone());
        }
        let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
        let html = entities
            .iter()
            .fold(self.text()?.into_owned(), |text, (letter, entity)| text.replace(*letter, entity));
        limits::text(html.len()).map(|()| Self::Markup(html.into()))
    }
}

impl Printer<'_> {
    fn put(&mut self, text: &str) -> Result<()> {
        limits::text(self.out.len() + text.len()).map(|()| self.out.push_str(text))
    }

    fn str(&mut self, value: &Obj) -> Result<()> {
        match value.defined()? {
            Obj::Blank => Ok(()),
            Obj::Str(text) | Obj::Markup(text) => self.put(text),
            Obj::Native(native) if let Native::Module(module) = &**native => self.put(&module.text),
            _ => self.repr(value, 0),
        }
    }

    fn repr(&mut self, value: &Obj, depth: usize) -> Result<()> {
        match value {
            // Python would print the word `Undefined`, and the fault would reach a file unnoticed.
            Obj::Undefined(_) => value.defined().map(drop),
            Obj::Blank => self.put("Undefined"),
            // Dividing 128 bits is several times as slow.
            Obj::Int(number) if let Ok(small) = i64::try_from(*number) => {
                self.put(&small.to_compact_string())
            }
            Obj::Int(number) => self.put(&number.to_compact_string()),
            Obj::Float(number) => self.put(&float_repr(*number)),
            Obj::Str(text) | Obj::Markup(text) => self.put(&Value::from(&**text).repr().to_string()),
            Obj::None | Obj::Bool(_) | Obj::Bytes(_) => self.put(&value.to_value()?.to_string()),
            Obj::Seq(seq) => match seq.kind {
                Kind::Range { start, stop, step: 1 } => self.put(&format!("range({start}, {stop})")),
                Kind::Range { start, stop, step } => self.put(&format!("range({start}, {stop}, {step})")),
                Kind::List | Kind::Generator => self.items("[", &seq.items.borrow(), "]", depth),
                _ => self.items("(", &seq.items.borrow(), if seq.len() == 1 { ",)" } else { ")" }, depth),
            },
            Obj::Dict(dict) => self.dict(dict, depth),
            Obj::View(Part::Keys, _) => self.items("dict_keys([", &value.items()?, "])", depth),
            Obj::View(Part::Values, _) => self.items("dict_values([", &value.items()?, "])", depth),
            Obj::View(Part::Items, _) => self.items("dict_items([", &value.items()?, "])", depth),
            Obj::Native(native) => match &**native {
                Native::Namespace(dict) => {
                    self.put("<Namespace ")?;
                    self.dict(dict, depth)?;
                    self.put(">")
                }
                Native::Macro(closure) => self.put(&format!("<Macro '{}'>", closure.definition.name)),
                other => self.put(&format!("<{}>", other.kind())),
            },
        }
    }

    fn items(&mut self, open: &str, items: &[Obj], close: &str, depth: usize) -> Result<()> {
        self.put(open)?;
        for (index, item) in items.iter().enumerate() {
            self.put(if index == 0 { "" } else { ", " })?;
            self.repr(item, limits::deeper(depth)?)?;
        }
        self.put(close)
    }

    fn dict(&mut self, dict: &Dict, depth: usize) -> Result<()> {
        self.put("{")?;
        for (index, (key, value)) in dict.pairs().iter().enumerate() {
            self.put(if index == 0 { "" } else { ", " })?;
            self.repr(key, limits::deeper(depth)?)?;
            self.put(": ")?;
            match value.as_str().filter(|text| self.for_yaml && text.contains(['\n', '\r', '\t'])) {
                Some(text) => self.put(&double_quoted(text, true))?,
                None => self.repr(value, limits::deeper(depth)?)?,
            }
        }
        self.put("}")
    }
}

/// A YAML string in double quotes, on one line. With `unicode`, letters outside ASCII stay as they are.
pub fn double_quoted(text: &str, unicode: bool) -> String {
    const SHORT: [(&str, &str); 2] =
        [("\0\u{7}\u{8}\t\n\u{b}\u{c}\r\u{1b}\"\\", "0abtnvfre\"\\"), ("\u{85}\u{2028}\u{2029}", "NLP")];
    let mut out = String::from('"');
    for letter in text.chars() {
        let mut short = SHORT.iter().flat_map(|(letters, names)| letters.chars().zip(names.chars()));
        let code = u32::from(letter);
        let _ = match (short.find(|(it, _)| *it == letter), letter) {
            (Some((_, name)), _) => write!(out, "\\{name}"),
            (_, ' '..='~') => out.write_char(letter),
            (_, '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}') if unicode => out.write_char(letter),
            (_, '\u{a0}') => out.write_str("\\_"),
            (_, '\0'..='\u{ff}') => write!(out, "\\x{code:02X}"),
            (_, '\0'..='\u{ffff}') => write!(out, "\\u{code:04X}"),
            _ => write!(out, "\\U{code:08X}"),
        };
    }
    out + "\""
}
