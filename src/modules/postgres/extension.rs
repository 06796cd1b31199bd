//! Extensions, and `postgres_extension`.

use super::server::{LOCK, Server};
use super::state::{FACTS, Object, manage, validate_name};
use super::{Connection, Named, sql};
use crate::function::prelude::*;

// What `create_metadata` says.
const MISSING: &str = "EXTENSION NOT INSTALLED";
const INSTALLED: &str = "EXTENSION INSTALLED";
const TO_UPGRADE: &str = "EXTENSION TO UPGRADE";
const TO_MOVE: &str = "EXTENSION TO MOVE";

pub(super) fn register(module: &mut Module) {
    module.function(
        "available_extensions",
        |cx, it: Connection| available(cx, &it.server()),
        "Returns the extensions that the server has.",
    );
    module.function(
        "get_available_extension",
        |cx, it: Named| Ok(available(cx, &it.server())?.remove(&it.name)),
        "Describes an extension that the server has, or returns nothing.",
    );
    module.function(
        "is_available_extension",
        |cx, it: Named| {
            Ok(available(cx, &it.server())?.keys().any(|key| key.text().eq_ignore_ascii_case(&it.name)))
        },
        "Whether the server has an extension.",
    );
    module.function(
        "installed_extensions",
        |cx, it: Connection| installed(cx, &it.server()),
        "Returns the extensions of a database.",
    );
    module.function(
        "get_installed_extension",
        |cx, it: Named| Ok(installed(cx, &it.server())?.remove(&it.name)),
        "Describes an extension of a database, or returns nothing.",
    );
    module.function(
        "is_installed_extension",
        |cx, it: Named| Ok(installed(cx, &it.server())?.contains(&it.name)),
        "Whether a database has an extension.",
    );
    module.function(
        "create_metadata",
        |cx, it: Compare| compare(cx, &it.server(), &it.name, &it.ext_version, &it.schema),
        "Says whether an extension is installed, and whether it is to be upgraded or moved.",
    );
    module.function("create_extension", create, "Installs, upgrades or moves an extension.");
    module.function("drop_extension", remove, "Drops an extension, if it is installed.");
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", present, "Makes sure that a database has an extension, of at least this version.")
        .validates(validate_name);
    module.state("absent", absent, "Makes sure that a database lacks an extension.");
}

connecting! {
    struct Compare {
        name: String,
        ext_version: Option<String>,
        schema: Option<String>,
        ..login_and_database,
        runas: Option<String>,
    }

    struct Create {
        name: String,
        if_not_exists: bool = true,
        schema: Option<String>,
        ext_version: Option<String>,
        from_version: Option<String>,
        ..login_and_database,
        runas: Option<String>,
    }

    struct Remove {
        name: String,
        if_exists: bool = false,
        restrict: bool = false,
        cascade: bool = true,
        ..login_and_database,
        runas: Option<String>,
    }

    struct Present {
        name: String,
        if_not_exists: bool = true,
        schema: Option<String>,
        ext_version: Option<String>,
        from_version: Option<String>,
        maintenance_db: Option<String>,
        ..db_login(maintenance_db),
    }

    struct Absent {
        name: String,
        if_exists: bool = false,
        /// Fails if anything depends on the extension, whatever `cascade` says.
        restrict: bool = false,
        /// Drops all that depends on the extension, columns too.
        cascade: bool = true,
        maintenance_db: Option<String>,
        ..db_login(maintenance_db),
    }
}

fn by(column: &str, rows: Vec<Map>) -> Map {
    rows.into_iter().map(|row| (row.get(column).cloned(), row)).collect()
}

fn available(cx: &Cx, server: &Server) -> Result<Map> {
    Ok(by("name", server.rows(cx, "SELECT * FROM pg_available_extensions()")?))
}

fn installed(cx: &Cx, server: &Server) -> Result<Map> {
    let query =
        "SELECT e.*, nspname AS schema_name FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace";
    Ok(by("extname", server.contents(cx, query)?))
}

fn compare(
    cx: &Cx,
    server: &Server,
    name: &str,
    version: &Option<String>,
    schema: &Option<String>,
) -> Result<Vec<&'static str>> {
    let all = installed(cx, server)?;
    let Some(found) = all.get_map(name) else { return Ok(vec![MISSING]) };
    let is_old =
        sql::given(version).is_some_and(|wanted| parts(sql::column(found, "extversion")) < parts(wanted));
    let is_elsewhere = sql::given(schema).is_some_and(|wanted| wanted != sql::column(found, "schema_name"));
    let moves = is_elsewhere && sql::column(found, "extrelocatable") == "t";
    Ok([Some(INSTALLED), is_old.then_some(TO_UPGRADE), moves.then_some(TO_MOVE)]
        .into_iter()
        .flatten()
        .collect())
}

/// Orders versions: each part by its leading number, and then by the rest.
fn parts(version: &str) -> Vec<(Option<u64>, &str)> {
    let split = |part| {
        let rest = str::trim_start_matches(part, |letter: char| letter.is_ascii_digit());
        (part[..part.len() - rest.len()].parse().ok(), rest)
    };
    version.split(['.', '-']).map(split).collect()
}

fn create(cx: &Cx, args: Create) -> Result<bool> {
    let (server, name) = (args.server(), sql::name(&args.name)?);
    let schema = sql::name_clause("SCHEMA", &args.schema)?;
    let version = |keyword| sql::text_clause(keyword, &args.ext_version);
    let statement = |finding| match finding {
        MISSING => {
            let condition = if args.if_not_exists { "IF NOT EXISTS " } else { "" };
            let from = sql::text_clause("FROM", &args.from_version);
            Some(format!("CREATE EXTENSION {condition}{name}{schema}{}{from}", version("VERSION")))
        }
        TO_UPGRADE => Some(format!("ALTER EXTENSION {name} UPDATE{}", version("TO"))),
        TO_MOVE => Some(format!("ALTER EXTENSION {name} SET{schema}")),
        _ => None,
    };
    let _turn = cx.lock(LOCK)?;
    let findings = compare(cx, &server, &args.name, &args.ext_version, &args.schema)?;
    let statements: Vec<_> = findings.into_iter().filter_map(statement).collect();
    Ok(statements.is_empty() || server.transaction(cx, &statements)?)
}

fn remove(cx: &Cx, args: Remove) -> Result<bool> {
    let (server, name) = (args.server(), sql::name(&args.name)?);
    let condition = if args.if_exists { "IF EXISTS " } else { "" };
    let dependants = if args.cascade && !args.restrict { "CASCADE" } else { "RESTRICT" };
    let _turn = cx.lock(LOCK)?;
    Ok(!installed(cx, &server)?.contains(&args.name)
        || server.execute(cx, &format!("DROP EXTENSION {condition}{name} {dependants}"))?)
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    let extension = Object { kind: "Extension", name };
    let wanted = || args![name; "schema" => args.schema.clone(), "ext_version" => args.ext_version.clone()];
    let create = || {
        let mut wanted = wanted();
        wanted.keywords.insert("if_not_exists", args.if_not_exists);
        wanted.keywords.insert("from_version", args.from_version.clone());
        server.demand(cx, "postgres.create_extension", wanted)
    };
    let look = || server.call(cx, "postgres.create_metadata", wanted());
    manage(cx, &extension.to_string(), look, |findings| match findings.as_items() {
        [only] if only == INSTALLED => Ok(extension.unchanged()),
        [only] if only == MISSING => extension.change(cx, "installed", "Installed", create),
        _ => extension.change(cx, "upgraded", "Upgraded", create),
    })
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    let how =
        args![name; "if_exists" => args.if_exists, "restrict" => args.restrict, "cascade" => args.cascade];
    Object { kind: "Extension", name }.absent(
        cx,
        || server.call(cx, "postgres.is_installed_extension", args![name]),
        || server.demand(cx, "postgres.drop_extension", how),
    )
}
