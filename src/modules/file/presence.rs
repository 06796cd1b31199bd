//! `file.absent`, `touch`, `exists` and `missing`.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::function::prelude::*;
use crate::tools::files::{self, Access, Draft, FilePath};

pub fn register(module: &mut Module) {
    module
        .state("absent", absent, "Removes a file, a symlink or a whole folder.")
        .facts(super::PRESENCE)
        .lenient();
    module
        .state("exists", |_, Named { name }| expect(&name, true), "Fails unless the path exists.")
        .facts(super::PRESENCE)
        .lenient();
    module
        .state("missing", |_, Named { name }| expect(&name, false), "Fails if the path exists.")
        .facts(super::PRESENCE)
        .lenient();
    module
        .state("touch", touched, "Makes an empty file, or sets the times of one that exists.")
        .facts(super::PRESENCE);
    module.function(
        "touch",
        |cx, args: Touch| touch(cx, &args).map(|()| true),
        "Makes an empty file, or sets its times.",
    );
}

arguments! {
    struct Named {
        name: FilePath,
    }

    struct Touch {
        name: FilePath,
        /// In seconds since 1970; now, if not given.
        atime: Option<Time>,
        mtime: Option<Time>,
        makedirs: bool = false,
    }
}

#[derive(Clone, Copy)]
struct Time(SystemTime);

impl FromValue for Time {
    fn from_value(value: Value) -> Result<Self> {
        Ok(Self(UNIX_EPOCH + Duration::from_value(value).context("atime and mtime must be integers")?))
    }
}

fn absent(cx: &Cx, Named { name }: Named) -> Result<StateResult> {
    let path = name.absolute()?;
    if !path.components().as_path().is_symlink() && files::real_path(path).parent().is_none() {
        bail!("Refusing to make \"{name}\" absent: it is the root folder");
    }
    if !(path.is_file() || path.is_dir() || path.is_symlink()) {
        let how = if path.exists() {
            "is a device, a pipe or a socket, and is left alone"
        } else {
            "is not present"
        };
        return Ok(StateResult::ok(format!("File {name} {how}")));
    }
    let kind = if path.is_dir() && !path.is_symlink() { "directory" } else { "file" };
    let result = if cx.test() {
        StateResult::pending(format!("The {kind} {name} is set for removal"))
    } else {
        let _file = files::lock(cx, path)?;
        files::remove(cx, path)?;
        StateResult::ok(format!("Removed {kind} {name}"))
    };
    Ok(result.with_changes(map! { "removed" => path }))
}

fn expect(path: &Path, wanted: bool) -> Result<StateResult> {
    let exists = path.exists();
    let comment = match (exists, wanted) {
        (true, true) => format!("Path {} exists", path.display()),
        (false, false) => format!("Path {} is missing", path.display()),
        (true, false) => format!("Specified path {} exists", path.display()),
        (false, true) => format!("Specified path {} does not exist", path.display()),
    };
    Ok(StateResult::new(Some(exists == wanted), comment))
}

fn touched(cx: &Cx, args: Touch) -> Result<StateResult> {
    let (name, path) = (&args.name, args.name.absolute()?);
    let (result, key) = match (cx.test(), path.exists()) {
        (true, false) => (StateResult::pending(format!("File {name} is set to be created")), "new"),
        // Salt's report, odd as it is: scripts and `prereq` go by it.
        (true, true) if args.atime.or(args.mtime).is_none() => {
            (StateResult::ok(format!("File {name} exists")), "new")
        }
        (true, true) => {
            (StateResult::pending(format!("The times of {name} are set to be updated")), "touched")
        }
        (false, false) => (StateResult::ok(format!("Created empty file {name}")), "new"),
        (false, true) => (StateResult::ok(format!("Updated the times of {name}")), "touched"),
    };
    if !cx.test() {
        touch(cx, &args)?;
    }
    Ok(result.with_changes(map! { key => path }))
}

fn touch(cx: &Cx, args: &Touch) -> Result<()> {
    if let Some(folder) = args.name.parent().filter(|_| args.makedirs) {
        files::create_dirs(cx, folder, Access::default())?;
    }
    create_if_missing(cx, &args.name, Access::default())?;
    files::set_times(cx, &args.name, [args.atime, args.mtime].map(|it| Some(it?.0)))
        .with_context(|| format!("cannot set the times of {}", args.name))
}

/// Under the lock that edits take, so that an empty file never replaces one that a parallel state just made.
pub fn create_if_missing(cx: &Cx, path: &Path, access: Access) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    let file = files::lock(cx, path)?;
    if path.exists() { Ok(()) } else { Draft::new(&file, access)?.commit_bytes(b"") }
}
