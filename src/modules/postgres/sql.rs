//! Quotes text for SQL, and reads the rows that come back.

use crate::function::prelude::*;

/// The server cuts a longer name short, and would then never find it again.
const LONGEST_NAME: usize = 63;

/// An identifier.
pub fn name(name: &str) -> Result<String> {
    if name.is_empty() || name.len() > LONGEST_NAME {
        return Err(Error::usage(format!(
            "{name:?} is not a valid name: it must have 1 to {LONGEST_NAME} bytes"
        )));
    }
    Ok(format!("\"{}\"", name.replace('"', "\"\"")))
}

/// A string literal that means the same whatever `standard_conforming_strings` is.
pub fn text(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// An argument that is given and not empty.
pub fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|value| !value.is_empty())
}

/// ` KEYWORD "name"`, or nothing.
pub fn name_clause(keyword: &str, argument: &Option<String>) -> Result<String> {
    given(argument).map_or(Ok(String::new()), |value| Ok(format!(" {keyword} {}", name(value)?)))
}

/// ` KEYWORD 'text'`, or nothing.
pub fn text_clause(keyword: &str, argument: &Option<String>) -> String {
    given(argument).map(|value| format!(" {keyword} {}", text(value))).unwrap_or_default()
}

/// The statement that prints a query's result for [`rows`]. The line break ends any comment.
pub fn copy(query: &str) -> String {
    format!("COPY ({query}\n) TO STDOUT WITH CSV HEADER")
}

/// Each row by column name. A null is an empty string, and as in Salt a row of one null is left out.
pub fn rows(csv: &str) -> Vec<Map> {
    let mut records = records(csv).into_iter();
    let header = records.next().unwrap_or_default();
    records.map(|record| header.iter().zip(record).collect()).collect()
}

fn records(csv: &str) -> Vec<Vec<String>> {
    let (mut records, mut record, mut field) = (Vec::new(), Vec::new(), String::new());
    let (mut quoted, mut previous) = (false, '\n');
    for letter in csv.chars() {
        match letter {
            '"' => {
                quoted = !quoted;
                field.extend((quoted && previous == '"').then_some('"'));
            }
            _ if quoted => field.push(letter),
            '\r' => continue,
            '\n' if previous == '\n' => {}
            ',' | '\n' => {
                record.push(std::mem::take(&mut field));
                records.extend((letter == '\n').then(|| std::mem::take(&mut record)));
            }
            _ => field.push(letter),
        }
        previous = letter;
    }
    records
}

/// The text in a column.
pub fn column<'a>(row: &'a Map, column: &str) -> &'a str {
    row.get_str(column).unwrap_or_default()
}

/// The list in a column that `array_to_json` made.
pub fn list(row: &Map, name: &str) -> Result<Vec<String>> {
    serde_json::from_str(column(row, name)).with_context(|| format!("psql gave no list for '{name}'"))
}

/// The rows by one of their columns, which they lose.
pub fn keyed(rows: Vec<Map>, key: &str) -> Map {
    rows.into_iter().map(|mut row| (row.remove(key), row)).collect()
}
