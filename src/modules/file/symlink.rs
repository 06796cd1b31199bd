//! `file.symlink`.

use std::fs;
use std::path::{Path, PathBuf};

use super::ownership::{Mode, Ownership, group_name, user_name};
use crate::function::prelude::*;
use crate::tools::files::{self, FilePath, Links, Stat};

pub fn register(module: &mut Module) {
    module
        .state("symlink", symlink, "Makes a symlink, or points it at another target.")
        .validates(validate)
        .facts(StateFacts {
            changes: &["name", "backupname"],
            reads: &["target"],
            keeps: |_| Some(Aspect::Link),
            ..super::FACTS
        })
        .lenient()
        .unsupported(super::windows_and!());
}

arguments! {
    struct Symlink {
        name: FilePath,
        target: PathBuf,
        /// Replace a file or folder of this name.
        force: bool = false,
        /// Where to move a file or folder of this name: an absolute path, or a name in the same folder.
        backupname: Option<PathBuf>,
        makedirs: bool = false,
        user: Option<Value>,
        group: Option<Value>,
        /// For the folders that `makedirs` makes.
        mode: Option<Mode>,
        /// Replace a file of this name. A link is always put in place in one step.
        atomic: bool = false,
        /// Fail if the backup would have to be copied to another file system.
        disallow_copy_and_unlink: bool = false,
        /// Without `user` or `group`, a link that exists keeps its own.
        inherit_user_and_group: bool = false,
        /// Another name for `user`.
        owner: Option<Value>,
    }
}

/// A link, and what may be done to get it.
pub struct Link<'a> {
    pub path: &'a Path,
    pub target: &'a Path,
    /// Its mode is that of new parent folders.
    pub ownership: Ownership,
    pub makedirs: bool,
    pub force: bool,
    pub backup: Option<PathBuf>,
    pub may_copy_backup: bool,
}

fn validate(_: &Cx, args: Symlink) -> Result<()> {
    match args.backupname {
        Some(name) if name.is_relative() && name.components().count() > 1 => {
            bail!("backupname must be an absolute path or a file name, not {}", name.display())
        }
        _ => Ok(()),
    }
}

fn symlink(cx: &Cx, args: Symlink) -> Result<StateResult> {
    let path = args.name.absolute()?.components().as_path();
    let inherited = path
        .symlink_metadata()
        .ok()
        .filter(|it| args.inherit_user_and_group && it.is_symlink() && cfg!(unix));
    let inherited = inherited.map(|it| Stat::of(&it));
    let user = args.user.or(args.owner).or_else(|| inherited.map(|it| user_name(it.uid)));
    let group = args.group.or_else(|| inherited.map(|it| group_name(it.gid)));
    let backup = args.backupname.map(|name| path.with_file_name(name));
    let link = Link {
        path,
        target: &args.target,
        ownership: Ownership::new(cx, user.as_ref(), group.as_ref(), args.mode)?.or_ours(),
        makedirs: args.makedirs,
        force: args.force || (args.atomic && backup.is_none() && !path.is_dir()),
        backup,
        may_copy_backup: !args.disallow_copy_and_unlink,
    };
    link.ensure(cx)
}

impl Link<'_> {
    pub fn ensure(&self, cx: &Cx) -> Result<StateResult> {
        let (name, target) = (self.path.display(), self.target.display());
        let found = self.path.symlink_metadata().ok();
        let predicted = match (&found, fs::read_link(self.path)) {
            (Some(found), Ok(now)) if files::normalize(&now) == files::normalize(self.target) => {
                return self.settle_owner(cx, found);
            }
            (_, Ok(_)) => map! { "change" => self.path },
            (None, _) => map! { "new" => self.path },
            (Some(found), _) => self.clear_the_way(cx, found.is_dir()).map(|()| Map::new())?,
        };
        if cx.test() {
            return Ok(StateResult::pending(format!("Symlink {name} to {target} is set for creation"))
                .with_changes(predicted));
        }
        if let Some(folder) = self.path.parent().filter(|folder| !folder.is_dir()) {
            if !self.makedirs {
                bail!("Directory {} for symlink is not present", folder.display());
            }
            files::create_dirs(cx, folder, self.ownership.access())?;
        }
        files::replace_link(&files::lock(cx, self.path)?, self.target)?;
        let made = self.path.symlink_metadata().with_context(|| format!("cannot read {name}"))?;
        self.ownership.enforce(cx, self.path, &made, Links::Keep)?;
        Ok(StateResult::ok(format!("Created new symlink {name} -> {target}"))
            .with_changes(map! { "new" => self.path }))
    }

    fn settle_owner(&self, cx: &Cx, found: &fs::Metadata) -> Result<StateResult> {
        let name = self.path.display();
        if self.ownership.enforce(cx, self.path, found, Links::Keep)?.is_empty() {
            return Ok(StateResult::ok(format!("Symlink {name} is present")));
        }
        let (result, user, group) = if cx.test() {
            let now = Stat::of(found);
            (
                StateResult::pending(format!("The owner of {name} is set to be changed")),
                user_name(now.uid),
                group_name(now.gid),
            )
        } else {
            let [user, group] = [&self.ownership.user, &self.ownership.group]
                .map(|it| it.as_ref().map(|it| &it.given).into());
            (StateResult::ok(format!("Set the owner of the symlink {name}")), user, group)
        };
        Ok(result.with_changes(map! { "ownership" => format!("{user}:{group}") }))
    }

    fn clear_the_way(&self, cx: &Cx, is_folder: bool) -> Result<()> {
        match &self.backup {
            Some(backup) if !self.force && backup.symlink_metadata().is_ok() => {
                bail!("the backup's name {} is taken, and force is not set", backup.display())
            }
            None if !self.force => {
                bail!(
                    "{} exists where the symlink {} should be",
                    if is_folder { "Directory" } else { "File" },
                    self.path.display()
                )
            }
            _ if cx.test() => Ok(()),
            Some(backup) => files::remove(cx, backup)
                .and_then(|_| files::relocate(cx, self.path, backup, self.may_copy_backup)),
            None if is_folder => files::remove(cx, self.path).map(drop),
            None => Ok(()),
        }
    }
}
