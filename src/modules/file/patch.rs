//! `file.patch`, through the `patch` program.

use std::path::Path;

use super::content::Content;
use super::managed::{UNABLE, checksum_of, rendered};
use super::template;
use crate::function::prelude::*;
use crate::tools::command::{self, Output};
use crate::tools::files::{self, Access, Draft, FileLock, FilePath, Reach};
use crate::tools::system;
use crate::tree::fileserver;
use crate::tree::fileserver::{Fetch, Location, Trust};

/// The options that the state itself needs.
const RESERVED: [&str; 6] = ["-N", "--forward", "-r", "--reject-file", "-o", "--output"];

pub fn register(module: &mut Module) {
    module
        .state("patch", patched, "Applies a patch to a file or folder, unless it is applied already.")
        .previews(preview)
        .lenient();
    module.function("patch", patch, "Runs `patch` on a file or folder, and returns its status and output.");
}

arguments! {
    struct Patched {
        name: FilePath,
        /// The patch, as for `file.managed`.
        source: Value,
        source_hash: Option<String>,
        source_hash_name: String = "",
        skip_verify: bool = false,
        template: Option<Value>,
        context: Option<Value>,
        defaults: Option<Value>,
        /// Further options of `patch`, but not -N, -r or -o.
        options: String = "",
        /// Where to keep the hunks that don't apply.
        reject_file: Option<FilePath>,
        /// For a folder, how many leading parts to take off the paths in the patch.
        strip: Option<u32>,
        saltenv: Option<String>,
    }

    struct Patch {
        originalfile: FilePath,
        patchfile: FilePath,
        options: String = "",
        dry_run: bool = false,
    }
}

struct Patching<'a> {
    target: &'a Path,
    patch: &'a Path,
    options: Vec<String>,
    strip: u32,
}

impl Patching<'_> {
    /// Locks the target, and in a folder each file that a dry run names.
    fn lock<'a>(&self, cx: &'a Cx) -> Result<Vec<FileLock<'a>>> {
        let mut paths = vec![self.target.to_owned()];
        if self.target.is_dir() {
            let said = self.run(cx, &["--forward", "--dry-run"])?.stdout;
            let names = said.lines().filter_map(|line| {
                line.strip_prefix("checking file ").or(line.strip_prefix("patching file "))
            });
            paths.extend(names.map(|name| self.target.join(name)));
        }
        files::lock_all(cx, paths)
    }

    fn apply(&self, cx: &Cx, locked: &[FileLock]) -> Result<Output> {
        // `patch` keeps the original of a file that did not match exactly.
        let with_backup =
            |file: &FileLock| [files::link_end(file.path()), file.path().with_added_extension("orig")];
        let paths: Vec<_> = locked.iter().flat_map(with_backup).collect();
        files::record::around(cx, &paths, Reach::Whole, || self.run(cx, &["--forward"]))
    }

    /// The user's options come after ours, and so win.
    fn run(&self, cx: &Cx, extra: &[&str]) -> Result<Output> {
        let command = system::tool("patch")
            .env("QUOTING_STYLE", "literal")
            .args(["--batch", "--reject-file=-", &format!("--strip={}", self.strip)])
            .args(&self.options)
            .args(extra)
            .arg("-i")
            .arg(std::path::absolute(self.patch).context("cannot find the patch")?);
        command.arg(if self.target.is_dir() { "-d" } else { "--" }).arg(self.target).run(cx)
    }
}

fn shown(output: &Output) -> Map {
    map! {
        "pid" => output.pid,
        "retcode" => output.retcode,
        "stdout" => output.stdout.trim_end(),
        "stderr" => output.stderr.trim_end(),
    }
}

fn patch(cx: &Cx, args: Patch) -> Result<Map> {
    let options = command::split(&args.options)?;
    let patching = Patching { target: &args.originalfile, patch: &args.patchfile, options, strip: 0 };
    let locked = patching.lock(cx)?;
    if args.dry_run { patching.run(cx, &["--forward", "--dry-run"]) } else { patching.apply(cx, &locked) }
        .map(|output| shown(&output))
}

fn patched(cx: &Cx, args: Patched) -> Result<StateResult> {
    let target = args.name.absolute()?;
    if !target.exists() {
        bail!("{} does not exist", args.name);
    }
    let options = args.options()?;
    let reject_file = args.reject_file.as_ref().map(FilePath::absolute).transpose()?;
    let scratch = tempfile::tempdir().context("cannot make a folder for the patch")?;
    let patch = scratch.path().join("patch");
    args.fetch(cx, |content| {
        content.commit(Draft::anew(&files::lock(&cx.unrecorded(), &patch)?, Access::default())?)
    })?;
    let patching = Patching { target, patch: &patch, options, strip: args.strip.unwrap_or(0) };
    let locked = patching.lock(cx)?;
    let mut trial = patching.run(cx, &["--forward", "--dry-run"])?;
    if !trial.succeeded() {
        if patching.run(cx, &["--reverse", "--force", "--dry-run"])?.succeeded() {
            return Ok(StateResult::ok("Patch was already applied"));
        }
        if let Some(rejects) = reject_file.filter(|_| !cx.test()) {
            // A dry run writes no rejects, so the result goes to a scratch file instead.
            let result = scratch.path().join("result");
            let run = || {
                patching.run(cx, &["-N", "-r", &rejects.to_string_lossy(), "-o", &result.to_string_lossy()])
            };
            trial = files::record::around(cx, &[rejects], Reach::Whole, run)?;
        }
        bail!(
            "Patch would not apply cleanly, no changes made:\n{}",
            (trial.stdout + &trial.stderr).trim_end()
        );
    }
    if cx.test() {
        return Ok(StateResult::pending("The patch would be applied").with_changes(shown(&trial)));
    }
    let output = patching.apply(cx, &locked)?;
    let result = match output.succeeded() {
        true => StateResult::ok("Patch successfully applied"),
        false => StateResult::failed("Failed to apply patch"),
    };
    Ok(result.with_changes(shown(&output)))
}

fn preview(cx: &Cx, args: Patched) -> Result<()> {
    cx.note(args.options());
    args.fetch(cx, |_| Ok(()))
}

impl Patched {
    fn options(&self) -> Result<Vec<String>> {
        let options = command::split(&self.options)?;
        if let Some(option) = options.iter().find(|option| RESERVED.iter().any(|it| option.starts_with(it))) {
            bail!("the option '{option}' is not allowed");
        }
        Ok(options)
    }

    /// A download is there only while `take` runs.
    fn fetch(&self, cx: &Cx, take: impl FnOnce(Content) -> Result<()>) -> Result<()> {
        let saltenv = self.saltenv.as_deref().unwrap_or(cx.saltenv());
        let (source, listed) = fileserver::choose(cx, &self.source, saltenv)?;
        let location = Location::parse(&source, saltenv)?;
        let checksum = match self.skip_verify {
            true => None,
            false => {
                let names = [&*self.source_hash_name, location.file_name()];
                checksum_of(cx, &location, listed.or(self.source_hash.clone()), &names, &Trust::default())?
            }
        };
        let fetched = Fetch { checksum, ..Fetch::default() }.get(cx, &location).context(UNABLE)?;
        let content = match self.template.as_ref().filter(|it| it.is_truthy()) {
            Some(engine) => {
                let variables = template::variables(self.defaults.as_ref(), self.context.as_ref())?;
                rendered(cx, &engine.text(), &location, &fetched.path, variables)?
            }
            None => Content::File(fetched.path.clone()),
        };
        take(content)
    }
}
