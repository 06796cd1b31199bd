//! Where custom modules are, and which names each could claim, as far as that shows without Python.

use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::config::Opts;
use crate::function::{Cx, Kind};
use crate::tree::fileserver::{Layer, Roots, ahead, environments, file_environments, mirror, uses_git};

/// The sorts of custom module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Form {
    Modules,
    States,
    Runners,
    Grains,
    Pillar,
    Utils,
    Sdb,
    /// An execution module that `providers` names. It is imported apart, and its `__virtual__` is not asked.
    Provider,
}

impl Form {
    pub const ALL: [Self; 7] =
        [Self::Modules, Self::States, Self::Runners, Self::Grains, Self::Pillar, Self::Utils, Self::Sdb];

    /// Its folder in a file root is this name after an underscore.
    pub fn name(self) -> &'static str {
        ["modules", "states", "runners", "grains", "pillar", "utils", "sdb", "provider"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|form| form.name() == name)
    }

    /// The namespace that it shares with built-in functions.
    pub fn kind(self) -> Option<Kind> {
        [Kind::Execution, Kind::State, Kind::Runner].into_iter().find(|&kind| Self::from(kind) == self)
    }

    fn configured_folders(self, opts: &Opts) -> &[PathBuf] {
        match self {
            Self::Modules | Self::Provider => &opts.module_dirs,
            Self::States => &opts.states_dirs,
            Self::Runners => &opts.runner_dirs,
            Self::Grains => &opts.grains_dirs,
            Self::Pillar => &opts.pillar_dirs,
            Self::Utils => &opts.utils_dirs,
            Self::Sdb => &opts.sdb_dirs,
        }
    }
}

impl From<Kind> for Form {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Execution => Self::Modules,
            Kind::State => Self::States,
            Kind::Runner => Self::Runners,
        }
    }
}

/// `NAME.py` or `NAME/__init__.py`.
#[derive(Debug, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub path: PathBuf,
    aliases: Aliases,
}

/// The names that `__virtual__` might give a module.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Aliases {
    /// It has no `__virtual__`.
    None,
    /// The words that the file has in quotes.
    Among(Vec<String>),
    /// Its `__virtualname__` is worked out when it runs.
    Any,
}

impl File {
    fn read(name: String, path: PathBuf) -> Self {
        // If the file can't be read, importing it will say why.
        let aliases = Aliases::of(&String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()));
        Self { name, path, aliases }
    }

    pub fn has_virtual(&self) -> bool {
        self.aliases != Aliases::None
    }

    /// Whether it must be imported to know what `module` means.
    pub fn may_be(&self, module: &str) -> bool {
        self.name == module
            || match &self.aliases {
                Aliases::None => false,
                Aliases::Among(words) => words.iter().any(|word| word == module),
                Aliases::Any => true,
            }
    }
}

impl Aliases {
    fn of(source: &str) -> Self {
        if !source.contains("__virtual") {
            return Self::None;
        }
        let is_word =
            |text: &str| !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || it == '_');
        let mut assigned = source.lines().filter_map(|line| {
            let value = line.trim_start().strip_prefix("__virtualname__")?.trim_start().strip_prefix('=')?;
            value.split('#').next().map(str::trim)
        });
        if assigned.any(|value| !(value.starts_with(['"', '\'']) && is_word(value.trim_matches(['"', '\'']))))
        {
            return Self::Any;
        }
        let mut words: Vec<String> =
            source.split(['"', '\'']).filter(|it| is_word(it)).map(Into::into).collect();
        words.sort();
        words.dedup();
        Self::Among(words)
    }
}

/// The environments whose roots are searched: the run's own and `base`, or all if the run names none.
pub fn searched_environments(cx: &Cx) -> Vec<String> {
    let opts = cx.opts();
    let mut names = match opts.saltenv.as_deref() {
        Some(own) => vec![own.to_owned()],
        None => usual_environments(cx),
    };
    let place = usize::from(opts.saltenv.as_deref().is_some_and(|own| own != "base"));
    names.retain(|name| name != "base");
    names.insert(place, "base".into());
    names
}

/// Those of a run that names none.
pub fn usual_environments(cx: &Cx) -> Vec<String> {
    if cx.opts().has_controller {
        return mirror::environments(cx).unwrap_or_default().with_modules;
    }
    [environments(&cx.opts().file_roots), branches_in_use(cx)].concat()
}

/// The environments from git that have a section in the top file of `base`. Work on any other branch must not
/// bring code into a run. The file is not rendered, since that may need the modules.
fn branches_in_use(cx: &Cx) -> Vec<String> {
    if !uses_git(cx.opts()) {
        return Vec::new();
    }
    let top = Roots::files(cx, "base").find(cx.opts().state_top.trim_start_matches("salt://"));
    let text = top.and_then(|path| lang::text::read(&path).ok()).unwrap_or_default();
    let sections: Vec<_> =
        text.lines().filter_map(|line| Some(line.split_once(':')?.0.trim_matches(['"', '\'']))).collect();
    let mut names = file_environments(cx).unwrap_or_default();
    names.retain(|name| sections.contains(&&**name) && !cx.opts().file_roots.contains_key(name));
    names
}

/// The folders that may hold modules of a form, the first of which wins a name. Some are in the file roots.
fn candidates(cx: &Cx, form: Form) -> Vec<(PathBuf, Option<Layer>)> {
    let (opts, plain, underscored) = (cx.opts(), form.name(), format!("_{}", form.name()));
    let module_dirs = &opts.module_dirs;
    let nested = module_dirs.iter().rev().flat_map(|folder| [folder.join(plain), folder.join(&underscored)]);
    let mut folders: Vec<_> = nested.map(|folder| (folder, None)).collect();
    let searched = searched_environments(cx);
    if opts.has_controller {
        // The runtime fails a job that could not fetch its files.
        let _ = ahead::modules(cx, &searched);
    }
    for saltenv in searched {
        let in_layer = |layer: &Layer| Some((layer.path_of(underscored.as_ref())?, Some(layer.clone())));
        folders.extend(Roots::files(cx, &saltenv).layers().iter().filter_map(in_layer));
    }
    let extensions = opts.extension_modules.iter().map(|folder| folder.join(plain));
    // What a Salt on this machine once synced may have been changed or deleted in the tree since.
    let synced = opts.cachedir.join("extmods");
    let configured =
        extensions.chain(form.configured_folders(opts).iter().cloned()).filter(|it| !it.starts_with(&synced));
    folders.extend(configured.map(|folder| (folder, None)));
    folders
}

pub fn folders(cx: &Cx, form: Form) -> Vec<PathBuf> {
    candidates(cx, form).into_iter().map(|(folder, _)| folder).filter(|folder| folder.is_dir()).collect()
}

/// The name and the path of each module. A name may come again, from a folder that loses it.
fn listing(cx: &Cx, form: Form) -> Vec<(String, PathBuf)> {
    let mut listing = Vec::new();
    for (folder, layer) in candidates(cx, form) {
        let is_served = |(name, path): &(String, PathBuf)| {
            layer.as_ref().is_none_or(|layer| {
                let in_roots = path.strip_prefix(&layer.folder).unwrap_or(path);
                is_allowed(cx.opts(), form.name(), name) && !layer.ignores(in_roots) && !layer.ignores(path)
            })
        };
        listing.extend(modules_in(&folder).into_iter().filter(is_served));
    }
    listing
}

pub fn files(cx: &Cx, form: Form) -> Vec<File> {
    let mut files: Vec<File> = Vec::new();
    for (name, path) in listing(cx, form) {
        if files.iter().all(|file| file.name != name) {
            files.push(File::read(name, path));
        }
    }
    files
}

/// Whether a custom file takes the place of the built-in source or driver of this name.
pub fn has(cx: &Cx, form: Form, name: &str) -> bool {
    listing(cx, form).iter().any(|(known, _)| known == name)
}

/// Whether `extmod_whitelist` and `extmod_blacklist` let a module of the file roots in.
pub fn is_allowed(opts: &Opts, form: &str, name: &str) -> bool {
    let lists =
        |by_form: &IndexMap<String, Vec<String>>| Some(by_form.get(form)?.iter().any(|it| it == name));
    lists(&opts.extmod_whitelist).unwrap_or(true) && !lists(&opts.extmod_blacklist).unwrap_or(false)
}

fn modules_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter_map(|entry| {
            let leaf = entry.file_name().into_string().ok()?;
            let (name, path) = match leaf.strip_suffix(".py") {
                Some(name) => (name, entry.path()),
                None => (&*leaf, entry.path().join("__init__.py")),
            };
            let is_public = !(name.is_empty() || name.starts_with('_') || name.contains('.'));
            (is_public && path.is_file()).then(|| (name.to_owned(), path))
        })
        .collect();
    found.sort();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(source: &str) -> File {
        File { name: "own".into(), path: PathBuf::new(), aliases: Aliases::of(source) }
    }

    #[test]
    fn a_file_may_claim_only_what_its_text_allows() {
        assert!(file("").may_be("own") && !file("x = 'cmd'").may_be("cmd"));
        let quoted = file("__virtualname__ = 'cmd'  # it's ours\ndef __virtual__(): __salt__['pkg.version']");
        assert!(quoted.may_be("cmd") && !quoted.may_be("pkg"));
        assert!(file("__virtualname__ = 'c' + 'md'").may_be("cmd"));
        assert!(file("from names import NAME\n__virtualname__ = NAME").may_be("cmd"));
    }
}
