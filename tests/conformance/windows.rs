//! Windows has no modes or numbered owners, and has a separator and a line end of its own.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::case::ROOT;

pub const PYTHON: &str = "python";

pub fn set_usual_umask() {}

pub fn is_root() -> bool {
    false
}

/// With forward slashes, the path can stand in YAML and JSON as it is.
pub fn prepare_root(folder: &Path) -> std::io::Result<PathBuf> {
    Ok(folder.to_string_lossy().replace('\\', "/").into())
}

/// With either separator, also as JSON escapes it. A glob leaves the one after the drive as it was given.
pub fn mark_root(text: &str, root: &str) -> String {
    let (drive, below) = root.split_once('/').unwrap_or_default();
    let forms = [("/", "/"), (r"\", r"\"), (r"\\", r"\\"), ("/", r"\"), ("/", r"\\")];
    let forms = forms.map(|(first, others)| [drive, first, &below.replace('/', others)].concat());
    forms.iter().fold(text.to_owned(), |text, form| text.replace(form, ROOT))
}

/// Takes out what differs from Unix by nature: the modes of files, line ends, and the separator in a case's paths.
pub fn level(results: &mut Value) {
    fn text(text: &str) -> String {
        let text = text.replace("\r\n", "\n");
        if text.contains(ROOT) { text.replace('\\', "/") } else { text }
    }
    fn within(value: &Value) -> Value {
        let is_mode =
            |key: &str, item: &Value| key == "mode" && matches!(item.as_str(), Some("0644" | "0755"));
        match value {
            Value::Object(map) => map
                .iter()
                .filter(|(key, item)| !is_mode(key, item))
                .map(|(key, item)| (text(key), within(item)))
                .collect(),
            Value::Array(items) => items.iter().map(within).collect(),
            Value::String(it) => text(it).into(),
            other => other.clone(),
        }
    }
    if let Some(Value::Object(files)) = results.get_mut("work") {
        *files =
            std::mem::take(files).into_iter().map(|(path, entry)| (path.replace('\\', "/"), entry)).collect();
    }
    *results = within(results);
}

pub fn access(_: &Metadata) -> Value {
    json!({})
}
