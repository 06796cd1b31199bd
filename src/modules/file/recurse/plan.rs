//! What a `file.recurse` is to put where.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use super::Recurse;
use crate::function::prelude::*;
use crate::modules::file::ownership::user_name;
use crate::os::accounts;
use crate::tools::files::{self, Stat};
use crate::tree::fileserver::{Location, Roots};

/// What is to be below the target, by path.
#[derive(Default)]
pub struct Plan {
    pub folders: BTreeSet<PathBuf>,
    pub files: BTreeMap<PathBuf, (Location, PathBuf)>,
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The folders, and those on the way to them.
    passed: BTreeSet<PathBuf>,
    /// The links to a folder of their own source, with the place of that folder's copy.
    inner_links: Vec<(PathBuf, PathBuf)>,
}

impl Plan {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().chain(self.files.keys()).chain(self.links.keys())
    }

    /// The owner of a folder must not be able to aim our writes at what is not theirs.
    pub fn refuse_foreign_links(&self, top: &Path, follows_files: bool) -> Result<()> {
        let of_links = self.links.keys().flat_map(|link| link.ancestors().skip(1));
        let folders = self.passed.iter().map(PathBuf::as_path).chain(of_links);
        let files = self.files.keys().filter(|_| follows_files).map(PathBuf::as_path);
        for path in folders.filter(|it| *it != top && it.starts_with(top)).chain(files) {
            let Some(link) = path.symlink_metadata().ok().filter(|it| it.is_symlink()) else { continue };
            let (owner, end) = (Stat::of(&link).uid, files::real_path(path));
            let behind = end.ancestors().find_map(|it| it.metadata().ok()).map(|it| Stat::of(&it).uid);
            if ![Some(0), Some(accounts::current_uid()), behind].contains(&Some(owner)) {
                let (path, owner, end) = (path.display(), user_name(owner), end.display());
                bail!("{path} is a symlink of the user {owner} to {end}, which is not that user's");
            }
        }
        Ok(())
    }

    fn is_taken(&self, path: &Path) -> bool {
        self.passed.contains(path)
            || path.ancestors().any(|it| self.files.contains_key(it) || self.links.contains_key(it))
    }

    fn add_folder(&mut self, path: &Path) {
        if self.folders.insert(path.to_owned()) {
            self.passed.extend(path.ancestors().map(Path::to_owned));
        }
    }

    /// Leaves out a link whose target an earlier source has given another type.
    fn add_link(&mut self, top: &Path, path: PathBuf, target: PathBuf, is_to_folder: bool) {
        let aim = files::normalize(&path.with_file_name(&target));
        if if is_to_folder { self.files.contains_key(&aim) } else { self.folders.contains(&aim) } {
            return;
        }
        if is_to_folder && target.is_relative() && aim != top && aim.starts_with(top) {
            self.inner_links.push((path.clone(), aim));
        }
        self.links.insert(path, target);
    }

    /// A link to a folder that is not copied would lead nowhere, and so would a link to that link.
    fn drop_links_to_empty_folders(&mut self) {
        let mut count = usize::MAX;
        while self.links.len() < count {
            count = self.links.len();
            for (link, aim) in &self.inner_links {
                let next = self.links.range::<Path, _>((Bound::Included(&**aim), Bound::Unbounded)).next();
                if !self.is_taken(aim) && !next.is_some_and(|(it, _)| it.starts_with(aim)) {
                    self.links.remove(link);
                }
            }
        }
    }
}

impl Recurse {
    pub(super) fn plan(&self, cx: &Cx, top: &Path) -> Result<Plan> {
        let (mut plan, mut found) = (Plan::default(), false);
        for source in &self.source {
            let Location::Served { name, saltenv } = Location::parse(source, cx.saltenv())? else {
                bail!("the source '{source}' is not a salt:// URL");
            };
            let roots = Roots::files(cx, &saltenv);
            if (self.merge || !found) && roots.find_dir(&name).is_some() {
                let folder = files::normalize(name.as_ref()).to_string_lossy().replace('\\', "/");
                let prefix = if folder == "." { String::new() } else { folder + "/" };
                self.add_source(&mut plan, top, &roots, &prefix)?;
                found = true;
            }
        }
        if !found {
            bail!("none of the specified sources were found: {}", self.source.join(", "));
        }
        if !self.include_empty {
            plan.drop_links_to_empty_folders();
        }
        Ok(plan)
    }

    fn add_source(&self, plan: &mut Plan, top: &Path, roots: &Roots, prefix: &str) -> Result<()> {
        let mut kept_links = BTreeSet::<String>::new();
        for (name, entry) in roots.entries(prefix) {
            if name.match_indices('/').any(|(at, _)| kept_links.contains(&name[..at])) {
                continue;
            }
            let target = entry.link.filter(|_| self.keep_symlinks);
            kept_links.extend(target.is_some().then(|| name.clone()));
            let below = &name[prefix.len()..];
            let path = below.split('/').fold(top.to_owned(), |path, part| path.join(part));
            if !self.selects(below)? || plan.is_taken(&path) {
                continue;
            }
            if let Some(target) = target {
                plan.add_link(top, path, target, entry.is_dir);
            } else if entry.is_dir {
                if self.include_empty {
                    plan.add_folder(&path);
                }
            } else if let Some(local) = roots.find(&name) {
                plan.add_folder(path.parent().unwrap_or(top));
                plan.files
                    .insert(path, (Location::Served { name, saltenv: roots.saltenv().to_owned() }, local));
            }
        }
        Ok(())
    }

    pub(super) fn selects(&self, below: &str) -> Result<bool> {
        let included =
            self.include_pat.as_ref().filter(|it| !it.is_empty()).map_or(Ok(true), |it| it.matches(below))?;
        let excluded = self.exclude_pat.as_ref().map_or(Ok(false), |it| it.matches(below))?;
        Ok(included && !excluded && self.maxdepth.is_none_or(|most| below.matches('/').count() <= most))
    }
}
