//! Modes and owners on Unix.

use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sys::stat::{Mode, umask};
use nix::unistd::{getegid, geteuid};
use serde_json::{Value, json};

use crate::case::ROOT;

pub const PYTHON: &str = "python3";

pub fn set_usual_umask() {
    umask(Mode::from_bits_truncate(0o022));
}

pub fn is_root() -> bool {
    geteuid().is_root()
}

/// Opens a case's folder to other users, and returns its path as `pwd` would print it.
pub fn prepare_root(folder: &Path) -> std::io::Result<PathBuf> {
    std::fs::set_permissions(folder, PermissionsExt::from_mode(0o755))?;
    folder.canonicalize()
}

pub fn mark_root(text: &str, root: &str) -> String {
    text.replace(root, ROOT)
}

/// The results were recorded on Unix.
pub fn level(_: &mut Value) {}

pub fn access(found: &Metadata) -> Value {
    let mut entry = json!({});
    if !found.is_symlink() {
        entry["mode"] = format!("{:04o}", found.mode() & 0o7777).into();
    }
    if (found.uid(), found.gid()) != (geteuid().as_raw(), getegid().as_raw()) {
        entry["owner"] = format!("{}:{}", found.uid(), found.gid()).into();
    }
    entry
}
