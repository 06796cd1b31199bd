//! `user`: users, through the shadow suite.

mod plan;
mod states;

use crate::function::prelude::*;
use crate::os::accounts::{self, User};
use crate::tools::command::operand;
use crate::tools::system::{self, Lines, change_account, comma_list, tool};

/// Another root, and libuser's tools.
const ELSEWHERE: &[&str] = &["root", "local"];
/// The parts of the comment field. Only the last may have a comma.
const GECOS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// Registers functions that set one field, each under the name that Salt gives its argument.
macro_rules! setters {
    ($module:ident: $($function:literal $field:ident $set:expr, $doc:literal;)*) => {$({
        arguments! {
            struct Field {
                name: String,
                $field: String,
            }
        }
        let set = |cx: &Cx, args: Field| $set(cx, &args.name, stringify!($field), &args.$field);
        $module.function($function, set, $doc).unsupported(ELSEWHERE);
    })*};
}

pub fn register(module: &mut Module) {
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["useradd"];
    module.state_facts = StateFacts { changes: &["home"], ..StateFacts::altering(&[Resource::ACCOUNTS]) };
    module
        .function("info", |_, Name { name }| info(&name), "Returns a user's entry and groups, or nothing.")
        .unsupported(ELSEWHERE);
    module.function("getent", getent, "Returns every user's entry.").lenient().unsupported(ELSEWHERE);
    module.function("list_users", list_users, "Returns every user's name.").unsupported(ELSEWHERE);
    module.function("list_groups", list_groups, "Returns the groups that a user is in.");
    module.function("primary_group", primary_group, "Returns a user's primary group.");
    module.function("add", add, "Adds a user.").unsupported(&["root", "local", "loginclass"]);
    module.function("delete", delete, "Removes a user.").unsupported(ELSEWHERE);
    module.function("chhome", chhome, "Changes a user's home.").unsupported(ELSEWHERE);
    module.function("chgroups", chgroups, "Changes a user's further groups.").unsupported(ELSEWHERE);
    setters! { module:
        "chuid" uid usermod, "Changes a user's id.";
        "chgid" gid usermod, "Changes a user's primary group.";
        "chshell" shell usermod, "Changes a user's shell.";
        "rename" new_name |cx, name, _, new| usermod(cx, name, "login", new), "Changes a user's name.";
        "chfullname" fullname set_gecos, "Changes a user's full name.";
        "chroomnumber" roomnumber set_gecos, "Changes a user's room number.";
        "chworkphone" workphone set_gecos, "Changes a user's phone number at work.";
        "chhomephone" homephone set_gecos, "Changes a user's phone number at home.";
        "chother" other set_gecos, "Changes the last part of a user's comment.";
    }
    states::register(module);
}

arguments! {
    struct Name {
        name: String,
    }

    struct Add {
        name: String,
        uid: Option<String>,
        gid: Option<String>,
        groups: Option<Value>,
        home: Option<String>,
        shell: Option<String>,
        unique: bool = true,
        system: bool = false,
        fullname: String = "",
        roomnumber: String = "",
        workphone: String = "",
        homephone: String = "",
        other: String = "",
        createhome: bool = true,
        nologinit: bool = false,
        usergroup: Option<bool>,
    }

    struct Delete {
        name: String,
        /// Remove the home and the mail too.
        remove: bool = false,
        /// Even if the user is logged in.
        force: bool = false,
    }

    struct Home {
        name: String,
        home: String,
        /// Move what is in the old one.
        persist: bool = false,
    }

    struct Groups {
        name: String,
        groups: Value,
        /// Keep the present ones.
        append: bool = false,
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

fn info(name: &str) -> Result<Map> {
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

fn getent(cx: &Cx, _: NoArgs) -> Result<Vec<Map>> {
    system::account_names(cx, "passwd")?.iter().map(|name| info(name)).collect()
}

fn list_users(cx: &Cx, _: NoArgs) -> Result<Vec<String>> {
    let mut names = system::account_names(cx, "passwd")?;
    names.sort();
    Ok(names)
}

fn list_groups(_: &Cx, Name { name }: Name) -> Result<Vec<String>> {
    accounts::user_by_name(&name).map_or(Ok(Vec::new()), |user| system::groups_of(&user))
}

fn primary_group(_: &Cx, Name { name }: Name) -> Result<String> {
    let gid = existing(&name)?.gid;
    Ok(accounts::group_by_id(gid).map_or_else(|| gid.to_string(), |group| group.name))
}

fn add(cx: &Cx, args: Add) -> Result<bool> {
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
        group == primary || accounts::gid_of(group).is_some_and(|id| Some(id) == accounts::gid_of(primary))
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
    let gecos = join_gecos([&args.fullname, &args.roomnumber, &args.workphone, &args.homephone, &args.other]);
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

fn makes_own_groups() -> Result<bool> {
    Ok(Lines::read("/etc/login.defs")?
        .iter()
        .any(|line| line.split_whitespace().eq(["USERGROUPS_ENAB", "yes"])))
}

fn delete(cx: &Cx, args: Delete) -> Result<bool> {
    let userdel =
        tool("userdel").args(args.remove.then_some("--remove")).args(args.force.then_some("--force"));
    change_account(cx, userdel, &args.name).or_else(|error| {
        // Some versions fail over a mailbox that never was, after doing all the rest.
        let is_gone = accounts::user_by_name(&args.name).is_none();
        if is_gone && error.message.contains("mail") { Ok(true) } else { Err(error) }
    })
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

fn chhome(cx: &Cx, args: Home) -> Result<bool> {
    let usermod =
        tool("usermod").args(["--home", operand(&args.home)?]).args(args.persist.then_some("--move-home"));
    change_account(cx, usermod, &args.name)
}

fn chgroups(cx: &Cx, args: Groups) -> Result<bool> {
    let usermod = tool("usermod").args(args.append.then_some("--append"));
    change_account(cx, usermod.arg("--groups").arg(comma_list(&args.groups).join(",")), &args.name)
}
