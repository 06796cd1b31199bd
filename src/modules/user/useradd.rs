//! Users, through the shadow suite.

use std::path::{Path, PathBuf};

use super::{Add, Delete, GECOS, Home, Users};
use crate::function::prelude::*;
use crate::os::accounts::{self, User};
use crate::tools::command::operand;
use crate::tools::files::record::around_trees;
use crate::tools::files::{Reach, Stat};
use crate::tools::system::{self, Lines, change_account, comma_list, tool};

pub struct ShadowSuite;

impl Users for ShadowSuite {
    fn info(&self, _: &Cx, name: &str) -> Result<Map> {
        let Some(user) = accounts::user_by_name(name) else { return Ok(Map::new()) };
        let mut info = map! {
            "gid" => user.gid,
            "groups" => system::groups_of(&user)?,
            "home" => &*user.home,
            "name" => &user.name,
            "passwd" => &user.passwd,
            "shell" => &*user.shell,
            "uid" => user.uid,
        };
        info.extend(GECOS.into_iter().zip(gecos_of(&user)));
        Ok(info)
    }

    fn all(&self, cx: &Cx) -> Result<Vec<Map>> {
        self.names(cx)?.iter().map(|name| self.info(cx, name)).collect()
    }

    fn names(&self, cx: &Cx) -> Result<Vec<String>> {
        system::account_names(cx, "passwd")
    }

    fn primary_group(&self, _: &Cx, name: &str) -> Result<String> {
        let gid = existing(name)?.gid;
        Ok(accounts::group_by_id(gid).map_or_else(|| gid.to_string(), |group| group.name))
    }

    fn add(&self, cx: &Cx, args: Add) -> Result<bool> {
        let mut groups = args.groups.as_ref().map(comma_list).unwrap_or_default();
        let mut gid = args.gid.filter(|gid| !gid.is_empty());
        // useradd would try to make the user's own group, and fail as it exists.
        let joins_own = || match args.usergroup {
            Some(true) => Ok(accounts::group_by_name(&args.name).is_some()),
            _ => Ok::<_, Error>(groups.contains(&args.name) && makes_own_groups()?),
        };
        if gid.is_none() && joins_own()? {
            gid = Some(args.name.clone());
        }
        // As in Salt, the primary group lists the user only if there are further groups.
        let primary = gid.as_ref().unwrap_or(&args.name);
        if groups.iter().all(|group| {
            group == primary
                || accounts::gid_of(group).is_some_and(|id| Some(id) == accounts::gid_of(primary))
        }) {
            groups.clear();
        }
        let flags = [
            (args.usergroup == Some(true) && gid.is_none(), "--user-group"),
            (args.usergroup == Some(false), "--no-user-group"),
            (args.createhome, "--create-home"),
            (!args.createhome, "--no-create-home"),
            (args.nologinit, "--no-log-init"),
            (!args.unique, "--non-unique"),
            (args.system, "--system"),
        ];
        let gecos =
            join_gecos([&args.fullname, &args.roomnumber, &args.workphone, &args.homephone, &args.other]);
        let home = args
            .home
            .clone()
            .filter(|it| !it.is_empty())
            .map_or_else(|| usual_home(&args.name), PathBuf::from);
        let mut made: Vec<_> =
            args.createhome.then_some(home).into_iter().chain([mailbox(&args.name)]).collect();
        made.retain(|path| !path.exists());
        let options = [
            ("uid", args.uid),
            ("gid", gid),
            ("groups", Some(groups.join(","))),
            ("home-dir", args.home),
            ("shell", args.shell),
            ("comment", Some(gecos)),
        ];
        let option = |(key, value): (&str, Option<String>)| {
            Some(format!("--{key}={}", value.filter(|it| !it.is_empty())?))
        };
        let useradd = tool("useradd")
            .args(flags.into_iter().filter_map(|(given, flag)| given.then_some(flag)))
            .args(options.into_iter().filter_map(option));
        around_trees(cx, &made, Reach::Whole, || change_account(cx, useradd, &args.name))
    }

    fn delete(&self, cx: &Cx, args: Delete) -> Result<bool> {
        let userdel =
            tool("userdel").args(args.remove.then_some("--remove")).args(args.force.then_some("--force"));
        let doomed = own_home(&args.name, args.force).into_iter().chain([mailbox(&args.name)]);
        let doomed: Vec<_> = doomed.filter(|_| args.remove).collect();
        around_trees(cx, &doomed, Reach::Whole, || change_account(cx, userdel, &args.name)).or_else(|error| {
            // Some versions fail over a mailbox that never was, after doing all the rest.
            let is_gone = accounts::user_by_name(&args.name).is_none();
            if is_gone && error.message.contains("mail") { Ok(true) } else { Err(error) }
        })
    }

    fn set(&self, cx: &Cx, name: &str, field: &str, value: &str) -> Result<bool> {
        match field {
            "new_name" => usermod(cx, name, "login", value),
            part if GECOS.contains(&part) => set_gecos(cx, name, part, value),
            // The files in the home get the new id.
            id @ ("uid" | "gid") => {
                let owned: Vec<_> = own_home(name, false).into_iter().chain([mailbox(name)]).collect();
                around_trees(cx, &owned, Reach::Attributes, || usermod(cx, name, id, value))
            }
            option => usermod(cx, name, option, value),
        }
    }

    fn set_home(&self, cx: &Cx, args: Home) -> Result<bool> {
        let usermod = tool("usermod")
            .args(["--home", operand(&args.home)?])
            .args(args.persist.then_some("--move-home"));
        let homes = own_home(&args.name, true).into_iter().chain([PathBuf::from(&args.home)]);
        let homes: Vec<_> = homes.filter(|_| args.persist).collect();
        around_trees(cx, &homes, Reach::Whole, || change_account(cx, usermod, &args.name))
    }

    fn set_groups(&self, cx: &Cx, name: &str, groups: &[String], append: bool) -> Result<bool> {
        let usermod = tool("usermod").args(append.then_some("--append"));
        change_account(cx, usermod.arg("--groups").arg(groups.join(",")), name)
    }
}

fn existing(name: &str) -> Result<User> {
    accounts::user_by_name(name).with_context(|| format!("there is no user {name}"))
}

fn usual_home(name: &str) -> PathBuf {
    let defaults = Lines::read("/etc/default/useradd").unwrap_or_default();
    Path::new(defaults.variable("HOME").unwrap_or("/home")).join(name)
}

fn mailbox(name: &str) -> PathBuf {
    Path::new("/var/mail").join(name)
}

/// The shadow suite leaves a home alone that is another's, as that of a system user often is, unless it is forced.
fn own_home(name: &str, is_forced: bool) -> Option<PathBuf> {
    let User { home, uid, .. } = accounts::user_by_name(name)?;
    let is_own = Stat::of(&home.metadata().ok()?).uid == uid;
    ((is_own || is_forced) && home.parent().is_some()).then_some(home)
}

fn gecos_of(user: &User) -> [&str; 5] {
    let mut parts = user.gecos.splitn(GECOS.len(), ',');
    GECOS.map(|_| parts.next().unwrap_or_default())
}

fn join_gecos(parts: [&str; 5]) -> String {
    parts.join(",").trim_end_matches(',').to_owned()
}

fn makes_own_groups() -> Result<bool> {
    Ok(Lines::read("/etc/login.defs")?
        .iter()
        .any(|line| line.split_whitespace().eq(["USERGROUPS_ENAB", "yes"])))
}

fn usermod(cx: &Cx, name: &str, option: &str, value: &str) -> Result<bool> {
    change_account(cx, tool("usermod").arg(format!("--{option}")).arg(value), name)
}

fn set_gecos(cx: &Cx, name: &str, part: &str, value: &str) -> Result<bool> {
    let _accounts = cx.lock(system::ACCOUNTS)?;
    let user = existing(name)?;
    let mut parts = gecos_of(&user);
    parts.iter_mut().zip(GECOS).filter(|(_, key)| *key == part).for_each(|(old, _)| *old = value);
    usermod(cx, name, "comment", &join_gecos(parts))
}
