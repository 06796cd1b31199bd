//! An INI file as sections of options, with its remarks in their places.

use std::fmt::Write;

use lang::value::{Map, Value};

enum Line {
    Option {
        name: String,
        value: String,
    },
    /// A remark, a blank line, or anything else.
    Other(String),
}

#[derive(Default)]
pub struct Section(Vec<Line>);

pub struct Document<'a> {
    separator: &'a str,
    /// What comes before the first heading.
    pub top: Section,
    sections: Vec<(String, Section)>,
}

fn split<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let (name, value) = line.trim_start().split_once(separator)?;
    (!name.is_empty()).then(|| (name.trim_end(), value.trim_start()))
}

impl Section {
    fn read(&mut self, lines: &[&str], separator: &str) {
        let is_text = |line: &&str| !line.trim().is_empty();
        let (Some(first), Some(last)) = (lines.iter().position(is_text), lines.iter().rposition(is_text))
        else {
            return;
        };
        let mut option_indent = 0;
        for &line in &lines[first..=last] {
            let indent: usize = line
                .chars()
                .take_while(|it| it.is_whitespace())
                .map(|it| if it == '\t' { 4 } else { 1 })
                .sum();
            let is_remark = line.trim_start().starts_with(['#', ';']);
            match (self.0.last_mut(), split(line, separator)) {
                (Some(Line::Option { value, .. }), _) if indent > option_indent && !is_remark => {
                    value.extend(["\n", line])
                }
                (_, Some((name, value))) if !is_remark => {
                    option_indent = indent;
                    self.add(name, value.to_owned(), separator);
                }
                _ => self.0.push(Line::Other(line.to_owned())),
            }
        }
    }

    /// An option takes the place of a remark that is that option commented out.
    fn add(&mut self, name: &str, value: String, separator: &str) {
        let is_it = |text: &str| {
            text.starts_with('#')
                && split(text.trim_start_matches('#'), separator).is_some_and(|it| it.0 == name)
        };
        let remark = self.0.iter().position(|line| matches!(line, Line::Other(text) if is_it(text)));
        let option = Line::Option { name: name.to_owned(), value };
        match remark.filter(|_| self.get(name).is_none()) {
            Some(at) => self.0[at] = option,
            None => self.0.push(option),
        }
    }

    fn options(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|line| {
            if let Line::Option { name, value } = line { Some((&**name, &**value)) } else { None }
        })
    }

    /// Of an option that repeats, the last.
    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.options().rfind(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub fn to_map(&self) -> Map {
        self.options().collect()
    }

    pub fn remove(&mut self, wanted: &str) -> Option<String> {
        let old = self.get(wanted)?.to_owned();
        self.0.retain(|line| !matches!(line, Line::Option { name, .. } if name == wanted));
        Some(old)
    }

    /// Returns the change, if it is one. An option that repeats is left with one line.
    fn set(&mut self, wanted: &str, new: &Value, separator: &str) -> Option<Map> {
        let (old, new) = (self.get(wanted).map(str::to_owned), new.to_string());
        if old.as_ref() == Some(&new) {
            return None;
        }
        match self.0.iter().position(|line| matches!(line, Line::Option { name, .. } if name == wanted)) {
            Some(at) => {
                self.remove(wanted);
                self.0.insert(at, Line::Option { name: wanted.to_owned(), value: new.clone() });
            }
            None => self.add(wanted, new.clone(), separator),
        }
        Some(change(old, new))
    }

    fn write(&self, joint: &str, out: &mut String) {
        for line in &self.0 {
            match line {
                Line::Option { name, value } => out.extend([name, joint, value, "\n"]),
                Line::Other(text) => out.extend([text, "\n"]),
            }
        }
    }
}

pub fn change(before: impl Into<Value>, after: impl Into<Value>) -> Map {
    lang::map! { "before" => before, "after" => after }
}

impl<'a> Document<'a> {
    pub fn parse(text: &str, separator: &'a str) -> Self {
        let heading = |line: &str| {
            Some(line.trim().strip_prefix('[')?.strip_suffix(']')?.to_owned()).filter(|it| !it.is_empty())
        };
        let mut document = Self { separator, top: Section::default(), sections: Vec::new() };
        let lines: Vec<&str> = text.lines().collect();
        for part in lines.chunk_by(|_, next| heading(next).is_none()) {
            match heading(part[0]) {
                Some(name) => document.section_or_new(&name).read(&part[1..], separator),
                None => document.top.read(part, separator),
            }
        }
        document
    }

    pub fn section(&mut self, wanted: &str) -> Option<&mut Section> {
        self.sections.iter_mut().find(|(name, _)| name == wanted).map(|(_, section)| section)
    }

    fn section_or_new(&mut self, wanted: &str) -> &mut Section {
        match self.sections.iter().position(|(name, _)| name == wanted) {
            Some(at) => &mut self.sections[at].1,
            None => &mut self.sections.push_mut((wanted.to_owned(), Section::default())).1,
        }
    }

    pub fn remove_section(&mut self, wanted: &str) -> Option<Map> {
        let at = self.sections.iter().position(|(name, _)| name == wanted)?;
        Some(self.sections.remove(at).1.to_map())
    }

    /// The options at the top, and a mapping for each section.
    pub fn to_map(&self) -> Map {
        let mut all = self.top.to_map();
        all.extend(self.sections.iter().map(|(name, section)| (name, section.to_map())));
        all
    }

    /// `wanted` has the form of `to_map`, and so have the changes that are returned.
    pub fn set(&mut self, wanted: &Map) -> Map {
        let (separator, mut changes) = (self.separator, Map::new());
        for (key, value) in wanted {
            let name = key.to_string();
            let Value::Map(options) = value else {
                changes.extend(self.top.set(&name, value, separator).map(|change| (name, change)));
                continue;
            };
            let is_new = self.section(&name).is_none();
            let section = self.section_or_new(&name);
            let set = |(key, value): (&Value, _)| {
                Some((key.to_string(), section.set(&key.text(), value, separator)?))
            };
            let changed: Map = options.iter().filter_map(set).collect();
            if is_new {
                changes.insert(name, change((), section.to_map()));
            } else if !changed.is_empty() {
                changes.insert(name, changed);
            }
        }
        changes
    }

    /// With even spacing, and a blank line before each heading.
    pub fn write(&self, no_spaces: bool) -> String {
        let joint = match self.separator.trim() {
            "" => self.separator.chars().take(1).collect(),
            sign if no_spaces => sign.to_owned(),
            sign => format!(" {sign} "),
        };
        let mut out = String::new();
        self.top.write(&joint, &mut out);
        for (name, section) in &self.sections {
            let gap = if out.is_empty() { "" } else { "\n" };
            let _ = writeln!(out, "{gap}[{name}]");
            section.write(&joint, &mut out);
        }
        out
    }
}
