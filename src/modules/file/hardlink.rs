//! `file.hardlink`.

use super::ownership::{Mode, Ownership};
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Stat, probe};

pub fn register(module: &mut Module) {
    module
        .state("hardlink", hardlink, "Gives a file another name.")
        .facts(StateFacts { changes: &["name"], reads: &["target"], ..super::FACTS })
        .lenient();
    module.function(
        "is_hardlink",
        |_, Named { path }| Ok(path.symlink_metadata().is_ok_and(|it| probe::name_count(&it) > 1)),
        "Tells whether a file has more than one name.",
    );
}

arguments! {
    struct Named { path: FilePath }

    struct Hardlink {
        name: FilePath,
        target: FilePath,
        /// Replace a file that has no other name.
        force: bool = false,
        makedirs: bool = false,
        /// This, `group` and `dir_mode` are for the folders that `makedirs` makes.
        user: Option<Value>,
        group: Option<Value>,
        dir_mode: Option<Mode>,
        /// Another name for `user`.
        owner: Option<Value>,
    }
}

fn hardlink(cx: &Cx, args: Hardlink) -> Result<StateResult> {
    if cfg!(windows) {
        return Err(Error::usage("saltern does not support file.hardlink on Windows"));
    }
    let (name, target, path) = (&args.name, &args.target, args.name.absolute()?);
    let user = args.user.as_ref().or(args.owner.as_ref());
    let ownership = Ownership::new(cx, user, args.group.as_ref(), args.dir_mode)?.or_ours();
    let _both = files::lock_all(cx, vec![path.to_owned(), target.absolute()?.to_owned()])?;
    let original = target.symlink_metadata().ok().filter(|_| target.exists());
    let original = original.with_context(|| format!("Target {target} for hard link does not exist"))?;
    if let Some(folder) = [name, target].into_iter().find(|it| it.is_dir()) {
        bail!("Unable to hard link the directory {folder}");
    }
    let mut changes = map! { "new" => path };
    match path.symlink_metadata() {
        Err(_) => {}
        Ok(found) if Stat::of(&found).is_same(&Stat::of(&original)) => {
            return Ok(StateResult::ok(format!("{name} is a hard link to {target}")));
        }
        Ok(found) if probe::name_count(&found) > 1 && cx.test() => changes = map! { "change" => path },
        Ok(found) if probe::name_count(&found) > 1 => {}
        Ok(_) if !args.force => bail!("File exists where the hard link {name} should be"),
        Ok(_) if cx.test() => changes = Map::new(),
        Ok(_) => changes = map! { "forced" => "File for hard link was forcibly replaced", "new" => path },
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Hard link {name} to {target} is set for creation"))
            .with_changes(changes));
    }
    if let Some(folder) = path.parent().filter(|folder| !folder.is_dir()) {
        if !args.makedirs {
            bail!("Directory {} for hard link is not present", folder.display());
        }
        files::create_dirs(cx, folder, ownership.access())?;
    }
    files::replace_hard_link(&files::lock(cx, path)?, target)?;
    Ok(StateResult::ok(format!("Created new hard link {name} -> {target}")).with_changes(changes))
}
