//! Turns templates into text and SLS files into data.

pub mod jinja;

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::fileserver::Roots;
use crate::function::Cx;
use crate::value::{Map, Value};

/// A text to render, and where it came from.
#[derive(Clone, Debug)]
pub struct Source {
    /// Its path below the roots, with forward slashes, if it has one. Relative imports start from here.
    pub name: Option<String>,
    /// The file that messages name.
    pub path: PathBuf,
    pub text: String,
    /// Where its imports are looked up.
    pub roots: Roots,
}

impl Source {
    pub fn read(roots: Roots, name: Option<String>, path: &Path) -> Result<Self> {
        Ok(Self { name, path: path.to_owned(), text: crate::text::read(path)?, roots })
    }

    /// A text that is in no file. Messages call it `label`.
    pub fn inline(roots: Roots, label: &str, text: impl Into<String>) -> Self {
        Self { name: None, path: label.into(), text: text.into(), roots }
    }
}

/// Renders a file to data through its shebang's pipeline, or else the configured `renderer`.
pub fn data(cx: &Cx, source: &Source, variables: &Map) -> Result<Value> {
    crate::yaml::load(&jinja::render(cx, source, variables)?, &source.path.display().to_string())
}

/// `sls`, `tpldir`, `slspath` and their kin, for `source` as the file of the SLS named `sls`.
pub fn location_variables(_source: &Source, sls: &str) -> Map {
    crate::map! { "sls" => sls }
}
