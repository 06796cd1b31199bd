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
        spellings.extend(within_base64(secret.trim()));
    }
    spellings.sort_unstable();
    spellings.dedup();
    spellings
}

/// The letters that a secret alone decides in the base64 of a longer text, for each place in a group of three bytes.
fn within_base64(secret: &str) -> impl Iterator<Item = String> {
    let at = move |before: usize| {
        let encoded = BASE64_STANDARD.encode([&[0; 2][..before], secret.as_bytes()].concat());
        encoded[(before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6].to_owned()
    };
    // Fewer would occur by chance.
    (0..3).map(at).filter(|letters| letters.len() >= 7)
}

/// A line as it is, and as it stands in the quotes of JSON, Python, a log, YAML, a shell, HTML and a URL.
fn quoted(line: &str) -> [String; 15] {
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let in_json = |ascii| inside(json::dump(&line.into(), json::Style { ascii, ..json::Style::default() }));
    let in_url = |reserved| utf8_percent_encode(line, reserved).to_string();
    let in_script = |letter| "<>&'".contains(letter).then(|| format!(r"\u{:04x}", u32::from(letter)));
    [
        line.to_owned(),
        in_json(false),
        in_json(true),
        inside(Value::from(line).repr().to_string()),
        line.replace('\\', r"\\").replace('\'', r"\'"),
        inside(format!("{line:?}")),
        line.replace('\'', "''"),
        line.replace('\'', r#"'"'"'"#),
        escaped(&in_json(true), in_script),
        escaped(&in_json(false), in_yaml),
        escaped(line, in_html),
        lang::pattern::escape(line),
        in_url(RESERVED_IN_URLS),
        in_url(RESERVED_IN_URLS).replace("%20", "+"),
        in_url(RESERVED_IN_PATHS),
    ]
}

fn escaped(text: &str, escape: impl Fn(char) -> Option<String>) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        match escape(letter) {
            Some(escape) => out += &escape,
            None => out.push(letter),
        }
    }
    out
}

fn in_yaml(letter: char) -> Option<String> {
    match u32::from(letter) {
        ..0x80 => None,
        code @ 0x80..0x100 => Some(format!(r"\x{code:02X}")),
        code @ 0x100..0x1_0000 => Some(format!(r"\u{code:04X}")),
        code => Some(format!(r"\U{code:08X}")),
    }
}

fn in_html(letter: char) -> Option<String> {
    let entities = [('&', "amp"), ('<', "lt"), ('>', "gt"), ('"', "#34"), ('\'', "#39")];
    entities.iter().find(|(special, _)| *special == letter).map(|(_, name)| format!("&{name};"))
}
