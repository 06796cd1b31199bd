//! The functions that make and remove files, and set their owner and mode.

use std::fs;
use std::path::{Path, PathBuf};

use super::attributes::Attributes;
use super::ownership::{Mode, Ownership, group_name, user_name};
use super::query::inspect;
use crate::function::prelude::*;
use crate::tools::files::{self, Access, FilePath, Links, Stat};

pub fn register(module: &mut Module) {
    module.function("mkdir", mkdir, "Makes a folder and its parents.");
    module.function("makedirs", makedirs, "Makes the folders that a path lies in.");
    module.function(
        "makedirs_perms",
        |cx, MakedirsPerms { name, user, group, mode }| {
            mkdir(cx, Mkdir { dir_path: name, user, group, mode: Some(mode) }).map(drop)
        },
        "Makes a folder and its parents, each with an owner and a mode.",
    );
    module
        .function(
            "remove",
            |cx, Named { path }| {
                files::lock(cx, path.absolute()?).and_then(|file| files::remove(cx, file.path()))
            },
            "Removes a file or a whole folder.",
        )
        .lenient();
    module.function("symlink", symlink, "Makes a symlink at `path` to `src`.");
    module.function("link", link, "Makes a hard link at `path` to `src`.");
    module.function("set_mode", set_mode, "Sets the mode of a file, and returns it.");
    module.function(
        "chown",
        |cx, args| chown(cx, args, Links::Follow),
        "Sets the owner and group of a file.",
    );
    module.function(
        "lchown",
        |cx, args| chown(cx, args, Links::Keep),
        "Sets the owner and group of a file, or of a symlink itself.",
    );
    module.function("chgrp", chgrp, "Sets the group of a file.");
    module
        .function(
            "check_perms",
            check_perms,
            "Sets an owner and a mode for a custom state, and returns its report and what was there.",
        )
        .unsupported(&["seuser", "serole", "setype", "serange"]);
}

arguments! {
    struct Named { path: FilePath }
    struct Link { src: PathBuf, path: FilePath }
    struct SetMode { path: FilePath, mode: Mode }
    struct Chown { path: FilePath, user: Option<Value>, group: Option<Value> }
    struct Chgrp { path: FilePath, group: Value }
    struct Mkdir { dir_path: FilePath, user: Option<Value>, group: Option<Value>, mode: Option<Mode> }
    struct Makedirs { path: FilePath, user: Option<Value>, group: Option<Value>, mode: Option<Mode> }
    struct MakedirsPerms { name: FilePath, user: Option<Value>, group: Option<Value>, mode: Mode = "0755" }

    struct Symlink {
        src: PathBuf,
        path: FilePath,
        force: bool = false,
        atomic: bool = false,
        /// Makes no difference: a symlink at `path` is never followed.
        follow_symlinks: Option<Value>,
    }

    struct CheckPerms {
        name: FilePath,
        ret: Option<Map>,
        user: Option<Value>,
        group: Option<Value>,
        mode: Option<Mode>,
        attrs: Option<Attributes>,
        follow_symlinks: bool = false,
    }
}

/// These functions act in test mode too, so an account must exist.
fn access(cx: &Cx, user: Option<Value>, group: Option<Value>, mode: Option<Mode>) -> Result<Access> {
    Ok(Ownership::new(&cx.with(|frame| frame.test = false), user.as_ref(), group.as_ref(), mode)?.access())
}

fn mkdir(cx: &Cx, args: Mkdir) -> Result<bool> {
    files::create_dirs(cx, &files::normalize(&args.dir_path), access(cx, args.user, args.group, args.mode)?)
        .map(|()| true)
}

fn makedirs(cx: &Cx, args: Makedirs) -> Result<Option<String>> {
    let is_folder = args.path.to_string_lossy().ends_with(std::path::is_separator);
    let folder =
        files::normalize(if is_folder { &args.path } else { args.path.parent().unwrap_or(Path::new("/")) });
    if folder.is_dir() {
        return Ok(Some(format!("Directory '{}' already exists", folder.display())));
    }
    files::create_dirs(cx, &folder, access(cx, args.user, args.group, args.mode)?).map(|()| None)
}

fn symlink(cx: &Cx, Symlink { src, path, force, atomic, follow_symlinks }: Symlink) -> Result<bool> {
    let _ = follow_symlinks;
    if fs::read_link(path.absolute().context("Link path must be absolute")?)
        .is_ok_and(|now| files::normalize(&now) == files::normalize(&src))
    {
        return Ok(true);
    }
    if path.symlink_metadata().is_ok() && !force && !atomic {
        let what =
            if path.is_symlink() { "Found existing symlink" } else { "Existing path is not a symlink" };
        bail!("{what}: {path}; set force to replace it");
    }
    files::replace_link(&files::lock(cx, &path)?, &src).map(|()| true)
}

fn link(cx: &Cx, Link { src, path }: Link) -> Result<bool> {
    let new = path.absolute()?;
    files::record::around(cx, &[new], files::Reach::Whole, || fs::hard_link(&src, new))
        .with_context(|| format!("cannot link {path} to {}", src.display()))
        .map(|()| true)
}

fn set_mode(cx: &Cx, SetMode { path, mode }: SetMode) -> Result<Mode> {
    let _file = files::lock(cx, &path)?;
    Access::with_mode(mode.0).apply(cx, &path, Links::Follow)?;
    inspect(&path, true).map(|it| Mode::of(&it))
}

fn chown(cx: &Cx, Chown { path, user, group }: Chown, links: Links) -> Result<()> {
    let _file = files::lock(cx, &path)?;
    access(cx, user, group, None)?.apply(cx, &path, if path.exists() { links } else { Links::Keep })
}

fn chgrp(cx: &Cx, Chgrp { path, group }: Chgrp) -> Result<()> {
    chown(cx, Chown { path, user: None, group: Some(group) }, Links::Follow)
}

fn check_perms(cx: &Cx, args: CheckPerms) -> Result<Vec<Map>> {
    let _file = files::lock(cx, &args.name)?;
    let found = inspect(&args.name, args.follow_symlinks)?;
    let ownership = Ownership::new(cx, args.user.as_ref(), args.group.as_ref(), args.mode)?;
    let changes = ownership.enforce(
        cx,
        &args.name,
        &found,
        Links::followed_if(args.follow_symlinks && !found.is_symlink()),
    )?;
    let Stat { uid, gid, mode, .. } = Stat::of(&found);
    // `l` marks what was found, and `c` what it was changed to.
    let mut access = map! { "luser" => user_name(uid), "lgroup" => group_name(gid), "lmode" => Mode(mode) };
    let changed = changes.iter().filter(|(key, _)| !(cx.test() && key.text() == "mode"));
    access.extend(changed.map(|(key, value)| (format!("c{key}"), value.clone())));
    let fresh = || map! { "name" => &*args.name, "changes" => Map::new(), "comment" => "", "result" => true };
    let mut report = args.ret.filter(|it| !it.is_empty()).unwrap_or_else(fresh);
    report.child("changes").extend(changes);
    if let Some(attributes) = args.attrs.filter(|_| found.is_file()) {
        report.child("changes").extend(attributes.enforce(cx, &args.name)?.map(|change| ("attrs", change)));
    }
    if cx.test() && report.flag("changes") {
        report.insert("result", ());
    }
    Ok(vec![report, access])
}
