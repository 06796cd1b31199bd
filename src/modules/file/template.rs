//! Sources that are templates.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use lang::text::MAX_SOURCE;

use crate::function::prelude::*;
use crate::tools::files::looks_binary;
use crate::tree::fileserver::{Location, Roots};
use crate::tree::render::{self, Source};

pub enum Rendered {
    Text(String),
    /// The source is no text, like an image in a folder of templates, and stands for itself.
    Binary,
}

/// `context` over `defaults`. Only the top level merges.
pub fn variables(defaults: Option<&Value>, context: Option<&Value>) -> Result<Map> {
    let mut variables = Map::new();
    for (name, given) in [("defaults", defaults), ("context", context)] {
        match given {
            Some(Value::Map(given)) if variables.is_empty() => variables = given.clone(),
            Some(Value::Map(given)) => variables.extend(given),
            Some(other) if other.is_truthy() => bail!("'{name}' must be a mapping, not {}", other.kind()),
            _ => {}
        }
    }
    Ok(variables)
}

/// `path` is the local file of `location`.
pub fn render_file(
    cx: &Cx,
    engine: &str,
    location: &Location,
    path: &Path,
    mut variables: Map,
) -> Result<Rendered> {
    let mut bytes = Vec::with_capacity(1 << 10);
    File::open(path)
        .and_then(|file| file.take(MAX_SOURCE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {location}"))?;
    let too_large = bytes.len() as u64 > MAX_SOURCE;
    let text = match String::from_utf8(bytes) {
        Err(error) if looks_binary(error.as_bytes()) || error.as_bytes().contains(&0) => {
            return Ok(Rendered::Binary);
        }
        _ if too_large => {
            bail!("the template {location} is larger than the limit of {} MiB", MAX_SOURCE >> 20)
        }
        text => text.with_context(|| format!("the template {location} is not UTF-8"))?,
    };
    let name = if let Location::Served { name, .. } = location { Some(name.clone()) } else { None };
    if let Some(name) = &name {
        let folder = name.rsplit_once('/').map_or(".", |(folder, _)| folder);
        for (key, value) in [("tplfile", name.as_str()), ("tpldir", folder)] {
            if !variables.contains(key) {
                variables.insert(key, value);
            }
        }
    }
    let source = Source { name, path: path.to_owned(), text, roots: Roots::files(cx, cx.saltenv()) };
    render::text(cx, engine, &source, &variables).map(Rendered::Text)
}

pub fn render_text(cx: &Cx, engine: &str, text: String, variables: &Map) -> Result<String> {
    render::text(cx, engine, &Source::inline(Roots::files(cx, cx.saltenv()), "contents", text), variables)
}
