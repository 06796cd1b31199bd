//! `file.recurse`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::clean::{self, Kept, Patterns};
use super::content::{Check, Content, Origin, Placement};
use super::ownership::{FileMode, Mode, Ownership};
use super::symlink::Link;
use super::{directory, managed, template};
use crate::function::Arguments;
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Links, Tree};
use crate::tree::fileserver::{Location, Roots};

pub fn register(module: &mut Module) {
    module
        .state("recurse", recurse, "Copies a folder from the file roots, file by file.")
        .facts(StateFacts { brings_code: |_| true, ..super::FACTS })
        .validates(validate)
        .previews(preview)
        .lenient()
        .unsupported(super::windows_and!("selinux"));
}

arguments! {
    struct Recurse {
        name: FilePath,
        /// A salt:// folder, or a list of which the first that exists is taken.
        source: Vec<String>,
        /// Remove whatever is not in the source and no required file state manages.
        clean: bool = false,
        user: Option<Value>,
        group: Option<Value>,
        dir_mode: Option<Mode>,
        /// Octal, or `keep` for the mode of each source.
        file_mode: Option<FileMode>,
        /// For folders that are made only to hold a symlink.
        sym_mode: Option<Mode>,
        template: Option<Value>,
        context: Option<Value>,
        replace: bool = true,
        defaults: Option<Value>,
        include_empty: bool = false,
        backup: String = "",
        /// Globs, or regular expressions after `E@`.
        include_pat: Option<Patterns>,
        exclude_pat: Option<Patterns>,
        maxdepth: Option<usize>,
        keep_symlinks: bool = false,
        force_symlinks: bool = false,
        /// Take all the sources that exist. Of two files of one name, the earlier wins.
        merge: bool = false,
        show_changes: bool = true,
        new_file_diff: bool = false,
        follow_symlinks: bool = true,
        create: bool = true,
        check_cmd: Option<Vec<String>>,
        /// Makes no difference: missing folders are always made.
        makedirs: Option<Value>,
        /// Makes no difference: the file roots are not cached.
        keep_source: Option<Value>,
        /// Refused: give `file_mode` and `dir_mode`.
        mode: Option<Value>,
        /// Another name for `user`.
        owner: Option<Value>,
    }
}

/// What is to be below the target, by path.
#[derive(Default)]
struct Plan {
    folders: BTreeSet<PathBuf>,
    files: BTreeMap<PathBuf, (Location, PathBuf)>,
    links: BTreeMap<PathBuf, PathBuf>,
    /// The folders, and those on the way to them.
    passed: BTreeSet<PathBuf>,
}

impl Plan {
    fn is_taken(&self, path: &Path) -> bool {
        self.passed.contains(path)
            || path.ancestors().any(|it| self.files.contains_key(it) || self.links.contains_key(it))
    }

    fn add_folder(&mut self, path: &Path) {
        if self.folders.insert(path.to_owned()) {
            self.passed.extend(path.ancestors().map(Path::to_owned));
        }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().chain(self.files.keys()).chain(self.links.keys())
    }
}

fn validate(_: &Cx, args: Recurse) -> Result<()> {
    if args.mode.is_some() {
        bail!("'mode' is not allowed in file.recurse: give 'file_mode' and 'dir_mode'");
    }
    Ok(())
}

fn preview(cx: &Cx, args: Recurse) -> Result<()> {
    let locations = args.source.iter().map(|source| Location::parse(source, cx.saltenv()));
    // `check` itself reports sources of which all are missing.
    if locations.collect::<Result<Vec<_>>>()?.iter().all(|it| it.is_served() && !it.exists(cx)) {
        return Ok(());
    }
    let plan = args.plan(cx, &args.name)?;
    let mode = args.file_mode.and_then(FileMode::given);
    let ownership =
        Ownership::new(cx, args.user.as_ref().or(args.owner.as_ref()), args.group.as_ref(), mode)?;
    for (path, (location, local)) in &plan.files {
        args.content(cx, path, &ownership, location, local)?;
    }
    Ok(())
}

fn recurse(cx: &Cx, args: Recurse) -> Result<StateResult> {
    let _ = (&args.makedirs, &args.keep_source);
    let top = args.name.absolute()?.components().as_path();
    let ownership =
        Ownership::new(cx, args.user.as_ref().or(args.owner.as_ref()), args.group.as_ref(), args.dir_mode)?;
    let plan = args.plan(cx, top)?;
    if top.exists() && !top.is_dir() {
        bail!("The path {} exists and is not a directory", top.display());
    }
    if !cx.test() {
        files::create_dirs(cx, top, ownership.access())?;
    }
    let mut total = StateResult::ok("");
    for path in &plan.folders {
        let in_the_way = args.clean && path.exists() && !path.is_dir();
        include(
            &mut total,
            path,
            replacing(cx, top, path, in_the_way, || directory::ensure(cx, path, &ownership)),
        );
    }
    if args.include_empty && args.selects(".")? {
        // The source's own folder is among its folders, and Salt reports it under this name.
        let itself = top.join(".");
        include(&mut total, &itself, directory::ensure(cx, &itself, &ownership));
    }
    for (path, (location, local)) in &plan.files {
        let in_the_way = args.clean && args.replace && path.is_dir();
        include(
            &mut total,
            path,
            replacing(cx, top, path, in_the_way, || args.put(cx, path, location, local, &ownership)),
        );
    }
    for (path, target) in &plan.links {
        let ownership = ownership.with_mode(args.sym_mode).or_ours();
        let link = Link {
            path,
            target,
            ownership,
            makedirs: true,
            force: args.force_symlinks,
            backup: None,
            may_copy_backup: true,
        };
        include(&mut total, path, link.ensure(cx));
    }
    clean::record(cx, top, plan.paths())?;
    if args.clean && top.is_dir() {
        let mut tree = Tree::open(top, Links::Follow)?;
        let mut kept = Kept::required(cx, top)?;
        plan.paths().for_each(|path| kept.add(&files::normalize(path)));
        let strays = kept.strays(&mut tree, &args.exclude_pat.unwrap_or_default())?;
        if cx.test() {
            strays
                .iter()
                .for_each(|path| include(&mut total, path, Ok(StateResult::pending("would be removed"))));
        } else if !strays.is_empty() {
            total.changes.insert("removed", clean::remove_all(&mut tree, strays)?);
        }
    }
    if total.comment.is_empty() {
        total.comment = match total.changes.is_empty() {
            true => format!("The directory {} is in the correct state", top.display()),
            false => format!("Recursively updated {}", top.display()),
        };
    }
    Ok(total)
}

/// Runs `step` once a file where a folder belongs, or the reverse, is gone.
fn replacing(
    cx: &Cx,
    top: &Path,
    path: &Path,
    in_the_way: bool,
    step: impl FnOnce() -> Result<StateResult>,
) -> Result<StateResult> {
    if in_the_way && cx.test() {
        return Ok(StateResult::pending("would be replaced"));
    }
    if in_the_way {
        Tree::open(top, Links::Follow)?.remove(path)?;
    }
    step()
}

/// Adds the outcome for one path. A failure there does not stop the others.
fn include(total: &mut StateResult, path: &Path, part: Result<StateResult>) {
    let part = part.unwrap_or_else(|error| StateResult::failed(error.to_string()));
    if part.result != Some(true) {
        total.note(&format!("{}: {}", path.display(), part.comment));
        if !total.has_failed() {
            total.result = part.result;
        }
    }
    if !part.changes.is_empty() {
        total.changes.insert(path, part.changes);
    }
}

impl Recurse {
    fn plan(&self, cx: &Cx, top: &Path) -> Result<Plan> {
        let (mut plan, mut found) = (Plan::default(), false);
        for source in &self.source {
            let Location::Served { name, saltenv } = Location::parse(source, cx.saltenv())? else {
                bail!("the source '{source}' is not a salt:// URL");
            };
            let roots = Roots::files(cx, &saltenv);
            if (self.merge || !found) && roots.find_dir(&name).is_some() {
                let folder = files::normalize(name.as_ref()).to_string_lossy().replace('\\', "/");
                self.add_source(
                    &mut plan,
                    top,
                    &roots,
                    &if folder == "." { String::new() } else { folder + "/" },
                )?;
                found = true;
            }
        }
        if !found {
            bail!("none of the specified sources were found: {}", self.source.join(", "));
        }
        Ok(plan)
    }

    fn add_source(&self, plan: &mut Plan, top: &Path, roots: &Roots, prefix: &str) -> Result<()> {
        let mut kept_links: Vec<String> = Vec::new();
        for (name, entry) in roots.entries(prefix) {
            if kept_links.iter().any(|link| name.starts_with(link)) {
                continue;
            }
            let target =
                (self.keep_symlinks && entry.is_symlink).then(|| fs::read_link(&entry.path).ok()).flatten();
            kept_links.extend(target.is_some().then(|| format!("{name}/")));
            let below = &name[prefix.len()..];
            let path = below.split('/').fold(top.to_owned(), |path, part| path.join(part));
            if !self.selects(below)? || plan.is_taken(&path) {
                continue;
            }
            if let Some(target) = target {
                plan.links.insert(path, target);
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

    fn selects(&self, below: &str) -> Result<bool> {
        let included =
            self.include_pat.as_ref().filter(|it| !it.is_empty()).map_or(Ok(true), |it| it.matches(below))?;
        let excluded = self.exclude_pat.as_ref().map_or(Ok(false), |it| it.matches(below))?;
        Ok(included && !excluded && self.maxdepth.is_none_or(|most| below.matches('/').count() <= most))
    }

    fn put(
        &self,
        cx: &Cx,
        path: &Path,
        location: &Location,
        local: &Path,
        ownership: &Ownership,
    ) -> Result<StateResult> {
        let mode = match self.file_mode {
            Some(FileMode::Keep) => Some(managed::mode_of(local)?),
            given => given.and_then(FileMode::given),
        };
        let placement = Placement {
            path,
            ownership: ownership.with_mode(mode),
            links: Links::followed_if(self.follow_symlinks),
            makedirs: true,
            dir_mode: None,
            backup: &self.backup,
            show_changes: self.show_changes,
            new_file_diff: self.new_file_diff,
            check: Check { commands: self.check_cmd.clone().unwrap_or_default(), ..Check::default() },
        };
        let content = match &placement.look()? {
            None if !self.create => return Ok(StateResult::ok("")),
            Some(found) if !self.replace => return placement.keep(cx, found),
            _ => self.content(cx, path, &placement.ownership, location, local)?,
        };
        placement.put(cx, &content, Origin::Source)
    }

    fn content(
        &self,
        cx: &Cx,
        path: &Path,
        ownership: &Ownership,
        location: &Location,
        local: &Path,
    ) -> Result<Content> {
        let Some(engine) = self.template.as_ref().filter(|it| it.is_truthy()) else {
            return Ok(Content::File(local.to_owned()));
        };
        let Location::Served { saltenv, .. } = location else { unreachable!("plans hold salt:// sources") };
        let source = format!("{location}?saltenv={saltenv}");
        let mut variables = managed::source_variables(cx, path, ownership, &source, Self::PARAMETERS);
        variables.extend(template::variables(self.defaults.as_ref(), self.context.as_ref())?);
        managed::rendered(cx, &engine.text(), location, local, variables)
    }
}
