//! `win_file`, whose functions on Windows serve as those of `file`: owners and access lists.

mod permissions;
mod rights;

use std::path::{Path, PathBuf};

pub use permissions::{Permissions, Rules};

use crate::function::prelude::*;
use crate::os::security::{self, Sid};
use crate::tools::files::{self, Access, FilePath, Links};

pub fn register(module: &mut Module) {
    module.only_on(Systems::Windows, |module| {
        let name = |_: &Cx, it: Inspect| it.owner().map(|sid| security::name_of(&sid));
        let id = |_: &Cx, it: Inspect| it.owner().map(|sid| sid.to_string());
        module.function("get_user", name, "Returns the name of a file's owner.");
        module.function("get_uid", id, "Returns the security identifier of a file's owner.");
        module.function("user_to_uid", user_to_uid, "Returns the security identifier of an account, or ''.");
        module.function("uid_to_user", uid_to_user, "Returns the name of an account, or ''.");
        module.function("chown", chown, "Sets the owner of a file.").unsupported(&["pgroup"]);
        module.function("mkdir", |cx, it: Make| it.make(cx, &it.path), "Makes a folder and its parents.");
        module.function("makedirs", makedirs, "Makes the folders that a path lies in.");
        module.function(
            "set_perms",
            set_perms,
            "Sets the permissions of a file, and returns those that changed.",
        );
        module.function(
            "check_perms",
            check_perms,
            "Sets an owner and permissions for a custom state's report.",
        );
    });
}

arguments! {
    pub struct Wishes {
        user: Option<Value>,
        owner: Option<Value>,
        group: Option<Value>,
        win_owner: Option<Value>,
        win_perms: Option<Rules>,
        win_deny_perms: Option<Rules>,
        win_inheritance: Option<bool>,
        win_perms_reset: bool = false,
    }

    struct Inspect { path: FilePath, follow_symlinks: bool = true }
    struct User { user: String }
    struct Uid { uid: String }
    struct Chown { path: FilePath, user: Value, group: Option<Value>, follow_symlinks: bool = true }

    struct Make {
        path: FilePath,
        owner: Option<Value>,
        grant_perms: Option<Rules>,
        deny_perms: Option<Rules>,
        inheritance: Option<bool>,
        reset: bool = false,
    }

    struct SetPerms {
        path: FilePath,
        /// Accounts, each with `perms` and, for a folder, `applies_to`.
        grant_perms: Option<Rules>,
        deny_perms: Option<Rules>,
        inheritance: bool = true,
        /// Remove the file's other entries.
        reset: bool = false,
    }

    struct CheckPerms {
        path: FilePath,
        ret: Option<Map>,
        owner: Option<Value>,
        grant_perms: Option<Rules>,
        deny_perms: Option<Rules>,
        inheritance: bool = true,
        reset: bool = false,
    }
}

/// Moves the [`Wishes`] out of a state's arguments. Only on Windows are `user` and `group` among them.
macro_rules! wishes_of {
    ($args:ident) => {
        $crate::modules::win_file::Wishes {
            user: $args.user.take_if(|_| cfg!(windows)),
            owner: $args.owner.take_if(|_| cfg!(windows)),
            group: $args.group.take_if(|_| cfg!(windows)),
            win_owner: $args.win_owner.take(),
            win_perms: $args.win_perms.take(),
            win_deny_perms: $args.win_deny_perms.take(),
            win_inheritance: $args.win_inheritance,
            win_perms_reset: $args.win_perms_reset,
        }
    };
}
pub(super) use wishes_of;

impl Wishes {
    pub fn validate(_: &Cx, wishes: Self) -> Result<()> {
        let given = [
            ("win_owner", wishes.win_owner.is_some_and(|it| it.is_truthy())),
            ("win_perms", wishes.win_perms.is_some_and(|it| !it.is_empty())),
            ("win_deny_perms", wishes.win_deny_perms.is_some_and(|it| !it.is_empty())),
            ("win_perms_reset", wishes.win_perms_reset),
        ];
        match given.iter().find(|(_, is_given)| *is_given && !cfg!(windows)) {
            Some((name, _)) => Err(Error::usage(format!("saltern supports '{name}' only on Windows"))),
            None => Ok(()),
        }
    }

    pub fn permissions(self, cx: &Cx) -> Result<Permissions> {
        if !cfg!(windows) {
            self.win_inheritance
                .inspect(|_| tracing::warn!("'win_inheritance' has an effect only on Windows"));
            return Ok(Permissions::default());
        }
        warn_of_group(self.group);
        let (owner, rules) =
            (self.win_owner.or(self.user).or(self.owner), [&self.win_perms, &self.win_deny_perms]);
        Permissions::new(cx, owner.as_ref(), rules, self.win_inheritance, self.win_perms_reset)
    }
}

fn warn_of_group(group: Option<Value>) {
    if let Some(group) = group.filter(Value::is_truthy) {
        tracing::warn!("the group {group} has no effect: on Windows a file's group gives no rights");
    }
}

/// These functions act in test mode too.
fn acting(cx: &Cx) -> Cx {
    cx.with(|frame| frame.test = false)
}

/// The calls for permissions follow no symlink.
fn target(path: &Path, links: Links) -> PathBuf {
    if links == Links::Follow { files::link_end(path) } else { path.to_owned() }
}

impl Inspect {
    fn owner(&self) -> Result<Sid> {
        let found = security::read(&target(&self.path, Links::followed_if(self.follow_symlinks)));
        found.map(|it| it.owner).with_context(|| format!("cannot read the owner of {}", self.path))
    }
}

fn user_to_uid(_: &Cx, User { user }: User) -> Result<String> {
    Ok(security::sid_of(&user).map(|sid| sid.to_string()).unwrap_or_default())
}

fn uid_to_user(_: &Cx, Uid { uid }: Uid) -> Result<String> {
    Ok(Sid::parse(&uid).as_ref().map(security::name_of).unwrap_or_default())
}

fn chown(cx: &Cx, Chown { path, user, group, follow_symlinks }: Chown) -> Result<bool> {
    warn_of_group(group);
    let cx = &acting(cx);
    Permissions::new(cx, Some(&user), [&None; 2], None, false)?.enforce(
        cx,
        &path,
        Links::followed_if(follow_symlinks),
    )?;
    Ok(true)
}

impl Make {
    /// A folder that exists is left as it is.
    fn make(&self, cx: &Cx, folder: &Path) -> Result<bool> {
        let (cx, rules) = (&acting(cx), [&self.grant_perms, &self.deny_perms]);
        let permissions = Permissions::new(cx, self.owner.as_ref(), rules, self.inheritance, self.reset)?;
        let folder = files::normalize(folder);
        if !folder.is_dir() {
            files::create_dirs(cx, &folder, Access::default())?;
            permissions.enforce(cx, &folder, Links::Keep)?;
        }
        Ok(true)
    }
}

fn makedirs(cx: &Cx, args: Make) -> Result<Option<String>> {
    let is_folder = args.path.to_string_lossy().ends_with(std::path::is_separator);
    let folder = files::normalize(args.path.parent().filter(|_| !is_folder).unwrap_or(&args.path));
    if folder.is_dir() {
        return Ok(Some(format!("Directory '{}' already exists", folder.display())));
    }
    args.make(cx, &folder).map(|_| None)
}

fn set_perms(cx: &Cx, args: SetPerms) -> Result<Map> {
    let (cx, rules) = (&acting(cx), [&args.grant_perms, &args.deny_perms]);
    let mut changes = Permissions::new(cx, None, rules, Some(args.inheritance), args.reset)?.enforce(
        cx,
        &args.path,
        Links::Follow,
    )?;
    let given = ["grant", "deny"].into_iter().zip(rules).filter(|(_, rules)| rules.is_some());
    Ok(given.map(|(word, _)| (word, changes.child(format!("{word}_perms")).clone())).collect())
}

fn check_perms(cx: &Cx, args: CheckPerms) -> Result<Map> {
    let rules = [&args.grant_perms, &args.deny_perms];
    let permissions = Permissions::new(cx, args.owner.as_ref(), rules, Some(args.inheritance), args.reset)?;
    let fresh = || map! { "name" => &*args.path, "changes" => Map::new(), "comment" => "", "result" => true };
    let mut report = args.ret.filter(|it| !it.is_empty()).unwrap_or_else(fresh);
    report.child("changes").extend(permissions.enforce(cx, &args.path, Links::Follow)?);
    if cx.test() && report.flag("changes") {
        report.insert("result", ());
    }
    Ok(report)
}
