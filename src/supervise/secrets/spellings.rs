//! The forms in which a secret turns up in output.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lang::json;
use lang::value::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::texts::SHORTEST;

const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const RESERVED_IN_PATHS: &AsciiSet = &RESERVED_IN_URLS.remove(b'/');

/// Each line stands by itself, since a diff or an indent comes between them.
pub fn of(secret: &str) -> Vec<String> {
    let lines = secret.lines().map(str::trim).filter(|line| line.chars().count() >= SHORTEST);
    let mut spellings: Vec<String> = lines.flat_map(quoted).collect();
    if secret.trim().chars().count() >= SHORTEST {
        spellings.extend([secret.trim().to_owned(), BASE64_STANDARD.encode(secret)]);
    }
    spellings.sort_unstable();
    spellings.dedup();
    spellings
}

/// A line as it is, and as it stands in the quotes of JSON, Python, a log, YAML, a shell and a URL.
fn quoted(line: &str) -> [String; 10] {
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let in_json = |ascii| inside(json::dump(&line.into(), json::Style { ascii, ..json::Style::default() }));
    [
        line.to_owned(),
        in_json(false),
        in_json(true),
        inside(Value::from(line).repr().to_string()),
        line.replace('\\', r"\\").replace('\'', r"\'"),
        inside(format!("{line:?}")),
        line.replace('\'', "''"),
        line.replace('\'', r#"'"'"'"#),
        utf8_percent_encode(line, RESERVED_IN_URLS).to_string(),
        utf8_percent_encode(line, RESERVED_IN_PATHS).to_string(),
    ]
}
