//! `jinja`: what a template would import, for the command line and for Python.

use crate::function::prelude::*;
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

pub fn register(module: &mut Module) {
    module.function("load_map", load_map, "Returns a variable of a template, such as a formula's map.");
    module.function(
        "import_yaml",
        |cx, File { path }| imported(cx, &path, "import_yaml __file as __data", "__data"),
        "Renders a YAML file of the file roots, and returns its data.",
    );
    module.function(
        "import_json",
        |cx, File { path }| imported(cx, &path, "import_json __file as __data", "__data"),
        "Renders a JSON file of the file roots, and returns its data.",
    );
}

arguments! {
    struct File {
        /// Below the file roots.
        path: String,
    }

    struct Variable {
        /// Below the file roots.
        path: String,
        /// The variable's name.
        value: String,
    }
}

fn load_map(cx: &Cx, Variable { path, value }: Variable) -> Result<Value> {
    if value.is_empty() || !value.chars().all(|letter| letter.is_alphanumeric() || letter == '_') {
        return Err(Error::usage(format!("{value:?} is not the name of a variable")));
    }
    imported(cx, &path, &format!("from __file import {value} with context"), &value)
}

/// Runs a tag that imports the file `__file`, and returns a variable that it has set.
fn imported(cx: &Cx, path: &str, tag: &str, variable: &str) -> Result<Value> {
    let text = format!("{{% {tag} %}}{{{{ {variable} | tojson }}}}");
    let source = Source::inline(Roots::files(cx, cx.saltenv()), "<import>", text);
    // A formula's map finds its other files by `tpldir`, so it is imported as if from its own folder.
    let mut variables = render::location_variables(&source, "");
    variables.extend(lang::jinja::file_variables(path));
    variables.insert("__file", path);
    let data = lang::json::load(&render::text(cx, "jinja", &source, &variables)?, path)?;
    Ok(if data.is_null() { Map::new().into() } else { data })
}
