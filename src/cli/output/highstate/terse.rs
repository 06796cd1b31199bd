//! A state on one line.

use lang::error::{Context, Result};
use lang::text::printable;
use lang::value::Value;

use super::settings::Settings;
use super::state::State;
use crate::cli::output::paint::{Colour, Painter};

/// What `state_tabular` asks for.
pub enum Shape {
    Sentence,
    Table,
    Custom(Vec<Part>),
}

/// A piece of a Python format string. Its arguments are the colour, name, module, function, outcome,
/// the end of the colour, and the report.
pub enum Part {
    Literal(char),
    Argument { index: usize, key: Option<String>, padding: Padding },
}

pub struct Padding {
    fill: char,
    align: char,
    width: u8,
}

impl Shape {
    pub fn read(setting: Option<&Value>) -> Result<Self> {
        let mut rest = match setting {
            Some(Value::Str(template)) => template.as_str(),
            Some(Value::Bool(true)) => return Ok(Self::Table),
            _ => return Ok(Self::Sentence),
        };
        let mut parts = Vec::new();
        while let Some(letter) = rest.chars().next() {
            let doubled = rest.starts_with("{{") || rest.starts_with("}}");
            if letter == '{' && !doubled {
                let (field, after) = rest[1..].split_once('}').context("a '{' is not closed")?;
                let unknown =
                    || format!("{{{field}}} is not a field such as {{1}}, {{4:>8}} or {{6[comment]}}");
                parts.push(Part::argument(field).with_context(unknown)?);
                rest = after;
            } else {
                parts.push(Part::Literal(letter));
                rest = &rest[letter.len_utf8() + usize::from(doubled)..];
            }
        }
        Ok(Self::Custom(parts))
    }
}

impl Part {
    fn argument(field: &str) -> Option<Self> {
        let (name, padding) = field.split_once(':').unwrap_or((field, ""));
        let name = name.strip_suffix("!s").unwrap_or(name);
        let (index, key) = match name.strip_prefix("6[") {
            Some(key) => (6, Some(key.strip_suffix(']')?.to_owned())),
            None => (name.parse().ok().filter(|&index| index <= 6)?, None),
        };
        Some(Self::Argument { index, key, padding: Padding::read(padding)? })
    }
}

impl Padding {
    fn read(spec: &str) -> Option<Self> {
        let (fill, align, width) = match spec.rfind(['<', '>', '^']) {
            Some(0) => (' ', spec.chars().next()?, &spec[1..]),
            Some(at) => (spec[..at].parse().ok()?, spec[at..].chars().next()?, &spec[at + 1..]),
            None => (' ', '<', spec),
        };
        Some(Self { fill, align, width: if width.is_empty() { 0 } else { width.parse().ok()? } })
    }

    fn apply(&self, text: &str) -> String {
        let spare = usize::from(self.width).saturating_sub(text.chars().count());
        let before = match self.align {
            '>' => spare,
            '^' => spare / 2,
            _ => 0,
        };
        let fill = |count| self.fill.to_string().repeat(count);
        fill(before) + text + &fill(spare - before)
    }
}

pub fn line(state: &State, colour: Colour, settings: &Settings, painter: Painter) -> String {
    let State { module, function, .. } = state;
    let name = if settings.by_id { &state.id } else { &state.name };
    let outcome = match state.result {
        Some(true) if state.changes().is_truthy() => "Changed",
        Some(true) => "Clean",
        Some(false) => "Failed",
        None => "Differs",
    };
    let timed = settings.profile && state.report.contains("start_time");
    let (started, duration) = (state.field("start_time"), state.field("duration"));
    let warnings =
        state.warnings().map(|text| painter.paint(Colour::LightRed, &format!("Warnings:\n{text}")));
    match &settings.shape {
        Shape::Sentence => {
            let times = if timed {
                format!(" - Started: {started} - Duration: {duration} ms")
            } else {
                String::new()
            };
            let text = format!(" Name: {name} - Function: {module}.{function} - Result: {outcome}{times}");
            format!("{} {}", warnings.unwrap_or_default(), painter.paint(colour, &text))
        }
        Shape::Table => {
            let times = if timed { format!("{started} [{duration:>7} ms] ") } else { String::new() };
            let text = format!("{times}{module:>10}.{function:<10} {outcome:7}   Name: {name}");
            warnings.map(|text| text + "\n").unwrap_or_default() + &painter.paint(colour, &text)
        }
        Shape::Custom(parts) => {
            let argument = |index, key: Option<&str>| match (index, key) {
                (_, Some(key)) => printable(&state.field(key)).into_owned(),
                (0, _) => painter.start(colour).into(),
                (1..=4, _) => printable([&**name, module, function, outcome][index - 1]).into_owned(),
                (5, _) => painter.end().into(),
                _ => Value::from(state.report.clone()).to_string(),
            };
            let expand = |part: &Part| match part {
                Part::Literal(letter) => letter.to_string(),
                Part::Argument { index, key, padding } => padding.apply(&argument(*index, key.as_deref())),
            };
            parts.iter().map(expand).collect()
        }
    }
}
