//! The `table` outputter: each list as a table, under the keys that lead to it.

use std::collections::{BTreeMap, BTreeSet};

use lang::text::printable;
use lang::value::{Map, Value};

use super::paint::{Colour, Painter};

/// `options` has Salt's `out.table.*` keys.
pub fn format(data: &Value, options: &Map, painter: Painter) -> String {
    let mut page = Page { text: String::new(), options, painter, left_out: 0 };
    page.value(data, page.number("nested_indent", 0));
    for key in ["rows_key", "labels_key", "title"].into_iter().filter(|key| page.option(key).is_some()) {
        tracing::warn!("saltern does not support the option 'out.table.{key}'");
    }
    if page.left_out > 0 {
        tracing::warn!("--out table shows only lists, and leaves out {} other value(s)", page.left_out);
    }
    page.text
}

struct Page<'a> {
    text: String,
    options: &'a Map,
    painter: Painter,
    left_out: usize,
}

/// The lines of one cell.
type Cell = Vec<String>;

impl<'a> Page<'a> {
    fn option(&self, key: &str) -> Option<&'a Value> {
        self.options.get(&format!("out.table.{key}")).filter(|value| !value.is_null())
    }

    fn number(&self, key: &str, usual: usize) -> usize {
        self.option(key).and_then(Value::as_i64).map_or(usual, |number| number.clamp(0, 10_000) as usize)
    }

    fn word(&self, key: &str, usual: &'a str) -> &'a str {
        self.option(key).and_then(Value::as_str).unwrap_or(usual)
    }

    fn value(&mut self, value: &Value, indent: usize) {
        match value {
            Value::List(items) => self.table(items, indent + 4),
            Value::Map(map) => {
                for (key, value) in map.sorted() {
                    self.line(indent, Colour::DarkGray, &key.text(), ":");
                    self.line(indent, Colour::DarkGray, "----------", "");
                    self.value(value, if value.as_list().is_some() { indent } else { indent + 4 });
                }
            }
            _ => self.left_out += 1,
        }
    }

    fn table(&mut self, items: &[Value], indent: usize) {
        let (rows, has_labels) = rows(items);
        let width = self.number("width", 50);
        let rows: Vec<Vec<Cell>> =
            rows.iter().map(|row| row.iter().map(|text| wrap(text, width)).collect()).collect();
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or_default()];
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths[column] = cell.iter().map(|line| line.chars().count()).fold(widths[column], usize::max);
        }
        if widths.is_empty() {
            return;
        }
        let (prefix, between, suffix) =
            (self.word("prefix", "| "), self.word("delim", " | "), self.word("suffix", " |"));
        let justify = self.word("justify", "center").to_lowercase();
        let lay_out = |row: &[Cell], line: usize| {
            let cell = |(column, &width): (usize, &usize)| {
                pad(
                    row.get(column).and_then(|cell| cell.get(line)).map_or("", String::as_str),
                    width,
                    &justify,
                )
            };
            [prefix, &widths.iter().enumerate().map(cell).collect::<Vec<_>>().join(between), suffix].concat()
        };
        let rule = self.word("row_delimiter", "-").repeat(lay_out(&[], 0).chars().count());
        let [has_rules, has_header] =
            ["separate_rows", "has_header"].map(|key| self.option(key).is_none_or(Value::is_truthy));
        if has_rules {
            self.line(indent, Colour::LightGray, &rule, "");
        }
        for (place, row) in rows.iter().enumerate() {
            for line in 0..row.iter().map(Vec::len).max().unwrap_or(1) {
                self.line(indent, Colour::White, &lay_out(row, line), "");
            }
            if has_rules || (place == 0 && has_labels && has_header) {
                self.line(indent, Colour::LightGray, &rule, "");
            }
        }
    }

    fn line(&mut self, indent: usize, colour: Colour, text: &str, suffix: &str) {
        self.text.extend(std::iter::repeat_n(' ', indent));
        self.text.extend([&self.painter.paint(colour, text), suffix, "\n"]);
    }
}

/// The texts of each row, and whether the first row is of labels. Mappings have a column for each key of any.
fn rows(items: &[Value]) -> (Vec<Vec<String>>, bool) {
    let Some(maps) = items.iter().map(Value::as_map).collect::<Option<Vec<_>>>() else {
        let cells = |item: &Value| {
            item.as_list().unwrap_or(std::slice::from_ref(item)).iter().map(Value::to_string).collect()
        };
        return (items.iter().map(cells).collect(), false);
    };
    let by_name = |map: &Map| map.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    let maps: Vec<BTreeMap<String, String>> = maps.into_iter().map(by_name).collect();
    let keys: BTreeSet<&String> = maps.iter().flat_map(|map| map.keys()).collect();
    let labels = keys.iter().map(|key| title(key)).collect();
    let rows =
        maps.iter().map(|map| keys.iter().map(|&key| map.get(key).cloned().unwrap_or_default()).collect());
    (std::iter::once(labels).chain(rows).collect(), true)
}

/// `recv-q` and `addr_family` become `Recv-Q` and `Addr Family`.
fn title(key: &str) -> String {
    let (mut label, mut in_word) = (String::new(), false);
    for letter in key.replace('_', " ").chars() {
        if in_word {
            label.extend(letter.to_lowercase())
        } else {
            label.extend(letter.to_uppercase())
        }
        in_word = letter.is_alphabetic();
    }
    label
}

/// Breaks at spaces only.
fn wrap(text: &str, width: usize) -> Cell {
    let mut lines = Vec::new();
    for paragraph in printable(text).split('\n') {
        let mut words = paragraph.split(' ');
        let mut line = words.next().unwrap_or_default().to_owned();
        for word in words {
            if line.chars().count() + word.chars().count() >= width {
                lines.push(std::mem::take(&mut line));
            } else {
                line.push(' ');
            }
            line += word;
        }
        lines.push(line);
    }
    lines
}

fn pad(text: &str, width: usize, justify: &str) -> String {
    let spare = width - text.chars().count();
    let left = match justify {
        "left" => 0,
        "right" => spare,
        // Python's way with an odd space.
        _ => spare / 2 + (spare & width & 1),
    };
    [&" ".repeat(left), text, &" ".repeat(spare - left)].concat()
}
