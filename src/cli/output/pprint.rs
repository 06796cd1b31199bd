//! Values as Python's `pprint` lays them out: on one line if they fit, and otherwise an item a line.

use lang::value::Value;

use super::wrap;

const WIDTH: usize = 80;

/// `step` is how far each level is indented.
pub fn format(value: &Value, step: usize) -> String {
    let mut printer = Printer { text: String::new(), step };
    let outermost = Place { column: 0, reserved: 0 };
    match value {
        // Python joins adjacent literals only within brackets.
        Value::Str(_) | Value::Bytes(_) if !outermost.fits(value) => {
            printer.value(value, Place { column: 1, reserved: 1 });
            if printer.text.contains('\n') { format!("({})", printer.text) } else { printer.text }
        }
        _ => {
            printer.value(&sorted(value), outermost);
            printer.text
        }
    }
}

fn sorted(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(sorted).collect(),
        Value::Map(map) => {
            Value::Map(map.sorted().into_iter().map(|(key, item)| (key, sorted(item))).collect())
        }
        other => other.clone(),
    }
}

/// Where a value starts, and how many closing marks must follow it on its last line.
#[derive(Clone, Copy)]
struct Place {
    column: usize,
    reserved: usize,
}

impl Place {
    fn fits(self, value: &Value) -> bool {
        /// Fails once the line is full, so that measuring a large value costs no more than a small one.
        struct Room(usize);

        impl std::fmt::Write for Room {
            fn write_str(&mut self, text: &str) -> std::fmt::Result {
                self.0 = self.0.checked_sub(text.chars().count()).ok_or(std::fmt::Error)?;
                Ok(())
            }
        }

        let mut room = Room(WIDTH.saturating_sub(self.column + self.reserved));
        std::fmt::write(&mut room, format_args!("{}", value.repr())).is_ok()
    }

    fn unless_last(self, last: bool) -> Self {
        Self { reserved: if last { self.reserved } else { 0 }, ..self }
    }
}

struct Printer {
    text: String,
    step: usize,
}

impl Printer {
    fn value(&mut self, value: &Value, place: Place) {
        match value {
            _ if place.fits(value) => self.text += &value.repr().to_string(),
            Value::List(items) => self.collection(['[', ']'], items.iter().map(|item| (None, item)), place),
            Value::Map(map) => {
                self.collection(['{', '}'], map.iter().map(|(key, item)| (Some(key), item)), place)
            }
            Value::Str(text) if !text.is_empty() => self.literals(split_text(text, place), place),
            Value::Bytes(bytes) if !bytes.is_empty() => {
                self.literals(
                    pack(bytes.chunks(4).collect(), place, |run| Value::Bytes(run.concat())),
                    place,
                );
            }
            _ => self.text += &value.repr().to_string(),
        }
    }

    fn collection<'a>(
        &mut self,
        [open, close]: [char; 2],
        entries: impl ExactSizeIterator<Item = (Option<&'a Value>, &'a Value)>,
        place: Place,
    ) {
        let (count, column) = (entries.len(), place.column + self.step);
        self.text.push(open);
        self.text += &" ".repeat(self.step.saturating_sub(1));
        for (index, (key, item)) in entries.enumerate() {
            if index > 0 {
                self.text.push(',');
                self.new_line(column);
            }
            let label = key.map(|key| format!("{}: ", key.repr())).unwrap_or_default();
            self.text += &label;
            let reserved = if index + 1 == count { place.reserved + 1 } else { 1 };
            self.value(item, Place { column: column + label.chars().count(), reserved });
        }
        self.text.push(close);
    }

    fn literals(&mut self, literals: Vec<Value>, place: Place) {
        for (index, literal) in literals.iter().enumerate() {
            if index > 0 {
                self.new_line(place.column);
            }
            self.text += &literal.repr().to_string();
        }
    }

    fn new_line(&mut self, column: usize) {
        self.text.push('\n');
        // A huge key must not multiply the size of everything under it.
        self.text += &" ".repeat(column.min(1024));
    }
}

/// Splits after each line, and between the words of a line that is too long.
fn split_text(text: &str, place: Place) -> Vec<Value> {
    let lines: Vec<_> = wrap::whole_lines(text).collect();
    let split = |(index, line)| {
        pack(words(line), place.unless_last(index + 1 == lines.len()), |run| run.concat().into())
    };
    lines.iter().copied().enumerate().flat_map(split).collect()
}

/// Each word with the white space that follows it.
fn words(mut line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while !line.is_empty() {
        let rest = line.trim_start_matches(|it: char| !it.is_whitespace()).trim_start();
        words.push(&line[..line.len() - rest.len()]);
        line = rest;
    }
    words
}

/// Joins as many parts into each literal as fit on a line.
fn pack<T>(parts: Vec<T>, place: Place, join: impl Fn(&[T]) -> Value) -> Vec<Value> {
    let (mut literals, mut start) = (Vec::new(), 0);
    for next in 1..parts.len() {
        if !place.unless_last(next + 1 == parts.len()).fits(&join(&parts[start..=next])) {
            literals.push(join(&parts[start..next]));
            start = next;
        }
    }
    literals.push(join(&parts[start..]));
    literals
}
