//! The `nested` outputter: any value as an indented outline.

use lang::value::{Map, Value};

use super::paint::{Colour, Painter};
use super::wrap;

/// `frame` replaces the usual colours of keys and rules.
pub fn format(value: &Value, indent: usize, painter: Painter, frame: Option<Colour>) -> String {
    let mut outline = Outline { text: String::new(), painter, frame };
    outline.value(value, indent, "");
    outline.text.truncate(outline.text.trim_end().len());
    outline.text
}

struct Outline {
    text: String,
    painter: Painter,
    frame: Option<Colour>,
}

impl Outline {
    fn value(&mut self, value: &Value, indent: usize, bullet: &str) {
        match value {
            Value::Str(text) => self.paragraph(text, indent, bullet),
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.paragraph(text, indent, bullet),
                Err(_) => self.paragraph(&value.text(), indent, bullet),
            },
            Value::List(items) => items.iter().for_each(|item| self.item(item, indent)),
            Value::Map(map) => self.map(map, indent),
            scalar => self.line(indent, Colour::LightYellow, &format!("{bullet}{scalar}"), ""),
        }
    }

    fn paragraph(&mut self, text: &str, indent: usize, bullet: &str) {
        for (index, line) in wrap::lines(text).enumerate() {
            let margin = if index == 0 { bullet } else { &"  "[..bullet.len()] };
            self.line(indent, Colour::Green, &[margin, line].concat(), "");
        }
    }

    fn item(&mut self, item: &Value, indent: usize) {
        if matches!(item, Value::List(_) | Value::Map(_)) {
            self.line(indent, self.frame.unwrap_or(Colour::Green), "|_", "");
            self.value(item, indent + 2, "");
        } else {
            self.value(item, indent, "- ");
        }
    }

    fn map(&mut self, map: &Map, indent: usize) {
        let colour = self.frame.unwrap_or(Colour::Cyan);
        if indent > 0 {
            self.line(indent, colour, "----------", "");
        }
        let mut entries = map.sorted();
        // Keys sort by size only if all of them are numbers.
        if map.keys().any(|key| key.as_f64().is_none()) {
            entries.sort_by(|(a, _), (b, _)| a.text().cmp(&b.text()));
        }
        for (key, value) in entries {
            self.line(indent, colour, &key.text(), ":");
            self.value(value, indent + 4, "");
        }
    }

    fn line(&mut self, indent: usize, colour: Colour, text: &str, suffix: &str) {
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.text.extend([&self.painter.paint(colour, text), suffix, "\n"]);
    }
}
