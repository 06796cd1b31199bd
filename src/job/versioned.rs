//! Small stored files, each one JSON object that names its format and version.

use std::path::Path;

use lang::bail;
use lang::error::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::os::private;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: String,
    version: u32,
    #[serde(flatten)]
    contents: T,
}

/// Returns once the file would survive a power cut. Its folder must be there.
pub fn write(path: &Path, format: String, version: u32, contents: &impl Serialize) -> Result<()> {
    let failed = || format!("cannot write {}", path.display());
    let json = serde_json::to_string_pretty(&Versioned { format, version, contents }).with_context(failed)?;
    private::replace(path, (json + "\n").as_bytes()).with_context(failed)
}

/// Nothing, if there is no such file. One of a version after `newest` is refused.
pub fn read<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Any {}
    let text = match lang::text::read(path) {
        Err(_) if path.try_exists().is_ok_and(|exists| !exists) => return Ok(None),
        other => other?,
    };
    let failed = || format!("cannot read {}", path.display());
    let Versioned::<Any> { version, .. } = serde_json::from_str(&text).with_context(failed)?;
    if version > newest {
        bail!("{}: its format has version {version}, and needs a newer saltern", failed());
    }
    serde_json::from_str(&text).map(Some).with_context(failed)
}
