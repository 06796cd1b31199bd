//! Users, through the shadow suite.

use super::{Add, Delete, GECOS, Home, Users};
use crate::function::prelude::*;
use crate::os::accounts::{self, User};
use crate::tools::command::operand;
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
        change_account(cx, useradd, &args.name)
    }

    fn delete(&self, cx: &Cx, args: Delete) -> Result<bool> {
        let userdel =
            tool("userdel").args(args.remove.then_some("--remove")).args(args.force.then_some("--force"));
        change_account(cx, userdel, &args.name).or_else(|error| {
            // Some versions fail over a mailbox that never was, after doing all the rest.
            let is_gone = accounts::user_by_name(&args.name).is_none();
            if is_gone && error.message.contains("mail") { Ok(true) } else { Err(error) }
        })
    }

    fn set(&self, cx: &Cx, name: &str, field: &str, value: &str) -> Result<bool> {
        match field {
            "new_name" => usermod(cx, name, "login", value),
            part if GECOS.contains(&part) => set_gecos(cx, name, part, value),
            option => usermod(cx, name, option, value),
        }
    }

    fn set_home(&self, cx: &Cx, args: Home) -> Result<bool> {
        let usermod = tool("usermod")
            .args(["--home", operand(&args.home)?])
            .args(args.persist.then_some("--move-home"));
        change_account(cx, usermod, &args.name)
    }

    fn set_groups(&self, cx: &Cx, name: &str, groups: &[String], append: bool) -> Result<bool> {
        let usermod = tool("usermod").args(append.then_some("--append"));
        change_account(cx, usermod.arg("--groups").arg(groups.join(",")), name)
    }
}

fn existing(name: &str) -> Result<User> {
    accounts::user_by_name(name).with_context(|| format!("there is no user {name}"))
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
