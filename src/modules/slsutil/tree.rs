//! The functions of `slsutil` that look into the file roots.

use std::path::PathBuf;

use crate::function::prelude::*;
use crate::tree::fileserver::Roots;
use crate::tree::render::{self, Source};

pub fn register(module: &mut Module) {
    module.function("renderer", renderer, "Renders a file or a string. Other keywords become its variables.");
    module.function(
        "file_exists",
        |cx, it: Name| Ok(it.roots(cx).find(&it.path).is_some()),
        "Tells whether the file roots have a file.",
    );
    module.function(
        "dir_exists",
        |cx, it: Name| Ok(it.roots(cx).find_dir(&it.path).is_some()),
        "Tells whether the file roots have a folder.",
    );
    module.function(
        "path_exists",
        |cx, it: Name| Ok(exists(&it.roots(cx), &it.path)),
        "Tells whether the file roots have a file or a folder.",
    );
    module.function(
        "findup",
        findup,
        "Returns the nearest file of a name, in a folder of the file roots or above it.",
    );
}

arguments! {
    struct Renderer {
        path: Option<String>,
        string: Option<String>,
        /// The pipeline for a text without a shebang.
        default_renderer: String = "jinja|yaml",
        saltenv: String = "base",
        sls: String = "",
        context: Option<Map>,
        variables: Keywords,
    }

    struct Name {
        path: String,
        saltenv: String = "base",
    }

    struct FindUp {
        startpath: Option<String>,
        filenames: Vec<String>,
        saltenv: String = "base",
    }
}

impl Name {
    fn roots(&self, cx: &Cx) -> Roots {
        Roots::files(cx, &self.saltenv)
    }
}

fn exists(roots: &Roots, name: &str) -> bool {
    roots.find(name).or_else(|| roots.find_dir(name)).is_some()
}

fn renderer(cx: &Cx, args: Renderer) -> Result<Value> {
    let roots = Roots::files(cx, &args.saltenv);
    let source = match [args.path, args.string].map(|given| given.filter(|text| !text.is_empty())) {
        [Some(url), None] => locate(cx, roots, &url)?,
        [None, Some(text)] => Source::inline(roots, "the string", text),
        _ => return Err(Error::usage("give either 'path' or 'string'")),
    };
    let mut variables = render::location_variables(&source, &args.sls);
    variables.insert("saltenv", &args.saltenv);
    variables.extend(args.variables.0.into_iter().chain(args.context.unwrap_or_default()));
    let cx = cx.with(|frame| frame.saltenv = Some(args.saltenv));
    render::data_through(&cx, &source, &args.default_renderer, &variables)
}

fn locate(cx: &Cx, roots: Roots, url: &str) -> Result<Source> {
    let name = url.strip_prefix("salt://");
    let path = match name.and_then(|name| roots.find(name)) {
        Some(path) => path,
        None => match cx.call("cp.cache_file", args![url; "saltenv" => roots.saltenv()])? {
            Value::Str(path) if !path.is_empty() => PathBuf::from(path),
            _ => bail!("there is no file {url}"),
        },
    };
    Source::read(roots, name.map(str::to_owned), &path)
}

fn findup(cx: &Cx, FindUp { startpath, filenames, saltenv }: FindUp) -> Result<String> {
    let (roots, start) = (Roots::files(cx, &saltenv), startpath.unwrap_or_default());
    let mut folders = Vec::new();
    for part in start.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || folders.pop().is_none() {
            folders.push(part);
        }
    }
    if !exists(&roots, &folders.join("/")) {
        return Err(Error::usage(format!("the file roots have no '{start}'")));
    }
    let folders = (0..=folders.len()).rev().map(|depth| &folders[..depth]);
    let mut candidates =
        folders.flat_map(|folder| filenames.iter().map(move |name| [folder, &[&**name]].concat().join("/")));
    candidates
        .find(|name| exists(&roots, name))
        .with_context(|| format!("there is no {} in '{start}' or above it", filenames.join(" or ")))
}
