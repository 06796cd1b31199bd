//! INI files as Python's `configparser` writes and reads them.

use lang::bail;
use lang::error::{Context, Error, Result};
use lang::text::MAX_SOURCE;
use lang::value::{Map, Value};

use super::Purpose;
use crate::arguments;
use crate::function::Given;

/// How many `%(name)s` may lead one to another.
const MAX_DEPTH: usize = 10;

arguments! {
    pub(super) struct Dialect {
        defaults: Option<Map>,
        allow_no_value: bool = false,
        delimiters: Option<Vec<String>>,
        comment_prefixes: Option<Vec<String>>,
        inline_comment_prefixes: Option<Vec<String>>,
        strict: bool = true,
        empty_lines_in_values: bool = true,
        default_section: String = "DEFAULT",
        interpolation: Given,
    }
}

/// The option that a deeper line would continue.
struct Open {
    key: String,
    indent: usize,
    lines: Vec<String>,
}

fn given_or<'a>(given: &'a Option<Vec<String>>, usual: [&'a str; 2]) -> Vec<&'a str> {
    given.as_ref().map_or_else(|| usual.into(), |given| given.iter().map(String::as_str).collect())
}

/// Keys are in lower case, and values are text or null.
fn normalized(options: &Map) -> impl Iterator<Item = (String, Value)> {
    let text = |value: &Value| if value.is_null() { Value::Null } else { value.to_string().into() };
    options.iter().map(move |(key, value)| (key.text().to_lowercase(), text(value)))
}

impl Dialect {
    fn defaults(&self) -> Map {
        self.defaults.iter().flat_map(normalized).collect()
    }

    pub fn dump(&self, data: &Value) -> Result<String> {
        let data =
            data.as_map().with_context(|| format!("configparser needs a mapping, not {}", data.kind()))?;
        let mut sections = Map::new();
        sections.insert(&self.default_section, self.defaults());
        for (name, options) in data {
            let options =
                options.as_map().with_context(|| format!("the section '{name}' is not a mapping"))?;
            sections.child(name.to_string()).extend(normalized(options));
        }
        sections.retain(|name, options| options.is_truthy() || *name != *self.default_section);
        let delimiter = *given_or(&self.delimiters, ["=", ":"]).first().context("'delimiters' is empty")?;
        let mut out = String::new();
        for (name, options) in &sections {
            out += &format!("[{}]\n", one_line(name)?);
            for (key, value) in options.as_map().into_iter().flatten() {
                out += &one_line(key)?;
                if !value.is_null() {
                    let value = value.text().replace("\r\n", "\n").replace(['\n', '\r'], "\n\t");
                    out.extend([" ", delimiter, " ", &value]);
                } else if !self.allow_no_value {
                    bail!("'{key}' in the section '{name}' has no value, and allow_no_value is not set");
                }
                out.push('\n');
            }
            out.push('\n');
        }
        Ok(out)
    }

    /// Each section has the defaults too.
    pub fn load(&self, text: &str, file: &str, purpose: Purpose) -> Result<Value> {
        if self.interpolation.0.as_ref().is_some_and(Value::is_truthy) {
            return Err(Error::usage("'interpolation' can only be null, which turns it off"));
        }
        let mut sections = self.parse(text, file)?;
        let mut defaults = self.defaults();
        defaults.extend(sections.child(&self.default_section).iter());
        sections.remove(&self.default_section);
        let complete = |(name, own): (&Value, &Value)| {
            let mut options = defaults.clone();
            options.extend(own.as_map().into_iter().flatten());
            let mut filled = Map::new();
            for (key, value) in &options {
                let mut value = value.clone();
                if self.interpolation.0.is_none() {
                    let text = interpolate(value.as_str().unwrap_or_default(), &options, purpose, 0);
                    value = text.with_context(|| format!("{file}: '{key}' in the section '{name}'"))?.into();
                }
                filled.insert(key, value);
            }
            Ok((name.clone(), filled))
        };
        sections.iter().map(complete).collect::<Result<Map>>().map(Value::from)
    }

    fn parse(&self, text: &str, file: &str) -> Result<Map> {
        let delimiters = given_or(&self.delimiters, ["=", ":"]);
        let (mut sections, mut section, mut open) = (Map::new(), None::<String>, None::<Open>);
        let close = |sections: &mut Map, section: &Option<String>, open: Option<Open>| {
            if let Some((section, Open { key, lines, .. })) = section.as_ref().zip(open) {
                sections.child(section).insert(key, lines.join("\n").trim_end());
            }
        };
        for (at, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let bad = |cause: String| Error::new(cause).at(file, at + 1, text);
            let (bare, indent) = (self.without_comment(line).trim(), line.len() - line.trim_start().len());
            match &mut open {
                Some(open) if bare.is_empty() && !self.empty_lines_in_values => open.indent = usize::MAX,
                Some(open) if line.trim().is_empty() => open.lines.push(String::new()),
                _ if bare.is_empty() => {}
                Some(open) if indent > open.indent => open.lines.push(bare.to_owned()),
                _ => {
                    close(&mut sections, &section, open.take());
                    if let Some((name, _)) = bare.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
                        if self.strict && sections.contains(name) && name != self.default_section {
                            return Err(bad(format!("the section '{name}' is there twice")));
                        }
                        sections.child(name);
                        section = Some(name.to_owned());
                        continue;
                    }
                    let name = section.as_ref().ok_or_else(|| bad("there is no section yet".into()))?;
                    let pair =
                        delimiters.iter().filter_map(|it| bare.split_once(it)).min_by_key(|it| it.0.len());
                    let key = pair.map_or(bare, |(key, _)| key).trim_end().to_lowercase();
                    if key.is_empty() || (pair.is_none() && !self.allow_no_value) {
                        return Err(bad("expected a key and a value".into()));
                    }
                    if sections.child(name).insert(&key, ()).is_some() && self.strict {
                        return Err(bad(format!("'{key}' is in the section '{name}' twice")));
                    }
                    open = pair.map(|(_, value)| Open { key, indent, lines: vec![value.trim().to_owned()] });
                }
            }
        }
        close(&mut sections, &section, open);
        Ok(sections)
    }

    fn without_comment<'a>(&self, line: &'a str) -> &'a str {
        if given_or(&self.comment_prefixes, ["#", ";"]).iter().any(|it| line.trim_start().starts_with(it)) {
            return "";
        }
        let starts = self.inline_comment_prefixes.iter().flatten().flat_map(|it| line.match_indices(it));
        let starts =
            starts.map(|(at, _)| at).filter(|&at| at == 0 || line[..at].ends_with(char::is_whitespace));
        &line[..starts.min().unwrap_or(line.len())]
    }
}

fn one_line(name: &Value) -> Result<String> {
    if name.text().contains(['\n', '\r']) {
        bail!("the name {} has a line break", name.repr());
    }
    Ok(name.to_string())
}

/// Fills in each `%(name)s`. Any other percent sign stands for itself.
fn interpolate(mut text: &str, options: &Map, purpose: Purpose, depth: usize) -> Result<String> {
    let mut out = String::new();
    while let Some((before, after)) = text.split_once('%') {
        out += before;
        if let Some(rest) = after.strip_prefix('%') {
            out += if purpose == Purpose::Rewrite { "%%" } else { "%" };
            text = rest;
        } else if let Some((name, rest)) = after.strip_prefix('(').and_then(|it| it.split_once(")s")) {
            let value = options.get_str(&name.to_lowercase());
            let value = value.with_context(|| format!("there is no '{name}' to fill in"))?;
            if depth == MAX_DEPTH || out.len() as u64 > MAX_SOURCE {
                bail!("there is no end to filling in '{name}'");
            }
            out += &interpolate(value, options, purpose, depth + 1)?;
            text = rest;
        } else {
            out.push('%');
            text = after;
        }
    }
    Ok(out + text)
}
