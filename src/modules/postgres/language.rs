//! Procedural languages, and `postgres_language`.

use super::server::{LOCK, Server};
use super::sql;
use super::state::{FACTS, Object, validate_name};
use crate::function::prelude::*;

pub(super) fn register(module: &mut Module) {
    module.function(
        "language_list",
        |cx, it: List| list(cx, &it.server()),
        "Returns a database's languages.",
    );
    module.function(
        "language_exists",
        |cx, it: Language| Ok(list(cx, &it.server())?.contains(&it.name)),
        "Whether a database has a language.",
    );
    module.function("language_create", create, "Installs a language. Returns false if it is there.");
    module.function("language_remove", remove, "Drops a language. Returns false if it is not there.");
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module.state("present", present, "Makes sure that a database has a language.").validates(validate_name);
    module.state("absent", absent, "Makes sure that a database lacks a language.");
}

connecting! {
    struct List {
        maintenance_db: String,
        ..login,
        runas: Option<String>,
    }

    struct Language {
        name: String,
        maintenance_db: String,
        ..login,
        runas: Option<String>,
    }

    struct Wanted {
        name: String,
        maintenance_db: String,
        ..db_login(maintenance_db),
    }
}

fn list(cx: &Cx, server: &Server) -> Result<Map> {
    let rows = server.contents(cx, "SELECT lanname FROM pg_language")?;
    Ok(rows.iter().map(|row| sql::column(row, "lanname")).map(|name| (name, name)).collect())
}

fn create(cx: &Cx, args: Language) -> Result<bool> {
    let server = args.server();
    let _turn = cx.lock(LOCK)?;
    Ok(!list(cx, &server)?.contains(&args.name)
        && server.execute(cx, &format!("CREATE LANGUAGE {}", sql::name(&args.name)?))?)
}

/// Most languages come as an extension of their name, and can only be dropped with it.
fn remove(cx: &Cx, args: Language) -> Result<bool> {
    let server = args.server();
    let _turn = cx.lock(LOCK)?;
    let query = format!(
        "SELECT CASE WHEN lanname IN (SELECT extname FROM pg_extension) THEN 'EXTENSION' ELSE 'LANGUAGE' END AS kind
        FROM pg_language WHERE lanname = {}",
        sql::text(&args.name)
    );
    let Some(found) = server.contents(cx, &query)?.pop() else { return Ok(false) };
    server.execute(cx, &format!("DROP {} {}", sql::column(&found, "kind"), sql::name(&args.name)?))
}

fn present(cx: &Cx, args: Wanted) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    Object { kind: "Language", name }.present(
        cx,
        || server.call(cx, "postgres.language_exists", args![name]),
        || server.demand(cx, "postgres.language_create", args![name]),
    )
}

fn absent(cx: &Cx, args: Wanted) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    Object { kind: "Language", name }.absent(
        cx,
        || server.call(cx, "postgres.language_exists", args![name]),
        || server.demand(cx, "postgres.language_remove", args![name]),
    )
}
