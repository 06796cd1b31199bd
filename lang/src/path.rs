//! Paths as Python's `os.path` treats them.

use std::path::{Component, Path, PathBuf};

/// Without `.`, `..` and doubled slashes, going by the text alone: Python's `normpath`.
pub fn normalize(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".into() } else { parts.into_iter().collect() }
}
