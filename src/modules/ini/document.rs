//! An INI file as sections of options, with its remarks in their places.

use std::collections::VecDeque;
use std::fmt::Write;

use foldhash::HashMap;
use indexmap::IndexMap;
use lang::value::{Map, Value};

use crate::tools::files::verbatim;

enum Line {
    Option {
        name: String,
        value: String,
    },
    /// A remark, a blank line, or anything else.
    Other(String),
    /// Keeps the places of the lines after it.
    Removed,
}

impl Line {
    fn option(&self) -> Option<(&str, &str)> {
        if let Self::Option { name, value } = self { Some((name, value)) } else { None }
    }
}

#[derive(Default)]
pub struct Section {
    lines: Vec<Line>,
    /// Where the lines of each option are.
    places: HashMap<String, Vec<usize>>,
    /// Where each option is commented out.
    remarks: HashMap<String, VecDeque<usize>>,
}

pub struct Document<'a> {
    separator: &'a str,
    /// What comes before the first heading.
    pub top: Section,
    /// One that is removed leaves a gap, so that the others need not move.
    sections: IndexMap<String, Option<Section>>,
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
            match (self.lines.last_mut(), split(line, separator)) {
                (Some(Line::Option { value, .. }), _) if indent > option_indent && !is_remark => {
                    value.extend(["\n", line])
                }
                (_, Some((name, value))) if !is_remark => {
                    option_indent = indent;
                    self.add(name, value.to_owned());
                }
                _ => self.add_other(line, separator),
            }
        }
    }

    fn add_other(&mut self, line: &str, separator: &str) {
        if line.starts_with('#')
            && let Some((name, _)) = split(line.trim_start_matches('#'), separator)
        {
            self.remarks.entry(name.to_owned()).or_default().push_back(self.lines.len());
        }
        self.lines.push(Line::Other(line.to_owned()));
    }

    /// An option takes the place of a remark that is that option commented out.
    fn add(&mut self, name: &str, value: String) {
        let places = self.places.entry(name.to_owned()).or_default();
        let remark = self.remarks.get_mut(name).filter(|_| places.is_empty()).and_then(VecDeque::pop_front);
        places.push(remark.unwrap_or(self.lines.len()));
        let option = Line::Option { name: name.to_owned(), value };
        match remark {
            Some(at) => self.lines[at] = option,
            None => self.lines.push(option),
        }
    }

    /// Of an option that repeats, the last.
    fn get(&self, name: &str) -> Option<&str> {
        self.lines[*self.places.get(name)?.last()?].option().map(|(_, value)| value)
    }

    pub fn to_map(&self) -> Map {
        self.lines
            .iter()
            .filter_map(Line::option)
            .map(|(name, value)| (name, verbatim::shown(value)))
            .collect()
    }

    pub fn remove(&mut self, name: &str) -> Option<String> {
        let old = verbatim::shown(self.get(name)?);
        self.places.remove(name)?.into_iter().for_each(|at| self.lines[at] = Line::Removed);
        Some(old)
    }

    /// Returns the change, if it is one. An option that repeats is left with one line.
    fn set(&mut self, name: &str, new: &Value) -> Option<Map> {
        let new = new.to_string();
        let old = match self.get(name) {
            Some(old) if old == new => return None,
            old => old.map(verbatim::shown),
        };
        match self.places.get_mut(name) {
            Some(places) => {
                places.drain(1..).for_each(|at| self.lines[at] = Line::Removed);
                self.lines[places[0]] = Line::Option { name: name.to_owned(), value: new.clone() };
            }
            None => self.add(name, new.clone()),
        }
        Some(change(old, new))
    }

    fn write(&self, joint: &str, out: &mut String) {
        for line in &self.lines {
            match line {
                Line::Option { name, value } => out.extend([name, joint, value, "\n"]),
                Line::Other(text) => out.extend([text, "\n"]),
                Line::Removed => {}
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
        let mut document = Self { separator, top: Section::default(), sections: IndexMap::new() };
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
        self.sections.get_mut(wanted)?.as_mut()
    }

    fn section_or_new(&mut self, wanted: &str) -> &mut Section {
        self.sections.entry(wanted.to_owned()).or_default().get_or_insert_default()
    }

    fn sections(&self) -> impl Iterator<Item = (&String, &Section)> {
        self.sections.iter().filter_map(|(name, section)| Some((name, section.as_ref()?)))
    }

    pub fn remove_section(&mut self, wanted: &str) -> Option<Map> {
        Some(self.sections.get_mut(wanted)?.take()?.to_map())
    }

    /// The options at the top, and a mapping for each section.
    pub fn to_map(&self) -> Map {
        let mut all = self.top.to_map();
        all.extend(self.sections().map(|(name, section)| (name, section.to_map())));
        all
    }

    /// `wanted` has the form of `to_map`, and so have the changes that are returned.
    pub fn set(&mut self, wanted: &Map) -> Map {
        let mut changes = Map::new();
        for (key, value) in wanted {
            let name = key.to_string();
            let Value::Map(options) = value else {
                changes.extend(self.top.set(&name, value).map(|change| (name, change)));
                continue;
            };
            let is_new = self.section(&name).is_none();
            let section = self.section_or_new(&name);
            let set = |(key, value): (&Value, _)| Some((key.to_string(), section.set(&key.text(), value)?));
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
        for (name, section) in self.sections() {
            let gap = if out.is_empty() { "" } else { "\n" };
            let _ = writeln!(out, "{gap}[{name}]");
            section.write(&joint, &mut out);
        }
        out
    }
}
