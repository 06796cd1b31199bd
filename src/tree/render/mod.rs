//! Turns templates into text and SLS files into data.

mod gpg;
mod jinja;
mod pillar;
mod pipeline;
mod trial;

use std::path::{Path, PathBuf};

pub use gpg::decrypt_within;
use lang::error::Result;
use lang::jinja::{file_variables, folder_of, shebang};
use lang::value::{Map, Value};
use lang::{bail, map, meter};
pub use pipeline::{data_through, text_and_data};

use crate::config::Size;
use crate::function::Cx;
use crate::os::process;
use crate::tree::fileserver::Roots;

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
        Ok(Self { name, path: path.to_owned(), text: lang::text::read(path)?, roots })
    }

    /// A text that is in no file. Messages call it `label`.
    pub fn inline(roots: Roots, label: &str, text: impl Into<String>) -> Self {
        Self { name: None, path: label.into(), text: text.into(), roots }
    }
}

/// Renders a file to data through its shebang's pipeline, or else the configured `renderer`.
pub fn data(cx: &Cx, source: &Source, variables: &Map) -> Result<Value> {
    data_through(cx, source, &cx.opts().renderer, variables)
}

/// Renders a file with the engine that a state's `template` argument names.
pub fn text(cx: &Cx, engine: &str, source: &Source, variables: &Map) -> Result<String> {
    if let Some(review) = &cx.frame.review {
        return Ok(trial::text(cx, review, engine, source, variables));
    }
    expect_engine(engine)?;
    tracing::debug!("rendering the template {} with {engine}", source.path.display());
    if engine == "jinja" {
        return limited(cx, source, || jinja::render(cx, source, variables));
    }
    match cx.runtime.render_python(cx, &source.path, &source.text, variables)? {
        Value::Str(text) => Ok(text.into()),
        other => bail!("{}: run() must return a string, not {}", source.path.display(), other.kind()),
    }
}

pub fn expect_engine(engine: &str) -> Result<()> {
    match engine {
        "jinja" | "py" => Ok(()),
        _ => bail!("saltern does not support the template engine '{engine}'; it has jinja and py"),
    }
}

/// Renders a template as Jinja does unless it is told otherwise: what is undefined is empty.
pub fn plain_jinja(cx: &Cx, source: &Source, variables: &Map) -> Result<String> {
    let mut opts = cx.opts().raw().clone();
    opts.retain(|key, _| !key.text().starts_with("jinja_"));
    opts.insert("allow_undefined", true);
    limited(cx, source, || jinja::render_under(cx, opts, source, variables))
}

/// Holds a render to the configured limits.
fn limited<T>(cx: &Cx, source: &Source, render: impl FnOnce() -> Result<T>) -> Result<T> {
    let (memory, time) = (cx.opts().render_max_memory.map(Size::bytes), cx.opts().render_timeout);
    meter::within(meter::Limits { memory, time, clock: process::thread_time }, source.path.display(), render)
}

/// `sls`, `tpldir`, `slspath` and their kin, for `source` as the file of the SLS named `sls`.
pub fn location_variables(source: &Source, sls: &str) -> Map {
    let path = source.path.to_string_lossy().replace('\\', "/");
    let stem = sls.replace('.', "/");
    let stem = stem.trim_end_matches('/');
    let file = if sls.is_empty() {
        path.rsplit('/').next().unwrap_or_default().to_owned()
    } else {
        let known = [format!("{stem}.sls"), format!("{stem}/init.sls")];
        let known = known.into_iter().find(|file| path.ends_with(file));
        known.or_else(|| source.name.clone()).unwrap_or_else(|| sls.to_owned())
    };
    let folder = folder_of(&file);
    let mut variables = map! {
        "sls" => sls,
        "tplpath" => source.path.as_path(),
        "slspath" => folder,
        "slsdotpath" => folder.replace('/', "."),
        "slscolonpath" => folder.replace('/', ":"),
        "sls_path" => folder.replace('/', "_"),
    };
    variables.extend(file_variables(&file));
    variables
}
