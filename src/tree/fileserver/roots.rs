//! The folders of one environment, seen as a single tree in which the first root that has a file wins.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use lang::error::{Error, Result};

use super::layer::{Layer, file_layers};
use super::mirror::Mirror;
use crate::config::{Opts, RootFolders};
use crate::function::{Cx, Notebook};
use crate::job::notes::{Lookup, Source};
use crate::os::stamp::{self, Stamp};

/// The environment that stands for every name which has no roots of its own.
const ANY_ENVIRONMENT: &str = "__env__";

/// The names of the environments, as they are configured.
pub fn environments(roots: &RootFolders) -> Vec<String> {
    roots.keys().filter(|name| *name != ANY_ENVIRONMENT).cloned().collect()
}

/// The folders of `saltenv` among `all`; none, if there is no such environment.
pub fn folders_of(all: &RootFolders, saltenv: &str) -> Vec<PathBuf> {
    match (all.get(saltenv), all.get(ANY_ENVIRONMENT)) {
        (Some(folders), _) => folders.clone(),
        (None, Some(folders)) if normalize(saltenv).is_some() => {
            folders.iter().map(|it| it.to_string_lossy().replace(ANY_ENVIRONMENT, saltenv).into()).collect()
        }
        _ => Vec::new(),
    }
}

/// Cheap to clone. Those of a watched state note what it looks up.
#[derive(Clone, Debug, Default)]
pub struct Roots(Arc<Settings>, Option<Notebook>);

#[derive(Debug, Default)]
struct Settings {
    saltenv: String,
    layers: Vec<Layer>,
    /// On a host, it has the names, and fills the one layer.
    mirror: Option<Mirror>,
    /// Why there are no layers. Without the one that failed, the others might serve the wrong files.
    fault: Option<Error>,
    /// Whether a symlink that the tree's owner placed in a root may lead out of it.
    follow_symlinks: bool,
    /// Whether listings leave symlinks out.
    ignore_symlinks: bool,
}

impl Settings {
    fn new(opts: &Opts, saltenv: &str, layers: Vec<Layer>) -> Self {
        Self {
            saltenv: saltenv.to_owned(),
            layers,
            follow_symlinks: opts.fileserver_followsymlinks,
            ignore_symlinks: opts.fileserver_ignoresymlinks,
            ..Self::default()
        }
    }
}

/// The roots that this worker has set up, by config key and environment.
#[derive(Default)]
struct Known(Mutex<Vec<(&'static str, Roots)>>);

/// Something below the roots.
#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    pub is_dir: bool,
    /// Where it points, if it is a symlink.
    pub link: Option<PathBuf>,
}

impl Roots {
    pub fn files(cx: &Cx, saltenv: &str) -> Self {
        let make = || {
            if !cx.opts().has_controller {
                return Ok(Self::of_layers(cx.opts(), saltenv, file_layers(cx, saltenv)?));
            }
            let mirror = Mirror::open(cx, saltenv)?;
            let layers = mirror.iter().map(|mirror| mirror.folder.clone().into()).collect();
            Ok(Self(Settings { mirror, ..Settings::new(cx.opts(), saltenv, layers) }.into(), None))
        };
        let failed = |fault| Settings { saltenv: saltenv.into(), fault: Some(fault), ..Settings::default() };
        let known = Self::known(cx, "file_roots", saltenv, || {
            make().unwrap_or_else(|fault| Self(failed(fault).into(), None))
        });
        Self(known.0, cx.frame.notebook.clone())
    }

    pub fn pillar(cx: &Cx, saltenv: &str) -> Self {
        Self::known(cx, "pillar_roots", saltenv, || Self::new(cx.opts(), &cx.opts().pillar_roots, saltenv))
    }

    fn known(cx: &Cx, key: &'static str, saltenv: &str, make: impl FnOnce() -> Self) -> Self {
        let memo = cx.memo::<Known>();
        let mut known = memo.0.lock().unwrap_or_else(PoisonError::into_inner);
        match known.iter().find(|(its_key, roots)| *its_key == key && roots.saltenv() == saltenv) {
            Some((_, roots)) => roots.clone(),
            None => known.push_mut((key, make())).1.clone(),
        }
    }

    pub fn new(opts: &Opts, all: &RootFolders, saltenv: &str) -> Self {
        Self::of_layers(opts, saltenv, folders_of(all, saltenv).into_iter().map(Layer::from).collect())
    }

    pub fn of_layers(opts: &Opts, saltenv: &str, layers: Vec<Layer>) -> Self {
        Self(Settings::new(opts, saltenv, layers).into(), None)
    }

    pub fn saltenv(&self) -> &str {
        &self.0.saltenv
    }

    pub fn layers(&self) -> &[Layer] {
        &self.0.layers
    }

    pub(super) fn mirror(&self) -> Option<&Mirror> {
        self.0.mirror.as_ref()
    }

    /// Fails if these roots are empty only because a git remote or the controller's listing could not be had.
    pub fn expect_sound(&self) -> Result<()> {
        self.0.fault.clone().map_or(Ok(()), Err)
    }

    /// The file of this name. No name leads out of the roots.
    pub fn find(&self, relative: &str) -> Option<PathBuf> {
        self.note(Lookup::File, relative);
        if let Some(mirror) = self.mirror() {
            return mirror.find(&listed_name(relative)?);
        }
        self.search(relative, |layer, _, path| path.is_file() && !layer.ignores(path))
    }

    /// As `find`, for a folder.
    pub fn find_dir(&self, relative: &str) -> Option<PathBuf> {
        self.note(Lookup::Folder, relative);
        if let Some(mirror) = self.mirror() {
            return mirror.find_dir(&listed_name(relative)?);
        }
        self.search(relative, |layer, name, path| path.is_dir() && !layer.ignores(name)).or_else(|| {
            let name = normalize(relative)?;
            let is_below = |layer: &&Layer| layer.mountpoint.starts_with(&name) && layer.folder.is_dir();
            self.layers().iter().find(is_below).map(|layer| layer.folder.clone())
        })
    }

    /// Differs when the answer does, or the file that it names.
    pub fn stamp(&self, lookup: Lookup, name: &str) -> Stamp {
        let roots = Self(self.0.clone(), None);
        match lookup {
            Lookup::File => roots.find(name).map_or(stamp::MISSING, |path| stamp::of_source(&path)),
            Lookup::Folder => roots.find_dir(name).is_some().into(),
            Lookup::Listing => stamp::digest(Vec::from_iter(
                roots.entries(name).into_iter().map(|(name, entry)| (name, entry.is_dir, entry.link)),
            )),
        }
    }

    fn note(&self, lookup: Lookup, name: &str) {
        if let Some(notebook) = &self.1 {
            let source = Source { saltenv: self.0.saltenv.clone(), name: name.to_owned(), lookup };
            notebook.note_source(source, || self.stamp(lookup, name));
        }
    }

    /// `wanted` is given the name and the path.
    fn search(&self, relative: &str, wanted: fn(&Layer, &Path, &Path) -> bool) -> Option<PathBuf> {
        let name = normalize(relative)?;
        self.layers().iter().find_map(|layer| {
            let path = layer.path_of(&name)?;
            (wanted(layer, &name, &path) && self.serves(&layer.folder, &path)).then_some(path)
        })
    }

    fn serves(&self, root: &Path, path: &Path) -> bool {
        self.0.follow_symlinks || resolves_within(root, path)
    }

    /// The file of the SLS `a.b`, which is `a/b.sls` or else `a/b/init.sls`: its name and its path.
    pub fn find_sls(&self, dotted: &str) -> Option<(String, PathBuf)> {
        let stem = dotted.replace('.', "/");
        [".sls", "/init.sls"].into_iter().find_map(|ending| {
            let relative = format!("{stem}{ending}");
            self.find(&relative).map(|path| (relative, path))
        })
    }

    /// The sorted names of the files that begin with `prefix`. End it with a slash to list one folder.
    pub fn list(&self, prefix: &str) -> Vec<String> {
        self.entries(prefix).into_iter().filter(|(_, entry)| !entry.is_dir).map(|(name, _)| name).collect()
    }

    /// As `list`, for folders.
    pub fn list_dirs(&self, prefix: &str) -> Vec<String> {
        self.entries(prefix).into_iter().filter(|(_, entry)| entry.is_dir).map(|(name, _)| name).collect()
    }

    /// The sorted, dotted names of all SLS files.
    pub fn list_sls(&self) -> Vec<String> {
        let files = self.list("");
        let stems =
            files.iter().filter_map(|name| name.strip_suffix("/init.sls").or(name.strip_suffix(".sls")));
        let mut names: Vec<_> = stems.map(|stem| stem.replace('/', ".")).collect();
        names.sort();
        names.dedup();
        names
    }

    /// As `entries`, for one who will read the files by their paths.
    pub fn readable_entries(&self, prefix: &str) -> Result<BTreeMap<String, Entry>> {
        let entries = self.entries(prefix);
        let files = entries.iter().filter(|(_, entry)| !entry.is_dir).map(|(name, _)| name.clone());
        self.mirror().map_or(Ok(()), |mirror| mirror.fetch(files, None)).map(|()| entries)
    }

    /// Everything whose name begins with `prefix`, by name. Only folders that can hold such a name are read.
    pub fn entries(&self, prefix: &str) -> BTreeMap<String, Entry> {
        self.note(Lookup::Listing, prefix);
        if let Some(mirror) = self.mirror() {
            let mut entries = mirror.entries(prefix);
            entries.retain(|_, entry| entry.link.is_none() || !self.0.ignore_symlinks);
            return entries;
        }
        let mut found = BTreeMap::new();
        for layer in self.layers() {
            let mut base = String::new();
            for part in layer.mountpoint.iter().filter(|_| layer.folder.is_dir()) {
                base += &part.to_string_lossy();
                if base.starts_with(prefix) {
                    let entry = Entry { path: layer.folder.clone(), is_dir: true, link: None };
                    found.entry(base.clone()).or_insert(entry);
                }
                base.push('/');
            }
            self.walk(layer, &layer.folder, &base, prefix, &mut Vec::new(), &mut found);
        }
        found
    }

    /// `entered` holds the targets of the symlinks followed on the way here, so that a loop ends.
    fn walk(
        &self,
        layer: &Layer,
        folder: &Path,
        base: &str,
        prefix: &str,
        entered: &mut Vec<PathBuf>,
        found: &mut BTreeMap<String, Entry>,
    ) {
        for item in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (Ok(leaf), Ok(kind)) = (item.file_name().into_string(), item.file_type()) else { continue };
            let (name, path, is_symlink) = (format!("{base}{leaf}"), item.path(), kind.is_symlink());
            let is_dir = kind.is_dir() || (is_symlink && path.is_dir());
            let inner = format!("{name}/");
            if is_dir && (inner.starts_with(prefix) || prefix.starts_with(&inner)) {
                if !is_symlink {
                    self.walk(layer, &path, &inner, prefix, entered, found);
                } else if self.0.follow_symlinks
                    && let Ok(target) = path.canonicalize()
                    && !entered.contains(&target)
                    && !resolves_within(&target, folder)
                {
                    entered.push(target);
                    self.walk(layer, &path, &inner, prefix, entered, found);
                    entered.pop();
                }
            }
            if name.starts_with(prefix)
                && !(is_symlink && self.0.ignore_symlinks)
                && !layer.ignores(name.as_ref())
            {
                let link = is_symlink.then(|| fs::read_link(&path).ok()).flatten();
                found.entry(name).or_insert(Entry { path, is_dir, link });
            }
        }
    }
}

fn resolves_within(folder: &Path, path: &Path) -> bool {
    matches!((folder.canonicalize(), path.canonicalize()), (Ok(folder), Ok(path)) if path.starts_with(&folder))
}

/// A name as listings spell it.
fn listed_name(relative: &str) -> Option<String> {
    Some(normalize(relative)?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"))
}

/// The name without `.` and `..`, unless it is absolute or climbs above where it starts.
fn normalize(relative: &str) -> Option<PathBuf> {
    let mut path = PathBuf::with_capacity(relative.len());
    for component in Path::new(relative).components() {
        match component {
            // A colon would name a drive or a data stream.
            Component::Normal(part) if cfg!(windows) && part.as_encoded_bytes().contains(&b':') => {
                return None;
            }
            Component::Normal(part) => path.push(part),
            Component::CurDir => {}
            Component::ParentDir => path.pop().then_some(())?,
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(path)
}

#[cfg(test)]
mod tests {
    use lang::map;

    use super::*;

    fn tree(files: &[&str]) -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        for path in files.iter().map(|name| top.path().join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        top
    }

    fn roots(top: &Path, saltenv: &str, follow_symlinks: bool) -> Roots {
        let file_roots =
            map! { "base" => vec![top.join("a"), top.join("b")], "__env__" => vec![top.join("a/__env__")] };
        let values = map! { "file_roots" => file_roots, "fileserver_followsymlinks" => follow_symlinks };
        let opts = Opts::new(values).unwrap();
        Roots::new(&opts, &opts.file_roots, saltenv)
    }

    #[test]
    fn the_first_root_wins_and_listings_merge() {
        let top = tree(&["a/web/init.sls", "b/web/init.sls", "b/web/tls.sls", "b/webby.sls"]);
        let roots = roots(top.path(), "base", true);
        assert_eq!(roots.find_sls("web"), Some(("web/init.sls".into(), top.path().join("a/web/init.sls"))));
        assert_eq!(roots.list_sls(), ["web", "web.tls", "webby"]);
        assert_eq!(roots.list("web/"), ["web/init.sls", "web/tls.sls"]);
        assert_eq!(roots.list_dirs("w"), ["web"]);
    }

    #[test]
    fn no_name_leads_out() {
        let top = tree(&["secret", "a/dev/file"]);
        let secret = top.path().join("secret");
        for name in ["../secret", "dev/../../secret", secret.to_str().unwrap()] {
            assert_eq!(roots(top.path(), "base", true).find(name), None, "{name}");
        }
        assert!(roots(top.path(), "dev", true).find("file").is_some());
        assert_eq!(roots(top.path(), "..", true).find("secret"), None);
    }

    #[cfg(unix)]
    #[test]
    fn symlinks_lead_out_only_if_allowed_and_never_in_circles() {
        let top = tree(&["outside/file", "a/inner/own"]);
        std::os::unix::fs::symlink("../outside", top.path().join("a/out")).unwrap();
        std::os::unix::fs::symlink("..", top.path().join("a/inner/up")).unwrap();
        assert_eq!(roots(top.path(), "base", true).list(""), ["inner/own", "out/file"]);
        assert_eq!(roots(top.path(), "base", false).list(""), ["inner/own"]);
        assert_eq!(roots(top.path(), "base", false).find("out/file"), None);
    }
}
