//! `user`: users, through the shadow suite or the directory of macOS.

mod dscl;
mod plan;
mod states;
mod useradd;

use std::path::Path;

use crate::function::prelude::*;
use crate::tools::files::{self, Access};
use crate::tools::system::{self, comma_list};

/// Another root, and libuser's tools.
const ELSEWHERE: &[&str] = &["root", "local"];
/// The parts of the comment field. Only the last may have a comma.
const GECOS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

/// Registers functions that set one field, each under the name that Salt gives its argument.
macro_rules! setters {
    ($module:ident: $($function:literal $field:ident $doc:literal;)*) => {$({
        arguments! {
            struct Field {
                name: String,
                $field: String,
            }
        }
        let set = |cx: &Cx, args: Field| users(cx)?.set(cx, &args.name, stringify!($field), &args.$field);
        $module.function($function, set, $doc).unsupported(ELSEWHERE);
    })*};
}

pub fn register(module: &mut Module) {
    module.undo = if cfg!(target_os = "linux") { Undo::Whole } else { Undo::Partial };
    module.survives_namesake = &[Kind::Execution];
    module.providers = &["useradd", "mac_user"];
    module.state_facts = StateFacts {
        changes: &["home"],
        ..StateFacts::altering(&[Resource::ACCOUNTS]).kept_in(&["/etc/passwd", "/etc/shadow", "/etc/group"])
    };
    module
        .function(
            "info",
            |cx, Name { name }| users(cx)?.info(cx, &name),
            "Returns a user's entry and groups, or nothing.",
        )
        .unsupported(ELSEWHERE);
    module
        .function("getent", |cx, NoArgs| users(cx)?.all(cx), "Returns every user's entry.")
        .lenient()
        .unsupported(ELSEWHERE);
    module.function("list_users", list_users, "Returns every user's name.").unsupported(ELSEWHERE);
    module.function("list_groups", list_groups, "Returns the groups that a user is in.");
    module.function(
        "primary_group",
        |cx, Name { name }| users(cx)?.primary_group(cx, &name),
        "Returns a user's primary group.",
    );
    module.function("add", |cx, args| users(cx)?.add(cx, args), "Adds a user.").unsupported(&[
        "root",
        "local",
        "loginclass",
    ]);
    module
        .function("delete", |cx, args| users(cx)?.delete(cx, args), "Removes a user.")
        .unsupported(ELSEWHERE);
    module
        .function("chhome", |cx, args| users(cx)?.set_home(cx, args), "Changes a user's home.")
        .unsupported(ELSEWHERE);
    module.function("chgroups", chgroups, "Changes a user's further groups.").unsupported(ELSEWHERE);
    setters! { module:
        "chuid" uid "Changes a user's id.";
        "chgid" gid "Changes a user's primary group.";
        "chshell" shell "Changes a user's shell.";
        "rename" new_name "Changes a user's name.";
        "chfullname" fullname "Changes a user's full name.";
        "chroomnumber" roomnumber "Changes a user's room number.";
        "chworkphone" workphone "Changes a user's phone number at work.";
        "chhomephone" homephone "Changes a user's phone number at home.";
        "chother" other "Changes the last part of a user's comment.";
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

/// A user database. Each change returns true, as Salt's functions do.
trait Users {
    /// Empty if there is no such user.
    fn info(&self, cx: &Cx, name: &str) -> Result<Map>;
    fn all(&self, cx: &Cx) -> Result<Vec<Map>>;
    fn names(&self, cx: &Cx) -> Result<Vec<String>>;
    fn primary_group(&self, cx: &Cx, name: &str) -> Result<String>;

    fn add(&self, cx: &Cx, args: Add) -> Result<bool>;
    fn delete(&self, cx: &Cx, args: Delete) -> Result<bool>;
    /// `field` is `uid`, `gid`, `shell`, `new_name` or one of [`GECOS`].
    fn set(&self, cx: &Cx, name: &str, field: &str, value: &str) -> Result<bool>;
    fn set_home(&self, cx: &Cx, args: Home) -> Result<bool>;
    fn set_groups(&self, cx: &Cx, name: &str, groups: &[String], append: bool) -> Result<bool>;
}

fn users(cx: &Cx) -> Result<&'static dyn Users> {
    Ok(if system::is_macos(cx)? { &dscl::Directory } else { &useradd::ShadowSuite })
}

fn list_users(cx: &Cx, _: NoArgs) -> Result<Vec<String>> {
    let mut names = users(cx)?.names(cx)?;
    names.sort();
    Ok(names)
}

fn list_groups(cx: &Cx, Name { name }: Name) -> Result<Vec<String>> {
    Ok(users(cx)?.info(cx, &name)?.get("groups").map(system::texts).unwrap_or_default())
}

fn chgroups(cx: &Cx, Groups { name, groups, append }: Groups) -> Result<bool> {
    users(cx)?.set_groups(cx, &name, &comma_list(&groups), append)
}

fn make_home(cx: &Cx, home: &Path, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
    let open = Access { mode: Some(0o755), ..Access::default() };
    home.parent().map_or(Ok(()), |parents| files::create_dirs(cx, parents, open))?;
    files::create_dirs(cx, home, Access { uid, gid, ..open })
}
