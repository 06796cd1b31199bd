//! `group`: groups, through the shadow suite or the directory of macOS.

mod dseditgroup;
mod groupadd;

use std::collections::BTreeSet;

use crate::function::prelude::*;
use crate::os::accounts::Group;
use crate::tools::system::{self, comma_list, demand};

/// Another root, and libuser's tools.
const ELSEWHERE: &[&str] = &["root", "local"];

pub fn register(module: &mut Module) {
    module.undo = if cfg!(target_os = "linux") { Undo::Whole } else { Undo::Partial };
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["groupadd", "mac_group"];
    module.state_facts = StateFacts::altering(&[Resource::ACCOUNTS]).kept_in(&["/etc/group"]);
    module.function("info", info, "Returns a group's entry, or nothing.").unsupported(ELSEWHERE);
    module.function("getent", getent, "Returns every group's entry.").lenient().unsupported(ELSEWHERE);
    module.function("add", |cx, args| groups(cx)?.add(cx, args), "Adds a group.").unsupported(ELSEWHERE);
    module
        .function("delete", |cx, Name { name }| groups(cx)?.delete(cx, &name), "Removes a group.")
        .unsupported(ELSEWHERE);
    module
        .function("chgid", |cx, args| groups(cx)?.set_id(cx, args), "Changes a group's id.")
        .unsupported(ELSEWHERE);
    module
        .function("adduser", |cx, args| member(cx, args, true), "Adds a user to a group.")
        .unsupported(ELSEWHERE);
    module
        .function("deluser", |cx, args| member(cx, args, false), "Takes a user out of a group.")
        .unsupported(ELSEWHERE);
    module.function("members", members, "Replaces a group's members.").unsupported(ELSEWHERE);
    module
        .state("present", present, "Makes sure that a group exists, with these members.")
        .validates(validate)
        .unsupported(ELSEWHERE);
    module.state("absent", absent, "Makes sure that a group does not exist.").unsupported(ELSEWHERE);
}

arguments! {
    struct Name {
        name: String,
    }

    struct Add {
        name: String,
        gid: Option<u32>,
        system: bool = false,
        non_unique: bool = false,
    }

    struct ChangeId {
        name: String,
        gid: u32,
        non_unique: bool = false,
    }

    struct Member {
        name: String,
        username: Option<String>,
        /// As Salt has it on macOS: with this, `name` is the user.
        group: Option<String>,
    }

    struct Members {
        name: String,
        /// A list, or names with commas between them.
        members_list: Value,
    }

    struct Present {
        name: String,
        gid: Option<Value>,
        /// Take a new group's id from the system range.
        system: bool = false,
        addusers: Option<Vec<String>>,
        delusers: Option<Vec<String>>,
        /// All its members. Not together with `addusers` or `delusers`.
        members: Option<Vec<String>>,
        /// Allow an id that another group has.
        non_unique: bool = false,
    }
}

/// A group database. Each change returns true, as Salt's functions do.
trait Groups {
    fn find(&self, cx: &Cx, name: &str) -> Result<Option<Group>>;
    fn all(&self, cx: &Cx) -> Result<Vec<Group>>;

    fn add(&self, cx: &Cx, args: Add) -> Result<bool>;
    fn delete(&self, cx: &Cx, name: &str) -> Result<bool>;
    fn set_id(&self, cx: &Cx, args: ChangeId) -> Result<bool>;
    fn set_member(&self, cx: &Cx, name: &str, user: &str, is_member: bool) -> Result<bool>;
    fn set_members(&self, cx: &Cx, name: &str, users: &[String]) -> Result<bool>;
}

fn groups(cx: &Cx) -> Result<&'static dyn Groups> {
    Ok(if system::is_macos(cx)? { &dseditgroup::Directory } else { &groupadd::ShadowSuite })
}

fn entry(Group { name, passwd, gid, members }: Group) -> Map {
    map! { "name" => name, "passwd" => passwd, "gid" => gid, "members" => members }
}

fn info(cx: &Cx, Name { name }: Name) -> Result<Map> {
    Ok(groups(cx)?.find(cx, &name)?.map(entry).unwrap_or_default())
}

fn getent(cx: &Cx, _: NoArgs) -> Result<Vec<Map>> {
    Ok(groups(cx)?.all(cx)?.into_iter().map(entry).collect())
}

fn member(cx: &Cx, Member { name, username, group }: Member, wanted: bool) -> Result<bool> {
    let (name, user) = match (username, group) {
        (Some(user), None) => (name, user),
        (None, Some(group)) => (group, name),
        (None, None) => return Err(Error::usage("the argument 'username' is missing")),
        (Some(_), Some(_)) => return Err(Error::usage("give username or group, not both")),
    };
    let groups = groups(cx)?;
    if groups.find(cx, &name)?.is_some_and(|group| group.members.contains(&user) == wanted) {
        return Ok(true);
    }
    groups.set_member(cx, &name, &user, wanted)
}

fn members(cx: &Cx, args: Members) -> Result<bool> {
    groups(cx)?.set_members(cx, &args.name, &comma_list(&args.members_list))
}

impl Present {
    /// As in Salt, an empty id or 0 leaves it open.
    fn gid(&self) -> Result<Option<u32>> {
        self.gid.clone().filter(Value::is_truthy).map(u32::from_value).transpose().context("argument 'gid'")
    }

    /// How a group differs from this one: each argument that is not met, with its unmet part.
    fn unmet(&self, group: &Map) -> Result<Map> {
        let current: BTreeSet<String> =
            group.get("members").map(system::texts).into_iter().flatten().collect();
        let mut unmet = Map::new();
        unmet
            .extend(self.gid()?.filter(|&gid| group.get("gid") != Some(&gid.into())).map(|gid| ("gid", gid)));
        if let Some(members) =
            self.members.clone().filter(|it| it.iter().cloned().collect::<BTreeSet<_>>() != current)
        {
            unmet.insert("members", members);
        }
        for (key, users, wanted) in [("addusers", &self.addusers, true), ("delusers", &self.delusers, false)]
        {
            let due: Vec<_> =
                users.iter().flatten().filter(|user| current.contains(*user) != wanted).collect();
            unmet.extend((!due.is_empty()).then_some((key, due)));
        }
        Ok(unmet)
    }

    /// Makes every change that it can, and returns what went wrong with the others.
    fn meet(&self, cx: &Cx, unmet: &Map) -> Vec<String> {
        let name = &self.name;
        let users = |key| unmet.get(key).map_or(&[][..], Value::as_items);
        let mut calls = Vec::new();
        calls.extend(
            unmet.get("gid").map(|gid| ("group.chgid", args![name, gid; "non_unique" => self.non_unique])),
        );
        calls.extend(
            unmet.get("members").map(|all| ("group.members", args![name, system::texts(all).join(",")])),
        );
        calls.extend(users("addusers").iter().map(|user| ("group.adduser", args![name, user])));
        calls.extend(users("delusers").iter().map(|user| ("group.deluser", args![name, user])));
        calls
            .into_iter()
            .filter_map(|(function, args)| demand(cx, function, args).err())
            .map(|it| it.to_string())
            .collect()
    }
}

fn look_up(cx: &Cx, name: &str) -> Result<Map> {
    Ok(cx.call("group.info", args![name])?.as_map().cloned().unwrap_or_default())
}

fn validate(_: &Cx, args: Present) -> Result<()> {
    if args.members.is_some() && (args.addusers.is_some() || args.delusers.is_some()) {
        bail!("'members' can't be used with 'addusers' or 'delusers'");
    }
    if let Some(user) =
        args.addusers.iter().flatten().find(|user| args.delusers.iter().flatten().any(|it| it == *user))
    {
        bail!("{user} is in both 'addusers' and 'delusers'");
    }
    args.gid().map(drop)
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let name = &args.name;
    let _accounts = cx.lock(system::ACCOUNTS)?;
    let is_new = look_up(cx, name)?.is_empty();
    if is_new && cx.test() {
        return Ok(StateResult::pending(format!("Group {name} set to be added")));
    }
    if is_new {
        let add = args![name; "gid" => args.gid()?, "system" => args.system, "non_unique" => args.non_unique];
        demand(cx, "group.add", add)?;
    }
    let unmet = args.unmet(&look_up(cx, name)?)?;
    if !is_new && unmet.is_empty() {
        return Ok(StateResult::ok(format!("Group {name} is present and up to date")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Group {name} would be changed: {}", Value::from(unmet))));
    }
    let faults = args.meet(cx, &unmet);
    let group = look_up(cx, name)?;
    Ok(match args.unmet(&group)? {
        left if !left.is_empty() => {
            StateResult::failed(format!("Group {name} is not as asked: {}", faults.join("\n")))
                .with_changes(map! { "Failed" => left })
        }
        _ if is_new => StateResult::ok(format!("New group {name} created")).with_changes(group),
        _ => StateResult::ok(format!("Group {name} was changed: {}", Value::from(unmet)))
            .with_changes(map! { "Final" => "All changes applied successfully" }),
    })
}

fn absent(cx: &Cx, Name { name }: Name) -> Result<StateResult> {
    let _accounts = cx.lock(system::ACCOUNTS)?;
    if look_up(cx, &name)?.is_empty() {
        return Ok(StateResult::ok(format!("Group {name} is not present")));
    }
    if cx.test() {
        return Ok(StateResult::pending(format!("Group {name} is set for removal")));
    }
    demand(cx, "group.delete", args![&name])?;
    Ok(StateResult::ok(format!("Removed group {name}")).with_changes(map! { name => "" }))
}
