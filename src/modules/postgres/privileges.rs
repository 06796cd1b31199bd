//! The functions for privileges, and `postgres_privileges`.

use super::acl::{Grant, Objects, Target};
use super::server::{LOCK, Server};
use super::state::{FACTS, manage};
use crate::function::prelude::*;
use crate::tools::system::comma_list;

pub(super) fn register(module: &mut Module) {
    module.function("privileges_list", list, "Returns who was granted what on an object.");
    module.function("has_privileges", has, "Whether a role has all of some privileges in its own name.");
    module.function("privileges_grant", grant, "Grants privileges. Returns false if the role has them.");
    module.function(
        "privileges_revoke",
        revoke,
        "Revokes privileges. Returns false if the role has none of them.",
    );
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", present, "Makes sure that a role has some privileges on an object.")
        .validates(validate);
    module
        .state("absent", absent, "Makes sure that a role has none of some privileges on an object.")
        .unsupported(&["grant_option"])
        .validates(validate);
}

connecting! {
    struct List {
        name: String,
        object_type: Target,
        prepend: String = "public",
        maintenance_db: Option<String>,
        ..login,
        runas: Option<String>,
    }

    struct Give {
        name: String,
        object_name: String,
        object_type: Target,
        privileges: Option<Value>,
        grant_option: bool = false,
        prepend: String = "public",
        maintenance_db: Option<String>,
        ..login,
        runas: Option<String>,
    }

    struct Take {
        name: String,
        object_name: String,
        object_type: Target,
        privileges: Option<Value>,
        prepend: String = "public",
        maintenance_db: Option<String>,
        ..login,
        runas: Option<String>,
    }

    struct Wanted {
        /// A role, or `public`.
        name: String,
        /// `ALL` means all tables, sequences or functions that the schema has now.
        object_name: String,
        /// `table`, `sequence`, `function`, `schema`, `database`, `tablespace`, `language` or `group`.
        object_type: Target,
        privileges: Option<Value>,
        /// The role may pass them on.
        grant_option: bool = false,
        /// The schema of a table, a sequence or a function.
        prepend: String = "public",
        maintenance_db: Option<String>,
        ..db_login(maintenance_db),
    }
}

/// The [`Grant`] that the arguments describe.
macro_rules! grant_of {
    ($args:ident) => {{
        let (server, target) = ($args.server(), $args.object_type);
        let objects = Objects { server, target, name: &$args.object_name, schema: &$args.prepend };
        Grant::new(objects, &$args.name, $args.privileges.as_ref())
    }};
}

fn list(cx: &Cx, args: List) -> Result<Map> {
    Objects { server: args.server(), target: args.object_type, name: &args.name, schema: &args.prepend }
        .list(cx)
}

fn has(cx: &Cx, args: Give) -> Result<bool> {
    let grant = grant_of!(args)?;
    grant.is_met(cx, &grant.holdings(cx, args.grant_option)?)
}

fn grant(cx: &Cx, args: Give) -> Result<bool> {
    let grant = grant_of!(args)?;
    let _turn = cx.lock(LOCK)?;
    let holdings = grant.holdings(cx, args.grant_option)?;
    if grant.is_met(cx, &holdings)? {
        return Ok(false);
    }
    let lacking: Vec<_> = holdings.into_iter().filter(|it| !it.has_all).map(|it| it.object).collect();
    if lacking.is_empty() {
        bail!("cannot grant {grant}, which does not exist");
    }
    let option = match args.object_type {
        _ if !args.grant_option => "",
        Target::Group => " WITH ADMIN OPTION",
        Target::Object(_) => " WITH GRANT OPTION",
    };
    grant.change(cx, ["GRANT", "TO", option], &lacking)?;
    // The server only warns of what the connected role may not grant.
    if !grant.is_met(cx, &grant.holdings(cx, args.grant_option)?)? {
        bail!("{} still lacks {grant}: the connected role may not grant it", args.name);
    }
    Ok(true)
}

/// The objects on which the role has any of the privileges.
fn held(cx: &Cx, grant: &Grant) -> Result<Vec<String>> {
    Ok(grant.holdings(cx, false)?.into_iter().filter(|it| it.has_any).map(|it| it.object).collect())
}

fn revoke(cx: &Cx, args: Take) -> Result<bool> {
    let grant = grant_of!(args)?;
    let _turn = cx.lock(LOCK)?;
    let objects = held(cx, &grant)?;
    if objects.is_empty() {
        return Ok(false);
    }
    grant.change(cx, ["REVOKE", "FROM", ""], &objects)?;
    if !held(cx, &grant)?.is_empty() {
        bail!("{} still has {grant}: another role granted it, and must revoke it", args.name);
    }
    Ok(true)
}

impl Wanted {
    fn arguments(&self) -> Args {
        let privileges = self.privileges.as_ref().map(|it| comma_list(it).join(","));
        let mut args = args![&self.name, &self.object_name, self.object_type.name(), privileges; "prepend" => &self.prepend];
        args.keywords.extend(self.grant_option.then_some(("grant_option", true)));
        args
    }
}

fn validate(_: &Cx, args: Wanted) -> Result<()> {
    grant_of!(args).map(drop)
}

fn present(cx: &Cx, args: Wanted) -> Result<StateResult> {
    let (server, grant, role) = (args.server(), grant_of!(args)?, &args.name);
    let look = || server.call(cx, "postgres.has_privileges", args.arguments());
    manage(cx, &format!("The privileges of {role}"), look, |has_them| {
        if has_them.is_truthy() {
            return Ok(StateResult::ok(format!("{role} already has {grant}")));
        }
        if cx.test() {
            return Ok(StateResult::pending(format!("{role} is set to be granted {grant}")));
        }
        server.demand(cx, "postgres.privileges_grant", args.arguments())?;
        Ok(StateResult::ok(format!("{role} has been granted {grant}"))
            .with_changes(map! { role => "Present" }))
    })
}

fn absent(cx: &Cx, args: Wanted) -> Result<StateResult> {
    let (server, grant, role) = (args.server(), grant_of!(args)?, &args.name);
    let look = || held(cx, &grant);
    manage(cx, &format!("The privileges of {role}"), look, |objects| {
        if objects.is_empty() {
            return Ok(StateResult::ok(format!("{role} does not have {grant}")));
        }
        if cx.test() {
            return Ok(StateResult::pending(format!("{role} is set to lose {grant}")));
        }
        server.demand(cx, "postgres.privileges_revoke", args.arguments())?;
        Ok(StateResult::ok(format!("{role} has lost {grant}")).with_changes(map! { role => "Absent" }))
    })
}
