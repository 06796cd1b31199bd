//! Databases, and `postgres_database`.

use super::server::{LOCK, Server};
use super::state::{FACTS, Object, manage, validate_name};
use super::{Absent, Connection, Named, sql};
use crate::function::prelude::*;

pub(super) fn register(module: &mut Module) {
    module.function(
        "db_list",
        |cx, it: Connection| list(cx, &it.server()),
        "Returns every database's settings.",
    );
    module.function(
        "db_exists",
        |cx, it: Named| Ok(list(cx, &it.server())?.contains(&it.name)),
        "Whether a database exists.",
    );
    module.function("db_create", create, "Creates a database.");
    module.function("db_alter", alter, "Changes a database's owner or tablespace.");
    module.function("db_remove", remove, "Ends a database's sessions, and drops it.");
}

pub fn register_states(module: &mut Module) {
    module.state_facts = FACTS;
    module
        .state("present", present, "Makes sure that a database exists, with this owner and tablespace.")
        .validates(validate_name);
    module.state("absent", absent, "Makes sure that a database does not exist.");
}

connecting! {
    struct Create {
        name: String,
        ..login_and_database,
        tablespace: Option<String>,
        encoding: Option<String>,
        lc_collate: Option<String>,
        lc_ctype: Option<String>,
        owner: Option<String>,
        template: Option<String>,
        runas: Option<String>,
    }

    struct Alter {
        name: String,
        ..login_and_database,
        tablespace: Option<String>,
        owner: Option<String>,
        owner_recurse: bool = false,
        runas: Option<String>,
    }

    struct Present {
        name: String,
        tablespace: Option<String>,
        encoding: Option<String>,
        lc_collate: Option<String>,
        lc_ctype: Option<String>,
        owner: Option<String>,
        /// A new owner also gets the schemas, tables, views, sequences and functions, but not an extension's.
        owner_recurse: bool = false,
        template: Option<String>,
        maintenance_db: Option<String>,
        ..db_login(maintenance_db),
    }
}

/// What `owner_recurse` hands over, as ALTER names it. A sequence that belongs to a column follows its table.
const OBJECTS: &str = "
    SELECT object FROM (
        SELECT 'SCHEMA ' || quote_ident(nspname), tableoid, oid, oid FROM pg_namespace
        UNION ALL SELECT 'TABLE ' || oid::regclass, tableoid, oid, relnamespace FROM pg_class
            WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'S')
        UNION ALL SELECT 'ROUTINE ' || oid::regprocedure, tableoid, oid, pronamespace FROM pg_proc
    ) AS o (object, catalogue, id, namespace) JOIN pg_namespace n ON n.oid = namespace
    WHERE nspname !~ '^(pg_|information_schema$)' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = catalogue AND objid = id AND objsubid = 0
            AND (deptype = 'e' OR deptype IN ('a', 'i') AND refobjsubid > 0))";

fn list(cx: &Cx, server: &Server) -> Result<Map> {
    let query = r#"SELECT datname, pg_get_userbyid(datdba) AS "Owner", pg_encoding_to_char(encoding) AS "Encoding",
            datcollate AS "Collate", datctype AS "Ctype", datacl AS "Access privileges", spcname AS "Tablespace"
        FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace"#;
    Ok(sql::keyed(server.rows(cx, query)?, "datname"))
}

fn create(cx: &Cx, args: Create) -> Result<bool> {
    let clauses = [
        sql::name_clause("TABLESPACE", &args.tablespace)?,
        sql::name_clause("OWNER", &args.owner)?,
        sql::name_clause("TEMPLATE", &args.template)?,
        sql::text_clause("ENCODING", &args.encoding),
        sql::text_clause("LC_COLLATE", &args.lc_collate),
        sql::text_clause("LC_CTYPE", &args.lc_ctype),
    ];
    args.server().execute(cx, &format!("CREATE DATABASE {}{}", sql::name(&args.name)?, clauses.concat()))
}

fn alter(cx: &Cx, args: Alter) -> Result<bool> {
    let (server, database) = (args.server(), format!("DATABASE {}", sql::name(&args.name)?));
    let _turn = cx.lock(LOCK)?;
    // The move can't be part of a transaction, and is the likelier to fail.
    if let Some(tablespace) = sql::given(&args.tablespace) {
        server.execute(cx, &format!("ALTER {database} SET TABLESPACE {}", sql::name(tablespace)?))?;
    }
    let Some(owner) = sql::given(&args.owner).map(sql::name).transpose()? else { return Ok(true) };
    let hand_over = |object: &str| format!("ALTER {object} OWNER TO {owner}");
    if !args.owner_recurse {
        return server.execute(cx, &hand_over(&database));
    }
    let inside = server.with_database(&args.name);
    let mut statements = vec![hand_over(&database)];
    statements.extend(inside.rows(cx, OBJECTS)?.iter().map(|row| hand_over(sql::column(row, "object"))));
    inside.transaction(cx, &statements)
}

/// `FORCE` came with version 13. Before that, the sessions are ended first, and a new one may get in between.
fn remove(cx: &Cx, args: Named) -> Result<bool> {
    let (server, drop) = (args.server(), format!("DROP DATABASE {}", sql::name(&args.name)?));
    if server.scalar(cx, "current_setting('server_version_num')::int >= 130000")? == "t" {
        return server.execute(cx, &format!("{drop} WITH (FORCE)"));
    }
    let sessions =
        format!("pg_stat_activity WHERE datname = {} AND pid <> pg_backend_pid()", sql::text(&args.name));
    server.execute(cx, &format!("SELECT pg_terminate_backend(pid) FROM {sessions};\n{drop}"))
}

impl Present {
    /// Fails if the database differs in what is fixed at its creation.
    fn check_fixed(&self, cx: &Cx, found: &Map) -> Result<()> {
        let mut encoding = self.encoding.clone();
        // The server knows an encoding by several names, such as UTF8, utf-8 and Unicode.
        if let Some(alias) = sql::given(&self.encoding).filter(|it| *it != sql::column(found, "Encoding")) {
            let usual = format!("pg_encoding_to_char(pg_char_to_encoding({}))", sql::text(alias));
            encoding = Some(self.server().scalar(cx, &usual)?).filter(|it| !it.is_empty()).or(encoding);
        }
        for (key, wanted) in
            [("Encoding", &encoding), ("Collate", &self.lc_collate), ("Ctype", &self.lc_ctype)]
        {
            let actual = sql::column(found, key);
            if let Some(wanted) = sql::given(wanted).filter(|wanted| *wanted != actual) {
                bail!("Database {} has the {key} {actual}, which can't be changed to {wanted}", self.name);
            }
        }
        Ok(())
    }
}

fn present(cx: &Cx, args: Present) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    let database = Object { kind: "Database", name };
    let look = || server.call(cx, "postgres.db_list", args![]);
    manage(cx, &database.to_string(), look, |all| {
        let Some(found) = all.get(name).and_then(Value::as_map) else {
            let settings = args![name;
                "tablespace" => args.tablespace.clone(), "owner" => args.owner.clone(),
                "template" => args.template.clone(), "encoding" => args.encoding.clone(),
                "lc_collate" => args.lc_collate.clone(), "lc_ctype" => args.lc_ctype.clone()];
            return database.create(cx, || server.demand(cx, "postgres.db_create", settings));
        };
        args.check_fixed(cx, found)?;
        let unmet = |wanted, key| sql::given(wanted).filter(|wanted| *wanted != sql::column(found, key));
        let (tablespace, owner) = (unmet(&args.tablespace, "Tablespace"), unmet(&args.owner, "Owner"));
        if tablespace.is_none() && owner.is_none() {
            return Ok(database.unchanged());
        }
        let settings =
            args![name; "tablespace" => tablespace, "owner" => owner, "owner_recurse" => args.owner_recurse];
        database
            .change(cx, "changed", "Parameters changed", || server.demand(cx, "postgres.db_alter", settings))
    })
}

fn absent(cx: &Cx, args: Absent) -> Result<StateResult> {
    let (server, name) = (args.server(), &args.name);
    Object { kind: "Database", name }.absent(
        cx,
        || server.call(cx, "postgres.db_exists", args![name]),
        || server.demand(cx, "postgres.db_remove", args![name]),
    )
}
