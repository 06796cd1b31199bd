//! `postgres_user` and `postgres_group`.

use super::password::Method;
use super::role::{FLAGS, Flag, expiry, missing_groups};
use super::server::Server;
use super::state::{FACTS, Object, manage, validate_name};
use super::{Absent, sql};
use crate::function::prelude::*;

pub fn register_user(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", |cx, it| present(cx, "User", it), "Makes sure that a role exists that may log in.")
        .validates(validate_name);
    module.state("absent", |cx, it| absent(cx, "User", it), "Makes sure that a role does not exist.");
}

pub fn register_group(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", |cx, it| present(cx, "Group", it), "Makes sure that a role exists.")
        .unsupported(&["valid_until"])
        .validates(validate_name);
    module.state("absent", |cx, it| absent(cx, "Group", it), "Makes sure that a role does not exist.");
}

connecting! {
    struct Present {
        name: String,
        createdb: Option<bool>,
        createroles: Option<bool>,
        /// `md5` or `scram-sha-256`. A server that asks for SCRAM lets nobody in by an MD5 hash.
        encrypted: Method = "md5",
        superuser: Option<bool>,
        replication: Option<bool>,
        inherit: Option<bool>,
        login: Option<bool>,
        /// The password, or its hash.
        password: Option<String>,
        /// The password of a new role only.
        default_password: Option<String>,
        /// Sets the password on every run, for servers that don't let its hash be read.
        refresh_password: bool = false,
        valid_until: Option<String>,
        /// Roles to be a member of. Other memberships stay.
        groups: Option<Value>,
        maintenance_db: Option<String>,
        ..db_login(maintenance_db),
    }
}

impl Present {
    fn flags(&self) -> impl Iterator<Item = (&'static Flag, bool)> {
        let wanted =
            [self.superuser, self.inherit, self.createroles, self.createdb, self.login, self.replication];
        FLAGS.iter().zip(wanted).filter_map(|(flag, wanted)| Some((flag, wanted?)))
    }

    /// Each argument that a role does not meet, as `changes` shows it.
    fn unmet(&self, cx: &Cx, role: &Map) -> Result<Map> {
        let differing = self.flags().filter(|(flag, wanted)| role.flag(flag.attribute) != *wanted);
        let mut unmet: Map = differing.map(|(flag, wanted)| (flag.argument, wanted)).collect();
        if let Some(password) = sql::given(&self.password)
            && (self.refresh_password
                || !self.encrypted.matches(&self.name, password, sql::column(role, "password"))?)
        {
            unmet.insert("password", true);
        }
        if let Some(time) = sql::given(&self.valid_until)
            && self.server().scalar(cx, &expiry(&sql::text(time)))? != sql::column(role, "expiry time")
        {
            unmet.insert("valid_until", time);
        }
        let groups = missing_groups(self.groups.as_ref(), role);
        unmet.extend((!groups.is_empty()).then_some(("groups", groups)));
        Ok(unmet)
    }

    fn write(&self, cx: &Cx, function: &str, password: Option<&str>) -> Result<()> {
        let hash = password.map(|password| self.encrypted.hash(&self.name, password)).transpose()?;
        let mut args = args![&self.name; "rolepassword" => hash, "groups" => self.groups.clone()];
        args.keywords.extend(self.flags().map(|(flag, wanted)| (flag.argument, wanted)));
        args.keywords.extend(sql::given(&self.valid_until).map(|time| ("valid_until", time)));
        self.server().demand(cx, function, args)
    }
}

fn function(kind: &str, verb: &str) -> String {
    format!("postgres.{}_{verb}", kind.to_lowercase())
}

fn present(cx: &Cx, kind: &str, args: Present) -> Result<StateResult> {
    let (role, password) = (Object { kind, name: &args.name }, sql::given(&args.password));
    let query = args![&args.name; "return_password" => password.is_some() && !args.refresh_password];
    let look = || args.server().call(cx, "postgres.role_get", query);
    manage(cx, &role.to_string(), look, |found| {
        let Some(found) = found.as_map() else {
            let password = password.or(sql::given(&args.default_password));
            return role.create(cx, || args.write(cx, &function(kind, "create"), password));
        };
        let unmet = args.unmet(cx, found)?;
        if unmet.is_empty() {
            return Ok(role.unchanged());
        }
        let update =
            || args.write(cx, &function(kind, "update"), password.filter(|_| unmet.contains("password")));
        // Unlike the other states, these show their changes in a dry run.
        Ok(role.change(cx, "updated", (), update)?.with_changes(map! { role.name => unmet }))
    })
}

fn absent(cx: &Cx, kind: &str, args: Absent) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    Object { kind, name }.absent(
        cx,
        || server.call(cx, "postgres.user_exists", args![name]),
        || server.demand(cx, &function(kind, "remove"), args![name]),
    )
}
