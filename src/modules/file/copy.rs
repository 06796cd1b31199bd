//! `file.copy`, `rename` and `move`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use lang::pattern::Regex;

use super::ownership::{Mode, Ownership};
use crate::function::prelude::*;
use crate::tools::files::{self, Access, Existing, FilePath, Staging, Stat};

pub fn register(module: &mut Module) {
    module
        .state("copy", copied, "Copies a file or folder of this machine, unless the copy exists.")
        .facts(StateFacts {
            keeps: |low| Some(if low.flag("force") { Aspect::Content } else { Aspect::Presence }),
            ..super::FACTS
        })
        .lenient();
    module
        .state("rename", renamed, "Moves a file or folder, unless it is gone or the new name is taken.")
        .facts(StateFacts { changes: &["name", "source"], ..super::PRESENCE })
        .lenient();
    module.function("copy", copy, "Copies a file, or with `recurse` a folder, with its owner and mode.");
    module.function("rename", rename, "Renames a file or folder within one file system.");
    module.function("move", r#move, "Moves a file or folder, into `dst` if that is a folder.");
}

arguments! {
    struct Copied {
        name: FilePath,
        source: FilePath,
        /// Copy again on every run.
        force: bool = false,
        makedirs: bool = false,
        /// Give the copy the source's owner and mode.
        preserve: bool = false,
        user: Option<Value>,
        group: Option<Value>,
        mode: Option<Mode>,
        dir_mode: Option<Mode>,
        /// If `name` is a folder, copy into it.
        subdir: bool = false,
        /// Another name for `user`.
        owner: Option<Value>,
    }

    struct Renamed {
        name: FilePath,
        source: FilePath,
        force: bool = false,
        makedirs: bool = false,
    }

    struct Copy {
        src: FilePath,
        dst: FilePath,
        recurse: bool = false,
        remove_existing: bool = false,
    }

    struct Move {
        src: FilePath,
        dst: FilePath,
        disallow_copy_and_unlink: bool = false,
    }
}

fn left_alone(path: &Path) -> StateResult {
    StateResult::ok(format!("The target {} exists and will not be overwritten", path.display()))
}

/// Makes the target's folder, and refuses a target whose replacement would take the source with it.
fn prepare(cx: &Cx, source: &Path, target: &Path, makedirs: Option<Access>) -> Result<()> {
    let folder = target.parent().unwrap_or(target);
    match makedirs {
        Some(access) => files::create_dirs(cx, folder, access)?,
        None if !folder.is_dir() => bail!("The target directory {} is not present", folder.display()),
        None => {}
    }
    let place = files::real_path(folder).join(target.file_name().unwrap_or_default());
    let origin = files::real_path(source);
    if origin.starts_with(&place) || (source.is_dir() && place.starts_with(&origin)) {
        bail!("{} and {} are the same, or one is inside the other", source.display(), target.display());
    }
    Ok(())
}

fn copied(cx: &Cx, args: Copied) -> Result<StateResult> {
    let (source, mut target) = (&*args.source, args.name.absolute()?.to_owned());
    let original =
        source.metadata().ok().with_context(|| format!("Source file \"{}\" is not present", args.source))?;
    let ownership = match args.preserve {
        true => Ownership::default(),
        false => {
            Ownership::new(cx, args.user.as_ref().or(args.owner.as_ref()), args.group.as_ref(), args.mode)?
                .or_ours()
        }
    };
    if args.subdir && target.is_dir() {
        target.push(source.file_name().unwrap_or_default());
    }
    let _lock = files::lock(cx, &target)?;
    if !cx.test() {
        files::sweep(&target);
    }
    if !args.force && target.symlink_metadata().is_ok() {
        return Ok(left_alone(&target));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!(
            "{} is set to be copied to {}",
            args.source,
            target.display()
        )));
    }
    let access = ownership.access().for_copy_of(&Stat::of(&original));
    let dir_mode = args.dir_mode.or(access.mode.map(|bits| Mode(bits).for_folder()));
    prepare(
        cx,
        source,
        &target,
        args.makedirs.then_some(Access { mode: dir_mode.map(|it| it.0), ..access }),
    )?;
    if original.is_dir() {
        files::copy_tree(cx, source, &target, Existing::Replace, ownership.access())?;
    } else {
        copy_file(cx, source, &target, ownership.access())?;
    }
    let mut changes = map! { &*target => source };
    changes.extend(ownership.differences_of_new(&target, Mode::of(&original)));
    Ok(StateResult::ok(format!("Copied {} to {}", args.source, target.display())).with_changes(changes))
}

/// Over whatever is at `target`. The copy is like the file that is read, whatever had its name before.
fn copy_file(cx: &Cx, source: &Path, target: &Path, access: Access) -> Result<()> {
    let opened = File::open(source).and_then(|file| Ok((Stat::of(&file.metadata()?), file)));
    let (stat, mut file) = opened.with_context(|| format!("cannot read {}", source.display()))?;
    let mut staging = Staging::new(cx, target, Existing::Replace)?;
    staging
        .file(Path::new(""), access.for_copy_of(&stat).into(), |copy| io::copy(&mut file, copy).map(drop))?;
    staging.commit()
}

/// Fills in `$NAME` and `${NAME}` where the run's environment has them.
fn expand_variables(cx: &Cx, path: &Path) -> Result<PathBuf> {
    let (text, environment) = (path.to_string_lossy(), cx.runtime.environment());
    let mut expanded = text.to_string();
    if text.contains('$') {
        for found in Regex::new(r"\$(?:(\w+)|\{([^}]*)\})")?.all(&text)?.into_iter().rev() {
            if let Some(value) =
                found.groups[1].or(found.groups[2]).and_then(|name| environment.get(OsStr::new(name)))
            {
                expanded.replace_range(found.span, &value.to_string_lossy());
            }
        }
    }
    Ok(expanded.into())
}

fn renamed(cx: &Cx, args: Renamed) -> Result<StateResult> {
    let (source, target) = (expand_variables(cx, &args.source)?, expand_variables(cx, &args.name)?);
    let (from, to) = (source.display(), target.display());
    if !target.is_absolute() {
        bail!("'{to}' is not an absolute path");
    }
    let _both = files::lock_all(cx, vec![source.clone(), target.clone()])?;
    if !cx.test() {
        files::sweep(&source);
        files::sweep(&target);
    }
    if source.symlink_metadata().is_err() {
        return Ok(StateResult::ok(format!("{from} has already been moved out of place")));
    }
    if !args.force && target.symlink_metadata().is_ok() {
        return Ok(left_alone(&target));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("{from} is set to be moved to {to}")));
    }
    prepare(cx, &source, &target, args.makedirs.then(Access::default))?;
    files::relocate_over(cx, &source, &target)?;
    Ok(StateResult::ok(format!("Moved {from} to {to}")).with_changes(map! { &*target => &*source }))
}

fn copy(cx: &Cx, args: Copy) -> Result<bool> {
    let (source, target) = (args.src.absolute()?, &*args.dst);
    let original = source.metadata().with_context(|| format!("cannot read {}", args.src))?;
    if !original.is_dir() {
        return files::copy(cx, source, target, Access::of(&original).within_our_power()).map(|()| true);
    }
    if !args.recurse {
        bail!("{} is a folder, and recurse is not set", args.src);
    }
    if args.remove_existing {
        prepare(cx, source, target, Some(Access::default()))?;
    }
    files::create_dirs(cx, target.parent().unwrap_or(target), Access::default())?;
    let existing = if args.remove_existing { Existing::Replace } else { Existing::Merge };
    files::copy_tree(cx, source, target, existing, Access::default()).map(|()| true)
}

fn rename(cx: &Cx, args: Move) -> Result<bool> {
    files::relocate(cx, args.src.absolute()?, &args.dst, false).map(|()| true)
}

fn r#move(cx: &Cx, args: Move) -> Result<Value> {
    if args.disallow_copy_and_unlink {
        return rename(cx, args).map(Value::from);
    }
    let (source, mut target) = (args.src.absolute()?, args.dst.absolute()?.to_owned());
    if target.is_dir() {
        target.push(source.file_name().unwrap_or_default());
        if target.exists() {
            bail!("{} exists already", target.display());
        }
    }
    files::relocate(cx, source, &target, true)?;
    Ok(map! { "result" => true, "comment" => format!("'{}' moved to '{}'", args.src, args.dst) }.into())
}
