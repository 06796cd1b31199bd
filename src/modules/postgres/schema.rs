//! Schemas, and `postgres_schema`.

use super::server::{LOCK, Server};
use super::sql;
use super::state::{FACTS, Object, validate_name};
use crate::function::prelude::*;
use crate::tools::system::demand;

pub(super) fn register(module: &mut Module) {
    module.function(
        "schema_list",
        |cx, it: List| list(cx, &it.server()),
        "Returns the owner and the privileges of each schema of a database.",
    );
    module.function(
        "schema_get",
        |cx, it: Schema| Ok(list(cx, &it.server())?.remove(&it.name)),
        "Returns the owner and the privileges of a schema, or nothing.",
    );
    module.function(
        "schema_exists",
        |cx, it: Schema| Ok(list(cx, &it.server())?.contains(&it.name)),
        "Whether a schema exists.",
    );
    module.function("schema_create", create, "Creates a schema. Returns false if it exists.");
    module.function("schema_remove", remove, "Drops an empty schema. Returns false if there is none.");
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module.state("present", present, "Makes sure that a schema exists.").validates(validate_name);
    module.state("absent", absent, "Makes sure that a schema does not exist. It must be empty.");
}

connecting! {
    struct List {
        dbname: String,
        ..db_login(dbname),
    }

    struct Schema {
        dbname: String,
        name: String,
        ..db_login(dbname),
    }

    struct Create {
        dbname: String,
        name: String,
        /// Of a new schema only.
        owner: Option<String>,
        ..db_login(dbname),
    }
}

fn list(cx: &Cx, server: &Server) -> Result<Map> {
    let query = "SELECT nspname, pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace";
    Ok(sql::keyed(server.contents(cx, query)?, "nspname"))
}

fn create(cx: &Cx, args: Create) -> Result<bool> {
    let (server, owner) = (args.server(), sql::name_clause("AUTHORIZATION", &args.owner)?);
    let _turn = cx.lock(LOCK)?;
    Ok(!list(cx, &server)?.contains(&args.name)
        && server.execute(cx, &format!("CREATE SCHEMA {}{owner}", sql::name(&args.name)?))?)
}

fn remove(cx: &Cx, args: Schema) -> Result<bool> {
    let server = args.server();
    let _turn = cx.lock(LOCK)?;
    Ok(list(cx, &server)?.contains(&args.name)
        && server.execute(cx, &format!("DROP SCHEMA {}", sql::name(&args.name)?))?)
}

/// The schema functions name their arguments as the states do.
fn arguments(server: Server, name: &str) -> Args {
    let Server { runas, user, password, host, port, database } = server;
    args![database, name;
        "user" => runas, "db_user" => user, "db_password" => password, "db_host" => host, "db_port" => port]
}

fn present(cx: &Cx, args: Create) -> Result<StateResult> {
    let mut creation = arguments(args.server(), &args.name);
    creation.keywords.insert("owner", args.owner.clone());
    Object { kind: "Schema", name: &args.name }.present(
        cx,
        || cx.call("postgres.schema_exists", arguments(args.server(), &args.name)),
        || demand(cx, "postgres.schema_create", creation),
    )
}

fn absent(cx: &Cx, args: Schema) -> Result<StateResult> {
    Object { kind: "Schema", name: &args.name }.absent(
        cx,
        || cx.call("postgres.schema_exists", arguments(args.server(), &args.name)),
        || demand(cx, "postgres.schema_remove", arguments(args.server(), &args.name)),
    )
}
