//! Turns templates into text and SLS files into data.

mod gpg;
pub mod jinja;
mod pipeline;

use std::path::{Path, PathBuf};

pub use gpg::decrypt_within;
pub use pipeline::data_through;

use crate::error::Result;
use crate::fileserver::Roots;
use crate::function::Cx;
use crate::value::{Map, Value};
use crate::{bail, map};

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
    data_through(cx, source, cx.opts().text("renderer").unwrap_or("jinja|yaml"), variables)
}

/// Renders a file with the engine that a state's `template` argument names.
pub fn text(cx: &Cx, engine: &str, source: &Source, variables: &Map) -> Result<String> {
    match engine {
        "jinja" => jinja::render(cx, source, variables),
        "py" => match cx.runtime.render_python(cx, source, variables)? {
            Value::Str(text) => Ok(text.into()),
            other => bail!("{}: run() must return a string, not {}", source.path.display(), other.kind()),
        },
        _ => bail!("saltern does not support the template engine '{engine}'; it has jinja and py"),
    }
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

/// The variables that tell a template which file below the roots it is.
fn file_variables(name: &str) -> [(&'static str, String); 3] {
    let folder = folder_of(name);
    [
        ("tplfile", name.to_owned()),
        ("tpldir", if folder.is_empty() { "." } else { folder }.to_owned()),
        ("tpldot", folder.replace('/', ".")),
    ]
}

fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The pipeline that the first line names. `#!/path` is meant for the kernel, not for us.
fn shebang(text: &str) -> Option<&str> {
    let line = text.trim_start_matches('\u{feff}').strip_prefix("#!")?.lines().next()?;
    (!line.starts_with('/')).then(|| line.trim())
}
