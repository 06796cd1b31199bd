//! One folder among the roots of an environment, and the back ends that such folders come from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::error::Result;
use lang::map;
use lang::pattern::{Regex, glob};
use lang::value::Value;

use super::gitfs::Gitfs;
use super::roots::{environments, folders_of};
use crate::config::{Opts, Place};
use crate::function::Cx;

#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub folder: PathBuf,
    /// The name under which the folder is served.
    pub mountpoint: PathBuf,
    ignored: Option<Arc<Ignored>>,
}

/// `file_ignore_glob` and `file_ignore_regex`.
#[derive(Debug)]
struct Ignored {
    globs: Vec<String>,
    expressions: Vec<Regex>,
}

impl From<PathBuf> for Layer {
    fn from(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }
}

impl Layer {
    pub fn of_commit(tree: &Path, Place { root, mountpoint }: &Place) -> Self {
        Self { folder: tree.join(root).components().collect(), mountpoint: mountpoint.clone(), ignored: None }
    }

    /// For a supervisor that is to serve it.
    pub fn describe(&self) -> Value {
        let Self { folder, mountpoint, ignored } = self;
        map! { "folder" => folder.as_path(), "mountpoint" => mountpoint.as_path(), "has_ignores" => ignored.is_some() }.into()
    }

    pub fn described(opts: &Opts, description: &Value) -> Result<Self> {
        let path = |key| description.get(key).and_then(Value::as_str).unwrap_or_default().into();
        let has_ignores = description.get("has_ignores").is_some_and(Value::is_truthy);
        let ignored = ignored(opts)?.filter(|_| has_ignores);
        Ok(Self { folder: path("folder"), mountpoint: path("mountpoint"), ignored })
    }

    /// Where a name would be in this layer.
    pub fn path_of(&self, name: &Path) -> Option<PathBuf> {
        Some(self.folder.join(name.strip_prefix(&self.mountpoint).ok()?))
    }

    /// As in Salt, a listing asks this of a name, and a search of a whole path.
    pub fn ignores(&self, name: &Path) -> bool {
        self.ignored.as_deref().is_some_and(|Ignored { globs, expressions }| {
            let name = name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            globs.iter().any(|pattern| glob(pattern, &name))
                || expressions.iter().any(|regex| regex.search(&name).is_ok_and(|found| found.is_some()))
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Backend {
    Roots,
    Git,
}

/// In their order of precedence. Roots that the command line gives come first, whatever the config says.
fn backends(opts: &Opts) -> Vec<Backend> {
    let mut backends = Vec::from_iter(opts.flags.contains("file_roots").then_some(Backend::Roots));
    for name in &opts.fileserver_backend {
        let backend = if name == "roots" { Backend::Roots } else { Backend::Git };
        if !backends.contains(&backend) && (backend == Backend::Roots || opts.gitfs_remotes.is_truthy()) {
            backends.push(backend);
        }
    }
    backends
}

pub fn uses_git(opts: &Opts) -> bool {
    backends(opts).contains(&Backend::Git)
}

/// The environments of all back ends.
pub fn file_environments(cx: &Cx) -> Result<Vec<String>> {
    if cx.opts().has_controller {
        return Ok(super::mirror::environments(cx)?.all);
    }
    let mut names = indexmap::IndexSet::new();
    for backend in backends(cx.opts()) {
        match backend {
            Backend::Roots => names.extend(environments(&cx.opts().file_roots)),
            Backend::Git => names.extend(Gitfs::of(cx)?.environments.iter().cloned()),
        }
    }
    Ok(names.into_iter().collect())
}

pub fn file_layers(cx: &Cx, saltenv: &str) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for backend in backends(cx.opts()) {
        layers.extend(match backend {
            Backend::Roots => local_layers(cx.opts(), saltenv)?,
            Backend::Git => Gitfs::of(cx)?.layers(cx, saltenv)?,
        });
    }
    Ok(layers)
}

fn ignored(opts: &Opts) -> Result<Option<Arc<Ignored>>> {
    let expressions = opts.file_ignore_regex.iter().map(|it| Regex::new(it)).collect::<Result<Vec<_>>>()?;
    Ok(Some(Ignored { globs: opts.file_ignore_glob.clone(), expressions })
        .filter(|it| !(it.globs.is_empty() && it.expressions.is_empty()))
        .map(Arc::new))
}

fn local_layers(opts: &Opts, saltenv: &str) -> Result<Vec<Layer>> {
    let ignored = ignored(opts)?;
    let layer = |folder| Layer { ignored: ignored.clone(), ..Layer::from(folder) };
    Ok(folders_of(&opts.file_roots, saltenv).into_iter().map(layer).collect())
}
