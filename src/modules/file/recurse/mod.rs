//! `file.recurse`.

mod plan;

use std::path::Path;

use super::clean::{self, Kept, Patterns};
use super::content::Content;
use super::ownership::{FileMode, Mode, Ownership};
use super::placement::{Check, Origin, Placement};
use super::symlink::Link;
use super::{directory, managed, template};
use crate::function::Arguments;
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Links, Tree};
use crate::tree::fileserver::Location;

/// Once the comment has this size, test mode shows no more new files.
const MAX_COMMENT: usize = 1 << 20;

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

fn validate(_: &Cx, args: Recurse) -> Result<()> {
    if args.mode.is_some() {
        bail!("'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'.");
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
    if cx.is_watched() {
        args.declare(cx, top, &plan);
    }
    if top.exists() && !top.is_dir() {
        bail!("The path {} exists and is not a directory", top.display());
    }
    plan.refuse_foreign_links(top, args.follow_symlinks)?;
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
        let placement =
            Placement { preview: total.comment.len() < MAX_COMMENT, ..args.placement(path, &ownership) };
        include(
            &mut total,
            path,
            replacing(cx, top, path, in_the_way, || args.put(cx, placement, location, local)),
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
            total.changes.insert("removed", clean::remove_all(cx, &mut tree, strays)?);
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
        Tree::open(top, Links::Follow)?.remove(cx, path)?;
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
    fn declare(&self, cx: &Cx, top: &Path, plan: &plan::Plan) {
        plan.folders.iter().for_each(|path| cx.manages(path, Aspect::Access));
        plan.links.keys().for_each(|path| cx.manages(path, Aspect::Link));
        for (path, (location, _)) in &plan.files {
            cx.manages(path, if self.replace { Aspect::Content } else { Aspect::Access });
            // A listing tells a watch only of the names, and a search of what the file holds.
            location.find(cx);
        }
        if self.clean {
            clean::manage_below(cx, top, None, false);
        }
    }

    fn placement<'a>(&'a self, path: &'a Path, ownership: &Ownership) -> Placement<'a> {
        Placement {
            links: Links::followed_if(self.follow_symlinks),
            makedirs: true,
            backup: &self.backup,
            show_changes: self.show_changes,
            new_file_diff: self.new_file_diff,
            check: Check { commands: self.check_cmd.clone().unwrap_or_default(), ..Check::default() },
            is_written_once: !self.replace,
            ..Placement::new(path, ownership.with_mode(self.file_mode.and_then(FileMode::given)))
        }
    }

    fn put(
        &self,
        cx: &Cx,
        mut placement: Placement,
        location: &Location,
        local: &Path,
    ) -> Result<StateResult> {
        if matches!(self.file_mode, Some(FileMode::Keep)) {
            placement.ownership.mode = Some(managed::mode_of(local)?);
        }
        let content = match &placement.look()? {
            None if !self.create => return Ok(StateResult::ok("")),
            Some(found) if !self.replace => return placement.keep(cx, found),
            _ => self.content(cx, placement.path, &placement.ownership, location, local)?,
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
