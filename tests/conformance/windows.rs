//! Windows has no modes or numbered owners, so the cases that compare them are ignored.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub const PYTHON: &str = "python";

pub fn set_usual_umask() {}

pub fn is_root() -> bool {
    false
}

/// With forward slashes, the path can stand in YAML and JSON as it is.
pub fn prepare_root(folder: &Path) -> std::io::Result<PathBuf> {
    Ok(folder.to_string_lossy().replace('\\', "/").into())
}

pub fn access(_: &Metadata) -> Value {
    json!({})
}
