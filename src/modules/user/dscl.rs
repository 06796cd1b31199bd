//! The local users of macOS.

use std::collections::BTreeSet;
use std::path::Path;

use super::plan::Present;
use super::{Add, Delete, GECOS, Home, Users};
use crate::function::prelude::*;
use crate::os::accounts::{self, Group, User};
use crate::tools::files::{self, Stat};
use crate::tools::system::{ACCOUNTS, comma_list, demand, directory};

const STAFF: u32 = 20;

pub struct Directory;

impl Users for Directory {
    fn info(&self, cx: &Cx, name: &str) -> Result<Map> {
        find(cx, name)?.map_or_else(|| Ok(Map::new()), |user| Ok(entry(user, &directory::groups(cx)?)))
    }

    fn all(&self, cx: &Cx) -> Result<Vec<Map>> {
        let groups = directory::groups(cx)?;
        Ok(directory::users(cx)?.into_iter().map(|user| entry(user, &groups)).collect())
    }

    fn names(&self, cx: &Cx) -> Result<Vec<String>> {
        Ok(directory::users(cx)?.into_iter().map(|user| user.name).collect())
    }

    fn primary_group(&self, cx: &Cx, name: &str) -> Result<String> {
        let gid = existing(cx, name)?.gid;
        let group = directory::groups(cx)?.into_iter().find(|group| group.gid == gid);
        Ok(group.map_or_else(|| gid.to_string(), |group| group.name))
    }

    fn add(&self, cx: &Cx, args: Add) -> Result<bool> {
        let parts = [&args.roomnumber, &args.workphone, &args.homephone, &args.other];
        refuse(GECOS.into_iter().skip(1).zip(parts.map(|part| !part.is_empty())))?;
        refuse([("nologinit", args.nologinit)])?;
        let (name, _accounts) = (directory::record_name(&args.name)?, cx.lock(ACCOUNTS)?);
        let users = directory::users(cx)?;
        expect_unused(&users, name)?;
        let is_taken = |uid| users.iter().any(|user| user.uid == uid);
        let uid = given(args.uid).map_or_else(|| directory::free_id(args.system, is_taken), |it| uid(&it))?;
        if args.unique && is_taken(uid) {
            bail!("another user has the uid {uid}");
        }
        let further = args.groups.as_ref().map(comma_list).unwrap_or_default();
        let groups = directory::groups(cx)?;
        further.iter().try_for_each(|wanted| group(&groups, wanted).map(drop))?;
        let gid = match given(args.gid) {
            Some(wanted) => gid(&groups, &wanted)?,
            None if args.usergroup == Some(true) => own_group(cx, &groups, name)?,
            None => STAFF,
        };
        let home = given(args.home).unwrap_or_else(|| format!("/Users/{name}"));
        create(
            cx,
            name,
            &[
                // No password lets the user in until one is set.
                ["Password", "*"],
                ["RealName", &args.fullname],
                ["UserShell", given(args.shell).as_deref().unwrap_or("/bin/bash")],
                ["NFSHomeDirectory", &home],
                ["PrimaryGroupID", &gid.to_string()],
                ["UniqueID", &uid.to_string()],
            ],
        )?;
        if args.createhome && !Path::new(&home).exists() {
            super::make_home(cx, Path::new(&home), Some(uid), Some(gid))?;
        }
        self.set_groups(cx, name, &further, true)
    }

    /// dscl removes a user who is logged in with or without `force`.
    fn delete(&self, cx: &Cx, Delete { name, remove, .. }: Delete) -> Result<bool> {
        let _accounts = cx.lock(ACCOUNTS)?;
        let Some(user) = find(cx, &name)? else { return Ok(true) };
        // A later user of that name would inherit them.
        for group in memberships(cx, &name)? {
            directory::set_member(cx, &group, &name, false)?;
        }
        directory::edit(cx, "-delete", "/Users", &name, &[])?;
        match user.home.symlink_metadata() {
            Ok(home) if remove && Stat::of(&home).uid == user.uid && user.uid != 0 => {
                files::discard(&user.home)?;
            }
            // Such as /var/empty, which the system's users share.
            Ok(_) if remove => tracing::warn!("{} is left, as it is not {name}'s alone", user.home.display()),
            _ => {}
        }
        Ok(true)
    }

    fn set(&self, cx: &Cx, name: &str, field: &str, value: &str) -> Result<bool> {
        let _accounts = cx.lock(ACCOUNTS)?;
        existing(cx, name)?;
        let (attribute, value) = match field {
            "new_name" => return rename(cx, name, value),
            "uid" => {
                let uid = uid(value)?;
                if directory::users(cx)?.iter().any(|user| user.uid == uid && user.name != name) {
                    bail!("another user has the uid {uid}");
                }
                ("UniqueID", uid.to_string())
            }
            "gid" => ("PrimaryGroupID", gid(&directory::groups(cx)?, value)?.to_string()),
            "shell" => ("UserShell", value.into()),
            "home" => ("NFSHomeDirectory", value.into()),
            "fullname" => ("RealName", value.into()),
            other => return Err(unsupported(other)),
        };
        directory::edit(cx, "-create", "/Users", name, &[attribute, &value]).map(|()| true)
    }

    fn set_home(&self, cx: &Cx, Home { name, home, persist }: Home) -> Result<bool> {
        refuse([("persist", persist)])?;
        self.set(cx, &name, "home", &home)
    }

    fn set_groups(&self, cx: &Cx, name: &str, wanted: &[String], append: bool) -> Result<bool> {
        let _accounts = cx.lock(ACCOUNTS)?;
        let (user, groups) = (existing(cx, name)?, directory::groups(cx)?);
        let wanted = wanted.iter().map(|wanted| group(&groups, wanted)).collect::<Result<Vec<_>>>()?;
        for group in groups.iter().filter(|group| group.gid != user.gid) {
            let (is_in, belongs) = (group.members.contains(&user.name), wanted.contains(&group));
            if is_in != belongs && (belongs || !append) {
                directory::set_member(cx, &group.name, name, belongs)?;
            }
        }
        Ok(true)
    }
}

/// Refuses what `user.present` can't do on macOS.
pub fn validate(wanted: &Present) -> Result<()> {
    refuse(wanted.gecos().map(|(key, part)| (key, key != "fullname" && !part.is_empty())))?;
    refuse(wanted.ages().map(|(argument, ..)| (argument, true)))?;
    refuse([
        ("hash_password", wanted.hash_password),
        ("empty_password", wanted.empty_password),
        ("password_lock", wanted.password_lock.is_some()),
        ("persist_home", wanted.persist_home),
        ("nologinit", wanted.nologinit),
    ])
}

fn unsupported(argument: &str) -> Error {
    Error::usage(format!("saltern does not support '{argument}' on macOS"))
}

/// Fails for the first argument that is given.
fn refuse<'a>(arguments: impl IntoIterator<Item = (&'a str, bool)>) -> Result<()> {
    arguments.into_iter().find(|(_, is_given)| *is_given).map_or(Ok(()), |(name, _)| Err(unsupported(name)))
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

/// Leaves out the groups that macOS works out, such as `everyone`, since no user can join or leave those.
fn entry(user: User, groups: &[Group]) -> Map {
    let own = groups.iter().filter(|group| group.gid == user.gid || group.members.contains(&user.name));
    map! {
        "gid" => user.gid,
        "groups" => own.map(|group| &group.name).collect::<BTreeSet<_>>().into_iter().collect::<Value>(),
        "home" => &*user.home,
        "name" => &user.name,
        "shell" => &*user.shell,
        "uid" => user.uid,
        "fullname" => &user.gecos,
    }
}

fn find(cx: &Cx, name: &str) -> Result<Option<User>> {
    Ok(directory::users(cx)?.into_iter().find(|user| user.name == name))
}

/// `dscl -create` would make a record for any name.
fn existing(cx: &Cx, name: &str) -> Result<User> {
    find(cx, name)?.with_context(|| format!("there is no local user {name}"))
}

/// The directory ignores case. The C library also knows aliases, and the users of a network's directory.
fn expect_unused(users: &[User], name: &str) -> Result<()> {
    if users.iter().any(|it| it.name.eq_ignore_ascii_case(name)) || accounts::user_by_name(name).is_some() {
        bail!("the name {name} is taken by a user");
    }
    Ok(())
}

fn memberships(cx: &Cx, name: &str) -> Result<Vec<String>> {
    let listing = directory::groups(cx)?.into_iter().filter(|it| it.members.iter().any(|user| user == name));
    Ok(listing.map(|group| group.name).collect())
}

fn uid(text: &str) -> Result<u32> {
    text.parse::<u32>().with_context(|| format!("{text:?} is no uid"))
}

fn gid(groups: &[Group], wanted: &str) -> Result<u32> {
    wanted.parse().or_else(|_| group(groups, wanted).map(|group| group.gid))
}

fn group<'a>(groups: &'a [Group], wanted: &str) -> Result<&'a Group> {
    let found = groups.iter().find(|group| group.name == wanted || wanted.parse() == Ok(group.gid));
    found.with_context(|| format!("there is no local group {wanted}"))
}

fn own_group(cx: &Cx, groups: &[Group], name: &str) -> Result<u32> {
    gid(groups, name).or_else(|_| {
        demand(cx, "group.add", args![name])?;
        gid(&directory::groups(cx)?, name)
    })
}

/// Leaves no half of a record behind.
fn create(cx: &Cx, name: &str, attributes: &[[&str; 2]]) -> Result<()> {
    directory::edit(cx, "-create", "/Users", name, &[])?;
    let outcome = attributes.iter().try_for_each(|pair| directory::edit(cx, "-create", "/Users", name, pair));
    outcome.inspect_err(|_| drop(directory::edit(cx, "-delete", "/Users", name, &[])))
}

fn rename(cx: &Cx, name: &str, new: &str) -> Result<bool> {
    expect_unused(&directory::users(cx)?, directory::record_name(new)?)?;
    directory::edit(cx, "-change", "/Users", name, &["RecordName", name, new])?;
    for group in memberships(cx, name)? {
        directory::edit(cx, "-change", "/Groups", &group, &["GroupMembership", name, new])?;
    }
    Ok(true)
}
