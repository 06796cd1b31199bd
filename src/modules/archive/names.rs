//! The arguments that name several files.

use std::path::Path;

use lang::pattern;

use crate::function::prelude::*;
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

/// A list, or a text with commas.
#[derive(Default)]
pub struct Names(pub Vec<String>);

impl FromValue for Names {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Str(text) => {
                text.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
            }
            other => Vec::from_value(other)?,
        }))
    }
}

impl Names {
    /// Each name rendered, and each glob replaced by what it matches. A relative one starts from `folder`.
    pub fn expand(self, folder: &Path, render: impl Fn(&str) -> Result<String>) -> Result<Vec<String>> {
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let mut paths = Vec::new();
        for name in self.0 {
            let name = render(&name)?;
            if !pattern::is_glob(&name) {
                paths.push(name);
                continue;
            }
            let start = if Path::new(&name).is_absolute() { Path::new("") } else { folder };
            let whole = Path::new(&glob::Pattern::escape(&start.to_string_lossy())).join(&name);
            let bad = || format!("cannot match '{name}'");
            for found in glob::glob_with(&whole.to_string_lossy(), options).with_context(bad)? {
                let found = found.with_context(bad)?;
                paths.push(found.strip_prefix(start).unwrap_or(&found).to_string_lossy().into_owned());
            }
        }
        Ok(paths)
    }
}

/// Renders a path with the engine of a `template` argument, if there is one.
pub fn renderer<'a>(cx: &'a Cx, engine: Option<&'a str>) -> impl Fn(&str) -> Result<String> + 'a {
    move |path: &str| match engine.filter(|engine| !matches!(*engine, "" | "False")) {
        Some(engine) => {
            let source = Source::inline(Roots::files(cx, cx.saltenv()), "<path>", path);
            render::text(cx, engine, &source, &Map::new())
        }
        None => Ok(path.to_owned()),
    }
}
